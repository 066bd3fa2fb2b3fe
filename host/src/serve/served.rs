//! One served tenant, and how its cycles are going.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use probehost_core::alerts::Message;
use probehost_core::state::State;
use probehost_core::words;
use tokio::sync::{Notify, Semaphore, oneshot, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::limiter::Limiter;
use super::recorder::Recorder;
use crate::app::cycle::{Cycle, Scope};
use crate::app::{Account, Tenant, TenantSummary};
use crate::platform::{Admitted, Home, Work, locked, root};
use crate::sandbox::Sandbox;
use crate::serve::agenda::Agenda;
use crate::store::Version;

const MOST_WAITING: usize = 16;
/// Longer than it takes to hand a tenant over, or to restart a host.
const LONGEST_WITHOUT_HOST: Duration = Duration::from_secs(30);
const MOST_READERS: usize = 2;
/// How long good news waits for its turn at most, and how long when it may be a recovery.
const GOOD_NEWS_WAITS: Duration = Duration::from_secs(30);
const RECOVERY_WAITS: Duration = Duration::from_secs(5);

pub(super) struct ServedTenant {
    pub(super) account: Arc<Account>,
    /// Another host runs its cycles, or none does. This one only answers for it.
    pub(super) is_standby: bool,
    /// Once it is cancelled, the watcher finishes what it has begun, and ends.
    pub(super) stopping: CancellationToken,
    pub(super) pings: Limiter<()>,
    pub(super) badges: Limiter<()>,
    pub(super) recorder: Recorder,
    pub(super) agenda: Agenda,
    /// Something has gone wrong or come right that only a whole cycle can tell of.
    pub(super) hurry: Notify,
    /// What its schedulers' APIs last said is too old to judge by.
    pub(super) ask_schedulers: Notify,
    /// A reply is waiting in the inbox.
    pub(super) mail: Notify,
    /// A process or a project has changed its status.
    pub(super) local_news: Notify,
    /// The checks that were asked for. Each one's sender is dropped when it has been made.
    asked: Mutex<Vec<(Scope, oneshot::Sender<()>)>>,
    pub(super) check_is_asked: Notify,
    /// A place for each request that may wait, so that one tenant cannot take every connection.
    pub(super) waiting_requests: Semaphore,
    /// A turn for each that has the whole state in memory.
    pub(super) readers: Arc<Semaphore>,
    /// Held while a registered routine is read and then changed.
    pub(super) registering: tokio::sync::Mutex<()>,
    /// Held while it is put in the directory.
    pub(super) listing: Mutex<()>,
    /// For the audit log, which a stranger must not be able to fill.
    pub(super) denials: Limiter<()>,
    /// With the last settings that were valid.
    pub(super) tenant: watch::Sender<Option<Arc<Tenant>>>,
    sighting: Mutex<Sighting>,
    cycles: Mutex<CycleStatus>,
}

/// What has been seen of a single root's files.
#[derive(Default)]
struct Sighting {
    was_set_up: bool,
    had_state: bool,
    is_gone: bool,
}

/// How a tenant's cycles are going, kept in memory for the operator's views.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub(super) struct CycleStatus {
    /// Which of several hosts has it.
    #[serde(skip)]
    pub(super) host: Option<String>,
    /// Since when none has.
    #[serde(skip)]
    pub(super) without_host: Option<Instant>,
    pub(super) summary: Arc<TenantSummary>,
    pub(super) took: Duration,
    pub(super) obstacle: Option<Obstacle>,
    /// When the next cycle is due, and how long it may then go without progress.
    #[serde(skip)]
    pub(super) expected: Option<(Instant, Duration)>,
    /// Its saved result is not being kept up to date. Set by [`ServedTenant::status`].
    pub(super) stalled: bool,
    /// The database as it was when the rest was read from it.
    #[serde(skip)]
    saved: Version,
}

/// Why no cycle can run.
#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) enum Obstacle {
    FolderGone(String),
    Other(String),
}

impl Obstacle {
    pub(super) fn why(&self) -> &str {
        let (Self::FolderGone(why) | Self::Other(why)) = self;
        why
    }
}

impl CycleStatus {
    /// Takes what the tenant's owner says.
    pub(super) fn adopt(&mut self, theirs: Self) {
        *self = Self { host: self.host.take(), without_host: self.without_host, ..theirs };
    }

    pub(super) fn obstacle_in_words(&self) -> Option<String> {
        Some(self.obstacle.as_ref()?.why().into())
    }

    pub(super) fn trouble(&self) -> Option<&str> {
        self.obstacle.as_ref().map(Obstacle::why).or(self.summary.failures.as_deref())
    }
}

impl ServedTenant {
    pub(super) fn new(account: Arc<Account>) -> Arc<Self> {
        Self::with(account, false, CycleStatus::default())
    }

    /// `before` is how its cycles were going, as far as that is known.
    pub(super) fn with(account: Arc<Account>, is_standby: bool, before: CycleStatus) -> Arc<Self> {
        Arc::new(Self {
            is_standby,
            stopping: CancellationToken::new(),
            account,
            pings: Limiter::default(),
            badges: Limiter::default(),
            recorder: Recorder::default(),
            agenda: Agenda::default(),
            hurry: Notify::new(),
            ask_schedulers: Notify::new(),
            mail: Notify::new(),
            local_news: Notify::new(),
            asked: Mutex::default(),
            check_is_asked: Notify::new(),
            waiting_requests: Semaphore::new(MOST_WAITING),
            readers: Arc::new(Semaphore::new(MOST_READERS)),
            registering: Default::default(),
            listing: Mutex::default(),
            denials: Limiter::default(),
            tenant: watch::Sender::default(),
            sighting: Mutex::default(),
            cycles: Mutex::new(CycleStatus { expected: None, without_host: None, ..before }),
        })
    }

    pub(super) fn tenant(&self) -> Option<Arc<Tenant>> {
        self.tenant.borrow().clone()
    }

    /// The same, or for one on standby its settings as they are now. It may block.
    pub(super) fn settings(&self) -> Option<Arc<Tenant>> {
        if self.is_standby { Tenant::load(&self.account).ok().map(Arc::new) } else { self.tenant() }
    }

    /// `None` if it has waited long enough, and goes ahead without one.
    pub(super) async fn turn_for_good_news(&self) -> Option<Admitted> {
        let began = Instant::now();
        let waited_enough = async {
            sleep(RECOVERY_WAITS).await;
            while !self.agenda.has_incident() && began.elapsed() < GOOD_NEWS_WAITS {
                sleep(RECOVERY_WAITS).await;
            }
        };
        tokio::select! {
            turn = self.account.home.admit(Work::GoodNews) => Some(turn),
            () = waited_enough => None,
            () = self.stopping.cancelled() => None,
        }
    }

    pub(super) fn cycle(&self, tenant: &Arc<Tenant>, sandbox: &Arc<Sandbox>) -> Cycle {
        Cycle { serving: Some(self.stopping.clone()), ..Cycle::new(tenant, sandbox) }
    }

    pub(super) fn adopt(&self, tenant: Option<Tenant>) {
        self.tenant.send_replace(tenant.map(Arc::new));
    }

    /// Resolves once the watcher has made the check, and saved its result.
    pub(super) async fn check(&self, scope: Scope) {
        let (done, made) = oneshot::channel();
        locked(&self.asked).push((scope, done));
        self.check_is_asked.notify_one();
        let _ = made.await;
    }

    pub(super) fn take_asked(&self) -> Vec<(Scope, oneshot::Sender<()>)> {
        std::mem::take(&mut locked(&self.asked))
    }

    /// Whether a single root has lost all its files, as when its disk is unmounted, or one of many
    /// tenants its folder. That one is soon let go, unless they have all gone together.
    pub(super) fn root_is_gone(&self) -> bool {
        let Home { name, root, .. } = &*self.account.home;
        if self.is_standby {
            return false;
        } else if !name.is_empty() {
            return !root.folder().exists();
        }
        let is_set_up = [root::SETTINGS, root::INTEGRATIONS, root::ROUTINES]
            .iter()
            .any(|file| root.exists(file));
        let has_state = root.exists(root::HEALTH_STATE);
        let mut seen = locked(&self.sighting);
        seen.was_set_up |= is_set_up;
        seen.had_state |= has_state;
        // A `host run` makes new state where the root was, which does not bring it back.
        let is_still_gone = seen.is_gone && seen.was_set_up;
        let had_files = seen.was_set_up || seen.had_state;
        seen.is_gone = had_files && !is_set_up && (!has_state || is_still_gone);
        seen.is_gone
    }

    /// For how long a cycle has been stuck, beyond what is allowed.
    pub(super) fn stuck_for(&self) -> Option<Duration> {
        let (due, patience) = self.cycles().expected?;
        let since = self.account.home.progressed_at().map_or(due, |progress| progress.max(due));
        Instant::now().checked_duration_since(since + patience)
    }

    /// With whatever a command has saved since the last cycle. It may wait for the disk.
    pub(super) fn current_status(&self) -> CycleStatus {
        if !self.is_standby {
            let saved = self.account.store.version();
            if saved != self.cycles().saved
                && let Ok(state) = self.account.store.state()
            {
                self.note(&state, saved);
            }
        }
        self.status()
    }

    pub(super) fn status(&self) -> CycleStatus {
        let (is_stuck, mut cycles) = (self.stuck_for().is_some(), self.cycles().clone());
        if cycles.without_host.is_some_and(|since| since.elapsed() > LONGEST_WITHOUT_HOST) {
            cycles.obstacle =
                Some(Obstacle::Other("No host that can see its folder is running.".into()));
        }
        cycles.stalled =
            cycles.obstacle.is_some() || if self.is_standby { cycles.stalled } else { is_stuck };
        cycles
    }

    /// Logs a cycle's messages that are done with, and its warnings.
    pub(super) fn log<'a>(&self, messages: impl Iterator<Item = &'a Message>, warnings: &[String]) {
        let name = &self.account.home.name;
        let _span = (!name.is_empty()).then(|| tracing::warn_span!("tenant", name).entered());
        log_alerts(messages);
        warnings.iter().take(20).for_each(|line| tracing::warn!("{}", words::line(line, 1000)));
    }

    /// Remembers how things stand after a step that had the whole state, and logs any new failure.
    pub(super) fn note_saved(&self, state: &State) {
        let before = self.cycles().summary.failures.clone();
        self.note(state, self.account.store.version());
        let news =
            self.cycles().summary.failures.clone().filter(|now| Some(now) != before.as_ref());
        self.log(std::iter::empty(), news.as_slice());
    }

    /// `saved` is the version of the store that holds this state.
    fn note(&self, state: &State, saved: Version) {
        let (summary, mut cycles) = (TenantSummary::of(state), self.cycles());
        (cycles.summary, cycles.saved) = (Arc::new(summary), saved);
    }

    pub(super) fn cycles(&self) -> MutexGuard<'_, CycleStatus> {
        locked(&self.cycles)
    }
}

/// Those that are done with.
pub(super) fn log_alerts<'a>(messages: impl Iterator<Item = &'a Message>) {
    for message in messages.filter(|message| message.pending.is_empty()) {
        let fate = if message.sent { "sent" } else { "not sent" };
        tracing::info!("alert, {fate}: {}", words::line(&message.content.text.to_plain(), 1000));
    }
}
