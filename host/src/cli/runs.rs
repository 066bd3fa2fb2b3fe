//! `host runs NAME`: a routine's runs, with those that no cycle has seen yet. Saves nothing.

use std::collections::BTreeMap;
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
    let (mut state, mut unsaved) = (State::default(), BTreeMap::new());
    for judged in survey.routines {
        let id = judged.known.health.short_id.clone();
        unsaved.insert(id.clone(), judged.runs);
        state.routines.insert(id, judged.known);
    }
    if state.routines.is_empty() {
        return Err(Usage("no routine is listed".into()).into());
    }
    let routine = wanted.find(&state)?;
    let id = routine.id.local();
    let all = tenant
        .account
        .store
        .archive()
        .runs(id)
        .into_iter()
        .chain(unsaved.remove(id).unwrap_or_default());
    let mut by_number = BTreeMap::new();
    all.for_each(|kept| drop(by_number.insert(kept.number, kept)));
    Ok((routine.name.into(), by_number.into_values().rev().collect()))
}
