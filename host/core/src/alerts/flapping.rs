//! A subject that keeps failing and recovering, which is one incident until it has settled. Pure.

use serde::{Deserialize, Serialize};

use super::AlertState;
use super::policy::Moment;
use super::reason::Reason;
use crate::time::{DAY, HOUR, Seconds, Time};

/// So many incidents within a day are flapping.
const TOO_MANY: usize = 3;
/// It has settled once it has been healthy for this long.
const SETTLED_AFTER: Seconds = 6 * HOUR;
/// If it has runs, so many must have worked too.
const SETTLED_AFTER_RUNS: u32 = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Flapping {
    /// How many times it has gone from healthy to failing.
    pub(super) spells: u32,
    /// It has failed since the last message.
    pub(super) has_news: bool,
    healthy_since: Option<Time>,
    good_runs: u32,
}

impl Flapping {
    pub(super) fn note_failing(&mut self) {
        if self.healthy_since.is_some() {
            self.spells += 1;
        }
        (self.healthy_since, self.good_runs, self.has_news) = (None, 0, true);
    }

    /// Gives why the incident stays open, unless it has settled.
    pub(super) fn note_healthy(&mut self, moment: Moment) -> Option<Reason> {
        if moment.failed_runs > 0 {
            self.note_failing();
        }
        let since = self.healthy_since.map_or(moment.now, |since| since.min(moment.now));
        self.healthy_since = Some(since);
        self.good_runs += moment.good_runs.unwrap_or(0);
        let until = since + SETTLED_AFTER;
        let runs =
            moment.good_runs.map_or(0, |_| SETTLED_AFTER_RUNS.saturating_sub(self.good_runs));
        (moment.now < until || runs > 0).then_some(Reason::Settling { until, runs })
    }
}

impl AlertState {
    pub(super) fn forget_old_starts(&mut self, now: Time) {
        self.incident_starts.retain(|&start| (now - start).abs() < DAY);
    }

    /// Counts an incident that begins now, and says whether it is one too many.
    pub(super) fn count_incident(&mut self, now: Time) -> Option<Flapping> {
        self.incident_starts.push(now);
        if self.incident_starts.len() < TOO_MANY {
            return None;
        }
        self.incident_starts.clear();
        Some(Flapping { spells: TOO_MANY as u32, ..Flapping::default() })
    }
}
