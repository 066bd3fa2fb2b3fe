//! A ping from a job, and what it does to the job's record.

use serde::{Deserialize, Serialize};

use super::record::{RunOutcome, RunRecord};
use crate::scrub::Unscrubbed;
use crate::time::Time;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Signal {
    Start,
    Log,
    Fail,
    Exit(u8),
}

#[derive(Serialize, Deserialize)]
pub struct Ping {
    pub routine: String,
    pub signal: Signal,
    pub run: Option<String>,
    pub at: Time,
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
    pub fn scrubbed(mut self, scrub: impl FnOnce(Unscrubbed) -> String) -> ScrubbedPing {
        let body = self.body.take().map(scrub);
        ScrubbedPing { ping: self, body }
    }

    pub fn apply(self, record: &mut RunRecord) {
        let Self { signal, run, at, .. } = self;
        let (outcome, error) = match signal {
            Signal::Log => return,
            Signal::Start => {
                record.run_id = run;
                return record.start(at);
            }
            Signal::Exit(0) => (RunOutcome::Ok, None),
            Signal::Exit(status) => {
                (RunOutcome::Failed, Some(format!("exit status {status}").into()))
            }
            Signal::Fail => (RunOutcome::Failed, None),
        };
        let started = record.running_since;
        // The end of an earlier run does not end the one that started since.
        let another_run = run.is_some() && record.run_id.is_some() && run != record.run_id;
        record.finish(outcome, error, at);
        record.duration_ms = None;
        match started {
            Some(_) if another_run => record.running_since = started,
            Some(started) => record.duration_ms = u64::try_from(1000 * (at - started)).ok(),
            None => record.last_fired_at = Some(at),
        }
    }
}
