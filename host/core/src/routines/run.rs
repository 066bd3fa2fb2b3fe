//! One run of a routine: as it is reported, and as it is kept.

use serde::{Deserialize, Serialize};

use super::RunOutcome;
use crate::scrub::Unscrubbed;
use crate::size::KIB;
use crate::time::Time;

/// How much of the end of a run's output is kept.
pub const OUTPUT_KEPT: usize = 16 * KIB;

/// With no `outcome`, it has not been seen to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = RunTimes)]
#[serde(default, rename_all = "camelCase")]
pub struct Run {
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub outcome: Option<RunOutcome>,
    pub exit_code: Option<u8>,
    pub duration_ms: Option<u64>,
}

impl Run {
    pub fn started(at: Time) -> Self {
        Self { started_at: Some(at), ..Self::default() }
    }

    pub fn ended(outcome: RunOutcome, at: Time) -> Self {
        Self { ended_at: Some(at), outcome: Some(outcome), ..Self::default() }
    }

    pub fn between(start: Time, end: Time, outcome: RunOutcome) -> Self {
        let duration_ms = milliseconds_between(start, end);
        Self { started_at: Some(start), duration_ms, ..Self::ended(outcome, end) }
    }

    pub fn is_open(&self) -> bool {
        self.outcome.is_none()
    }

    pub fn has_failed(&self) -> bool {
        self.outcome.is_some_and(|outcome| outcome != RunOutcome::Ok)
    }

    /// When it began or, if nobody saw that, when it ended.
    pub fn time(&self) -> Option<Time> {
        self.started_at.or(self.ended_at)
    }
}

/// `None` if the end comes first.
pub(super) fn milliseconds_between(start: Time, end: Time) -> Option<u64> {
    u64::try_from(1000 * (end - start)).ok()
}

/// A run's start, its end, or both.
#[derive(Clone, Debug, Default)]
pub struct RunReport {
    /// Ties an end to its start. An end without one belongs to the latest run that is open.
    pub id: Option<String>,
    pub run: Run,
    pub error: Option<Unscrubbed>,
    pub output: Option<Unscrubbed>,
}

impl RunReport {
    /// The id of an end that takes the place of the last one.
    pub(super) const AGAIN: &str = "again";
}

/// A run in a routine's history.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KeptRun {
    /// Rises with each run of a routine, whatever the clock does.
    pub number: i64,
    #[serde(flatten)]
    pub run: Run,
    pub error: Option<String>,
    pub output: Option<String>,
}
