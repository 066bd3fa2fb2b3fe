//! A routine's latest runs: matching ends to starts, and counting failures. Pure.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::run::milliseconds_between;
use super::{KeptRun, ListedRuns, OUTPUT_KEPT, Run, RunLimits, RunOutcome, RunRecord, RunReport};
use crate::scrub::Redactor;
use crate::time::{MINUTE, Seconds, Time};
use crate::words;

/// Habits are learned from so many runs.
pub(super) const REMEMBERED: usize = 20;
const MOST_OPEN: usize = 100;
const NEVER_ENDED: &str = "it was never seen to end";
const VANISHED: &str = "its scheduler removed it before it was seen to end";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecentRuns {
    /// In the order of their latest reports.
    entries: Vec<Entry>,
    last_number: i64,
    failed_in_a_row: u32,
    /// Failures that came while the routine could not be judged.
    pub(super) untold: u32,
    /// The id of the last run that was read from a record, and not reported.
    last_inferred: Option<String>,
    /// The id of the run in a job's own record, while that record is known to be out of date.
    #[serde(skip_serializing_if = "Option::is_none")]
    superseded: Option<String>,
    /// The files of reports that have been taken in, and may still be there.
    pub files_taken: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Row", into = "Row")]
struct Entry {
    number: i64,
    id: Option<String>,
    run: Run,
}

/// An entry as it is stored. Every cycle reads twenty for each routine, so it has no field names.
type Row = (i64, Option<String>, [Option<i64>; 2], Option<RunOutcome>, Option<u8>, Option<u64>);

impl From<Entry> for Row {
    fn from(Entry { number, id, run }: Entry) -> Self {
        let times = [run.started_at, run.ended_at].map(|time| time.map(Time::epoch));
        (number, id, times, run.outcome, run.exit_code, run.duration_ms)
    }
}

impl From<Row> for Entry {
    fn from((number, id, times, outcome, exit_code, duration_ms): Row) -> Self {
        let [started_at, ended_at] = times.map(|time| time.map(Time::from_epoch));
        Self { number, id, run: Run { started_at, ended_at, outcome, exit_code, duration_ms } }
    }
}

/// What the reports since a routine was last judged come to.
#[derive(Debug, Default)]
pub struct RunNews {
    /// Each run that began or ended, as it now stands.
    pub runs: Vec<KeptRun>,
    /// Those that failed, and are to be told.
    pub failures: u32,
    /// Those that worked, after the last of those.
    pub successes: u32,
    /// Its last run failed, but too few have done so in a row.
    pub is_tolerated: bool,
    /// The checks find other things wrong with it than they did.
    pub has_other_findings: bool,
    /// When each failure that is to be told ended, and each success.
    pub(super) endings: Vec<(Time, RunOutcome)>,
}

impl RunNews {
    /// Its failures are kept in the history, and not told.
    pub fn excuse_failures(&mut self) {
        self.failures = 0;
        self.endings.clear();
    }
}

/// What reports are taken in with.
pub struct Intake<'a> {
    pub limits: &'a RunLimits,
    /// When a run that began at some time counts as stuck.
    pub stuck_at: &'a dyn Fn(Time) -> Time,
    /// The routine has been reported as stuck.
    pub was_stuck: bool,
    /// The ids of runs that are known to be going on, however long they have been.
    pub running: &'a [String],
    pub redactor: &'a Redactor,
    pub now: Time,
}

impl RecentRuns {
    /// That of its latest run, or 0.
    pub fn last_number(&self) -> i64 {
        self.last_number
    }
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Oldest first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Run> {
        self.entries.iter().map(|entry| &entry.run)
    }

    /// Notes whether a job's own record, whose run is `own`, is out of date. The host reports that run
    /// just before it replaces the record, and may be killed in between.
    pub fn note_superseded(&mut self, own: Option<&RunReport>, reports: &[RunReport]) -> bool {
        let is_reported = |own: &&RunReport| {
            own.id == self.superseded || reports.iter().any(|report| report.id == own.id)
        };
        self.superseded = own.filter(is_reported).and_then(|own| own.id.clone());
        self.superseded.is_some()
    }

    /// Takes in reports, oldest first, and then the run that the record shows if nobody reported it.
    pub fn take_in(
        &mut self,
        reports: Vec<RunReport>,
        inferred: Option<RunReport>,
        intake: &Intake<'_>,
    ) -> RunNews {
        let mut news = RunNews { failures: std::mem::take(&mut self.untold), ..RunNews::default() };
        for report in reports {
            self.take(report, intake, &mut news);
        }
        if let Some(report) = inferred.filter(|report| report.id != self.last_inferred) {
            self.last_inferred.clone_from(&report.id);
            // A scheduler tells of the same failure as the job did.
            let is_the_same = |run: &Run| run.has_failed() && run.time() >= report.run.time();
            let mut reported = self.entries.iter().filter(|entry| !entry.is_inferred());
            if !(report.run.has_failed() && reported.any(|entry| is_the_same(&entry.run))) {
                self.take(report, intake, &mut news);
            }
        }
        self.give_up_on_earlier(intake, &mut news);
        news.is_tolerated = (1..intake.limits.failures_needed()).contains(&self.failed_in_a_row);
        news
    }

    /// Takes in what is new among the runs that a scheduler lists each time it is asked.
    pub fn take_listed(&mut self, listed: &ListedRuns, intake: &Intake<'_>) -> RunNews {
        let remembered = || self.all().filter(|run| !run.is_open());
        // Runs that ended before these have been taken in, and forgotten.
        let horizon = remembered().filter_map(|run| run.ended_at).min();
        let horizon = horizon.filter(|_| remembered().count() >= REMEMBERED);
        let is_news = |report: &&RunReport| {
            match self.entries.iter().find(|entry| entry.id == report.id) {
                Some(_) if report.run.is_open() => false,
                Some(Entry { run, .. }) if run.is_open() => true,
                // It has been tried again.
                Some(Entry { run, .. }) => {
                    run.outcome != report.run.outcome && run.started_at == report.run.started_at
                }
                None => report.run.is_open() || report.run.ended_at > horizon,
            }
        };
        let mut reports = Vec::from_iter(listed.runs.iter().filter(is_news).cloned());

        let ends = listed.runs.iter().filter(|report| !report.run.has_failed());
        let success = ends.filter_map(|report| report.run.ended_at).max().max(listed.last_success);
        let has_vanished = |entry: &Entry| {
            entry.run.is_open() && listed.runs.iter().all(|report| report.id != entry.id)
        };
        // The scheduler may have tidied it away after it worked.
        self.entries.retain(|entry| !has_vanished(entry) || entry.run.started_at > success);
        reports.extend(self.entries.iter().filter(|entry| has_vanished(entry)).map(|entry| {
            let run = Run {
                started_at: entry.run.started_at,
                ..Run::ended(RunOutcome::Failed, intake.now)
            };
            RunReport { id: entry.id.clone(), run, error: Some(VANISHED.into()), output: None }
        }));

        reports.sort_by_key(|report| report.run.ended_at.or(report.run.started_at));
        let open = listed.runs.iter().filter(|report| report.run.is_open());
        let running = Vec::from_iter(open.filter_map(|report| report.id.clone()));
        let news = self.take_in(reports, None, &Intake { running: &running, ..*intake });
        self.entries.sort_by_key(|entry| (entry.run.is_open(), entry.run.ended_at));
        news
    }

    /// A record has room for one run, and knows nothing of the routine's limits. This makes one that
    /// the host wrote show the oldest run that is still going, and the last that ended.
    pub fn correct(&self, record: &mut RunRecord, news: &RunNews) {
        let reported = || self.entries.iter().filter(|entry| !entry.is_inferred());
        if reported().next().is_some() {
            // A job that keeps its own record may have begun again since it was last heard from.
            let last_heard = reported().filter_map(|entry| entry.run.ended_at).max();
            let own =
                record.running_since.filter(|&at| !record.is_reported && Some(at) > last_heard);
            let open = self.all().filter(|run| run.is_open());
            record.running_since = open.filter_map(|run| run.started_at).chain(own).min();
        }
        let successes = self.all().filter(|run| run.outcome == Some(RunOutcome::Ok));
        let last_success = successes.filter_map(|run| run.ended_at).max();
        record.last_successful_run_at = record.last_successful_run_at.max(last_success);
        if let Some(last) = reported().rfind(|entry| entry.run.ended_at.is_some()) {
            record.last_run_status = last.run.outcome;
            if let Some(fresh) = news.runs.iter().rfind(|kept| kept.number == last.number) {
                record.last_run_error = fresh.error.as_deref().map(Into::into);
            }
            record.last_run_error.take_if(|_| !last.run.has_failed());
        }
    }

    /// Puts the runs that ended in an older copy before these.
    pub(crate) fn inherit(&mut self, older: Self) {
        let is_lost = |entry: &Entry| {
            !entry.run.is_open()
                && self.entries.iter().all(|own| own.run != entry.run && own.number != entry.number)
        };
        let lost = Vec::from_iter(older.entries.into_iter().filter(is_lost));
        let excess = (lost.len() + self.entries.len()).saturating_sub(REMEMBERED);
        self.entries.splice(..0, lost.into_iter().skip(excess));
    }

    /// For when their ends may not have been recorded.
    pub fn forget_open_runs(&mut self) {
        self.entries.retain(|entry| !entry.run.is_open());
    }

    fn take(&mut self, report: RunReport, intake: &Intake<'_>, news: &mut RunNews) {
        let RunReport { id, mut run, error, output } = report;
        run.ended_at = run.ended_at.map(|at| at.min(intake.now));
        run.started_at = run.started_at.map(|at| at.min(intake.now));
        if run.has_failed() && run.exit_code.is_some_and(|code| intake.limits.allows_exit(code)) {
            run.outcome = Some(RunOutcome::Ok);
        }

        let mut entry = match self.position_of(id.as_deref(), &run) {
            Some(_) if run.is_open() => return,
            Some(position) => self.entries.remove(position),
            None => {
                // Starting from the time, no number is used twice even if this state is lost.
                self.last_number = (self.last_number + 1).max(1000 * intake.now.epoch());
                Entry { number: self.last_number, id, run: Run::default() }
            }
        };
        let before = entry.run;
        run.started_at = before.started_at.or(run.started_at);
        if let (None, Some(start), Some(end)) = (run.duration_ms, before.started_at, run.ended_at) {
            run.duration_ms = milliseconds_between(start, end);
        }
        // It was found to have been killed, which is news unless it has been reported as stuck.
        if before.is_open() && run.has_failed() && !intake.was_stuck {
            run.ended_at.get_or_insert(intake.now);
        }
        entry.run = run;

        if run.ended_at.is_some() && (before.is_open() || before.has_failed() != run.has_failed()) {
            self.count(&run, intake.limits, news);
        }
        let scrub = |text| intake.redactor.scrub(text);
        news.runs.push(KeptRun {
            number: entry.number,
            run,
            error: error.filter(|_| run.has_failed()).map(|error| words::line(&scrub(error), 300)),
            output: output.map(|output| words::tail(&scrub(output), OUTPUT_KEPT).into()),
        });
        self.entries.push(entry);
        self.forget_oldest();
    }

    /// The run that a report is about, if that is known already.
    fn position_of(&self, id: Option<&str>, run: &Run) -> Option<usize> {
        if id == Some(RunReport::AGAIN) {
            return self.entries.iter().rposition(|entry| entry.run.ended_at == run.ended_at);
        }
        let named = self.entries.iter().rposition(|entry| {
            let ends_it = entry.run.is_open() && !run.is_open();
            let is_again = entry.is_inferred()
                || (run.started_at.is_some() && run.started_at == entry.run.started_at);
            id.is_some() && id == entry.id.as_deref() && (ends_it || is_again)
        });
        if id.is_some_and(|id| !id.starts_with(RunRecord::INFERRED)) {
            return named;
        }
        let latest_open = self.entries.iter().rposition(|entry| entry.run.is_open());
        named.or(latest_open.filter(|&position| {
            let open = &self.entries[position];
            let since_its_start = run
                .ended_at
                .or(run.started_at)
                .zip(open.run.started_at)
                .map(|(at, start)| at - start);
            match run.is_open() {
                // A client that gets no answer sends its start again.
                true => open.id.is_none() && since_its_start < Some(MINUTE / 2),
                false => since_its_start >= Some(0),
            }
        }))
    }

    /// A run that was stuck when a good one began will not be heard of again.
    fn give_up_on_earlier(&mut self, intake: &Intake<'_>, news: &mut RunNews) {
        let good = news.runs.iter().filter(|kept| kept.run.outcome == Some(RunOutcome::Ok));
        let last_good = good.filter_map(|kept| kept.run.time()).max();
        for Entry { number, id, run } in self.entries.iter_mut().filter(|entry| entry.run.is_open())
        {
            let is_alive = id.as_ref().is_some_and(|id| intake.running.contains(id));
            if !is_alive && last_good.is_some() && run.started_at.map(intake.stuck_at) < last_good {
                run.outcome = Some(RunOutcome::Failed);
                news.failures +=
                    u32::from(!intake.was_stuck && intake.limits.failures_needed() == 1);
                let error = Some(NEVER_ENDED.into());
                news.runs.push(KeptRun { number: *number, run: *run, error, output: None });
            }
        }
    }

    fn count(&mut self, run: &Run, limits: &RunLimits, news: &mut RunNews) {
        if run.has_failed() {
            self.failed_in_a_row = self.failed_in_a_row.saturating_add(1);
            news.successes = 0;
            // Those that were tolerated are told with the one that is too many.
            news.failures += match self.failed_in_a_row.checked_sub(limits.failures_needed()) {
                None => return,
                Some(0) => self.failed_in_a_row,
                Some(_) => 1,
            };
        } else {
            self.failed_in_a_row = 0;
            news.successes += 1;
        }
        news.endings.extend(run.ended_at.zip(run.outcome));
    }

    fn forget_oldest(&mut self) {
        let positions = |is_open| {
            let all = self.entries.iter().enumerate();
            all.filter(move |(_, entry)| entry.run.is_open() == is_open)
                .map(|(position, _)| position)
        };
        let excess = if positions(false).count() > REMEMBERED {
            positions(false).next()
        } else if positions(true).count() > MOST_OPEN {
            // The very oldest is the one that shows the routine to be stuck.
            positions(true).nth(1)
        } else {
            None
        };
        if let Some(position) = excess {
            self.entries.remove(position);
        }
    }

    /// The longest of the good runs, once three are known.
    pub(super) fn longest(&self) -> Option<Seconds> {
        let good = self.all().filter(|run| !run.has_failed());
        let durations = Vec::from_iter(good.filter_map(|run| run.duration_ms));
        let longest = durations.iter().max().filter(|_| durations.len() >= 3)?;
        Seconds::try_from(longest.div_ceil(1000)).ok()
    }
}

impl Entry {
    fn is_inferred(&self) -> bool {
        self.id.as_ref().is_some_and(|id| id.starts_with(RunRecord::INFERRED))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn take_in(recent: &mut RecentRuns, reports: &[RunReport], needed: u32) -> RunNews {
        let intake = Intake {
            limits: &RunLimits { failed_runs_before_alert: Some(needed), ..RunLimits::default() },
            stuck_at: &|_| Time::LATEST,
            was_stuck: false,
            running: &[],
            redactor: &Redactor::default(),
            now: Time::from_epoch(1 << 31),
        };
        recent.take_in(reports.to_vec(), None, &intake)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 300, ..crate::testing::seeded() })]

        #[test]
        fn each_run_counts_once_however_runs_overlap_and_are_batched(
            runs in prop::collection::vec((0..10_000_i64, 1..3000_i64, any::<bool>()), 1..60),
            batch in 1..40_usize,
            needed in 1..4_u32,
        ) {
            let mut reports = Vec::new();
            for (n, &(start, length, is_good)) in runs.iter().enumerate() {
                let outcome = if is_good { RunOutcome::Ok } else { RunOutcome::Failed };
                let both = [Run::started(Time::from_epoch(start)), Run::ended(outcome, Time::from_epoch(start + length))];
                reports.extend(both.map(|run| RunReport { id: Some(n.to_string()), run, ..RunReport::default() }));
            }
            reports.sort_by_key(|report| report.run.time());

            let (mut recent, mut told, mut numbers) = (RecentRuns::default(), 0, BTreeSet::new());
            for some in reports.chunks(batch) {
                let news = take_in(&mut recent, some, needed);
                told += news.failures as usize;
                numbers.extend(news.runs.iter().map(|kept| kept.number));
                recent = serde_json::from_str(&serde_json::to_string(&recent).unwrap()).unwrap();
            }
            let outcomes = Vec::from_iter(reports.iter().filter_map(|report| report.run.outcome));
            let streaks = outcomes.split(|&outcome| outcome == RunOutcome::Ok).map(<[_]>::len);
            prop_assert_eq!(told, streaks.filter(|&length| length >= needed as usize).sum::<usize>());
            prop_assert_eq!(numbers.len(), runs.len());
            prop_assert!(recent.all().all(|run| run.duration_ms.is_some()));
        }
    }
}
