//! What people can ask to have done, who may ask for it, and the one place where it is done.

use std::sync::Arc;

use probehost_core::alerts::{Audience, LONGEST_SILENCE, Observation, Silence, Text, Verdict};
use probehost_core::replies::report::name_of;
use probehost_core::slack::SlackId;
use probehost_core::state::{Details, State};
use probehost_core::subject::SubjectId;
use probehost_core::time::{Seconds, Time};
use probehost_core::words;

use crate::app::Tenant;
use crate::platform::audit::{Log, Record};
use crate::platform::root;
use crate::sandbox::Sandbox;
use crate::store::Part;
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
}

#[derive(Clone, Copy)]
pub(crate) enum Actor<'a> {
    /// Whoever can run `host` on the root. Only they are shown text that may hold a secret.
    Terminal,
    Admin(&'a SlackId),
    Member(&'a SlackId),
}

impl<'a> Actor<'a> {
    pub(crate) fn is_admin(self) -> bool {
        !matches!(self, Self::Member(_))
    }

    pub(crate) fn user(self) -> Option<&'a SlackId> {
        match self {
            Self::Terminal => None,
            Self::Admin(user) | Self::Member(user) => Some(user),
        }
    }
}

pub(crate) enum Done {
    Silenced(Silence),
    /// A sentence on what was done.
    Ended(String),
    /// The cycle has yet to make it.
    CheckDue(Option<SubjectId>),
    Fixed(Text),
    /// What has to be changed by hand.
    Advised(Text),
    /// The monitor has no way to fix it.
    NoFix,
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
    Failed(String),
}

/// Applies actions to the state of one tenant, whose lease the caller holds.
pub(crate) struct Actions<'a> {
    pub(crate) tenant: &'a Tenant,
    pub(crate) sandbox: &'a Arc<Sandbox>,
    pub(crate) audience: &'a Audience<'a>,
    pub(crate) now: Time,
}

/// Takes the lease, applies an action for the terminal, and saves any change.
pub(crate) async fn apply_between_cycles(
    tenant: &Tenant,
    sandbox: &Arc<Sandbox>,
    action: Action,
    now: Time,
) -> anyhow::Result<Done> {
    let (mut lease, mut state) = tenant.account.store.lease(&Part::Whole, || {}).await?;
    let audience = &tenant.audience(false);
    let actions = Actions { tenant, sandbox, audience, now };
    let done = actions.apply(action, Actor::Terminal, &mut state).await?;
    if !matches!(done, Done::Advised(_) | Done::NoFix) {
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
        let applied = match action {
            Action::Stop(subject) => self.stop(subject, actor, state).await,
            _ if !actor.is_admin() => Err(Refusal::NotAllowed("an admin can do that")),
            Action::Silence { length, .. } if length > LONGEST_SILENCE => Err(Refusal::TooLong),
            Action::Silence { subject, length, reason } => {
                let silence =
                    Silence::new(&name_of(state, &subject), self.now + length, reason.as_deref());
                let said = format!("{} was silenced until {}.", silence.name, silence.until);
                self.audit(
                    Record::new(Log::Actions, "silence", said, self.now).about(&subject),
                    actor,
                );
                state.alerts.silences.insert(subject, silence.clone());
                Ok(Done::Silenced(silence))
            }
            Action::Unsilence(subject) => self.unsilence(subject, actor, state),
            Action::DropAlerts(destination) => {
                let dropped = state.alerts.outbox.drop_all(destination.as_deref());
                state.meta.note_backlog(state.alerts.outbox.backlog());
                let said = format!("{} dropped.", words::count(dropped, "message"));
                self.audit(Record::new(Log::Actions, "drop_alerts", &said, self.now), actor);
                Ok(Done::Ended(said))
            }
            Action::Check(subject) => Ok(Done::CheckDue(subject)),
            Action::Fix(subject) => self.fix(&subject, actor, state).await,
            Action::FixAll { .. } if actor.user().is_some() => {
                Err(Refusal::NotAllowed("a terminal can show a crontab"))
            }
            Action::FixAll { install } => {
                let survey = self.survey(state).await;
                let fixed =
                    fix_all::wrap_all(self.tenant.sources(), &survey, install, self.now).await;
                fixed
                    .map(|text| Done::Advised(Text::default().plain(text)))
                    .map_err(Refusal::Failed)
            }
            Action::Forget(subject) => self.forget(subject, state).await,
        };
        if let Err(refusal @ Refusal::NotAllowed(_)) = &applied {
            self.audit(Record::denial(format!("A reply was refused. {refusal}"), self.now), actor);
        }
        applied
    }

    fn unsilence(
        &self,
        subject: Option<SubjectId>,
        actor: Actor<'_>,
        state: &mut State,
    ) -> Result<Done, Refusal> {
        let said = match subject {
            Some(subject) => match state.alerts.silences.remove(&subject) {
                Some(silence) => format!("{} is no longer silenced.", silence.name),
                None => return Err(Refusal::NotSilenced(name_of(state, &subject))),
            },
            None => {
                let ended = std::mem::take(&mut state.alerts.silences);
                format!("{} ended.", words::count(ended.len(), "silence"))
            }
        };
        self.audit(Record::new(Log::Actions, "silence", &said, self.now), actor);
        Ok(Done::Ended(said))
    }

    async fn fix(
        &self,
        subject: &SubjectId,
        actor: Actor<'_>,
        state: &mut State,
    ) -> Result<Done, Refusal> {
        let (survey, is_private) = (self.survey(state).await, matches!(actor, Actor::Terminal));
        let track = |judged| fix::track(&self.tenant.context, judged, is_private, self.now);
        let Some(fixed) = survey.find(subject).and_then(track) else { return Ok(Done::NoFix) };
        let Fixed { text, skill } = fixed.map_err(Refusal::Failed)?;
        let Some(skill) = skill else { return Ok(Done::Advised(text)) };
        fix::await_first_report(&mut state.routines, &skill, self.now);
        Ok(Done::Fixed(text))
    }

    async fn forget(&self, subject: SubjectId, state: &mut State) -> Result<Done, Refusal> {
        let name = name_of(state, &subject);
        let listed_in = match state.subject(&subject).map(|found| found.details) {
            Some(Details::Integration(health)) if !health.discovered => Some(root::INTEGRATIONS),
            Some(Details::Check) => Some(root::SETTINGS),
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

    fn audit(&self, record: Record, actor: Actor<'_>) {
        self.tenant.context.audit(|| match actor.user() {
            Some(user) => record.with("user", user),
            None => record,
        });
    }
}
