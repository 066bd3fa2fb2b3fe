//! One served tenant, and how its cycles are going.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::limiter::Limiter;
use super::recorder::Recorder;
use crate::root;
use crate::store::{State, Store};
use crate::subject::Census;
use crate::tenant::{Home, Tenant};
use crate::time::Time;

pub(super) struct Resident {
    pub(super) home: Arc<Home>,
    pub(super) pings: Limiter<()>,
    pub(super) recorder: Recorder,
    /// A ping has brought news, which should not wait for the interval.
    pub(super) hurry: AtomicBool,
    /// A reply is waiting in the inbox.
    pub(super) mail: Notify,
    /// A process or a project has changed its status.
    pub(super) local_news: Notify,
    /// For the audit log, which a stranger must not be able to fill.
    pub(super) denials: Limiter<()>,
    /// With the last settings that were valid.
    pub(super) tenant: watch::Sender<Option<Arc<Tenant>>>,
    /// Its root has been seen to have files.
    had_files: AtomicBool,
    pulse: Mutex<Pulse>,
}

/// How a tenant's cycles are going, kept in memory for the operator's views.
#[derive(Clone, Default)]
pub(super) struct Pulse {
    pub(super) last_cycle: Option<Time>,
    pub(super) took: Duration,
    pub(super) census: Census,
    pub(super) undelivered: usize,
    /// What failed in the last cycle.
    pub(super) failures: Option<String>,
    /// Why no cycle can run.
    pub(super) obstacle: Option<String>,
    /// When the next cycle is due, and how long it may then go without progress.
    pub(super) expected: Option<(Instant, Duration)>,
    /// Its saved result is not being kept up to date. Set by [`Resident::current_pulse`].
    pub(super) stalled: bool,
    /// The database as it was when the rest was read from it.
    saved: Option<(SystemTime, u64)>,
}

impl Pulse {
    pub(super) fn trouble(&self) -> Option<&str> {
        self.obstacle.as_deref().or(self.failures.as_deref())
    }
}

impl Resident {
    pub(super) fn new(home: Arc<Home>) -> Arc<Self> {
        Arc::new(Self {
            home,
            pings: Limiter::default(),
            recorder: Recorder::default(),
            hurry: AtomicBool::default(),
            mail: Notify::new(),
            local_news: Notify::new(),
            denials: Limiter::default(),
            tenant: watch::Sender::default(),
            had_files: AtomicBool::default(),
            pulse: Mutex::default(),
        })
    }

    pub(super) fn tenant(&self) -> Option<Arc<Tenant>> {
        self.tenant.borrow().clone()
    }

    pub(super) fn adopt(&self, tenant: Option<Tenant>) {
        self.tenant.send_replace(tenant.map(Arc::new));
    }

    /// Whether a single root has lost all its files, as when its disk is unmounted, or one of many
    /// tenants its folder. That one is soon let go, unless they have all gone together.
    pub(super) fn root_is_gone(&self) -> bool {
        let Home { name, root, .. } = &*self.home;
        if !name.is_empty() {
            return !root.folder().exists();
        }
        let files = [root::HEALTH_STATE, root::SETTINGS, root::INTEGRATIONS, root::ROUTINES];
        let has_files = files.iter().any(|file| root.exists(file));
        self.had_files.fetch_or(has_files, Ordering::Relaxed) && !has_files
    }

    /// For how long a cycle has been stuck, beyond what is allowed.
    pub(super) fn stuck_for(&self) -> Option<Duration> {
        let (due, patience) = self.pulse().expected?;
        let since = self.home.progressed_at().map_or(due, |progress| progress.max(due));
        Instant::now().checked_duration_since(since + patience)
    }

    /// With whatever a command has saved since the last cycle. It may wait for the disk.
    pub(super) fn current_pulse(&self) -> Pulse {
        let saved = self.home.state.stamp(root::DATABASE);
        if saved != self.pulse().saved
            && let Ok(state) = Store::peek(&self.home)
        {
            self.note(&state, saved);
        }
        let (is_stuck, pulse) = (self.stuck_for().is_some(), self.pulse().clone());
        Pulse { stalled: is_stuck || pulse.obstacle.is_some() || self.tenant().is_none(), ..pulse }
    }

    /// `saved` is the stamp of the database that holds this state.
    pub(super) fn note(&self, state: &State, saved: Option<(SystemTime, u64)>) {
        let (meta, mut pulse) = (&state.meta, self.pulse());
        pulse.last_cycle = meta.last_run_at;
        pulse.census = state.census();
        pulse.undelivered = state.alerts.outbox.queue.len();
        pulse.failures = (!meta.failures.is_empty()).then(|| meta.failures.join(" "));
        pulse.saved = saved;
    }

    pub(super) fn pulse(&self) -> MutexGuard<'_, Pulse> {
        self.pulse.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
