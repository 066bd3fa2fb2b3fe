//! Messages that have been raised and not yet delivered everywhere. Pure: the dispatcher sends.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::message::{Attempt, Delivery, Hold, Message, MessageId};
use super::route::{Route, SLACK};
use crate::slack::Thread;
use crate::time::{HOUR, MINUTE, Seconds, Time};
use crate::words;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Outbox {
    last_id: MessageId,
    /// Oldest first.
    pub queue: Vec<Message>,
    /// Their names, when it was last drained.
    destinations: BTreeSet<String>,
    pub(super) threads: BTreeMap<MessageId, Thread>,
}

/// One destination's turn at the outbox.
pub struct Turn<'a> {
    pub destination: &'a str,
    /// A fingerprint of its settings. A change ends any wait.
    pub settings: &'a str,
    pub now: Time,
}

impl Outbox {
    pub(super) fn next_id(&mut self) -> MessageId {
        self.last_id = self.last_id.next();
        self.last_id
    }

    /// What is still undelivered and why, if anything is.
    pub fn backlog(&self) -> Option<String> {
        if self.queue.is_empty() {
            return None;
        }
        let mut reasons = BTreeMap::new();
        for (destination, hold) in self.queue.iter().flat_map(Message::holds) {
            reasons.entry(destination).or_insert(hold.why.as_str());
        }
        let why = match Vec::from_iter(reasons.into_values()).join("; ") {
            none if none.is_empty() => "there was no time left in this cycle".into(),
            why => why,
        };
        let count = words::count(self.queue.len(), "alert");
        Some(format!("{count} could not be delivered: {why}."))
    }

    /// Hands what waits for a destination that is no longer set to any new one that wants it, since
    /// that may be the same under another name. A message that would reach nobody goes to all.
    pub fn follow_routes(&mut self, routes: &[Route]) {
        let before = std::mem::replace(
            &mut self.destinations,
            routes.iter().map(|route| route.name.clone()).collect(),
        );
        for message in &mut self.queue {
            let orphans: Vec<_> = message
                .pending
                .extract_if(.., |name, _| !self.destinations.contains(name))
                .collect();
            for (_, delivery) in orphans {
                let topics = &delivery.narrowed.as_ref().unwrap_or(&message.content).topics;
                for heir in routes.iter().filter(|route| {
                    !before.contains(&route.name) && topics.iter().any(|topic| route.takes(topic))
                }) {
                    message.pending.entry(heir.name.clone()).or_insert(Delivery {
                        hold: None,
                        parts_sent: 0,
                        begun_at: None,
                        ..delivery.clone()
                    });
                }
            }
            if message.pending.is_empty() && !message.sent {
                message.address_to(routes);
            }
        }
        self.queue.retain(|message| !message.pending.is_empty());
    }

    /// The message that is to go now: the oldest about a problem that is still open, or else the
    /// oldest. One that waits also holds later ones about its subjects, so that each subject's story
    /// arrives in order.
    pub fn next_due(&self, turn: &Turn<'_>, tried: &HashSet<MessageId>) -> Option<&Message> {
        let (mut is_over, mut ready) = (HashMap::new(), Vec::new());
        for message in &self.queue {
            let Some(delivery) = message.pending.get(turn.destination) else { continue };
            let waiting = delivery.hold.as_ref().filter(|hold| {
                hold.settings == turn.settings
                    && (hold.tried_at..hold.tried_at + hold.wait).contains(&turn.now)
            });
            if waiting.is_some_and(|hold| !hold.parked) {
                return None;
            }
            let behind = message.subjects().any(|subject| is_over.contains_key(subject));
            if waiting.is_none() && !behind && !delivery.standby && !tried.contains(&message.id) {
                ready.push(message);
            }
            is_over.extend(message.subjects().map(|subject| (subject, message.ends)));
        }
        let is_past = |message: &Message| {
            !message.content.topics.is_empty() && message.subjects().all(|subject| is_over[subject])
        };
        ready.into_iter().min_by_key(|message| is_past(message))
    }

    /// Gives up on what waits for one destination, or for all, and says how many messages that was.
    pub fn drop_all(&mut self, destination: Option<&str>) -> usize {
        let mut dropped = 0;
        for message in &mut self.queue {
            let before = message.pending.len();
            message.pending.retain(|name, _| {
                destination.is_some_and(|chosen| !chosen.eq_ignore_ascii_case(name))
            });
            dropped += usize::from(message.pending.len() < before);
        }
        self.queue.retain(|message| !message.pending.is_empty());
        dropped
    }

    /// Each Slack thread that an incident may still need.
    pub fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.threads.values()
    }

    /// What has still to reach a destination about one message.
    pub fn delivery(&mut self, id: MessageId, destination: &str) -> Option<&mut Delivery> {
        self.queue.iter_mut().find(|message| message.id == id)?.pending.get_mut(destination)
    }

    /// The Slack thread that a message belongs in: the one that it answers, or the one of the
    /// incident that it follows up, while alerts still go to that channel.
    pub fn thread_for<'a>(&'a self, message: &'a Message, channel: &str) -> Option<&'a Thread> {
        let followed = || match message.follows.as_slice() {
            [first] => self.threads.get(first).filter(|thread| thread.configured == channel),
            _ => None,
        };
        message.answers.as_ref().or_else(followed)
    }

    /// Notes how an attempt ended. Gives the message as it now stands, and whether this was its
    /// first delivery anywhere.
    pub(super) fn settle(
        &mut self,
        id: MessageId,
        attempt: Attempt,
        turn: &Turn<'_>,
    ) -> Option<(Message, bool)> {
        let index = self.queue.iter().position(|message| message.id == id)?;
        let message = &mut self.queue[index];
        let was_sent = message.sent;
        let delivery = message.pending.get_mut(turn.destination)?;
        let doubts = delivery.hold.as_ref().map_or(0, |hold| hold.doubts);
        let mut hold = |why, parked, wait: Seconds, doubts| {
            let (tried_at, settings) = (turn.now, turn.settings.into());
            delivery.hold =
                Some(Hold { why, parked, wait: wait.min(HOUR), tried_at, settings, doubts });
        };
        let (mut is_delivered, mut missed) = (false, None);
        match attempt {
            // Each further try may be one more copy, so they come ever less often.
            Attempt::Later { why, wait, in_doubt: true } => {
                hold(why, false, wait.max(MINUTE << doubts.min(6)), doubts + 1)
            }
            Attempt::Later { why, wait, .. } => hold(why, false, wait, doubts),
            Attempt::Refused(why) => hold(why, true, HOUR, doubts),
            Attempt::Partly(why) => (is_delivered, missed) = (true, Some(why)),
            Attempt::Delivered(thread) => {
                self.threads.extend(thread.map(|thread| (id, thread)));
                is_delivered = true;
            }
        }
        if is_delivered {
            let unneeded = |delivery: &Delivery| delivery.standby && turn.destination == SLACK;
            message.pending.retain(|name, to| name != turn.destination && !unneeded(to));
            message.sent = true;
        }
        let is_first = message.sent && !was_sent;
        let finished = message.pending.is_empty();
        let message = if finished { self.queue.remove(index) } else { message.clone() };
        Some((Message { missed, ..message }, is_first))
    }
}
