//! Everything that is known about one subject, for `host explain`.

use std::io::{Result, Write};

use probehost_core::integrations::{IntegrationHealth, LayerStatus};
use probehost_core::routines::{KeptRun, Known, RoutineHealth};
use probehost_core::state::{Details, State, Subject};
use probehost_core::subject::{Status, SubjectId};
use probehost_core::time::Time;

use super::history::History;
use super::{BAD, BOLD, DIM, DOUBTFUL, GOOD, json, padded, paint, safe, status, summary};
use crate::platform::clock;
use crate::report::runs::{self, RunView};

/// All of it, for programs.
#[derive(serde::Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Explanation<'a> {
    subject: &'a SubjectId,
    name: &'a str,
    status: Status,
    reason: Option<&'a str>,
    remedy: Option<&'a str>,
    integration: Option<&'a IntegrationHealth>,
    routine: Option<&'a RoutineHealth>,
    runs: Vec<RunView<'a>>,
    /// Why it did or did not alert.
    alerting: String,
    silenced_until: Option<Time>,
    undelivered: Vec<json::Alert<'a>>,
    history: &'a History,
}

impl<'a> Explanation<'a> {
    pub(crate) fn new(
        state: &'a State,
        subject: &'a Subject<'a>,
        runs: &'a [KeptRun],
        history: &'a History,
    ) -> Self {
        let (Subject { id, name, status, reason, remedy, details }, alerts) =
            (subject, &state.alerts);
        Self {
            subject: id,
            name,
            status: *status,
            reason: *reason,
            remedy: *remedy,
            integration: if let Details::Integration(health) = details {
                Some(health)
            } else {
                None
            },
            routine: if let Details::Routine(known) = details { Some(&known.health) } else { None },
            runs: runs.iter().map(RunView::from).collect(),
            alerting: alerts.reason_for(id).to_string(),
            silenced_until: alerts.silence_of(id, clock::now()).map(|silence| silence.until),
            undelivered: alerts
                .outbox
                .queue
                .iter()
                .filter(|message| message.is_about(id))
                .map(json::Alert::from)
                .collect(),
            history,
        }
    }
}

pub(crate) fn integration(out: &mut impl Write, health: &IntegrationHealth) -> Result<()> {
    heading(out, &health.name, health.status, health.degradation_summary.as_deref())?;
    let can = names(health.available_capabilities.iter());
    facts(
        out,
        [
            ("Checked", time(health.last_checked)),
            (
                "Probe",
                health.probe_version.as_ref().map(|version| format!("{} {version}", health.kind)),
            ),
            ("First connected", time(health.connected_at)),
            ("Key expires", time(health.expires_at)),
            ("Left to use", health.balance.as_ref().map(ToString::to_string)),
            ("Seen to work", can),
            ("Used by", names(health.affected_routines.iter().map(|routine| &routine.name))),
        ],
    )?;

    if !health.layers.is_empty() {
        writeln!(out, "\n{}", paint(BOLD, "Layers"))?;
    }
    for layer in &health.layers {
        let style = match layer.status {
            LayerStatus::Pass => GOOD,
            LayerStatus::Fail => BAD,
            LayerStatus::Warn | LayerStatus::Unknown => DOUBTFUL,
            LayerStatus::Skipped => DIM,
        };
        let (name, result) = (padded(&safe(&layer.name), 20), padded(layer.status.as_str(), 7));
        let detail = safe(layer.detail.as_deref().unwrap_or_default());
        writeln!(out, "  {} {name}  {}  {detail}", layer.id, paint(style, result))?;
    }
    remedies(out, layer_remedies(health))
}

pub(crate) fn routine(out: &mut impl Write, state: &State, known: &Known) -> Result<()> {
    let Known { health, registration, .. } = known;
    heading(out, &health.name, health.status, health.status_reason.as_deref())?;
    let record = &health.execution_record;
    let deadline_label = if health.deadline.as_ref().is_some_and(|deadline| deadline.is_for_end) {
        "Stuck from"
    } else {
        "Late from"
    };
    let name = |id| state.routines.get(id).map_or(id, |known| &known.health.name);
    let unlisted = health.downstream_impact_count.saturating_sub(health.downstream_impact.len());
    let downstream = names(health.downstream_impact.iter().map(name));
    facts(
        out,
        [
            ("Id", Some(health.short_id.clone())),
            (
                "Schedule",
                health.schedule_in_words.as_ref().map(|words| format!("{words} ({})", health.cron)),
            ),
            ("First seen", time(Some(registration.first_seen))),
            ("Last fired", time(health.last_fired_at)),
            ("Last success", time(record.last_successful_run_at)),
            ("Last run took", record.duration_ms.map(runs::duration)),
            ("Next due", time(health.next_due_at)),
            (deadline_label, health.deadline.as_ref().map(ToString::to_string)),
            ("Skill", health.skill_name.clone()),
            ("Depends on", names(health.dependencies.iter().map(name))),
            (
                "Feeds",
                downstream.map(|all| {
                    if unlisted == 0 { all } else { format!("{all} and {unlisted} more") }
                }),
            ),
        ],
    )?;
    remedies(out, health.remediation_hint.as_deref().into_iter())
}

pub(crate) fn check(out: &mut impl Write, subject: &Subject<'_>) -> Result<()> {
    heading(out, subject.name, subject.status, subject.reason)?;
    remedies(out, subject.remedy.into_iter())
}

/// Only what is wrong and what to do, for `host fix`.
pub(crate) fn steps(out: &mut impl Write, subject: &Subject<'_>) -> Result<()> {
    heading(out, subject.name, subject.status, subject.reason)?;
    let steps = match subject.details {
        Details::Integration(health) => layer_remedies(health).collect(),
        _ => Vec::from_iter(subject.remedy),
    };
    match steps.is_empty() {
        true => writeln!(out, "There is nothing to fix."),
        false => remedies(out, steps.into_iter()),
    }
}

fn layer_remedies(health: &IntegrationHealth) -> impl Iterator<Item = &str> {
    health.layers.iter().filter_map(|layer| layer.remediation_hint.as_deref())
}

fn time(time: Option<Time>) -> Option<String> {
    time.map(|time| time.to_string())
}

fn names<'a>(names: impl Iterator<Item = &'a String>) -> Option<String> {
    names.cloned().reduce(|all, next| format!("{all}, {next}"))
}

/// Why it did or did not alert, what is still undelivered, and how its status has changed.
pub(crate) fn alerting(
    out: &mut impl Write,
    state: &State,
    subject: &SubjectId,
    is: Status,
    history: &History,
) -> Result<()> {
    writeln!(out, "\n{}", paint(BOLD, "Alerts"))?;
    match is {
        Status::Paused => writeln!(out, "  There are none while it is paused.")?,
        _ => writeln!(out, "  {}", state.alerts.reason_for(subject))?,
    }
    let view = state.alerts.view(subject);
    facts(
        out,
        [
            ("First alert sent", time(view.first_alert_sent_at)),
            ("Last alert sent", time(view.last_alert_sent_at)),
            ("Restored sent", time(view.restored_alert_sent_at)),
            (
                "Silenced until",
                time(state.alerts.silence_of(subject, clock::now()).map(|silence| silence.until)),
            ),
        ],
    )?;
    let queued = state.alerts.outbox.queue.iter().filter(|message| message.is_about(subject));
    summary::messages(out, "Not delivered yet", queued)?;

    writeln!(out, "\n{}", paint(BOLD, "Recent changes"))?;
    history.print_spells(out, 5)
}

pub(crate) fn heading(
    out: &mut impl Write,
    name: &str,
    is: Status,
    reason: Option<&str>,
) -> Result<()> {
    writeln!(out, "{}: {}", paint(BOLD, safe(name)), status(is))?;
    reason.iter().try_for_each(|reason| writeln!(out, "  {}", safe(reason)))
}

fn facts<const N: usize>(out: &mut impl Write, facts: [(&str, Option<String>); N]) -> Result<()> {
    let mut known = facts.into_iter().filter_map(|(label, value)| Some((label, value?)));
    known.try_for_each(|(label, value)| {
        writeln!(out, "  {}  {}", paint(DIM, padded(label, 16)), safe(&value))
    })
}

fn remedies<'a>(out: &mut impl Write, remedies: impl Iterator<Item = &'a str>) -> Result<()> {
    for (index, remedy) in remedies.enumerate() {
        if index == 0 {
            writeln!(out, "\n{}", paint(BOLD, "What to do"))?;
        }
        writeln!(out, "  {}", safe(remedy))?;
    }
    Ok(())
}
