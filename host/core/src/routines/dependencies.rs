//! Which routines need which: as their entries state it, or as their text suggests. Pure.

use super::graph::{Graph, Link};
use super::mentions::Mentions;
use super::registry::Member;

const MAX_DEPENDENCIES: usize = 1000;

pub(super) fn graph(members: &[Member], warnings: &mut Vec<String>) -> Graph {
    let names = members.iter().enumerate().flat_map(|(n, member)| {
        let health = &member.known.health;
        let listed_name = member.listed().and_then(|routine| routine.listed_name.as_ref());
        [&health.short_id, &health.name]
            .into_iter()
            .chain(listed_name)
            .map(move |name| (n, name.as_str()))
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
            let runs = |&owner: &usize| !members[owner].has_stopped();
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

pub(super) fn are_guessed(member: &Member) -> bool {
    member.listed().is_none_or(|routine| routine.depends_on.is_none())
}

/// How sure it is that `member` needs `upstream`, which is the `stopped` one or is cut off by it.
pub(super) fn link(member: &Member, upstream: &Member, stopped: &Member) -> Link {
    let Some(routine) = member.listed().filter(|_| are_guessed(member)) else {
        return if member.listed().is_some() { Link::Stated } else { Link::Guessed };
    };
    let last_success = member.known.health.execution_record.last_successful_run_at;
    if last_success.is_none() || last_success < stopped.stopped_at() {
        return Link::Guessed;
    }
    // A name such as "Report" may be there as an everyday word. "Daily report" or "a7f3" is meant.
    let health = &upstream.known.health;
    let names = [&health.name, &health.short_id].map(String::as_str).into_iter();
    let telling = names.filter(|name| !name.chars().all(char::is_alphabetic));
    match Mentions::new(telling.enumerate()).find(&routine.content).next() {
        Some(_) => Link::Guessed,
        None => Link::Disproved,
    }
}
