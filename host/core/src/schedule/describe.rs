//! A schedule in words.

use std::fmt;

use super::cron::{Cron, MONTHS, Set, WEEKDAYS};
use super::{Schedule, Timetable};
use crate::time::{DAY, HOUR, MINUTE};
use crate::words;

impl fmt::Display for Timetable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schedule {
            Schedule::AtBoot => write!(f, "when the machine starts"),
            Schedule::Untimed => write!(f, "when its scheduler starts it"),
            Schedule::Once(at) => write!(f, "once, at {}", at.readable()),
            Schedule::Every { seconds, .. } => {
                let units = [(DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")];
                let (unit, noun) = units
                    .into_iter()
                    .find(|(unit, _)| seconds % unit == 0)
                    .unwrap_or((1, "second"));
                write!(f, "{}", every(seconds / unit, noun))
            }
            Schedule::Any(all) => {
                let each = Vec::from_iter(all.iter().map(ToString::to_string));
                write!(f, "{}", each.join(", and "))
            }
            Schedule::Cron(cron) => {
                let (days, (times, by_the_clock)) = (days(cron), times(cron));
                match (days.as_str(), by_the_clock) {
                    ("every day", false) => write!(f, "{times}"),
                    _ if times.starts_with("at") => write!(f, "{days} {times} {}", self.zone),
                    ("every day", true) => write!(f, "{times} {}", self.zone),
                    _ => write!(f, "{days}, {times} {}", self.zone),
                }?;
                match cron.years.is_empty() {
                    true => Ok(()),
                    false => write!(f, ", in {}", ranges(&cron.years, number)),
                }
            }
        }
    }
}

/// The times of day, and whether they depend on the zone.
fn times(cron: &Cron) -> (String, bool) {
    let [seconds, minutes, hours] = [cron.seconds, cron.minutes, cron.hours].map(all);
    let seconds_words = match (&seconds[..], step(&seconds, 60)) {
        ([0], _) => String::new(),
        (_, Some(step)) if minutes.len() == 60 && hours.len() == 24 => {
            return (every(step, "second"), false);
        }
        _ => format!(" (second {})", ranges(&seconds, number)),
    };
    if minutes.len() * hours.len() <= 4 {
        let clock = |hour| minutes.iter().map(move |minute| format!("{hour:02}:{minute:02}"));
        let times: Vec<_> = hours.iter().flat_map(clock).collect();
        return (format!("at {}{seconds_words}", words::list(&times, 4)), true);
    }
    let within_hour = match (&minutes[..], step(&minutes, 60), step(&hours, 24)) {
        ([0], _, Some(step)) => {
            return (format!("{}{seconds_words}", every(step, "hour")), step > 1);
        }
        ([0], ..) => "every hour".into(),
        (_, Some(step), _) => every(step, "minute"),
        _ => format!("every hour at minute {}", ranges(&minutes, number)),
    };
    match hours.len() {
        24 => (format!("{within_hour}{seconds_words}"), false),
        _ => {
            (format!("{within_hour}{seconds_words} in the hours {}", ranges(&hours, number)), true)
        }
    }
}

fn days(cron: &Cron) -> String {
    let [days, months, weekdays] = [cron.days, cron.months, cron.weekdays].map(all);
    let mut by_weekday = match weekdays[..] {
        [1, 2, 3, 4, 5] => "weekday".into(),
        _ => ranges(&weekdays, |day| WEEKDAYS[day as usize].into()),
    };
    let month = match months.len() {
        12 => "each month".into(),
        _ => ranges(&months, |month| MONTHS[month as usize - 1].into()),
    };
    let mut dates =
        Vec::from_iter((!days.is_empty()).then(|| format!("day {}", ranges(&days, number))));
    dates.extend(cron.relative_days.iter().map(ToString::to_string));
    let by_date = format!("on {} of {month}", words::list(&dates, 60));
    if !cron.relative_weekdays.is_empty() && weekdays.len() < 7 {
        let mut named =
            Vec::from_iter((!weekdays.is_empty()).then(|| format!("every {by_weekday}")));
        named.extend(cron.relative_weekdays.iter().map(ToString::to_string));
        by_weekday = words::list(&named, 60);
        return match (days.len() == 31, cron.either_day) {
            (true, true) => format!("every day of {month}"),
            (true, false) => format!("on {by_weekday} of {month}"),
            (false, true) => format!("{by_date}, and on {by_weekday}"),
            (false, false) => {
                format!("{by_date}, if that is {}", by_weekday.replace(" and ", " or "))
            }
        };
    }
    let in_months = if months.len() == 12 { String::new() } else { format!(" in {month}") };
    match (days.len() == 31, weekdays.len() == 7, cron.either_day) {
        (true, true, _) | (true, _, true) | (_, true, true) => format!("every day{in_months}"),
        (true, ..) => format!("every {by_weekday}{in_months}"),
        (_, true, _) => by_date,
        (.., true) => format!("{by_date} and every {by_weekday}{in_months}"),
        (.., false) => format!("{by_date}, if that is a {}", by_weekday.replace(" and ", " or ")),
    }
}

fn all(set: Set) -> Vec<u32> {
    set.from(0).collect()
}

/// The step, if the numbers divide `whole` evenly from 0.
fn step(numbers: &[u32], whole: u32) -> Option<u32> {
    let step = *numbers.get(1)?;
    (whole.is_multiple_of(step) && numbers.iter().copied().eq((0..whole).step_by(step as usize)))
        .then_some(step)
}

fn every(count: impl Into<i64>, noun: &str) -> String {
    match count.into() {
        1 => format!("every {noun}"),
        count => format!("every {count} {noun}s"),
    }
}

/// Such as `1, 2 and 5 to 9`.
fn ranges(numbers: &[u32], name: fn(u32) -> String) -> String {
    let run = |run: &[u32]| match *run {
        [first, _, .., last] => vec![format!("{} to {}", name(first), name(last))],
        _ => run.iter().copied().map(name).collect(),
    };
    words::list(&numbers.chunk_by(|a, b| a + 1 == *b).flat_map(run).collect::<Vec<_>>(), 60)
}

fn number(number: u32) -> String {
    number.to_string()
}
