//! One tenant's life under `serve`: its cycles, and changes to its files.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use probehost_core::integrations::Observed;
use probehost_core::subject::Kind;
use probehost_core::words;
use tokio::time::{Instant, sleep_until};

use super::agenda::EventLoop;
use super::deliveries::{Deliveries, DeliveryLoop, RETRY};
use super::key_watcher::KeyWatcher;
use super::paces::Paces;
use super::root_loss::RootLossAlert;
use super::served::{Obstacle, ServedTenant};
use super::{CONFIRM_AFTER, Served, Server, least_gap, seconds};
use crate::app::Tenant;
use crate::app::cycle::{Cycle, CycleReport, Scope};
use crate::platform::{Home, clock, env_files, root};
use crate::sandbox::MAX_FILES;
use crate::store::{Document, OpenError};
use crate::watch::integrations::Underway;

/// A change to one of these starts a cycle at once.
const SETTINGS: [&str; 5] =
    [root::SETTINGS, root::SOURCES, root::INTEGRATIONS, root::ADMIN[0], root::ADMIN[1]];

/// A key beyond these is noticed by the next cycle.
const MOST_SECRETS_FOLLOWED: usize = 500;

/// Every cycle calls the vendors, so a list that is unreadable on and off must not start one each time.
const HURRY_AT_MOST_EVERY: Duration = Duration::from_secs(60);
/// Late results that come this close together are judged together.
const TOGETHER: Duration = Duration::from_millis(500);

pub(super) struct Watcher {
    server: Arc<Server>,
    pub(super) served: Arc<ServedTenant>,
    keys: Arc<KeyWatcher>,
    /// What the files looked like when they were last acted on.
    settings_stamp: u64,
    keys_stamp: u64,
    root_loss: RootLossAlert,
    /// When the system is checked next, between whole cycles.
    local_due: Option<Instant>,
    /// When replies are answered next, or the loss of the root is told again.
    replies_due: Option<Instant>,
    /// When some integrations are checked again, before the next whole cycle.
    recheck: Option<(Instant, BTreeSet<String>)>,
    /// When a whole cycle makes up for one that the database would not take.
    retry_due: Option<Instant>,
    /// The fingerprint of Slack's signing secret, as other hosts have been given it.
    shared_secret: Option<Option<String>>,
    /// When the checks that were asked for are made, and those that have begun.
    asked_due: Option<Instant>,
    asked: Vec<(Scope, tokio::sync::oneshot::Sender<()>)>,
    paces: Paces,
    underway: Underway,
}

impl Watcher {
    /// Makes the tenant reachable, before its first cycle.
    pub(super) async fn start(server: Arc<Server>, served: Arc<ServedTenant>) -> Self {
        let keys = KeyWatcher::new(server.clone(), served.clone());
        let keys_stamp = keys.refresh().await;
        Self {
            server,
            served,
            keys,
            settings_stamp: 0,
            keys_stamp,
            root_loss: RootLossAlert::default(),
            local_due: None,
            replies_due: None,
            recheck: None,
            retry_due: None,
            shared_secret: None,
            asked_due: None,
            asked: Vec::new(),
            paces: Paces::default(),
            underway: Underway::default(),
        }
    }

    pub(super) async fn run(self) {
        let server = self.server.clone();
        let (served, keys, keys_stamp) = (self.served.clone(), self.keys.clone(), self.keys_stamp);
        let (deliveries, delivery_loop) = DeliveryLoop::new(self.server.clone(), served.clone());
        let events = EventLoop::start(keys.clone(), deliveries.clone()).await;
        let work = async {
            tokio::join!(self.cycle_until_stopped(deliveries), events.run(), delivery_loop.run())
        };
        tokio::select! {
            () = super::slack::stay_connected(&served) => {}
            () = super::background::follow(&served) => {}
            () = super::schedulers::follow(&server, &served) => {}
            () = keys.follow(keys_stamp) => {}
            _ = work => {}
        }
    }

    async fn cycle_until_stopped(mut self, deliveries: Deliveries) {
        let least_gap = least_gap(self.home());
        let (mut share, mut is_hurried) = (first_share(&self.home().name), false);
        let [mut due, mut earliest, mut unhurried_until, mut next_answer] = [Instant::now(); 4];
        while !self.served.stopping.is_cancelled() {
            let now = Instant::now();
            let hurries = is_hurried && now >= unhurried_until;
            let must_retry = self.retry_due.take_if(|at| now >= *at).is_some();
            if must_retry
                || now >= due
                || (now >= earliest && (hurries || self.stamp_settings() != self.settings_stamp))
            {
                if std::mem::take(&mut is_hurried) {
                    unhurried_until = now + HURRY_AT_MOST_EVERY;
                }
                self.expect_cycle(now);
                if self.served.account.answers.has_any() {
                    self.served.ask_schedulers.notify_one();
                }
                match self.reload() {
                    Ok(()) => Box::pin(self.cycle(Scope::All, &deliveries)).await,
                    Err(_) => self.retry_due = Some(now + RETRY.0),
                }
                earliest = now + least_gap;
                due = now + self.interval().mul_f64(share);
                // A first cycle that queued past its tenant's moment has done the second one's work.
                if share < 1.0 && due < Instant::now() {
                    due += self.interval();
                }
                (due, share) = (due.max(earliest), 1.0);
                self.expect_cycle(due);
            } else if self.local_due.is_some_and(|at| now >= at) {
                Box::pin(self.cycle(Scope::Local, &deliveries)).await;
            } else if let Some((_, ids)) = self.recheck.take_if(|(at, _)| now >= *at) {
                Box::pin(self.cycle(Scope::Integrations(ids.into_iter().collect()), &deliveries))
                    .await;
            } else if self.replies_due.take_if(|at| now >= *at).is_some() {
                Box::pin(self.cycle(Scope::Replies, &deliveries)).await;
                // A reply can ask for a check, and a tenant may have only so many of those.
                next_answer = now + least_gap.min(RETRY.0);
            } else if self.asked_due.take_if(|at| now >= *at).is_some() {
                Box::pin(self.check_as_asked(&deliveries)).await;
                next_answer = now + least_gap.min(RETRY.0);
            } else if self.paces.next().is_some_and(|at| now >= at) {
                let ids = self.paces.take_due(now);
                Box::pin(self.cycle(Scope::Integrations(ids), &deliveries)).await;
            }

            self.asked.retain(|(scope, _)| match scope {
                Scope::Integrations(ids) => ids.iter().any(|id| self.underway.has(id)),
                scope => scope.is_all() && !self.underway.is_empty(),
            });
            let others = [
                self.asked_due,
                self.retry_due,
                self.local_due,
                self.paces.next(),
                self.replies_due,
                self.recheck.as_ref().map(|(at, _)| *at),
            ];
            let wake = others
                .into_iter()
                .flatten()
                .fold(due.min(Instant::now() + self.server.look_every()), Instant::min);
            tokio::select! {
                () = sleep_until(wake) => {}
                Some(first) = self.underway.next() => {
                    Box::pin(self.judge_late(first, &deliveries)).await;
                }
                () = self.served.mail.notified() => self.replies_due = Some(next_answer),
                () = self.served.check_is_asked.notified() => self.asked_due = Some(next_answer),
                () = self.served.local_news.notified() => self.local_due = Some(Instant::now()),
                () = self.served.hurry.notified() => is_hurried = true,
                () = self.served.stopping.cancelled() => break,
            }
        }
        // One of them may be renewing a key.
        self.underway.call_off().await;
    }

    /// However many have asked, each thing is checked once.
    async fn check_as_asked(&mut self, deliveries: &Deliveries) {
        let (asked, mut ids) = (self.served.take_asked(), Vec::new());
        let (mut wants_all, mut wants_local) = (false, false);
        for (scope, _) in &asked {
            match scope {
                Scope::Integrations(own) => ids.extend(own.iter().cloned()),
                Scope::All => wants_all = true,
                _ => wants_local = true,
            }
        }
        self.asked.extend(asked);
        if wants_all {
            return self.cycle(Scope::All, deliveries).await;
        }
        if !ids.is_empty() {
            self.cycle(Scope::Integrations(ids), deliveries).await;
        }
        if wants_local {
            self.cycle(Scope::Local, deliveries).await;
        }
    }

    fn reload(&mut self) -> Result<(), OpenError> {
        self.settings_stamp = self.stamp_settings();
        if self.served.root_is_gone() {
            return Ok(());
        }
        let (began, loaded) = (clock::now(), Tenant::load(&self.served.account));
        self.served.account.store.check_reached_since(began)?;
        match (loaded, self.served.tenant()) {
            (Ok(tenant), _) => {
                if matches!(self.server.served, Served::One(_)) {
                    self.root_loss.renew(&tenant);
                }
                super::slack::share_signing_secret(&tenant, &mut self.shared_secret);
                self.served.adopt(Some(tenant));
            }
            (Err(error), None) => self.fail(Obstacle::Other(error.to_string())),
            // They have been valid, though no cycle has got as far as keeping them.
            (Err(error), Some(before)) => {
                let again = Tenant::from_files(&before.account, &before.files).ok();
                self.served.adopt(again.map(|tenant| Tenant { bad_files: vec![error], ..tenant }));
            }
        }
        Ok(())
    }

    async fn cycle(&mut self, scope: Scope, deliveries: &Deliveries) {
        let (started, tenant) = (Instant::now(), self.served.tenant());
        if matches!(scope, Scope::Local | Scope::All) {
            let system = tenant.as_ref().and_then(|tenant| tenant.settings.system.as_ref());
            self.local_due = system.map(|system| started + seconds(system.interval));
        }
        if self.served.root_is_gone() {
            let root = self.home().root.shown("");
            let why = format!(
                "The monitor's folder has gone, so nothing is being checked. \
                 Bring {} back, or restart the monitor to start afresh.",
                if root.is_empty() { "it" } else { root.trim_end_matches('/') }
            );
            self.fail(Obstacle::FolderGone(why.clone()));
            let is_undelivered = Box::pin(self.root_loss.tell(Some(&why))).await;
            self.replies_due = is_undelivered.then(|| Instant::now() + 3 * RETRY.0);
            return;
        }

        Box::pin(self.root_loss.tell(None)).await;
        let Some(tenant) = tenant else { return };
        let cycle = Cycle {
            is_asked_for: !self.asked.is_empty(),
            ..self.served.cycle(&tenant, &self.server.sandbox)
        };
        let report = cycle.check(scope, &mut self.underway).await;
        if report.as_ref().is_ok_and(|report| report.scope.is_all()) {
            self.served.cycles().took = started.elapsed();
            self.recheck = None;
        }
        self.note(cycle, report, deliveries);
    }

    async fn judge_late(&mut self, first: Observed, deliveries: &Deliveries) {
        let mut observed = vec![first];
        let _ = tokio::time::timeout(TOGETHER, self.underway.finish(&mut observed)).await;
        let Some(tenant) = self.served.tenant().filter(|_| !self.served.root_is_gone()) else {
            return;
        };
        let cycle = self.served.cycle(&tenant, &self.server.sandbox);
        let report = cycle.judge_late(observed).await;
        self.note(cycle, report, deliveries);
    }

    /// Logs what is new, remembers how things stand, and hands the rest on.
    fn note(&mut self, cycle: Cycle, report: anyhow::Result<CycleReport>, deliveries: &Deliveries) {
        let report = match report {
            Ok(report) => report,
            Err(_) if self.served.stopping.is_cancelled() => return,
            Err(error) if OpenError::is_away(&error) => {
                tracing::debug!("a cycle is put off: {error}");
                // If the fault is its own, it must not call its vendors in a loop.
                let is_for_all = self
                    .served
                    .account
                    .database()
                    .is_some_and(|database| database.away().is_some());
                self.retry_due =
                    Some(Instant::now() + if is_for_all { RETRY.0 } else { 3 * RETRY.0 });
                return;
            }
            Err(error) => return self.fail(Obstacle::Other(error.to_string())),
        };
        if report.watchlist.is_some() {
            self.keys.open(&report.state.routines);
            self.served.agenda.note_judged(&report);
        }
        self.served.log(report.messages(), &report.warnings);
        self.served.note_saved(&report.state);
        self.served.cycles().obstacle = None;

        let (interval, least_gap) = (self.interval(), least_gap(self.home()));
        self.paces.follow(&report.state.integrations, interval, least_gap);
        let alerts = report.state.alerts.subjects.iter();
        let unconfirmed = alerts.filter(|(subject, state)| {
            subject.is(Kind::Integration) && state.awaits_confirmation()
        });
        let ids = Vec::from_iter(
            unconfirmed
                .map(|(subject, _)| subject.local().into())
                .chain(self.underway.take_wanted_again()),
        );
        if !ids.is_empty() {
            let at = Instant::now() + CONFIRM_AFTER.max(least_gap);
            self.recheck.get_or_insert((at, BTreeSet::new())).1.extend(ids);
        }
        deliveries.after(cycle, report);
    }

    fn fail(&self, obstacle: Obstacle) {
        let mut cycles = self.served.cycles();
        if cycles.obstacle.as_ref() != Some(&obstacle) {
            tracing::warn!("no cycle ran: {}", words::line(obstacle.why(), 1000));
        }
        cycles.obstacle = Some(obstacle);
    }

    fn expect_cycle(&self, due: Instant) {
        let patience = self
            .served
            .tenant()
            .map(|tenant| (2 * self.interval()).max(3 * tenant.settings.probe_timeout));
        self.served.cycles().expected = patience.map(|patience| (due, patience));
    }

    /// With no valid settings yet, it waits for them to change.
    fn interval(&self) -> Duration {
        self.served
            .tenant()
            .map_or(Duration::from_hours(1), |tenant| seconds(tenant.settings.check_interval))
    }

    fn stamp_settings(&self) -> u64 {
        let root = &self.home().root;
        let probes = root.stamps_in(root::PROBES, MAX_FILES);
        let secrets = root.stamps_in(root::SECRETS, MOST_SECRETS_FOLLOWED);
        let tenant = self.served.tenant();
        let env_files = tenant.iter().flat_map(|tenant| &tenant.settings.env_files);
        let env_files =
            Vec::from_iter(env_files.map(|file| root.stamp(env_files::locate(self.home(), file))));
        let is_gone = self.served.root_is_gone();
        hash((
            SETTINGS.map(|file| root.stamp(file)),
            probes,
            secrets,
            env_files,
            self.served.account.store.version_of(Document::Approvals),
            is_gone,
        ))
    }

    fn home(&self) -> &Arc<Home> {
        &self.served.account.home
    }
}

/// How much of its interval a tenant waits the first time, so that they do not stay in step.
fn first_share(name: &str) -> f64 {
    match name {
        "" => 1.0,
        name => (hash(name) % 1000 + 1) as f64 / 1000.0,
    }
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tenants_are_spread_over_the_whole_interval() {
        let mut tenths = [0; 10];
        for n in 0..1000 {
            tenths[((first_share(&format!("tenant-{n}")) * 10.0) as usize).min(9)] += 1;
        }
        assert!(tenths.iter().all(|count| (50..150).contains(count)), "{tenths:?}");
    }
}
