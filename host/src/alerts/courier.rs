//! Draining the outbox: in order, paced, and only as patient as a cycle can afford.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::book::AlertBook;
use super::outbox::{Attempt, Message, MessageId, Thread};
use super::slack::{Answer, Slack};
use crate::tenant::Tenant;
use crate::time::{MINUTE, Time};

/// Slack allows about one message a second in a channel.
const PACE: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 3;
/// A longer `Retry-After` is left to a later cycle.
const LONGEST_WAIT: i64 = 30;
/// After this, what is left of a backlog waits for the next cycle.
const SHIFT: Duration = Duration::from_secs(90);

/// One round of deliveries.
pub(crate) struct Courier<'a> {
    slack: Slack<'a>,
    settings: String,
    now: Time,
    tried: HashSet<MessageId>,
    next_post: Instant,
    shift_ends: Instant,
}

impl<'a> Courier<'a> {
    /// `None` if there is nowhere to deliver to.
    pub(crate) fn new(tenant: &'a Tenant, now: Time) -> Option<Self> {
        let slack = Slack::new(tenant)?;
        let start = Instant::now();
        let (settings, tried) = (slack.fingerprint(), HashSet::new());
        Some(Self { slack, settings, now, tried, next_post: start, shift_ends: start + SHIFT })
    }

    /// Tries the next message that is due, and gives it with whether it was delivered.
    /// The book should be saved after each, so that a crash repeats one message at most.
    pub(crate) async fn deliver_next(&mut self, book: &mut AlertBook) -> Option<(Message, bool)> {
        if Instant::now() >= self.shift_ends {
            return None;
        }
        let message = book.outbox.next_due(&self.tried, &self.settings, self.now)?.clone();
        self.tried.insert(message.id);
        let thread = book.outbox.thread_for(&message).filter(|t| self.slack.can_reply_in(t));

        let mut attempt = self.send(&message, thread).await;
        if thread.is_some() && matches!(attempt, Attempt::Refused(_)) {
            attempt = self.send(&message, None).await;
        }
        if matches!(attempt, Attempt::Later { .. }) {
            self.shift_ends = Instant::now();
        }
        let delivered = matches!(attempt, Attempt::Delivered(_));
        book.settle(message.id, attempt, &self.settings, self.now);
        Some((message, delivered))
    }

    async fn send(&mut self, message: &Message, thread: Option<&Thread>) -> Attempt {
        let mut text = message.text.clone();
        if self.now - message.raised_at >= MINUTE {
            let when = message.raised_at.readable();
            text =
                text.plain(format!("\n(This is from {when}. It could not be delivered sooner.)"));
        }
        let mut attempts = 1..ATTEMPTS;
        loop {
            sleep_until(self.next_post).await;
            let Answer { attempt, in_doubt } = self.slack.post(&text, thread).await;
            self.next_post = Instant::now() + PACE;
            match attempt {
                Attempt::Later { wait: wait @ ..=LONGEST_WAIT, .. }
                    if !in_doubt && attempts.next().is_some() =>
                {
                    self.next_post += Duration::from_secs(wait.unsigned_abs()).saturating_sub(PACE);
                }
                attempt => return attempt,
            }
        }
    }
}
