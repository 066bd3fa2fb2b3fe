//! Times in which a subject raises no alerts: silences that people ask for, and maintenance.

use chrono::{NaiveTime, Timelike, Weekday};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use crate::audit::{Log, Record};
use crate::input::{InputError, Node};
use crate::schedule::{self, Schedule, Timetable};
use crate::subject::{Selection, SubjectId};
use crate::time::{DAY, MINUTE, Seconds, Time};
use crate::words;

pub(crate) const LONGEST_SILENCE: Seconds = 366 * DAY;
const LONGEST_WINDOW: Seconds = 31 * DAY;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Silence {
    pub(crate) name: String,
    pub(crate) until: Time,
    pub(crate) reason: Option<String>,
}

impl Silence {
    pub(crate) fn new(name: &str, until: Time, reason: Option<&str>) -> Self {
        Self { name: words::line(name, 80), until, reason: reason.map(|why| words::line(why, 200)) }
    }

    /// For the audit log.
    pub(crate) fn record(&self, subject: &SubjectId, now: Time) -> Record {
        let said = format!("{} was silenced until {}.", self.name, self.until);
        Record::new(Log::Actions, "silence", said, now).about(subject)
    }
}

/// A recurring maintenance window.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub(crate) starts: Timetable,
    pub(crate) lasts: Seconds,
    pub(crate) subjects: Selection,
}

impl Window {
    pub(crate) fn read(node: Node<'_>, zone: Tz) -> Result<Self, InputError> {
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
        Ok(Self {
            starts: Timetable { schedule, zone: node.field("timezone")?.unwrap_or(zone) },
            lasts: lasts.filter(|lasts| (1..=LONGEST_WINDOW).contains(lasts)).ok_or_else(|| {
                node.error(format!(
                    "a window needs an end, or a duration of up to 31 days. {EXAMPLE}"
                ))
            })?,
            subjects: node.field("subjects")?.unwrap_or_default(),
        })
    }

    /// When it closes, if it is open.
    pub(crate) fn open_until(&self, now: Time) -> Option<Time> {
        let opened = self.starts.next_after(now - self.lasts).filter(|&opened| opened <= now)?;
        Some(opened + self.lasts)
    }

    pub(super) fn shields(&self, subject: &SubjectId, name: &str, now: Time) -> Option<Time> {
        self.subjects.covers(subject, name).then(|| self.open_until(now))?
    }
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
            let names: Vec<String> = crate::input::FromNode::from_node(node)?;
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
