//! The one handler of replies: whether one is for us, which action it asks for, and the answer.

use probehost_core::alerts::{Message, Silence, Text};
use probehost_core::replies::choice::Meant;
use probehost_core::replies::report::{advice, name_of};
use probehost_core::replies::{Command, HELP, Handled, Verb, choice, report};
use probehost_core::slack::{SlackMessage, Thread};
use probehost_core::state::State;
use probehost_core::subject::{Status, SubjectId};
use probehost_core::time::Seconds;

use super::incoming::thread_key;
use crate::app::action::{Action, Actions, Actor, Done, Refusal};

/// In one cycle, so that nobody can make the monitor flood a channel.
const MOST_ANSWERS_TO_MEMBERS: usize = 5;

/// The answer to something typed at a terminal.
pub(crate) struct TypedAnswer {
    pub(crate) text: Text,
    /// It was not understood, or not done.
    pub(crate) declined: bool,
}

pub(crate) struct ReplyHandler<'a> {
    actions: Actions<'a>,
    /// Those who wait for a fresh check: of one subject, or of all.
    waiting: Vec<(Option<Thread>, Option<SubjectId>)>,
    answers_to_members: usize,
    pub(crate) raised: Vec<Message>,
    pub(crate) answer: Option<TypedAnswer>,
}

/// Who is asking, and where. At a terminal it is an admin, in no thread.
struct Asker<'a> {
    actor: Actor<'a>,
    thread: Option<&'a Thread>,
    /// It is surely meant for us, so even a name that fits nothing deserves an answer.
    meant_for_us: bool,
}

enum Handling {
    Done(Text),
    Declined(Text),
    AfterCheck(Option<SubjectId>),
    Ignored,
}

impl<'a> ReplyHandler<'a> {
    pub(crate) fn new(actions: Actions<'a>) -> Self {
        Self {
            actions,
            waiting: Vec::new(),
            answers_to_members: 0,
            raised: Vec::new(),
            answer: None,
        }
    }

    pub(crate) async fn take_all(
        &mut self,
        typed: Option<&str>,
        heard: &[SlackMessage],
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
        let asker = Asker { actor: Actor::Terminal, thread: None, meant_for_us: true };
        let outcome = match Command::parse(text) {
            Some(command) => self.obey(command, &asker, state).await,
            None => declined(HELP),
        };
        self.conclude(outcome, None, state);
    }

    async fn take(&mut self, said: &SlackMessage, state: &mut State) {
        let SlackMessage { thread, user, text, addressed, .. } = said;
        let Actions { tenant, audience, now, .. } = self.actions;
        if state.replies.handled.contains_key(&said.key()) {
            return;
        }
        let in_incident = state.alerts.open_threads().any(|(own, ..)| own.is(thread));
        let in_request = state.intents.requests.iter().any(|request| request.is_in(thread));
        let in_channel = tenant.settings.delivery.slack.channel.as_ref() == Some(&thread.channel)
            || state.alerts.open_threads().any(|(own, ..)| own.channel == thread.channel);
        let is_admin = audience.admins.contains(user);
        let asker = Asker {
            actor: if is_admin { Actor::Admin(user) } else { Actor::Member(user) },
            thread: Some(thread),
            meant_for_us: in_incident || *addressed,
        };

        let answered = tenant.intent_scan(audience, now).answer(thread, user, text, state).await;
        let outcome = match Command::parse(text) {
            _ if answered.is_some() => Handling::Ignored,
            Some(stop @ Command::About(Verb::Stop, _)) if in_request || *addressed => {
                self.obey(stop, &asker, state).await
            }
            Some(command) if in_channel || (*addressed && is_admin) => {
                self.obey(command, &asker, state).await
            }
            None if *addressed && in_channel => declined(HELP),
            _ => Handling::Ignored,
        };
        // In a request's thread, what is not an answer now must not become one later.
        if in_request || answered.is_some() || !matches!(outcome, Handling::Ignored) {
            state
                .replies
                .handled
                .insert(said.key(), Handled { thread: thread_key(thread), at: now });
        }
        self.raised.extend(answered);
        self.answers_to_members += usize::from(!is_admin && !matches!(outcome, Handling::Ignored));
        if is_admin || in_request || self.answers_to_members <= MOST_ANSWERS_TO_MEMBERS {
            self.conclude(outcome, Some(thread), state);
        }
    }

    /// Answers those who waited for the check that has now been made.
    pub(crate) fn report(&mut self, state: &mut State) {
        for (thread, subject) in std::mem::take(&mut self.waiting) {
            let text =
                subject.map_or_else(|| report::overview(state), |subject| advice(state, &subject));
            self.conclude(Handling::Done(text), thread.as_ref(), state);
        }
    }

    fn conclude(&mut self, outcome: Handling, thread: Option<&Thread>, state: &mut State) {
        let (text, declined) = match outcome {
            Handling::Ignored => return,
            Handling::AfterCheck(subject) => return self.waiting.push((thread.cloned(), subject)),
            Handling::Done(text) => (text, false),
            Handling::Declined(text) => (text, true),
        };
        match thread {
            Some(_) => self.raised.push(state.alerts.say(
                text,
                thread,
                self.actions.audience,
                self.actions.now,
            )),
            None => self.answer = Some(TypedAnswer { text, declined }),
        }
    }

    async fn obey(&mut self, command: Command, asker: &Asker<'_>, state: &mut State) -> Handling {
        let (verb, name) = match command {
            Command::Help => return Handling::Done(Text::default().plain(HELP)),
            Command::Status => return Handling::Done(report::overview(state)),
            Command::RunCheck => {
                let applied = self.actions.apply(Action::Check(None), asker.actor, state).await;
                return applied
                    .map_or_else(|why| declined(&why.to_string()), |_| Handling::AfterCheck(None));
            }
            Command::About(verb, name) => (verb, name),
        };
        let offer = |choices: &[_]| Handling::Declined(choice::offer(verb, choices, state));
        // "Stop worrying, I am on it" is talk between people.
        let is_talk =
            !asker.meant_for_us || (asker.thread.is_some() && name.split(' ').count() > 3);
        let subject = match choice::meant(verb, &name, asker.thread, state) {
            Meant::One(subject) => subject,
            Meant::Perhaps(choices) => return offer(&choices),
            Meant::Nothing if is_talk => return Handling::Ignored,
            Meant::Nothing => return offer(&choice::nearest(&name, state)),
        };
        let action = match verb {
            Verb::Check if !asker.actor.is_admin() => {
                let checked = state.meta.last_run_at.unwrap_or(self.actions.now).readable();
                return Handling::Done(
                    advice(state, &subject).plain(format!("\n(As of {checked}.)")),
                );
            }
            Verb::Check => Action::Check(Some(subject.clone())),
            Verb::Fix => Action::Fix(subject.clone()),
            Verb::Stop => Action::Stop(subject.clone()),
            Verb::Snooze(length) => Action::Silence {
                subject: subject.clone(),
                length: length.unwrap_or(Seconds::MAX),
                reason: asker.actor.user().map(|user| format!("snoozed by {}", user.as_str())),
            },
        };
        match self.actions.apply(action, asker.actor, state).await {
            Ok(done) => account_of(done, &subject, state),
            Err(refusal) => Handling::Declined(reason_for(refusal, verb, &subject, state)),
        }
    }
}

fn account_of(done: Done, subject: &SubjectId, state: &State) -> Handling {
    Handling::Done(match done {
        Done::CheckDue(subject) => return Handling::AfterCheck(subject),
        Done::Silenced(Silence { name, until, .. }) => Text::default()
            .plain("I'll say nothing more about ")
            .strong(&name)
            .plain(format!(" until {}, unless it recovers.", until.readable())),
        Done::Ended(said) | Done::Unchanged(said) => Text::default().plain(said),
        Done::Fixed(text) | Done::Advised(text) => text,
        Done::NoFix
            if state.subject(subject).is_some_and(|each| each.status <= Status::Healthy) =>
        {
            advice(state, subject).plain(" There is nothing to fix.")
        }
        Done::NoFix => {
            Text::default().plain("I can't put this right myself. ").then(advice(state, subject))
        }
    })
}

fn reason_for(refusal: Refusal, verb: Verb, subject: &SubjectId, state: &State) -> Text {
    let snooze = Verb::Snooze(None).with(subject.local());
    match refusal {
        Refusal::TooLong => Text::default().plain("For how long? It can be up to a year, as in ").code(&snooze).plain("."),
        Refusal::NotCreatedHere => Text::default()
            .strong(&name_of(state, subject))
            .plain(" is not a routine that I created, so I have left it alone. To quieten its alerts, use ")
            .code(&snooze)
            .plain("."),
        Refusal::Failed(why) if verb == Verb::Fix => Text::default().plain(format!("Nothing was changed, because {why}.")),
        Refusal::Failed(why) => Text::default().plain(why + "."),
        refusal => Text::default().plain(refusal.to_string()),
    }
}

fn declined(why: &str) -> Handling {
    Handling::Declined(Text::default().plain(why))
}
