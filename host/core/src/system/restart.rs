//! Whether a process is restarted, and after how long. Pure: what was seen and `now` in.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::{HOUR, MINUTE, Seconds, Time};

pub const MOST_ATTEMPTS: usize = 3;
/// How often a process that was given up on is tried once more.
pub const TRIAL_EVERY: Seconds = 6 * HOUR;

#[derive(Clone, Debug, PartialEq)]
pub struct RestartPolicy {
    /// The wait before each attempt. The last serves for any that follow.
    pub backoff: Vec<Duration>,
    /// How long a process has to show that it works.
    pub verify: Duration,
    /// How long it must last for its start to count.
    pub settle: Duration,
    /// How long it must last for its failures to be forgotten.
    pub stable: Seconds,
}

impl Default for RestartPolicy {
    fn default() -> Self {
        Self {
            backoff: [5, 10, 20].map(Duration::from_secs).into(),
            verify: Duration::from_secs(30),
            settle: Duration::from_secs(2),
            stable: 10 * MINUTE,
        }
    }
}

impl RestartPolicy {
    /// Before the attempt that follows `made` others.
    pub fn wait(&self, made: usize) -> Duration {
        self.backoff.get(made).or(self.backoff.last()).copied().unwrap_or_default()
    }
}

/// What is remembered of one process, across our own restarts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Supervision<Identity> {
    /// Of the copy that was last seen.
    pub identity: Option<Identity>,
    /// Since it was last stable.
    pub attempts: usize,
    pub started_at: Option<Time>,
    /// It has been seen to work, so its being down is an incident.
    pub has_run: bool,
    pub down_since: Option<Time>,
    /// Why it was last found down, or did not come up.
    pub trouble: String,
    pub escalated: bool,
    /// It was given up on, and has been started once more. It stays `escalated` until it lasts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub on_trial: bool,
    /// A fingerprint of how it is started. A change deserves fresh attempts.
    pub recipe: String,
    /// Its copy was started before that changed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_outdated: bool,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Start {
        after: Duration,
    },
    Escalate,
    /// It has been given up on.
    Leave,
}

impl<Identity> Supervision<Identity> {
    pub fn seen_working(&mut self, restarts: &RestartPolicy, now: Time) {
        let started = self.started_at.map_or(now, |at| at.min(now));
        if self.on_trial && now - started < restarts.stable {
            (self.started_at, self.down_since) = (Some(started), None);
            return;
        }
        self.on_trial = false;
        // Its very first start was no recovery, and one that someone made by hand starts afresh.
        if !self.has_run || self.escalated || now - started >= restarts.stable {
            self.attempts = 0;
        }
        (self.started_at, self.has_run, self.escalated, self.down_since) =
            (Some(started), true, false, None);
    }

    pub fn seen_down(&mut self, restarts: &RestartPolicy, now: Time) -> Step {
        self.down_since.get_or_insert(now);
        // A clock that was put back must not put off the next trial.
        let started = self.started_at.map_or(now, |at| at.min(now));
        self.started_at = Some(started);
        match self.attempts {
            _ if self.escalated && now - started >= TRIAL_EVERY => {
                self.on_trial = true;
                Step::Start { after: Duration::ZERO }
            }
            _ if self.escalated => {
                self.on_trial = false;
                Step::Leave
            }
            MOST_ATTEMPTS.. => {
                self.escalated = true;
                Step::Escalate
            }
            0 if !self.has_run => Step::Start { after: Duration::ZERO },
            made => Step::Start { after: restarts.wait(made) },
        }
    }

    pub fn attempted(&mut self, now: Time) {
        (self.attempts, self.started_at) = (self.attempts + 1, Some(now));
        self.is_outdated = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The waits before each restart of a process that works for `lasts` seconds each time.
    fn restarts(lasts: Seconds) -> Vec<u64> {
        let (restarts, mut memory, mut now, mut waits) =
            (RestartPolicy::default(), Supervision::<()>::default(), Time::default(), Vec::new());
        memory.seen_working(&restarts, now);
        while waits.len() < 5
            && let Step::Start { after } = memory.seen_down(&restarts, now)
        {
            waits.push(after.as_secs());
            memory.attempted(now);
            now = now + lasts;
            memory.seen_working(&restarts, now);
        }
        waits
    }

    #[test]
    fn a_process_that_keeps_dying_gets_three_restarts_and_a_stable_one_starts_afresh() {
        assert_eq!(restarts(599), [5, 10, 20]);
        assert_eq!(restarts(600), [5; 5]);
    }
}
