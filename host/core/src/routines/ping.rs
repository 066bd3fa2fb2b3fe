//! A ping from a job, and what it does to the job's record.

use serde::{Deserialize, Serialize};

use super::record::{RunOutcome, RunRecord};
use super::run::milliseconds_between;
use crate::routines::{Run, RunReport};
use crate::scrub::Unscrubbed;
use crate::time::{MINUTE, Seconds, Time};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Signal {
    Start,
    Log,
    Fail,
    Exit(u8),
    /// Its routine was removed, by a host that cannot see its record.
    Removed,
}

impl Signal {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Exit(1..))
    }
}

/// A ping that says the same as one that was refused this recently is taken for its retry.
const RETRIED_WITHIN: Seconds = 5 * MINUTE;

#[derive(Serialize, Deserialize)]
pub struct Ping {
    /// Unique, and later pings' sort after it.
    #[serde(default)]
    pub id: Option<String>,
    pub routine: String,
    pub signal: Signal,
    pub run: Option<String>,
    pub at: Time,
    /// It was stored long after it came, so it counts only if no later one has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_late: bool,
    /// Its sender was told to send it again, and may.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_refused: bool,
    #[serde(skip)]
    pub body: Option<Unscrubbed>,
}

/// A ping as it may be stored.
#[derive(Serialize, Deserialize)]
pub struct ScrubbedPing {
    #[serde(flatten)]
    pub ping: Ping,
    pub body: Option<String>,
}

impl Ping {
    pub fn new(routine: String, signal: Signal, at: Time, id: String) -> Self {
        Self {
            id: Some(id),
            routine,
            signal,
            run: None,
            at,
            is_late: false,
            was_refused: false,
            body: None,
        }
    }
    pub fn scrubbed(mut self, scrub: impl FnOnce(Unscrubbed) -> String) -> ScrubbedPing {
        let body = self.body.take().map(scrub);
        ScrubbedPing { ping: self, body }
    }

    /// Puts it in a record, and gives what it says of a run.
    pub fn apply(self, record: &mut RunRecord) -> Option<RunReport> {
        let Self { id, signal, run: run_id, at, body, was_refused, .. } = self;
        record.last_ping = id;
        let mut refused_at = None;
        if !matches!(signal, Signal::Log | Signal::Removed) {
            refused_at = std::mem::replace(&mut record.refused_at, was_refused.then_some(at))
                .filter(|&refused_at| at - refused_at <= RETRIED_WITHIN);
            record.pings = Some(record.pings.unwrap_or(0).saturating_add(1));
        }
        let (outcome, exit_code) = match signal {
            Signal::Log | Signal::Removed => return None,
            Signal::Start
                if refused_at.is_some()
                    && refused_at == record.running_since
                    && run_id == record.run_id =>
            {
                return None;
            }
            Signal::Start => {
                record.run_id.clone_from(&run_id);
                record.start(at);
                return Some(RunReport {
                    id: run_id,
                    run: Run::started(at),
                    error: None,
                    output: body,
                });
            }
            Signal::Exit(0) => (RunOutcome::Ok, Some(0)),
            Signal::Exit(status) => (RunOutcome::Failed, Some(status)),
            Signal::Fail => (RunOutcome::Failed, None),
        };
        let error =
            exit_code.filter(|&code| code != 0).map(|code| format!("exit status {code}").into());
        if let Some(refused_at) = refused_at
            && record.running_since != Some(refused_at)
            && record.last_run_status == Some(outcome)
        {
            let run = Run { exit_code, ..Run::ended(outcome, refused_at) };
            return Some(RunReport { id: Some(RunReport::AGAIN.into()), run, error, output: body });
        }
        let started = record.running_since;
        // The end of an earlier run does not end the one that started since.
        let another_run = run_id.is_some() && record.run_id.is_some() && run_id != record.run_id;
        record.finish(outcome, error.clone(), at);
        record.duration_ms = None;
        match started {
            Some(_) if another_run => record.running_since = started,
            Some(started) => record.duration_ms = milliseconds_between(started, at),
            None => record.last_fired_at = Some(at),
        }
        // An id on its end alone does not part it from a start that had none.
        let id = run_id.filter(|_| started.is_none() || record.run_id.is_some());
        // From inside `host exec`, that leaves the outcome to the ping.
        if id.is_none() && !another_run {
            record.run_id = None;
        }
        Some(RunReport {
            id,
            run: Run { exit_code, ..Run::ended(outcome, at) },
            error,
            output: body,
        })
    }
}
