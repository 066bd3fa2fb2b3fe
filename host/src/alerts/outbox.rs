//! Messages that have been raised and not yet delivered. Pure: the courier does the sending.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::text::Text;
use crate::subject::SubjectId;
use crate::time::{HOUR, Seconds, Time};
use crate::words;

/// The words by which a backlog is known among a cycle's failures.
pub(crate) const UNDELIVERED: &str = "could not be delivered";

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub(crate) struct MessageId(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    First,
    Reminder,
    Restored,
    Notice,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Message {
    pub(crate) id: MessageId,
    pub(crate) kind: Kind,
    pub(crate) subjects: Vec<SubjectId>,
    pub(crate) text: Text,
    pub(crate) raised_at: Time,
    /// The first messages of the incidents that this one follows up.
    pub(super) follows: Vec<MessageId>,
    pub(crate) hold: Option<Hold>,
}

/// Why a message did not go out, and when it is tried next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Hold {
    pub(crate) why: String,
    /// It was refused for good, so trying soon would not help.
    pub(crate) parked: bool,
    tried_at: Time,
    wait: Seconds,
    /// A fingerprint of the destination's settings. A change ends the wait.
    settings: String,
}

/// Where a first message landed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Thread {
    /// The channel as the settings named it.
    pub(super) configured: String,
    pub(super) channel: String,
    pub(super) ts: String,
}

/// How an attempt to deliver ended.
#[derive(Clone, Debug)]
pub(super) enum Attempt {
    Delivered(Option<Thread>),
    /// The destination is down or busy, for every message.
    Later {
        why: String,
        wait: Seconds,
    },
    Refused(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Outbox {
    last_id: MessageId,
    /// Oldest first.
    pub(crate) queue: Vec<Message>,
    pub(super) threads: BTreeMap<MessageId, Thread>,
}

impl Outbox {
    pub(super) fn next_id(&mut self) -> MessageId {
        self.last_id.0 = self.last_id.0.wrapping_add(1);
        self.last_id
    }

    /// What is still undelivered and why, if anything is.
    pub(crate) fn backlog(&self) -> Option<String> {
        let mut holds = self.queue.iter().filter_map(|message| message.hold.as_ref());
        let why = holds.next().map_or("there was no time left in this cycle", |hold| &hold.why);
        let count = words::count(self.queue.len(), "alert");
        (!self.queue.is_empty()).then(|| format!("{count} {UNDELIVERED}: {why}."))
    }

    /// The oldest message that may go now. One that is held also holds later ones about its
    /// subjects, so that each subject's story arrives in order.
    pub(super) fn next_due(
        &self,
        tried: &HashSet<MessageId>,
        settings: &str,
        now: Time,
    ) -> Option<&Message> {
        let mut held = HashSet::new();
        for message in &self.queue {
            let waiting = message.hold.as_ref().filter(|hold| {
                hold.settings == settings
                    && (hold.tried_at..hold.tried_at + hold.wait).contains(&now)
            });
            if waiting.is_some_and(|hold| !hold.parked) {
                return None;
            }
            let behind = message.subjects.iter().any(|subject| held.contains(subject));
            if waiting.is_none() && !behind && !tried.contains(&message.id) {
                return Some(message);
            }
            held.extend(&message.subjects);
        }
        None
    }

    /// The thread that a message belongs in, if it follows up exactly one.
    pub(super) fn thread_for(&self, message: &Message) -> Option<&Thread> {
        let [first] = message.follows.as_slice() else { return None };
        self.threads.get(first)
    }

    /// Notes how an attempt ended, and gives the message back if it has left the queue.
    pub(super) fn settle(
        &mut self,
        id: MessageId,
        attempt: Attempt,
        settings: &str,
        now: Time,
    ) -> Option<Message> {
        let index = self.queue.iter().position(|message| message.id == id)?;
        let (why, parked, wait) = match attempt {
            Attempt::Delivered(thread) => {
                self.threads.extend(thread.map(|thread| (id, thread)));
                return Some(self.queue.remove(index));
            }
            Attempt::Later { why, wait } => (why, false, wait.min(HOUR)),
            Attempt::Refused(why) => (why, true, HOUR),
        };
        self.queue[index].hold =
            Some(Hold { why, parked, tried_at: now, wait, settings: settings.into() });
        None
    }
}
