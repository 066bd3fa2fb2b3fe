//! One tenant's life under `serve`: its cycles, its outbox, and changes to its files.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::Server;
use super::directory::Resident;
use crate::alerts::Notice;
use crate::cycle::{self, Cycle, Outcome};
use crate::routines::{Routines, sources};
use crate::store::{OpenError, State, Store};
use crate::subject::SubjectId;
use crate::tenant::{Home, Keys, Tenant};
use crate::{root, words};

/// A change to one of these starts a cycle at once.
const SETTINGS: [&str; 5] =
    [root::SETTINGS, root::SOURCES, root::INTEGRATIONS, root::ADMIN[0], root::ADMIN[1]];

/// How long an undelivered message waits between tries, at first and at most.
const RETRY: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(60));

pub(super) struct Watcher {
    server: Arc<Server>,
    resident: Arc<Resident>,
    /// With the last settings that were valid.
    tenant: Option<Arc<Tenant>>,
    /// What the files looked like when they were last acted on.
    settings_stamp: u64,
    doors_stamp: u64,
    /// When the outbox is tried next, and the wait before that.
    retry: Option<(Instant, Duration)>,
}

impl Watcher {
    /// Makes the tenant reachable, before its first cycle.
    pub(super) async fn start(server: Arc<Server>, home: Arc<Home>) -> Self {
        let tenant = Tenant::load(&home).ok().map(Arc::new);
        let mut watcher = Self {
            server,
            resident: Resident::new(home),
            tenant,
            settings_stamp: 0,
            doors_stamp: 0,
            retry: None,
        };
        watcher.refresh_doors().await;
        watcher
    }

    pub(super) async fn run(mut self) {
        let mut stopping = self.server.stopping.clone();
        let (mut due, mut earliest, mut first) = (Instant::now(), Instant::now(), true);
        while !*stopping.borrow() {
            let now = Instant::now();
            if now >= due || (now >= earliest && self.stamp_settings() != self.settings_stamp) {
                self.expect_cycle(now);
                self.cycle().await;
                earliest = now
                    + self
                        .home()
                        .fence
                        .as_ref()
                        .map_or(Duration::ZERO, |f| seconds(f.quotas.min_check_interval));
                due = (now + self.interval().mul_f64(if first { self.spread() } else { 1.0 }))
                    .max(earliest);
                first = false;
                self.expect_cycle(due);
            } else if self.retry.is_some_and(|(at, _)| now >= at) {
                self.drain().await;
            } else if self.stamp_doors() != self.doors_stamp {
                self.refresh_doors().await;
            }
            let wake = due.min(Instant::now() + self.server.look_every());
            let wake = self.retry.map_or(wake, |(at, _)| wake.min(at));
            tokio::select! {
                () = sleep_until(wake) => {}
                _ = stopping.changed() => return,
            }
        }
    }

    async fn cycle(&mut self) {
        self.settings_stamp = self.stamp_settings();
        let mut troubles = Vec::new();
        match Tenant::load(self.home()) {
            Ok(tenant) => self.tenant = Some(Arc::new(tenant)),
            Err(error) if self.tenant.is_none() => return self.fail(error.to_string()),
            Err(error) => troubles.push(Notice {
                subject: SubjectId::monitor("settings"),
                text: format!(
                    "The settings are no longer valid, so the last good ones stay in use. {error}."
                ),
            }),
        }
        let started = Instant::now();
        self.retry = None;
        let outcome =
            self.work(async move |cycle| Cycle { troubles: &troubles, ..cycle }.run().await).await;
        if let Some(outcome) = outcome {
            self.resident.pulse().took = started.elapsed();
            self.list(&outcome.state.routines, Vec::new());
            self.note(&outcome);
        }
    }

    async fn drain(&mut self) {
        match self.work(async |cycle| cycle.drain().await).await {
            Some(outcome) => self.note(&outcome),
            None => self.retry = None,
        }
    }

    async fn work(
        &self,
        work: impl AsyncFnOnce(Cycle<'_>) -> Result<Outcome, OpenError> + Send + 'static,
    ) -> Option<Outcome> {
        let (tenant, sandbox, stopping) =
            (self.tenant.clone()?, self.server.sandbox.clone(), self.server.stopping.clone());
        let outcome = cycle::on_its_own_thread(self.home(), async move || {
            // It may have waited a long time for its turn.
            if *stopping.borrow() {
                return None;
            }
            Some(work(Cycle { always_on: true, ..Cycle::new(&tenant, &sandbox) }).await)
        });
        let outcome = outcome
            .await
            .and_then(|outcome| outcome.transpose().map_err(|error| error.to_string()));
        outcome.map_err(|why| self.fail(why)).ok()?
    }

    /// Logs what is new, and remembers how things stand.
    fn note(&mut self, Outcome { state, alerts, warnings, .. }: &Outcome) {
        let (name, queued) = (&self.resident.home.name, state.alerts.outbox.queue.len());
        let _span = (!name.is_empty()).then(|| tracing::warn_span!("tenant", name).entered());
        for (message, delivered) in
            alerts.iter().filter(|(message, sent)| *sent || message.hold.is_none())
        {
            let fate = if *delivered { "sent" } else { "not sent" };
            tracing::info!("alert, {fate}: {}", words::line(&message.text.to_plain(), 1000));
        }
        let State { meta, .. } = state;
        let trouble = (!meta.failures.is_empty()).then(|| meta.failures.join(" "));
        let mut pulse = self.resident.pulse();
        let news = trouble.iter().filter(|_| trouble != pulse.trouble);
        warnings
            .iter()
            .chain(news)
            .take(20)
            .for_each(|line| tracing::warn!("{}", words::line(line, 1000)));
        (pulse.last_cycle, pulse.undelivered, pulse.trouble) = (meta.last_run_at, queued, trouble);
        pulse.statuses.clear();
        state.statuses().for_each(|status| *pulse.statuses.entry(status).or_default() += 1);

        let wait = self.retry.map_or(RETRY.0, |(_, wait)| RETRY.1.min(2 * wait));
        let can_send = self.tenant.as_ref().is_some_and(|tenant| tenant.can_send());
        self.retry = (queued > 0 && can_send).then(|| (Instant::now() + wait, wait));
    }

    fn fail(&self, why: String) {
        let mut pulse = self.resident.pulse();
        if pulse.trouble.as_ref() != Some(&why) {
            tracing::warn!("no cycle ran: {}", words::line(&why, 1000));
        }
        pulse.trouble = Some(why);
    }

    /// Reads the keys, and the routines as they are now, so that a new one can ping at once.
    async fn refresh_doors(&mut self) {
        self.doors_stamp = self.stamp_doors();
        let (home, tenant) = (self.home().clone(), self.tenant.clone());
        let runtime = tokio::runtime::Handle::current();
        let read = tokio::task::spawn_blocking(move || {
            let known = Store::peek(&home).unwrap_or_default().routines;
            let listings =
                tenant.map(|tenant| runtime.block_on(sources::read_all(&tenant, &known)));
            let listed =
                listings.into_iter().flatten().flat_map(|each| each.routines.unwrap_or_default());
            (listed.map(|routine| (routine.id, routine.uuid)).collect(), known)
        });
        let (listed, known) = read.await.unwrap_or_default();
        self.list(&known, listed);
    }

    fn list(&self, known: &Routines, mut routines: Vec<(String, Option<String>)>) {
        routines
            .extend(known.iter().map(|(id, known)| (id.clone(), known.registration.uuid.clone())));
        let keys =
            Keys::of(self.home()).inspect_err(|error| tracing::warn!("no key opens it: {error}"));
        self.server.directory.list(&self.resident, keys.ok().as_ref(), &routines);
    }

    fn expect_cycle(&self, due: Instant) {
        let patience = self
            .tenant
            .as_ref()
            .map(|tenant| (2 * self.interval()).max(3 * tenant.settings.limits.wall));
        self.resident.pulse().stalls_at = patience.map(|patience| due + patience);
    }

    /// With no valid settings yet, it waits for them to change.
    fn interval(&self) -> Duration {
        self.tenant
            .as_ref()
            .map_or(Duration::from_hours(1), |tenant| seconds(tenant.settings.check_interval))
    }

    /// How much of its interval a tenant waits the first time, so that they do not stay in step.
    fn spread(&self) -> f64 {
        match self.home().name.as_str() {
            "" => 1.0,
            name => (hash(name) % 1000 + 1) as f64 / 1000.0,
        }
    }

    fn stamp_settings(&self) -> u64 {
        let Home { root, state, .. } = &**self.home();
        let probes = root.names_in(root::PROBES).unwrap_or_default().into_iter().take(200);
        let probes: Vec<_> =
            probes.map(|name| root.stamp(format!("{}/{name}", root::PROBES))).collect();
        hash((SETTINGS.map(|file| root.stamp(file)), probes, state.stamp(root::APPROVALS)))
    }

    fn stamp_doors(&self) -> u64 {
        let Home { root, state, .. } = &**self.home();
        let keys = match self.home().is_trusted() {
            true => Keys::CHOSEN_FILES.map(|file| root.stamp(file)),
            false => Keys::ISSUED_FILES.map(|file| state.stamp(file)),
        };
        hash((keys, root.stamp(root::ROUTINES)))
    }

    fn home(&self) -> &Arc<Home> {
        &self.resident.home
    }
}

fn seconds(seconds: i64) -> Duration {
    Duration::from_secs(seconds.unsigned_abs())
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
