//! Routine checks: rules over the facts that the host gathered about each routine.
//!
//! ```
//! use probehost_sdk::About;
//! use probehost_sdk::routine::{Finding, Output, Routine, RoutineCheck};
//!
//! struct EmptyOutput;
//!
//! impl RoutineCheck for EmptyOutput {
//!     const ABOUT: About = About::new("empty-output", "Empty output", "1.0.0");
//!
//!     fn check(routine: &Routine) -> Vec<Finding> {
//!         match &routine.output {
//!             Output::Found(file) if file.size == 0 => {
//!                 vec![Finding::degraded("empty", "Its output file is empty.")]
//!             }
//!             _ => Vec::new(),
//!         }
//!     }
//! }
//!
//! probehost_sdk::export_routine_check!(EmptyOutput);
//! ```

use crate::About;
pub use crate::glue::routine::probehost::probe::routine_facts::{
    ExecutionRecord, File, Finding, Moment, Outcome, Output, Routine, Run, Severity,
};

/// A routine check. Export it with [`export_routine_check!`](crate::export_routine_check).
pub trait RoutineCheck {
    /// Who the check is.
    const ABOUT: About;

    /// What is wrong with one routine, most important first.
    fn check(routine: &Routine) -> Vec<Finding>;
}

/// One of a routine's latest runs. Times are in seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RecentRun {
    /// `None` for a job that reports only its end.
    pub started_at: Option<i64>,
    /// `None` unless it has been seen to end.
    pub ended_at: Option<i64>,
    /// `None` while it is running.
    pub outcome: Option<Outcome>,
    /// Where the job reported one.
    pub exit_code: Option<u64>,
    /// Where it is known.
    pub duration_ms: Option<u64>,
}

impl Routine {
    /// Its last 20 runs, newest first.
    pub fn recent_runs(&self) -> Vec<RecentRun> {
        let extra: crate::Value = serde_json::from_str(&self.extra).unwrap_or_default();
        let read = |run: &crate::Value| RecentRun {
            started_at: run["startedAt"].as_i64(),
            ended_at: run["endedAt"].as_i64(),
            outcome: run["outcome"].as_str().map(|outcome| match outcome {
                "ok" => Outcome::Ok,
                "partial" => Outcome::Partial,
                _ => Outcome::Failed,
            }),
            exit_code: run["exitCode"].as_u64(),
            duration_ms: run["durationMs"].as_u64(),
        };
        extra["runs"].as_array().into_iter().flatten().map(read).collect()
    }
}

impl Finding {
    /// The routine has stopped working.
    pub fn broken(cause: &str, observation: impl Into<String>) -> Self {
        Self::new(Severity::Broken, cause, observation.into())
    }

    /// The routine is late, or its last run went wrong.
    pub fn degraded(cause: &str, observation: impl Into<String>) -> Self {
        Self::new(Severity::Degraded, cause, observation.into())
    }

    /// There is no evidence either way.
    pub fn unverifiable(cause: &str, observation: impl Into<String>) -> Self {
        Self::new(Severity::Unverifiable, cause, observation.into())
    }

    /// Something worth saying about a healthy routine.
    pub fn note(observation: impl Into<String>) -> Self {
        Self::new(Severity::Note, "", observation.into())
    }

    /// Sets what to do about it.
    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    fn new(severity: Severity, cause: &str, observation: String) -> Self {
        Self { severity, cause: cause.into(), observation, remedy: String::new(), missed: None }
    }
}
