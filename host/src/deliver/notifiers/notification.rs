//! A message as a notifier sees it.

use probehost_core::alerts::{Content, Kind, Message, Topic};
use probehost_core::subject::Status;
use probehost_core::{names, words};
use serde_json::{Value, json};

pub(super) struct Notification<'a> {
    pub(super) message: &'a Message,
    pub(super) content: &'a Content,
    /// Tells this root's subjects from those of another.
    pub(super) source: &'a str,
}

impl Notification<'_> {
    /// The same on every attempt, so that a receiver can drop a repeat.
    pub(super) fn id(&self) -> String {
        let Message { id, raised_at, .. } = self.message;
        names::fingerprint(format!("{} {} {raised_at}", self.source, id.number()))
    }

    pub(super) fn plain(&self) -> String {
        self.content.text.to_plain()
    }

    /// Its first sentence, on one line.
    pub(super) fn title(&self) -> String {
        let text = self.plain();
        let line = text.lines().next().unwrap_or_default();
        // A name may hold a full stop of its own.
        let after_name = self
            .topics()
            .first()
            .and_then(|topic| Some(line.find(&topic.name)? + topic.name.len()));
        let start = after_name.unwrap_or(0);
        words::line(line[start..].find(". ").map_or(line, |end| &line[..start + end]), 120)
            .trim_end_matches('.')
            .into()
    }

    pub(super) fn topics(&self) -> &[Topic] {
        &self.content.topics
    }

    /// The worst of its subjects' statuses. `None` for good news and for conversation.
    pub(super) fn trouble(&self) -> Option<Status> {
        self.topics().iter().map(|topic| topic.status).max().filter(|_| !self.message.ends)
    }

    pub(super) fn to_json(&self) -> Value {
        let Message { kind, raised_at, .. } = self.message;
        json!({
            "id": self.id(),
            "source": self.source,
            "kind": kind,
            "status": if *kind == Kind::Restored { Some(Status::Healthy) } else { self.trouble() },
            "subjects": self.topics().iter().map(|topic| &topic.subject).collect::<Vec<_>>(),
            "title": self.title(),
            "text": self.plain(),
            "raisedAt": raised_at,
        })
    }
}
