//! From findings and the dependency graph to each routine's status and verdict. Pure.

use super::facts::Finding;
use super::graph::Graph;
use super::health::{Drift, Known};
use super::mentions::Mentions;
use super::registry::{Member, Presence};
use super::routine::{Reports, Routine};
use crate::alerts::{Affected, Observation, Problem, Verdict};
use crate::subject::{Status, SubjectId};
use crate::time::Time;
use crate::words;

/// `downstreamImpact` lists this many. The full count stands beside it.
const DOWNSTREAM_LISTED: usize = 25;
const MAX_DEPENDENCIES: usize = 1000;

/// A routine after a cycle.
pub(crate) struct Judged {
    pub(crate) known: Box<Known>,
    /// `None` if it is not listed now.
    pub(crate) routine: Option<Box<Routine>>,
    /// `None` where nothing new is known, so its alert state is to be left alone.
    pub(crate) observation: Option<Observation>,
    pub(crate) changed: bool,
}

pub(super) struct Judge<'a> {
    /// The standard rules gave their findings in this cycle.
    pub(super) checked: bool,
    /// Turns arguments into a command line for this root.
    pub(super) command: &'a dyn Fn(&str) -> String,
    pub(super) now: Time,
}

/// The part of a routine that other routines' verdicts speak of.
struct Peer {
    id: String,
    name: String,
    dropped: bool,
}

impl Judge<'_> {
    pub(super) fn judge(&self, members: Vec<Member>, warnings: &mut Vec<String>) -> Vec<Judged> {
        let graph = dependency_graph(&members, warnings);
        let cut_off = graph.cut_off_by(|n| !members[n].known.registration.active);
        let counts = graph.downstream_counts();
        let peer = |Member { known, .. }: &Member| Peer {
            id: known.health.short_id.clone(),
            name: known.health.name.clone(),
            dropped: known.registration.dropped_at.is_some(),
        };
        let peers: Vec<_> = members.iter().map(peer).collect();
        let ids = |all: &[usize]| all.iter().map(|&n| peers[n].id.clone()).collect();

        let mut judged = Vec::with_capacity(members.len());
        for (n, Member { mut known, presence, is_new }) in members.into_iter().enumerate() {
            // A paused routine that has gone matters only while something needs it.
            if matches!(presence, Presence::Gone) && !peers[n].dropped && counts[n] == 0 {
                continue;
            }
            let downstream = graph.downstream(n, DOWNSTREAM_LISTED);
            let before = known.health.status;
            known.health.dependencies = ids(&graph.dependencies[n]);
            (known.health.downstream_impact, known.health.downstream_impact_count) =
                (ids(&downstream), counts[n]);

            let cause = cut_off[n].map(|cause| &peers[cause]);
            let observation = self.verdict(&mut known, &presence, cause).map(|verdict| {
                let Known { health, registration } = &*known;
                // What a stopped routine cuts off has verdicts of its own, in the same message.
                let at_risk = downstream.iter().filter(|_| health.status == Status::Degraded);
                Observation {
                    what: health.status_reason.clone().unwrap_or_default(),
                    affects: at_risk
                        .map(|&n| Affected { id: peers[n].id.clone(), name: peers[n].name.clone() })
                        .collect(),
                    owners: registration.creator.iter().cloned().collect(),
                    cause: cause.map(|cause| SubjectId::routine(&cause.id)),
                    ..Observation::new(SubjectId::routine(&health.short_id), &health.name, verdict)
                }
            });
            let changed = is_new || before != known.health.status;
            let routine =
                if let Presence::Listed(routine) = presence { Some(routine) } else { None };
            judged.push(Judged { known, routine, observation, changed });
        }
        judged
    }

    /// Sets the routine's status and its reason, unless nothing new is known.
    fn verdict(
        &self,
        known: &mut Known,
        presence: &Presence,
        cause: Option<&Peer>,
    ) -> Option<Verdict> {
        let (findings, once) = match presence {
            Presence::Unseen => return None,
            Presence::Gone if known.registration.dropped_at.is_some() => {
                (vec![self.dropped(known)], false)
            }
            Presence::Listed(routine) if routine.active => {
                let own = match &routine.timetable {
                    Ok(_) if self.checked => known.registration.findings.clone(),
                    Ok(_) if cause.is_some() => Vec::new(),
                    Ok(_) => return None,
                    Err(why) => vec![finding(
                        Status::Unverifiable,
                        "entry",
                        why.clone(),
                        "Correct its entry.".into(),
                    )],
                };
                let never_heard =
                    routine.reports == Reports::Nothing && known.health.last_fired_at.is_none();
                (cause.map(cut_off).into_iter().chain(own).collect(), never_heard)
            }
            Presence::Listed(_) | Presence::Gone => {
                self.conclude(known, Status::Paused, &[]);
                return Some(Verdict::Closed("paused"));
            }
        };

        let status = findings.iter().map(|found| found.status).max().unwrap_or(Status::Healthy);
        let deciding: Vec<_> = findings.iter().filter(|found| found.status == status).collect();
        self.conclude(known, status, &deciding);
        known.health.overdue_by = findings.iter().find_map(|found| Some(self.now - found.missed?));
        Some(match status {
            Status::Healthy => Verdict::Healthy,
            _ => Verdict::Problem(Problem {
                causes: deciding.iter().map(|found| found.cause.clone()).collect(),
                once: once && status == Status::Unverifiable,
                ..Problem::new(status)
            }),
        })
    }

    fn conclude(&self, known: &mut Known, status: Status, deciding: &[&Finding]) {
        let Known { health, registration } = known;
        let mut reasons: Vec<_> = deciding.iter().map(|found| found.observation.clone()).collect();
        if deciding.iter().any(|found| found.missed.is_some()) {
            reasons.extend(
                health.schedule_in_words.iter().map(|words| format!("It is set to run {words}.")),
            );
        }
        if registration.active {
            reasons.extend(registration.drift.and_then(zone_hint));
        } else {
            (health.next_due_at, health.overdue_by) = (None, None);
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
            "dropped",
            format!(
                "It has disappeared from its scheduler, where it was last seen at {last_seen}."
            ),
            format!("Add it to the scheduler again. If it was removed on purpose, run `{forget}`."),
        )
    }
}

fn cut_off(cause: &Peer) -> Finding {
    let (state, remedy) = match cause.dropped {
        true => ("has disappeared from its scheduler", "Bring back"),
        false => ("is paused", "Resume"),
    };
    finding(
        Status::Broken,
        "dependency",
        format!("It depends on {}, which {state}.", cause.name),
        format!(
            "{remedy} {}. If this routine does not need it, list what it does need in dependsOn.",
            cause.name
        ),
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

fn dependency_graph(members: &[Member], warnings: &mut Vec<String>) -> Graph {
    let names = members.iter().enumerate().flat_map(|(n, Member { known, .. })| {
        [(n, known.health.short_id.as_str()), (n, known.health.name.as_str())]
    });
    let mentions = Mentions::new(names);
    let mut upstream_of = |(n, member): (usize, &Member)| {
        let health = &member.known.health;
        let named: Vec<_> =
            match member.listed().map(|routine| (&routine.depends_on, &routine.content)) {
                Some((None, content)) => mentions.find(content).collect(),
                Some((Some(names), _)) => {
                    let unknown = names.iter().filter(|name| mentions.named(name).is_none());
                    warnings.extend(unknown.map(|name| {
                        format!("{} depends on \"{name}\", which is no routine.", health.name)
                    }));
                    names.iter().filter_map(|name| mentions.named(name)).collect()
                }
                None => health.dependencies.iter().filter_map(|id| mentions.named(id)).collect(),
            };
        let mut upstream = Vec::new();
        for owners in named.into_iter().filter(|owners| owners.binary_search(&n).is_err()) {
            // Of routines that share a name, one that runs is enough.
            let owners = &owners[..owners.len().min(MAX_DEPENDENCIES)];
            let runs = |&owner: &usize| members[owner].known.registration.active;
            let any_runs = owners.iter().any(runs);
            upstream.extend(owners.iter().copied().filter(|owner| runs(owner) || !any_runs));
        }
        upstream.sort_unstable();
        upstream.dedup();
        upstream.truncate(MAX_DEPENDENCIES);
        upstream
    };
    Graph::new(members.iter().enumerate().map(&mut upstream_of).collect())
}
