//! Draining the outbox: in order, paced, and only as patient as a cycle can afford.

use std::collections::HashSet;
use std::time::Duration;

use probehost_core::alerts::{
    AlertBook, Attempt, Content, Message, MessageId, SLACK, Text, Topic, Turn,
};
use probehost_core::subject::{Status, SubjectId};
use probehost_core::time::{MINUTE, Time};
use tokio::time::{Instant, sleep_until};

use crate::deliver::DeliverySettings;
use crate::deliver::notifiers::Notifier;
use crate::deliver::slack::Slack;
use crate::platform::Context;

/// Chat services allow about one message a second in a channel.
const PACE: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 3;
/// A longer `Retry-After` is left to a later cycle.
const LONGEST_WAIT: i64 = 30;
/// Shared by the destinations. What is left of a backlog then waits for the next cycle.
const SHIFT: Duration = Duration::from_secs(90);

pub(crate) enum Destination<'a> {
    Slack(Slack<'a>),
    Notifier(&'a Notifier),
}

impl<'a> Destination<'a> {
    /// Slack comes first, so that the fallbacks know what it could not take.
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
    async fn send(
        &self,
        context: &Context,
        message: &Message,
        content: &Content,
        parts_sent: &mut usize,
    ) -> Attempt {
        match self {
            Self::Slack(slack) => slack.post(&content.text, None, false).await,
            Self::Notifier(notifier) => notifier.send(context, message, content, parts_sent).await,
        }
    }
}

fn unqueued(part: &str, text: &str, now: Time) -> Message {
    let text = Text::default().plain(format!("ℹ️ {text}"));
    let topics = vec![Topic::monitor(SubjectId::monitor(part))];
    Message { content: Content { text, topics }, raised_at: now, ..Message::default() }
}

/// One round of deliveries.
pub(crate) struct Dispatcher<'a> {
    context: &'a Context,
    now: Time,
    /// Those still to be served, the next one last.
    ahead: Vec<Destination<'a>>,
    visit: Option<Visit<'a>>,
    shift_ends: Instant,
}

/// The part of a round that is spent at one destination.
struct Visit<'a> {
    destination: Destination<'a>,
    settings: String,
    tried: HashSet<MessageId>,
    next_send: Instant,
    ends: Instant,
}

impl<'a> Dispatcher<'a> {
    /// `None` if there is nowhere to deliver to.
    pub(crate) fn new(
        context: &'a Context,
        settings: &'a DeliverySettings,
        book: &mut AlertBook,
        now: Time,
    ) -> Option<Self> {
        if !settings.can_send() {
            return None;
        }
        book.outbox.follow_routes(&settings.routes);
        let mut ahead = if book.outbox.queue.is_empty() {
            Vec::new()
        } else {
            Destination::all(context, settings)
        };
        ahead.reverse();
        Some(Self { context, now, ahead, visit: None, shift_ends: Instant::now() + SHIFT })
    }

    /// Tries the next delivery that is due, and gives its message as it then stands.
    /// The book should be saved after each, so that a crash repeats one delivery at most.
    pub(crate) async fn deliver_next(&mut self, book: &mut AlertBook) -> Option<Message> {
        loop {
            if let Some(visit) = &mut self.visit
                && let Some(message) = visit.deliver_next(self.context, book, self.now).await
            {
                return Some(message);
            }
            let start = Instant::now();
            let share = (self.shift_ends - start) / self.ahead.len().max(1) as u32;
            let destination = self.ahead.pop()?;
            let settings = match &destination {
                Destination::Slack(slack) => slack.fingerprint(),
                Destination::Notifier(notifier) => {
                    book.engage_fallbacks();
                    notifier.fingerprint(self.context)
                }
            };
            let ends = start + share.max(PACE);
            self.visit = Some(Visit {
                destination,
                settings,
                tried: HashSet::new(),
                next_send: start,
                ends,
            });
        }
    }
}

impl Visit<'_> {
    async fn deliver_next(
        &mut self,
        context: &Context,
        book: &mut AlertBook,
        now: Time,
    ) -> Option<Message> {
        let (name, settings) = (self.destination.name().to_owned(), self.settings.clone());
        let turn = Turn { destination: &name, settings: &settings, now };
        let message =
            book.outbox.next_due(&turn, &self.tried).filter(|_| Instant::now() < self.ends)?;
        let (id, mut parts_sent) = (message.id, message.pending[&name].parts_sent);
        self.tried.insert(id);

        let mut content = message.content_for(&name).clone();
        if now - message.raised_at >= MINUTE {
            let when = message.raised_at.readable();
            let late = format!("\n(This is from {when}. It could not be delivered sooner.)");
            content.text = content.text.plain(late);
        }
        let attempt = self.send(context, book, message, &content, &mut parts_sent).await;
        context.home.note_progress();
        if matches!(attempt, Attempt::Later { .. }) {
            self.ends = Instant::now();
        }
        let queued = book.outbox.queue.iter_mut().find(|message| message.id == id)?;
        queued.pending.get_mut(&name)?.parts_sent = parts_sent;
        book.settle(id, attempt, &turn)
    }

    async fn send(
        &mut self,
        context: &Context,
        book: &AlertBook,
        message: &Message,
        content: &Content,
        parts_sent: &mut usize,
    ) -> Attempt {
        let (mut thread, paced) = match &self.destination {
            Destination::Slack(slack) => (book.outbox.thread_for(message, slack.channel()), true),
            Destination::Notifier(notifier) => (None, notifier.is_chat()),
        };
        let mut attempts = 1..ATTEMPTS;
        loop {
            sleep_until(self.next_send).await;
            let attempt = match &self.destination {
                Destination::Slack(slack) if thread.is_some() => {
                    slack.post(&content.text, thread, message.answers.is_none()).await
                }
                destination => destination.send(context, message, content, parts_sent).await,
            };
            self.next_send = Instant::now() + if paced { PACE } else { Duration::ZERO };
            match attempt {
                // What was meant for one person's eyes is not for the channel's.
                Attempt::Refused(why)
                    if thread.is_some_and(|thread| thread.channel.starts_with('D')) =>
                {
                    let text = format!(
                        "ℹ️ Someone could not be answered in their direct messages, perhaps about a routine. {why}."
                    );
                    let content = Content { text: Text::default().plain(text), topics: Vec::new() };
                    return self.destination.send(context, message, &content, parts_sent).await;
                }
                Attempt::Refused(_) if thread.is_some() => thread = None,
                Attempt::Later { wait: wait @ ..=LONGEST_WAIT, in_doubt: false, .. }
                    if attempts.next().is_some() =>
                {
                    self.next_send =
                        Instant::now() + PACE.max(Duration::from_secs(wait.unsigned_abs()));
                }
                attempt => return attempt,
            }
        }
    }
}
