//! Days that are named by their place in the month: `L`, `15W`, `LW`, `5L` and `1#2`.

use std::fmt;

use chrono::{Datelike, NaiveDate, Weekday};

use super::cron::WEEKDAYS;

const ORDINALS: [&str; 5] = ["first", "second", "third", "fourth", "fifth"];

/// Weekdays are numbered from Sunday, which is 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RelativeDay {
    /// 1 is the month's last day.
    FromEnd(u32),
    /// Monday to Friday, nearest to this day and in its month.
    WorkdayNear(u32),
    LastWorkday,
    Last {
        weekday: u32,
    },
    Nth {
        weekday: u32,
        week: u32,
    },
}

impl RelativeDay {
    /// A term of the field for the day of the month, in lower case.
    pub(super) fn of_month(term: &str) -> Option<Self> {
        match term {
            "l" => Some(Self::FromEnd(1)),
            "lw" => Some(Self::LastWorkday),
            _ => {
                let day = term.strip_suffix('w')?.parse().ok()?;
                (1..=31).contains(&day).then_some(Self::WorkdayNear(day))
            }
        }
    }

    /// A term of the field for the day of the week, in lower case.
    pub(super) fn of_week(term: &str) -> Option<Self> {
        if let Some((name, week)) = term.split_once('#') {
            let week = week.parse().ok().filter(|week| (1..=5).contains(week))?;
            return Some(Self::Nth { weekday: weekday(name)?, week });
        }
        let name = term.strip_suffix('l').or_else(|| term.strip_prefix('l'))?;
        Some(Self::Last { weekday: weekday(name)? })
    }

    pub(super) fn falls_on(self, date: NaiveDate) -> bool {
        let (day, last) = (date.day(), u32::from(date.num_days_in_month()));
        let today = date.weekday().num_days_from_sunday();
        match self {
            Self::FromEnd(count) => day + count == last + 1,
            Self::WorkdayNear(target) => workday_near(date, target) == Some(day),
            Self::LastWorkday => workday_near(date, last) == Some(day),
            Self::Last { weekday } => today == weekday && day + 7 > last,
            Self::Nth { weekday, week } => today == weekday && day.div_ceil(7) == week,
        }
    }
}

fn weekday(text: &str) -> Option<u32> {
    let named = (0..).zip(WEEKDAYS).find(|(_, name)| name[..3].eq_ignore_ascii_case(text));
    let number = named.map(|(number, _)| number).or_else(|| text.parse().ok())?;
    (number <= 7).then_some(number % 7)
}

fn workday_near(month: NaiveDate, day: u32) -> Option<u32> {
    let is_last = day == u32::from(month.num_days_in_month());
    Some(match month.with_day(day)?.weekday() {
        Weekday::Sat if day == 1 => 3,
        Weekday::Sat => day - 1,
        Weekday::Sun if is_last => day - 2,
        Weekday::Sun => day + 1,
        _ => day,
    })
}

impl fmt::Display for RelativeDay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::FromEnd(1) => write!(f, "the last day"),
            Self::FromEnd(count) => write!(f, "day {count} from the end"),
            Self::WorkdayNear(day) => write!(f, "the weekday nearest to day {day}"),
            Self::LastWorkday => write!(f, "the last weekday"),
            Self::Last { weekday } => write!(f, "the last {}", WEEKDAYS[weekday as usize]),
            Self::Nth { weekday, week } => {
                write!(f, "the {} {}", ORDINALS[week as usize - 1], WEEKDAYS[weekday as usize])
            }
        }
    }
}
