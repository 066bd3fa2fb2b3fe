//! What one cycle leaves for the next.

use serde::{Deserialize, Serialize};

use crate::alerts::{AlertBook, Audience, Observation, Policy};
use crate::check::Checks;
use crate::history::{Change, HistoryClock, Unsaved};
use crate::integrations::{IntegrationHealth, Integrations};
use crate::intents::Intents;
use crate::program::HOST;
use crate::replies::Replies;
use crate::routines::{Known, Routines};
use crate::subject::{Census, Kind, Section, Status, SubjectId};
use crate::system::SystemState;
use crate::time::{MINUTE, Time};
use crate::words;

/// Everything that one cycle leaves for the next.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub meta: Meta,
    pub integrations: Integrations,
    pub routines: Routines,
    pub alerts: AlertBook,
    pub replies: Replies,
    pub intents: Intents,
    pub system: SystemState,
    /// The subjects that are neither integrations nor routines.
    #[serde(alias = "projects")]
    pub checks: Checks,
    pub unsaved: Unsaved,
}

/// What every kind of subject has.
pub struct Subject<'a> {
    pub id: SubjectId,
    pub name: &'a str,
    pub status: Status,
    pub reason: Option<&'a str>,
    pub remedy: Option<&'a str>,
    pub details: Details<'a>,
}

pub enum Details<'a> {
    Integration(&'a IntegrationHealth),
    Routine(&'a Known),
    Check,
}

#[derive(Debug, thiserror::Error)]
pub enum NameError {
    #[error("\"{0}\" fits {1}; give one")]
    Ambiguous(String, String),
    #[error("nothing is called \"{0}\"; the nearest is \"{1}\"")]
    Unknown(String, String),
    #[error("nothing has been checked yet; `{HOST} run` comes first")]
    NothingChecked,
}

/// The routines that a subject's trouble reaches.
#[derive(Default)]
pub struct Affects<'a> {
    /// The id and name of each, or of the nearest.
    pub routines: Vec<(&'a str, &'a str)>,
    pub count: usize,
    /// They only mention it.
    pub is_guessed: bool,
}

impl State {
    pub fn subjects(&self) -> impl Iterator<Item = Subject<'_>> {
        let integrations = self.integrations.values().map(|health| Subject {
            id: SubjectId::integration(&health.id),
            name: &health.name,
            status: health.status,
            reason: health.degradation_summary.as_deref(),
            remedy: health.remedy(),
            details: Details::Integration(health),
        });
        let checks = self.checks.iter().map(|(id, check)| Subject {
            id: id.clone(),
            name: &check.name,
            status: check.status,
            reason: check.reason.as_deref(),
            remedy: check.remedy.as_deref(),
            details: Details::Check,
        });
        let routines = self.routines.values().map(|known| Subject {
            id: SubjectId::routine(&known.health.short_id),
            name: &known.health.name,
            status: known.health.status,
            reason: known.health.status_reason.as_deref(),
            remedy: known.health.remediation_hint.as_deref(),
            details: Details::Routine(known),
        });
        integrations.chain(routines).chain(checks)
    }

    pub fn subject(&self, id: &SubjectId) -> Option<Subject<'_>> {
        self.subjects().find(|each| each.id == *id)
    }

    /// The subjects with this id or, failing that, this name in any letter case.
    pub fn called(&self, wanted: &str) -> Vec<Subject<'_>> {
        let folded = wanted.to_lowercase();
        let exactly = |each: &Subject<'_>| [each.id.as_str(), each.id.local()].contains(&wanted);
        let loosely = |each: &Subject<'_>| {
            [each.name, each.id.local()].map(str::to_lowercase).contains(&folded)
        };
        let found: Vec<_> = self.subjects().filter(exactly).collect();
        if found.is_empty() { self.subjects().filter(loosely).collect() } else { found }
    }

    /// The one subject that a person means by a name.
    pub fn find(&self, wanted: &str) -> Result<Subject<'_>, NameError> {
        let (mut found, wanted) = (self.called(wanted), words::line(wanted, 200));
        if found.len() > 1 {
            let ids = Vec::from_iter(found.iter().map(|each| &each.id));
            return Err(NameError::Ambiguous(wanted, words::list(&ids, 10)));
        }
        found.pop().ok_or_else(|| {
            match words::nearest(&wanted, self.subjects().map(|each| each.name)) {
                Some(nearest) => NameError::Unknown(wanted, nearest.into()),
                None => NameError::NothingChecked,
            }
        })
    }

    pub fn affected_by<'a>(&'a self, subject: &Subject<'a>) -> Affects<'a> {
        match subject.details {
            Details::Integration(health) => Affects {
                routines: health
                    .affected_routines
                    .iter()
                    .map(|user| (&*user.short_id, &*user.name))
                    .collect(),
                count: health.affected_routines.len(),
                is_guessed: true,
            },
            Details::Routine(Known { health, .. }) => {
                let downstream = Vec::from_iter(
                    health.downstream_impact.iter().filter_map(|id| self.routines.get(id)),
                );
                Affects {
                    routines: downstream
                        .iter()
                        .map(|known| (&*known.health.short_id, &*known.health.name))
                        .collect(),
                    count: health.downstream_impact_count,
                    is_guessed: downstream.iter().any(|known| !known.states_dependencies),
                }
            }
            Details::Check => Affects::default(),
        }
    }

    /// Stops watching a subject between cycles, and closes any incident about it.
    pub fn retire(
        &mut self,
        closed: Observation,
        policy: &Policy,
        audience: &Audience<'_>,
        now: Time,
    ) {
        let subject = &closed.subject;
        if subject.is(Kind::Routine) {
            self.routines.remove(subject.local());
            self.unsaved.moves.push((subject.local().into(), None));
        } else if subject.is(Kind::Integration) {
            self.integrations.remove(subject.local());
        }
        self.note_gap(now);
        self.record(vec![Change::removal(subject.clone(), now)], now);
        self.alerts.raise(&[closed], policy, audience, now);
    }

    /// Keeps a time with no cycles out of the uptime figures. It comes before anything else is
    /// recorded at `now`.
    pub fn note_gap(&mut self, now: Time) {
        let Some((last, due)) = self.meta.last_run_at.zip(self.meta.next_run_at) else { return };
        let seen = self.meta.judged_at().unwrap_or(last).max(last);
        let from = due.max(seen);
        let is_noted = self.meta.clock.last_gap.is_some_and(|(_, until)| until == now);
        if !is_noted && now - from > (due - last).max(5 * MINUTE) {
            let change = |(at, status)| Change {
                subject: crate::history::watching(),
                at,
                status,
                reason: None,
            };
            self.unsaved
                .changes
                .extend([(from, Status::Unknown), (now, Status::Healthy)].map(change));
            (self.meta.clock.last_gap, self.meta.clock.untold_gap) =
                (Some((seen, now)), Some((seen, now)));
        }
    }

    /// Takes what is learned from runs, which the JSON files leave out, from an older copy.
    pub fn inherit_habits(&mut self, older: Self) {
        for (id, before) in older.routines {
            if let Some(known) = self
                .routines
                .get_mut(&id)
                .filter(|known| known.runs.all().count() < before.runs.all().count())
            {
                known.runs.inherit(before.runs);
                known.punctuality = before.punctuality;
            }
        }
    }

    /// Adds changes of status to the history, with the next commit.
    pub fn record(&mut self, changes: Vec<Change>, now: Time) {
        self.meta.clock.stamp(changes, &mut self.unsaved, now);
    }

    /// Whether there is more than the disk, which a root with nothing in it watches too.
    pub fn watches_something(&self) -> bool {
        self.system.score.is_some()
            || self
                .subjects()
                .any(|each| each.status != Status::Paused && !each.id.is(Kind::System))
    }

    pub fn checks_in(&self, section: Section) -> Checks {
        let within = self.checks.iter().filter(|(id, _)| id.is_in(section));
        within.map(|(id, check)| (id.clone(), check.clone())).collect()
    }

    /// Up to schema 2, the system kept its checks apart from the others.
    pub fn upgraded(mut self) -> Self {
        self.checks.append(&mut self.system.own_checks);
        self
    }

    pub fn census(&self) -> Census {
        self.subjects().map(|subject| subject.status).collect()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    /// Counts commits, to tell which of two copies is the newer.
    pub revision: u64,
    pub last_run_at: Option<Time>,
    pub next_run_at: Option<Time>,
    pub clock: HistoryClock,
    /// The id of the routine that runs the monitor.
    pub own_routine: Option<String>,
    /// The parts of the last cycle that failed.
    pub failures: Vec<String>,
    /// The one among them that a later delivery can cure.
    pub backlog: Option<String>,
}

impl Meta {
    /// The time up to which the history is known.
    pub fn judged_at(&self) -> Option<Time> {
        self.clock.latest.or(self.last_run_at)
    }
    /// Whether a whole cycle has been missed since the last one.
    pub fn is_stale(&self, now: Time) -> bool {
        let Some((last, next)) = self.last_run_at.zip(self.next_run_at) else { return false };
        now > next + (next - last).max(MINUTE)
    }

    /// Says whether that is a change.
    pub fn note_backlog(&mut self, backlog: Option<String>) -> bool {
        let before = std::mem::replace(&mut self.backlog, backlog);
        self.failures.retain(|failure| Some(failure) != before.as_ref());
        self.failures.extend(self.backlog.clone());
        before != self.backlog
    }
}
