//! From layers to a status and a verdict. Pure: reports and `now` in, judgements out.

use std::collections::BTreeSet;

use super::health::{IntegrationHealth, Layer};
use super::report::{Finding, LAYERS, LayerStatus, Report, VALIDITY};
use crate::alerts::{EXPIRY, Problem, Verdict};
use crate::integrations::report::PERMISSIONS;
use crate::integrations::{Balance, OwnInterval};
use crate::subject::Status;
use crate::time::{DAY, MINUTE, Seconds, Time};
use crate::words;

/// An entry, and what became of checking it.
pub struct Observed {
    pub id: String,
    pub name: String,
    pub kind: String,
    pub discovered: bool,
    pub is_valid: bool,
    pub own_interval: Option<OwnInterval>,
    /// The entry's own, in place of the one in the settings.
    pub expiry_warning: Option<Seconds>,
    /// How little of a cap may be left, in percent, before that is a problem.
    pub balance_warning: f64,
    /// There is a probe for its type, even if it does not load.
    pub has_probe: bool,
    pub probe_version: Option<String>,
    pub icon: Option<String>,
    /// When its check began.
    pub at: Time,
    /// `None` for an integration that is not monitored.
    pub report: Option<Report>,
}

/// What to remember about an integration, and what to tell the alert policy.
pub fn judge(
    observed: Observed,
    before: Option<&IntegrationHealth>,
    expiry_warning: Seconds,
    now: Time,
) -> (IntegrationHealth, Verdict) {
    let mut health = IntegrationHealth {
        id: observed.id,
        name: observed.name,
        kind: observed.kind,
        status: Status::Paused,
        connected_at: before.and_then(|before| before.connected_at),
        discovered: observed.discovered,
        own_interval: observed.own_interval,
        affected_routines: before
            .filter(|_| observed.report.is_some())
            .map(|before| before.affected_routines.clone())
            .unwrap_or_default(),
        had_probe: observed.has_probe || before.is_some_and(|before| before.had_probe),
        probe_version: observed.probe_version,
        icon: observed.icon,
        ..IntegrationHealth::default()
    };
    let Some(mut report) = observed.report else { return (health, Verdict::Closed("paused")) };

    if report.layers[VALIDITY].as_ref().is_some_and(|found| found.status == LayerStatus::Pass) {
        health.connected_at.get_or_insert(now);
    }

    health.is_rotated = before.is_some_and(|before| is_rotated(before, report.expires_at, now));
    if !health.is_rotated {
        warn_of_expiry(&mut report, observed.expiry_warning.unwrap_or(expiry_warning), now);
    }
    demand_evidence(&mut report);
    warn_of_balance(&mut report, observed.balance_warning);

    let findings: Vec<&Finding> = report.layers.iter().flatten().collect();
    let with = |status| findings.iter().copied().filter(move |found| found.status == status);
    let (status, deciding) = [
        (Status::Broken, LayerStatus::Fail),
        (Status::Degraded, LayerStatus::Warn),
        (Status::Unknown, LayerStatus::Unknown),
    ]
    .into_iter()
    .map(|(status, layer)| (status, with(layer).collect::<Vec<_>>()))
    .find(|(_, deciding)| !deciding.is_empty())
    .unwrap_or((Status::Healthy, Vec::new()));

    let verdict = match status {
        Status::Healthy => Verdict::Healthy,
        Status::Unknown => Verdict::Unknown { silent: !health.had_probe && observed.is_valid },
        _ => Verdict::Problem(Problem {
            causes: causes(deciding.iter().copied()),
            passing: causes(deciding.iter().copied().filter(|found| found.passing)),
            lesser: causes(with(LayerStatus::Warn).filter(|_| status == Status::Broken)),
            partial: findings
                .iter()
                .any(|found| found.passing || found.status == LayerStatus::Unknown),
            expires_at: report.expires_at,
            ..Problem::new(status)
        }),
    };
    let mut sentences: Vec<_> = deciding.iter().map(|found| sentence(found)).collect();
    sentences.dedup();
    health.status = status;
    health.degradation_summary = (!sentences.is_empty()).then(|| sentences.join(" "));
    health.last_checked = Some(now);
    health.expires_at = report.expires_at;
    health.balance = report.balance;
    health.available_capabilities = report.capabilities;
    let numbered = (1..).zip(LAYERS).zip(report.layers);
    health.layers = numbered.map(|((id, about), found)| layer(id, about, found)).collect();
    (health, verdict)
}

/// One short-lived key after another is how it is meant to be. A gap between them is `broken` anyway.
fn is_rotated(before: &IntegrationHealth, expires_at: Option<Time>, now: Time) -> bool {
    let Some(at) = expires_at else { return before.is_rotated };
    let is_replaced = before.expires_at.is_some_and(|earlier| at - earlier > 5 * MINUTE);
    at - now <= DAY && (before.is_rotated || is_replaced)
}

fn warn_of_expiry(report: &mut Report, warning: Seconds, now: Time) {
    let Some(at) = report.expires_at.filter(|&at| warning > 0 && at - now <= warning) else {
        return;
    };
    // Where that layer is not tried, a later one shows that the key works.
    let mut tried = report.layers[VALIDITY..]
        .iter()
        .flatten()
        .filter(|found| found.status != LayerStatus::Skipped);
    if tried.next().is_none_or(|first| first.status != LayerStatus::Pass) {
        return;
    }
    let found = report.layers[VALIDITY].get_or_insert_default();
    let observation = match at - now {
        ..=0 => format!("The key still works, but was due to expire at {}.", at.readable()),
        left @ ..DAY => format!("The key expires in {}, at {}.", words::span(left), at.readable()),
        left => {
            let days = words::count((left + DAY / 2) / DAY, "day");
            format!("The key expires in {days}, at {}.", at.readable())
        }
    };
    *found = Finding::new(LayerStatus::Warn, EXPIRY, observation)
        .detail(format!("{}; expires at {at}", found.detail))
        .remedy("Make a new key and replace this one before then.");
}

fn warn_of_balance(report: &mut Report, percent: f64) {
    let is_low = |left: &&Balance| percent > 0.0 && 100.0 * left.remaining <= percent * left.limit;
    let Some(balance) = report.balance.as_ref().filter(is_low) else { return };
    let layer = &mut report.layers[PERMISSIONS];
    if layer
        .as_ref()
        .is_none_or(|found| matches!(found.status, LayerStatus::Pass | LayerStatus::Skipped))
    {
        let observation = format!("The key's limit is nearly used up: {balance} are left.");
        let remedy = "Raise the limit before then, or find what is using it.";
        *layer = Some(Finding::new(LayerStatus::Warn, "balance", observation).remedy(remedy));
    }
}

/// Having a key is not health: a probe that tried nothing has shown nothing.
fn demand_evidence(report: &mut Report) {
    let tried = |found: &Finding| found.status != LayerStatus::Skipped;
    let stopped =
        |found: &Finding| !matches!(found.status, LayerStatus::Pass | LayerStatus::Skipped);
    let [credential, rest @ ..] = &report.layers;
    if !credential.iter().any(stopped) && !rest.iter().flatten().any(tried) {
        report.layers[VALIDITY] = Some(Finding::unknown("The probe checked nothing."));
    }
}

fn causes<'a>(findings: impl Iterator<Item = &'a Finding>) -> BTreeSet<String> {
    findings.flat_map(|found| found.cause.split(',')).map(Into::into).collect()
}

fn sentence(found: &Finding) -> &str {
    let mut texts = [&found.observation, &found.detail].into_iter();
    texts.find(|text| !text.is_empty()).map_or("The probe gave no reason.", String::as_str)
}

fn layer(id: u8, (name, description): (&str, &str), found: Option<Finding>) -> Layer {
    let found = found.unwrap_or_else(|| Finding::default().detail("not tried"));
    let detail = if found.detail.is_empty() { found.observation } else { found.detail };
    Layer {
        id,
        name: name.into(),
        description: description.into(),
        status: found.status,
        detail: Some(detail),
        remediation_hint: Some(found.remedy).filter(|remedy| !remedy.is_empty()),
    }
}
