//! One tenant's life under `serve`: its cycles, its outbox, and changes to its files.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use probehost_core::words;
use tokio::time::{Instant, sleep_until};

use super::key_watcher::KeyWatcher;
use super::root_loss::RootLossAlert;
use super::served::ServedTenant;
use super::{Served, Server};
use crate::app::cycle::{Cycle, CycleReport, Scope};
use crate::app::{Account, Tenant, cycle};
use crate::platform::{Home, root};
use crate::sandbox::MAX_FILES;
use crate::store::Document;

/// A change to one of these starts a cycle at once.
const SETTINGS: [&str; 5] =
    [root::SETTINGS, root::SOURCES, root::INTEGRATIONS, root::ADMIN[0], root::ADMIN[1]];

/// A key beyond these is noticed by the next cycle.
const MOST_SECRETS_FOLLOWED: usize = 500;

/// How long an undelivered message waits between tries, at first and at most.
const RETRY: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(60));

/// Every cycle calls the vendors, so a job that flaps must not start one each time.
const HURRY_AT_MOST_EVERY: Duration = Duration::from_secs(60);

pub(super) struct Watcher {
    server: Arc<Server>,
    served: Arc<ServedTenant>,
    keys: Arc<KeyWatcher>,
    /// What the files looked like when they were last acted on.
    settings_stamp: u64,
    keys_stamp: u64,
    root_loss: RootLossAlert,
    /// When the system is checked next, between whole cycles.
    local_due: Option<Instant>,
    /// When the outbox is tried next, and the wait before that.
    retry: Option<(Instant, Duration)>,
}

impl Watcher {
    /// Makes the tenant reachable, before its first cycle.
    pub(super) async fn start(server: Arc<Server>, account: Arc<Account>) -> Self {
        let served = ServedTenant::new(account);
        served.adopt(Tenant::load(&served.account).ok());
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
            retry: None,
        }
    }

    pub(super) async fn run(self) {
        let served = self.served.clone();
        tokio::select! {
            () = super::slack::stay_connected(&served) => {}
            () = super::background::follow(&served) => {}
            () = self.keys.clone().follow(self.keys_stamp) => {}
            () = self.cycle_until_stopped() => {}
        }
    }

    async fn cycle_until_stopped(mut self) {
        let mut stopping = self.server.stopping.clone();
        let fence = self.home().fence.as_ref();
        let least_gap = seconds(fence.map_or(0, |fence| fence.quotas.min_check_interval));
        let mut share = first_share(&self.home().name);
        let [mut due, mut earliest, mut unhurried_until, mut next_answer] = [Instant::now(); 4];
        while !*stopping.borrow() {
            let now = Instant::now();
            let hurried = now >= unhurried_until && self.served.hurry.load(Ordering::Relaxed);
            if now >= due
                || (now >= earliest && (hurried || self.stamp_settings() != self.settings_stamp))
            {
                if self.served.hurry.swap(false, Ordering::Relaxed) {
                    unhurried_until = now + HURRY_AT_MOST_EVERY;
                }
                self.expect_cycle(now);
                self.reload();
                self.cycle(Scope::All).await;
                earliest = now + least_gap;
                due = earliest.max(now + self.interval().mul_f64(share));
                share = 1.0;
                self.expect_cycle(due);
            } else if self.local_due.is_some_and(|at| now >= at) {
                self.cycle(Scope::Local).await;
            } else if self.retry.is_some_and(|(at, _)| now >= at) {
                self.cycle(Scope::Nothing).await;
                // A reply can ask for a check, and a tenant may have only so many of those.
                next_answer = now + least_gap.min(RETRY.0);
            }
            let wake = due.min(Instant::now() + self.server.look_every());
            let wake = self
                .retry
                .map(|(at, _)| at)
                .into_iter()
                .chain(self.local_due)
                .fold(wake, Instant::min);
            tokio::select! {
                () = sleep_until(wake) => {}
                () = self.served.mail.notified() => self.retry = Some((next_answer, Duration::ZERO)),
                () = self.served.local_news.notified() => self.local_due = Some(Instant::now()),
                _ = stopping.changed() => return,
            }
        }
    }

    fn reload(&mut self) {
        (self.settings_stamp, self.retry) = (self.stamp_settings(), None);
        if self.served.root_is_gone() {
            return;
        }
        match (Tenant::load(&self.served.account), self.served.tenant()) {
            (Ok(tenant), _) => {
                if matches!(self.server.served, Served::One(_)) {
                    self.root_loss.renew(&tenant);
                }
                self.served.adopt(Some(tenant));
            }
            (Err(error), None) => self.fail(error.to_string()),
            // They have been valid, though no cycle has got as far as keeping them.
            (Err(error), Some(before)) => {
                let again = Tenant::from_files(&before.account, &before.files).ok();
                self.served.adopt(again.map(|tenant| Tenant { bad_files: vec![error], ..tenant }));
            }
        }
    }

    async fn cycle(&mut self, scope: Scope) {
        let (started, tenant) = (Instant::now(), self.served.tenant());
        if scope >= Scope::Local {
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
            self.fail(why.clone());
            let is_undelivered = self.root_loss.tell(Some(&why)).await;
            return self.plan_retry(is_undelivered);
        }
        self.root_loss.tell(None).await;
        let Some(outcome) = self.work(tenant, scope).await else { return self.retry = None };
        if scope == Scope::All {
            self.served.cycles().took = started.elapsed();
            self.keys.open(&outcome.state.routines);
        }
        self.note(&outcome);
    }

    async fn work(&self, tenant: Option<Arc<Tenant>>, scope: Scope) -> Option<CycleReport> {
        let (tenant, server) = (tenant?, self.server.clone());
        let outcome = cycle::on_its_own_thread(self.home(), async move || {
            // It may have waited a long time for its turn.
            if *server.stopping.borrow() {
                return None;
            }
            let cycle = Cycle { always_on: true, ..Cycle::new(&tenant, &server.sandbox) };
            Some(cycle.run(scope).await)
        });
        let outcome = outcome
            .await
            .and_then(|outcome| outcome.transpose().map_err(|error| error.to_string()));
        outcome.map_err(|why| self.fail(why)).ok()?
    }

    /// Logs what is new, and remembers how things stand.
    fn note(&mut self, CycleReport { state, alerts, warnings, .. }: &CycleReport) {
        let (name, queued) = (&self.served.account.home.name, state.alerts.outbox.queue.len());
        let _span = (!name.is_empty()).then(|| tracing::warn_span!("tenant", name).entered());
        for message in alerts.iter().filter(|message| message.holds().next().is_none()) {
            let fate = if message.sent { "sent" } else { "not sent" };
            tracing::info!(
                "alert, {fate}: {}",
                words::line(&message.content.text.to_plain(), 1000)
            );
        }
        let before = self.served.cycles().failures.clone();
        self.served.note(state, self.served.account.store.version());
        self.served.cycles().obstacle = None;
        let news = self.served.cycles().failures.clone().filter(|now| Some(now) != before.as_ref());
        for line in warnings.iter().chain(&news).take(20) {
            tracing::warn!("{}", words::line(line, 1000));
        }
        let can_send =
            self.served.tenant().is_some_and(|tenant| tenant.settings.delivery.can_send());
        self.plan_retry(queued > 0 && can_send);
    }

    fn plan_retry(&mut self, is_needed: bool) {
        let wait = self.retry.map_or(RETRY.0, |(_, wait)| (2 * wait).clamp(RETRY.0, RETRY.1));
        self.retry = is_needed.then(|| (Instant::now() + wait, wait));
    }

    fn fail(&self, why: String) {
        let mut cycles = self.served.cycles();
        if cycles.obstacle.as_ref() != Some(&why) {
            tracing::warn!("no cycle ran: {}", words::line(&why, 1000));
        }
        cycles.obstacle = Some(why);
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
        let is_gone = self.served.root_is_gone();
        hash((
            SETTINGS.map(|file| root.stamp(file)),
            probes,
            secrets,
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

fn seconds(seconds: i64) -> Duration {
    Duration::from_secs(seconds.unsigned_abs())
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
