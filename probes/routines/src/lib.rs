//! The standard rules for routines: is it firing, is it finishing, and is its output fresh?

use probehost_sdk::routine::{
    ExecutionRecord, Finding, Moment, Outcome, Output, Routine, RoutineCheck, Run,
};
use probehost_sdk::{About, now};

struct Standard;
probehost_sdk::export_routine_check!(Standard);

/// A one-off has no second due time to wait for.
const ONE_OFF_GRACE: u64 = 3600;

impl RoutineCheck for Standard {
    const ABOUT: About = About::new("routines", "Standard routine rules", "1.1.0");

    fn check(routine: &Routine) -> Vec<Finding> {
        let (timing, result) = match &routine.execution {
            // A job that is running may miss its next runs. If it is stuck, that is one problem, not two.
            ExecutionRecord::Found(run) if run.running_since.is_some() => {
                (unfinished(routine, run), last_run(routine, run))
            }
            ExecutionRecord::Found(run) => (overdue(routine), last_run(routine, run)),
            ExecutionRecord::Absent => (overdue(routine), Some(no_record(routine))),
            ExecutionRecord::Unreadable(why) => (overdue(routine), Some(unreadable(why))),
        };
        timing.into_iter().chain(result).collect()
    }
}

fn overdue(routine: &Routine) -> Option<Finding> {
    let (since, last) = match &routine.last_fire {
        Some(fire) => (not_before_restart(routine, fire), format!("it last ran {}", ago(fire.at))),
        None if routine.reports_fires => (&routine.watched_since, "it has never run".into()),
        None => (
            not_before_restart(routine, routine.tracking_added.as_ref()?),
            "it has never reported a run".into(),
        ),
    };
    let missed = missed(since, routine.grace_seconds)?;
    let finding = Finding::degraded("overdue", format!("It was due {}, but {last}.", ago(missed)))
        .remedy("Check that its scheduler is running, and look in the scheduler's log.");
    Some(Finding { missed: Some(missed), ..finding })
}

/// The first due time after `since`, once the second has passed too, or the grace has.
fn missed(since: &Moment, grace: Option<u64>) -> Option<i64> {
    let (&first, second) = (since.due_after.first()?, since.due_after.get(1).copied());
    let grace = grace.or(second.is_none().then_some(ONE_OFF_GRACE));
    let limit =
        grace.map(|grace| first.saturating_add_unsigned(grace)).into_iter().chain(second).min()?;
    (now() > limit).then_some(first)
}

fn unfinished(routine: &Routine, run: &Run) -> Option<Finding> {
    let start = run.running_since.as_ref()?;
    let longest = routine.max_run_seconds.map(|most| start.at.saturating_add_unsigned(most));
    let limit = longest.or(start.due_after.first().copied());
    let limit = limit.unwrap_or(start.at.saturating_add_unsigned(ONE_OFF_GRACE));
    (now() > limit).then(|| {
        Finding::degraded(
            "unfinished",
            format!("It started {} and has not finished.", ago(start.at)),
        )
        .remedy("See whether it is stuck or was killed.")
    })
}

/// The first thing that is wrong with the last run. What follows from it is not news.
fn last_run(routine: &Routine, run: &Run) -> Option<Finding> {
    let last_success = match &run.last_success {
        Some(success) => format!("It last finished properly {}.", ago(success.at)),
        None => "It has not yet been seen to finish properly.".into(),
    };
    let error = run.error.as_deref().map(|error| format!(" ({})", error.trim_end_matches('.')));
    let error = error.unwrap_or_default();
    let went_wrong = |how: &str| {
        let observation = format!("Its last run {how}{error}. {last_success}");
        Some(Finding::degraded("failed", observation).remedy("Read its log, and run it again."))
    };
    // Where each run is followed, one that never finishes is found as stuck.
    let is_followed = || routine.recent_runs().iter().any(|run| run.outcome.is_none());
    match run.outcome {
        Some(Outcome::Failed) => went_wrong("failed"),
        Some(Outcome::Partial) => went_wrong("did not do all of its work"),
        _ if is_stale(routine, run.last_success.as_ref().unwrap_or(&routine.watched_since))
            && !is_followed() =>
        {
            Some(
                Finding::degraded("stale", format!("It runs, but does not finish. {last_success}"))
                    .remedy("Read the log of its last run. Its output may be out of date."),
            )
        }
        None if run.last_success.is_some() => Some(Finding::note("It is running.")),
        None => Some(Finding::note("Its first run has started.")),
        Some(Outcome::Ok) if routine.delivered == Some(true) && run.error.is_some() => {
            Some(Finding::note("One try at sending its result failed, but the result arrived."))
        }
        Some(Outcome::Ok) if routine.delivered == Some(false) => Some(
            Finding::degraded(
                "undelivered",
                format!("It ran, but its result did not arrive{error}."),
            )
            .remedy("Check where its scheduler is told to deliver the result."),
        ),
        Some(Outcome::Ok) => output(routine, run.running_since.is_some()),
    }
}

fn output(routine: &Routine, is_running: bool) -> Option<Finding> {
    let finding = match &routine.output {
        Output::Missing => {
            Finding::degraded("output", "It says it finished, but its output file is missing.")
        }
        Output::Found(file) if !is_running && is_stale(routine, &file.modified) => {
            let changed = ago(file.modified.at);
            Finding::degraded(
                "output",
                format!("It says it finished, but its output last changed {changed}."),
            )
        }
        Output::Found(file) if file.size == 0 && file.previous_size > Some(0) => {
            Finding::degraded("output", "It says it finished, but its output file is now empty.")
        }
        Output::Unreadable(why) => {
            Finding::unverifiable("output", format!("Its output file cannot be looked at: {why}."))
        }
        Output::Found(_) | Output::Unnamed => return None,
    };
    Some(finding.remedy("Check the output_path in its record, and what the job writes there."))
}

/// Whether two due times follow the one that `moment` counts for, up to the last fire's.
fn is_stale(routine: &Routine, moment: &Moment) -> bool {
    let second = not_before_restart(routine, moment).due_after.get(1);
    let next = routine.last_fire.as_ref().and_then(|fire| fire.due_after.first());
    second.zip(next).is_some_and(|(second, next)| second < next)
}

fn no_record(routine: &Routine) -> Finding {
    let finished = routine.last_fire.as_ref().is_some_and(|fire| fire.due_after.is_empty());
    let awaited = |added: &Moment| added.due_after.get(1).is_none_or(|&second| now() <= second);
    let observation = match &routine.tracking_added {
        _ if finished => return Finding::note("It was a one-off, and has run."),
        Some(added) if awaited(added) => return Finding::note("Its first report is awaited."),
        Some(_) => "It should report when it finishes, but has not done so.",
        None if routine.reports_fires => "It does not report whether it finishes.",
        None => "It has never reported a run, and its scheduler does not say when it fires.",
    };
    Finding::unverifiable("no-record", observation).remedy("Make it report each run.")
}

fn unreadable(why: &str) -> Finding {
    Finding::unverifiable(
        "unreadable",
        format!("Its report of its last run cannot be read: {why}."),
    )
    .remedy("Correct the step that writes its last-run.json.")
}

/// Due times that fell while a routine was paused, or on its old schedule, are not missed.
fn not_before_restart<'a>(routine: &'a Routine, moment: &'a Moment) -> &'a Moment {
    match routine.restarted && routine.watched_since.at > moment.at {
        true => &routine.watched_since,
        false => moment,
    }
}

fn ago(time: i64) -> String {
    match now().saturating_sub(time) / 60 {
        ..=1 => "a moment ago".into(),
        minutes @ ..120 => format!("{minutes} minutes ago"),
        minutes @ ..2880 => format!("{} hours ago", (minutes + 30) / 60),
        minutes => format!("{} days ago", (minutes + 720) / 1440),
    }
}

#[cfg(test)]
mod tests {
    use probehost_sdk::fake::{self, Host};

    use super::*;

    const HOUR: i64 = 3600;

    fn hourly(hour: i64) -> Moment {
        Moment { at: hour * HOUR, due_after: vec![(hour + 1) * HOUR, (hour + 2) * HOUR] }
    }

    fn causes(fired: i64, succeeded: i64, now: i64) -> Vec<String> {
        let (outcome, last_success) = (Some(Outcome::Ok), Some(hourly(succeeded)));
        let run =
            Run { outcome, error: None, last_success, running_since: None, duration_ms: None };
        let execution = ExecutionRecord::Found(run);
        let routine = Routine { last_fire: Some(hourly(fired)), execution, ..fake::routine() };
        let findings = Host::new().at(now).check_routine::<Standard>(&routine);
        findings.into_iter().map(|finding| finding.cause).collect()
    }

    #[test]
    fn overdue_begins_once_the_second_due_time_has_passed() {
        assert!(causes(5, 5, 7 * HOUR).is_empty());
        assert_eq!(causes(5, 5, 7 * HOUR + 1), ["overdue"]);
    }

    #[test]
    fn a_record_may_lag_one_fire_behind_but_not_two() {
        assert!(causes(5, 4, 5 * HOUR).is_empty());
        assert_eq!(causes(5, 3, 5 * HOUR), ["stale"]);
    }
}
