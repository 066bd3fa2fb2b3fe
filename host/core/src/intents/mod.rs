//! The intent scan's reading of English, and its memory of what people asked an agent for.

mod cue;
mod doubt;
mod english;
mod overlap;
mod part;
mod phrases;
mod reading;
mod scan;

mod spelling;

#[cfg(test)]
mod tests;
mod time_of_day;
mod when;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::reading::Wish;
pub use self::scan::{Finding, Plan, Scan, UserMessage, message_key};
use crate::alerts::MessageId;
use crate::slack::{SlackId, Thread};
use crate::time::{DAY, HOUR, Seconds, Time};

const SCAN_EVERY: Seconds = 20 * HOUR;
/// How long a request's thread is read in each cycle, and a question waits for its answer.
const FOLLOWED_FOR: Seconds = 14 * DAY;
const MOST_REMEMBERED: usize = 5000;
/// What starts the part of a routine's text that we added.
pub const POSTSCRIPT: &str = "\n\n(";

/// What the scan remembers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Intents {
    pub scanned_at: Option<Time>,
    /// When a cycle last passed the scan over because it is switched off.
    pub skipped_at: Option<Time>,
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing_since: Option<Time>,
    pub tally: Option<Tally>,
    /// The messages that have been dealt with, so that none counts twice.
    pub seen: BTreeMap<String, Time>,
    pub requests: Vec<Request>,
}

/// What the last scan found in each tier, and did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tally {
    pub clear: usize,
    pub incomplete: usize,
    pub uncertain: usize,
    pub already_there: usize,
    pub created: usize,
}

/// A request that we have spoken about.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    /// Of the message that made it.
    pub key: String,
    pub conversation: String,
    /// The conversation's title, and where people can read it.
    pub label: String,
    pub requester: Option<SlackId>,
    pub wish: Wish,
    /// It was made in Slack, in `thread`. Otherwise that is where the admins were told of it.
    pub in_slack: bool,
    pub thread: Option<Thread>,
    /// Our first message about it, and that message's `ts` once it has been posted.
    pub message: Option<MessageId>,
    pub since: Option<String>,
    pub at: Time,
    /// `None` while a detail is missing.
    pub created: Option<Created>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Created {
    pub id: String,
    pub name: String,
    /// The key of its routine source.
    pub source: String,
}

impl Intents {
    pub fn is_due(&self, now: Time) -> bool {
        self.scanned_at.is_none_or(|last| !(last..last + SCAN_EVERY).contains(&now))
    }

    /// Notes where one of our messages was posted.
    pub fn landed(&mut self, message: MessageId, at: &Thread) {
        for request in self.requests.iter_mut().filter(|request| request.message == Some(message)) {
            if request.thread.as_ref().is_none_or(|thread| thread.channel != at.channel) {
                request.thread = Some(at.clone());
            }
            (request.message, request.since) = (None, Some(at.ts.clone()));
        }
    }

    /// The threads that are worth reading, each from our message on.
    pub fn threads(&self, now: Time) -> impl Iterator<Item = (&Thread, &str)> {
        let recent = self.requests.iter().filter(move |request| now - request.at < FOLLOWED_FOR);
        recent.filter_map(|request| request.thread.as_ref().zip(request.since.as_deref()))
    }

    /// Drops questions that were never answered, and the oldest messages past the limit.
    pub fn tidy(&mut self, now: Time) {
        self.requests
            .retain(|request| request.created.is_some() || now - request.at < FOLLOWED_FOR);
        let mut times: Vec<_> = self.seen.values().copied().collect();
        times.sort_unstable_by(|a, b| b.cmp(a));
        if let Some(&oldest) = times.get(MOST_REMEMBERED) {
            self.seen.retain(|_, at| *at >= oldest);
        }
    }
}

impl Request {
    /// The id that its routine is given, by which one made just before a crash is known again.
    pub fn routine_id(&self) -> String {
        self.key.chars().take(8).collect()
    }

    pub fn is_in(&self, thread: &Thread) -> bool {
        self.thread.as_ref().is_some_and(|own| own.is(thread))
    }
}
