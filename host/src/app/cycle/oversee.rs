//! The operator's own cycle. Its subjects are the tenants in trouble, and the vendors that fail many.

use std::collections::BTreeMap;

use anyhow::Result;
use probehost_core::alerts::{AlertState, Audience, Message};
use probehost_core::check::Checked;
use probehost_core::fleet::{self, VendorResult};
use probehost_core::state::State;
use probehost_core::subject::{Kind, Section, Status, SubjectId};
use probehost_core::time::Time;
use probehost_core::words;

use super::findings::Findings;
use super::saving::Saving;
use super::{Cycle, Scope, heartbeat};
use crate::app::Overseen;
use crate::deliver::awaited;
use crate::platform::Work;
use crate::sandbox::Sandbox;
use crate::store::{Part, Upkeep};

impl Cycle {
    /// Judges, saves and delivers. Gives the messages that it raised or tried.
    pub(crate) async fn oversee(&self, tenants: Vec<Overseen>) -> Result<Vec<Message>> {
        let judge = async move |cycle: &Self| cycle.judge_fleet(&tenants).await;
        let (mut messages, state) = self.on_its_own_thread(Work::Event, judge).await?;
        if self.has_deliveries(&state) {
            messages.retain(|message| message.pending.is_empty());
            messages.extend(self.send(&awaited(&state.alerts.outbox)).await);
        }
        self.renew_incidents(&state, self.now()).await;
        let is_unheard =
            messages.iter().any(|message| !message.pending.is_empty() && !message.sent);
        let unfit = is_unheard.then_some(heartbeat::UNDELIVERED);
        if let Err(why) = heartbeat::send(&self.tenant, unfit).await {
            tracing::warn!("the operator's heartbeat was not sent: {why}");
        }
        Ok(messages)
    }

    async fn judge_fleet(&self, tenants: &[Overseen]) -> Result<(Vec<Message>, State)> {
        let (operator, now) = (&self.tenant, self.now());
        let before = operator.state()?;
        let mut found = Vec::from_iter(tenants.iter().filter_map(|each| tenant(each, &before)));
        found.extend(vendors(tenants, &before, now));
        if found.is_empty() && before.checks.is_empty() {
            return Ok((Vec::new(), before));
        }
        let (mut saving, mut state) = Saving::open(self, &Part::Whole).await?;
        let mut findings = Findings::default();
        findings.checks(found, true, Section::Fleet, &mut state, now);
        // No command explains these, so each alert gives its remedy.
        let audience = Audience { command_flags: None, ..operator.audience(false) };
        let raised =
            state.alerts.raise(&findings.observations, &operator.settings.policy, &audience, now);
        state.alerts.drop_ended_silences(now);
        self.prepare_outbox(&Scope::Local, &mut state);
        saving.commit(&mut state, Upkeep::None)?;
        Ok((raised, state))
    }
}

fn tenant(Overseen { name, summary, stall }: &Overseen, before: &State) -> Option<Checked> {
    let checked =
        Checked::healthy(SubjectId::new(Kind::Tenant, name), &format!("The tenant {name}"));
    let remedy = "Look at its files, or ask its people to.";
    match (stall, &summary.failures) {
        (Some(why), _) => Some(
            checked.failing(Status::Broken, sentence(why), remedy).saying("is not being watched"),
        ),
        (None, Some(failures)) => {
            Some(checked.failing(Status::Degraded, sentence(failures), remedy))
        }
        // It has had no cycle since the host started.
        (None, None) if summary.last_cycle.is_none() => {
            let check = before.checks.get(&checked.subject)?.clone();
            Some(Checked { check, ..checked.without_alert() })
        }
        (None, None) => while_it_matters(checked, before),
    }
}

fn sentence(text: &str) -> String {
    format!("{}.", words::line(text, 500).trim_end_matches('.'))
}

fn vendors(tenants: &[Overseen], before: &State, now: Time) -> Vec<Checked> {
    let mut by_vendor: BTreeMap<&str, BTreeMap<&str, &VendorResult>> = BTreeMap::new();
    for Overseen { name, summary, .. } in tenants.iter().filter(|each| each.stall.is_none()) {
        for result in summary.vendors.iter().filter(|result| result.status != Status::Paused) {
            // A tenant counts once, however many keys it has.
            let counted =
                by_vendor.entry(&result.vendor).or_default().entry(name).or_insert(result);
            if counted.failure.is_none() {
                *counted = result;
            }
        }
    }
    let judge = |(vendor, results): (&str, BTreeMap<&str, &VendorResult>)| {
        let subject = SubjectId::new(Kind::Vendor, vendor);
        let alerts = before.alerts.subjects.get(&subject).filter(|_| is_failing(&subject, before));
        let open_since = alerts.map(|alerts| alerts.trouble_began().unwrap_or(now));
        let users = results.len();
        let name = Some(Sandbox::builtin_name(vendor)).filter(|name| !name.is_empty());
        let checked = Checked::healthy(subject, name.unwrap_or(vendor));
        let results = Vec::from_iter(results);
        let has_worked = open_since.is_none_or(|since| fleet::passed_since(&results, since) > 0);
        let failing = fleet::outage(results, open_since, now);
        // With no check that worked, it is closed as no longer watched.
        let Some((_, latest)) = failing.first() else {
            return while_it_matters(checked, before).filter(|_| has_worked);
        };
        let names = Vec::from_iter(failing.iter().map(|(name, _)| *name));
        let reason = format!(
            "It has failed for {} of the {users} that use it: {}. The latest saw this: {}",
            failing.len(),
            words::list(&names, 5),
            words::line(&latest.reason, 300),
        );
        let remedy = "See the vendor's status page, and whether this host can reach it.";
        Some(checked.failing(Status::Broken, reason, remedy).saying("is failing for many tenants"))
    };
    by_vendor.into_iter().filter_map(judge).collect()
}

fn is_failing(subject: &SubjectId, state: &State) -> bool {
    state.checks.get(subject).is_some_and(|check| check.status > Status::Healthy)
}

/// What is healthy is a subject only until its recovery has been told.
fn while_it_matters(healthy: Checked, before: &State) -> Option<Checked> {
    if before.alerts.subjects.get(&healthy.subject).is_some_and(AlertState::has_incident) {
        return Some(healthy);
    }
    before.checks.contains_key(&healthy.subject).then(|| healthy.for_the_last_time())
}
