//! Cron expressions under Debian cron's rules.
//!
//! The `cron` crate reads the fields. The search for the next time is here, because that crate
//! numbers weekdays from 1, always ANDs the two day fields, and has no rule for clock changes.

use std::str::FromStr;

use chrono::{
    Datelike, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Timelike,
};
use chrono_tz::Tz;
use cron::TimeUnitSpec;

use super::ScheduleError;
use super::relative::RelativeDay;
use crate::time::{HOUR, Time};

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The 29th of February comes back to the same weekday within this many years.
const SEARCH_YEARS: i32 = 41;

/// A set of numbers below 64.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Set(u64);

impl Set {
    pub(super) const EMPTY: Self = Self(0);
    fn of(field: &impl TimeUnitSpec) -> Self {
        Self(field.iter().fold(0, |bits, number| bits | 1 << number))
    }

    fn has(self, number: u32) -> bool {
        self.0 >> number & 1 == 1
    }

    pub(super) fn from(self, least: u32) -> impl Iterator<Item = u32> {
        let first_from = move |least: u32| {
            let rest = self.0.checked_shr(least).filter(|&rest| rest != 0)?;
            Some(least + rest.trailing_zeros())
        };
        std::iter::successors(first_from(least), move |number| first_from(number + 1))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cron {
    pub(super) seconds: Set,
    pub(super) minutes: Set,
    pub(super) hours: Set,
    pub(super) days: Set,
    pub(super) months: Set,
    /// Sunday is 0.
    pub(super) weekdays: Set,
    /// What each day field names beside its numbers.
    pub(super) relative_days: Vec<RelativeDay>,
    pub(super) relative_weekdays: Vec<RelativeDay>,
    /// Neither day field starts with `*`, so a day need match only one of them.
    pub(super) either_day: bool,
    /// It names times of day, so it runs once at a clock change and is never skipped.
    fixed_time: bool,
}

impl FromStr for Cron {
    type Err = ScheduleError;

    fn from_str(expression: &str) -> Result<Self, ScheduleError> {
        let expression = expression.to_ascii_lowercase().replace('?', "*");
        let mut fields: Vec<_> = expression.split_whitespace().collect();
        if fields.len() == 5 {
            fields.insert(0, "0");
        }
        let [second, minute, hour, day, month, weekday] = fields[..] else {
            return Err(ScheduleError::Shape);
        };

        let (plain_days, relative_days) = take_relative(day, RelativeDay::of_month);
        let (plain_weekdays, relative_weekdays) = take_relative(weekday, RelativeDay::of_week);
        let dates = read([
            ("second", in_numbers(second, &[], 0, 59)),
            ("minute", in_numbers(minute, &[], 0, 59)),
            ("hour", in_numbers(hour, &[], 0, 23)),
            ("day of the month", in_numbers(plain_days.as_deref().unwrap_or("*"), &[], 1, 31)),
            ("month", in_numbers(month, &MONTHS, 1, 12)),
        ])?;
        let weekdays = plain_weekdays.as_deref().map_or(Ok(Set::EMPTY), weekdays)?;
        let cron = Self {
            seconds: Set::of(dates.seconds()),
            minutes: Set::of(dates.minutes()),
            hours: Set::of(dates.hours()),
            days: plain_days.map_or(Set::EMPTY, |_| Set::of(dates.days_of_month())),
            months: Set::of(dates.months()),
            weekdays,
            relative_days,
            relative_weekdays,
            either_day: !day.starts_with('*') && !weekday.starts_with('*'),
            fixed_time: !minute.starts_with('*') && !hour.starts_with('*'),
        };
        // These years hold each of the 14 calendars.
        let first = NaiveDate::from_ymd_opt(2000, 1, 1).unwrap_or_default();
        let mut dates = first.iter_days().take_while(|date| date.year() < 2028);
        match dates.any(|date| cron.runs_on(date)) {
            true => Ok(cron),
            false => Err(ScheduleError::NeverFires),
        }
    }
}

/// A day field's other terms, if it has any, and its relative days.
fn take_relative(
    field: &str,
    parse: fn(&str) -> Option<RelativeDay>,
) -> (Option<String>, Vec<RelativeDay>) {
    let plain: Vec<_> = field.split(',').filter(|term| parse(term).is_none()).collect();
    ((!plain.is_empty()).then(|| plain.join(",")), field.split(',').filter_map(parse).collect())
}

fn weekdays(field: &str) -> Result<Set, ScheduleError> {
    const NAME: &str = "day of the week";
    const ALL: u64 = 0x7f;
    if field == "*" {
        return Ok(Set(ALL));
    }
    // Read as seconds, where both 0 and 7 are allowed.
    let numbers = in_numbers(&field.replace("-sun", "-7"), &WEEKDAYS, 0, 7);
    match Set::of(read([(NAME, numbers)])?.seconds()) {
        Set(days @ ..256) => Ok(Set((days | days >> 7) & ALL)),
        _ => Err(ScheduleError::Field(NAME)),
    }
}

/// Has the crate read the first `N` of its six fields, and names the first that it refuses.
fn read<const N: usize>(
    fields: [(&'static str, String); N],
) -> Result<cron::Schedule, ScheduleError> {
    let first = |count: usize| {
        let given = fields[..count].iter().map(|(_, text)| text.as_str());
        let all: Vec<_> = given.chain(std::iter::repeat("*")).take(6).collect();
        cron::Schedule::from_str(&all.join(" "))
    };
    first(N).map_err(|_| {
        let wrong = (0..N).find(|&index| first(index + 1).is_err()).unwrap_or(0);
        ScheduleError::Field(fields[wrong].0)
    })
}

/// A field with names as numbers, and each step as a range that the crate accepts.
fn in_numbers(field: &str, names: &[&str], least: u32, most: u32) -> String {
    let names = if field.contains(char::is_alphabetic) { names } else { &[] };
    let numbered = names.iter().zip(least..).fold(field.to_owned(), |field, (name, number)| {
        let (name, number) = (name.to_ascii_lowercase(), number.to_string());
        field.replace(&name, &number).replace(&name[..3], &number)
    });
    let term = |term: &str| {
        let (range, step) =
            term.split_once('/').map_or((term, None), |(range, step)| (range, Some(step)));
        let (start, end) = match (range, step) {
            ("*", _) => (least.to_string(), most.to_string()),
            _ if let Some((start, end)) = range.split_once('-') => (start.into(), end.into()),
            (start, Some(_)) => (start.into(), most.to_string()),
            (single, None) => return single.into(),
        };
        match step {
            // As in `*/60`: cron takes the start, and the next step is out of range.
            Some(step) if step.parse().is_ok_and(|step: u32| step > most) => start,
            Some(step) => format!("{start}-{end}/{step}"),
            None => format!("{start}-{end}"),
        }
    };
    numbered.split(',').map(term).collect::<Vec<_>>().join(",")
}

impl Cron {
    pub(super) fn has_relative_days(&self) -> bool {
        !self.relative_days.is_empty() || !self.relative_weekdays.is_empty()
    }
    pub(super) fn next_after(&self, after: Time, zone: Tz) -> Option<Time> {
        let wall_clock = |offset_at: Time| {
            let offset = zone.offset_from_utc_datetime(&offset_at.utc().naive_utc()).fix();
            after.utc().naive_utc() + offset
        };
        let first_from = |start: NaiveDateTime| {
            let walls = std::iter::successors(self.next_wall(start), |&wall| self.next_wall(wall));
            walls.flat_map(|wall| self.instants(wall, zone)).flatten().find(|&time| time > after)
        };
        // If the clocks are about to go back, earlier wall times will come round again.
        let (now, soon) = (wall_clock(after), wall_clock(after + 3 * HOUR));
        let repeated = (soon < now && !self.fixed_time).then(|| first_from(soon)).flatten();
        first_from(now).into_iter().chain(repeated).min()
    }

    /// When the job runs for a wall time, which a clock change may skip or repeat.
    fn instants(&self, wall: NaiveDateTime, zone: Tz) -> [Option<Time>; 2] {
        let local = zone.from_local_datetime(&wall);
        let times = match self.fixed_time {
            true => {
                let after_the_gap = || chrono_tz::GapInfo::new(&wall, &zone)?.end;
                [local.earliest().or_else(after_the_gap), None]
            }
            false => [local.earliest(), local.latest()],
        };
        times.map(|time| time.map(|time| time.to_utc().into()))
    }

    fn next_wall(&self, after: NaiveDateTime) -> Option<NaiveDateTime> {
        let start = after + TimeDelta::seconds(1);
        let last_year = (start.year() + SEARCH_YEARS).min(9998);
        let dates = start.date().iter_days().take_while(|date| date.year() <= last_year);
        dates.filter(|&date| self.runs_on(date)).find_map(|date| {
            let earliest = if date == start.date() { start.time() } else { NaiveTime::MIN };
            Some(date.and_time(self.first_time_from(earliest)?))
        })
    }

    fn runs_on(&self, date: NaiveDate) -> bool {
        if !self.months.has(date.month()) {
            return false;
        }
        let any = |days: &[RelativeDay]| days.iter().any(|day| day.falls_on(date));
        let day = self.days.has(date.day()) || any(&self.relative_days);
        let weekday = self.weekdays.has(date.weekday().num_days_from_sunday())
            || any(&self.relative_weekdays);
        if self.either_day { day || weekday } else { day && weekday }
    }

    fn first_time_from(&self, earliest: NaiveTime) -> Option<NaiveTime> {
        self.hours.from(earliest.hour()).find_map(|hour| {
            let same_hour = hour == earliest.hour();
            self.minutes.from(if same_hour { earliest.minute() } else { 0 }).find_map(|minute| {
                let same_minute = same_hour && minute == earliest.minute();
                let second =
                    self.seconds.from(if same_minute { earliest.second() } else { 0 }).next()?;
                NaiveTime::from_hms_opt(hour, minute, second)
            })
        })
    }
}
