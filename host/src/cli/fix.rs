//! `host fix NAME`: makes a routine report its runs, or else says what to do.

use anyhow::{Result, anyhow};

use super::lookup::NameAndTime;
use super::{Context, Exit};
use crate::report::explain;
use crate::routines::Survey;
use crate::routines::fix::{self, Fixed};
use crate::store::Store;
use crate::time::Time;

pub(super) async fn run(context: &Context, args: NameAndTime) -> Result<Exit> {
    let (tenant, catalog) = context.catalog().await?;
    let now = args.now.unwrap_or_else(Time::now);
    let mut state = Store::peek(&tenant.home)?;
    // Read afresh, because a crontab's lines are never stored.
    let survey = Survey::glance(&tenant, &catalog, state.routines, now).await;
    state.routines = survey
        .routines
        .iter()
        .map(|judged| (judged.known.health.short_id.clone(), judged.known.clone()))
        .collect();

    let subject = args.name.find(&state)?;
    let judged = survey.find(&subject.id);
    let Some(fixed) = judged.and_then(|judged| fix::track(&tenant, judged, true, now)) else {
        super::print(|out| explain::steps(out, &subject))?;
        return Ok(Exit::Done);
    };
    let Fixed { text, skill } = fixed.map_err(|why| anyhow!(why))?;
    anstream::println!("{}", text.to_plain());
    if let Some(skill) = skill {
        let (mut store, mut state) = Store::open(&tenant.home, || {}).await?;
        fix::await_first_report(&mut state.routines, &skill, now);
        store.save_all(&mut state, &[])?;
    }
    Ok(Exit::Done)
}
