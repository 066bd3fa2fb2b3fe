//! A routine as its source lists it.

use super::record::Record;
use super::sources::wrap::CronLine;
use crate::schedule::{Schedule, Timetable};
use crate::secrets::{Secrets, Unscrubbed};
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
    /// Its scheduler says that nothing was due before this.
    pub(super) excused_until: Option<Time>,
    /// Its scheduler has given up on it.
    pub(super) halt: Option<Box<Halt>>,
    /// It was to run once, and has. What depends on it lacks nothing.
    pub(super) is_done: bool,
    pub(crate) skill: Option<String>,
    /// Where present, it replaces the guess from `content`.
    pub(super) depends_on: Option<Vec<String>>,
    pub(crate) creator: Option<SlackId>,
    pub(crate) conversation: Option<String>,
    /// For pings.
    pub(crate) uuid: Option<String>,
    pub(crate) line: Option<Box<CronLine>>,
}

#[derive(Clone, Debug)]
pub(super) struct Halt {
    /// A sentence without its full stop.
    pub(super) what: String,
    pub(super) error: Option<Unscrubbed>,
    pub(super) remedy: String,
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
            excused_until: None,
            halt: None,
            is_done: false,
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
            .map_err(|why| format!("Its schedule \"{}\" {why}.", self.expression));
        self.timetable = schedule.and_then(|schedule| Ok(Timetable { schedule, zone: zone? }));
    }

    /// Scrubs the parts of its entry that are shown, and only then cuts them to length.
    pub(super) fn scrub(&mut self, secrets: &Secrets) {
        let name = words::line(&secrets.scrub(self.name.as_str()), 200);
        if self.id == self.name {
            self.id.clone_from(&name);
        }
        (self.id, self.name) = (words::line(&self.id, 200), name);
        if let Err(why) = &mut self.timetable {
            *why = words::line(&secrets.scrub(why.as_str()), 400);
        }
        if self.timetable.as_ref().map_or(true, |timetable| timetable.schedule == Schedule::Untimed)
        {
            self.expression = secrets.scrub(self.expression.as_str());
            self.timezone = secrets.scrub(self.timezone.as_str());
        }
        if let Some(halt) = &mut self.halt
            && let Some(error) = halt.error.take()
        {
            halt.what +=
                &format!(" ({})", words::line(&secrets.scrub(error), 150).trim_end_matches('.'));
        }
    }

    pub(crate) fn is_monitor(&self) -> bool {
        self.name.eq_ignore_ascii_case(MONITOR)
    }

    /// Has it judged by its last run alone.
    pub(super) fn untimed() -> Timetable {
        Timetable { schedule: Schedule::Untimed, zone: chrono_tz::UTC }
    }

    pub(super) fn one_off(&self) -> Option<Time> {
        match self.timetable {
            Ok(Timetable { schedule: Schedule::Once(at), .. }) => Some(at),
            _ => None,
        }
    }
}
