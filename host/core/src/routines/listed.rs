//! What a scheduler, or its log, says of a routine's runs.

use serde::{Deserialize, Serialize};

use super::{RecentRuns, RunNews, RunOutcome, RunRecord, RunReport};
use crate::time::Time;

/// The runs that a scheduler still remembers. Each has an id, and they may be in any order.
#[derive(Clone, Debug, Default)]
pub struct ListedRuns {
    pub runs: Vec<RunReport>,
    /// Where it remembers this for longer than the run itself.
    pub last_success: Option<Time>,
}

/// A log in which each of a routine's fires would be, and the time that was read of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogSpan {
    pub log: String,
    pub from: Time,
    pub until: Time,
}

impl ListedRuns {
    pub fn last_start(&self) -> Option<Time> {
        self.runs.iter().filter_map(|report| report.run.time()).max()
    }

    /// The record of the run that ended last, if that failed.
    pub fn last_failure(&self) -> Option<RunRecord> {
        let last = self.runs.iter().max_by_key(|report| report.run.ended_at)?;
        last.run.has_failed().then(|| RunRecord {
            last_run_status: last.run.outcome,
            last_run_error: last.error.clone(),
            last_fired_at: last.run.time(),
            ..RunRecord::default()
        })
    }

    /// A routine's record, once these have been taken into its `runs`. Those remember what the
    /// scheduler has forgotten, and `error` is that of the record before.
    pub fn record(
        &self,
        runs: &RecentRuns,
        news: &RunNews,
        error: Option<&str>,
    ) -> Option<RunRecord> {
        let mut record = RunRecord {
            last_successful_run_at: self.last_success,
            last_run_status: self.last_success.map(|_| RunOutcome::Ok),
            last_run_error: error.map(Into::into),
            duration_ms: runs.all().rfind(|run| !run.is_open()).and_then(|run| run.duration_ms),
            ..RunRecord::default()
        };
        runs.correct(&mut record, news);
        (record.last_run_status.is_some() || record.running_since.is_some()).then_some(record)
    }
}

impl LogSpan {
    /// Whether no fire can have been lost between the two.
    pub fn follows(&self, earlier: &Self) -> bool {
        self.log == earlier.log && self.from <= earlier.until
    }
}
