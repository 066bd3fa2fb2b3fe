//! `host explain NAME`.

use anyhow::Result;

use super::lookup::{Name, Subject};
use super::{Context, Exit};
use crate::report::explain;
use crate::report::history::History;
use crate::store::Store;

pub(super) fn run(context: &Context, name: &Name) -> Result<Exit> {
    let tenant = context.tenant()?;
    let state = Store::peek(&tenant.home)?;
    let subject = name.find(&state)?;
    let history = History::of(&tenant.home, &state, subject.id());
    super::print(|out| {
        match subject {
            Subject::Integration(health) => explain::integration(out, health)?,
            Subject::Routine(known) => explain::routine(out, &state, known)?,
        }
        explain::alerting(out, &state, &subject.id(), subject.status(), &history)
    })?;
    Ok(Exit::Done)
}
