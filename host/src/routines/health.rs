//! What is remembered about a routine from one cycle to the next.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::facts::Finding;
use super::record::Outcome;
use crate::slack::SlackId;
use crate::subject::Status;
use crate::time::{Seconds, Time};

/// By id. Boxed, since a map's nodes are half empty and each routine is large.
pub(crate) type Routines = BTreeMap<String, Box<Known>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Known {
    pub(crate) health: RoutineHealth,
    pub(crate) registration: Registration,
}

/// The last verdict on a routine: its entry in the routine state file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RoutineHealth {
    pub(crate) short_id: String,
    pub(crate) name: String,
    pub(crate) cron: String,
    pub(crate) timezone: String,
    pub(crate) schedule_in_words: Option<String>,
    pub(crate) status: Status,
    pub(crate) status_reason: Option<String>,
    pub(crate) remediation_hint: Option<String>,
    pub(crate) last_fired_at: Option<Time>,
    pub(crate) next_due_at: Option<Time>,
    pub(crate) overdue_by: Option<Seconds>,
    pub(crate) skill_name: Option<String>,
    pub(crate) execution_record: ExecutionRecord,
    pub(crate) dependencies: Vec<String>,
    /// The nearest of the routines that depend on it, directly or not.
    pub(crate) downstream_impact: Vec<String>,
    pub(crate) downstream_impact_count: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ExecutionRecord {
    pub(crate) found: bool,
    pub(crate) last_successful_run_at: Option<Time>,
    pub(crate) last_run_status: Option<Outcome>,
    pub(crate) last_run_error: Option<String>,
    /// How far the last success is behind the last fire.
    pub(super) lag_seconds: Option<Seconds>,
    pub(crate) duration_ms: Option<u64>,
}

/// That a routine should exist, and since when: its entry in the registry file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Registration {
    pub(crate) first_seen: Time,
    pub(crate) last_seen: Time,
    /// It is listed, and not paused.
    pub(crate) active: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) dropped_at: Option<Time>,
    /// When it was seen to have been paused, if it was seen running before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) paused_at: Option<Time>,
    /// The key of the source that lists it. Empty in an adopted registry.
    pub(crate) source: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) anonymous: bool,
    /// When it was last resumed or rescheduled, or came back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) restarted_at: Option<Time>,
    /// After this, a one-off may disappear.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) finished_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tracking_added_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) creator: Option<SlackId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) uuid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) drift: Option<Drift>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) output: Option<OutputSizes>,
    /// What each routine check last found, which stands if that check later faults.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) findings: Vec<Finding>,
}

/// Runs in a row that were the same whole number of hours off.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Drift {
    pub(super) hours: i64,
    pub(super) runs: u32,
}

impl Drift {
    /// Counts one more run that was off by `hours`.
    pub(super) fn after(before: Option<Self>, hours: i64) -> Self {
        let alike = before.filter(|drift| drift.hours == hours).map_or(0, |drift| drift.runs);
        Self { hours, runs: alike.saturating_add(1) }
    }
}

/// The output file as it was last seen, and its size before it last changed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct OutputSizes {
    pub(super) modified: Time,
    pub(super) size: u64,
    pub(super) previous_size: Option<u64>,
}
