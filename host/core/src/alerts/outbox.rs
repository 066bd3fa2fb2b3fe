//! Messages that have been raised and not yet delivered everywhere. Pure: the dispatcher sends.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::message::{Attempt, Delivery, Hold, Message, MessageId};
use super::route::{Route, SLACK};
use crate::slack::Thread;
use crate::time::{HOUR, Time};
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
        let mut reasons = BTreeMap::new();
        for (destination, hold) in self.queue.iter().flat_map(Message::holds) {
            reasons.entry(destination).or_insert(hold.why.as_str());
        }
        let why = match Vec::from_iter(reasons.into_values()).join("; ") {
            none if none.is_empty() => "there was no time left in this cycle".into(),
            why => why,
        };
        let count = words::count(self.queue.len(), "alert");
        (!self.queue.is_empty()).then(|| format!("{count} could not be delivered: {why}."))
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

    /// The oldest message that may go now. One that is held also holds later ones about its
    /// subjects, so that each subject's story arrives in order.
    pub fn next_due(&self, turn: &Turn<'_>, tried: &HashSet<MessageId>) -> Option<&Message> {
        let mut held = HashSet::new();
        for message in &self.queue {
            let Some(delivery) = message.pending.get(turn.destination) else { continue };
            let waiting = delivery.hold.as_ref().filter(|hold| {
                hold.settings == turn.settings
                    && (hold.tried_at..hold.tried_at + hold.wait).contains(&turn.now)
            });
            if waiting.is_some_and(|hold| !hold.parked) {
                return None;
            }
            let behind = message.subjects().any(|subject| held.contains(subject));
            if waiting.is_none() && !behind && !delivery.standby && !tried.contains(&message.id) {
                return Some(message);
            }
            held.extend(message.subjects());
        }
        None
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
        let mut hold = |why, parked, wait| {
            let hold =
                Hold { why, parked, wait, tried_at: turn.now, settings: turn.settings.into() };
            message.pending.entry(turn.destination.into()).and_modify(|to| to.hold = Some(hold));
        };
        let (mut is_delivered, mut missed) = (false, None);
        match attempt {
            Attempt::Later { why, wait, .. } => hold(why, false, wait.min(HOUR)),
            Attempt::Refused(why) => hold(why, true, HOUR),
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
