//! A routine as its source lists it.

use chrono_tz::Tz;

use super::listed::{ListedRuns, LogSpan};
use super::record::RunRecord;
use super::wrap::CronLine;
use crate::routines::RunLimits;
use crate::schedule::{Dialect, Schedule, Timetable};
use crate::scrub::{Redactor, Unscrubbed};
use crate::slack::SlackId;
use crate::time::{Seconds, Time};
use crate::words;

/// The name of the routine that runs the monitor.
pub const MONITOR: &str = "Integration health check";

#[derive(Clone, Debug)]
pub struct Routine {
    pub id: String,
    pub name: String,
    /// The name that its source gives, where the settings give another.
    pub listed_name: Option<String>,
    /// Its text or command. Searched for names, and never stored or shown: it may hold secrets.
    pub content: String,
    /// The schedule and zone as they were written.
    pub expression: String,
    pub timezone: String,
    /// The error is a sentence on what is wrong with the entry.
    pub timetable: Result<Timetable, String>,
    pub active: bool,
    /// The entry has nothing to know it by, so its id is made up and it is not missed.
    pub anonymous: bool,
    /// It came with the system, and may go with it. Nobody expects it to report.
    pub is_stock: bool,
    /// It is listed nowhere but with the host, and has promised to report.
    pub is_registered: bool,
    /// Its runs up to this number were before a pause, and no longer count.
    pub resumed_after: Option<i64>,
    /// The names of the only destinations that hear of it.
    pub destinations: Option<Vec<String>>,
    /// Where a person would look for its entry.
    pub defined_in: String,
    /// The ids that it may have had before it was known to be wrapped in `host exec`, or to ping.
    pub former_ids: Vec<String>,
    pub created_at: Option<Time>,
    pub reports: Reports,
    pub last_fired: Option<Time>,
    /// Its scheduler gives a run's end as the time of its fire.
    pub fires_are_ends: bool,
    /// What the scheduler says of the last run.
    pub last_run: Option<Box<RunRecord>>,
    pub listed_runs: Option<Box<ListedRuns>>,
    /// The log that `last_fired` was looked for in.
    pub log: Option<Box<LogSpan>>,
    /// When its scheduler was asked, if that tells only of recent runs and may have been a while ago.
    pub listed_at: Option<Time>,
    pub delivered: Option<bool>,
    pub limits: RunLimits,
    /// Its scheduler makes up for runs that it missed while the machine was off.
    pub catches_up: bool,
    /// How long the scheduler may put off a run on purpose.
    pub stagger: Seconds,
    /// Its scheduler says that nothing was due before this.
    pub excused_until: Option<Time>,
    /// Its scheduler deletes it after the run that is due then.
    pub last_due: Option<Time>,
    /// Its scheduler has given up on it.
    pub halt: Option<Box<Halt>>,
    /// It was to run once and has, or it is ignored. What depends on it lacks nothing.
    pub is_done: bool,
    pub skill: Option<String>,
    /// The folders that its records may be in, once they have been looked for.
    pub record_folders: Vec<String>,
    /// Where present, it replaces the guess from `content`.
    pub depends_on: Option<Vec<String>>,
    pub creator: Option<SlackId>,
    pub conversation: Option<String>,
    /// For pings.
    pub uuid: Option<String>,
    pub line: Option<Box<CronLine>>,
}

#[derive(Clone, Debug)]
pub struct Halt {
    /// A sentence without its full stop.
    pub what: String,
    pub error: Option<Unscrubbed>,
    pub remedy: String,
}

/// What a scheduler tells of its runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reports {
    Nothing,
    Fires,
    Outcomes,
}

impl Routine {
    pub fn new(id: String, name: String, reports: Reports) -> Self {
        Self {
            id,
            name,
            content: String::new(),
            expression: String::new(),
            timezone: String::new(),
            timetable: Err("It has no schedule.".into()),
            active: true,
            anonymous: false,
            is_stock: false,
            is_registered: false,
            resumed_after: None,
            destinations: None,
            defined_in: String::new(),
            listed_runs: None,
            log: None,
            listed_at: None,
            former_ids: Vec::new(),
            created_at: None,
            reports,
            last_fired: None,
            fires_are_ends: false,
            last_run: None,
            delivered: None,
            limits: RunLimits::default(),
            catches_up: false,
            listed_name: None,
            stagger: 0,
            excused_until: None,
            last_due: None,
            halt: None,
            is_done: false,
            skill: None,
            record_folders: Vec::new(),
            depends_on: None,
            creator: None,
            conversation: None,
            uuid: None,
            line: None,
        }
    }

    /// Sets the schedule and its zone from their text.
    pub fn schedule(&mut self, expression: &str, zone: &str) {
        self.schedule_in(Dialect::Common, expression, zone);
    }

    pub fn schedule_in(&mut self, dialect: Dialect, expression: &str, zone: &str) {
        self.expression = words::line(expression, 500);
        self.timezone = words::line(zone, 60);
        let zone = Tz::from_str_insensitive(zone);
        let read = Timetable::parse(expression, zone.unwrap_or(Tz::UTC), dialect);
        self.timetable = match (read, zone) {
            (Err(why), _) => Err(format!("Its schedule \"{}\" {why}.", self.expression)),
            (_, Err(_)) => {
                Err(format!("Its time zone \"{}\" is not one such as Europe/Paris.", self.timezone))
            }
            (Ok(timetable), _) => Ok(timetable),
        };
    }

    /// The same, for a routine that may have a schedule already. It is then due by either.
    pub fn add_schedule(&mut self, dialect: Dialect, expression: &str, zone: &str) {
        let (before, earlier) = (self.expression.clone(), self.timetable.clone());
        self.schedule_in(dialect, expression, zone);
        if before.is_empty() {
            return;
        }
        self.expression = words::line(&format!("{before}; {}", self.expression), 500);
        self.timetable = earlier.and_then(|earlier| {
            let mut all = match earlier.schedule {
                Schedule::Any(all) => all,
                _ => vec![earlier],
            };
            all.push(self.timetable.clone()?);
            Ok(Timetable::any(all))
        });
    }

    /// Scrubs the parts of its entry that are shown, and only then cuts them to length.
    pub fn scrub(&mut self, redactor: &Redactor) {
        let name = words::line(&redactor.scrub(self.name.as_str()), 200);
        if self.id == self.name {
            self.id.clone_from(&name);
        }
        (self.id, self.name) = (words::line(&self.id, 200), name);
        self.defined_in = words::line(&redactor.text(&self.defined_in), 300);
        if let Err(why) = &mut self.timetable {
            *why = words::line(&redactor.scrub(why.as_str()), 400);
        }
        if self.timetable.as_ref().map_or(true, |timetable| timetable.schedule == Schedule::Untimed)
        {
            self.expression = redactor.scrub(self.expression.as_str());
            self.timezone = redactor.scrub(self.timezone.as_str());
        }
        if let Some(halt) = &mut self.halt
            && let Some(error) = halt.error.take()
        {
            halt.what +=
                &format!(" ({})", words::line(&redactor.scrub(error), 150).trim_end_matches('.'));
        }
    }

    pub fn schedule_in_words(&self) -> Option<String> {
        let timetable = self.timetable.as_ref().ok()?;
        Some(match self.stagger {
            1.. if self.line.is_some() => {
                format!("{timetable}, or up to {} later", words::span(self.stagger))
            }
            _ => timetable.to_string(),
        })
    }

    pub fn is_monitor(&self) -> bool {
        self.name.eq_ignore_ascii_case(MONITOR)
    }

    /// Has it judged by its last run alone.
    pub fn untimed() -> Timetable {
        Timetable::any(Vec::new())
    }

    pub fn one_off(&self) -> Option<Time> {
        match self.timetable {
            Ok(Timetable { schedule: Schedule::Once(at), .. }) => Some(at),
            _ => None,
        }
    }
}
