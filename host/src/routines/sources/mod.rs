//! Where routines are listed: a file, a scheduler's command, a crontab or OpenClaw.

mod command_line;
pub(crate) mod crontab;
mod edit;
mod list;
mod noise;
mod openclaw;
mod settings;
mod shell;
pub(crate) mod wrap;

use std::collections::HashMap;
use std::io::ErrorKind;

pub(crate) use self::edit::NewRoutine;
pub(crate) use self::settings::RoutineSource;
use self::settings::{Format, Place};
use super::health::Routines;
use super::routine::Routine;
use crate::files::MIB;
use crate::input::{InputError, Source};
use crate::process::{Helper, HelperError};
use crate::root;
use crate::tenant::{Home, Keys, Tenant};

const MAX_SIZE: usize = 128 * MIB;
const MAX_ROUTINES: usize = 200_000;

/// What one source gave in one cycle.
pub(crate) struct Listing {
    pub(crate) source: RoutineSource,
    /// An error unless the list was read whole.
    pub(crate) routines: Result<Vec<Routine>, InputError>,
    pub(crate) warnings: Vec<InputError>,
}

/// Reads the sources in the settings. With none there, it reads the default file and, on a root
/// with no settings at all, the user's crontab. Those two may be absent until they have been seen.
pub(crate) async fn read_all(tenant: &Tenant, known: &Routines) -> Vec<Listing> {
    let seen = |key: &str| known.values().any(|known| known.registration.source == key);
    let (file, crontab) = (RoutineSource::default_file(), RoutineSource::own_crontab());
    let (sources, optional) = match &tenant.settings.routine_sources {
        Some(configured) => (configured.clone(), false),
        None if !tenant.home.is_trusted() => (vec![file], true),
        None if tenant.settings.absent || seen(&crontab.key()) => (vec![file, crontab], true),
        None => (vec![file], true),
    };
    let read = async |source: RoutineSource| {
        let mut warnings = Vec::new();
        // An adopted registry names no source, so it is the default file that is missed.
        let is_file = source.format == Format::List;
        let expected = !optional || seen(&source.key()) || (is_file && seen(""));
        let routines = match source.read(tenant, &mut warnings).await {
            // Dropped routines are remembered, so ever new ids would fill the store.
            Ok(Some(_)) if known.len() > 5 * most_routines(tenant) => Err(InputError::new(
                source.label(tenant),
                "too many routines are remembered; forget dropped ones",
            )),
            Ok(Some(mut routines)) => {
                follow_issued_uuids(&tenant.home, &mut routines, known);
                Ok(routines)
            }
            Ok(None) if expected => Err(InputError::new(source.label(tenant), "it is missing")),
            Err(error) if expected || is_file => Err(error),
            Ok(None) | Err(_) => Ok(Vec::new()),
        };
        Listing { source, routines, warnings }
    };
    futures_util::future::join_all(sources.into_iter().map(read)).await
}

/// A tenant's UUID is made from a job's id, so a line that has been given it must keep that id.
fn follow_issued_uuids(home: &Home, routines: &mut [Routine], known: &Routines) {
    let pings = |routine: &&mut Routine| routine.line.is_some() && routine.uuid.is_some();
    let mut jobs = routines.iter_mut().filter(pings).peekable();
    if home.is_trusted() || jobs.peek().is_none() {
        return;
    }
    let Ok(keys) = Keys::of(home) else { return };
    let ids: HashMap<_, _> = known.keys().map(|id| (keys.uuid(id, None), id)).collect();
    for job in jobs {
        if let Some(id) = ids.get(&job.uuid) {
            job.id.clone_from(id);
        }
    }
}

/// The routines that can be read now, for a caller with no use for the sources' failures.
pub(crate) async fn readable(tenant: &Tenant, known: &Routines) -> Vec<Routine> {
    let listings = read_all(tenant, known).await.into_iter();
    listings.flat_map(|listing| listing.routines.unwrap_or_default()).collect()
}

fn most_routines(tenant: &Tenant) -> usize {
    tenant.home.fence.as_ref().map_or(MAX_ROUTINES, |fence| fence.quotas.max_routines)
}

impl RoutineSource {
    /// The routines, or `None` if there is no such list.
    pub(crate) async fn read(
        &self,
        tenant: &Tenant,
        warnings: &mut Vec<InputError>,
    ) -> Result<Option<Vec<Routine>>, InputError> {
        let Some(text) = self.fetch(tenant).await? else { return Ok(None) };
        if text.is_blank() {
            return Err(InputError::new(self.label(tenant), "it is empty"));
        }
        let zone = self.timezone.unwrap_or_else(|| match self.format {
            Format::List => tenant.settings.timezone,
            Format::Crontab { .. } | Format::OpenClaw => tenant.home.environment.machine_zone(),
        });
        // One more than the limit is read, to tell that there are too many.
        let most = most_routines(tenant);
        let mut routines = match self.format {
            Format::List => text.json(|top| list::read(top, zone, most + 1, warnings))?,
            Format::Crontab { system } => {
                let routines =
                    crontab::read(text.text(), system, zone, most + 1, tenant.root.folder());
                if crontab::is_cut_short(text.text(), &routines) {
                    return Err(InputError::new(
                        self.label(tenant),
                        "it ends in the middle of a line",
                    ));
                }
                routines
            }
            Format::OpenClaw => {
                let states = match &self.place {
                    Place::File(path) => tenant
                        .root
                        .read(root::resolve(&path.with_file_name("jobs-state.json")), MAX_SIZE)?,
                    _ => None,
                };
                openclaw::read(&text, states.as_ref(), zone, most + 1)?
            }
        };
        routines.iter_mut().for_each(|routine| routine.scrub(&tenant.secrets));
        match routines.len() > most {
            true => Err(InputError::new(
                self.label(tenant),
                format!("it lists more than {most} routines"),
            )),
            false => Ok(Some(routines)),
        }
    }

    async fn fetch(&self, tenant: &Tenant) -> Result<Option<Source>, InputError> {
        let own_crontab = ["crontab".into(), "-l".into()];
        let arguments = match &self.place {
            Place::File(path) => return tenant.root.read(root::resolve(path), MAX_SIZE),
            Place::Command(arguments) => &arguments[..],
            Place::OwnCrontab => &own_crontab,
        };
        let own = self.place == Place::OwnCrontab;
        match self.run(tenant, arguments).await {
            Ok(output) => {
                let output = Source::new(self.label(tenant), output);
                let list = match self.format {
                    Format::List => noise::list_in(output.text(), &list::WRAPPERS),
                    Format::OpenClaw => noise::list_in(output.text(), &openclaw::WRAPPERS),
                    Format::Crontab { .. } => None,
                };
                Ok(Some(list.map_or(output, |list| Source::new(self.label(tenant), list.into()))))
            }
            Err(HelperError::NotStarted(error)) if own && error.kind() == ErrorKind::NotFound => {
                Ok(None)
            }
            Err(HelperError::Failed { stderr, .. }) if own && stderr.contains("no crontab") => {
                Ok(None)
            }
            Err(error) => Err(self.failure(tenant, &error)),
        }
    }

    async fn run(&self, tenant: &Tenant, arguments: &[String]) -> Result<Vec<u8>, HelperError> {
        let Home { root, environment, .. } = &*tenant.home;
        if !tenant.home.is_trusted() {
            return Err(HelperError::NotStarted(std::io::Error::other(
                "a tenant may not run commands",
            )));
        }
        let (folder, time_limit) = (root.folder(), self.time_limit);
        Helper { arguments, input: &[], folder, environment, time_limit, output_limit: MAX_SIZE }
            .output()
            .await
    }

    fn failure(&self, tenant: &Tenant, error: &HelperError) -> InputError {
        InputError::new(self.label(tenant), format!("it {}", error.account(&tenant.secrets)))
    }

    /// Names it in messages. A command's arguments are left out, since they may hold a secret.
    pub(crate) fn label(&self, tenant: &Tenant) -> String {
        match &self.place {
            Place::File(path) => tenant.root.shown(root::resolve(path)),
            Place::Command(arguments) => format!("the command {}", arguments[0]),
            Place::OwnCrontab => "this user's crontab".into(),
        }
    }
}
