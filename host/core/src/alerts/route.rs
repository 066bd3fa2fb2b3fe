//! Which messages a destination takes. Pure.

use super::message::Topic;
use crate::subject::{Selection, Status, SubjectId};

/// The name of the Slack channel among the destinations.
pub const SLACK: &str = "slack";

#[derive(Clone, Debug, Default)]
pub struct Route {
    pub name: String,
    /// Empty for all.
    pub statuses: Vec<Status>,
    pub subjects: Selection,
    /// It gets only what Slack could not take.
    pub fallback: bool,
    /// It opens an incident for each message, so it gets none that is only conversation.
    pub pages: bool,
}

impl Route {
    pub fn slack() -> Self {
        Self { name: SLACK.into(), ..Self::default() }
    }

    pub(super) fn takes(&self, topic: &Topic) -> bool {
        self.takes_news_of(&topic.subject, &topic.name, topic.status)
    }

    pub(super) fn takes_news_of(&self, subject: &SubjectId, name: &str, status: Status) -> bool {
        (self.statuses.is_empty() || self.statuses.contains(&status))
            && self.subjects.covers(subject, name)
    }

    pub(super) fn takes_conversation(&self) -> bool {
        !self.pages && self.statuses.is_empty() && self.subjects.is_all()
    }
}
