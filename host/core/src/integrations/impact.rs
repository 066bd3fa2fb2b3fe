//! Which routines an integration's trouble reaches: those that mention it by name.

use super::health::{AffectedRoutine, Impact, IntegrationHealth, Integrations};
use crate::alerts::{Affected, Observation};
use crate::routines::{Judged, MONITOR, Mentions, Routines};
use crate::subject::Status;

/// Lists in each integration's health the routines that mention it.
pub fn find_users(integrations: &mut Integrations, routines: &[Judged]) {
    let mut all = Vec::from_iter(integrations.values_mut());
    all.iter_mut().for_each(|health| health.affected_routines.clear());
    if all.is_empty() || routines.is_empty() {
        return;
    }
    let names =
        all.iter().enumerate().flat_map(|(n, health)| [(n, &*health.name), (n, &*health.id)]);
    let mentions = Mentions::new(names);
    for Judged { known, routine, .. } in routines {
        let Some(routine) = routine.as_ref().filter(|routine| routine.active) else { continue };
        let mut mentioned: Vec<_> =
            mentions.find(&format!("{}.\n{}", routine.name, routine.content)).flatten().collect();
        mentioned.sort_unstable();
        mentioned.dedup();
        for &n in mentioned {
            all[n].affected_routines.push(AffectedRoutine {
                short_id: routine.id.clone(),
                name: routine.name.clone(),
                cron: routine.expression.clone(),
                next_due: known.health.next_due_at,
                ..AffectedRoutine::default()
            });
        }
    }
    all.into_iter().for_each(assess_users);
}

/// Says of each of those routines what the integration's status means for it.
pub fn assess_users(health: &mut IntegrationHealth) {
    for user in &mut health.affected_routines {
        (user.status, user.impact_note) = match health.status {
            _ if user.name.eq_ignore_ascii_case(MONITOR) => (Impact::Operational, None),
            Status::Broken => (Impact::Blocked, Some(format!("It cannot use {}.", health.name))),
            Status::Degraded => {
                (Impact::Degraded, Some(format!("Its use of {} is at risk.", health.name)))
            }
            _ => (Impact::Operational, None),
        };
    }
}

/// Names the routines that are hurt in an integration's alert, and tags their creators.
pub fn name_users(observation: &mut Observation, health: &IntegrationHealth, routines: &Routines) {
    for user in health.affected_routines.iter().filter(|user| user.status != Impact::Operational) {
        observation.affects.push(Affected {
            id: user.short_id.clone(),
            name: user.name.clone(),
            is_guessed: true,
        });
        let known = routines.get(&user.short_id);
        observation.owners.extend(known.and_then(|known| known.registration.creator.clone()));
    }
}
