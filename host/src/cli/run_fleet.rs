//! `host run --tenants DIR`: one cycle for every tenant.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::run::{Args, print_unqueued};
use super::{Exit, complain};
use crate::app::cycle::{Cycle, Scope};
use crate::app::{Account, Fleet, Overseen, Tenant, TenantSummary};
use crate::platform::{Home, STARTING_FOR, clock, starting_at_once};
use crate::report::json;
use crate::sandbox::Sandbox;

/// A tenant that takes longer than this is waiting for the network, and makes room for the next.
const TURN: Duration = Duration::from_secs(1);

/// All that is kept of a tenant's cycle, since there may be thousands.
struct Finished {
    exit: Exit,
    line: String,
    unqueued: Vec<u8>,
    failures: Vec<String>,
    json: Option<Box<RawValue>>,
    summary: Result<Arc<TenantSummary>, String>,
}

pub(super) async fn run(fleet: &Fleet, sandbox: Arc<Sandbox>, args: Args) -> Result<Exit> {
    super::allow_many_files();
    let mut cycles = JoinSet::new();
    let names = fleet.names()?;
    if !args.dry_run
        && let Err(error) = fleet.follow_departures(&names, args.now.unwrap_or_else(clock::now))
    {
        complain("warning", format!("{} cannot be kept in order: {error}", fleet.state.display()));
    }
    // Only so many are in memory at once, beside those that wait for a slow vendor.
    let places = Arc::new(Semaphore::new(fleet.cycles_at_once()));
    let starts = Arc::new(Semaphore::new(starting_at_once()));
    for name in names {
        let place = places.clone().acquire_owned().await?;
        let starting = starts.clone().acquire_owned().await?;
        // It would only wait for the same probes, in memory.
        sandbox.catch_up().await;
        let (account, sandbox) = (fleet.tenant(&name), sandbox.clone());
        cycles.spawn(async move {
            let room = make_room(account.home.clone(), starting, place);
            // In a task of its own, a panic costs only this tenant.
            let finished = tokio::select! {
                finished = tokio::spawn(one(account, sandbox, args)) => finished,
                never = room => match never {},
            };
            (name, finished.map_err(Into::into).flatten().map_err(|error| error.to_string()))
        });
    }
    let not_run = |why: String| Finished {
        exit: Exit::PartlyFailed,
        line: "not checked".into(),
        unqueued: Vec::new(),
        json: to_raw_value(&serde_json::json!({"error": why})).ok(),
        summary: Err(why.clone()),
        failures: vec![why],
    };
    let all: BTreeMap<_, _> = cycles
        .join_all()
        .await
        .into_iter()
        .map(|(name, done)| (name, done.unwrap_or_else(not_run)))
        .collect();

    for (name, finished) in &all {
        finished
            .failures
            .iter()
            .for_each(|failure| complain("error", format!("{name}: {failure}")));
    }
    let operator = &fleet.operator.settings;
    if !args.dry_run && (operator.delivery.can_send() || operator.heartbeat_url.is_some()) {
        tell_operator(
            Cycle { pretend_time: args.now, ..Cycle::new(&fleet.operator, &sandbox) },
            &all,
        )
        .await;
    }
    super::print(|out| match args {
        Args { json: true, .. } => {
            let tenants: BTreeMap<_, _> =
                all.iter().map(|(name, finished)| (name, &finished.json)).collect();
            writeln!(out, "{}", serde_json::to_string(&BTreeMap::from([("tenants", tenants)]))?)
        }
        Args { quiet, .. } => all.iter().try_for_each(|(name, finished)| {
            match (finished.unqueued.is_empty(), quiet) {
                (true, true) => Ok(()),
                (true, false) => writeln!(out, "{name}: {}", finished.line),
                (false, _) => {
                    write!(out, "{name}: {}", finished.line)?;
                    out.write_all(&finished.unqueued)
                }
            }
        }),
    })?;
    let any = |exit: &Exit| all.values().any(|finished| finished.exit == *exit);
    Ok([Exit::PartlyFailed, Exit::Matched].into_iter().find(any).unwrap_or(Exit::Done))
}

/// Gives up a tenant's places, once it is waiting for something other than a processor.
async fn make_room(
    home: Arc<Home>,
    starting: OwnedSemaphorePermit,
    place: OwnedSemaphorePermit,
) -> Infallible {
    let take_turn = async {
        sleep(2 * STARTING_FOR).await;
        drop(starting);
        sleep(TURN).await;
    };
    if let Some(fence) = &home.fence {
        tokio::select! { () = take_turn => {}, () = fence.share.held_up() => {} }
    }
    drop(place);
    std::future::pending().await
}

async fn tell_operator(cycle: Cycle, all: &BTreeMap<String, Finished>) {
    let overseen = |(name, finished): (&String, &Finished)| Overseen {
        name: name.clone(),
        summary: finished.summary.clone().unwrap_or_default(),
        stall: finished.summary.clone().err(),
    };
    match cycle.oversee(all.iter().map(overseen).collect()).await {
        Ok(messages) => {
            if let Some((_, hold)) = messages.iter().flat_map(|message| message.holds()).next() {
                complain("warning", format!("the operator's alert is queued: {}", hold.why));
            }
        }
        Err(error) => complain("warning", format!("the operator could not be told: {error}")),
    }
}

async fn one(account: Arc<Account>, sandbox: Arc<Sandbox>, args: Args) -> Result<Finished> {
    let tenant = Arc::new(tokio::task::spawn_blocking(move || Tenant::load(&account)).await??);
    let outcome =
        Cycle { pretend_time: args.now, dry_run: args.dry_run, ..Cycle::new(&tenant, &sandbox) }
            .run(Scope::All)
            .await?;
    let mut unqueued = Vec::new();
    let sent = outcome.messages().filter(|message| message.sent).count();
    print_unqueued(&mut unqueued, &tenant, &outcome, args.dry_run)?;
    Ok(Finished {
        exit: args.exit(&outcome),
        line: format!("{}, alerts sent: {sent}", outcome.state.census()),
        unqueued,
        json: args
            .json
            .then(|| to_raw_value(&json::Result::new(&outcome.state, outcome.messages())))
            .transpose()?,
        summary: Ok(Arc::new(TenantSummary::of(&outcome.state))),
        failures: outcome.state.meta.failures,
    })
}
