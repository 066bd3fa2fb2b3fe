//! What alerting is told: a verdict on each subject, and who listens.

use super::policy::Verdict;
use super::route::Route;
use crate::slack::SlackId;
use crate::subject::SubjectId;

/// A verdict on one subject, with the words for it.
#[derive(Clone, Debug)]
pub struct Observation {
    pub subject: SubjectId,
    pub name: String,
    pub verdict: Verdict,
    /// What follows its name in an alert, in place of the usual words for its status.
    pub headline: Option<&'static str>,
    /// What was seen, in plain sentences.
    pub what: String,
    pub remedy: Option<String>,
    /// The last lines that a failed run printed, where the settings ask for them.
    pub output: Option<String>,
    /// How many of its runs have failed since it was last judged, whatever the verdict is now.
    pub failed_runs: u32,
    /// How many have worked after those. `None` for a subject that has no runs to wait for.
    pub good_runs: Option<u32>,
    /// The routines that depend on it.
    pub affects: Vec<Affected>,
    /// Who is tagged beside the admins.
    pub owners: Vec<SlackId>,
    /// The names of the only destinations that hear of it.
    pub destinations: Option<Vec<String>>,
    /// The subject whose trouble this is part of. They share one message.
    pub cause: Option<SubjectId>,
    /// That is only guessed, from a name in its text.
    pub cause_is_guessed: bool,
}

#[derive(Clone, Debug)]
pub struct Affected {
    pub id: String,
    pub name: String,
    /// It only mentions the subject, which it may not need.
    pub is_guessed: bool,
}

impl Observation {
    pub fn new(subject: SubjectId, name: &str, verdict: Verdict) -> Self {
        Self {
            subject,
            name: name.into(),
            verdict,
            headline: None,
            remedy: None,
            output: None,
            failed_runs: 0,
            good_runs: None,
            what: String::new(),
            affects: Vec::new(),
            owners: Vec::new(),
            destinations: None,
            cause: None,
            cause_is_guessed: false,
        }
    }

    /// If all that it names have gone from the settings, it is for every one that is there.
    pub(super) fn is_for(&self, route: &Route, all: &[Route]) -> bool {
        let Some(named) = &self.destinations else { return true };
        let have_gone = !named.is_empty() && all.iter().all(|other| !named.contains(&other.name));
        have_gone || named.contains(&route.name)
    }
}

/// Who reads the messages.
pub struct Audience<'a> {
    pub admins: &'a [SlackId],
    /// What a command in a message needs in order to find the root. `None` for readers who cannot
    /// run one, as a host's tenants cannot.
    pub command_flags: Option<&'a str>,
    /// A message that none of them takes is raised for printing, and not queued.
    pub routes: &'a [Route],
    /// A reply in Slack would be read.
    pub can_reply: bool,
}
