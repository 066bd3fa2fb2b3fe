//! OpenClaw's job list, which also says how each run ended and whether its result was delivered.

use std::collections::HashMap;

use chrono_tz::Tz;
use probehost_core::routines::{Halt, Reports, Routine, RunOutcome, RunRecord};
use probehost_core::schedule::{Schedule, Timetable};
use probehost_core::time::{MINUTE, Time};
use probehost_core::{pattern, schedule, words};

use super::list;
use crate::platform::input::{FromNode, InputError, Node, Source};

pub(super) const WRAPPERS: [&str; 1] = ["jobs"];

/// Why a run is skipped when there was nothing for it to do.
const IDLE: [&str; 8] = [
    "quiet-hours",
    "empty-heartbeat-file",
    "no-pending-event",
    "not-due",
    "min-spacing",
    "flood",
    "heartbeat skipped: disabled",
    "heartbeat skipped: alerts-disabled",
];
/// Why one is skipped while the agent is at other work. That is a fault only if it goes on.
const BUSY: [&str; 5] = [
    "requests-in-flight",
    "cron-in-progress",
    "preempted",
    "agent-runner-cancelled",
    "store-replaced",
];

/// `states` is the file in which some releases keep run state, by job id.
pub(super) fn read(
    jobs: &Source,
    states: Option<&Source>,
    zone: Tz,
    most: usize,
) -> Result<Vec<Routine>, InputError> {
    let with_states = |states: HashMap<&str, Node<'_>>| {
        jobs.json(|top| {
            if top.is_object() && top.field("hasMore")? == Some(true) {
                return Err(top.error("it is only the first page of the list"));
            }
            let read_one = |(position, job)| {
                list::entry(job, position, Reports::Outcomes, |routine| {
                    let state = states.get(routine.id.as_str()).unwrap_or(&job).get("state")?;
                    fill(routine, job, zone)?;
                    state.map_or(Ok(()), |state| fill_state(routine, job, state))
                })
            };
            Ok((1..=most).zip(list::items(top, &WRAPPERS)?).map(read_one).collect())
        })
    };
    let Some(states) = states else { return with_states(HashMap::new()) };
    states.json(|top| {
        let by_id = top.get("jobs")?.map(Node::all_members).transpose()?.into_iter().flatten();
        with_states(by_id.map(|job| (job.key(), job)).collect())
    })
}

fn fill(routine: &mut Routine, job: Node<'_>, zone: Tz) -> Result<(), InputError> {
    routine.active = job.field("enabled")?.unwrap_or(true);
    routine.catches_up = true;
    routine.created_at = job.field("createdAtMs").ok().flatten();
    if let Some(payload) = job.get("payload")? {
        routine.content =
            payload.first_of(&["message", "text"])?.map_or(Ok(""), Node::text)?.into();
    }
    let Some(schedule) = job.get("schedule")? else { return Ok(()) };
    // The scheduler has accepted it, so a schedule that we cannot read is no fault of the job's.
    if fill_schedule(routine, schedule, zone).is_err() || routine.timetable.is_err() {
        routine.timetable = Ok(Routine::untimed());
    }
    Ok(())
}

fn fill_schedule(routine: &mut Routine, schedule: Node<'_>, zone: Tz) -> Result<(), InputError> {
    let seconds = |key| {
        schedule.get(key)?.map(|ms| Ok((ms.number(0.0..=1e12)? / 1e3).ceil() as i64)).transpose()
    };
    let expression = match kind_of(schedule).as_str() {
        "cron" => schedule.field("expr")?,
        "every" => seconds("everyMs")?.map(|seconds| format!("every {seconds}s")),
        "at" => schedule.first_of(&["at", "atMs"])?.map(Node::text).transpose()?.map(Into::into),
        other => Some(other.into()),
    };
    let own_zone: Option<String> = schedule.field("tz")?;
    routine.schedule(&expression.unwrap_or_default(), own_zone.as_deref().unwrap_or(zone.name()));
    let is_on_the_hour = routine.expression.starts_with("0 *");
    routine.stagger = seconds("staggerMs")?.unwrap_or(if is_on_the_hour { 5 * MINUTE } else { 0 });
    if let Ok(Timetable { schedule: Schedule::Every { anchor, .. }, .. }) = &mut routine.timetable {
        *anchor = schedule.field("anchorMs").ok().flatten();
    }
    Ok(())
}

fn kind_of(schedule: Node<'_>) -> String {
    schedule.field::<String>("kind").ok().flatten().unwrap_or_default().to_lowercase()
}

fn fill_state(routine: &mut Routine, job: Node<'_>, state: Node<'_>) -> Result<(), InputError> {
    let (ran_at, running_since): (Option<Time>, _) =
        (state.field("lastRunAtMs")?, state.field("runningAtMs")?);
    // A trigger that found nothing to do has fired all the same.
    let looked_at = state.field("lastTriggerEvalAtMs")?.filter(|&at| Some(at) > ran_at);
    routine.last_fired = ran_at.max(running_since).max(looked_at);
    routine.delivered = delivered(job, state)?;
    let run = last_run(state, ran_at, looked_at, routine.delivered)?;
    let changed_at = state.field("scheduleActivatedAtMs")?;
    routine.excused_until = changed_at.max(paced_until(job, state, ran_at)?);

    let is_single = job.get("schedule")?.is_some_and(|s| matches!(&*kind_of(s), "at" | "on-exit"));
    // Such a job switches itself off when it has run, however that went.
    let is_spent = is_single && !routine.active && ran_at.is_some() && changed_at <= ran_at;
    routine.halt = halt(routine, state, is_spent, run.last_run_status)?.map(Box::new);
    routine.is_done = is_spent && routine.halt.is_none();
    routine.active |= routine.halt.is_some() || (is_spent && routine.delivered == Some(false));
    routine.last_run = (run.last_run_status.is_some() || running_since.is_some())
        .then(|| Box::new(RunRecord { running_since, ..run }));
    Ok(())
}

/// `None` where there was nothing to deliver, or the scheduler does not say.
fn delivered(job: Node<'_>, state: Node<'_>) -> Result<Option<bool>, InputError> {
    let mode: Option<String> =
        job.get("delivery")?.map(|to| to.field("mode")).transpose()?.flatten();
    let is_wanted = !mode.is_some_and(|mode| mode.eq_ignore_ascii_case("none"))
        && state.get("deliverySuppressionReason")?.is_none();
    let status = state.field::<String>("lastDeliveryStatus")?.unwrap_or_default();
    Ok(match status.to_lowercase().as_str() {
        "delivered" => Some(true),
        "not-delivered" if is_wanted => Some(false),
        _ => None,
    })
}

fn last_run(
    state: Node<'_>,
    ran_at: Option<Time>,
    looked_at: Option<Time>,
    delivered: Option<bool>,
) -> Result<RunRecord, InputError> {
    let status =
        state.first_of(&["lastRunStatus", "lastStatus"])?.map(RunOutcome::from_node).transpose()?;
    let error: Option<String> = state.field("lastError")?;
    let said = error.as_deref().unwrap_or_default();
    let is_one_of = |reasons: &[&str]| {
        reasons.contains(&said) || reasons.contains(&said.trim_start_matches("heartbeat skipped: "))
    };
    let trigger_recovered = said.starts_with("cron trigger evaluation failed")
        && looked_at.is_some()
        && state.count("consecutiveErrors", 0)?.unwrap_or(0) == 0;
    let only_a_send_failed =
        delivered == Some(true) && pattern!(r"^[^A-Za-z]*Message\b.*\bfailed").is_match(said);

    let done_at = ran_at.max(looked_at);
    let (outcome, success, error) = match status {
        None => (looked_at.map(|_| RunOutcome::Ok), looked_at, None),
        Some(RunOutcome::Ok) if delivered == Some(false) => {
            (status, done_at, state.field("lastDeliveryError")?)
        }
        Some(RunOutcome::Ok) => (status, done_at, None),
        Some(RunOutcome::Partial) if is_one_of(&IDLE) => (Some(RunOutcome::Ok), done_at, None),
        Some(RunOutcome::Partial) if is_one_of(&BUSY) => (Some(RunOutcome::Ok), None, None),
        Some(RunOutcome::Partial) => (status, None, error.or(Some("it was skipped".into()))),
        Some(RunOutcome::Failed) if trigger_recovered => (Some(RunOutcome::Ok), done_at, None),
        Some(RunOutcome::Failed) if only_a_send_failed => (Some(RunOutcome::Ok), done_at, error),
        Some(RunOutcome::Failed) => (status, None, error),
    };
    Ok(RunRecord {
        last_successful_run_at: success,
        last_run_status: outcome,
        last_run_error: error.map(Into::into),
        duration_ms: state
            .get("lastDurationMs")?
            .and_then(|ms| Some(ms.number(0.0..=1e15).ok()? as u64)),
        ..RunRecord::default()
    })
}

/// A paced job chooses its own next time, within its `max` if it has one.
fn paced_until(
    job: Node<'_>,
    state: Node<'_>,
    ran_at: Option<Time>,
) -> Result<Option<Time>, InputError> {
    let Some(pacing) = job.get("pacing")? else { return Ok(None) };
    let longest = pacing.field::<String>("max")?.and_then(|text| schedule::interval(&text));
    let latest = ran_at.zip(longest).map(|(at, longest)| at + longest);
    let chosen: Option<Time> = state.field("nextRunAtMs")?;
    // That time itself is due.
    Ok(chosen.into_iter().chain(latest).min().map(|next| next - MINUTE - 1))
}

/// Why the scheduler itself has stopped running it, if it has.
fn halt(
    routine: &Routine,
    state: Node<'_>,
    is_spent: bool,
    outcome: Option<RunOutcome>,
) -> Result<Option<Halt>, InputError> {
    let (what, error_key) = if let Some(disabled) =
        state.get("autoDisabled")?.filter(|_| !routine.active)
    {
        let what = match disabled.field::<String>("reason").ok().flatten().as_deref() {
            Some("schedule-errors") => {
                "Its scheduler has switched it off, because its schedule does not work"
            }
            _ => "Its scheduler has switched it off, because it kept failing",
        };
        (what, "lastError")
    } else if is_spent && outcome.is_some_and(|outcome| outcome != RunOutcome::Ok) {
        ("It was to run once, did not do its work, and will not be tried again", "lastError")
    } else if routine.active && state.field::<String>("streamStatus")?.as_deref() == Some("error") {
        ("The command whose output starts it keeps failing", "streamError")
    } else {
        return Ok(None);
    };
    let id = words::shell_word(&routine.id);
    Ok(Some(Halt {
        what: what.into(),
        error: state.field::<String>(error_key)?.map(Into::into),
        remedy: format!(
            "Put the cause right and run `openclaw cron enable {id}`, or remove the job."
        ),
    }))
}
