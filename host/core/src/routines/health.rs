//! What is remembered about a routine from one cycle to the next.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::LogSpan;
use super::facts::Finding;
use super::record::RunOutcome;
use crate::routines::{Deadline, Punctuality, RecentRuns};
use crate::slack::SlackId;
use crate::subject::Status;
use crate::time::{Seconds, Time};

/// By id. Boxed, since a map's nodes are half empty and each routine is large.
pub type Routines = BTreeMap<String, Box<Known>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Known {
    pub health: RoutineHealth,
    pub registration: Registration,
    #[serde(skip_serializing_if = "RecentRuns::is_empty")]
    pub runs: RecentRuns,
    pub punctuality: Punctuality,
    /// Its entry has `dependsOn`, so its dependencies are no guess.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub states_dependencies: bool,
}

impl Known {
    pub fn is_registered(&self) -> bool {
        self.registration.source == super::Definition::SOURCE
    }
}

/// The last verdict on a routine: its entry in the routine state file.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Routine)]
#[serde(default, rename_all = "camelCase")]
pub struct RoutineHealth {
    pub short_id: String,
    pub name: String,
    pub cron: String,
    pub timezone: String,
    pub schedule_in_words: Option<String>,
    /// Where a person would look for its entry.
    pub defined_in: String,
    pub status: Status,
    pub status_reason: Option<String>,
    pub remediation_hint: Option<String>,
    pub last_fired_at: Option<Time>,
    pub next_due_at: Option<Time>,
    pub deadline: Option<Deadline>,
    #[schema(value_type = Option<i64>)]
    pub overdue_by: Option<Seconds>,
    pub skill_name: Option<String>,
    pub execution_record: ExecutionRecord,
    pub dependencies: Vec<String>,
    /// The nearest of the routines that depend on it, directly or not.
    pub downstream_impact: Vec<String>,
    pub downstream_impact_count: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ExecutionRecord {
    pub found: bool,
    pub last_successful_run_at: Option<Time>,
    pub last_run_status: Option<RunOutcome>,
    pub last_run_error: Option<String>,
    /// How far the last success is behind the last fire.
    #[schema(value_type = Option<i64>)]
    pub lag_seconds: Option<Seconds>,
    /// How many starts and ends have been pinged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pings: Option<u64>,
    pub duration_ms: Option<u64>,
}

/// That a routine should exist, and since when: its entry in the registry file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Registration {
    pub first_seen: Time,
    pub last_seen: Time,
    /// It is listed, and not paused.
    pub active: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped_at: Option<Time>,
    /// When it was seen to have been paused, if it was seen running before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused_at: Option<Time>,
    /// The key of the source that lists it. Empty in an adopted registry.
    pub source: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub anonymous: bool,
    /// When it was last resumed or rescheduled, or came back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarted_at: Option<Time>,
    /// After this, a one-off may disappear.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracking_added_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub creator: Option<SlackId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<Drift>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<OutputSizes>,
    /// What was last read of the log that has its fires.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<LogSpan>,
    /// The disk was full when it was last judged.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cannot_record: bool,
    /// What each routine check last found, which stands if that check later faults.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

/// Runs in a row that were the same whole number of hours off.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Drift {
    pub hours: i64,
    pub runs: u32,
}

impl Drift {
    /// Counts one more run that was off by `hours`.
    pub fn after(before: Option<Self>, hours: i64) -> Self {
        let alike = before.filter(|drift| drift.hours == hours).map_or(0, |drift| drift.runs);
        Self { hours, runs: alike.saturating_add(1) }
    }
}

/// The output file as it was last seen, and its size before it last changed or, if it is empty,
/// before it became so.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct OutputSizes {
    pub modified: Time,
    pub size: u64,
    pub previous_size: Option<u64>,
}
