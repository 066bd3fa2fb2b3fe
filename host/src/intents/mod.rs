//! The intent scan: routines that people asked an agent for, and that it never set up.

mod act;
mod compose;
mod cue;
mod doubt;
mod english;
mod overlap;
mod part;
mod phrases;
mod reading;
mod scan;
mod settings;
mod spelling;
mod talk;
#[cfg(test)]
mod tests;
mod time_of_day;
mod when;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) use self::act::Clerk;
use self::reading::Wish;
pub(crate) use self::scan::{Finding, Plan};
pub(crate) use self::settings::IntentSettings;
use crate::alerts::MessageId;
use crate::slack::{SlackId, Thread};
use crate::time::{DAY, HOUR, Seconds, Time};

const SCAN_EVERY: Seconds = 20 * HOUR;
/// How long a request's thread is read in each cycle, and a question waits for its answer.
const FOLLOWED_FOR: Seconds = 14 * DAY;
const MOST_REMEMBERED: usize = 5000;
/// What starts the part of a routine's text that we added.
const POSTSCRIPT: &str = "\n\n(";

/// What the scan remembers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Intents {
    pub(crate) scanned_at: Option<Time>,
    /// When a cycle last passed the scan over because it is switched off.
    pub(crate) skipped_at: Option<Time>,
    pub(crate) error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failing_since: Option<Time>,
    pub(crate) tally: Option<Tally>,
    /// The messages that have been dealt with, so that none counts twice.
    seen: BTreeMap<String, Time>,
    pub(crate) requests: Vec<Request>,
}

/// What the last scan found in each tier, and did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Tally {
    clear: usize,
    incomplete: usize,
    uncertain: usize,
    already_there: usize,
    created: usize,
}

/// A request that we have spoken about.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Request {
    /// Of the message that made it.
    key: String,
    conversation: String,
    /// The conversation's title, and where people can read it.
    label: String,
    pub(crate) requester: Option<SlackId>,
    wish: Wish,
    /// It was made in Slack, in `thread`. Otherwise that is where the admins were told of it.
    in_slack: bool,
    pub(crate) thread: Option<Thread>,
    /// Our first message about it, and that message's `ts` once it has been posted.
    message: Option<MessageId>,
    pub(crate) since: Option<String>,
    at: Time,
    /// `None` while a detail is missing.
    pub(crate) created: Option<Created>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Created {
    pub(crate) id: String,
    pub(crate) name: String,
    /// The key of its routine source.
    source: String,
}

impl Intents {
    pub(crate) fn is_due(&self, now: Time) -> bool {
        self.scanned_at.is_none_or(|last| !(last..last + SCAN_EVERY).contains(&now))
    }

    /// Notes where one of our messages was posted.
    pub(crate) fn landed(&mut self, message: MessageId, at: &Thread) {
        for request in self.requests.iter_mut().filter(|request| request.message == Some(message)) {
            if request.thread.as_ref().is_none_or(|thread| thread.channel != at.channel) {
                request.thread = Some(at.clone());
            }
            (request.message, request.since) = (None, Some(at.ts.clone()));
        }
    }

    /// The threads that are worth reading, each from our message on.
    pub(crate) fn threads(&self, now: Time) -> impl Iterator<Item = (&Thread, &str)> {
        let recent = self.requests.iter().filter(move |request| now - request.at < FOLLOWED_FOR);
        recent.filter_map(|request| request.thread.as_ref().zip(request.since.as_deref()))
    }

    /// Drops questions that were never answered, and the oldest messages past the limit.
    pub(crate) fn tidy(&mut self, now: Time) {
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
    fn routine_id(&self) -> String {
        self.key.chars().take(8).collect()
    }

    pub(crate) fn is_in(&self, thread: &Thread) -> bool {
        self.thread.as_ref().is_some_and(|own| own.is(thread))
    }
}
