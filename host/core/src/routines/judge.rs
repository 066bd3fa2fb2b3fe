//! From findings and the dependency graph to each routine's status and verdict. Pure.

use super::dependencies;
use super::facts::Finding;
use super::health::{Drift, Known};
use super::registry::{Member, Presence};
use super::routine::{Halt, Reports, Routine};
use crate::alerts::{Affected, DROPPED, FAILED_RUN, Observation, Problem, Verdict};
use crate::history::Change;
use crate::routines::{KeptRun, RunNews, RunOutcome};
use crate::subject::{Status, SubjectId};
use crate::time::Time;
use crate::words;

/// `downstreamImpact` lists this many. The full count stands beside it.
const DOWNSTREAM_LISTED: usize = 25;

const BY_LOG_ALONE: &str = "It came with the system, and is judged only by whether cron starts it.";

/// A routine after a cycle.
pub struct Judged {
    pub known: Box<Known>,
    /// `None` if it is not listed now.
    pub routine: Option<Box<Routine>>,
    /// `None` where nothing new is known, so its alert state is to be left alone.
    pub observation: Option<Observation>,
    pub changes: Vec<Change>,
    /// Those that began or ended since it was last judged.
    pub runs: Vec<KeptRun>,
    /// Something has happened to it since then.
    pub is_news: bool,
}

impl Judged {
    /// Another routine's trouble decides its status.
    pub fn is_cut_off(&self) -> bool {
        self.observation.as_ref().is_some_and(|observation| observation.cause.is_some())
    }
}

pub struct Judge<'a> {
    /// The standard rules gave their findings in this cycle.
    pub checked: bool,
    /// Turns arguments into a command line for this root.
    pub command: &'a dyn Fn(&str) -> String,
    pub now: Time,
}

/// The part of a routine that other routines' verdicts speak of.
struct Peer {
    id: String,
    name: String,
    dropped: bool,
    halted: bool,
    /// What it depends on is only guessed.
    guesses: bool,
}

/// The routine whose stopping cuts another off.
#[derive(Clone, Copy)]
struct Upstream<'a> {
    peer: &'a Peer,
    is_guessed: bool,
}

impl Judge<'_> {
    pub fn judge(&self, members: Vec<Member>, warnings: &mut Vec<String>) -> Vec<Judged> {
        let graph = dependencies::graph(&members, warnings);
        let cut_off = graph.cut_off_by(
            |n| members[n].has_stopped(),
            |n, upstream, stopped| {
                dependencies::link(&members[n], &members[upstream], &members[stopped])
            },
        );
        let counts = graph.downstream_counts();
        let peer = |member: &Member| Peer {
            id: member.known.health.short_id.clone(),
            name: member.known.health.name.clone(),
            dropped: member.known.registration.dropped_at.is_some(),
            halted: member.listed().is_some_and(|routine| routine.halt.is_some()),
            guesses: dependencies::are_guessed(member),
        };
        let peers: Vec<_> = members.iter().map(peer).collect();
        let ids = |all: &[usize]| all.iter().map(|&n| peers[n].id.clone()).collect();

        let mut judged = Vec::with_capacity(members.len());
        for (n, mut member) in members.into_iter().enumerate() {
            // A paused routine that has gone matters only while something needs it.
            if matches!(member.presence, Presence::Gone) && !peers[n].dropped && counts[n] == 0 {
                continue;
            }
            let downstream = graph.downstream(n, DOWNSTREAM_LISTED);
            member.known.states_dependencies = !peers[n].guesses;
            let health = &mut member.known.health;
            health.dependencies = ids(&graph.dependencies[n]);
            (health.downstream_impact, health.downstream_impact_count) =
                (ids(&downstream), counts[n]);

            let cause = cut_off[n].map(|cause| Upstream {
                peer: &peers[cause.routine],
                is_guessed: cause.is_guessed,
            });
            let at_risk = downstream.iter().map(|&n| Affected {
                id: peers[n].id.clone(),
                name: peers[n].name.clone(),
                is_guessed: peers[n].guesses,
            });
            judged.push(self.one(member, cause, at_risk));
        }
        judged
    }

    /// Judges a routine that is not cut off, with no look at the others. `downstream` is what needs it.
    pub fn alone(&self, member: Member, downstream: impl Iterator<Item = Affected>) -> Judged {
        self.one(member, None, downstream)
    }

    fn one(
        &self,
        member: Member,
        cause: Option<Upstream<'_>>,
        downstream: impl Iterator<Item = Affected>,
    ) -> Judged {
        let Member { mut known, presence, is_new, news } = member;
        let before = Some(known.health.status).filter(|_| !is_new);
        let observation = self.verdict(&mut known, &presence, cause, &news).map(|verdict| {
            let Known { health, registration, .. } = &*known;
            let last_failure = news.runs.iter().rfind(|kept| kept.run.has_failed());
            let what = match last_failure {
                Some(failure) if health.status == Status::Healthy => failure.error.clone(),
                _ => health.status_reason.clone(),
            };
            Observation {
                what: what.unwrap_or_default(),
                remedy: health.remediation_hint.clone(),
                // What a stopped routine cuts off has verdicts of its own, in the same message.
                affects: downstream.filter(|_| health.status == Status::Degraded).collect(),
                owners: registration.creator.iter().cloned().collect(),
                cause: cause.map(|cause| SubjectId::routine(&cause.peer.id)),
                destinations: match &presence {
                    Presence::Listed(routine) => routine.destinations.clone(),
                    Presence::Gone | Presence::Unseen => None,
                },
                cause_is_guessed: cause.is_some_and(|cause| cause.is_guessed),
                failed_runs: news.failures,
                good_runs: health.next_due_at.map(|_| news.successes),
                ..Observation::new(SubjectId::routine(&health.short_id), &health.name, verdict)
            }
        });
        if observation.is_none() {
            known.runs.untold += news.failures;
        }
        let changes = self.changes(&known, before, &news);
        let routine = if let Presence::Listed(routine) = presence { Some(routine) } else { None };
        let is_news = !changes.is_empty()
            || !news.endings.is_empty()
            || news.failures > 0
            || news.has_other_findings;
        Judged { known, routine, observation, changes, runs: news.runs, is_news }
    }

    /// Where its runs decide its status, each changed that when it ended, and not when it was read.
    fn changes(&self, known: &Known, before: Option<Status>, news: &RunNews) -> Vec<Change> {
        let Known { health, registration, .. } = known;
        let has_failed = registration.findings.iter().any(|found| found.cause == FAILED_RUN);
        let runs_decide = matches!(before, Some(Status::Healthy | Status::Degraded))
            && (health.status == Status::Healthy
                || (health.status == Status::Degraded && has_failed));
        let by_runs =
            news.endings.iter().filter(|_| runs_decide).map(|&(at, outcome)| match outcome {
                RunOutcome::Ok => (at, Status::Healthy),
                RunOutcome::Failed | RunOutcome::Partial => (at, Status::Degraded),
            });
        let (mut changes, mut current) = (Vec::<Change>::new(), before);
        for (at, status) in by_runs.chain([(self.now, health.status)]) {
            if current.replace(status) != Some(status) {
                let at = changes.last().map_or(at, |last| last.at.max(at));
                let reason = (status == Status::Degraded).then(|| "A run failed.".into());
                changes.push(Change {
                    subject: SubjectId::routine(&health.short_id),
                    at,
                    status,
                    reason,
                });
            }
        }
        if let Some(last) = changes.last_mut() {
            last.reason.clone_from(&health.status_reason);
        }
        changes
    }

    /// Sets the routine's status and its reason. Where nothing new is known, there is no verdict.
    fn verdict(
        &self,
        known: &mut Known,
        presence: &Presence,
        cause: Option<Upstream<'_>>,
        news: &RunNews,
    ) -> Option<Verdict> {
        let is_stock = matches!(presence, Presence::Listed(routine) if routine.is_stock);
        let (findings, once) = match presence {
            Presence::Unseen => return unknown(known, "Its list could not be read."),
            Presence::Gone if known.registration.dropped_at.is_some() => {
                (vec![self.dropped(known)], false)
            }
            Presence::Listed(routine) if routine.active => {
                let mut own = match &routine.halt {
                    Some(halt) => vec![halted(halt)],
                    None if self.checked => known.registration.findings.clone(),
                    None if cause.is_some() || routine.timetable.is_err() => Vec::new(),
                    None => return unknown(known, "The rules for routines could not be run."),
                };
                for found in &mut own {
                    if news.is_tolerated && found.cause == FAILED_RUN {
                        (found.status, found.remedy) = (Status::Healthy, String::new());
                    }
                }
                if routine.is_stock && routine.log.is_some() {
                    own.retain(|found| found.status != Status::Unverifiable);
                    own.push(finding(Status::Healthy, "", BY_LOG_ALONE.into(), String::new()));
                }
                if let Err(why) = &routine.timetable {
                    own.retain(|found| found.status >= Status::Degraded && !routine.anonymous);
                    let remedy = "Correct its entry.".into();
                    own.push(finding(Status::Unverifiable, "entry", why.clone(), remedy));
                }
                let never_heard = match routine.reports {
                    Reports::Nothing => known.health.last_fired_at.is_none(),
                    _ => routine.log.is_some() && !known.health.execution_record.found,
                };
                (
                    cause.map(|cause| cut_off(routine, cause)).into_iter().chain(own).collect(),
                    never_heard,
                )
            }
            Presence::Listed(_) | Presence::Gone => {
                self.conclude(known, Status::Paused, &[]);
                return Some(Verdict::Closed("paused"));
            }
        };

        let status = findings.iter().map(|found| found.status).max().unwrap_or(Status::Healthy);
        if known.registration.cannot_record && status < Status::Degraded && news.endings.is_empty()
        {
            return unknown(known, "The disk is full, so its runs cannot be recorded.");
        }
        let deciding: Vec<_> = findings.iter().filter(|found| found.status == status).collect();
        self.conclude(known, status, &deciding);
        known.health.overdue_by = findings.iter().find_map(|found| Some(self.now - found.missed?));
        Some(match status {
            Status::Healthy => Verdict::Healthy,
            Status::Unverifiable if is_stock => Verdict::Unknown { silent: true },
            _ => Verdict::Problem(Problem {
                causes: deciding.iter().map(|found| found.cause.clone()).collect(),
                once: once && status == Status::Unverifiable,
                ..Problem::new(status)
            }),
        })
    }

    fn conclude(&self, known: &mut Known, status: Status, deciding: &[&Finding]) {
        let Known { health, registration, .. } = known;
        let mut reasons: Vec<_> = deciding.iter().map(|found| found.observation.clone()).collect();
        if deciding.iter().any(|found| found.missed.is_some()) {
            reasons.extend(
                health.schedule_in_words.iter().map(|words| format!("It is set to run {words}.")),
            );
        }
        if registration.active {
            reasons.extend(registration.drift.and_then(zone_hint));
        } else {
            (health.next_due_at, health.overdue_by, health.deadline) = (None, None, None);
        }
        let remedies: Vec<_> = deciding.iter().map(|found| found.remedy.as_str()).collect();
        let joined = |text: String| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        (health.status, health.status_reason) = (status, joined(reasons.join(" ")));
        health.remediation_hint = joined(remedies.join(" "));
    }

    fn dropped(&self, known: &Known) -> Finding {
        let forget = (self.command)(&format!(
            "routines forget {}",
            words::shell_word(&known.health.short_id)
        ));
        let last_seen = known.registration.last_seen.readable();
        finding(
            Status::Broken,
            DROPPED,
            format!(
                "It has disappeared from its scheduler, where it was last seen at {last_seen}."
            ),
            format!("Add it to the scheduler again. If it was removed on purpose, run `{forget}`."),
        )
    }
}

/// The notice about what failed stands for it, so any incident about it is left as it is.
fn unknown(known: &mut Known, why: &str) -> Option<Verdict> {
    let health = &mut known.health;
    if health.status != Status::Paused {
        (health.status, health.status_reason) = (Status::Unknown, Some(why.into()));
        (health.remediation_hint, health.overdue_by) = (None, None);
    }
    None
}

fn halted(Halt { what, remedy, .. }: &Halt) -> Finding {
    finding(Status::Broken, "halted", format!("{what}."), remedy.clone())
}

fn cut_off(routine: &Routine, Upstream { peer, is_guessed }: Upstream<'_>) -> Finding {
    let name = &peer.name;
    let (state, remedy) = match peer {
        Peer { dropped: true, .. } => ("has disappeared from its scheduler", "Bring back"),
        Peer { halted: true, .. } => ("its scheduler has given up on", "Repair"),
        _ => ("is paused", "Resume"),
    };
    let claim = if is_guessed { "Going by its text, it may depend" } else { "It depends" };
    let otherwise = match (&routine.depends_on, routine.reports) {
        (Some(_), _) => "take it out of dependsOn",
        // Such a scheduler's entries have no dependsOn.
        (None, Reports::Outcomes) => "take its name out of this routine's text",
        (None, _) => "list what it does need in dependsOn",
    };
    finding(
        Status::Broken,
        "dependency",
        format!("{claim} on {name}, which {state}."),
        format!("{remedy} {name}. If this routine does not need it, {otherwise}."),
    )
}

fn finding(status: Status, cause: &str, observation: String, remedy: String) -> Finding {
    Finding { status, cause: cause.into(), observation, remedy, ..Finding::default() }
}

fn zone_hint(Drift { hours, runs }: Drift) -> Option<String> {
    let (by, direction) =
        (words::count(hours.abs(), "hour"), if hours > 0 { "late" } else { "early" });
    (runs >= 2).then(|| {
        format!("Its runs keep coming {by} {direction}, so its time zone may be set wrongly.")
    })
}
