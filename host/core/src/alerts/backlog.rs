//! Keeping a destination's backlog short: incidents that began and ended while it was away become
//! one summary. Pure.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::message::Delivery;
use super::{Content, Message, Outbox, Text, Topic};
use crate::subject::SubjectId;
use crate::time::Time;
use crate::words;

/// Up to so many such incidents keep their own messages.
const MOST_TOLD_IN_FULL: usize = 5;
/// For one destination. Past this, the oldest are only counted, whatever they say.
const MOST_QUEUED: usize = 1000;
const MOST_NAMED: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    incidents: usize,
    /// Messages that were dropped for want of room.
    dropped: usize,
    names: BTreeSet<String>,
    has_more_names: bool,
    from: Time,
    until: Time,
}

impl Outbox {
    /// Only whoever delivers to the destination may call this, or a message that is on its way
    /// could lose the one that ends it.
    pub fn shorten_backlog(&mut self, destination: &str, now: Time) {
        let waits =
            |message: &Message| message.pending.get(destination).is_some_and(|to| !to.standby);
        let summary = self.queue.iter().position(|each| waits(each) && each.summary.is_some());
        let waiting =
            (0..self.queue.len()).filter(|&n| waits(&self.queue[n]) && Some(n) != summary);
        let waiting = Vec::from_iter(waiting);

        let mut past = self.past_incidents(destination, &waiting);
        let was_away = waiting.iter().any(|&n| self.queue[n].pending[destination].hold.is_some());
        if summary.is_none() && !(was_away && past.len() > MOST_TOLD_IN_FULL) {
            past.clear();
        }
        let mut folded = BTreeSet::from_iter(past.iter().flatten().copied());
        let rest = Vec::from_iter(waiting.into_iter().filter(|n| !folded.contains(n)));
        let dropped = self.oldest_beyond_the_limit(destination, &rest);
        folded.extend(&dropped);
        let Some(&first) = folded.first() else { return };

        let mut message = match summary {
            Some(position) => self.queue[position].clone(),
            None => self.new_summary(destination, first),
        };
        let mut counts = message.summary.take().unwrap_or_default();
        counts.incidents += past.len();
        counts.dropped += dropped.len();
        for &n in &folded {
            counts.take_in(&self.queue[n], destination);
            message.sent &= self.queue[n].sent;
            self.queue[n].pending.remove(destination);
        }
        let topics = vec![Topic::monitor(SubjectId::monitor("backlog"))];
        (message.content, message.raised_at) = (Content { text: counts.text(), topics }, now);
        message.summary = Some(counts);
        match summary {
            Some(position) => self.queue[position] = message,
            None => self.queue.push(message),
        }
        self.queue.retain(|message| !message.pending.is_empty());
    }

    /// The last word on a subject is kept if it is good news, or a pager would never close its incident.
    fn oldest_beyond_the_limit(&self, destination: &str, waiting: &[usize]) -> Vec<usize> {
        let excess = waiting.len().saturating_sub(MOST_QUEUED);
        if excess == 0 {
            return Vec::new();
        }
        let topics = |n: usize| {
            self.queue[n]
                .content_for(destination)
                .topics
                .iter()
                .map(move |topic| (&topic.subject, n))
        };
        let last = HashMap::<_, _>::from_iter(waiting.iter().copied().flat_map(topics));
        let closes =
            |&n: &usize| self.queue[n].ends && topics(n).any(|(subject, _)| last[subject] == n);
        waiting.iter().copied().filter(|n| !closes(n)).take(excess).collect()
    }

    /// The positions of the messages of each incident that the destination has heard nothing of, and
    /// that is over.
    fn past_incidents(&self, destination: &str, waiting: &[usize]) -> Vec<Vec<usize>> {
        let (mut open, mut past, mut needed) = (HashMap::new(), Vec::new(), BTreeSet::new());
        for &n in waiting {
            let message = &self.queue[n];
            let Delivery { hold, parts_sent, .. } = &message.pending[destination];
            let may_have_arrived =
                *parts_sent > 0 || hold.as_ref().is_some_and(|hold| hold.doubts > 0);
            for Topic { subject, opens, .. } in &message.content_for(destination).topics {
                if *opens && !may_have_arrived {
                    let unfinished = open.insert(subject, Vec::new());
                    needed.extend(unfinished.unwrap_or_default());
                }
                match open.get_mut(subject) {
                    Some(story) => story.push(n),
                    None => _ = needed.insert(n),
                }
                if message.ends {
                    past.extend(open.remove(subject));
                }
            }
        }
        needed.extend(open.into_values().flatten());
        // An incident that shares a digest with one that is told must be told to its end.
        loop {
            let told = Vec::from_iter(
                past.extract_if(.., |story| story.iter().any(|n| needed.contains(n))),
            );
            if told.is_empty() {
                return past;
            }
            needed.extend(told.into_iter().flatten());
        }
    }

    /// It waits as the first message that it stands for did.
    fn new_summary(&mut self, destination: &str, first: usize) -> Message {
        let first = &self.queue[first];
        let delivery =
            Delivery { hold: first.pending[destination].hold.clone(), ..Delivery::default() };
        Message {
            summary: Some(Summary { from: first.raised_at, ..Summary::default() }),
            pending: [(destination.into(), delivery)].into(),
            id: self.next_id(),
            ends: true,
            sent: true,
            ..Message::default()
        }
    }
}

impl Summary {
    fn take_in(&mut self, message: &Message, destination: &str) {
        self.until = self.until.max(message.raised_at);
        for topic in &message.content_for(destination).topics {
            let name = words::line(&topic.name, 80);
            if self.names.len() < MOST_NAMED {
                self.names.insert(name);
            } else {
                self.has_more_names |= !self.names.contains(&name);
            }
        }
    }

    fn text(&self) -> Text {
        let events = [
            (self.incidents > 0)
                .then(|| format!("{} began and ended", words::count(self.incidents, "incident"))),
            (self.dropped > 0).then(|| {
                format!("there was no room to keep {}", words::count(self.dropped, "message"))
            }),
        ];
        let names =
            self.names.iter().map(String::as_str).chain(self.has_more_names.then_some("others"));
        Text::default().plain(format!(
            "ℹ️ While alerts could not be delivered here, from {} to {}, {}. This concerned {}.",
            self.from.readable(),
            self.until.readable(),
            words::list(&Vec::from_iter(events.into_iter().flatten()), 2),
            words::list(&Vec::from_iter(names), MOST_NAMED + 1),
        ))
    }
}
