//! What `serve` remembers of the last survey, so that it can judge one routine without reading all.

use std::collections::{BTreeSet, HashMap};

use probehost_core::alerts::Affected;
use probehost_core::routines::{Definition, Judged, Known, Reports, Routine};
use probehost_core::subject::SubjectId;

use super::Survey;
use super::sources::Stamp;

pub(crate) struct Watchlist {
    routines: HashMap<String, Watched>,
    /// The routines that read each folder of records.
    readers: HashMap<String, Vec<String>>,
    /// Of the lists, from before they were read.
    pub(crate) stamp: Stamp,
    /// The parts of the survey that failed.
    pub(crate) failures: Vec<SubjectId>,
    pub(super) disk_was_full: bool,
    /// Some list changes without a sign.
    pub(crate) needs_polling: bool,
}

struct Watched {
    routine: Routine,
    is_cut_off: bool,
    is_from_command: bool,
}

impl Watchlist {
    pub(crate) fn of(survey: &Survey) -> Self {
        let (mut routines, mut readers) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for judged @ Judged { known, routine, .. } in &survey.routines {
            let Some(routine) = routine.as_deref().filter(|routine| routine.active) else {
                continue;
            };
            for folder in &routine.record_folders {
                readers.entry(folder.clone()).or_default().push(routine.id.clone());
            }
            let routine = Routine { content: String::new(), ..routine.clone() };
            let kind = known.registration.source.split(':').next();
            let is_from_command = !matches!(kind, Some("file" | "hermes" | Definition::SOURCE))
                || routine.log.is_some();
            routines.insert(
                routine.id.clone(),
                Watched { routine, is_cut_off: judged.is_cut_off(), is_from_command },
            );
        }
        Self {
            routines,
            readers,
            stamp: survey.stamp.clone(),
            failures: survey.failures.iter().map(|failure| failure.subject.clone()).collect(),
            disk_was_full: survey.disk_is_full,
            needs_polling: survey.needs_polling,
        }
    }

    /// Whether any routine reads a folder of records, or would if it were spelt as it was listed.
    pub(crate) fn knows(&self, folder: &str) -> bool {
        self.readers.contains_key(folder)
    }

    /// Whether what is known of a routine is as old as the last time that its scheduler's API was asked.
    pub(crate) fn is_behind_api(&self, id: &str) -> bool {
        self.routines.get(id).is_some_and(|each| each.routine.listed_at.is_some())
    }

    /// The routines to judge for records that were `written` and deadlines that are `due`. `None` if a
    /// scheduler has to be asked first.
    pub(crate) fn concerned(
        &self,
        written: &BTreeSet<String>,
        due: &[String],
    ) -> Option<Vec<String>> {
        let readers = |folder| self.readers.get(folder).into_iter().flatten();
        let is_misspelt =
            |folder: &String| !self.knows(folder) && self.knows(&folder.to_lowercase());
        let due = Vec::from_iter(due.iter().filter_map(|id| self.routines.get(id)));
        if written.iter().any(is_misspelt) || due.iter().any(|each| each.is_from_command) {
            return None;
        }
        let mut ids = BTreeSet::from_iter(
            written.iter().flat_map(readers).chain(due.iter().map(|each| &each.routine.id)),
        );
        // A report is removed once it has been taken, so all who read its folder take it together.
        let mut unvisited = Vec::from_iter(ids.iter().copied());
        while let Some(id) = unvisited.pop() {
            let others = self.routines[id].routine.record_folders.iter().flat_map(readers);
            unvisited.extend(others.filter(|&other| ids.insert(other)));
        }
        let needs_scheduler = |each: &Watched| {
            each.is_cut_off || (each.is_from_command && each.routine.reports != Reports::Nothing)
        };
        let can_be_judged_alone = ids.iter().all(|&id| !needs_scheduler(&self.routines[id]));
        can_be_judged_alone.then(|| ids.into_iter().cloned().collect())
    }

    /// A routine as it was listed, unless what is known of it has changed since.
    pub(super) fn routine(&self, known: &Known) -> Option<Routine> {
        let Known { health, registration, .. } = known;
        let routine = &self.routines.get(&health.short_id)?.routine;
        let is_the_same =
            registration.active && health.cron == routine.expression && health.name == routine.name;
        is_the_same.then(|| routine.clone())
    }

    pub(super) fn affected(&self, id: &str) -> Option<Affected> {
        let routine = &self.routines.get(id)?.routine;
        Some(Affected {
            id: id.into(),
            name: routine.name.clone(),
            is_guessed: routine.depends_on.is_none(),
        })
    }
}
