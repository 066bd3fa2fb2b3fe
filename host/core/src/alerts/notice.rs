//! The monitor's own troubles: told at once, and reminded of for as long as they last. Pure.

use serde::{Deserialize, Serialize};

use super::book::AlertBook;
use super::compose;
use super::message::{Kind, Message, Topic};
use super::observation::Audience;
use super::policy::Policy;
use super::text::Text;
use crate::subject::{Status, SubjectId};
use crate::time::Time;
use crate::words;

#[derive(Clone, Debug)]
pub struct Notice {
    pub subject: SubjectId,
    pub text: String,
    pub gravity: Gravity,
    /// How many mistakes it stands for. One more is news.
    pub causes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gravity {
    /// It happened, and is said once.
    News,
    /// It goes on until someone puts it right.
    Trouble,
    /// The same, and meanwhile a whole list of subjects is not watched.
    UnreadList,
}

impl Notice {
    pub fn new(gravity: Gravity, part: &str, text: String) -> Self {
        Self { subject: SubjectId::monitor(part), text, gravity, causes: 1 }
    }
}

/// A trouble that has been told.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lasting {
    pub(super) since: Time,
    pub(super) told_at: Time,
    reminders: u32,
    causes: usize,
    pub(super) summary: String,
}

impl AlertBook {
    /// Raises what the notices call for. `current` is all that hold, so the rest are over.
    pub fn notify(
        &mut self,
        current: &[Notice],
        policy: &Policy,
        audience: &Audience<'_>,
        now: Time,
    ) -> Vec<Message> {
        let before = std::mem::take(&mut self.notices);
        let mut over = std::mem::take(&mut self.lasting);
        let mut messages = Vec::new();
        for Notice { subject, text, gravity, causes } in current {
            let topic = Topic::monitor(subject.clone());
            let can_send = audience.routes.iter().any(|route| route.takes(&topic));
            let was_queued = before.get(subject).copied();
            self.notices.insert(subject.clone(), can_send || was_queued == Some(true));

            let fresh = Lasting { since: now, told_at: now, causes: *causes, ..Lasting::default() };
            let mut lasting = over.remove(subject).unwrap_or(fresh);
            let has_grown = *causes > lasting.causes;
            (lasting.causes, lasting.summary) = (*causes, words::line(text, 300));
            lasting.told_at = lasting.told_at.min(now);
            let said = if has_grown || was_queued.is_none_or(|was_queued| can_send && !was_queued) {
                Some((Kind::Notice, text.clone()))
            } else if self.is_reminder_due(subject, &lasting, policy, now) {
                lasting.reminders += 1;
                let age = words::span(now - lasting.since);
                Some((Kind::Reminder, format!("{text} This has been so for {age}.")))
            } else {
                None
            };
            if let Some((kind, text)) = said {
                lasting.told_at = now;
                let mut message =
                    self.new_message(compose::notice(&text, audience), vec![topic], now);
                message.kind = kind;
                message.address_to(audience.routes);
                messages.push(self.queued(message));
            }
            if *gravity != Gravity::News {
                self.lasting.insert(subject.clone(), lasting);
            }
        }
        for (subject, lasting) in over {
            let was_queued = before.get(&subject) == Some(&true);
            messages.extend(self.end(subject, &lasting, was_queued, policy, audience, now));
        }
        messages
    }

    fn is_reminder_due(
        &self,
        subject: &SubjectId,
        lasting: &Lasting,
        policy: &Policy,
        now: Time,
    ) -> bool {
        now - lasting.told_at >= policy.silence.max(1)
            && policy.max_reminders.is_none_or(|most| lasting.reminders < most)
            && policy.maintenance.iter().all(|window| window.shields(subject, "", now).is_none())
            && self.outbox.queue.iter().all(|queued| queued.sent || !queued.is_about(subject))
    }

    /// The end of a brief trouble is told only to pagers, which would keep its incident open.
    fn end(
        &mut self,
        subject: SubjectId,
        lasting: &Lasting,
        was_queued: bool,
        policy: &Policy,
        audience: &Audience<'_>,
        now: Time,
    ) -> Option<Message> {
        let was_brief = lasting.reminders == 0 && now - lasting.since < policy.unknown_after;
        let routes = audience.routes.iter();
        let routes =
            routes.filter(|route| was_queued && !route.fallback && (route.pages || !was_brief));
        let routes = Vec::from_iter(routes.cloned());
        if was_brief && routes.is_empty() {
            return None;
        }
        let age = words::span(now - lasting.since);
        let text = Text::default()
            .plain(format!("✅ After {age}, this no longer holds: \"{}\"", lasting.summary));
        let topic = Topic { over: vec![Status::Unknown], ..Topic::monitor(subject) };
        let mut message = self.new_message(text, vec![topic], now);
        (message.kind, message.ends) = (Kind::Restored, true);
        message.address_to(&routes);
        Some(self.queued(message))
    }
}
