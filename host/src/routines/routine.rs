//! A routine as its source lists it.

use super::record::Record;
use super::sources::crontab::CronLine;
use crate::schedule::{Schedule, Timetable};
use crate::slack::SlackId;
use crate::time::{Seconds, Time};
use crate::words;

/// The name of the routine that runs the monitor.
pub(super) const MONITOR: &str = "Integration health check";

#[derive(Clone, Debug)]
pub(crate) struct Routine {
    pub(crate) id: String,
    pub(crate) name: String,
    /// Its text or command. Searched for names, and never stored or shown: it may hold secrets.
    pub(crate) content: String,
    /// The schedule and zone as they were written.
    pub(crate) expression: String,
    pub(crate) timezone: String,
    /// The error is a sentence on what is wrong with the entry.
    pub(crate) timetable: Result<Timetable, String>,
    pub(crate) active: bool,
    /// The entry has nothing to know it by, so its id is made up and it is not missed.
    pub(super) anonymous: bool,
    /// The id that it would have had before it was wrapped in `host exec`.
    pub(super) former_id: Option<String>,
    pub(crate) created_at: Option<Time>,
    pub(crate) reports: Reports,
    pub(super) last_fired: Option<Time>,
    /// What the scheduler says of the last run.
    pub(super) last_run: Option<Box<Record>>,
    pub(crate) delivered: Option<bool>,
    pub(crate) grace: Option<Seconds>,
    /// How long the scheduler may put off a run on purpose.
    pub(super) stagger: Seconds,
    pub(crate) skill: Option<String>,
    /// Where present, it replaces the guess from `content`.
    pub(super) depends_on: Option<Vec<String>>,
    pub(crate) creator: Option<SlackId>,
    pub(crate) conversation: Option<String>,
    /// For pings.
    pub(crate) uuid: Option<String>,
    pub(crate) line: Option<Box<CronLine>>,
}

/// What a scheduler tells of its runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reports {
    Nothing,
    Fires,
    Outcomes,
}

impl Routine {
    pub(super) fn new(id: String, name: String, reports: Reports) -> Self {
        Self {
            id,
            name,
            content: String::new(),
            expression: String::new(),
            timezone: String::new(),
            timetable: Err("It has no schedule.".into()),
            active: true,
            anonymous: false,
            former_id: None,
            created_at: None,
            reports,
            last_fired: None,
            last_run: None,
            delivered: None,
            grace: None,
            stagger: 0,
            skill: None,
            depends_on: None,
            creator: None,
            conversation: None,
            uuid: None,
            line: None,
        }
    }

    /// Sets the schedule and its zone from their text.
    pub(super) fn schedule(&mut self, expression: &str, zone: &str) {
        self.expression = words::line(expression, 500);
        self.timezone = words::line(zone, 60);
        let zone = chrono_tz::Tz::from_str_insensitive(zone).map_err(|_| {
            format!("Its time zone \"{}\" is not one such as Europe/Paris.", self.timezone)
        });
        let schedule = expression
            .parse()
            .map_err(|why| format!("Its schedule \"{:.60}\" {why}.", self.expression));
        self.timetable = schedule.and_then(|schedule| Ok(Timetable { schedule, zone: zone? }));
    }

    pub(crate) fn is_monitor(&self) -> bool {
        self.name.eq_ignore_ascii_case(MONITOR)
    }

    pub(super) fn one_off(&self) -> Option<Time> {
        match self.timetable {
            Ok(Timetable { schedule: Schedule::Once(at), .. }) => Some(at),
            _ => None,
        }
    }
}
