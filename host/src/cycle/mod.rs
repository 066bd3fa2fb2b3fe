//! One cycle on one tenant: load, observe, judge, decide, commit, deliver, and report.

mod findings;
mod heartbeat;

use std::sync::Arc;

use self::findings::Findings;
use crate::alerts::{Audience, Courier, Message, Notice, UNDELIVERED};
use crate::components::Catalog;
use crate::input::InputError;
use crate::integrations::{Checker, Listing, Observed};
use crate::routines::{Survey, Surveyor};
use crate::sandbox::Sandbox;
use crate::store::{Change, OpenError, State, Store};
use crate::tenant::{Home, Tenant, Work};
use crate::time::Time;
use crate::words;

pub(crate) struct Cycle<'a> {
    pub(crate) tenant: &'a Arc<Tenant>,
    pub(crate) sandbox: &'a Arc<Sandbox>,
    /// A time to use in place of the clock's. Nothing is deleted by it.
    pub(crate) pretend_time: Option<Time>,
    pub(crate) dry_run: bool,
    /// The monitor is meant to be running all the time, so a gap since the last cycle is news.
    pub(crate) always_on: bool,
    /// Failures that the caller has met on the way here.
    pub(crate) troubles: &'a [Notice],
    /// Told what the cycle is waiting for.
    pub(crate) progress: &'a (dyn Fn(&str) + Sync),
}

/// What a cycle has to report.
pub(crate) struct Outcome {
    pub(crate) now: Time,
    pub(crate) state: State,
    /// The messages that it raised or tried, and whether each was delivered.
    pub(crate) alerts: Vec<(Message, bool)>,
    pub(crate) warnings: Vec<String>,
}

impl<'a> Cycle<'a> {
    pub(crate) fn new(tenant: &'a Arc<Tenant>, sandbox: &'a Arc<Sandbox>) -> Self {
        Self {
            tenant,
            sandbox,
            pretend_time: None,
            dry_run: false,
            always_on: false,
            troubles: &[],
            progress: &|_| {},
        }
    }

    pub(crate) async fn run(&self) -> Result<Outcome, OpenError> {
        let (mut ledger, mut state) = self.load().await?;
        // Read only now, since loading may have waited for another cycle.
        let now = self.pretend_time.unwrap_or_else(Time::now);
        let mut findings = Findings::default();
        let (integrations, routines) = self.observe(&mut state, now, &mut findings).await;
        findings.note_gap(&state.meta, self.always_on, now);
        findings.judge(integrations, routines, &mut state, &self.tenant.settings, now);
        self.troubles.iter().for_each(|trouble| findings.failed(trouble.clone(), &mut state));
        let raised = self.decide(&findings, &mut state, now);
        ledger.commit(&mut state, &findings.changes, self.pretend_time.is_none().then_some(now));
        let alerts = self.deliver(raised, &mut state, &mut ledger, now).await;
        findings.warnings.extend(ledger.close(&mut state));
        if !self.dry_run
            && let Err(why) = heartbeat::send(self.tenant).await
        {
            findings.warnings.push(format!("The heartbeat was not sent: {why}."));
        }
        Ok(Outcome { now, state, alerts, warnings: findings.warnings })
    }

    /// Only delivers, for the time between cycles.
    pub(crate) async fn drain(&self) -> Result<Outcome, OpenError> {
        let ((mut ledger, mut state), now) = (self.load().await?, Time::now());
        state.meta.failures.retain(|failure| !failure.contains(UNDELIVERED));
        let alerts = self.deliver(Vec::new(), &mut state, &mut ledger, now).await;
        Ok(Outcome { now, alerts, warnings: ledger.close(&mut state), state })
    }

    async fn load(&self) -> Result<(Ledger, State), OpenError> {
        if self.dry_run {
            return Ok((Ledger::default(), Store::peek(&self.tenant.home)?));
        }
        let waiting = || (self.progress)("Waiting for another cycle on this root");
        let (store, state) = Store::open(&self.tenant.home, waiting).await?;
        Ok((Ledger { store: Some(store), unsaved: None }, state))
    }

    /// Routines come second, so that every key has been read and can be masked in their errors.
    async fn observe(
        &self,
        state: &mut State,
        now: Time,
        findings: &mut Findings,
    ) -> (Result<Vec<Observed>, InputError>, Survey) {
        let Self { tenant, sandbox, dry_run, progress, .. } = *self;
        progress("Loading probes");
        let catalog = &Catalog::load(tenant, sandbox, tenant.home.is_trusted()).await;
        findings.warnings.extend(catalog.warnings.iter().cloned());
        let integrations = async {
            let listing = Listing::load(tenant, catalog, &state.integrations).await?;
            findings.warnings.extend(listing.warnings.iter().map(ToString::to_string));
            let checker = Checker::new(tenant.clone(), catalog.clone(), now, dry_run);
            let waiting = |names: &[&str]| progress(&format!("Checking {}", words::list(names, 4)));
            Ok(checker.check_all(listing.entries, waiting).await)
        };
        let integrations = integrations.await;
        progress("Checking routines");
        let surveyor = Surveyor { tenant, catalog, now, read_only: dry_run };
        (integrations, surveyor.survey(std::mem::take(&mut state.routines)).await)
    }

    fn decide(&self, findings: &Findings, state: &mut State, now: Time) -> Vec<Message> {
        let (audience, policy) = (Audience::of(self.tenant), &self.tenant.settings.policy);
        let mut raised = state.alerts.raise(&findings.observations, policy, &audience, now);
        raised.extend(state.alerts.notify(&findings.notices, &audience, now));
        raised
    }

    async fn deliver(
        &self,
        raised: Vec<Message>,
        state: &mut State,
        ledger: &mut Ledger,
        now: Time,
    ) -> Vec<(Message, bool)> {
        let mut alerts: Vec<_> = raised.into_iter().map(|message| (message, false)).collect();
        let Some(mut courier) = Courier::new(self.tenant, now).filter(|_| !self.dry_run) else {
            return alerts;
        };
        (self.progress)("Sending alerts");
        while let Some((message, delivered)) = courier.deliver_next(&mut state.alerts).await {
            ledger.commit(state, &[], None);
            alerts.retain(|(listed, _)| listed.id != message.id);
            alerts.push((message, delivered));
        }
        alerts.sort_by_key(|(message, _)| message.id);
        if let Some(backlog) = state.alerts.outbox.backlog() {
            state.meta.failures.push(backlog);
            ledger.commit(state, &[], None);
        }
        alerts
    }
}

/// Waits for a tenant's turn, then runs its work where waiting on the disk holds up no other's.
/// A panic costs that tenant one cycle, and is the error.
pub(crate) async fn on_its_own_thread<T: Send + 'static>(
    home: &Home,
    work: impl AsyncFnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    let _admitted = home.admit(Work::Cycle).await;
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || runtime.block_on(work()))
        .await
        .map_err(|error| error.to_string())
}

/// The store as a cycle uses it: absent in a dry run, and never a reason to stop.
#[derive(Default)]
struct Ledger {
    store: Option<Store>,
    /// Why the latest commit failed.
    unsaved: Option<String>,
}

impl Ledger {
    fn commit(&mut self, state: &mut State, changes: &[Change], prune_at: Option<Time>) {
        self.unsaved =
            self.store.as_mut().and_then(|store| store.commit(state, changes, prune_at).err());
    }

    /// Writes the JSON files, and gives the store's warnings.
    fn close(self, state: &mut State) -> Vec<String> {
        let Some(store) = self.store else { return Vec::new() };
        state.meta.failures.extend(self.unsaved);
        let written = store.write_views(state);
        state.meta.failures.extend(written.err());
        store.warnings
    }
}
