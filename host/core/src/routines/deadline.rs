//! When a routine will count as late or stuck, from its limits or else from its habits. Pure.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::recent::REMEMBERED;
use super::{Execution, Facts, RecentRuns, RunLimits};
use crate::schedule::{Moment, Timetable};
use crate::time::{DAY, HOUR, Seconds, Time};
use crate::words;

/// How late a routine's runs have begun.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Punctuality {
    last_fire: Option<Time>,
    lateness: Vec<Seconds>,
}

impl Punctuality {
    /// Only the first run after each due time says anything. Others were started by hand, and so
    /// perhaps was one that came long after a time that nobody was watching.
    pub fn note(&mut self, fire: Time, timetable: &Timetable, watched_since: Time) {
        if self.last_fire >= Some(fire) {
            return;
        }
        let before = self.last_fire.replace(fire);
        let timetable = timetable.clone().anchored(before.unwrap_or(fire));
        let Some(due) = timetable.due_for(fire) else { return };
        let is_first = before.is_none_or(|before| timetable.due_for(before) != Some(due));
        if is_first && (due >= watched_since || fire - due <= HOUR) {
            self.lateness.push((fire - due).max(0));
            self.lateness.drain(..self.lateness.len().saturating_sub(REMEMBERED));
        }
    }
}

/// A length of time that a routine is given, and where that comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    Set(Seconds),
    /// With the longest that was seen.
    Learned(Seconds, Seconds),
    Usual(Seconds),
}

impl Allowance {
    /// How long after its due time a run may begin.
    pub fn grace(set: Option<Seconds>, punctuality: &Punctuality, is_one_off: bool) -> Self {
        let latest = punctuality.lateness.iter().max().filter(|_| punctuality.lateness.len() >= 2);
        match (set, latest) {
            (Some(set), _) => Self::Set(set),
            (None, Some(&latest)) => Self::Learned(HOUR.max(2 * latest), latest),
            (None, None) => Self::Usual(if is_one_off { HOUR } else { DAY }),
        }
    }

    /// How long a run may take. `None` gives it until its next due time.
    pub fn run_time(limits: &RunLimits, runs: &RecentRuns) -> Option<Self> {
        let learned =
            |longest: Seconds| Self::Learned(HOUR.max(longest.saturating_mul(3)), longest);
        limits.max_run.or(limits.grace).map(Self::Set).or_else(|| runs.longest().map(learned))
    }

    pub fn seconds(self) -> Seconds {
        match self {
            Self::Set(seconds) | Self::Learned(seconds, _) | Self::Usual(seconds) => seconds,
        }
    }
}

/// When a run that began at `start` counts as stuck.
pub fn stuck_at(start: &Moment, max_run: Option<Seconds>) -> Time {
    max_run.map(|most| start.at + most).or(start.due_after[0]).unwrap_or(start.at + HOUR)
}

/// The first second in which a routine is in trouble, unless it is heard from first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Deadline {
    pub at: Time,
    /// Of the run that is going on. Otherwise it is for the next one to begin.
    #[serde(rename = "isForEnd")]
    pub is_for_end: bool,
    pub why: String,
}

impl Deadline {
    /// As the standard rules will read these facts.
    pub fn of(facts: &Facts, grace: Allowance, run_time: Option<Allowance>) -> Option<Self> {
        if let Execution::Found(run) = &facts.execution
            && let Some(start) = &run.running_since
        {
            return Self::for_end(start, facts.max_run, run_time);
        }
        let since = match (facts.last_fire, facts.tracking_added) {
            (Some(fire), _) if !facts.restarted || fire.at >= facts.watched_since.at => fire,
            (None, Some(added)) if !facts.reports_fires => added,
            (None, _) if !facts.reports_fires => return None,
            _ => facts.watched_since,
        };
        let [first, second] = since.due_after;
        let (first, allowed) = (first?, facts.grace?);
        let (due, at) = (first.readable(), first + allowed);
        if let Some(second) = second.filter(|&second| second < at) {
            let why = format!("it is due at {due}, and by then it is due again");
            return Some(Self { at: second + 1, is_for_end: false, why });
        }
        let source = match grace {
            Allowance::Set(_) => "as is set".into(),
            Allowance::Learned(_, latest) => {
                format!("since its recent runs were at most {} late", words::span(latest))
            }
            Allowance::Usual(_) => "until two of its scheduled runs have been seen".into(),
        };
        let why =
            format!("it is due at {due}, and has {} to begin, {source}", words::span(allowed));
        Some(Self { at: at + 1, is_for_end: false, why })
    }

    fn for_end(
        start: &Moment,
        max_run: Option<Seconds>,
        run_time: Option<Allowance>,
    ) -> Option<Self> {
        let allowed = match run_time {
            Some(Allowance::Learned(most, longest)) => {
                format!(
                    "{}, since its recent runs took at most {}",
                    words::span(most),
                    words::span(longest)
                )
            }
            Some(set) if max_run < Some(set.seconds()) => "until it has been due twice more".into(),
            Some(set) => format!("{}, as is set", words::span(set.seconds())),
            None if start.due_after[0].is_some() => {
                "until it is next due, while fewer than three runs have been timed".into()
            }
            None => "1 hour, while fewer than three runs have been timed".into(),
        };
        let why = format!("it started at {}, and has {allowed}", start.at.readable());
        let at = stuck_at(start, max_run) + 1;
        (at < Time::LATEST).then_some(Self { at, is_for_end: true, why })
    }
}

impl fmt::Display for Deadline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.at, self.why)
    }
}
