//! One cycle on one tenant: load, observe, judge, decide, commit, deliver, and report.

mod findings;

use std::sync::Arc;

use self::findings::Findings;
use crate::alerts::{Audience, Courier, Message};
use crate::components::Catalog;
use crate::input::InputError;
use crate::integrations::{Checker, Listing, Observed};
use crate::routines::{Survey, Surveyor};
use crate::sandbox::Sandbox;
use crate::store::{Change, OpenError, State, Store};
use crate::tenant::Tenant;
use crate::time::Time;
use crate::words;

pub(crate) struct Cycle<'a> {
    pub(crate) tenant: &'a Arc<Tenant>,
    pub(crate) sandbox: &'a Arc<Sandbox>,
    /// A time to use in place of the clock's. Nothing is deleted by it.
    pub(crate) pretend_time: Option<Time>,
    pub(crate) dry_run: bool,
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

impl Cycle<'_> {
    pub(crate) async fn run(&self) -> Result<Outcome, OpenError> {
        let (mut ledger, mut state) = self.load().await?;
        // Read only now, since loading may have waited for another cycle.
        let now = self.pretend_time.unwrap_or_else(Time::now);
        let mut findings = Findings::default();
        let (integrations, routines) = self.observe(&mut state, now, &mut findings).await;
        findings.judge(integrations, routines, &mut state, &self.tenant.settings, now);
        let raised = self.decide(&findings, &mut state, now);
        ledger.commit(&mut state, &findings.changes, self.pretend_time.is_none().then_some(now));
        let alerts = self.deliver(raised, &mut state, &mut ledger, now).await;
        findings.warnings.extend(ledger.close(&mut state));
        Ok(Outcome { now, state, alerts, warnings: findings.warnings })
    }

    async fn load(&self) -> Result<(Ledger, State), OpenError> {
        if self.dry_run {
            return Ok((Ledger::default(), Store::peek(self.tenant)?));
        }
        let waiting = || (self.progress)("Waiting for another cycle on this root");
        let (store, state) = Store::open(self.tenant, waiting).await?;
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
        let catalog = &Catalog::load(tenant, sandbox).await;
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
