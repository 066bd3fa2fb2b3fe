//! A job's own account of how its last run went.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::names;
use crate::routines::{Run, RunReport};
use crate::scrub::Unscrubbed;
use crate::time::{Seconds, Time};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunOutcome {
    Ok,
    Failed,
    Partial,
}

impl RunOutcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Partial => "partial",
        }
    }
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
    /// The id of the last run that began: a ping's `rid`, or one that `host exec` made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    pub duration_ms: Option<u64>,
    pub output_path: Option<PathBuf>,
    /// The limits that `host exec` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_seconds: Option<Seconds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_run_seconds: Option<Seconds>,
    /// The last ping that went into it, so that none does twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_ping: Option<String>,
    /// When the last start or end came, if it was refused at the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_at: Option<Time>,
    /// How many starts and ends have been pinged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pings: Option<u64>,
    /// The host wrote it, and reported its runs one by one as well.
    #[serde(skip)]
    pub is_reported: bool,
    /// When the file was written.
    #[serde(skip)]
    pub written_at: Option<Time>,
}

impl RunRecord {
    /// Starts the id of a run that is known only from a record.
    pub(super) const INFERRED: &str = "~";

    /// Differs once anything but the host has changed what it says of a run.
    pub fn seal(&self) -> String {
        let times = [self.last_successful_run_at, self.last_fired_at, self.running_since];
        format!(
            "{:.8}",
            names::fingerprint(serde_json::json!([self.last_run_status, times]).to_string())
        )
    }

    /// The last run that ended, unless that was reported. `fired` is its scheduler's last fire.
    pub fn unreported_run(&self, fired: Option<Time>) -> Option<RunReport> {
        let outcome = self.last_run_status.filter(|_| !self.is_reported)?;
        let fire = self.last_fired_at.filter(|_| self.running_since.is_none());
        let (mark, end) = match outcome {
            RunOutcome::Ok => (self.last_successful_run_at?, self.last_successful_run_at?),
            // Nothing in it tells when the run before this one failed.
            _ if self.running_since.is_some() => return None,
            _ => {
                let mark = fire.or(self.written_at).or(fired)?;
                let took_ms = self.duration_ms.filter(|_| fire.is_some()).unwrap_or(0);
                (mark, mark + (took_ms / 1000) as Seconds)
            }
        };
        let started_at = fire.filter(|&fire| fire <= end);
        let between = started_at
            .filter(|&start| start < end)
            .map(|start| 1000 * (end - start).unsigned_abs());
        Some(RunReport {
            id: Some(format!("{}{}{}", Self::INFERRED, outcome as u8, mark.epoch())),
            run: Run {
                started_at,
                duration_ms: self.duration_ms.or(between),
                ..Run::ended(outcome, end)
            },
            error: self.last_run_error.clone(),
            output: None,
        })
    }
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
