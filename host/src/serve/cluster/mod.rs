//! Several hosts on one database. Each runs the cycles of the tenants whose leases it has, and
//! answers for all the others on standby.

mod hearing;
mod leases;
mod refused;
mod summaries;

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::JoinSet;

use self::refused::RefusedPings;
use super::root_loss::RootLossAlert;
use super::{Served, Server};
use crate::platform::{locked, random};
use crate::store::postgres::{Asked, Database, News};

/// A database that is back by then has only been restarted.
const TELL_AFTER: Duration = Duration::from_secs(10);

pub(super) struct Cluster {
    pub(super) database: Arc<Database>,
    pub(super) refused: RefusedPings,
    /// Each host's name, and how many tenants it has.
    loads: Mutex<Vec<(String, usize)>>,
    /// This host had the operator's lease, or the single root's, when it could last ask.
    oversees: AtomicBool,
    fleet_has_changed: Notify,
    /// The tenants that are to be listed afresh, and those who wait for that.
    stale: Mutex<(BTreeSet<String>, Vec<oneshot::Sender<()>>)>,
    some_are_stale: Notify,
    /// By the id of what was asked of an owner. Each is dropped at the answer.
    asking: Mutex<HashMap<String, oneshot::Sender<()>>>,
}

/// Returns once the server is stopping, and its tenants have been handed over.
pub(super) async fn follow(
    server: &Arc<Server>,
    news: mpsc::UnboundedReceiver<News>,
    askers: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
    tasks: &mut JoinSet<()>,
) {
    // Each has a task of its own, since the leases' loop blocks while it asks the database.
    let mut beside = JoinSet::new();
    beside.spawn(hearing::hear(server.clone(), news));
    beside.spawn(hearing::relist(server.clone()));
    beside.spawn(tell_of_absence(server.clone()));
    leases::follow(server, askers, tasks).await;
}

impl Cluster {
    pub(super) fn new(database: Arc<Database>) -> Self {
        Self {
            database,
            refused: RefusedPings::default(),
            loads: Mutex::default(),
            oversees: AtomicBool::new(false),
            fleet_has_changed: Notify::new(),
            stale: Mutex::default(),
            some_are_stale: Notify::new(),
            asking: Mutex::default(),
        }
    }

    fn of(server: &Server) -> &Self {
        server.cluster.as_ref().expect("it is followed only with a database")
    }

    pub(super) fn loads(&self) -> Vec<(String, usize)> {
        locked(&self.loads).clone()
    }

    pub(super) fn oversees(&self) -> bool {
        self.oversees.load(Relaxed)
    }

    /// What to say while the database is away.
    pub(super) fn absence(&self) -> Option<String> {
        let ((_, why), Self { database, .. }) = (self.database.away()?, self);
        Some(format!(
            "The database {} {}. Until it is back, {} checks nothing, and refuses pings.",
            database.shown(),
            why.trim_end_matches('.'),
            database.host_name
        ))
    }

    /// Resolves once the tenant's owner has done it, or never.
    pub(super) async fn ask(&self, tenant: &str, work: Asked) {
        let (id, (asking, answered)) = (random::name(), oneshot::channel());
        {
            let mut all = locked(&self.asking);
            all.retain(|_, asking| !asking.is_closed());
            all.insert(id.clone(), asking);
        }
        self.database.announce(&News::Asked { tenant: tenant.into(), id, work });
        let _ = answered.await;
    }

    fn note_stale(&self, tenant: String) {
        locked(&self.stale).0.insert(tenant);
        self.some_are_stale.notify_one();
    }
}

/// With no database to agree through, it falls to the one host that was overseeing. Never returns.
async fn tell_of_absence(server: Arc<Server>) {
    let (cluster, mut alert, mut was_away) =
        (Cluster::of(&server), RootLossAlert::default(), false);
    loop {
        let listener = match &server.served {
            Served::Many { fleet, .. } => Some(fleet.operator.clone()),
            Served::One(_) => server.directory.named("").and_then(|served| served.tenant()),
        };
        listener.into_iter().for_each(|tenant| alert.address_to(tenant));
        let absence = cluster.absence();
        match (std::mem::replace(&mut was_away, absence.is_some()), &absence) {
            (false, Some(absence)) => tracing::warn!("{absence}"),
            (true, None) => tracing::info!("the database is back"),
            _ => {}
        }
        let is_lasting = cluster.database.away().is_some_and(|(so_far, _)| so_far >= TELL_AFTER);
        let is_undelivered =
            alert.tell(absence.as_deref().filter(|_| is_lasting && cluster.oversees())).await;
        tokio::time::sleep(Duration::from_secs(if is_undelivered { 15 } else { 1 })).await;
    }
}
