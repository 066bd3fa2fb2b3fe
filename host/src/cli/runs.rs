//! `host runs NAME`: a routine's runs, with those that no cycle has seen yet. Saves nothing.

use std::io::Write;

use anyhow::Result;
use probehost_core::routines::KeptRun;
use probehost_core::state::State;

use super::lookup::{Name, NameAndJson};
use super::{Exit, Session, Usage};
use crate::app::Tenant;
use crate::platform::clock;
use crate::report::json;
use crate::report::runs::{self, RunView};
use crate::sandbox::Catalog;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    routine: NameAndJson,
    /// Show what each run printed
    #[arg(long, conflicts_with = "json")]
    output: bool,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    let (tenant, catalog) = session.catalog().await?;
    let (store, mut retries) = (&*tenant.account.store, 0..3);
    let (name, all) = loop {
        let version = store.version();
        let found = read(&tenant, &catalog, &args.routine.name).await?;
        // A cycle that saved some of them meanwhile would have them listed twice.
        if store.version() == version || retries.next().is_none() {
            break found;
        }
    };
    super::print(|out| match all.is_empty() {
        _ if args.routine.json => json::print(out, &Vec::from_iter(all.iter().map(RunView::from))),
        true => writeln!(out, "No run of {name} has been reported."),
        false => runs::list(out, &all, args.output),
    })?;
    Ok(Exit::Done)
}

/// The routine's name, and its runs, newest first.
async fn read(tenant: &Tenant, catalog: &Catalog, wanted: &Name) -> Result<(String, Vec<KeptRun>)> {
    let survey = tenant.glance(catalog, clock::now()).await.survey_saved().await?;
    let mut state = State::default();
    for judged in survey.routines {
        let id = judged.known.health.short_id.clone();
        state.unsaved.runs.extend(judged.runs.into_iter().map(|run| (id.clone(), run)));
        state.routines.insert(id, judged.known);
    }
    if state.routines.is_empty() {
        return Err(Usage("no routine is listed".into()).into());
    }
    let routine = wanted.find(&state)?;
    Ok((routine.name.into(), runs::of(&*tenant.account.store, &state, routine.id.local())))
}
