//! An entry of `maintenance`.

use chrono::{NaiveTime, Timelike, Weekday};
use chrono_tz::Tz;
use probehost_core::alerts::Window;
use probehost_core::schedule;
use probehost_core::schedule::{Schedule, Timetable};
use probehost_core::time::{DAY, MINUTE, Seconds};

use crate::platform::input::{FromNode, InputError, Node};

const LONGEST_WINDOW: Seconds = 31 * DAY;

pub(super) fn window(node: Node<'_>, zone: Tz) -> Result<Window, InputError> {
    let keys = [
        "name",
        "schedule",
        "cron",
        "start",
        "end",
        "days",
        "duration",
        "duration_minutes",
        "timezone",
        "subjects",
    ];
    node.only_keys(&keys)?;
    let start = node.get("start")?.map(clock).transpose()?;
    let schedule = match (node.first_of(&["schedule", "cron"])?, start) {
        (Some(cron), None) => cron
            .text()?
            .parse()
            .ok()
            .filter(|s| matches!(s, Schedule::Cron(_)))
            .ok_or_else(|| cron.expected("a cron expression", "\"0 2 * * 0\""))?,
        (None, Some(start)) => weekly(start, node.get("days")?)?,
        _ => {
            return Err(
                node.error(format!("a window needs either a start or a schedule. {EXAMPLE}"))
            );
        }
    };
    let until_end = start.zip(node.get("end")?.map(clock).transpose()?);
    let lasts = match (node.get("duration")?, until_end) {
        (Some(length), _) => schedule::interval(length.text()?),
        (None, Some((start, end))) => Some((end - start).num_seconds().rem_euclid(DAY)),
        (None, None) => node.span("duration_minutes", MINUTE, 1.0..=44_640.0)?,
    };
    Ok(Window {
        starts: Timetable { schedule, zone: node.field("timezone")?.unwrap_or(zone) },
        lasts: lasts.filter(|lasts| (1..=LONGEST_WINDOW).contains(lasts)).ok_or_else(|| {
            node.error(format!("a window needs an end, or a duration of up to 31 days. {EXAMPLE}"))
        })?,
        subjects: node.field("subjects")?.unwrap_or_default(),
    })
}

const EXAMPLE: &str = r#"Example: {"days": ["sun"], "start": "02:00", "duration": "2h"}"#;

fn clock(node: Node<'_>) -> Result<NaiveTime, InputError> {
    let text = node.text()?;
    let read = |format| NaiveTime::parse_from_str(text, format).ok();
    let time = ["%H:%M", "%H:%M:%S", "%I:%M %p"].into_iter().find_map(read);
    time.ok_or_else(|| node.expected("a time of day", "\"02:00\""))
}

fn weekly(start: NaiveTime, days: Option<Node<'_>>) -> Result<Schedule, InputError> {
    let days = match days {
        None => "*".to_owned(),
        Some(node) => {
            let names: Vec<String> = FromNode::from_node(node)?;
            let numbers = names.iter().flat_map(|names| names.split(',')).map(|name| {
                Some(name.trim().parse::<Weekday>().ok()?.num_days_from_sunday().to_string())
            });
            let numbers = numbers.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
            numbers.ok_or_else(|| node.expected("days of the week", r#"["sat", "sun"]"#))?.join(",")
        }
    };
    let cron = format!("{} {} * * {days}", start.minute(), start.hour());
    Ok(cron.parse().expect("each field is in range"))
}
