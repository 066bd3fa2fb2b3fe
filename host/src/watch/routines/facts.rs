//! Gathering what routine checks are told about a routine.

use std::collections::HashSet;

use probehost_core::routines::{
    Allowance, Deadline, Drift, Execution, ExecutionRecord, Facts, Intake, Known, ListedRuns,
    Output, OutputSizes, Registration, Reports, Routine, Run, RunFacts, RunLimits, RunNews,
    RunOutcome, RunRecord, stuck_at,
};
use probehost_core::schedule::{Moment, Schedule, Timetable};
use probehost_core::scrub::Unscrubbed;
use probehost_core::time::{HOUR, Seconds, Time};
use probehost_core::words;

use super::record::Records;
use super::skill;
use super::spool::Waiting;
use crate::platform::input::InputError;
use crate::platform::{Context, clock, files, root};

pub(super) struct Gatherer<'a> {
    pub(super) context: &'a Context,
    pub(super) overdue_grace: Option<Seconds>,
    pub(super) records: Records,
    /// `None` if that was not tried.
    pub(super) disk_is_full: Option<bool>,
    pub(super) now: Time,
}

impl Gatherer<'_> {
    /// Finds where a routine's records are kept. `ids` has every routine's, in lower case.
    pub(super) fn locate(&self, routine: &mut Routine, known: &mut Known, ids: &HashSet<String>) {
        known.health.skill_name = self.skill(routine);
        // A record under an id is that routine's, whatever another is called.
        let names = std::iter::once(&routine.name)
            .chain(&routine.listed_name)
            .filter(|name| !ids.contains(&name.to_lowercase()));
        let names = known.health.skill_name.iter().chain([&routine.id]).chain(names);
        routine.record_folders = self.records.folders_for(names.map(String::as_str));
    }

    /// Reads a routine's record, reports and output, and notes in `known` what was seen.
    pub(super) fn gather(
        &self,
        routine: &Routine,
        timetable: &Timetable,
        known: &mut Known,
    ) -> (Facts, RunNews) {
        self.follow_evidence(routine, known);
        let mut record = self.record(routine);
        let found = record.as_mut().and_then(|record| record.as_mut().ok());
        let limits = routine.limits.or(&RunLimits {
            grace: found.as_ref().and_then(|record| record.grace_seconds),
            max_run: found.as_ref().and_then(|record| record.max_run_seconds),
            ..RunLimits::default()
        });
        let is_first_sight = known.runs.is_empty() && known.registration.first_seen == self.now;
        let mut news = self.take_runs(routine, timetable, &limits, found, known);
        if let Some(listed) = routine.listed_runs.as_ref().filter(|_| record.is_none()) {
            let error = known.health.execution_record.last_run_error.as_deref();
            record = listed.record(&known.runs, &news, error).map(Ok);
            if is_first_sight {
                news.excuse_failures();
            }
        }
        if record.is_none() && !news.runs.is_empty() {
            // Its first report comes a moment before its first record.
            record = ListedRuns::default().record(&known.runs, &news, None).map(Ok);
        }
        let pings = record.iter().flatten().find_map(|record| record.pings);
        if routine.resumed_after >= Some(known.runs.last_number()) {
            known.runs.forget_open_runs();
            record = None;
        }
        let facts = self.facts(routine, timetable, &limits, record, &news, known);
        known.health.execution_record.pings = pings;
        (facts, news)
    }

    /// A fire is missed only where it would have been seen.
    fn follow_evidence(&self, routine: &Routine, known: &mut Known) {
        let Known { health, registration, .. } = known;
        let before = std::mem::replace(&mut registration.log, routine.log.as_deref().cloned());
        if let Some(log) = &routine.log {
            if health.overdue_by.is_none() && before.is_none_or(|before| !log.follows(&before)) {
                registration.restarted_at = Some(self.now);
            }
        } else if before.is_some() || (routine.listed_at.is_some() && routine.listed_runs.is_none())
        {
            health.last_fired_at = None;
        }
    }

    fn take_runs(
        &self,
        routine: &Routine,
        timetable: &Timetable,
        limits: &RunLimits,
        record: Option<&mut RunRecord>,
        known: &mut Known,
    ) -> RunNews {
        let Known { health, registration, runs, .. } = known;
        if routine.is_monitor() {
            return RunNews::default();
        }
        let is_at_boot = timetable.schedule == Schedule::AtBoot;
        let max_run = max_run(timetable, Allowance::run_time(limits, runs));
        let was_stuck = registration.findings.iter().any(|found| found.cause == "unfinished");
        let Waiting { reports, has_more, running } =
            self.records.take_reports(&routine.record_folders, &mut runs.files_taken);
        let inferred = record.as_ref().and_then(|record| record.unreported_run(routine.last_fired));
        let is_superseded = runs.note_superseded(inferred.as_ref(), &reports);
        let intake = Intake {
            limits,
            stuck_at: &|start| stuck_at(&timetable.clone().anchored(start).moment(start), max_run),
            was_stuck,
            running: &running,
            redactor: &self.context.secrets.redactor(),
            now: self.now,
        };
        let mut news = match &routine.listed_runs {
            Some(listed) if record.is_none() && reports.is_empty() => {
                runs.take_listed(listed, &intake)
            }
            _ => runs.take_in(reports, inferred.filter(|_| !has_more && !is_superseded), &intake),
        };

        // What was due while the disk was full may have run, with no room to say so.
        if let Some(is_full) = self.disk_is_full.filter(|_| routine.reports != Reports::Outcomes) {
            let is_excused = (is_full || registration.cannot_record)
                && health.overdue_by.is_none()
                && !was_stuck;
            if is_excused {
                registration.restarted_at = Some(self.now);
                runs.forget_open_runs();
            }
            registration.cannot_record = is_full && is_excused;
        }
        if let Some(record) = record {
            if (record.is_reported || is_superseded) && !has_more {
                runs.correct(record, &news);
            }
            // A daemon that is up again was ended by the shutdown.
            if is_at_boot && record.running_since.is_some() {
                news.excuse_failures();
            }
        }
        news
    }

    fn facts(
        &self,
        routine: &Routine,
        timetable: &Timetable,
        limits: &RunLimits,
        record: Option<Result<RunRecord, InputError>>,
        news: &RunNews,
        known: &mut Known,
    ) -> Facts {
        let Known { health, registration, runs, punctuality, .. } = known;
        let now = self.now;
        let found = record.as_ref().and_then(|record| record.as_ref().ok());

        let last_fire = last_fire(routine, found, health.last_fired_at).map(|fire| fire.min(now));
        let excused_until = routine.excused_until.map(|until| until.min(now));
        let excused_until = excused_until.filter(|&until| Some(until) > last_fire);
        let watched_since = match excused_until {
            // It has been expected since then, however lately we came to watch it.
            Some(until) if last_fire.is_some() && registration.restarted_at.is_none() => until,
            until => watched_since(routine, registration).max(until.unwrap_or_default()),
        };
        let own_start = |run: &Run| match routine.reports {
            _ if routine.listed_runs.is_some() => run.started_at,
            Reports::Nothing => run.started_at.or(run.ended_at),
            // Where its scheduler says when it fired, that is what its lateness is judged by.
            Reports::Fires | Reports::Outcomes => {
                run.started_at.filter(|_| routine.last_fired.is_none())
            }
        };
        for fire in news.runs.iter().filter_map(|kept| own_start(&kept.run)).chain(last_fire) {
            punctuality.note(fire, timetable, registration.first_seen);
        }
        let is_at_boot = timetable.schedule == Schedule::AtBoot;
        // A floating interval drifts, so an earlier run counts for the nearest due time.
        let slack = match timetable.schedule {
            Schedule::Every { seconds, anchor: None } => seconds / 2,
            _ => 0,
        };
        let timetable = timetable.clone().anchored(last_fire.unwrap_or(watched_since));
        let moment = |time: Time| timetable.moment(time.min(now));
        let result =
            |time: Time| Moment { at: time.min(now), ..timetable.moment(time.min(now) + slack) };

        if let Some(fire) = last_fire.filter(|_| last_fire != health.last_fired_at) {
            let is_exact = routine.stagger < HOUR && !routine.fires_are_ends;
            let hours = timetable.hours_off(fire).filter(|_| is_exact);
            registration.drift = hours.map(|hours| Drift::after(registration.drift, hours));
        }
        health.last_fired_at = last_fire;
        health.next_due_at = timetable.next_after(now);
        health.execution_record = found.map_or_else(ExecutionRecord::default, |record| {
            self.summarise(record, &health.execution_record, last_fire)
        });
        if routine.is_registered {
            registration.tracking_added_at = Some(watched_since);
        } else if let Some(line) = &routine.line {
            let is_expected = line.reports_here && health.next_due_at.is_some();
            registration.tracking_added_at =
                is_expected.then(|| registration.tracking_added_at.unwrap_or(now));
        }
        if found.is_some() {
            registration.tracking_added_at = None;
        }

        let summary = &health.execution_record;
        let execution = match &record {
            None => Execution::Absent,
            Some(Err(error)) => Execution::Unreadable(self.quote(error.message.as_str().into())),
            Some(Ok(record)) => Execution::Found(RunFacts {
                // A daemon that is up again has no next run to pass.
                outcome: summary
                    .last_run_status
                    .filter(|_| !is_at_boot || record.running_since.is_none()),
                error: summary.last_run_error.clone(),
                last_success: summary.last_successful_run_at.map(result),
                running_since: record.running_since.map(moment),
                duration_ms: summary.duration_ms,
            }),
        };
        let awaited = (routine.reports == Reports::Outcomes).then_some(watched_since);
        let grace = Allowance::grace(
            limits.grace.or(self.overdue_grace),
            punctuality,
            routine.one_off().is_some(),
        );
        let run_time = Allowance::run_time(limits, runs);
        let mut facts = Facts {
            id: routine.id.clone(),
            name: routine.name.clone(),
            watched_since: moment(watched_since),
            restarted: registration.restarted_at.is_some() || excused_until.is_some(),
            last_fire: last_fire.map(moment),
            reports_fires: routine.reports != Reports::Nothing,
            grace: Some(grace.seconds()),
            max_run: max_run(&timetable, run_time),
            execution,
            tracking_added: registration.tracking_added_at.or(awaited).map(moment),
            output: found.map_or(Output::Unnamed, |record| {
                self.output(record, &mut registration.output, result)
            }),
            delivered: routine.delivered,
            runs: runs.all().rev().take(20).copied().collect(),
        };
        facts.allow_lateness(routine.stagger);
        // Many a scheduler skips what falls due during a run.
        if let Some((fire, ms)) = last_fire.zip(summary.duration_ms) {
            facts.skip_due_times_until(now.min(fire + (ms / 1000) as Seconds), &timetable);
        }
        if routine.catches_up && health.overdue_by.is_none() && self.context.home.is_trusted() {
            facts.postpone(
                clock::booted_at().filter(|boot| (registration.first_seen..=now).contains(boot)),
                &timetable,
            );
        }
        if limits.max_run.is_none() && limits.grace.is_some() {
            facts.end_run_by_second_due_time();
        }
        health.deadline = Deadline::of(&facts, grace, run_time).filter(|_| !routine.is_monitor());
        // It may have begun or ended since its scheduler was asked.
        let age = routine.listed_at.map_or(0, |at| (now - at).max(0));
        facts.allow_lateness(age);
        facts.max_run = facts.max_run.map(|most| most.saturating_add(age));
        facts
    }

    fn skill(&self, routine: &Routine) -> Option<String> {
        let known = |name: &str| {
            skill::is_valid(name)
                && (self.records.has(name)
                    || self.context.root.exists(format!("{}/{name}", root::SKILLS)))
        };
        // Nothing from a command line may be shown.
        let may_guess = routine.line.is_none() && !routine.is_registered;
        if routine.skill.is_some() || !may_guess {
            return routine.skill.clone();
        }
        skill::named_in(&routine.content, known)
    }

    fn record(&self, routine: &Routine) -> Option<Result<RunRecord, InputError>> {
        if routine.is_monitor() {
            let mut this_cycle = RunRecord::default();
            this_cycle.finish(RunOutcome::Ok, None, self.now);
            return Some(Ok(this_cycle));
        }
        let own = self.records.find(&routine.record_folders);
        if let Some(listed) = &routine.listed_runs {
            // With no record of its own, one is made from its runs.
            return own.map(|own| listed.last_failure().map_or(own, Ok));
        }
        match routine.last_run.as_deref() {
            // The scheduler knows of a failure that kept the job from reporting anything.
            Some(run)
                if own.is_none()
                    || run.last_run_status.is_some_and(|status| status != RunOutcome::Ok) =>
            {
                Some(Ok(run.clone()))
            }
            _ => own,
        }
    }

    fn summarise(
        &self,
        record: &RunRecord,
        before: &ExecutionRecord,
        fire: Option<Time>,
    ) -> ExecutionRecord {
        let success = record.last_successful_run_at.or(before.last_successful_run_at);
        let success = success.map(|time| time.min(self.now));
        ExecutionRecord {
            found: true,
            last_successful_run_at: success,
            last_run_status: record.last_run_status,
            last_run_error: record.last_run_error.clone().map(|error| self.quote(error)),
            lag_seconds: fire.zip(success).map(|(fire, success)| (fire - success).max(0)),
            pings: None,
            duration_ms: record.duration_ms,
        }
    }

    fn output(
        &self,
        record: &RunRecord,
        sizes: &mut Option<OutputSizes>,
        moment: impl Fn(Time) -> Moment,
    ) -> Output {
        let Some(path) = &record.output_path else { return Output::Unnamed };
        // A job that is running may have removed or emptied its output, so what was seen stands.
        if let Some(OutputSizes { modified, size, previous_size }) =
            sizes.filter(|_| record.running_since.is_some())
        {
            return Output::Found { modified: moment(modified), size, previous_size };
        }
        let found = self
            .context
            .root
            .metadata(root::resolve(path))
            .map(|(written, size)| (Time::from(written), size));
        match files::if_present(found) {
            Ok(Some((modified, size))) => {
                let unchanged = |seen: &OutputSizes| (seen.modified, seen.size) == (modified, size);
                let previous_size = sizes.and_then(|seen| {
                    if unchanged(&seen) || (seen.size, size) == (0, 0) {
                        seen.previous_size
                    } else {
                        Some(seen.size)
                    }
                });
                *sizes = Some(OutputSizes { modified, size, previous_size });
                Output::Found { modified: moment(modified), size, previous_size }
            }
            Ok(None) => {
                *sizes = None;
                Output::Missing
            }
            Err(error) => Output::Unreadable(error.kind().to_string()),
        }
    }

    fn quote(&self, outside: Unscrubbed) -> String {
        words::line(&self.context.secrets.scrub(outside), 150)
    }
}

/// Where the scheduler is silent, the job's own word is all there is, and is remembered.
fn last_fire(
    routine: &Routine,
    record: Option<&RunRecord>,
    remembered: Option<Time>,
) -> Option<Time> {
    let reported = match routine.reports {
        Reports::Nothing if routine.fires_are_ends => {
            let signs =
                record.map(|record| [record.last_sign_of_life(), record.last_successful_run_at]);
            signs.into_iter().flatten().flatten().chain(remembered).max()
        }
        Reports::Nothing => record.and_then(RunRecord::last_sign_of_life).max(remembered),
        Reports::Fires | Reports::Outcomes => record.and_then(|record| record.last_fired_at),
    };
    // Such a scheduler tells only of recent fires.
    let forgets = routine.log.is_some() || routine.listed_runs.is_some();
    routine.last_fired.max(reported).max(remembered.filter(|_| forgets))
}

/// A one-off whose time had passed when it was first seen has still been missed.
fn watched_since(routine: &Routine, registration: &Registration) -> Time {
    let since = registration.restarted_at.unwrap_or(registration.first_seen);
    routine.one_off().map_or(since, |at| since.min(at - HOUR))
}

/// What starts at boot is meant to go on running.
fn max_run(timetable: &Timetable, run_time: Option<Allowance>) -> Option<Seconds> {
    match timetable.schedule {
        Schedule::AtBoot => Some(Seconds::MAX),
        _ => run_time.map(Allowance::seconds),
    }
}
