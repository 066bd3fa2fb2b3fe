//! Telling the operator of many tenants what none of them can: that one is not being watched, or
//! that a vendor is failing them all.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use probehost_core::words;
use tokio::time::{Instant, sleep};

use super::root_loss::RootLossAlert;
use super::served::{Obstacle, ServedTenant};
use super::watcher::hash;
use super::{Served, Server};
use crate::app::cycle::Cycle;
use crate::app::{Fleet, Overseen};

/// With no news, for reminders and for messages that are undelivered.
const AT_LEAST_EVERY: Duration = Duration::from_mins(1);
const LONGEST_LOOK: Duration = Duration::from_secs(10);
const LOST: &str = "The tenants' state folder has gone, so none of them is being watched.";

/// Returns when the server is stopping.
pub(super) async fn follow(server: Arc<Server>) {
    let Served::Many { fleet, .. } = &server.served else { return };
    let mut loss = RootLossAlert::default();
    loss.address_to(fleet.operator.clone());
    let (mut judged, mut due) = (None, Instant::now());
    loop {
        tokio::select! {
            () = async { server.until_listed().await; sleep(server.look_every().min(LONGEST_LOOK)).await } => {}
            () = server.stopping.cancelled() => return,
        }
        if server
            .cluster
            .as_ref()
            .is_some_and(|cluster| !cluster.oversees() || cluster.database.away().is_some())
        {
            (judged, due) = (None, Instant::now());
            continue;
        }
        let tenants = tenants_to_judge(&server, fleet).await;
        // The list may be behind, and the operator's own save would make the folder again.
        let is_lost = server.folders_have_gone.load(Relaxed) || fleet.has_lost_its_state();
        let troubles = Some(hash((is_lost, Vec::from_iter(tenants.iter().map(troubles_of)))));
        // Until they have had their first cycles, any outage would seem to be over.
        let is_starting =
            |each: &Overseen| each.summary.last_cycle.is_none() && each.stall.is_none();
        let is_too_soon =
            judged.is_none() && tenants.iter().any(is_starting) && due.elapsed() < AT_LEAST_EVERY;
        if is_too_soon || (troubles == judged && Instant::now() < due) {
            continue;
        }
        (judged, due) = (troubles, Instant::now() + AT_LEAST_EVERY);
        loss.tell(is_lost.then_some(LOST)).await;
        if is_lost {
            continue;
        }
        let cycle = Cycle {
            serving: Some(server.stopping.clone()),
            ..Cycle::new(&fleet.operator, &server.sandbox)
        };
        match cycle.oversee(tenants).await {
            Ok(messages) => super::served::log_alerts(messages.iter()),
            Err(error) => tracing::warn!(
                "the operator could not be told: {}",
                words::line(&error.to_string(), 1000)
            ),
        }
    }
}

/// A tenant's watcher may see that it has left before the list does. Among several hosts, one whose
/// disk has gone is told of as having no host.
async fn tenants_to_judge(server: &Server, fleet: &Fleet) -> Vec<Overseen> {
    let has_gone = |served: &Arc<ServedTenant>| {
        matches!(served.status().obstacle, Some(Obstacle::FolderGone(_)))
    };
    let mut tenants = server.directory.all();
    if tenants.iter().any(has_gone) {
        if server.cluster.is_some() || fleet.names().is_ok_and(|names| !names.is_empty()) {
            tenants.retain(|served| !has_gone(served));
        } else {
            // Only the list can tell the last one leaving from all going with their disk.
            server.relist_tenants().await;
            tenants = server.directory.all();
        }
    }
    tenants.iter().map(|served| overseen(served)).collect()
}

fn overseen(served: &ServedTenant) -> Overseen {
    let cycles = served.status();
    let stall =
        cycles.obstacle_in_words().or(cycles.stalled.then(|| "Its cycles have stalled.".into()));
    Overseen { name: served.account.home.name.clone(), summary: cycles.summary, stall }
}

fn troubles_of(Overseen { name, summary, stall }: &Overseen) -> u64 {
    let failing = summary.vendors.iter().filter(|each| each.failure.is_some());
    hash((name, stall, &summary.failures, failing.count(), summary.last_cycle.is_some()))
}
