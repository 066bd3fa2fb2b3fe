//! What the policy remembers about one subject.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::message::MessageId;
use super::policy::{EXPIRY, Problem};
use super::reason::Reason;
use crate::alerts::flapping::Flapping;
use crate::subject::{Status, SubjectId};
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AlertState {
    /// A problem that has been alerted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) incident: Option<Incident>,
    /// A spell without a verdict that has been given its notice. It leaves `incident` as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) blackout: Option<Incident>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) unknown_since: Option<Time>,
    /// Checks in a row that showed something not yet alerted.
    pub(super) failures: u32,
    /// When each incident of the last day began.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) incident_starts: Vec<Time>,
    /// Healthy checks in a row during an incident.
    pub(super) successes: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) restored_sent_at: Option<Time>,
    /// The destinations that have been told of its incidents, and so hear of their end.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) told: BTreeSet<String>,
    /// The subject's id when its open incident began, if that has changed since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) opened_as: Option<SubjectId>,
    /// Why the last cycle did or did not raise a message.
    pub reason: Reason,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Incident {
    pub(super) status: Status,
    /// Empty for an adopted incident, whose causes were never recorded.
    pub(super) causes: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) passing: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) lesser: BTreeSet<String>,
    /// When a message last spoke of the key's expiry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) expiry_told_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rewound_to: Option<Time>,
    pub(super) opened_at: Time,
    /// When its latest message was raised or, if later, delivered.
    pub(super) last_message_at: Time,
    pub(super) reminders: u32,
    pub(super) failed_runs: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) flapping: Option<Flapping>,
    /// Its first message was only printed, because there was nowhere to send it.
    pub(super) printed_only: bool,
    /// Its first message, which later ones are threaded under.
    pub(super) message: Option<MessageId>,
    /// Subjects whose incidents have the same group share their messages.
    pub(super) group: Option<String>,
    /// The routines that its first message said were affected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) routines: Vec<String>,
    pub(super) first_sent_at: Option<Time>,
    pub(super) last_sent_at: Option<Time>,
}

impl AlertState {
    /// It has a fault that may pass, and is alerted on if the next check sees that too.
    pub fn awaits_confirmation(&self) -> bool {
        self.reason == Reason::AwaitingConfirmation
    }
    pub fn has_incident(&self) -> bool {
        self.incidents().next().is_some()
    }

    pub fn has_passing_fault(&self) -> bool {
        self.awaits_confirmation() || self.incidents().any(|open| !open.passing.is_empty())
    }

    pub fn trouble_began(&self) -> Option<Time> {
        self.incidents().map(|open| open.opened_at).chain(self.unknown_since).min()
    }

    pub(super) fn incidents(&self) -> impl Iterator<Item = &Incident> {
        self.incident.iter().chain(&self.blackout)
    }

    pub(super) fn incidents_mut(&mut self) -> impl Iterator<Item = &mut Incident> {
        self.incident.iter_mut().chain(&mut self.blackout)
    }
}

impl Incident {
    /// When the silence began. While the clock is behind the last message, that is when it was
    /// first seen to be, so reminders are not held off and nothing is lost if it comes back.
    pub(super) fn quiet_since(&mut self, now: Time) -> Time {
        self.rewound_to =
            (now < self.last_message_at).then(|| self.rewound_to.map_or(now, |at| at.min(now)));
        self.rewound_to.unwrap_or(self.last_message_at)
    }

    /// Notes that a message about `problem` was raised.
    pub(super) fn note_told(&mut self, problem: &Problem, now: Time) {
        if problem.causes.contains(EXPIRY) {
            self.expiry_told_at = Some(now);
        }
    }
}

/// `alertState` in the JSON files.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AlertView {
    alerted_for_status: Option<Status>,
    pub first_alert_sent_at: Option<Time>,
    pub last_alert_sent_at: Option<Time>,
    pub restored_alert_sent_at: Option<Time>,
    /// Only integrations have this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routines_alerted: Option<Vec<String>>,
    /// All of the state, where the fields above do not tell it, so a lost database costs nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    policy: Option<AlertState>,
}

impl From<&AlertState> for AlertView {
    fn from(state: &AlertState) -> Self {
        let open = state.incidents().next();
        let quiet =
            AlertState { restored_sent_at: state.restored_sent_at, ..AlertState::default() };
        Self {
            alerted_for_status: open.map(|open| open.status),
            first_alert_sent_at: open.and_then(|open| open.first_sent_at),
            last_alert_sent_at: open.and_then(|open| open.last_sent_at),
            restored_alert_sent_at: state.restored_sent_at,
            routines_alerted: open.map(|open| open.routines.clone()),
            policy: (*state != quiet).then(|| state.clone()),
        }
    }
}

impl From<AlertView> for AlertState {
    fn from(view: AlertView) -> Self {
        let adopt = |(status, first): (Status, Time)| Incident {
            status,
            opened_at: first,
            last_message_at: view.last_alert_sent_at.unwrap_or(first),
            first_sent_at: Some(first),
            last_sent_at: view.last_alert_sent_at.or(Some(first)),
            ..Incident::default()
        };
        let problem = view.alerted_for_status.filter(|&status| status > Status::Unknown);
        let incident = problem.zip(view.first_alert_sent_at).map(adopt);
        let adopted =
            Self { incident, restored_sent_at: view.restored_alert_sent_at, ..Self::default() };
        view.policy.unwrap_or(adopted)
    }
}
