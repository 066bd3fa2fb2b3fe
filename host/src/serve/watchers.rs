//! A watcher for each tenant whose folder is there, on a host that shares them with no other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::StreamExt;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};

use super::served::ServedTenant;
use super::watcher::Watcher;
use super::{OPENED_AT_ONCE, Served, Server};
use crate::platform::clock;

/// The tenants whose folders this host can see.
#[derive(Default)]
pub(super) struct Folders {
    /// The device and inode of the folder in which some were last found.
    found_in: Option<(u64, u64)>,
}

/// Why there is no list of tenants.
pub(super) enum Unlisted {
    /// They have all gone together, as when their disk is unmounted.
    Gone,
    Unreadable,
}

impl Folders {
    /// In order.
    pub(super) fn names(&mut self, served: &Served) -> Result<Vec<String>, Unlisted> {
        let Served::Many { fleet, .. } = served else { return Ok(vec![String::new()]) };
        if self.found_in.is_some() && fleet.has_lost_its_state() {
            return Err(Unlisted::Gone);
        }
        let names = fleet.names().map_err(|error| {
            tracing::warn!("{} cannot be listed: {error}", fleet.folder.display());
            Unlisted::Unreadable
        })?;
        // A cycle that was saving as the disk went has made a folder in its place.
        if names.is_empty() && self.found_in.is_some() && self.found_in != fleet.identity() {
            return Err(Unlisted::Gone);
        }
        self.found_in = fleet.identity().filter(|_| !names.is_empty());
        if let Err(error) = fleet.follow_departures(&names, clock::now()) {
            tracing::warn!("{} cannot be kept in order: {error}", fleet.state.display());
        }
        Ok(names)
    }
}

/// Never returns.
pub(super) async fn follow(
    server: &Arc<Server>,
    mut askers: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
    tasks: &mut JoinSet<()>,
) {
    let (mut folders, mut running, mut asker) = (Folders::default(), BTreeMap::new(), None);
    loop {
        match folders.names(&server.served) {
            Ok(names) => {
                start_and_end(server, names, &mut running, tasks).await;
                server.folders_have_gone.store(false, Relaxed);
            }
            Err(Unlisted::Gone) => server.folders_have_gone.store(true, Relaxed),
            // Each shows that it has stalled.
            Err(Unlisted::Unreadable) => {}
        }
        server.is_listed.send_replace(true);
        drop(asker);
        asker = tokio::time::timeout(server.look_every(), askers.recv()).await.ok();
    }
}

async fn start_and_end(
    server: &Arc<Server>,
    mut names: Vec<String>,
    running: &mut BTreeMap<String, AbortHandle>,
    tasks: &mut JoinSet<()>,
) {
    while tasks.try_join_next().is_some() {}
    for (name, task) in running.extract_if(.., |name, _| names.binary_search(name).is_err()) {
        task.abort();
        server.directory.remove(&name);
    }
    names.retain(|name| running.get(name).is_none_or(AbortHandle::is_finished));
    let start = |name: String| {
        Watcher::start(server.clone(), ServedTenant::new(server.served.account(&name)))
    };
    // All can be pinged before any begins its cycles, which would slow the others' start.
    let starting = futures_util::stream::iter(names).map(start).buffer_unordered(OPENED_AT_ONCE);
    for watcher in starting.collect::<Vec<_>>().await {
        running.insert(
            watcher.served.account.home.name.clone(),
            tasks.spawn(server.clone().watch(watcher)),
        );
    }
}
