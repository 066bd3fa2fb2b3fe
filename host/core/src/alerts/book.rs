//! Everything that alerting remembers, which is saved as one with each decision.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::message::{Attempt, Content, Kind, Message, MessageId, Topic};
use super::notice::Lasting;
use super::outbox::{Outbox, Turn};
use super::route::Route;
use super::silence::Silence;
use super::state::{AlertState, AlertView};
use super::text::Text;
use crate::slack::Thread;
use crate::subject::SubjectId;
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AlertBook {
    /// A subject with nothing to remember has no entry.
    pub subjects: BTreeMap<SubjectId, AlertState>,
    /// The monitor's own troubles that have had their notice, and whether it was queued.
    pub notices: BTreeMap<SubjectId, bool>,
    /// Those of them that get reminders.
    pub lasting: BTreeMap<SubjectId, Lasting>,
    pub silences: BTreeMap<SubjectId, Silence>,
    pub outbox: Outbox,
}

impl AlertBook {
    pub fn view(&self, subject: &SubjectId) -> AlertView {
        self.subjects.get(subject).map(AlertView::from).unwrap_or_default()
    }

    /// Why the last cycle did or did not raise a message about it.
    pub fn reason_for(&self, subject: &SubjectId) -> super::reason::Reason {
        self.subjects.get(subject).map(|state| state.reason.clone()).unwrap_or_default()
    }

    /// Carries a subject's incident, silence and queued messages over to its new id.
    pub fn rename(&mut self, old: &SubjectId, new: &SubjectId) {
        if let Some(mut state) = self.subjects.remove(old) {
            if state.has_incident() {
                state.opened_as.get_or_insert_with(|| old.clone());
            }
            self.subjects.insert(new.clone(), state);
        }
        if let Some(silence) = self.silences.remove(old) {
            self.silences.insert(new.clone(), silence);
        }
        for Message { content, pending, .. } in &mut self.outbox.queue {
            let narrowed = pending.values_mut().filter_map(|to| to.narrowed.as_mut());
            let topics = narrowed.chain([content]).flat_map(|content| &mut content.topics);
            for topic in topics.filter(|topic| topic.subject == *old) {
                topic.opened_as.get_or_insert_with(|| old.clone());
                topic.subject = new.clone();
            }
        }
    }

    /// The Slack thread of each open incident, with the incident's subject.
    pub fn open_threads(&self) -> impl Iterator<Item = (&Thread, &SubjectId, bool)> {
        self.subjects.iter().flat_map(move |(subject, state)| {
            state.incidents().filter_map(move |open| {
                let is_lead = open.group.as_deref() == Some(subject.as_str());
                Some((self.outbox.threads.get(&open.message?)?, subject, is_lead))
            })
        })
    }

    /// Where one of the conversation's messages landed, for a caller that collects it at once.
    pub fn thread_of(&self, message: MessageId) -> Option<&Thread> {
        self.outbox.threads.get(&message)
    }

    /// Hands whatever Slack has not taken to the fallbacks, which then hear those incidents out.
    pub fn engage_fallbacks(&mut self) {
        self.engage_fallbacks_for(|_| true);
    }

    pub(super) fn engage_fallbacks_for(&mut self, chosen: impl Fn(&Message) -> bool) {
        for Message { pending, content, ends, .. } in
            self.outbox.queue.iter_mut().filter(|message| chosen(message))
        {
            for (name, delivery) in pending.iter_mut().filter(|(_, to)| to.standby) {
                delivery.standby = false;
                if *ends {
                    continue;
                }
                for topic in &delivery.narrowed.as_ref().unwrap_or(content).topics {
                    self.subjects.entry(topic.subject.clone()).and_modify(|state| {
                        state.told.insert(name.clone());
                    });
                }
            }
        }
    }

    /// Notes how an attempt to deliver ended, and stamps the incidents that it speaks of.
    pub fn settle(&mut self, id: MessageId, attempt: Attempt, turn: &Turn<'_>) -> Option<Message> {
        let (message, is_first) = self.outbox.settle(id, attempt, turn)?;
        if !is_first {
            return Some(message);
        }
        for subject in message.subjects() {
            if message.kind == Kind::Restored {
                self.subjects.entry(subject.clone()).or_default().restored_sent_at = Some(turn.now);
                continue;
            }
            let state = self.subjects.get_mut(subject);
            for incident in state.into_iter().flat_map(AlertState::incidents_mut) {
                // An adopted incident has no first message of ours for a reminder to name.
                let followed =
                    incident.message.is_none_or(|first| message.follows.contains(&first));
                if incident.message == Some(id) || (message.kind == Kind::Reminder && followed) {
                    incident.first_sent_at.get_or_insert(turn.now);
                    incident.last_sent_at = Some(turn.now);
                    incident.last_message_at = turn.now;
                }
            }
        }
        Some(message)
    }

    /// A message for each incident that a destination has been told of before `now`, and that is
    /// still open. `describe` gives a subject's name and what is wrong with it.
    pub fn open_at(
        &self,
        route: &Route,
        describe: impl Fn(&SubjectId) -> Option<(String, String)>,
        now: Time,
    ) -> Vec<Message> {
        let message = |topic: Topic, text: String, raised_at| {
            let content = Content { text: Text::default().plain(text), topics: vec![topic] };
            Message { content, raised_at, ..Message::default() }
        };
        let queued =
            self.outbox.queue.iter().filter(|message| message.pending.contains_key(&route.name));
        let unsent = HashSet::<_>::from_iter(queued.flat_map(Message::subjects));
        let mut open = Vec::new();
        for (subject, state) in
            self.subjects.iter().filter(|(_, state)| state.told.contains(&route.name))
        {
            let Some((name, reason)) = describe(subject).filter(|_| !unsent.contains(subject))
            else {
                continue;
            };
            for incident in state.incidents().filter(|incident| incident.last_message_at < now) {
                let status = incident.status;
                let (name, opened_as) = (name.clone(), state.opened_as.clone());
                let topic = Topic { name, status, opened_as, ..Topic::monitor(subject.clone()) };
                let how = if incident.flapping.is_some() {
                    "keeps going wrong"
                } else {
                    status.in_words()
                };
                let text = format!("{} {how}. {reason}", topic.name);
                open.push(message(topic, text, incident.opened_at));
            }
        }
        for (subject, lasting) in self.lasting.iter().filter(|(_, lasting)| lasting.told_at < now) {
            let topic = Topic::monitor(subject.clone());
            if route.takes(&topic) && !route.fallback {
                open.push(message(topic, lasting.summary.clone(), lasting.since));
            }
        }
        open
    }

    /// The silence that a subject is under.
    pub fn silence_of(&self, subject: &SubjectId, now: Time) -> Option<&Silence> {
        self.silences.get(subject).filter(|silence| silence.until > now)
    }

    /// Those that have not ended.
    pub fn silences_at(&self, now: Time) -> impl Iterator<Item = (&SubjectId, &Silence)> {
        self.silences.iter().filter(move |(_, silence)| silence.until > now)
    }

    /// Forgets the silences that are over, once a cycle has had the chance to speak up.
    pub fn drop_ended_silences(&mut self, now: Time) {
        self.silences.retain(|_, silence| silence.until > now);
    }

    /// Needs every subject's state.
    pub fn drop_finished_threads(&mut self) {
        let open = self.subjects.values().flat_map(AlertState::incidents).filter_map(|i| i.message);
        let awaited = self.outbox.queue.iter().flat_map(|message| message.follows.iter().copied());
        let needed: HashSet<_> = open.chain(awaited).collect();
        self.outbox.threads.retain(|first, _| needed.contains(first));
    }
}
