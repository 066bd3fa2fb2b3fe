//! The difference between the routines that should exist and those that do. Pure.

use std::collections::{HashMap, HashSet};

use super::health::{Known, Registration, RoutineHealth, Routines};
use super::routine::Routine;
use crate::routines::{Punctuality, RunNews};
use crate::slack::SlackId;
use crate::time::{MINUTE, Time};

/// One source's key, and its routines if it was read whole.
pub(super) type Listed = (String, Option<Vec<Routine>>);

/// A routine in this cycle, with what was known of it before.
pub struct Member {
    pub known: Box<Known>,
    pub presence: Presence,
    pub is_new: bool,
    pub news: RunNews,
}

pub enum Presence {
    Listed(Box<Routine>),
    /// Its source was read whole, and it is not there.
    Gone,
    /// Its source could not be read, so nothing new is known.
    Unseen,
}

impl Member {
    /// It is paused, gone, or has been given up on.
    pub fn has_stopped(&self) -> bool {
        match self.listed() {
            Some(routine) if routine.halt.is_some() => true,
            Some(routine) if routine.is_done => false,
            _ => !self.known.registration.active,
        }
    }

    /// Where that was not seen, its last fire stands in.
    pub fn stopped_at(&self) -> Option<Time> {
        let Known { health, registration, .. } = &*self.known;
        let last_fire =
            self.listed().and_then(|routine| routine.last_fired).max(health.last_fired_at);
        registration.dropped_at.or(registration.paused_at).or(last_fire)
    }
    pub fn listed(&self) -> Option<&Routine> {
        match &self.presence {
            Presence::Listed(routine) => Some(routine),
            Presence::Gone | Presence::Unseen => None,
        }
    }
}

#[derive(Default)]
pub struct Roster {
    pub members: Vec<Member>,
    /// No longer watched, and not missed.
    pub retired: Vec<Known>,
    /// Each old id, and the new one that the same routine has.
    pub renamed: Vec<(String, String)>,
}

/// With `healed`, the monitor's own routine has been seen to, and other copies are not missed.
pub fn reconcile(mut sources: Vec<Listed>, mut known: Routines, healed: bool, now: Time) -> Roster {
    follow_edited_sources(&sources, &mut known);
    number_repeated_jobs(&mut sources, &known);
    let read_whole: HashMap<_, _> =
        sources.iter().map(|(key, list)| (key.clone(), list.is_some())).collect();
    let whole = |known: &Known| match known.registration.source.as_str() {
        "" => Some(read_whole.values().all(|&whole| whole)),
        // A source that is not in the settings may be the one that now fails.
        key => read_whole.get(key).copied().or(read_whole.values().copied().find(|whole| !whole)),
    };

    let mut ids = HashSet::new();
    let mut listed = Vec::new();
    for (key, routines) in sources {
        for mut routine in routines.into_iter().flatten() {
            make_unique(&mut routine, &mut ids);
            listed.push((known.remove(&routine.id), key.clone(), Box::new(routine)));
        }
    }

    // What is left in `known` is missing, and may have come back under another id.
    let mut missing: HashMap<_, Vec<_>> = HashMap::new();
    for (id, gone) in known.iter().filter(|(_, gone)| whole(gone) != Some(false)) {
        missing
            .entry((gone.health.name.to_lowercase(), gone.health.cron.clone()))
            .or_default()
            .push(id.clone());
    }
    let mut roster = Roster::default();
    for (mut before, source, routine) in listed {
        if before.is_none() && !known.is_empty() {
            let twins = missing.get(&(routine.name.to_lowercase(), routine.expression.clone()));
            let mut candidates = routine.former_ids.iter().chain(twins.into_iter().flatten());
            before = candidates.find_map(|id| known.remove(id));
            if let Some(old) = &before {
                roster.renamed.push((old.health.short_id.clone(), routine.id.clone()));
            }
        }
        roster.members.push(register(routine, source, before, now));
    }

    for mut known in known.into_values() {
        let Registration { anonymous, finished_at, active, dropped_at, .. } = known.registration;
        let finished = active && finished_at.is_some_and(|at| at <= now);
        let replaced = healed && known.health.name.eq_ignore_ascii_case(super::routine::MONITOR);
        let presence = match whole(&known) {
            Some(false) => Presence::Unseen,
            Some(true) if !(anonymous || finished || replaced) => Presence::Gone,
            // Taking a source out of the settings is done on purpose.
            Some(true) | None => {
                roster.retired.push(*known);
                continue;
            }
        };
        if matches!(presence, Presence::Gone) {
            known.registration.dropped_at = dropped_at.or(active.then_some(now));
            known.registration.active = false;
        }
        roster.members.push(Member { known, presence, is_new: false, news: RunNews::default() });
    }
    roster
}

/// A source whose path or arguments were edited has a new key, and is still the same source.
fn follow_edited_sources(sources: &[Listed], known: &mut Routines) {
    let in_use: HashSet<_> =
        known.values().map(|known| known.registration.source.clone()).collect();
    let kind = |key: &str| key.split(':').next().map(String::from);
    for Registration { source, .. } in known.values_mut().map(|known| &mut known.registration) {
        let mut fresh = sources.iter().map(|(key, _)| key).filter(|key| !in_use.contains(*key));
        if sources.iter().all(|(key, _)| key != source)
            && let Some(edited) = fresh.find(|key| kind(key) == kind(source))
        {
            source.clone_from(edited);
        }
    }
}

/// Crontab lines with one command have one id. Each gets the number that its schedule had, so that
/// it is the line that was removed that is missed.
fn number_repeated_jobs(sources: &mut [Listed], known: &Routines) {
    let mut families: HashMap<String, Vec<&mut Routine>> = HashMap::new();
    let routines = sources.iter_mut().flat_map(|(_, routines)| routines.iter_mut().flatten());
    routines
        .filter(|routine| routine.line.is_some())
        .for_each(|job| families.entry(job.id.clone()).or_default().push(job));
    for (base, mut jobs) in families {
        let id =
            |number: usize| if number == 1 { base.clone() } else { format!("{base}-{number}") };
        let is_kin = |known: &&Known| {
            known.health.short_id == base || known.health.skill_name.as_ref() == Some(&base)
        };
        let kin = known.range(base.clone()..).take_while(|(id, _)| id.starts_with(&base));
        let mut free: Vec<_> =
            kin.map(|(_, known)| &**known).filter(is_kin).map(|known| &known.health).collect();
        let mut fresh = (1..).map(id).filter(|id| !known.contains_key(id));
        jobs.sort_by_key(|job| free.iter().all(|health| health.cron != job.expression));
        for job in jobs {
            let at = free
                .iter()
                .position(|health| health.cron == job.expression)
                .or((!free.is_empty()).then_some(0));
            job.id = at
                .map(|at| free.remove(at).short_id.clone())
                .or_else(|| fresh.next())
                .unwrap_or_default();
            if job.id != base {
                // Its record is still under the id that the line gives `host exec`.
                job.skill = Some(base.clone());
            }
        }
    }
}

fn make_unique(routine: &mut Routine, taken: &mut HashSet<String>) {
    if !taken.insert(routine.id.clone()) {
        routine.timetable = Err(format!("Its id \"{}\" is also another routine's.", routine.id));
        routine.id = format!("{}#{}", routine.id, taken.len() + 1);
        routine.anonymous = true;
        taken.insert(routine.id.clone());
    }
}

impl Known {
    /// It has had no chance to report a run yet, which is no reason for an alert.
    pub fn just_created(
        routine: &Routine,
        source: String,
        creator: Option<SlackId>,
        now: Time,
    ) -> Self {
        let (short_id, name) = (routine.id.clone(), routine.name.clone());
        Self {
            health: RoutineHealth { short_id, name, ..RoutineHealth::default() },
            registration: Registration {
                first_seen: now,
                tracking_added_at: Some(now),
                active: true,
                source,
                creator,
                ..Registration::default()
            },
            ..Self::default()
        }
    }
}

fn register(
    routine: Box<Routine>,
    source: String,
    before: Option<Box<Known>>,
    now: Time,
) -> Member {
    let is_new = before.is_none();
    let mut known = before.unwrap_or_default();
    let Known { health, registration, punctuality, .. } = &mut *known;
    // An adopted registry has no zones, and an entry that could not be read has no schedule.
    let changed = |old: &str, new: &str| !old.is_empty() && !new.is_empty() && old != new;
    let rescheduled =
        changed(&health.cron, &routine.expression) || changed(&health.timezone, &routine.timezone);
    if is_new {
        registration.first_seen = now;
    } else if routine.active && (!registration.active || rescheduled) {
        (registration.restarted_at, registration.drift) = (Some(now), None);
        if rescheduled {
            *punctuality = Punctuality::default();
        }
    }

    let is_running = routine.active && routine.halt.is_none();
    registration.paused_at = match is_running {
        true => None,
        false => registration.paused_at.or(registration.active.then_some(now)),
    };
    registration.first_seen = registration.first_seen.min(now);
    for time in registration.restarted_at.iter_mut().chain(&mut registration.tracking_added_at) {
        *time = now.min(*time);
    }
    (registration.last_seen, registration.dropped_at) = (now, None);
    (registration.active, registration.anonymous, registration.source) =
        (routine.active, routine.anonymous || routine.is_stock, source);
    registration.finished_at = routine.one_off().or(routine.last_due).map(|at| at - MINUTE);
    registration.uuid.clone_from(&routine.uuid);
    registration.creator = routine.creator.clone().or(registration.creator.take());

    if routine.line.is_some() {
        health.skill_name.clone_from(&routine.skill);
    }
    health.short_id.clone_from(&routine.id);
    health.name.clone_from(&routine.name);
    health.cron.clone_from(&routine.expression);
    health.defined_in.clone_from(&routine.defined_in);
    health.timezone.clone_from(&routine.timezone);
    Member { known, presence: Presence::Listed(routine), is_new, news: RunNews::default() }
}
