//! A routine that was registered with the host, and that no scheduler lists.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Reports, Routine, RunLimits};
use crate::schedule::{self, Dialect};
use crate::time::{DAY, Seconds};

/// By id.
pub type Definitions = BTreeMap<String, Definition>;

const LONGEST_ID: usize = 100;
const LONGEST_LIMIT: Seconds = 366 * DAY;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Definition {
    pub name: String,
    /// What it is pinged by, beside its id.
    pub slug: String,
    pub description: String,
    pub tags: Vec<String>,
    /// A cron expression, an interval, a time, or systemd's `OnCalendar`.
    pub schedule: String,
    pub timezone: String,
    pub grace: Option<Seconds>,
    pub max_run: Option<Seconds>,
    pub depends_on: Vec<String>,
    /// The names of those that hear of it. `None` for all.
    pub destinations: Option<Vec<String>>,
    pub paused: bool,
    /// A ping does not end a pause.
    pub manual_resume: bool,
    /// A ping by any other method does not count.
    pub post_only: bool,
    /// The number of its last run before it was last resumed.
    pub resumed_after: i64,
    /// Gives it another ping UUID than any that had its id before.
    pub salt: String,
}

impl Definition {
    /// The key of the source that lists these.
    pub const SOURCE: &str = "registered";

    pub fn routine(&self, id: &str) -> Routine {
        let name = if self.name.trim().is_empty() { id } else { &self.name };
        let mut routine = Routine {
            is_registered: true,
            resumed_after: Some(self.resumed_after).filter(|&number| number > 0),
            active: !self.paused,
            content: self.description.clone(),
            // An interval counts from the last sign of life.
            fires_are_ends: self.interval().is_some(),
            // As a stagger, its grace does not end early at the second due time.
            stagger: self.grace.unwrap_or(0),
            limits: RunLimits {
                grace: self.grace.map(|_| 0),
                max_run: self.max_run.or(self.grace),
                ..RunLimits::default()
            },
            depends_on: Some(self.depends_on.clone()),
            destinations: self.destinations.clone(),
            ..Routine::new(id.into(), name.into(), Reports::Nothing)
        };
        routine.schedule(&self.schedule, &self.timezone);
        if routine.timetable.is_err() {
            let as_cron = routine.timetable.clone();
            routine.schedule_in(Dialect::Systemd, &self.schedule, &self.timezone);
            routine.timetable = routine.timetable.or(as_cron);
        }
        routine
    }

    pub fn interval(&self) -> Option<Seconds> {
        schedule::interval(&self.schedule)
    }

    /// The error is a sentence on what is wrong.
    pub fn validate(&self, id: &str) -> Result<(), String> {
        let lengths = [
            ("name", self.name.chars().count(), 100),
            ("slug", self.slug.len(), LONGEST_ID),
            ("description", self.description.chars().count(), 2000),
            ("tags", self.tags.join(" ").chars().count(), 500),
            ("schedule", self.schedule.len(), 100),
            ("dependencies", self.depends_on.join(" ").len(), 2000),
        ];
        if let Some((what, _, most)) = lengths.iter().find(|(_, length, most)| length > most) {
            return Err(format!("Its {what} may have at most {most} characters."));
        }
        if id.is_empty() || id.len() > LONGEST_ID || !is_slug(id) || !is_slug(&self.slug) {
            return Err(format!(
                "An id or a slug has up to {LONGEST_ID} small letters, digits, - and _, as nightly-backup does."
            ));
        }
        if self.grace.iter().chain(&self.max_run).any(|limit| !(1..=LONGEST_LIMIT).contains(limit))
        {
            return Err(
                "Its grace and its longest run must each be from a second to a year.".into()
            );
        }
        match self.routine(id) {
            routine if routine.is_monitor() => Err("That name is the monitor's own.".into()),
            routine => routine.timetable.map(drop),
        }
    }
}

pub fn is_slug(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
}

/// `Nightly backup!` gives `nightly-backup`.
pub fn slug_of(name: &str) -> String {
    let mut kept = name.to_lowercase();
    kept.retain(|c| c.is_ascii_alphanumeric() || c.is_whitespace() || "-_".contains(c));
    let words = kept.split(|c: char| c.is_whitespace() || c == '-').filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-").trim_matches('_').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scheduled(schedule: &str) -> Definition {
        Definition { schedule: schedule.into(), timezone: "UTC".into(), ..Definition::default() }
    }

    #[test]
    fn a_schedule_may_be_cron_an_interval_or_a_calendar() {
        for schedule in ["0 9 * * 1-5", "every 15m", "Mon..Fri 09:00", "daily"] {
            assert_eq!(scheduled(schedule).validate("job"), Ok(()), "{schedule}");
        }
        let error = scheduled("61 * * * *").validate("job").unwrap_err();
        assert!(error.contains("minute field"), "{error}");
    }

    #[test]
    fn any_name_gives_a_slug() {
        for (name, slug) in
            [("Nightly  backup!", "nightly-backup"), ("DB - a_b", "db-a_b"), ("🔥", "")]
        {
            assert_eq!(slug_of(name), slug);
        }
    }
}
