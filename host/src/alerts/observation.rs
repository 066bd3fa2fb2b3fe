//! What alerting is told: a verdict on each subject, and who listens.

use super::policy::Verdict;
use super::route::Route;
use crate::slack::SlackId;
use crate::subject::SubjectId;
use crate::tenant::Tenant;

/// A verdict on one subject, with the words for it.
#[derive(Clone, Debug)]
pub(crate) struct Observation {
    pub(crate) subject: SubjectId,
    pub(crate) name: String,
    pub(crate) verdict: Verdict,
    /// What follows its name in an alert, in place of the usual words for its status.
    pub(crate) headline: Option<&'static str>,
    /// What was seen, in plain sentences.
    pub(crate) what: String,
    /// The routines that depend on it.
    pub(crate) affects: Vec<Affected>,
    /// Who is tagged beside the admins.
    pub(crate) owners: Vec<SlackId>,
    /// The subject whose trouble this is part of. They share one message.
    pub(crate) cause: Option<SubjectId>,
    /// That is only guessed, from a name in its text.
    pub(crate) cause_is_guessed: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Affected {
    pub(crate) id: String,
    pub(crate) name: String,
    /// It only mentions the subject, which it may not need.
    pub(crate) is_guessed: bool,
}

impl Observation {
    pub(crate) fn new(subject: SubjectId, name: &str, verdict: Verdict) -> Self {
        let (what, affects, owners) = Default::default();
        Self {
            subject,
            name: name.into(),
            verdict,
            headline: None,
            what,
            affects,
            owners,
            cause: None,
            cause_is_guessed: false,
        }
    }
}

/// Who reads the messages.
pub(crate) struct Audience<'a> {
    pub(crate) admins: &'a [SlackId],
    /// What a command in a message needs in order to find the root.
    pub(crate) command_flags: &'a str,
    /// A message that none of them takes is raised for printing, and not queued.
    pub(crate) routes: &'a [Route],
    /// A reply in Slack would be read.
    pub(crate) can_reply: bool,
}

impl<'a> Audience<'a> {
    pub(crate) fn of(tenant: &'a Tenant, can_reply: bool) -> Self {
        let (settings, command_flags) = (&tenant.settings, &tenant.home.command_flags);
        Self { admins: &settings.admins, command_flags, routes: &settings.routes, can_reply }
    }
}
