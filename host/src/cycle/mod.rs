//! One cycle on one tenant: load, observe, judge, decide, commit, deliver, and report.

use std::sync::Arc;

use crate::alerts::{Audience, Courier, Message, Notice, Observation, Verdict};
use crate::input::InputError;
use crate::integrations::{self, Checker, Listing, Observed};
use crate::sandbox::Sandbox;
use crate::store::{Change, OpenError, State, Store};
use crate::subject::{Status, SubjectId};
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

/// What judging hands to the later stages.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) observations: Vec<Observation>,
    pub(crate) changes: Vec<Change>,
    pub(crate) notices: Vec<Notice>,
    pub(crate) failures: Vec<String>,
}

impl Cycle<'_> {
    pub(crate) async fn run(&self) -> Result<Outcome, OpenError> {
        let (mut ledger, mut state) = self.load().await?;
        // Read only now, since loading may have waited for another cycle.
        let now = self.pretend_time.unwrap_or_else(Time::now);
        let mut warnings = Vec::new();
        let observed = self.observe(&state, now, &mut warnings).await;
        let findings = self.judge(observed, &mut state, now);
        let raised = self.decide(&findings, &mut state, now);
        state.meta.failures = findings.failures;
        ledger.commit(&mut state, &findings.changes, self.pretend_time.is_none().then_some(now));
        let alerts = self.deliver(raised, &mut state, &mut ledger, now).await;
        warnings.extend(ledger.close(&mut state));
        Ok(Outcome { now, state, alerts, warnings })
    }

    async fn load(&self) -> Result<(Ledger, State), OpenError> {
        if self.dry_run {
            return Ok((Ledger::default(), Store::peek(self.tenant)?));
        }
        let waiting = || (self.progress)("Waiting for another cycle on this root");
        let (store, state) = Store::open(self.tenant, waiting).await?;
        Ok((Ledger { store: Some(store), unsaved: None }, state))
    }

    async fn observe(
        &self,
        state: &State,
        now: Time,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Observed>, InputError> {
        (self.progress)("Loading probes");
        let listing = Listing::load(self.tenant, self.sandbox, &state.integrations).await?;
        warnings.extend(listing.warnings.iter().map(ToString::to_string));
        let (tenant, sandbox) = (self.tenant.clone(), self.sandbox.clone());
        let checker = Checker { tenant, sandbox, now, dry_run: self.dry_run };
        let waiting =
            |names: &[&str]| (self.progress)(&format!("Checking {}", words::list(names, 4)));
        Ok(checker.check_all(listing.entries, waiting).await)
    }

    fn judge(
        &self,
        observed: Result<Vec<Observed>, InputError>,
        state: &mut State,
        now: Time,
    ) -> Findings {
        let mut findings = Findings::default();
        match observed {
            Ok(observed) => self.judge_integrations(observed, state, &mut findings, now),
            Err(error) => {
                let summary = "The list of integrations could not be read";
                let watched =
                    state.integrations.values_mut().filter(|h| h.status != Status::Paused);
                for health in watched {
                    (health.status, health.degradation_summary) =
                        (Status::Unknown, Some(format!("{summary}.")));
                }
                findings
                    .fail("integrations", format!("{summary}, so none is being checked. {error}."));
            }
        }
        state.meta.last_run_at = Some(now);
        state.meta.next_run_at = Some(now + self.tenant.settings.check_interval);
        findings
    }

    fn judge_integrations(
        &self,
        observed: Vec<Observed>,
        state: &mut State,
        findings: &mut Findings,
        now: Time,
    ) {
        let mut known = std::mem::take(&mut state.integrations);
        for observed in observed {
            let before = known.remove(&observed.entry.id);
            let warning = self.tenant.settings.expiry_warning;
            let (health, verdict) = integrations::judge(observed, before.as_ref(), warning, now);
            let subject = SubjectId::integration(&health.id);
            let reason = health.degradation_summary.clone();
            if before.is_none_or(|before| before.status != health.status) {
                let (subject, reason) = (subject.clone(), reason.clone());
                findings.changes.push(Change { subject, at: now, status: health.status, reason });
            }
            let observation = Observation::new(subject, &health.name, verdict);
            findings
                .observations
                .push(Observation { what: reason.unwrap_or_default(), ..observation });
            state.integrations.insert(health.id.clone(), health);
        }
        findings.observations.extend(known.values().map(|gone| {
            Observation::new(
                SubjectId::integration(&gone.id),
                &gone.name,
                Verdict::Closed("removed"),
            )
        }));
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

impl Findings {
    /// A part of the cycle failed. That is reported every time, and gets one notice.
    pub(crate) fn fail(&mut self, part: &str, text: String) {
        self.failures.push(text.clone());
        self.notices.push(Notice { subject: SubjectId::monitor(part), text });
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
