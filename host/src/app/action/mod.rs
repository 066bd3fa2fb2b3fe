//! What people can ask to have done, who may ask for it, and the one place where it is done.

mod actor;
mod register;

use std::sync::Arc;

use probehost_core::alerts::{Audience, LONGEST_SILENCE, Observation, Silence, Text, Verdict};
use probehost_core::replies::report::name_of;
use probehost_core::routines::Definition;
use probehost_core::state::{Details, State};
use probehost_core::subject::{Kind, SubjectId};
use probehost_core::time::{Seconds, Time};
use probehost_core::words;

pub(crate) use self::actor::{Actor, Caller, Role};
use crate::app::{Fleet, Tenant};
use crate::platform::audit::{Log, Record};
use crate::platform::root;
use crate::sandbox::Sandbox;
use crate::store::keys::Keys;
use crate::store::{Part, action_log};
use crate::watch::routines::fix::Fixed;
use crate::watch::routines::{Survey, fix, fix_all};

pub(crate) enum Action {
    Silence {
        subject: SubjectId,
        length: Seconds,
        reason: Option<String>,
    },
    /// Ends one subject's silence, or every one.
    Unsilence(Option<SubjectId>),
    /// Asks for a fresh check, and an account of one subject or of all.
    Check(Option<SubjectId>),
    /// Makes a routine report its runs.
    Fix(SubjectId),
    /// Shows how to do so for every crontab line that does not, and with `install` does it.
    FixAll {
        install: bool,
    },
    /// Stops watching what has been removed on purpose.
    Forget(SubjectId),
    /// Removes a routine that the intent scan created.
    Stop(SubjectId),
    /// Gives up on the messages that wait for one destination, or for all.
    DropAlerts(Option<String>),
    /// Has the host watch a routine that no scheduler lists, or changes one that it does.
    Register {
        id: String,
        definition: Box<Definition>,
        must_be_new: bool,
    },
    /// These two are for such a routine, by its id.
    Pause {
        id: String,
        paused: bool,
    },
    Unregister(String),
    RotateKeys,
    /// These two are applied to the fleet's operator.
    AddTenant(Arc<Fleet>, String),
    RemoveTenant(Arc<Fleet>, String),
}

impl Action {
    /// Its name in the logs, and what it is about.
    fn topic(&self) -> (&'static str, Option<SubjectId>) {
        let tenant = |name| Some(SubjectId::new(Kind::Tenant, name));
        match self {
            Self::Silence { subject, .. } => ("silence", Some(subject.clone())),
            Self::Unsilence(subject) => ("silence", subject.clone()),
            Self::Check(subject) => ("check", subject.clone()),
            Self::Fix(subject) => ("fix", Some(subject.clone())),
            Self::FixAll { .. } => ("fix", None),
            Self::Forget(subject) => ("forget", Some(subject.clone())),
            Self::Stop(subject) => ("stop", Some(subject.clone())),
            Self::DropAlerts(_) => ("drop_alerts", None),
            Self::Register { id, .. } => ("register", Some(SubjectId::routine(id))),
            Self::Pause { id, .. } => ("pause", Some(SubjectId::routine(id))),
            Self::Unregister(id) => ("unregister", Some(SubjectId::routine(id))),
            Self::RotateKeys => ("rotate_keys", None),
            Self::AddTenant(_, name) => ("add_tenant", tenant(name)),
            Self::RemoveTenant(_, name) => ("remove_tenant", tenant(name)),
        }
    }

    /// The others change only what is kept beside the state.
    fn changes_state(&self) -> bool {
        !matches!(
            self,
            Self::Check(_)
                | Self::Register { .. }
                | Self::Pause { .. }
                | Self::RotateKeys
                | Self::AddTenant(..)
                | Self::RemoveTenant(..)
        )
    }

    /// Who is needed, if this actor will not do.
    fn needs(&self, actor: Actor<'_>) -> Option<&'static str> {
        let (is_allowed, needed) = match self {
            // It depends on who asked for the routine.
            Self::Stop(_) => return None,
            Self::Register { must_be_new: true, .. } | Self::Pause { paused: false, .. }
                if actor.is_pinger() =>
            {
                return None;
            }
            Self::RotateKeys | Self::AddTenant(..) | Self::RemoveTenant(..) => {
                (actor.is_operator(), "the operator can do that")
            }
            Self::FixAll { .. } if actor.is_admin() => {
                (matches!(actor, Actor::Terminal), "a terminal can show a crontab")
            }
            _ => (actor.is_admin(), "an admin can do that"),
        };
        (!is_allowed).then_some(needed)
    }
}

pub(crate) enum Done {
    Silenced(Silence),
    /// A sentence on what was done.
    Ended(String),
    /// A sentence on why there was nothing to do.
    Unchanged(String),
    /// The cycle has yet to make it.
    CheckDue(Option<SubjectId>),
    Fixed(Text),
    /// What has to be changed by hand.
    Advised(Text),
    /// The monitor has no way to fix it.
    NoFix,
}

impl Done {
    /// What to tell whoever asked, if anything.
    pub(crate) fn in_words(&self) -> Option<String> {
        match self {
            Self::Silenced(Silence { name, until, .. }) => {
                let until = until.readable();
                Some(format!(
                    "{name} raises no alerts until {until}, except to say that it has recovered."
                ))
            }
            Self::Ended(said) | Self::Unchanged(said) => Some(said.clone()),
            Self::Fixed(text) | Self::Advised(text) => Some(text.to_plain()),
            Self::NoFix | Self::CheckDue(_) => None,
        }
    }
}

/// Why nothing was changed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("Only {0}, so nothing was changed.")]
    NotAllowed(&'static str),
    #[error("a silence can last up to a year")]
    TooLong,
    #[error("{0} is not silenced")]
    NotSilenced(String),
    #[error("{0} is still listed in {1}; remove it there first")]
    StillListed(String, &'static str),
    #[error("it is not a routine that the intent scan created")]
    NotCreatedHere,
    #[error("{0}")]
    Invalid(String),
    #[error("there is no such {0}")]
    NoSuch(&'static str),
    #[error("{0} exists already")]
    Taken(String),
    #[error("{0} is listed in {1}; change it there")]
    ListedElsewhere(String, String),
    #[error("{1} depends on {0}; change or remove that first")]
    Needed(String, String),
    #[error("there is no room for more than {0} routines")]
    Full(usize),
    #[error("{0}")]
    Failed(String),
}

impl Refusal {
    pub(super) fn failed(error: impl ToString) -> Self {
        Self::Failed(error.to_string())
    }
}

/// Applies actions to the state of one tenant, whose lease the caller holds.
pub(crate) struct Actions<'a> {
    pub(crate) tenant: &'a Tenant,
    pub(crate) sandbox: &'a Arc<Sandbox>,
    pub(crate) audience: &'a Audience<'a>,
    pub(crate) now: Time,
}

/// Takes the lease, applies an action, and saves any change.
pub(crate) async fn apply_between_cycles(
    tenant: &Tenant,
    sandbox: &Arc<Sandbox>,
    action: Action,
    actor: Actor<'_>,
    now: Time,
) -> anyhow::Result<Done> {
    let part = if matches!(action, Action::Check(_)) { Part::NO_ROUTINES } else { Part::Whole };
    let (mut lease, mut state) = tenant.account.store.lease(&part, || {}).await?;
    let (audience, changes_state) = (&tenant.audience(false), action.changes_state());
    let done = Actions { tenant, sandbox, audience, now }.apply(action, actor, &mut state).await?;
    if changes_state && !matches!(done, Done::Advised(_) | Done::NoFix) {
        lease.save_all(&mut state)?;
    }
    Ok(done)
}

impl Actions<'_> {
    pub(crate) async fn apply(
        &self,
        action: Action,
        actor: Actor<'_>,
        state: &mut State,
    ) -> Result<Done, Refusal> {
        let (name, subject) = action.topic();
        let applied = match action.needs(actor) {
            Some(needed) => Err(Refusal::NotAllowed(needed)),
            None => self.carry_out(action, actor, state).await,
        };
        let said = match &applied {
            Ok(Done::Silenced(Silence { name, until, .. })) => {
                format!("{name} was silenced until {until}.")
            }
            Ok(Done::Ended(said)) => said.clone(),
            Ok(Done::Fixed(_)) => "A step that reports each run was added to its skill.".into(),
            Err(refusal @ Refusal::NotAllowed(_)) => {
                self.audit(
                    Record::denial(format!("A reply was refused. {refusal}"), self.now),
                    actor,
                );
                return applied;
            }
            Ok(_) | Err(_) => return applied,
        };
        self.record(name, subject, said, actor);
        applied
    }

    async fn carry_out(
        &self,
        action: Action,
        actor: Actor<'_>,
        state: &mut State,
    ) -> Result<Done, Refusal> {
        match action {
            Action::Silence { length, .. } if length > LONGEST_SILENCE => Err(Refusal::TooLong),
            Action::Silence { subject, length, reason } => {
                let reason = reason.map(|text| self.tenant.context.secrets.scrub(text));
                let silence =
                    Silence::new(&name_of(state, &subject), self.now + length, reason.as_deref());
                state.alerts.silences.insert(subject, silence.clone());
                Ok(Done::Silenced(silence))
            }
            Action::Unsilence(subject) => unsilence(subject, state),
            Action::DropAlerts(destination) => {
                let dropped = state.alerts.outbox.drop_all(destination.as_deref());
                state.meta.note_backlog(state.alerts.outbox.backlog());
                Ok(Done::Ended(format!("{} dropped.", words::count(dropped, "message"))))
            }
            Action::Check(subject) => Ok(Done::CheckDue(subject)),
            Action::Fix(subject) => self.fix(&subject, actor, state).await,
            Action::FixAll { install } => {
                let survey = self.survey(state).await;
                let fixed =
                    fix_all::wrap_all(self.tenant.sources(), &survey, install, self.now).await;
                fixed
                    .map(|text| Done::Advised(Text::default().plain(text)))
                    .map_err(Refusal::Failed)
            }
            Action::Forget(subject) => self.forget(subject, state).await,
            Action::Stop(subject) => self.stop(subject, actor, state).await,
            Action::Register { id, definition, must_be_new } => {
                self.register(&id, *definition, must_be_new, state)
            }
            Action::Pause { id, paused } => self.pause(&id, paused, state),
            Action::Unregister(id) => self.unregister(&id, state),
            Action::RotateKeys => {
                Keys::rotate(&*self.tenant.account.store).map_err(Refusal::failed)?;
                Ok(Done::Ended("The issued keys were replaced.".into()))
            }
            Action::AddTenant(fleet, name) => {
                fleet.add(&name, self.now)?;
                Ok(Done::Ended(format!("The tenant {name} was added.")))
            }
            Action::RemoveTenant(fleet, name) => {
                fleet.remove(&name, self.now)?;
                Ok(Done::Ended(format!(
                    "The tenant {name} was removed. Its files and its state are in .removed."
                )))
            }
        }
    }

    async fn fix(
        &self,
        subject: &SubjectId,
        actor: Actor<'_>,
        state: &mut State,
    ) -> Result<Done, Refusal> {
        let (survey, is_private) = (self.survey(state).await, matches!(actor, Actor::Terminal));
        let track = |judged| fix::track(&self.tenant.context, judged, is_private);
        let Some(fixed) = survey.find(subject).and_then(track) else { return Ok(Done::NoFix) };
        let Fixed { text, skill } = fixed.map_err(Refusal::Failed)?;
        let Some(skill) = skill else { return Ok(Done::Advised(text)) };
        fix::await_first_report(&mut state.routines, &skill, self.now);
        Ok(Done::Fixed(text))
    }

    async fn forget(&self, subject: SubjectId, state: &mut State) -> Result<Done, Refusal> {
        if subject.is(Kind::Routine) && self.registered()?.contains_key(subject.local()) {
            return self.unregister(subject.local(), state);
        }
        let name = name_of(state, &subject);
        let listed_in = match state.subject(&subject).map(|found| found.details) {
            Some(Details::Integration(health)) if !health.discovered => Some(root::INTEGRATIONS),
            Some(Details::Check) => Some(root::SETTINGS),
            Some(Details::Routine(known)) if !self.tenant.account.is_here() => {
                known.registration.dropped_at.is_none().then_some("its scheduler")
            }
            Some(Details::Routine(_)) => {
                let survey = self.survey(state).await;
                survey
                    .find(&subject)
                    .and_then(|judged| judged.routine.as_ref())
                    .map(|_| "its scheduler")
            }
            _ => None,
        };
        if let Some(place) = listed_in {
            return Err(Refusal::StillListed(name, place));
        }
        self.retire(Observation::new(subject, &name, Verdict::Closed("forgotten")), state);
        Ok(Done::Ended(format!(
            "{name} is forgotten. If it turns up again, it will be watched again."
        )))
    }

    async fn stop(
        &self,
        subject: SubjectId,
        actor: Actor<'_>,
        state: &mut State,
    ) -> Result<Done, Refusal> {
        let made_here = state.intents.requests.iter().find_map(|request| {
            let created = request.created.clone()?;
            (SubjectId::routine(&created.id) == subject).then_some((created, &request.requester))
        });
        let (created, requester) = made_here.ok_or(Refusal::NotCreatedHere)?;
        if !actor.is_admin() && requester.as_ref() != actor.user() {
            return Err(Refusal::NotAllowed("an admin, or whoever asked for it, can stop it"));
        }
        let name = name_of(state, &subject);
        let stopped = self.tenant.intent_scan(self.audience, self.now).stop(&created, state).await;
        stopped
            .map_err(|error| Refusal::Failed(format!("{name} could not be cancelled. {error}")))?;
        self.retire(Observation::new(subject, &created.name, Verdict::Closed("stopped")), state);
        Ok(Done::Ended(format!("{name} is cancelled, and will not run again.")))
    }

    /// Read afresh, because a crontab's lines are never stored.
    async fn survey(&self, state: &State) -> Survey {
        let catalog = self.tenant.catalog(self.sandbox, false).await;
        self.tenant.glance(&catalog, self.now).await.survey(state.routines.clone()).await
    }

    fn retire(&self, closed: Observation, state: &mut State) {
        state.retire(closed, &self.tenant.settings.policy, self.audience, self.now);
    }

    fn record(&self, action: &str, subject: Option<SubjectId>, message: String, actor: Actor<'_>) {
        let mut record = Record::new(Log::Actions, action, &message, self.now);
        if let Some(subject) = &subject {
            record = record.about(subject);
        }
        self.audit(record, actor);
        let entry = action_log::Entry {
            at: self.now,
            actor: actor.to_string(),
            action: action.into(),
            subject,
            message,
        };
        if let Err(error) = action_log::add(&*self.tenant.account.store, entry) {
            tracing::warn!("a change by {actor} could not be recorded: {error}");
        }
    }

    fn audit(&self, record: Record, actor: Actor<'_>) {
        self.tenant.context.audit(|| match actor {
            Actor::Terminal => record,
            Actor::Admin(user) | Actor::Member(user) => record.with("user", user),
            Actor::Remote(_) => Record { actor: actor.to_string(), ..record },
        });
    }
}

fn unsilence(subject: Option<SubjectId>, state: &mut State) -> Result<Done, Refusal> {
    let Some(subject) = subject else {
        let ended = std::mem::take(&mut state.alerts.silences);
        return Ok(Done::Ended(format!("{} ended.", words::count(ended.len(), "silence"))));
    };
    match state.alerts.silences.remove(&subject) {
        Some(silence) => Ok(Done::Ended(format!("{} is no longer silenced.", silence.name))),
        None => Err(Refusal::NotSilenced(name_of(state, &subject))),
    }
}
