//! Reading a cron expression's fields, in a dialect.
//!
//! The `cron` crate reads the numbers. The search for the next time is ours, because that crate
//! numbers weekdays from 1, always ANDs the two day fields, and has no rule for clock changes.

use std::str::FromStr;

use cron::TimeUnitSpec;

use super::ScheduleError;
use super::cron::{Cron, MONTHS, Set, WEEKDAYS};
use super::dialect::{Dialect, Unrestricted};
use super::relative::RelativeDay;

const DAY: &str = "day of the month";
const WEEKDAY: &str = "day of the week";

pub(super) fn parse(expression: &str, dialect: Dialect) -> Result<Cron, ScheduleError> {
    let expression = expression.to_ascii_lowercase().replace('?', "*");
    let mut fields: Vec<_> = expression.split_whitespace().collect();
    match fields.len() {
        5 => fields.insert(0, "0"),
        6 if dialect == Dialect::Croniter => fields.rotate_right(1),
        _ if !dialect.has_seconds() => return Err(ScheduleError::Shape),
        _ => {}
    }
    let [second, minute, hour, day, month, weekday] = fields[..] else {
        return Err(ScheduleError::Shape);
    };
    let (plain_days, relative_days) = take_relative(day, RelativeDay::of_month);
    let (plain_weekdays, relative_weekdays) = take_relative(weekday, RelativeDay::of_week);
    if !dialect.has_relative_days() && relative_days.len() + relative_weekdays.len() > 0 {
        return Err(ScheduleError::RelativeDay);
    }

    let numbers = |field, names, least, most| in_numbers(field, names, (least, most), dialect);
    // busybox counts from a day 0, so that its `*/2` is the even days.
    let days = match plain_days.as_deref().unwrap_or("*") {
        days if dialect == Dialect::Busybox
            && let Some(step) = days.strip_prefix("*/") =>
        {
            format!("{step}-31/{step}")
        }
        days => days.into(),
    };
    let dates = read([
        ("second", numbers(second, &[], 0, 59)),
        ("minute", numbers(minute, &[], 0, 59)),
        ("hour", numbers(hour, &[], 0, 23)),
        (DAY, numbers(&days, &[], 1, 31)),
        ("month", numbers(month, &MONTHS, 1, 12)),
    ])?;
    let days = plain_days.map_or(Set::EMPTY, |_| set_of(dates.days_of_month()));
    let weekdays = plain_weekdays.map_or(Ok(Set::EMPTY), |field| weekdays(&field, dialect))?;
    let is_unrestricted = |field: &str, set: Set, all: usize| match dialect.unrestricted() {
        Unrestricted::StartsWithStar => field.starts_with('*'),
        Unrestricted::IsStar => field.split(',').any(|term| matches!(term, "*" | "*/1")),
        Unrestricted::HasEveryDay => set.from(0).count() == all,
    };
    let cron = Cron {
        seconds: set_of(dates.seconds()),
        minutes: set_of(dates.minutes()),
        hours: set_of(dates.hours()),
        days,
        months: set_of(dates.months()),
        years: Vec::new(),
        weekdays,
        relative_days,
        relative_weekdays,
        either_day: !is_unrestricted(day, days, 31) && !is_unrestricted(weekday, weekdays, 7),
        clock_change: dialect.clock_change(!minute.starts_with('*') && !hour.starts_with('*')),
    };
    cron.unless_never()
}

fn set_of(field: &impl TimeUnitSpec) -> Set {
    field.iter().collect()
}

/// A day field's other terms, if it has any, and its relative days.
fn take_relative(
    field: &str,
    parse: fn(&str) -> Option<RelativeDay>,
) -> (Option<String>, Vec<RelativeDay>) {
    let plain: Vec<_> = field.split(',').filter(|term| parse(term).is_none()).collect();
    ((!plain.is_empty()).then(|| plain.join(",")), field.split(',').filter_map(parse).collect())
}

fn weekdays(field: &str, dialect: Dialect) -> Result<Set, ScheduleError> {
    if field == "*" {
        return Ok((0..7).collect());
    }
    let most = if matches!(dialect, Dialect::Kubernetes | Dialect::Busybox) { 6 } else { 7 };
    let numbers = in_numbers(&field.replace("-sun", "-7"), &WEEKDAYS, (0, most), dialect);
    // Read as seconds, where both 0 and 7 are allowed.
    let days = set_of(read([(WEEKDAY, numbers)])?.seconds());
    let too_high = if dialect == Dialect::Kubernetes { 7 } else { 8 };
    match days.from(too_high).next() {
        None => Ok(days.from(0).map(|day| day % 7).collect()),
        Some(_) => Err(ScheduleError::Field(WEEKDAY)),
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
fn in_numbers(field: &str, names: &[&str], (least, most): (u32, u32), dialect: Dialect) -> String {
    let names = if field.contains(char::is_alphabetic) { names } else { &[] };
    let numbered = names.iter().zip(least..).fold(field.to_owned(), |field, (name, number)| {
        let (name, number) = (name.to_ascii_lowercase(), number.to_string());
        field.replace(&name, &number).replace(&name[..3], &number)
    });
    let is_busybox = dialect == Dialect::Busybox;
    let term = |term: &str| {
        let (range, step) =
            term.split_once('/').map_or((term, None), |(range, step)| (range, Some(step)));
        let (start, end) = match (range, step) {
            ("*", _) => (least.to_string(), most.to_string()),
            _ if let Some((start, end)) = range.split_once('-') => (start.into(), end.into()),
            (start, Some(_)) if !is_busybox => (start.into(), most.to_string()),
            (single, _) => return single.into(),
        };
        // There, a range such as `22-2` goes round.
        if is_busybox
            && let (Ok(start), Ok(end), Ok(step @ 1..)) =
                (start.parse::<u32>(), end.parse(), step.unwrap_or("1").parse())
            && start > end
            && start <= most
        {
            let round = (start..=most).chain(least..=end).step_by(step);
            return Vec::from_iter(round.map(|number| number.to_string())).join(",");
        }
        match step {
            // As in `*/60`: cron takes the start, and the next step is out of range.
            Some(step) if step.parse().is_ok_and(|step: u32| step > most) => start,
            Some(step) => format!("{start}-{end}/{step}"),
            None => format!("{start}-{end}"),
        }
    };
    numbered.split(',').map(term).collect::<Vec<_>>().join(",")
}
