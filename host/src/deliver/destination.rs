//! Slack or a notifier, and messages that go to one without being queued.

use probehost_core::alerts::{Attempt, Content, Message, SLACK, Text, Topic};
use probehost_core::subject::{Status, SubjectId};
use probehost_core::time::Time;

use super::DeliverySettings;
use super::notifiers::Notifier;
use super::slack::Slack;
use crate::platform::Context;

pub(crate) enum Destination<'a> {
    Slack(Slack<'a>),
    Notifier(&'a Notifier),
}

impl<'a> Destination<'a> {
    /// Slack comes first.
    pub(crate) fn all(context: &'a Context, settings: &'a DeliverySettings) -> Vec<Self> {
        let notifiers = settings.notifiers.iter().map(Self::Notifier);
        Slack::new(context, &settings.slack).map(Self::Slack).into_iter().chain(notifiers).collect()
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Slack(_) => SLACK,
            Self::Notifier(notifier) => &notifier.route.name,
        }
    }

    pub(super) fn is_fallback(&self) -> bool {
        matches!(self, Self::Notifier(notifier) if notifier.route.fallback)
    }

    pub(super) fn is_chat(&self) -> bool {
        match self {
            Self::Slack(_) => true,
            Self::Notifier(notifier) => notifier.is_chat(),
        }
    }

    /// Changes whenever a setting or secret that could cure a refusal does.
    pub(super) fn fingerprint(&self, context: &Context) -> String {
        match self {
            Self::Slack(slack) => slack.fingerprint(),
            Self::Notifier(notifier) => notifier.fingerprint(context),
        }
    }

    /// Whether its entry is right, and its secrets are there.
    pub(crate) fn is_usable(&self, context: &Context) -> bool {
        let is_set = |name| context.secrets.require(name).is_ok();
        match self {
            Self::Slack(slack) => slack.has_key(),
            Self::Notifier(notifier) => {
                notifier.mistake().is_none() && notifier.secrets().iter().all(is_set)
            }
        }
    }

    /// One attempt at a notice that is for this destination alone, and is not queued.
    pub(crate) async fn tell(
        &self,
        context: &Context,
        part: &str,
        text: &str,
        now: Time,
    ) -> Attempt {
        let message = unqueued(part, text, now);
        self.send(context, &message, &message.content, &mut 0).await
    }

    /// Sends a message that is about nothing. One that opens an incident also closes it.
    pub(crate) async fn test(&self, context: &Context, now: Time) -> Attempt {
        const TEXT: &str = "This is a test from probehost. Its alerts can reach you here.";
        let attempt = self.tell(context, "test", TEXT, now).await;
        let pages = matches!(self, Self::Notifier(notifier) if notifier.route.pages);
        if !(pages && matches!(attempt, Attempt::Delivered(_))) {
            return attempt;
        }
        let mut message = unqueued("test", TEXT, now);
        (message.ends, message.content.topics[0].over) = (true, vec![Status::Unknown]);
        self.send(context, &message, &message.content, &mut 0).await
    }

    /// One attempt, outside any thread.
    pub(super) async fn send(
        &self,
        context: &Context,
        message: &Message,
        content: &Content,
        parts_sent: &mut usize,
    ) -> Attempt {
        match self {
            Self::Slack(slack) => slack.post(&content.text, None, false, None).await,
            Self::Notifier(notifier) => notifier.send(context, message, content, parts_sent).await,
        }
    }
}

fn unqueued(part: &str, text: &str, now: Time) -> Message {
    let text = Text::default().plain(format!("ℹ️ {text}"));
    let topics = vec![Topic::monitor(SubjectId::monitor(part))];
    Message { content: Content { text, topics }, raised_at: now, ..Message::default() }
}
