//! `host serve`: each tenant's cycles on its own interval, and an HTTP server beside them.

mod access;
mod agenda;
mod api;
mod background;
mod badge;
mod connections;
mod deliveries;
mod directory;
mod healthchecks;
mod key_watcher;
mod limiter;
mod listener;
pub(crate) mod mcp;
mod metrics;
mod oversight;
mod paces;
mod page;
mod pings;
mod record_watch;
mod recorder;
mod refusal;
mod remote;
mod root_loss;
mod schedulers;
mod served;

mod slack;
mod watcher;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{AbortHandle, JoinSet};

use self::directory::Directory;
use self::limiter::Limiter;
use self::refusal::Refusal;
use self::watcher::Watcher;
use crate::app::cycle::Cycle;
use crate::app::{Account, Fleet, Tenant};
use crate::platform::clock;
use crate::platform::folder_watch::FolderWatch;
use crate::sandbox::Sandbox;
use crate::store::keys::OperatorKeys;

/// How often files are looked at for changes, where there are few tenants.
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// So many tenants' keys are read, or issued, at once.
const OPENED_AT_ONCE: usize = 16;
/// How long cycles under way may take to finish. A container is killed after ten seconds.
const LAST_CALL: Duration = Duration::from_secs(8);

/// What is served.
pub(crate) enum Served {
    One(Arc<Account>),
    Many { fleet: Arc<Fleet>, keys: OperatorKeys },
}

/// What the request handlers and the watchers share.
struct Server {
    served: Served,
    sandbox: Arc<Sandbox>,
    directory: Directory,
    /// Every tenant that was there at the start is in the directory.
    is_listed: watch::Sender<bool>,
    /// Each is dropped once the directory has the tenants that are there now.
    relist: mpsc::UnboundedSender<oneshot::Sender<()>>,
    /// `None` where the kernel has none to give. Runs are then seen at deadlines and in cycles.
    folder_watch: Option<Arc<FolderWatch>>,
    /// No key is needed for a root that has none.
    on_loopback: bool,
    /// For requests that are refused, by address, and for pages, by key.
    refusals: Limiter<std::net::IpAddr>,
    views: Limiter<(Option<String>, bool)>,
    stopping: watch::Receiver<bool>,
}

/// Serves until `stop` comes. Says whether every cycle under way had time to finish.
pub(crate) async fn serve(
    served: Served,
    sandbox: Arc<Sandbox>,
    listener: TcpListener,
    stop: impl Future<Output = ()>,
) -> bool {
    let (announce_stop, stopping) = watch::channel(false);
    let (relist, mut asked_to_relist) = mpsc::unbounded_channel();
    let server = Arc::new(Server {
        relist,
        served,
        sandbox,
        directory: Directory::default(),
        is_listed: watch::Sender::new(false),
        folder_watch: FolderWatch::start()
            .inspect_err(|error| tracing::warn!("jobs' records cannot be watched: {error}"))
            .ok(),
        on_loopback: listener.local_addr().is_ok_and(|address| address.ip().is_loopback()),
        refusals: Limiter::default(),
        views: Limiter::default(),
        stopping,
    });

    let mut watchers = Watchers::default();
    watchers.tasks.spawn(oversight::follow(server.clone()));
    let follow = async {
        let mut asker = None;
        loop {
            watchers.follow_tenants(&server).await;
            server.is_listed.send_replace(true);
            drop(asker);
            asker = tokio::time::timeout(server.look_every(), asked_to_relist.recv()).await.ok();
        }
    };
    let accepting = tokio::spawn(listener::accept(listener, api::router(server.clone())));
    tokio::select! { () = stop => {} () = follow => {}
    }
    accepting.abort();
    announce_stop.send_replace(true);
    let all_done = async { while watchers.tasks.join_next().await.is_some() {} };
    tokio::time::timeout(LAST_CALL, all_done).await.is_ok()
}

impl Server {
    fn cycle(&self, tenant: &Arc<Tenant>) -> Cycle {
        Cycle { serving: Some(self.stopping.clone()), ..Cycle::new(tenant, &self.sandbox) }
    }

    /// Waits until a key that is not in the directory is known to be wrong.
    async fn until_listed(&self) {
        let _ = self.is_listed.subscribe().wait_for(|is_listed| *is_listed).await;
    }

    fn fleet(&self) -> Result<&Arc<Fleet>, Refusal> {
        match &self.served {
            Served::Many { fleet, .. } => Ok(fleet),
            Served::One(_) => Err(Refusal::Forbidden("this host has no tenants".into())),
        }
    }

    async fn relist_tenants(&self) {
        let (asker, listed) = oneshot::channel();
        let _ = self.relist.send(asker);
        let _ = listed.await;
    }

    /// Less often where there are many tenants, so that looking costs the same in all.
    fn look_every(&self) -> Duration {
        LOOK_EVERY.max(Duration::from_millis(10) * self.directory.len() as u32)
    }
}

#[derive(Default)]
struct Watchers {
    tasks: JoinSet<()>,
    by_name: BTreeMap<String, AbortHandle>,
    /// The device and inode of the folder in which tenants were last found.
    found_in: Option<(u64, u64)>,
}

impl Watchers {
    /// Starts a watcher for each new tenant, and ends those of tenants that have gone.
    async fn follow_tenants(&mut self, server: &Arc<Server>) {
        let names = match &server.served {
            Served::One(account) => vec![account.home.name.clone()],
            // As when their disk is unmounted. Each then shows that it has stalled.
            Served::Many { fleet, .. } if !self.by_name.is_empty() && !fleet.state.exists() => {
                return;
            }
            Served::Many { fleet, .. } => match fleet.names() {
                // A cycle that was saving as the disk went has made a folder in its place.
                Ok(names)
                    if names.is_empty()
                        && self.found_in.is_some()
                        && self.found_in != fleet.identity() =>
                {
                    return;
                }
                Ok(names) => {
                    self.found_in = fleet.identity().filter(|_| !names.is_empty());
                    if let Err(error) = fleet.follow_departures(&names, clock::now()) {
                        tracing::warn!(
                            "{} cannot be kept in order: {error}",
                            fleet.state.display()
                        );
                    }
                    names
                }
                Err(error) => {
                    return tracing::warn!("{} cannot be listed: {error}", fleet.folder.display());
                }
            },
        };
        while self.tasks.try_join_next().is_some() {}
        for (name, task) in
            self.by_name.extract_if(.., |name, _| names.binary_search(name).is_err())
        {
            task.abort();
            server.directory.remove(&name);
        }
        let is_new = |name: &String| self.by_name.get(name).is_none_or(AbortHandle::is_finished);
        let start = |name: String| {
            let account = match &server.served {
                Served::One(account) => account.clone(),
                Served::Many { fleet, .. } => fleet.tenant(&name),
            };
            let server = server.clone();
            async move { (name, Watcher::start(server, account).await) }
        };
        // All can be pinged before any begins its cycles, which would slow the others' start.
        let starting = futures_util::stream::iter(names.into_iter().filter(is_new).map(start));
        let started: Vec<_> = futures_util::StreamExt::collect(
            futures_util::StreamExt::buffer_unordered(starting, OPENED_AT_ONCE),
        )
        .await;
        for (name, watcher) in started {
            self.by_name.insert(name, self.tasks.spawn(watcher.run()));
        }
    }
}
