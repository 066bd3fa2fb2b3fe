//! A job's own account of how its last run went.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::scrub::Unscrubbed;
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunOutcome {
    Ok,
    Failed,
    Partial,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct RunRecord {
    pub last_successful_run_at: Option<Time>,
    pub last_run_status: Option<RunOutcome>,
    #[serde(skip)]
    pub last_run_error: Option<Unscrubbed>,
    /// When the last run began, where `host exec` or `host record` saw it.
    pub last_fired_at: Option<Time>,
    pub running_since: Option<Time>,
    /// The `rid` of the ping that started the last run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    pub duration_ms: Option<u64>,
    pub output_path: Option<PathBuf>,
    /// When the file was written.
    #[serde(skip)]
    pub written_at: Option<Time>,
}

impl RunRecord {
    pub fn start(&mut self, at: Time) {
        (self.last_fired_at, self.running_since) = (Some(at), Some(at));
    }

    pub fn finish(&mut self, outcome: RunOutcome, error: Option<Unscrubbed>, at: Time) {
        (self.last_run_status, self.last_run_error, self.running_since) =
            (Some(outcome), error, None);
        if outcome == RunOutcome::Ok {
            self.last_successful_run_at = Some(at);
        }
    }

    /// The latest time at which it shows the job to have been running.
    pub fn last_sign_of_life(&self) -> Option<Time> {
        let undated_failure =
            self.last_run_status != Some(RunOutcome::Ok) && self.last_fired_at.is_none();
        self.last_fired_at
            .or(self.written_at.filter(|_| undated_failure))
            .or(self.last_successful_run_at)
    }
}
