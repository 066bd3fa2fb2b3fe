//! `host fix NAME`: makes a routine report its runs, or else says what to do.

use anyhow::Result;

use super::Exit;
use super::lookup::NameAndTime;
use super::session::Session;
use crate::app::action::Action;
use crate::platform::clock;
use crate::report::explain;

pub(super) async fn run(session: &Session, args: NameAndTime) -> Result<Exit> {
    let (tenant, catalog) = session.catalog().await?;
    let now = args.now.unwrap_or_else(clock::now);
    let mut state = tenant.state()?;
    // Read afresh, so that a routine need not have been through a cycle.
    let survey = tenant.glance(&catalog, now).survey_saved().await?;
    state.routines = survey
        .routines
        .iter()
        .map(|judged| (judged.known.health.short_id.clone(), judged.known.clone()))
        .collect();

    let subject = args.name.find(&state)?;
    if !super::act(session, &tenant, Action::Fix(subject.id.clone()), now).await? {
        super::print(|out| explain::steps(out, &subject))?;
    }
    Ok(Exit::Done)
}
