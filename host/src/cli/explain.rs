//! `host explain NAME`.

use anyhow::Result;

use super::lookup::{Name, Subject};
use super::{Context, Exit};
use crate::report::explain;
use crate::store::Store;

const CHANGES_SHOWN: u32 = 5;

pub(super) fn run(context: &Context, name: &Name) -> Result<Exit> {
    let tenant = context.tenant()?;
    let state = Store::peek(&tenant)?;
    let subject = name.find(&state)?;
    let history = Store::history(&tenant, &subject.id(), CHANGES_SHOWN);
    super::print(|out| {
        match subject {
            Subject::Integration(health) => explain::integration(out, health)?,
            Subject::Routine(known) => explain::routine(out, &state, known)?,
        }
        explain::alerting(out, &state, &subject.id(), subject.status(), &history)
    })?;
    Ok(Exit::Done)
}
