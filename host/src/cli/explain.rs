//! `host explain NAME`.

use anyhow::Result;
use probehost_core::state::Details;

use super::lookup::NameAndJson;
use super::{Exit, Session};
use crate::report::explain::{self, Explanation};
use crate::report::history::History;
use crate::report::{json, runs};

pub(super) fn run(session: &Session, args: &NameAndJson) -> Result<Exit> {
    let tenant = session.tenant()?;
    let (state, store) = (tenant.state()?, &*tenant.account.store);
    let subject = args.name.find(&state)?;
    let history = History::of(store, &state, subject.id.clone());
    let kept = match subject.details {
        Details::Routine(known) => store.archive().runs(&known.health.short_id),
        Details::Integration(_) | Details::Check => Vec::new(),
    };
    super::print(|out| {
        match subject.details {
            _ if args.json => {
                return json::print(out, &Explanation::new(&state, &subject, &kept, &history));
            }
            Details::Integration(health) => explain::integration(out, health)?,
            Details::Routine(known) => explain::routine(out, &state, known)?,
            Details::Check => explain::check(out, &subject)?,
        }
        runs::recent(out, &kept)?;
        explain::alerting(out, &state, &subject.id, subject.status, &history)
    })?;
    Ok(Exit::Done)
}
