//! Judging a tenant's routines between its cycles: when a run is reported, a deadline passes or a
//! list changes.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use probehost_core::alerts::AlertState;
use probehost_core::subject::SubjectId;
use probehost_core::time::Time;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::deliveries::Deliveries;
use super::key_watcher::KeyWatcher;
use super::record_watch::RecordWatch;
use super::recorder;
use crate::app::Tenant;
use crate::app::cycle::{CycleReport, Scope};
use crate::platform::{Work, clock, locked};
use crate::store::OpenError;
use crate::watch::integrations::Underway;
use crate::watch::routines::Watchlist;

/// More folders than this are not remembered one by one.
const MOST_NOTED: usize = 20_000;
/// How often a scheduler that is a command is asked for news, and how soon for a stray record or ping.
const ASK_COMMANDS_EVERY: Duration = Duration::from_mins(5);
const ASK_COMMANDS_AFTER_STRAY: Duration = Duration::from_secs(10);
/// Clients usually give a ping 10 s.
const PING_WAITS_AT_MOST: Duration = Duration::from_secs(5);
/// The clock may be set, or the machine sleep, while a deadline is waited for.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
/// A list that has just changed may still be being written.
const SETTLING: Duration = Duration::from_millis(100);
/// After an alert, so that a crowd of failures becomes a digest.
const CALM: Duration = Duration::from_millis(400);
const AFTER_FAILURE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Agenda {
    items: Mutex<Items>,
    news: Notify,
}

#[derive(Default)]
struct Items {
    /// With when it was made. `None` until the first survey.
    watchlist: Option<(Arc<Watchlist>, Instant)>,
    deadlines: BTreeSet<(Time, String)>,
    deadline_of: HashMap<String, Time>,
    /// The routines that have an open incident, or had one when this loop last judged them.
    in_trouble: BTreeSet<String>,
    /// Folders of records.
    written: BTreeSet<String>,
    new_folders: BTreeSet<String>,
    any_folder_may_be_new: bool,
    needs_survey: bool,
    /// A record has been written that no known routine reads.
    has_stray: bool,
    is_watching: bool,
    /// Each is dropped once all that was noted before it has been judged.
    waiting: Vec<tokio::sync::oneshot::Sender<()>>,
}

impl Agenda {
    pub(super) fn wake(&self) {
        self.news.notify_one();
    }

    pub(super) fn note_written(&self, folder: &str) {
        let mut items = self.items();
        match items.written.len() < MOST_NOTED {
            true => _ = items.written.insert(folder.into()),
            false => items.needs_survey = true,
        }
        self.wake();
    }

    /// The first cycle comes after the first watches, and reads every record.
    pub(super) fn note_written_unless_starting(&self, folder: &str) {
        if self.items().is_watching {
            self.note_written(folder);
        }
    }

    /// `None` if it is not known which.
    pub(super) fn note_new_folder(&self, folder: Option<&str>) {
        let mut items = self.items();
        match folder.filter(|_| items.new_folders.len() < MOST_NOTED) {
            Some(folder) => _ = items.new_folders.insert(folder.into()),
            None => items.any_folder_may_be_new = true,
        }
        self.wake();
    }

    pub(super) fn note_lists_changed(&self) {
        self.items().needs_survey = true;
        self.wake();
    }

    /// Resolves once all that has been noted so far has been judged.
    pub(super) async fn caught_up(&self) {
        let (waiting, judged) = tokio::sync::oneshot::channel();
        self.items().waiting.push(waiting);
        self.wake();
        let _ = judged.await;
    }

    /// Nothing announces a new line in `crontab -l`, so a ping for no known routine has it asked again.
    pub(super) async fn look_for_new_routines(&self) {
        let is_due = |(watchlist, made): &(Arc<Watchlist>, Instant)| {
            watchlist.needs_polling && made.elapsed() >= ASK_COMMANDS_AFTER_STRAY
        };
        if self.items().watchlist.as_ref().is_some_and(is_due) {
            self.note_lists_changed();
            let _ = timeout(PING_WAITS_AT_MOST, self.caught_up()).await;
        }
    }

    /// Takes the deadlines of the routines that a step has judged.
    pub(super) fn note_judged(&self, report: &CycleReport) {
        let mut items = self.items();
        // A whole cycle runs beside this loop, so what it found may be older than what is here.
        let may_be_older = report.scope.is_all();
        if report.watchlist.is_some() {
            items.in_trouble.retain(|id| report.state.routines.contains_key(id));
        }
        for (id, known) in &report.state.routines {
            let alerts = report.state.alerts.subjects.get(&SubjectId::routine(id));
            if alerts.is_some_and(AlertState::has_incident) {
                items.in_trouble.insert(id.clone());
            } else if !may_be_older {
                items.in_trouble.remove(id);
            }
            let fresh = known
                .health
                .deadline
                .as_ref()
                .map(|deadline| deadline.at)
                .filter(|&at| at > report.now);
            let before = items.deadline_of.remove(id);
            if let Some(at) = before {
                items.deadlines.remove(&(at, id.clone()));
            }
            if let Some(at) = fresh.into_iter().chain(before.filter(|_| may_be_older)).min() {
                items.deadline_of.insert(id.clone(), at);
                items.deadlines.insert((at, id.clone()));
            }
        }
        items.needs_survey |= report.needs_survey;
        if let Some(watchlist) = &report.watchlist {
            items.watchlist = Some((watchlist.clone(), Instant::now()));
        }
        self.wake();
    }

    pub(super) fn has_incident(&self) -> bool {
        !self.items().in_trouble.is_empty()
    }

    fn items(&self) -> MutexGuard<'_, Items> {
        locked(&self.items)
    }

    fn watchlist(&self) -> Option<Arc<Watchlist>> {
        Some(self.items().watchlist.as_ref()?.0.clone())
    }
}

impl Items {
    /// When a command is next asked for its list.
    fn next_asking(&self) -> Option<Instant> {
        let (_, made) = self.watchlist.as_ref().filter(|(watchlist, _)| watchlist.needs_polling)?;
        Some(*made + if self.has_stray { ASK_COMMANDS_AFTER_STRAY } else { ASK_COMMANDS_EVERY })
    }

    /// `None` if only news can wake it.
    fn idle_for(&self) -> Option<Duration> {
        let since_epoch = clock::since_epoch();
        let until = |(at, _): &(Time, _)| {
            Duration::from_secs(at.epoch().unsigned_abs()).saturating_sub(since_epoch)
        };
        let asking = self.next_asking().map(|at| at.saturating_duration_since(Instant::now()));
        self.deadlines
            .first()
            .map(|first| until(first).min(LONGEST_SLEEP))
            .into_iter()
            .chain(asking)
            .min()
    }

    /// What there is to judge now, and whether that is for a deadline. One that only a scheduler's API
    /// can settle is left to whoever waits on `ask_schedulers`.
    fn take(&mut self, lists_have_changed: bool, ask_schedulers: &Notify) -> Option<(Scope, bool)> {
        let later = self.deadlines.split_off(&(clock::now() + 1, String::new()));
        let mut due = Vec::from_iter(
            std::mem::replace(&mut self.deadlines, later).into_iter().map(|(_, id)| id),
        );
        due.iter().for_each(|id| _ = self.deadline_of.remove(id));
        let written = std::mem::take(&mut self.written);
        let Some((watchlist, _)) = self.watchlist.clone() else {
            let has_news = std::mem::take(&mut self.needs_survey) || !written.is_empty();
            return has_news.then_some((Scope::Routines, false));
        };
        if due.iter().any(|id| watchlist.is_behind_api(id)) {
            due.retain(|id| !watchlist.is_behind_api(id));
            ask_schedulers.notify_one();
        }
        self.has_stray |= written.iter().any(|folder| !watchlist.knows(folder));
        let is_stale = lists_have_changed
            || self.needs_survey
            || self.next_asking().is_some_and(|at| at <= Instant::now());
        match watchlist.concerned(&written, &due).filter(|_| !is_stale) {
            Some(ids) if ids.is_empty() => None,
            Some(ids) => Some((Scope::Runs(watchlist, ids), !due.is_empty())),
            None => {
                (self.needs_survey, self.has_stray) = (false, false);
                Some((Scope::Routines, false))
            }
        }
    }
}

/// Works through one tenant's agenda.
pub(super) struct EventLoop {
    keys: Arc<KeyWatcher>,
    deliveries: Deliveries,
    record_watch: RecordWatch,
}

impl EventLoop {
    pub(super) async fn start(keys: Arc<KeyWatcher>, deliveries: Deliveries) -> Self {
        let mut events = Self { keys, deliveries, record_watch: RecordWatch::default() };
        if let Some(tenant) = events.keys.served.tenant() {
            events.follow_folders(tenant).await;
        }
        events.keys.served.agenda.items().is_watching = true;
        events
    }

    /// Returns when the server is stopping.
    pub(super) async fn run(mut self) {
        let served = self.keys.served.clone();
        let mut pause = Duration::ZERO;
        while !served.stopping.is_cancelled() {
            let wait = async {
                sleep(pause).await;
                let idle = served.agenda.items().idle_for();
                tokio::select! {
                    () = served.agenda.news.notified() => {}
                    () = sleep(idle.unwrap_or_default()), if idle.is_some() => {}
                }
            };
            tokio::select! {
                () = wait => pause = Box::pin(self.turn()).await,
                () = served.stopping.cancelled() => return,
            }
        }
    }

    /// Judges what is waiting, and gives how long to pause after that.
    async fn turn(&mut self) -> Duration {
        let served = self.keys.served.clone();
        // The rest of any pings that are being put in their records are judged in this turn too.
        drop(served.recorder.settling.lock().await);
        let mut waiting = std::mem::take(&mut served.agenda.items().waiting);
        let Some(tenant) = served.tenant().filter(|_| !served.root_is_gone()) else {
            return AFTER_FAILURE;
        };
        self.follow_folders(tenant.clone()).await;
        let before = served.agenda.watchlist();
        let lists_have_changed =
            before.as_ref().is_some_and(|before| before.stamp != tenant.sources().stamp());
        let Some((scope, is_for_deadline)) =
            served.agenda.items().take(lists_have_changed, &served.ask_schedulers)
        else {
            return Duration::from_millis(if served.account.home.is_trusted() { 0 } else { 20 });
        };
        // Only a file can be seen half written.
        if lists_have_changed
            && before.as_ref().is_some_and(|before| before.stamp.0 != tenant.sources().stamp().0)
        {
            until_unchanged(&tenant).await;
        } else if is_for_deadline {
            // A ping that came in time may be only in the journal.
            let served = served.clone();
            let _ = tokio::task::spawn_blocking(move || recorder::settle(&served)).await;
        }

        let cycle = served.cycle(&tenant, &self.keys.server.sandbox);
        let report = match cycle.check(scope, &mut Underway::default()).await {
            Ok(report) => report,
            Err(error) => {
                // That is told once, and not for each tenant.
                if !OpenError::is_away(&error) {
                    served.log(
                        std::iter::empty(),
                        &[format!("Routines could not be judged: {error}")],
                    );
                }
                served.agenda.items().needs_survey = true;
                served.agenda.wake();
                return AFTER_FAILURE;
            }
        };
        if report.needs_survey {
            served.agenda.items().waiting.append(&mut waiting);
        }
        served.agenda.note_judged(&report);

        if let Some(watchlist) = &report.watchlist {
            self.keys.open(&report.state.routines);
            served.note_saved(&report.state);
            if before.is_some_and(|before| before.failures != watchlist.failures) {
                served.hurry.notify_one();
            }
        }
        let calm = if report.alerts.is_empty() { Duration::ZERO } else { CALM };
        // However often a tenant's jobs report, it gets only a share of the time.
        let share = report.took * if served.account.home.is_trusted() { 1 } else { 4 };
        served.log(report.messages(), &[]);
        self.deliveries.after(cycle, report);
        calm.max(share)
    }

    async fn follow_folders(&mut self, tenant: Arc<Tenant>) {
        let (server, served, mut record_watch) = (
            self.keys.server.clone(),
            self.keys.served.clone(),
            std::mem::take(&mut self.record_watch),
        );
        let new_folders = {
            let mut items = served.agenda.items();
            let named = std::mem::take(&mut items.new_folders);
            (!std::mem::take(&mut items.any_folder_may_be_new)).then_some(named)
        };
        let follow = async move || {
            record_watch.follow(&server, &served, &tenant, new_folders);
            record_watch
        };
        self.record_watch = self
            .keys
            .served
            .account
            .home
            .on_its_own_thread(Work::Event, follow)
            .await
            .unwrap_or_default();
    }
}

async fn until_unchanged(tenant: &Tenant) {
    for _ in 0..10 {
        let before = tenant.sources().stamp();
        sleep(SETTLING).await;
        if before == tenant.sources().stamp() {
            return;
        }
    }
}
