//! `host explain NAME`.

use anyhow::Result;
use probehost_core::state::Details;

use super::Exit;
use super::lookup::Name;
use super::session::Session;
use crate::report::explain;
use crate::report::history::History;

pub(super) fn run(session: &Session, name: &Name) -> Result<Exit> {
    let tenant = session.tenant()?;
    let state = tenant.state()?;
    let subject = name.find(&state)?;
    let history = History::of(&*tenant.account.store, &state, subject.id.clone());
    super::print(|out| {
        match subject.details {
            Details::Integration(health) => explain::integration(out, health)?,
            Details::Routine(known) => explain::routine(out, &state, known)?,
            Details::Check => explain::check(out, &subject)?,
        }
        explain::alerting(out, &state, &subject.id, subject.status, &history)
    })?;
    Ok(Exit::Done)
}
