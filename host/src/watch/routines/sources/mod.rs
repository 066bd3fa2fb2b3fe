//! Where routines are listed: a file, a scheduler's command or API, a crontab or systemd.

mod answers;
pub(crate) mod api;
mod command_line;
pub(super) mod cron_log;
mod crontab;
pub(crate) mod discovery;
mod edit;
mod hermes;
mod install;
mod list;
mod machine_cron;
mod noise;
mod openclaw;
mod read;
mod settings;
mod syslog;
pub(crate) mod systemd;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use probehost_core::routines::{Definition, Routine, Routines};
use probehost_core::size::MIB;

pub(crate) use self::answers::{Answers, Ask};
pub(crate) use self::edit::NewRoutine;
pub(crate) use self::settings::RoutineSource;
use self::settings::{Format, Place};
use super::RoutineSettings;
use crate::platform::input::InputError;
use crate::platform::{Context, root};
use crate::store::keys::Keys;
use crate::store::{Document, Store, Version};

const MAX_SIZE: usize = 128 * MIB;
const MAX_ROUTINES: usize = 200_000;

pub(crate) type Stamp = (Vec<Option<(std::time::SystemTime, u64)>>, Version);

/// The keys of the sources that have had a routine which would be missed.
type Seen<'a> = HashSet<&'a str>;

/// What one source gave in one cycle.
pub(crate) struct Listing {
    pub(crate) source: RoutineSource,
    /// An error unless the list was read whole.
    pub(crate) routines: Result<Vec<Routine>, InputError>,
    pub(crate) warnings: Vec<InputError>,
    /// It was only looked for, and has never had a routine.
    pub(crate) is_absent: bool,
    /// Its error may clear by itself, and has been seen only once.
    pub(crate) may_pass: bool,
}

/// All of a tenant's sources.
#[derive(Clone, Copy)]
pub(crate) struct Sources<'a> {
    pub(crate) context: &'a Context,
    pub(crate) store: &'a dyn Store,
    pub(crate) settings: &'a RoutineSettings,
    /// What those behind an API last said. Reading the sources calls no vendor.
    pub(crate) answers: &'a Answers,
}

impl Sources<'_> {
    pub(crate) async fn read_all(self, known: &Routines) -> Vec<Listing> {
        let seen = seen(known);
        let read = self.chosen(&seen).into_iter().map(|source| self.listing(source, known, &seen));
        let mut listings = futures_util::future::join_all(read).await;
        self.tell_apart(&mut listings);
        listings
    }

    /// Those in the settings, or else the default file; those that are found on the machine; and the
    /// host's own register.
    fn chosen(self, seen: &Seen<'_>) -> Vec<RoutineSource> {
        let Self { context, settings, .. } = self;
        let mut chosen = match &settings.sources {
            Some(all) => Vec::from_iter(
                all.iter().flat_map(|source| machine_cron::files_of(source, context, seen)),
            ),
            None => vec![RoutineSource { is_found: true, ..RoutineSource::default_file() }],
        };
        // What a root found while it had no settings is still watched once it has some.
        let has_found_some = seen.iter().any(|&key| key != Definition::SOURCE);
        if settings.discovers || (settings.sources.is_none() && has_found_some) {
            let mut found = discovery::candidates(context, &chosen, seen);
            found.retain(|source| settings.discovers || seen.contains(&*source.key()));
            chosen.extend(found);
        }
        chosen.push(RoutineSource::registered());
        chosen
    }

    async fn listing(self, source: RoutineSource, known: &Routines, seen: &Seen<'_>) -> Listing {
        let (context, mut warnings) = (self.context, Vec::new());
        // An adopted registry names no source, so it is the default file that is missed.
        let is_list = source.is_list_file();
        let is_expected =
            !source.is_found || seen.contains(&*source.key()) || (is_list && seen.contains(""));
        let error = |why| Err(InputError::new(source.label(context), why));
        let routines = match self.read(&source, &mut warnings).await {
            // Dropped routines are remembered, so ever new ids would fill the store.
            Ok(Some(_)) if known.len() > 5 * most_routines(context) => {
                error("too many routines are remembered; forget dropped ones")
            }
            Ok(Some(mut routines)) => {
                self.follow_issued_uuids(&mut routines, known);
                routines.iter_mut().for_each(|routine| self.settings.overrides.apply(routine));
                Ok(routines)
            }
            Ok(None) if is_expected && !source.may_be_deleted() => error("it is missing"),
            Err(error) if is_expected || is_list || source.format == Format::Registered => {
                Err(error)
            }
            Ok(None) | Err(_) => Ok(Vec::new()),
        };
        let is_absent = !is_expected && routines.as_ref().is_ok_and(Vec::is_empty);
        let may_pass = self.answers.may_pass(&source);
        Listing { source, routines, warnings, is_absent, may_pass }
    }

    /// A job whose name another already has gains its id. Names that people gave in a list are theirs.
    fn tell_apart(self, listings: &mut [Listing]) {
        let is_named_here = |listing: &&mut Listing| {
            matches!(
                listing.source.format,
                Format::Crontab { .. } | Format::Systemd | Format::Component
            )
        };
        let (ours, theirs): (Vec<_>, Vec<_>) = listings.iter_mut().partition(is_named_here);
        let jobs = ours.into_iter().flat_map(|listing| listing.routines.iter_mut().flatten());
        let mut jobs = jobs.filter(|job| !job.is_monitor()).peekable();
        if jobs.peek().is_none() {
            return;
        }
        let given = theirs.iter().flat_map(|listing| listing.routines.iter().flatten());
        let mut taken = HashSet::<_>::from_iter(given.map(|routine| routine.name.to_lowercase()));
        for job in jobs {
            while !taken.insert(job.name.to_lowercase()) {
                job.name = format!("{} ({})", job.name, job.id);
                self.settings.overrides.apply_limits(job);
            }
        }
    }

    /// A tenant's UUID is made from a job's id, so a line that has been given it must keep that id.
    fn follow_issued_uuids(self, routines: &mut [Routine], known: &Routines) {
        let home = &self.context.home;
        let pings = |routine: &&mut Routine| routine.line.is_some() && routine.uuid.is_some();
        let mut jobs = routines.iter_mut().filter(pings).peekable();
        if home.is_trusted() || jobs.peek().is_none() {
            return;
        }
        let Ok(keys) = Keys::of(home, self.store) else { return };
        let ids: HashMap<_, _> = known.keys().map(|id| (keys.uuid(id, None), id)).collect();
        for job in jobs {
            if let Some(id) = ids.get(&job.uuid) {
                job.id.clone_from(id);
            }
        }
    }

    /// The files that the settings name as lists of routines.
    pub(crate) fn files(self) -> Vec<PathBuf> {
        let files = |source: &RoutineSource| {
            source.file().map(PathBuf::from).into_iter().chain(source.state_file())
        };
        let configured =
            self.settings.sources.as_ref().map(|all| all.iter().flat_map(files).collect());
        configured.unwrap_or_else(|| vec![root::ROUTINES.into()])
    }

    /// Differs once one of those has changed, or the register.
    pub(crate) fn stamp(self) -> Stamp {
        let files = self.files().iter().map(|file| self.context.root.stamp(file)).collect();
        (files, self.store.version_of(Document::Registered))
    }

    /// The routines that can be read now, for a caller with no use for the sources' failures.
    pub(crate) async fn readable(self, known: &Routines) -> Vec<Routine> {
        let listings = self.read_all(known).await.into_iter();
        listings.flat_map(|listing| listing.routines.unwrap_or_default()).collect()
    }

    /// The sources that are behind an API.
    pub(crate) fn apis(self) -> Vec<RoutineSource> {
        let listed = self.settings.sources.iter().flatten();
        let mut all =
            Vec::from_iter(listed.filter(|source| matches!(source.place, Place::Api(_))).cloned());
        if self.settings.discovers {
            all.extend(discovery::own_cluster(self.context, &all));
        }
        all
    }
}

fn seen(known: &Routines) -> Seen<'_> {
    let missed = known.values().map(|known| &known.registration).filter(|entry| !entry.anonymous);
    missed.map(|entry| entry.source.as_str()).collect()
}

pub(crate) fn most_routines(context: &Context) -> usize {
    context.home.fence.as_ref().map_or(MAX_ROUTINES, |fence| fence.quotas.max_routines)
}
