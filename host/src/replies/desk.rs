//! The one handler of replies: who may ask for what, and doing it.

use std::sync::Arc;

use super::Handled;
use super::choice::{self, Meant};
use super::command::{Command, HELP, Verb};
use super::hearing::thread_key;
use super::report::{self, advice, name_of};
use crate::alerts::{Audience, LONGEST_SILENCE, Message, Silence, Text};
use crate::audit::Record;
use crate::components::Catalog;
use crate::intents::Clerk;
use crate::routines::Survey;
use crate::routines::fix::{self, Fixed};
use crate::sandbox::Sandbox;
use crate::slack::{Said, SlackId, Thread};
use crate::store::State;
use crate::subject::{Status, SubjectId};
use crate::tenant::Tenant;
use crate::time::Time;

/// In one cycle, so that nobody can make the monitor flood a channel.
const MOST_REFUSALS: usize = 5;

/// The answer to something typed at a terminal.
pub(crate) struct Answer {
    pub(crate) text: Text,
    /// It was not understood, or not done.
    pub(crate) declined: bool,
}

pub(crate) struct Desk<'a> {
    tenant: &'a Tenant,
    sandbox: &'a Arc<Sandbox>,
    audience: &'a Audience<'a>,
    now: Time,
    /// Those who wait for a fresh check: of one subject, or of all.
    waiting: Vec<(Option<Thread>, Option<SubjectId>)>,
    refusals: usize,
    pub(crate) raised: Vec<Message>,
    pub(crate) answer: Option<Answer>,
}

/// Who is asking, and where. At a terminal it is an admin, in no thread.
struct Asker<'a> {
    user: Option<&'a SlackId>,
    thread: Option<&'a Thread>,
    is_admin: bool,
    /// It is surely meant for us, so even a name that fits nothing deserves an answer.
    meant_for_us: bool,
}

enum Outcome {
    Done(Text),
    Declined(Text),
    AfterCheck(Option<SubjectId>),
    Ignored,
}

impl<'a> Desk<'a> {
    pub(crate) fn new(
        tenant: &'a Tenant,
        sandbox: &'a Arc<Sandbox>,
        audience: &'a Audience<'a>,
        now: Time,
    ) -> Self {
        Self {
            tenant,
            sandbox,
            audience,
            now,
            waiting: Vec::new(),
            refusals: 0,
            raised: Vec::new(),
            answer: None,
        }
    }

    pub(crate) async fn take_all(
        &mut self,
        typed: Option<&str>,
        heard: &[Said],
        state: &mut State,
    ) {
        for said in heard {
            self.take(said, state).await;
        }
        if let Some(text) = typed {
            self.take_typed(text, state).await;
        }
    }

    async fn take_typed(&mut self, text: &str, state: &mut State) {
        let asker = Asker { user: None, thread: None, is_admin: true, meant_for_us: true };
        let outcome = match Command::parse(text) {
            Some(command) => self.obey(command, &asker, state).await,
            None => declined(HELP),
        };
        self.conclude(outcome, None, state);
    }

    async fn take(&mut self, said: &Said, state: &mut State) {
        let Said { thread, user, text, addressed, .. } = said;
        if state.replies.handled.contains_key(&said.key()) {
            return;
        }
        let in_incident = state.alerts.open_threads().any(|(own, ..)| own.is(thread));
        let in_request = state.intents.requests.iter().any(|request| request.is_in(thread));
        let in_channel = self.tenant.settings.slack.channel.as_ref() == Some(&thread.channel)
            || state.alerts.open_threads().any(|(own, ..)| own.channel == thread.channel);
        let is_admin = self.audience.admins.contains(user);
        let asker = Asker {
            user: Some(user),
            thread: Some(thread),
            is_admin,
            meant_for_us: in_incident || *addressed,
        };

        let answered = self.clerk().answer(thread, user, text, state).await;
        let outcome = match Command::parse(text) {
            _ if answered.is_some() => Outcome::Ignored,
            Some(stop @ Command::About(Verb::Stop, _)) if in_request || *addressed => {
                self.obey(stop, &asker, state).await
            }
            Some(command) if in_channel || (*addressed && is_admin) => {
                self.obey(command, &asker, state).await
            }
            None if *addressed && in_channel => declined(HELP),
            _ => Outcome::Ignored,
        };
        // In a request's thread, what is not an answer now must not become one later.
        if in_request || answered.is_some() || !matches!(outcome, Outcome::Ignored) {
            state
                .replies
                .handled
                .insert(said.key(), Handled { thread: thread_key(thread), at: self.now });
        }
        self.raised.extend(answered);
        self.refusals += usize::from(!is_admin && !matches!(outcome, Outcome::Ignored));
        if is_admin || in_request || self.refusals <= MOST_REFUSALS {
            self.conclude(outcome, Some(thread), state);
        }
    }

    pub(crate) fn wants_check(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Answers those who waited for the check that has now been made.
    pub(crate) fn report(&mut self, state: &mut State) {
        for (thread, subject) in std::mem::take(&mut self.waiting) {
            let text =
                subject.map_or_else(|| report::overview(state), |subject| advice(state, &subject));
            self.conclude(Outcome::Done(text), thread.as_ref(), state);
        }
    }

    fn conclude(&mut self, outcome: Outcome, thread: Option<&Thread>, state: &mut State) {
        let (text, declined) = match outcome {
            Outcome::Ignored => return,
            Outcome::AfterCheck(subject) => return self.waiting.push((thread.cloned(), subject)),
            Outcome::Done(text) => (text, false),
            Outcome::Declined(text) => (text, true),
        };
        match thread {
            Some(_) => self.raised.push(state.alerts.say(text, thread, self.audience, self.now)),
            None => self.answer = Some(Answer { text, declined }),
        }
    }

    async fn obey(&self, command: Command, asker: &Asker<'_>, state: &mut State) -> Outcome {
        let only_admins = || self.deny(asker, "Only an admin can do that, so nothing was changed.");
        let (verb, name) = match command {
            Command::Help => return Outcome::Done(Text::default().plain(HELP)),
            Command::Status => return Outcome::Done(report::overview(state)),
            Command::RunCheck if asker.is_admin => return Outcome::AfterCheck(None),
            Command::RunCheck => return only_admins(),
            Command::About(verb, name) => (verb, name),
        };
        let offer = |choices: &[_]| Outcome::Declined(choice::offer(verb, choices, state));
        // "Stop worrying, I am on it" is talk between people.
        let is_talk =
            !asker.meant_for_us || (asker.thread.is_some() && name.split(' ').count() > 3);
        let subject = match choice::meant(verb, &name, asker.thread, state) {
            Meant::One(subject) => subject,
            Meant::Perhaps(choices) => return offer(&choices),
            Meant::Nothing if is_talk => return Outcome::Ignored,
            Meant::Nothing => return offer(&choice::nearest(&name, state)),
        };
        match verb {
            Verb::Check if asker.is_admin => Outcome::AfterCheck(Some(subject)),
            Verb::Check => {
                let checked = state.meta.last_run_at.unwrap_or(self.now).readable();
                Outcome::Done(advice(state, &subject).plain(format!("\n(As of {checked}.)")))
            }
            Verb::Stop => self.stop(&subject, asker, state).await,
            _ if !asker.is_admin => only_admins(),
            Verb::Fix => self.fix(&subject, asker, state).await,
            Verb::Snooze(Some(length)) if length <= LONGEST_SILENCE => {
                self.snooze(subject, self.now + length, asker, state)
            }
            Verb::Snooze(_) => Outcome::Declined(
                Text::default()
                    .plain("For how long? It can be up to a year, as in ")
                    .code(&Verb::Snooze(None).with(subject.local()))
                    .plain("."),
            ),
        }
    }

    fn snooze(
        &self,
        subject: SubjectId,
        until: Time,
        asker: &Asker<'_>,
        state: &mut State,
    ) -> Outcome {
        let reason = asker.user.map(|user| format!("snoozed by {}", user.as_str()));
        let silence = Silence::new(&name_of(state, &subject), until, reason.as_deref());
        let text = Text::default()
            .plain("I'll say nothing more about ")
            .strong(&silence.name)
            .plain(format!(" until {}, unless it recovers.", until.readable()));
        self.tenant.audit(|| silence.record(&subject, self.now).with("user", asker.user));
        state.alerts.silences.insert(subject, silence);
        Outcome::Done(text)
    }

    async fn fix(&self, subject: &SubjectId, asker: &Asker<'_>, state: &mut State) -> Outcome {
        let Self { tenant, now, .. } = *self;
        let catalog = &Catalog::load(tenant, self.sandbox, false).await;
        let survey = Survey::glance(tenant, catalog, state.routines.clone(), now).await;
        let judged = survey.find(subject);
        match judged.and_then(|judged| fix::track(tenant, judged, asker.thread.is_none(), now)) {
            Some(Ok(Fixed { text, skill })) => {
                skill
                    .iter()
                    .for_each(|skill| fix::await_first_report(&mut state.routines, skill, now));
                Outcome::Done(text)
            }
            Some(Err(why)) => declined(&format!("Nothing was changed, because {why}.")),
            None if state.subject(subject).is_some_and(|each| each.status <= Status::Healthy) => {
                Outcome::Done(advice(state, subject).plain(" There is nothing to fix."))
            }
            None => Outcome::Done(
                Text::default()
                    .plain("I can't put this right myself. ")
                    .then(advice(state, subject)),
            ),
        }
    }

    async fn stop(&self, subject: &SubjectId, asker: &Asker<'_>, state: &mut State) -> Outcome {
        let name = Text::default().strong(&name_of(state, subject));
        let made_here = state.intents.requests.iter().find_map(|request| {
            let created = request
                .created
                .clone()
                .filter(|created| SubjectId::routine(&created.id) == *subject)?;
            Some((created, asker.is_admin || request.requester.as_ref() == asker.user))
        });
        let Some((created, may_stop)) = made_here else {
            let snooze = Verb::Snooze(None).with(subject.local());
            let text = name.plain(" is not a routine that I created, so I have left it alone. ");
            return Outcome::Declined(
                text.plain("To quieten its alerts, use ").code(&snooze).plain("."),
            );
        };
        if !may_stop {
            let why =
                "Only an admin, or whoever asked for it, can stop it, so nothing was changed.";
            return self.deny(asker, why);
        }
        match self.clerk().stop(&created, state).await {
            Ok(()) => Outcome::Done(name.plain(" is cancelled, and will not run again.")),
            Err(error) => {
                Outcome::Declined(name.plain(format!(" could not be cancelled. {error}.")))
            }
        }
    }

    fn deny(&self, asker: &Asker<'_>, why: &str) -> Outcome {
        self.tenant.audit(|| {
            Record::denial(format!("A reply was refused. {why}"), self.now).with("user", asker.user)
        });
        declined(why)
    }

    fn clerk(&self) -> Clerk<'a> {
        Clerk { tenant: self.tenant, audience: self.audience, now: self.now }
    }
}

fn declined(why: &str) -> Outcome {
    Outcome::Declined(Text::default().plain(why))
}
