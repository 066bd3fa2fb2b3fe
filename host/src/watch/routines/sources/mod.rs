//! Where routines are listed: a file, a scheduler's command, a crontab, OpenClaw or Hermes.

mod command_line;
pub(crate) mod crontab;
mod edit;
mod hermes;
mod list;
mod noise;
mod openclaw;
mod settings;

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use probehost_core::routines::{Routine, Routines};
use probehost_core::size::MIB;

pub(crate) use self::edit::NewRoutine;
pub(crate) use self::settings::RoutineSource;
use self::settings::{Format, Place};
use super::settings::RoutineSettings;
use crate::platform::input::{InputError, Source};
use crate::platform::process::{Helper, HelperError};
use crate::platform::{Context, Home, root};
use crate::store::Store;
use crate::store::keys::Keys;

const MAX_SIZE: usize = 128 * MIB;
const MAX_ROUTINES: usize = 200_000;

pub(crate) type Stamp = Vec<Option<(std::time::SystemTime, u64)>>;

/// What one source gave in one cycle.
pub(crate) struct Listing {
    pub(crate) source: RoutineSource,
    /// An error unless the list was read whole.
    pub(crate) routines: Result<Vec<Routine>, InputError>,
    pub(crate) warnings: Vec<InputError>,
}

/// All of a tenant's sources.
#[derive(Clone, Copy)]
pub(crate) struct Sources<'a> {
    pub(crate) context: &'a Context,
    pub(crate) store: &'a dyn Store,
    pub(crate) settings: &'a RoutineSettings,
}

impl Sources<'_> {
    /// Reads the sources in the settings. With none there, it reads the default file and, on a root
    /// with no settings at all, the user's crontab. Those two may be absent until they have been seen.
    pub(crate) async fn read_all(self, known: &Routines) -> Vec<Listing> {
        let Self { context, settings, .. } = self;
        let seen = |key: &str| known.values().any(|known| known.registration.source == key);
        let (file, crontab) = (RoutineSource::default_file(), RoutineSource::own_crontab());
        let (sources, optional) = match &settings.sources {
            Some(configured) => (configured.clone(), false),
            None if !context.home.is_trusted() => (vec![file], true),
            None if settings.finds_crontab || seen(&crontab.key()) => (vec![file, crontab], true),
            None => (vec![file], true),
        };
        let read = async |source: RoutineSource| {
            let mut warnings = Vec::new();
            // An adopted registry names no source, so it is the default file that is missed.
            let is_file = source.format == Format::List;
            let expected = !optional || seen(&source.key()) || (is_file && seen(""));
            let routines = match source.read(context, settings.timezone, &mut warnings).await {
                // Dropped routines are remembered, so ever new ids would fill the store.
                Ok(Some(_)) if known.len() > 5 * most_routines(context) => Err(InputError::new(
                    source.label(context),
                    "too many routines are remembered; forget dropped ones",
                )),
                Ok(Some(mut routines)) => {
                    self.follow_issued_uuids(&mut routines, known);
                    routines.iter_mut().for_each(|routine| settings.overrides.apply(routine));
                    Ok(routines)
                }
                Ok(None) if expected => {
                    Err(InputError::new(source.label(context), "it is missing"))
                }
                Err(error) if expected || is_file => Err(error),
                Ok(None) | Err(_) => Ok(Vec::new()),
            };
            Listing { source, routines, warnings }
        };
        futures_util::future::join_all(sources.into_iter().map(read)).await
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

    /// The files that routines are listed in.
    pub(crate) fn files(self) -> Vec<PathBuf> {
        let files = |source: &RoutineSource| {
            source.file().map(PathBuf::from).into_iter().chain(source.state_file())
        };
        let configured =
            self.settings.sources.as_ref().map(|all| all.iter().flat_map(files).collect());
        configured.unwrap_or_else(|| vec![root::ROUTINES.into()])
    }

    /// Differs once one of those has changed.
    pub(crate) fn stamp(self) -> Stamp {
        self.files().iter().map(|file| self.context.root.stamp(file)).collect()
    }

    /// The routines that can be read now, for a caller with no use for the sources' failures.
    pub(crate) async fn readable(self, known: &Routines) -> Vec<Routine> {
        let listings = self.read_all(known).await.into_iter();
        listings.flat_map(|listing| listing.routines.unwrap_or_default()).collect()
    }
}

fn most_routines(context: &Context) -> usize {
    context.home.fence.as_ref().map_or(MAX_ROUTINES, |fence| fence.quotas.max_routines)
}

impl RoutineSource {
    /// The routines, or `None` if there is no such list.
    pub(crate) async fn read(
        &self,
        context: &Context,
        usual_zone: chrono_tz::Tz,
        warnings: &mut Vec<InputError>,
    ) -> Result<Option<Vec<Routine>>, InputError> {
        let Some(text) = self.fetch(context).await? else { return Ok(None) };
        if text.is_blank() {
            return Err(InputError::new(self.label(context), "it is empty"));
        }
        let zone = self.zone(&context.home, usual_zone)?;
        // One more than the limit is read, to tell that there are too many.
        let most = most_routines(context);
        let mut routines = match self.format {
            Format::List => text.json(|top| list::read(top, zone, most + 1, warnings))?,
            Format::Crontab { system } => {
                let routines =
                    crontab::read(text.text(), system, zone, most + 1, context.root.folder());
                if crontab::is_cut_short(text.text(), &routines) {
                    return Err(InputError::new(
                        self.label(context),
                        "it ends in the middle of a line",
                    ));
                }
                routines
            }
            Format::Hermes => text.json(|top| hermes::read(top, zone, most + 1))?,
            Format::OpenClaw => {
                let states = self
                    .state_file()
                    .map(|file| context.root.read(file, MAX_SIZE))
                    .transpose()?
                    .flatten();
                openclaw::read(&text, states.as_ref(), zone, most + 1)?
            }
        };
        routines.iter_mut().for_each(|routine| routine.scrub(&context.secrets.redactor()));
        match routines.len() > most {
            true => Err(InputError::new(
                self.label(context),
                format!("it lists more than {most} routines"),
            )),
            false => Ok(Some(routines)),
        }
    }

    /// For routines that name none.
    fn zone(&self, home: &Home, usual: chrono_tz::Tz) -> Result<chrono_tz::Tz, InputError> {
        let set = match (self.timezone, self.format, self.file()) {
            (None, Format::List, _) => Some(usual),
            (None, Format::Hermes, Some(jobs)) => hermes::zone(home, jobs)?,
            (own, ..) => own,
        };
        Ok(set.unwrap_or_else(|| home.environment.machine_zone()))
    }

    async fn fetch(&self, context: &Context) -> Result<Option<Source>, InputError> {
        let own_crontab = ["crontab".into(), "-l".into()];
        let arguments = match &self.place {
            Place::File(path) => return context.root.read(root::resolve(path), MAX_SIZE),
            Place::Command(arguments) => &arguments[..],
            Place::OwnCrontab => &own_crontab,
        };
        let own = self.place == Place::OwnCrontab;
        match self.run(context, arguments).await {
            Ok(output) => {
                let output = Source::new(self.label(context), output);
                let list = match self.format {
                    Format::List => noise::list_in(output.text(), &list::WRAPPERS),
                    Format::OpenClaw => noise::list_in(output.text(), &openclaw::WRAPPERS),
                    Format::Crontab { .. } | Format::Hermes => None,
                };
                Ok(Some(list.map_or(output, |list| Source::new(self.label(context), list.into()))))
            }
            Err(HelperError::NotStarted(error)) if own && error.kind() == ErrorKind::NotFound => {
                Ok(None)
            }
            Err(HelperError::Failed { stderr, .. }) if own && stderr.contains("no crontab") => {
                Ok(None)
            }
            Err(error) => Err(self.failure(context, &error)),
        }
    }

    async fn run(&self, context: &Context, arguments: &[String]) -> Result<Vec<u8>, HelperError> {
        let Home { root, environment, .. } = &*context.home;
        if !context.home.is_trusted() {
            return Err(HelperError::NotStarted(std::io::Error::other(
                "a tenant may not run commands",
            )));
        }
        let (folder, time_limit) = (root.folder(), self.time_limit);
        Helper { arguments, input: &[], folder, environment, time_limit, output_limit: MAX_SIZE }
            .output()
            .await
    }

    fn failure(&self, context: &Context, error: &HelperError) -> InputError {
        InputError::new(self.label(context), format!("it {}", error.account(&context.secrets)))
    }

    /// Names it in messages. A command's arguments are left out, since they may hold a secret.
    pub(crate) fn label(&self, context: &Context) -> String {
        match &self.place {
            Place::File(path) => context.root.shown(root::resolve(path)),
            Place::Command(arguments) => format!("the command {}", arguments[0]),
            Place::OwnCrontab => "this user's crontab".into(),
        }
    }
}
