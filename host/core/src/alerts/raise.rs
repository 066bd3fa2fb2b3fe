//! From a cycle's verdicts to its messages: one for each cause, and a digest for a crowd. Pure.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::book::AlertBook;
use super::compose;
use super::message::{Content, Delivery, Kind, Message, Topic};
use super::observation::{Audience, Observation};
use super::policy::{Decision, Event, Moment, Policy, Verdict};
use super::route::{Route, SLACK};
use super::state::AlertState;
use super::text::Text;
use crate::slack::Thread;
use crate::subject::{Status, SubjectId};
use crate::time::Time;

/// More messages of one kind than this become one digest.
const MOST_OF_A_KIND: usize = 5;

/// The group of all subjects that could not be checked.
const UNCHECKED: &str = "unchecked";

/// One subject's part in a message.
pub(super) struct Item<'a> {
    pub(super) observation: &'a Observation,
    pub(super) decision: Decision,
    /// The destinations that have heard of its trouble.
    told: BTreeSet<String>,
    /// The alerted statuses that the decision ended.
    over: Vec<Status>,
    /// It had no incident before.
    opens: bool,
    opened_as: Option<SubjectId>,
}

impl AlertBook {
    /// Applies the policy to each observation, and queues the messages that it calls for.
    /// A subject with no observation keeps its state.
    pub fn raise(
        &mut self,
        observations: &[Observation],
        policy: &Policy,
        audience: &Audience<'_>,
        now: Time,
    ) -> Vec<Message> {
        // A fallback that Slack has not yet relieved must know of an incident before its end.
        if self.outbox.queue.iter().any(|message| message.pending.values().any(|to| to.standby)) {
            let ending = observations
                .iter()
                .filter(|each| matches!(each.verdict, Verdict::Healthy | Verdict::Closed(_)));
            let ending = HashSet::<_>::from_iter(ending.map(|each| &each.subject));
            self.engage_fallbacks_for(|message| {
                message.subjects().any(|subject| ending.contains(subject))
            });
        }
        let items = self.decide_all(observations, policy, audience.routes, now);
        batches(items).iter().map(|items| self.raise_one(items, audience, now)).collect()
    }

    /// Says something that is about no incident: in a Slack thread, or else to the admins.
    pub fn say(
        &mut self,
        text: Text,
        thread: Option<&Thread>,
        audience: &Audience<'_>,
        now: Time,
    ) -> Message {
        let mut message = self.new_message(text, Vec::new(), now);
        message.answers = thread.cloned();
        message.address_to(audience.routes);
        message.pending.retain(|name, _| thread.is_none() || name == SLACK);
        self.queued(message)
    }

    fn decide_all<'a>(
        &mut self,
        observations: &'a [Observation],
        policy: &Policy,
        routes: &[Route],
        now: Time,
    ) -> Vec<Item<'a>> {
        let unsent = self.outbox.queue.iter().filter(|message| !message.sent);
        let waiting: HashSet<_> = unsent.flat_map(Message::subjects).collect();
        let statuses =
            |state: &AlertState| Vec::from_iter(state.incidents().map(|open| open.status));
        let mut items = Vec::new();
        for observation in observations {
            let Observation { subject, name, cause, verdict, .. } = observation;
            let mut state = self.subjects.remove(subject).unwrap_or_default();
            let (told, mut over) = (state.told.clone(), statuses(&state));
            let opened_as = state.opened_as.take();
            // Whoever silences a cause does not want to hear of its effects.
            let concerned =
                || std::iter::once((subject, name.as_str())).chain(cause.iter().map(|id| (id, "")));
            let windows = concerned().flat_map(|(id, name)| {
                policy.maintenance.iter().filter_map(move |window| window.shields(id, name, now))
            });
            let silence =
                concerned().filter_map(|(id, _)| Some(self.silences.get(id)?.until)).max();
            let status = match verdict {
                Verdict::Problem(problem) => problem.status,
                Verdict::Healthy => Status::Degraded,
                Verdict::Unknown { .. } | Verdict::Closed(_) => Status::Unknown,
            };
            let hears = |route: &Route| {
                told.contains(&route.name)
                    || (observation.is_for(route, routes)
                        && route.takes_news_of(subject, name, status))
            };
            let moment = Moment {
                now,
                waiting: waiting.contains(subject),
                can_send: routes.iter().any(hears),
                quiet_until: windows.chain(silence).max().filter(|&until| until > now),
                silence_ended: silence.filter(|&until| until <= now),
                failed_runs: observation.failed_runs,
                good_runs: observation.good_runs,
            };
            if let Some(decision) = policy.decide(&mut state, verdict, moment) {
                let opens = over.is_empty();
                over.retain(|status| !statuses(&state).contains(status));
                items.push(Item {
                    observation,
                    decision,
                    told,
                    over,
                    opens,
                    opened_as: opened_as.clone(),
                });
            }
            state.opened_as = opened_as.filter(|_| state.has_incident());
            if state != AlertState::default() && !matches!(verdict, Verdict::Closed(_)) {
                self.subjects.insert(subject.clone(), state);
            }
        }
        items
    }

    fn raise_one(&mut self, items: &[Item<'_>], audience: &Audience<'_>, now: Time) -> Message {
        let content = |items: &[&Item<'_>]| Content {
            text: compose::message(items, audience, now),
            topics: topics(items),
        };
        let Content { text, topics } = content(&Vec::from_iter(items));
        let mut message = self.new_message(text, topics, now);
        (message.kind, message.ends) = (items[0].kind(), items[0].decision.event.is_ending());
        let follows: BTreeSet<_> =
            items.iter().filter_map(|item| item.decision.incident.message).collect();
        message.follows = follows.into_iter().collect();

        for item in items {
            let state = self.subjects.get_mut(&item.observation.subject);
            let opened = state.and_then(|state| match item.decision.event {
                Event::First => state.incident.as_mut(),
                Event::Unchecked => state.blackout.as_mut(),
                _ => None,
            });
            if let Some(incident) = opened {
                (incident.message, incident.group) = (Some(message.id), Some(item.group().into()));
                incident.routines =
                    item.observation.affects.iter().map(|routine| routine.id.clone()).collect();
            }
        }
        // The end of an incident is sent only if its start was.
        if items[0].decision.incident.printed_only {
            return message;
        }
        for route in audience.routes {
            let taken = self.taken_by(route, items, audience);
            if taken.is_empty() {
                continue;
            }
            let standby = route.fallback
                && (!message.ends || items[0].opens)
                && !taken.iter().any(|item| item.told.contains(&route.name));
            if !standby && !message.ends {
                for item in &taken {
                    self.subjects.entry(item.observation.subject.clone()).and_modify(|state| {
                        state.told.insert(route.name.clone());
                    });
                }
            }
            let narrowed = (taken.len() < items.len()).then(|| content(&taken));
            message
                .pending
                .insert(route.name.clone(), Delivery { narrowed, standby, ..Delivery::default() });
        }
        self.queued(message)
    }

    /// A destination hears an incident out once it has heard of it, and never hears only its end.
    fn taken_by<'a, 'b>(
        &self,
        route: &Route,
        items: &'a [Item<'b>],
        audience: &Audience<'_>,
    ) -> Vec<&'a Item<'b>> {
        let behind =
            self.outbox.queue.iter().filter(|message| message.pending.contains_key(&route.name));
        let behind: HashSet<_> = behind.flat_map(Message::subjects).collect();
        let takes = |item: &&Item<'_>| {
            let told = item.told.contains(&route.name);
            let wanted =
                item.observation.is_for(route, audience.routes) && route.takes(&item.topic());
            // It was adopted, or whoever was told has been renamed or replaced.
            let orphaned = || {
                item.told.is_empty()
                    || item
                        .told
                        .iter()
                        .any(|name| audience.routes.iter().all(|route| route.name != *name))
            };
            match item.kind() {
                // Nobody is woken for what is over already.
                _ if item.decision.event == Event::FailedMeanwhile => wanted && !route.pages,
                _ if item.decision.event.is_ending() => {
                    told || (wanted && !route.fallback && orphaned())
                }
                Kind::Reminder if behind.contains(&item.observation.subject) => false,
                _ => told || wanted,
            }
        };
        items.iter().filter(takes).collect()
    }

    pub(super) fn new_message(&mut self, text: Text, topics: Vec<Topic>, now: Time) -> Message {
        let (id, content) = (self.outbox.next_id(), Content { text, topics });
        Message { id, content, raised_at: now, ..Message::default() }
    }

    pub(super) fn queued(&mut self, message: Message) -> Message {
        if !message.pending.is_empty() {
            self.outbox.queue.push(message.clone());
        }
        message
    }
}

impl Event {
    fn kind(self) -> Kind {
        match self {
            Self::First => Kind::First,
            Self::Reminder | Self::StillUnchecked => Kind::Reminder,
            Self::Restored => Kind::Restored,
            Self::Unchecked | Self::FailedMeanwhile | Self::Closed(_) => Kind::Notice,
        }
    }
}

impl Item<'_> {
    fn kind(&self) -> Kind {
        self.decision.event.kind()
    }

    /// Items with the same group and event share a message.
    pub(super) fn group(&self) -> &str {
        let own = self.observation.cause.as_ref().unwrap_or(&self.observation.subject).as_str();
        match self.decision.event {
            Event::Unchecked => UNCHECKED,
            _ => self.decision.incident.group.as_deref().unwrap_or(own),
        }
    }

    fn topic(&self) -> Topic {
        let subject: &SubjectId = &self.observation.subject;
        Topic {
            subject: subject.clone(),
            opened_as: self.opened_as.clone(),
            name: self.observation.name.clone(),
            status: self.decision.incident.status,
            over: self.over.clone(),
            is_effect: false,
            opens: self.opens,
        }
    }
}

fn topics(items: &[&Item<'_>]) -> Vec<Topic> {
    let subjects: HashSet<_> = items.iter().map(|item| item.observation.subject.as_str()).collect();
    let is_effect = |item: &Item<'_>| {
        item.group() != item.observation.subject.as_str() && subjects.contains(item.group())
    };
    items.iter().map(|item| Topic { is_effect: is_effect(item), ..item.topic() }).collect()
}

/// The items of each message. Every batch has one event, and a cause comes before its effects.
fn batches(items: Vec<Item<'_>>) -> Vec<Vec<Item<'_>>> {
    let mut events: BTreeMap<_, BTreeMap<String, Vec<_>>> = BTreeMap::new();
    for item in items {
        let groups =
            events.entry((item.decision.event, item.decision.incident.printed_only)).or_default();
        groups.entry(item.group().into()).or_default().push(item);
    }
    let mut counts: BTreeMap<Kind, usize> = BTreeMap::new();
    for (&(event, _), groups) in &events {
        *counts.entry(event.kind()).or_default() += groups.len();
    }
    let mut batches = Vec::new();
    for ((event, _), mut groups) in events {
        for (group, items) in &mut groups {
            items.sort_by_key(|item| item.observation.subject.as_str() != group);
        }
        match counts[&event.kind()] > MOST_OF_A_KIND {
            true => batches.push(groups.into_values().flatten().collect()),
            false => batches.extend(groups.into_values()),
        }
    }
    batches
}
