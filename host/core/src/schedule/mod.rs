//! When a routine is due. Pure.

mod calendar;
mod cron;
mod describe;
mod dialect;
mod fields;
mod relative;
#[cfg(test)]
mod tests;

use std::str::FromStr;

use chrono_tz::Tz;

use self::cron::Cron;
pub use self::dialect::Dialect;
use crate::time::{DAY, HOUR, MINUTE, Seconds, Time};

const MAX_LENGTH: usize = 500;

/// How much before a due time a run may be, and still count for it.
const EARLY: Seconds = MINUTE;

#[derive(Clone, Debug, PartialEq)]
pub enum Schedule {
    Cron(Cron),
    /// Without an anchor of its own, it counts from the routine's last fire.
    Every {
        seconds: Seconds,
        anchor: Option<Time>,
    },
    /// Two or more, any of which makes it due.
    Any(Vec<Timetable>),
    Once(Time),
    AtBoot,
    /// It has no due times that we know of, as when an event starts it.
    Untimed,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum ScheduleError {
    #[error(
        "is not a cron expression such as \"0 9 * * 1-5\", an interval such as \"every 15m\", or a time"
    )]
    Shape,
    #[error("is not valid in its {0} field")]
    Field(&'static str),
    #[error("never fires, because no month that it names has such a day")]
    NeverFires,
    #[error("has L, W or #, which its scheduler does not take")]
    RelativeDay,
}

impl FromStr for Schedule {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        Self::parse(text, Dialect::Common)
    }
}

impl Schedule {
    fn parse(text: &str, dialect: Dialect) -> Result<Self, ScheduleError> {
        let text = text.trim();
        let expression = match text.to_ascii_lowercase().as_str() {
            _ if text.len() > MAX_LENGTH => return Err(ScheduleError::Shape),
            "@reboot" => return Ok(Self::AtBoot),
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            lower => match interval(lower) {
                Some(seconds) => return Ok(Self::Every { seconds, anchor: None }),
                None => text,
            },
        };
        let cron = fields::parse(expression, dialect);
        cron.map(Self::Cron).or_else(|error| text.parse().map(Self::Once).map_err(|_| error))
    }
}

/// Such as `every 2 hours`, `@every 1h30m` or `45s`.
pub fn interval(text: &str) -> Option<Seconds> {
    let text = text.trim().to_ascii_lowercase();
    let mut rest = text.trim_start_matches('@').trim_start_matches("every").trim_start();
    let mut total: Seconds = 0;
    while !rest.is_empty() {
        let (count, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let after = after.trim_start();
        let (unit, after) =
            after.split_at(after.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(after.len()));
        let unit = match unit {
            "s" | "sec" | "secs" | "second" | "seconds" => 1,
            "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
            "h" | "hr" | "hrs" | "hour" | "hours" => HOUR,
            "d" | "day" | "days" => DAY,
            "w" | "week" | "weeks" => 7 * DAY,
            _ => return None,
        };
        let count: Seconds = if count.is_empty() { 1 } else { count.parse().ok()? };
        total = total.checked_add(count.checked_mul(unit)?)?;
        rest = after.trim_start();
    }
    (1..=3660 * DAY).contains(&total).then_some(total)
}

/// A schedule in its zone.
#[derive(Clone, Debug, PartialEq)]
pub struct Timetable {
    pub schedule: Schedule,
    pub zone: Tz,
}

/// A time, placed on a schedule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub at: Time,
    /// The next two due times that `at` does not count for.
    pub due_after: [Option<Time>; 2],
}

impl Timetable {
    /// `zone` is for a schedule that names none of its own.
    pub fn parse(text: &str, zone: Tz, dialect: Dialect) -> Result<Self, ScheduleError> {
        if dialect == Dialect::Systemd && text.len() <= MAX_LENGTH {
            let (cron, own) = calendar::parse(text)?;
            return Ok(Self { schedule: Schedule::Cron(cron), zone: own.unwrap_or(zone) });
        }
        Ok(Self { schedule: Schedule::parse(text, dialect)?, zone })
    }

    /// Due whenever any of these is.
    pub fn any(mut all: Vec<Self>) -> Self {
        match all.len() {
            0 => Self { schedule: Schedule::Untimed, zone: Tz::UTC },
            1 => all.remove(0),
            _ => Self { zone: all[0].zone, schedule: Schedule::Any(all) },
        }
    }

    /// Gives an interval that has no anchor this one.
    pub fn anchored(mut self, at: Time) -> Self {
        match &mut self.schedule {
            Schedule::Every { anchor, .. } => _ = anchor.get_or_insert(at),
            Schedule::Any(all) => *all = all.drain(..).map(|each| each.anchored(at)).collect(),
            _ => {}
        }
        self
    }

    pub fn next_after(&self, after: Time) -> Option<Time> {
        match self.schedule {
            Schedule::Cron(ref cron) => cron.next_after(after, self.zone),
            Schedule::Every { seconds, anchor } => {
                Some(after + (seconds - (after - anchor.unwrap_or(after)).rem_euclid(seconds)))
            }
            Schedule::Any(ref all) => all.iter().filter_map(|each| each.next_after(after)).min(),
            Schedule::Once(at) => (at > after).then_some(at),
            Schedule::AtBoot | Schedule::Untimed => None,
        }
    }

    /// Places a run. One that is a little early, by half the gap at most, counts for that due time.
    pub fn moment(&self, at: Time) -> Moment {
        let mut first = self.next_after(at);
        if let Some(due) = first.filter(|&due| due - at <= EARLY)
            && self.next_after(at + (at - due)) == first
        {
            first = self.next_after(due);
        }
        Moment { at, due_after: [first, first.and_then(|first| self.next_after(first))] }
    }

    /// The due time that a run counts for: the latest before it, or one that it is a little early for.
    pub fn due_for(&self, run: Time) -> Option<Time> {
        let next = self.moment(run).due_after[0].unwrap_or(Time::LATEST);
        let following = |time: Time| self.next_after(time).filter(|&due| due < next);
        // A schedule can only be read forwards, so the search starts ever further back.
        let earlier = (6..=25).find_map(|power| following(run - (1 << power)))?;
        let (mut due, mut too_late) = (earlier, next.min(run + EARLY));
        while due < too_late {
            let middle = due + (too_late - due) / 2;
            match following(middle) {
                Some(later) => due = later,
                None => too_late = middle,
            }
        }
        Some(due)
    }

    /// How many whole hours late (or, if negative, early) a run was, if that explains its time.
    pub fn hours_off(&self, run: Time) -> Option<i64> {
        let due_near =
            |time: Time| self.next_after(time - 5 * MINUTE).is_some_and(|due| due <= time + EARLY);
        let mut shifts = std::iter::once(0).chain((1..=12).flat_map(|hours| [hours, -hours]));
        let zoned = matches!(self.schedule, Schedule::Cron(_));
        shifts.find(|hours| !zoned || due_near(run - hours * HOUR)).filter(|&hours| hours != 0)
    }
}
