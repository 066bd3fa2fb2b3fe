//! Which messages a destination takes. Pure.

use super::message::Topic;
use crate::subject::{Selection, Status, SubjectId};

/// The name of the Slack channel among the destinations.
pub(crate) const SLACK: &str = "slack";

#[derive(Clone, Debug, Default)]
pub(crate) struct Route {
    pub(crate) name: String,
    /// Empty for all.
    pub(crate) statuses: Vec<Status>,
    pub(crate) subjects: Selection,
    /// It gets only what Slack could not take.
    pub(crate) fallback: bool,
    /// It opens an incident for each message, so it gets none that is only conversation.
    pub(crate) pages: bool,
}

impl Route {
    pub(crate) fn slack() -> Self {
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
