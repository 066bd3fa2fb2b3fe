//! What is added to the history, and keeping that in order when the clock is not. Pure.

use serde::{Deserialize, Serialize};

use crate::routines::KeptRun;
use crate::subject::{Status, SubjectId};
use crate::time::{DAY, Seconds, Time};

/// How many wait while nothing can be saved.
const MOST_UNSAVED_CHANGES: usize = 100_000;
const MOST_UNSAVED_RUNS: usize = 2000;
/// A clock that has been ahead for longer than this is taken to have been right.
const LONGEST_AHEAD: Seconds = 2 * DAY;

/// A subject's status became something else.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub subject: SubjectId,
    pub at: Time,
    pub status: Status,
    pub reason: Option<String>,
}

impl Change {
    pub const REMOVED: &str = "It was not being watched.";

    /// If the subject comes back, the time between is a gap in its history.
    pub fn removal(subject: SubjectId, at: Time) -> Self {
        Self { subject, at, status: Status::Paused, reason: Some(Self::REMOVED.into()) }
    }
}

/// What the next commit that succeeds adds to the history.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Unsaved {
    /// The clock was ahead, and has come back to this. Later changes are moved here.
    pub rewound_to: Option<Time>,
    /// Routines' old ids, each with its new one unless it has gone.
    pub moves: Vec<(String, Option<String>)>,
    pub changes: Vec<Change>,
    /// Each with its routine's id.
    pub runs: Vec<(String, KeptRun)>,
}

impl Unsaved {
    /// For after a commit has failed.
    pub fn drop_oldest(&mut self) {
        self.changes.drain(..self.changes.len().saturating_sub(MOST_UNSAVED_CHANGES));
        self.runs.drain(..self.runs.len().saturating_sub(MOST_UNSAVED_RUNS));
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HistoryClock {
    /// The latest time that anything was judged at. No change is stamped before it.
    pub(crate) latest: Option<Time>,
    /// The last time without cycles, which may only have been the clock jumping ahead.
    pub(crate) last_gap: Option<(Time, Time)>,
    /// The same, until a whole cycle has had the chance to tell of it.
    pub untold_gap: Option<(Time, Time)>,
    /// Follows the clock, but no faster than cycles come. History grows old by this one.
    steady: Option<Time>,
}

impl HistoryClock {
    pub(crate) fn stamp(&mut self, changes: Vec<Change>, unsaved: &mut Unsaved, now: Time) {
        let mut floor = self.latest.unwrap_or_default();
        if let Some((from, until)) = self.last_gap
            && (from..until).contains(&now)
            && floor - until <= LONGEST_AHEAD
        {
            (floor, self.last_gap, unsaved.rewound_to) = (now, None, Some(now));
            unsaved.changes.iter_mut().for_each(|change| change.at = change.at.min(now));
        }
        let stamped =
            changes.into_iter().map(|change| Change { at: change.at.max(floor), ..change });
        unsaved.changes.extend(stamped);
        self.latest = Some(floor.max(now));
    }

    /// Counts a whole cycle, and gives the time by which history may be forgotten.
    pub fn tick(&mut self, interval: Seconds, now: Time) -> Time {
        let before = self.steady.or(self.latest).unwrap_or(now);
        *self.steady.insert(before.max(now.min(before + 2 * interval)))
    }
}
