//! Reading recent conversations for requests, and planning what to do about each. Changes nothing.

use super::reading::{Reading, Wish};
use super::{Intents, Request, reading};
use crate::routines::Routine;
use crate::slack::SlackId;
use crate::{names, words};

/// One message that speaks of a routine.
pub struct Finding {
    pub text: String,
    pub plan: Plan,
    pub request: Request,
}

pub enum Plan {
    Create,
    Ask,
    /// The routine of this name does it already.
    AlreadyThere(String),
    Nothing(&'static str),
}

impl Finding {
    pub fn label(&self) -> &str {
        &self.request.label
    }

    /// The routine's name and cron expression, as far as they are known.
    pub fn routine(&self) -> (String, Option<String>) {
        (self.request.wish.name(), self.request.wish.when.cron())
    }

    pub fn question(&self) -> &'static str {
        self.request.wish.question()
    }
}

/// Something that a user said to the agent.
pub struct UserMessage {
    pub key: String,
    pub text: String,
    pub author: Option<SlackId>,
}

/// Stands for one of a conversation's messages, by its id or its text.
pub fn message_key(conversation: &str, message: &str) -> String {
    names::fingerprint(format!("{conversation}\n{}", words::line(message, 1000)))
}

pub struct Scan<'a> {
    pub intents: &'a Intents,
    pub routines: &'a [&'a Routine],
    pub findings: Vec<Finding>,
}

impl Scan<'_> {
    /// Goes through one conversation's messages.
    pub fn read(&mut self, origin: &Request, said: &[UserMessage]) {
        let Intents { requests, seen, .. } = self.intents;
        // Someone who cannot answer in a thread answers in the conversation.
        let mut open = requests
            .iter()
            .find(|open| open.created.is_none() && open.conversation == origin.conversation);
        let opened_at = open.and_then(|open| said.iter().position(|each| each.key == open.key));
        for (at, UserMessage { key, text, author }) in said.iter().enumerate() {
            if seen.contains_key(key) || seen.contains_key(&message_key(&origin.conversation, text))
            {
                continue;
            }
            let requester = author.clone().or(origin.requester.clone());
            let mut request = Request { key: key.clone(), requester, ..origin.clone() };
            let later = said[at + 1..].iter().filter(|each| each.author == *author);
            let later: Vec<_> = later.map(|each| each.text.as_str()).collect();

            let may_answer = opened_at.is_none_or(|opened_at| at == opened_at + 1);
            let answered =
                open.filter(|_| may_answer).and_then(|open| answered(open, &request, text));
            let plan = match (answered, reading::read(text)) {
                (Some(answered), _) => {
                    (request, open) = (answered, None);
                    Plan::Create
                }
                (None, Reading::Unrelated) => continue,
                (None, Reading::NoRequest(why)) => Plan::Nothing(why),
                (None, Reading::Request(wish)) => {
                    request.wish = amended(wish, &later);
                    if request.wish.is_complete() { Plan::Create } else { Plan::Ask }
                }
            };
            let plan = self.reconsider(plan, &request, &later);
            self.add(Finding { text: words::line(text, 200), plan, request });
        }
    }

    /// The plan, unless it was overtaken by what was said before or after, or by what exists.
    fn reconsider(&self, plan: Plan, request: &Request, later: &[&str]) -> Plan {
        let covers = |earlier: &Finding| {
            matches!((&earlier.plan, &plan), (Plan::Create, _) | (Plan::Ask, Plan::Ask))
                && request.repeats(&earlier.request)
        };
        if matches!(plan, Plan::Nothing(_)) {
            plan
        } else if later.iter().any(|text| request.wish.is_withdrawn_by(text)) {
            Plan::Nothing("it was taken back later in the conversation")
        } else if self.findings.iter().any(covers) {
            Plan::Nothing("it repeats an earlier request")
        } else {
            request
                .met_by(self.routines)
                .map_or(plan, |routine| Plan::AlreadyThere(routine.name.clone()))
        }
    }

    fn add(&mut self, new: Finding) {
        for earlier in &mut self.findings {
            if matches!((&earlier.plan, &new.plan), (Plan::Ask, Plan::Create))
                && new.request.repeats(&earlier.request)
            {
                earlier.plan = Plan::Nothing("a later message gave the details");
            }
        }
        self.findings.push(new);
    }
}

/// The open request made whole, if this message is its requester's answer.
fn answered(open: &Request, message: &Request, text: &str) -> Option<Request> {
    let same_person = open.requester.is_none() || open.requester == message.requester;
    let mut wish = open.wish.clone();
    (same_person && wish.complete(text) && wish.is_complete()).then(|| Request {
        key: message.key.clone(),
        wish,
        ..open.clone()
    })
}

/// A wish in the light of its author's later messages.
fn amended(mut wish: Wish, later: &[&str]) -> Wish {
    match later.first().filter(|_| !wish.is_complete()) {
        // A next message with a schedule is surely an answer. One without may be anything.
        Some(next) => {
            let mut completed = wish.clone();
            if wish.has_topic() && completed.complete(next) { completed } else { wish }
        }
        None => {
            wish.when.unclear |= later.iter().copied().any(reading::corrects);
            wish
        }
    }
}
