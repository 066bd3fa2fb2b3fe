//! What routine checks are told about a routine, and what they say back.

use serde::{Deserialize, Serialize};

use super::record::RunOutcome;
use crate::routines::Run;
use crate::schedule::{Moment, Timetable};
use crate::subject::Status;
use crate::time::{Seconds, Time};

/// The fields are described in the WIT's `routine` record.
#[derive(Clone, Debug)]
pub struct Facts {
    pub id: String,
    pub name: String,
    pub watched_since: Moment,
    pub restarted: bool,
    pub last_fire: Option<Moment>,
    pub reports_fires: bool,
    pub grace: Option<Seconds>,
    pub max_run: Option<Seconds>,
    pub execution: Execution,
    pub tracking_added: Option<Moment>,
    pub output: Output,
    pub delivered: Option<bool>,
    /// Newest first.
    pub runs: Vec<Run>,
}

impl Facts {
    /// Lets its next run begin so much later than it otherwise could.
    pub fn allow_lateness(&mut self, extra: Seconds) {
        self.grace = self.grace.map(|grace| grace + extra);
        let moments = [&mut self.last_fire, &mut self.tracking_added].into_iter().flatten();
        for Moment { due_after: [_, second], .. } in moments.chain([&mut self.watched_since]) {
            *second = second.map(|second| second + extra);
        }
    }

    /// A long grace does not let a run keep its routine from firing twice.
    pub fn end_run_by_second_due_time(&mut self) {
        if let Execution::Found(RunFacts { running_since: Some(start), .. }) = &self.execution
            && let Some(Moment { due_after: [_, Some(second)], .. }) = self.last_fire
        {
            self.max_run = self.max_run.map(|most| most.min(second - start.at));
        }
    }

    /// Its next run is expected at the first due time after `end`.
    pub fn skip_due_times_until(&mut self, end: Time, timetable: &Timetable) {
        if let Some(Moment { due_after: [Some(first), second], .. }) = &mut self.last_fire
            && let Some(due) = timetable.next_after(end).filter(|due| due > first)
        {
            *first = due;
            *second = timetable.next_after(due).max(*second);
        }
    }

    /// If the run after its last fire is due before `due`, judges it as if it were due then.
    pub fn postpone(&mut self, due: Option<Time>, timetable: &Timetable) {
        if let Some(Moment { due_after: [Some(first), second], .. }) = &mut self.last_fire
            && let Some(due) = due.filter(|due| due > first)
        {
            self.grace = self.grace.map(|grace| grace + (due - *first));
            *second = timetable.next_after(due).max(*second);
        }
    }
}

#[derive(Clone, Debug)]
pub enum Execution {
    Absent,
    Unreadable(String),
    Found(RunFacts),
}

#[derive(Clone, Debug)]
pub struct RunFacts {
    pub outcome: Option<RunOutcome>,
    pub error: Option<String>,
    pub last_success: Option<Moment>,
    pub running_since: Option<Moment>,
    pub duration_ms: Option<u64>,
}

#[derive(Clone, Debug)]
pub enum Output {
    Unnamed,
    Missing,
    Unreadable(String),
    Found { modified: Moment, size: u64, previous_size: Option<u64> },
}

/// What a routine check says about a routine. A `healthy` one is a note.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    /// The id of the check.
    pub check: String,
    pub status: Status,
    pub cause: String,
    pub observation: String,
    pub remedy: String,
    pub missed: Option<Time>,
}
