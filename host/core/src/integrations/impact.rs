//! Which routines an integration's trouble reaches: those that mention it by name.

use super::health::{AffectedRoutine, Impact, IntegrationHealth};
use crate::alerts::{Affected, Observation};
use crate::routines::{Judged, Mentions};
use crate::subject::Status;

/// Lists the routines in each integration's health, and names the hurt ones in its alert.
pub fn add_impact(integrations: &mut [(IntegrationHealth, Observation)], routines: &[Judged]) {
    if integrations.is_empty() || routines.is_empty() {
        return;
    }
    let names = integrations
        .iter()
        .enumerate()
        .flat_map(|(n, (health, _))| [(n, &*health.name), (n, &*health.id)]);
    let mentions = Mentions::new(names);
    for Judged { known, routine, .. } in routines {
        let Some(routine) = routine.as_ref().filter(|routine| routine.active) else { continue };
        let mut mentioned: Vec<_> =
            mentions.find(&format!("{}.\n{}", routine.name, routine.content)).flatten().collect();
        mentioned.sort_unstable();
        mentioned.dedup();
        for &n in mentioned {
            let (health, observation) = &mut integrations[n];
            let (status, note) = match health.status {
                _ if routine.is_monitor() => (Impact::Operational, None),
                Status::Broken => {
                    (Impact::Blocked, Some(format!("It cannot use {}.", health.name)))
                }
                Status::Degraded => {
                    (Impact::Degraded, Some(format!("Its use of {} is at risk.", health.name)))
                }
                _ => (Impact::Operational, None),
            };
            if status != Impact::Operational {
                observation.affects.push(Affected {
                    id: routine.id.clone(),
                    name: routine.name.clone(),
                    is_guessed: true,
                });
                observation.owners.extend(known.registration.creator.clone());
            }
            health.affected_routines.push(AffectedRoutine {
                short_id: routine.id.clone(),
                name: routine.name.clone(),
                cron: routine.expression.clone(),
                status,
                impact_note: note,
                next_due: known.health.next_due_at,
            });
        }
    }
}
