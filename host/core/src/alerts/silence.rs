//! Times in which a subject raises no alerts: silences that people ask for, and maintenance.

use serde::{Deserialize, Serialize};

use crate::schedule::Timetable;
use crate::subject::{Selection, SubjectId};
use crate::time::{DAY, Seconds, Time};
use crate::words;

pub const LONGEST_SILENCE: Seconds = 366 * DAY;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Silence {
    pub name: String,
    pub until: Time,
    pub reason: Option<String>,
}

impl Silence {
    pub fn new(name: &str, until: Time, reason: Option<&str>) -> Self {
        Self { name: words::line(name, 80), until, reason: reason.map(|why| words::line(why, 200)) }
    }
}

/// A recurring maintenance window.
#[derive(Clone, Debug)]
pub struct Window {
    pub starts: Timetable,
    pub lasts: Seconds,
    pub subjects: Selection,
}

impl Window {
    /// When it closes, if it is open.
    pub fn open_until(&self, now: Time) -> Option<Time> {
        let opened = self.starts.next_after(now - self.lasts).filter(|&opened| opened <= now)?;
        Some(opened + self.lasts)
    }

    pub fn shields(&self, subject: &SubjectId, name: &str, now: Time) -> Option<Time> {
        if self.subjects.covers(subject, name) { self.open_until(now) } else { None }
    }
}
