//! The alert rules for one subject, written apart from the host's code. Times are in minutes.

use crate::harness::{DAY, HOUR};

const SILENCE_LASTS: i64 = 24 * HOUR;
const UNKNOWN_FOR: i64 = 2 * HOUR;
const SETTLED_AFTER: i64 = 6 * HOUR;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Truth {
    #[default]
    Well,
    /// A rejected key, or a run that failed.
    Failing,
    /// A missing permission, or no record of any run.
    Ailing,
    /// A proxy answers in the vendor's place.
    Hidden,
}

/// What a routine's runs have done since the last cycle.
#[derive(Clone, Copy, Default)]
pub(super) struct Runs {
    pub(super) any_failed: bool,
    /// After the last that failed.
    pub(super) good: u32,
}

#[derive(Clone, Default)]
pub(super) struct Model {
    /// What is wrong, and when that was last said.
    incident: Option<(Truth, i64)>,
    flapping: Option<Flapping>,
    starts: Vec<i64>,
    hidden_since: Option<i64>,
    said_hidden: Option<i64>,
}

#[derive(Clone, Default)]
struct Flapping {
    told: Vec<Truth>,
    well_since: Option<i64>,
    good_runs: u32,
    has_failed_since_message: bool,
}

fn remind(last: &mut i64, now: i64) -> Option<&'static str> {
    let is_due = now - *last >= SILENCE_LASTS;
    is_due.then(|| *last = now).map(|()| "reminder")
}

impl Model {
    /// The kind of message that is due. `runs` is `None` for what is not a routine.
    pub(super) fn observe(
        &mut self,
        truth: Truth,
        runs: Option<Runs>,
        now: i64,
    ) -> Option<&'static str> {
        if truth == Truth::Hidden {
            let since = *self.hidden_since.get_or_insert(now);
            return match &mut self.said_hidden {
                Some(last) => remind(last, now),
                None if now - since < UNKNOWN_FOR => None,
                None => {
                    self.said_hidden = Some(now);
                    Some("notice")
                }
            };
        }
        self.hidden_since = None;
        let was_said_hidden = self.said_hidden.take().is_some();
        let any_failed = runs.is_some_and(|runs| runs.any_failed);
        match (self.incident, truth) {
            _ if self.flapping.is_some() => self.keep_flapping(truth, runs, now),
            (None, Truth::Well) if any_failed => self.begin(truth, runs, now),
            (incident, Truth::Well) => {
                self.incident = None;
                (incident.is_some() || was_said_hidden).then_some("restored")
            }
            (None, _) => self.begin(truth, runs, now),
            (Some((known, _)), _) if known == truth => remind(&mut self.incident.as_mut()?.1, now),
            (Some(_), _) => {
                self.incident = Some((truth, now));
                Some("first")
            }
        }
    }

    fn begin(&mut self, truth: Truth, runs: Option<Runs>, now: i64) -> Option<&'static str> {
        self.starts.retain(|start| now - start < DAY);
        self.starts.push(now);
        let (is_over, wrong) =
            (truth == Truth::Well, if truth == Truth::Well { Truth::Failing } else { truth });
        if self.starts.len() == 3 {
            self.starts.clear();
            let good_runs = runs.filter(|_| is_over).map_or(0, |runs| runs.good);
            self.flapping = Some(Flapping {
                told: vec![wrong],
                well_since: is_over.then_some(now),
                good_runs,
                ..Flapping::default()
            });
        } else if is_over {
            return Some("notice");
        }
        self.incident = Some((wrong, now));
        Some("first")
    }

    fn keep_flapping(
        &mut self,
        truth: Truth,
        runs: Option<Runs>,
        now: i64,
    ) -> Option<&'static str> {
        let (flapping, (_, last)) = (self.flapping.as_mut()?, self.incident.as_mut()?);
        if truth != Truth::Well || runs.is_some_and(|runs| runs.any_failed) {
            (flapping.well_since, flapping.good_runs, flapping.has_failed_since_message) =
                (None, 0, true);
        }
        if truth == Truth::Well {
            flapping.good_runs += runs.map_or(3, |runs| runs.good);
            if now - *flapping.well_since.get_or_insert(now) >= SETTLED_AFTER
                && flapping.good_runs >= 3
            {
                (self.incident, self.flapping) = (None, None);
                return Some("restored");
            }
        } else if !flapping.told.contains(&truth) {
            flapping.told.push(truth);
            (*last, flapping.has_failed_since_message) = (now, false);
            return Some("first");
        }
        let reminder = flapping.has_failed_since_message.then(|| remind(last, now)).flatten();
        flapping.has_failed_since_message &= reminder.is_none();
        reminder
    }
}
