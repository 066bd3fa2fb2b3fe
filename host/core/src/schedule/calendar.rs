//! systemd's `OnCalendar`: `[weekdays] [[year-]month-day] [hour:minute[:second]] [zone]`.

use std::ops::RangeInclusive;

use chrono_tz::Tz;

use super::ScheduleError;
use super::cron::{Cron, Set, WEEKDAYS};
use super::dialect::ClockChange;
use super::relative::RelativeDay;

const YEARS: RangeInclusive<u32> = 1970..=2199;

/// The schedule, and its zone if it names one.
pub(super) fn parse(text: &str) -> Result<(Cron, Option<Tz>), ScheduleError> {
    let (text, zone) = match text.rsplit_once(' ').map(|(rest, last)| (rest, last.parse())) {
        Some((rest, Ok(zone))) => (rest, Some(zone)),
        _ => (text, None),
    };
    let text = text.trim().to_ascii_lowercase();
    let mut words = written_out(&text).split_whitespace().peekable();
    let weekdays = words.next_if(|word| word.starts_with(char::is_alphabetic));
    let date = words.next_if(|word| !word.contains(':')).unwrap_or("*-*-*");
    let time = words.next().unwrap_or("0:0");

    let (before_day, day) = date.rsplit_once(['-', '~']).ok_or(ScheduleError::Shape)?;
    let (year, month) = before_day.split_once('-').unwrap_or(("*", before_day));
    let (hour, rest) = time.split_once(':').ok_or(ScheduleError::Shape)?;
    let (minute, second) = rest.split_once(':').unwrap_or((rest, "0"));
    if text.is_empty() || words.next().is_some() {
        return Err(ScheduleError::Shape);
    }

    let field = |name, text, all| numbers(text, all).ok_or(ScheduleError::Field(name));
    let (days, relative_days) = match date.contains('~') && day != "*" {
        true => (Vec::new(), from_the_end(day).ok_or(ScheduleError::Field("day"))?),
        false => (field("day", day, 1..=31)?, Vec::new()),
    };
    let weekdays = weekdays.map_or(Some(Vec::from_iter(0..7)), named_days);
    let cron = Cron {
        seconds: Set::from_iter(field("second", second, 0..=59)?),
        minutes: Set::from_iter(field("minute", minute, 0..=59)?),
        hours: Set::from_iter(field("hour", hour, 0..=23)?),
        days: Set::from_iter(days),
        months: Set::from_iter(field("month", month, 1..=12)?),
        years: if year == "*" { Vec::new() } else { field("year", year, YEARS)? },
        weekdays: Set::from_iter(weekdays.ok_or(ScheduleError::Field("day of the week"))?),
        relative_days,
        relative_weekdays: Vec::new(),
        either_day: false,
        clock_change: ClockChange::Skip,
    };
    Ok((cron.unless_never()?, zone))
}

fn written_out(text: &str) -> &str {
    match text {
        "minutely" => "*:*",
        "hourly" => "*:0",
        "daily" => "0:0",
        "weekly" => "mon",
        "monthly" => "*-1",
        "quarterly" => "1/3-1",
        "semiannually" => "1,7-1",
        "yearly" | "annually" => "1-1",
        _ => text,
    }
}

/// `a`, `a..b`, `a/step` or `a..b/step`. A step with no end goes on to `open_end`.
fn term(text: &str, open_end: u32) -> Option<(u32, u32, usize)> {
    let (range, step) = match text.split_once('/') {
        Some((range, step)) => (range, Some(step.parse().ok().filter(|&step| step > 0)?)),
        None => (text, None),
    };
    let (first, last) = match range.split_once("..") {
        Some((first, last)) => (first.parse().ok()?, last.parse().ok()?),
        None if step.is_some() => (range.parse().ok()?, open_end),
        None => (range.parse().ok()?, range.parse().ok()?),
    };
    Some((first, last, step.unwrap_or(1)))
}

fn numbers(field: &str, all: RangeInclusive<u32>) -> Option<Vec<u32>> {
    if field == "*" {
        return Some(all.collect());
    }
    let mut numbers = Vec::new();
    for text in field.split(',') {
        let (first, last, step) = term(text, *all.end())?;
        if first > last || !all.contains(&first) || !all.contains(&last) {
            return None;
        }
        numbers.extend((first..=last).step_by(step));
    }
    numbers.sort_unstable();
    numbers.dedup();
    Some(numbers)
}

/// After a `~`, 1 is the month's last day. Steps still go forwards in time.
fn from_the_end(field: &str) -> Option<Vec<RelativeDay>> {
    let mut days = Vec::new();
    for text in field.split(',') {
        let (first, last, step) = term(text, 1)?;
        let (nearest, furthest) = (first.min(last), first.max(last));
        if nearest < 1 || furthest > 28 {
            return None;
        }
        // systemd cuts a range short at its last whole step.
        let spare = if first < last { (furthest - nearest) % step as u32 } else { 0 };
        days.extend((nearest..=furthest - spare).rev().step_by(step).map(RelativeDay::FromEnd));
    }
    Some(days)
}

/// Its weeks run from Monday to Sunday. The result counts from Sunday.
fn named_days(field: &str) -> Option<Vec<u32>> {
    let from_monday = |word: &str| {
        let is_it = |name: &str| [name, &name[..3]].iter().any(|n| n.eq_ignore_ascii_case(word));
        (0..7).find(|day| is_it(WEEKDAYS[(*day as usize + 1) % 7]))
    };
    let mut days = Vec::new();
    for text in field.trim_end_matches(',').split(',') {
        let (first, last) = text.split_once("..").or(text.split_once('-')).unwrap_or((text, text));
        let range: RangeInclusive<u32> = from_monday(first)?..=from_monday(last)?;
        if range.is_empty() {
            return None;
        }
        days.extend(range.map(|day| (day + 1) % 7));
    }
    Some(days)
}
