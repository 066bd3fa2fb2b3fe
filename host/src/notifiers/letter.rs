//! A message as a notifier sees it.

use serde_json::{Value, json};

use crate::alerts::{Content, Kind, Message, Topic};
use crate::subject::Status;
use crate::tenant::Tenant;
use crate::{files, names, words};

pub(crate) struct Letter<'a> {
    pub(super) message: &'a Message,
    pub(crate) content: &'a Content,
    /// Tells this root's subjects from those of another that shares the destination.
    pub(super) source: String,
}

impl<'a> Letter<'a> {
    pub(crate) fn new(tenant: &Tenant, message: &'a Message, content: &'a Content) -> Self {
        let source = match tenant.home.name.as_str() {
            "" => {
                let machine = rustix::system::uname();
                let root = names::fingerprint(
                    files::resolved(tenant.root.folder()).as_os_str().as_encoded_bytes(),
                );
                format!("{}-{root:.8}", machine.nodename().to_string_lossy())
            }
            name => name.into(),
        };
        Self { message, content, source: tenant.settings.instance_name.clone().unwrap_or(source) }
    }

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
