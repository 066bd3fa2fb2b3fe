//! Times that are named field by field, as cron and systemd do, and the search for the next one.

use chrono::{
    Datelike, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Timelike,
};
use chrono_tz::Tz;

use super::ScheduleError;
use super::dialect::ClockChange;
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

impl FromIterator<u32> for Set {
    fn from_iter<I: IntoIterator<Item = u32>>(numbers: I) -> Self {
        Self(numbers.into_iter().fold(0, |bits, number| bits | 1 << number))
    }
}

impl Set {
    pub(super) const EMPTY: Self = Self(0);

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
    /// In order. Empty for every year.
    pub(super) years: Vec<u32>,
    /// Sunday is 0.
    pub(super) weekdays: Set,
    /// What each day field names beside its numbers.
    pub(super) relative_days: Vec<RelativeDay>,
    pub(super) relative_weekdays: Vec<RelativeDay>,
    /// A day need match only one of the two day fields.
    pub(super) either_day: bool,
    pub(super) clock_change: ClockChange,
}

impl Cron {
    pub(super) fn unless_never(self) -> Result<Self, ScheduleError> {
        // These years hold each of the 14 calendars.
        let first = NaiveDate::from_ymd_opt(2000, 1, 1).unwrap_or_default();
        let mut dates = first.iter_days().take_while(|date| date.year() < 2028);
        if dates.any(|date| self.runs_on(date)) { Ok(self) } else { Err(ScheduleError::NeverFires) }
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
        let goes_back = soon < now && self.clock_change == ClockChange::Follow;
        let repeated = goes_back.then(|| first_from(soon)).flatten();
        first_from(now).into_iter().chain(repeated).min()
    }

    /// When the job runs for a wall time, which a clock change may skip or repeat.
    fn instants(&self, wall: NaiveDateTime, zone: Tz) -> [Option<Time>; 2] {
        let local = zone.from_local_datetime(&wall);
        let times = match self.clock_change {
            ClockChange::Shift => {
                let after_the_gap = || chrono_tz::GapInfo::new(&wall, &zone)?.end;
                [local.earliest().or_else(after_the_gap), None]
            }
            ClockChange::Follow | ClockChange::Skip => [local.earliest(), local.latest()],
        };
        times.map(|time| time.map(|time| time.to_utc().into()))
    }

    fn next_wall(&self, after: NaiveDateTime) -> Option<NaiveDateTime> {
        let start = after + TimeDelta::seconds(1);
        let last_named = self.years.last().map(|&year| year.cast_signed());
        let last_year = last_named.unwrap_or(start.year() + SEARCH_YEARS).min(9998);
        let is_in_its_years = |date: NaiveDate| {
            self.years.is_empty() || self.years.binary_search(&date.year().cast_unsigned()).is_ok()
        };
        let dates = start.date().iter_days().take_while(|date| date.year() <= last_year);
        dates.filter(|&date| self.runs_on(date) && is_in_its_years(date)).find_map(|date| {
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
