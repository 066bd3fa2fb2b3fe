//! What a request says about when, and the cron expression that means exactly that. Pure.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub(super) const USUAL_HOUR: u32 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Period {
    Minutes(u32),
    Hours(u32),
    Day,
    Week,
    Month,
    Quarter,
    /// In this month.
    Year(u32),
}

/// All that a text says about when.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct When {
    /// It says that something repeats, as "every Monday" does and "on Monday" does not.
    pub(super) repeats: bool,
    /// Only an adjective says so, as in "a weekly digest".
    pub(super) adjective: bool,
    /// Only a plural or a run of days says so, as in "on weekends", which a topic may hold too.
    #[serde(skip)]
    pub(super) is_implied: bool,
    /// It says something that cron cannot hold, or that has two readings.
    pub(super) unclear: bool,
    pub zone: Option<String>,
    pub(super) period: Option<Period>,
    pub(super) weekdays: BTreeSet<u32>,
    pub(super) dates: BTreeSet<u32>,
    /// Hour, minute, and whether the half of the day is settled.
    pub(super) clocks: Vec<(u32, u32, bool)>,
    /// The usual hour of each part of the day that is named.
    pub(super) parts: BTreeSet<u32>,
    pub(super) times_a_day: Option<usize>,
    /// On how many days of the week or month it says that it happens.
    pub(super) day_count: Option<usize>,
    /// For a schedule of hours: how far past each, and the first and the last.
    pub(super) minute: Option<u32>,
    pub(super) hours: Option<(u32, u32)>,
}

impl When {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn has_time(&self) -> bool {
        !(self.clocks.is_empty() && self.parts.is_empty())
    }

    pub(super) fn has_days(&self) -> bool {
        !(self.weekdays.is_empty() && self.dates.is_empty())
    }

    /// Adds what a later sentence says. What that leaves out stays.
    pub(super) fn amend(&mut self, later: Self) {
        if self.unclear || later.period.is_some() || later.has_days() {
            (self.period, self.weekdays, self.dates) =
                (later.period, later.weekdays.clone(), later.dates.clone());
            (self.times_a_day, self.day_count) = (later.times_a_day, later.day_count);
            (self.minute, self.hours) = (later.minute, later.hours);
        }
        if later.has_time()
            || self.unclear
            || matches!(later.period, Some(Period::Minutes(_) | Period::Hours(_)))
        {
            (self.clocks, self.parts) = (later.clocks, later.parts);
        }
        (self.repeats, self.unclear) = (self.repeats || later.repeats, later.unclear);
        self.zone = later.zone.or(self.zone.take());
    }

    pub fn cron(&self) -> Option<String> {
        let list =
            |numbers: &BTreeSet<u32>| Vec::from_iter(numbers.iter().map(u32::to_string)).join(",");
        let weekdays = match list(&self.weekdays).as_str() {
            "" | "0,1,2,3,4,5,6" => "*".into(),
            "1,2,3,4,5" => "1-5".into(),
            days => days.to_owned(),
        };
        let dates = if self.dates.is_empty() { "1".into() } else { list(&self.dates) };
        let days = match (self.period, self.weekdays.is_empty(), self.dates.is_empty()) {
            _ if self.unclear
                || self.day_count.is_some_and(|n| n != self.weekdays.len() + self.dates.len()) =>
            {
                return None;
            }
            (Some(Period::Year(month)), true, false) => format!("{dates} {month} *"),
            (Some(Period::Month), true, _) | (None, true, false) => format!("{dates} * *"),
            (Some(Period::Quarter), true, _) => format!("{dates} 1,4,7,10 *"),
            (Some(Period::Month | Period::Quarter | Period::Year(_)), ..)
            | (_, _, false)
            | (None, true, true) => {
                return None;
            }
            (Some(Period::Week), true, _) => "* * 1".into(),
            _ => format!("* * {weekdays}"),
        };
        let times = match self.period {
            Some(Period::Minutes(_) | Period::Hours(_)) if self.has_time() => return None,
            Some(Period::Hours(step)) => {
                let every = if step == 1 { String::new() } else { format!("/{step}") };
                let hours = match self.hours {
                    Some((first, last)) => format!("{first}-{last}"),
                    None if 24 % step == 0 => "*".into(),
                    None => return None,
                };
                format!("{} {hours}{every}", self.minute.unwrap_or(0))
            }
            _ if self.minute.is_some() || self.hours.is_some() => return None,
            Some(Period::Minutes(1)) => "* *".into(),
            Some(Period::Minutes(step)) if 60 % step == 0 => format!("*/{step} *"),
            Some(Period::Minutes(_)) => return None,
            _ => {
                let times = self.times()?;
                let (hours, minutes): (BTreeSet<_>, BTreeSet<_>) = times.iter().copied().unzip();
                let exact = hours.len() * minutes.len() == times.len()
                    && self.times_a_day.is_none_or(|n| n == times.len());
                if !exact {
                    return None;
                }
                format!("{} {}", list(&minutes), list(&hours))
            }
        };
        Some(format!("{times} {days}"))
    }

    fn times(&self) -> Option<BTreeSet<(u32, u32)>> {
        let on_the_clock = |&(hour, minute, settled): &(u32, u32, bool)| {
            let hour = match (Vec::from_iter(self.parts.iter().copied()).as_slice(), hour) {
                _ if settled => hour,
                ([USUAL_HOUR], ..12) | ([], 7..) | ([14], 12) => hour,
                ([21], 12) => 0,
                ([21], ..5) => hour,
                ([_] | [], ..12) => hour + 12,
                _ => return None,
            };
            Some((hour, minute))
        };
        match (self.clocks.is_empty(), self.parts.is_empty()) {
            (true, true) => Some([(USUAL_HOUR, 0)].into()),
            (true, false) => Some(self.parts.iter().map(|&hour| (hour, 0)).collect()),
            (false, _) if self.clocks.len() < self.parts.len() => None,
            (false, _) => self.clocks.iter().map(on_the_clock).collect(),
        }
    }
}
