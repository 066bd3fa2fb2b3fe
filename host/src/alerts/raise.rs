//! From a cycle's verdicts to its messages: one for each cause, and a digest for a crowd. Pure.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::book::AlertBook;
use super::compose;
use super::outbox::{Kind, Message};
use super::policy::{Decision, Event, Moment, Policy, Verdict};
use super::state::AlertState;
use super::text::{SlackId, Text};
use crate::subject::SubjectId;
use crate::tenant::Tenant;
use crate::time::Time;

/// More messages of one kind than this become one digest.
const MOST_OF_A_KIND: usize = 5;

/// The group of all subjects that could not be checked.
const UNCHECKED: &str = "unchecked";

/// A verdict on one subject, with the words for it.
#[derive(Clone, Debug)]
pub(crate) struct Observation {
    pub(crate) subject: SubjectId,
    pub(crate) name: String,
    pub(crate) verdict: Verdict,
    /// What was seen, in plain sentences.
    pub(crate) what: String,
    /// The routines that depend on it.
    pub(crate) affects: Vec<Affected>,
    /// Who is tagged beside the admins.
    pub(crate) owners: Vec<SlackId>,
    /// The subject whose trouble this is part of. They share one message.
    pub(crate) cause: Option<SubjectId>,
}

#[derive(Clone, Debug)]
pub(crate) struct Affected {
    pub(crate) id: String,
    pub(crate) name: String,
}

impl Observation {
    pub(crate) fn new(subject: SubjectId, name: &str, verdict: Verdict) -> Self {
        let (what, affects, owners) = Default::default();
        Self { subject, name: name.into(), verdict, what, affects, owners, cause: None }
    }
}

/// A trouble of the monitor's own. It is said once, however many cycles it lasts.
#[derive(Clone, Debug)]
pub(crate) struct Notice {
    pub(crate) subject: SubjectId,
    pub(crate) text: String,
}

/// Who reads the messages.
pub(crate) struct Audience<'a> {
    pub(crate) admins: &'a [SlackId],
    /// What a command in a message needs in order to find the root.
    pub(crate) command_flags: &'a str,
    /// Without a destination, messages are raised for printing and not queued.
    pub(crate) can_send: bool,
}

impl<'a> Audience<'a> {
    pub(crate) fn of(tenant: &'a Tenant) -> Self {
        let (settings, command_flags) = (&tenant.settings, &tenant.home.command_flags);
        Self { admins: &settings.admins, command_flags, can_send: tenant.can_send() }
    }
}

/// One subject's part in a message.
pub(super) struct Item<'a> {
    pub(super) observation: &'a Observation,
    pub(super) decision: Decision,
}

impl AlertBook {
    /// Applies the policy to each observation, and queues the messages that it calls for.
    /// A subject with no observation keeps its state.
    pub(crate) fn raise(
        &mut self,
        observations: &[Observation],
        policy: &Policy,
        audience: &Audience<'_>,
        now: Time,
    ) -> Vec<Message> {
        let items = self.decide_all(observations, policy, audience.can_send, now);
        let raise = |items: Vec<Item<'_>>| {
            let text = compose::message(&items, audience, now);
            self.raise_one(&items, text, audience, now)
        };
        batches(items).into_iter().map(raise).collect()
    }

    /// Raises each notice that is new. `current` is all that hold, so the rest are over.
    pub(crate) fn notify(
        &mut self,
        current: &[Notice],
        audience: &Audience<'_>,
        now: Time,
    ) -> Vec<Message> {
        let before = std::mem::take(&mut self.notices);
        let mut messages = Vec::new();
        for Notice { subject, text } in current {
            let said = before.get(subject).copied();
            self.notices.insert(subject.clone(), audience.can_send || said == Some(true));
            if said.is_none_or(|queued| audience.can_send && !queued) {
                let text = compose::notice(text, audience);
                let message = self.new_message(Kind::Notice, vec![subject.clone()], text, now);
                self.outbox.queue.extend(audience.can_send.then(|| message.clone()));
                messages.push(message);
            }
        }
        messages
    }

    fn decide_all<'a>(
        &mut self,
        observations: &'a [Observation],
        policy: &Policy,
        can_send: bool,
        now: Time,
    ) -> Vec<Item<'a>> {
        let waiting: HashSet<_> = self.outbox.queue.iter().flat_map(|m| &m.subjects).collect();
        let mut items = Vec::new();
        for observation in observations {
            let subject = &observation.subject;
            let mut state = self.subjects.remove(subject).unwrap_or_default();
            let moment = Moment { now, waiting: waiting.contains(subject), can_send };
            let decision = policy.decide(&mut state, &observation.verdict, moment);
            items.extend(decision.map(|decision| Item { observation, decision }));
            if state != AlertState::default() && !matches!(observation.verdict, Verdict::Closed(_))
            {
                self.subjects.insert(subject.clone(), state);
            }
        }
        items
    }

    fn raise_one(
        &mut self,
        items: &[Item<'_>],
        text: Text,
        audience: &Audience<'_>,
        now: Time,
    ) -> Message {
        let subjects = items.iter().map(|item| item.observation.subject.clone()).collect();
        let mut message = self.new_message(items[0].kind(), subjects, text, now);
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
        if audience.can_send && !items[0].decision.incident.printed_only {
            self.outbox.queue.push(message.clone());
        }
        message
    }

    fn new_message(
        &mut self,
        kind: Kind,
        subjects: Vec<SubjectId>,
        text: Text,
        now: Time,
    ) -> Message {
        let id = self.outbox.next_id();
        Message { id, kind, subjects, text, raised_at: now, follows: Vec::new(), hold: None }
    }
}

impl Item<'_> {
    fn kind(&self) -> Kind {
        match self.decision.event {
            Event::First => Kind::First,
            Event::Reminder | Event::StillUnchecked => Kind::Reminder,
            Event::Restored => Kind::Restored,
            Event::Unchecked | Event::Closed(_) => Kind::Notice,
        }
    }

    /// Items with the same group and event share a message.
    pub(super) fn group(&self) -> &str {
        let own = self.observation.cause.as_ref().unwrap_or(&self.observation.subject).as_str();
        match self.decision.event {
            Event::Unchecked => UNCHECKED,
            _ => self.decision.incident.group.as_deref().unwrap_or(own),
        }
    }
}

/// The items of each message. Every batch has one event, and a cause comes before its effects.
fn batches(items: Vec<Item<'_>>) -> Vec<Vec<Item<'_>>> {
    let mut events: BTreeMap<_, BTreeMap<String, Vec<_>>> = BTreeMap::new();
    for item in items {
        let groups =
            events.entry((item.decision.event, item.decision.incident.printed_only)).or_default();
        groups.entry(item.group().into()).or_default().push(item);
    }
    let mut batches = Vec::new();
    for mut groups in events.into_values() {
        for (group, items) in &mut groups {
            items.sort_by_key(|item| item.observation.subject.as_str() != group);
        }
        match groups.len() > MOST_OF_A_KIND {
            true => batches.push(groups.into_values().flatten().collect()),
            false => batches.extend(groups.into_values()),
        }
    }
    batches
}
