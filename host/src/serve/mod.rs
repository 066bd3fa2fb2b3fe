//! `host serve`: each tenant's cycles on its own interval, and an HTTP server beside them.

mod access;
mod agenda;
mod api;
mod background;
mod badge;
mod cluster;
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
mod watchers;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use probehost_core::time::Seconds;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::cluster::Cluster;
use self::directory::Directory;
use self::limiter::Limiter;
use self::refusal::Refusal;
use self::watcher::Watcher;
use crate::app::{Account, Fleet};
use crate::platform::Home;
use crate::platform::folder_watch::FolderWatch;
use crate::sandbox::Sandbox;
use crate::store::keys::OperatorKeys;
use crate::store::postgres::{Database, News};

/// How often files are looked at for changes, where there are few tenants.
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// How soon a fault that may pass is looked at again.
const CONFIRM_AFTER: Duration = Duration::from_mins(1);
/// So many tenants' keys are read, or issued, at once.
const OPENED_AT_ONCE: usize = 16;
/// How long cycles under way may take to finish. A container is killed after ten seconds.
const LAST_CALL: Duration = Duration::from_secs(8);

/// What is served.
pub(crate) enum Served {
    One(Arc<Account>),
    Many { fleet: Arc<Fleet>, keys: OperatorKeys },
}

impl Served {
    fn account(&self, name: &str) -> Arc<Account> {
        match self {
            Self::One(account) => account.clone(),
            Self::Many { fleet, .. } => fleet.tenant(name),
        }
    }
}

/// What the request handlers and the watchers share.
struct Server {
    served: Served,
    sandbox: Arc<Sandbox>,
    directory: Directory,
    /// Where hosts share a database.
    cluster: Option<Cluster>,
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
    /// The tenants' folders have all gone together, when they were last listed.
    folders_have_gone: AtomicBool,
    stopping: CancellationToken,
}

/// Serves until `stop` comes. Says whether every cycle under way had time to finish.
pub(crate) async fn serve(
    served: Served,
    sandbox: Arc<Sandbox>,
    listener: TcpListener,
    shared: Option<(Arc<Database>, mpsc::UnboundedReceiver<News>)>,
    stop: impl Future<Output = ()>,
) -> bool {
    let (database, news) = shared.unzip();
    let (relist, asked_to_relist) = mpsc::unbounded_channel();
    let server = Arc::new(Server {
        cluster: database.map(Cluster::new),
        relist,
        sandbox,
        directory: Directory::default(),
        is_listed: watch::Sender::new(false),
        folder_watch: FolderWatch::start()
            .inspect_err(|error| tracing::warn!("jobs' records cannot be watched: {error}"))
            .ok(),
        on_loopback: listener.local_addr().is_ok_and(|address| address.ip().is_loopback()),
        refusals: Limiter::default(),
        views: Limiter::default(),
        folders_have_gone: AtomicBool::new(false),
        stopping: CancellationToken::new(),
        served,
    });

    let mut tasks = JoinSet::new();
    tasks.spawn(oversight::follow(server.clone()));
    let work = async {
        match news {
            Some(news) => cluster::follow(&server, news, asked_to_relist, &mut tasks).await,
            None => tokio::select! {
                () = watchers::follow(&server, asked_to_relist, &mut tasks) => {}
                () = server.stopping.cancelled() => {}
            },
        }
        while tasks.join_next().await.is_some() {}
    };
    let accepting = tokio::spawn(listener::accept(listener, api::router(server.clone())));
    let time_is_up = async {
        stop.await;
        accepting.abort();
        server.stopping.cancel();
        tokio::time::sleep(LAST_CALL).await;
    };
    tokio::select! { () = work => true, () = time_is_up => false }
}

impl Server {
    /// Runs a tenant's watcher until that is stopped, or the server is.
    async fn watch(self: Arc<Self>, watcher: Watcher) {
        let served = watcher.served.clone();
        let pass_on = async {
            self.stopping.cancelled().await;
            served.stopping.cancel();
            std::future::pending().await
        };
        tokio::select! { () = watcher.run() => {}, () = pass_on => {} }
    }

    fn database_is_away(&self) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| cluster.database.away().is_some())
    }

    /// Looks for a key again, once the directory has what other hosts have changed by now. If that takes
    /// too long, a key that `is_missing` may still be right, and the error is what to answer.
    async fn look_again<T>(
        &self,
        look: impl FnOnce() -> T,
        is_missing: impl FnOnce(&T) -> bool,
    ) -> Result<T, Refusal> {
        let is_behind = match &self.cluster {
            Some(cluster) if !self.database_is_away() => !cluster.database.hear_all().await,
            _ => false,
        };
        let found = look();
        if is_behind && is_missing(&found) {
            return Err(Refusal::Unavailable("this host is behind the others; try again"));
        }
        Ok(found)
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

/// Between two calls to a tenant's vendors.
fn least_gap(home: &Home) -> Duration {
    seconds(home.fence.as_ref().map_or(0, |fence| fence.quotas.min_check_interval))
}

fn seconds(seconds: Seconds) -> Duration {
    Duration::from_secs(seconds.unsigned_abs())
}
