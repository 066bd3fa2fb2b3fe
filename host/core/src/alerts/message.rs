//! A message, and how its delivery stands at each destination.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::route::Route;
use super::text::Text;
use crate::alerts::backlog::Summary;
use crate::slack::Thread;
use crate::subject::{Status, SubjectId};
use crate::time::{Seconds, Time};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct MessageId(u64);

impl MessageId {
    pub(super) fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }

    pub fn number(self) -> u64 {
        self.0
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    First,
    Reminder,
    Restored,
    #[default]
    Notice,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    pub id: MessageId,
    pub kind: Kind,
    #[serde(flatten)]
    pub content: Content,
    pub raised_at: Time,
    /// Its subjects' incidents are over.
    pub ends: bool,
    /// The first messages of the incidents that this one follows up.
    pub follows: Vec<MessageId>,
    /// The Slack thread in which someone is being answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answers: Option<Thread>,
    /// The destinations that it has yet to reach, by name.
    pub pending: BTreeMap<String, Delivery>,
    /// It has reached at least one.
    pub sent: bool,
    /// What it stands for, if it takes the place of a backlog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    /// Who refused it at the latest attempt, though others at that destination took it.
    #[serde(skip)]
    pub missed: Option<String>,
}

/// What a message says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Content {
    pub text: Text,
    /// Empty for a part of a conversation.
    pub topics: Vec<Topic>,
}

/// One subject of a message, for destinations that keep track of each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Topic {
    pub subject: SubjectId,
    /// Its id when the incident began, if that has changed since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opened_as: Option<SubjectId>,
    pub name: String,
    /// Of the incident, even in the message that ends it.
    pub status: Status,
    /// The statuses that were alerted before, and no longer hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub over: Vec<Status>,
    /// Its trouble comes from another subject of the message.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_effect: bool,
    /// Nothing was wrong with it before this message.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub opens: bool,
}

impl Topic {
    /// What a destination knows the incident by, from its start to its end.
    pub fn incident_id(&self) -> &SubjectId {
        self.opened_as.as_ref().unwrap_or(&self.subject)
    }

    /// A part of the monitor itself, which has no status of its own.
    pub fn monitor(subject: SubjectId) -> Self {
        let name = "probehost".into();
        Self {
            subject,
            opened_as: None,
            name,
            status: Status::Unknown,
            over: Vec::new(),
            is_effect: false,
            opens: false,
        }
    }
}

/// A message's way to one destination.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Delivery {
    /// What this destination gets instead, if it takes only some of the subjects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) narrowed: Option<Content>,
    /// It is used only if Slack fails.
    pub(super) standby: bool,
    /// How many of its requests have been accepted, where it takes several.
    pub parts_sent: usize,
    /// When a send first began, at a destination where it can be looked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub begun_at: Option<Time>,
    pub hold: Option<Hold>,
}

/// Why a message did not go out, and when it is tried next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    pub why: String,
    /// It was refused for good, so trying soon would not help.
    pub parked: bool,
    pub(super) tried_at: Time,
    pub(super) wait: Seconds,
    pub settings: String,
    /// How many attempts have had no clear answer.
    #[serde(default)]
    pub(super) doubts: u32,
}

/// How an attempt to deliver ended.
#[derive(Clone, Debug)]
pub enum Attempt {
    Delivered(Option<Thread>),
    /// It reached some of its readers, and is not tried again. This says who refused it.
    Partly(String),
    /// The destination is down or busy, for every message.
    Later {
        why: String,
        wait: Seconds,
        /// The message may have arrived, so sending it again at once could well repeat it.
        in_doubt: bool,
    },
    Refused(String),
}

impl Message {
    pub fn subjects(&self) -> impl Iterator<Item = &SubjectId> {
        self.content.topics.iter().map(|topic| &topic.subject)
    }

    pub fn is_about(&self, subject: &SubjectId) -> bool {
        self.subjects().any(|own| own == subject)
    }

    /// Each destination that has failed to take it.
    pub fn holds(&self) -> impl Iterator<Item = (&str, &Hold)> {
        self.pending.iter().filter_map(|(name, to)| Some((name.as_str(), to.hold.as_ref()?)))
    }

    pub fn content_for(&self, destination: &str) -> &Content {
        let narrowed = self.pending.get(destination).and_then(|to| to.narrowed.as_ref());
        narrowed.unwrap_or(&self.content)
    }

    /// Sends it, whole, wherever any of it is wanted.
    pub(super) fn address_to(&mut self, routes: &[Route]) {
        let wanted = |route: &&Route| match self.content.topics.as_slice() {
            [] => route.takes_conversation(),
            topics => topics.iter().any(|topic| route.takes(topic)),
        };
        let delivery = |route: &Route| Delivery { standby: route.fallback, ..Delivery::default() };
        self.pending = routes
            .iter()
            .filter(wanted)
            .map(|route| (route.name.clone(), delivery(route)))
            .collect();
    }
}
