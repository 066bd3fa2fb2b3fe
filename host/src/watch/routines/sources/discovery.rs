//! The schedulers that a trusted root's machine may have.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use probehost_core::routines::Routines;
use probehost_core::schedule::Dialect;
use serde_json::{Value, json};

use super::api::Api;
use super::settings::{Format, Place};
use super::{RoutineSource, Seen, Sources, machine_cron};
use crate::platform::{Context, root};

/// A scheduler that has answered.
pub(crate) struct Found {
    pub(crate) label: String,
    /// What would list it in `routine_sources`.
    pub(crate) entry: Value,
    /// How many of its jobs did not come with the system.
    pub(crate) jobs: usize,
    /// It was found through this shell's `PATH` or variables, which cron does not have.
    pub(crate) depends_on_shell: bool,
}

impl Sources<'_> {
    /// The schedulers that answer, apart from those that the settings list or the registry knows.
    pub(crate) async fn unlisted(self, known: &Routines) -> Vec<Found> {
        let seen = super::seen(known);
        let mut listed = self.chosen(&seen);
        listed.retain(|source| !self.settings.discovers || !source.is_found);
        let look = async |source: RoutineSource| {
            let entry = source.entry()?;
            let routines = self.read(&source, &mut Vec::new()).await.ok()??;
            let own =
                routines.iter().filter(|job| job.active && !job.is_stock && !job.is_monitor());
            let depends_on_shell =
                matches!(source.format, Format::List | Format::OpenClaw | Format::Hermes);
            Some(Found {
                label: source.label(self.context),
                entry,
                jobs: own.count(),
                depends_on_shell,
            })
        };
        let all = candidates(self.context, &listed, &seen).into_iter().map(look);
        futures_util::future::join_all(all).await.into_iter().flatten().collect()
    }
}

impl RoutineSource {
    fn entry(&self) -> Option<Value> {
        Some(match (self.format, &self.place) {
            (Format::Crontab { .. }, Place::File(path)) => {
                json!({"type": "crontab", "path": path.to_str()?})
            }
            (Format::Crontab { .. }, _) => json!({"type": "crontab"}),
            (Format::Hermes, Place::File(path)) => {
                json!({"type": "hermes", "path": path.to_str()?})
            }
            (Format::List, Place::Command(list)) => json!({"type": "command", "list": list}),
            (Format::OpenClaw, Place::Command(list)) => json!({"type": "openclaw", "list": list}),
            (_, Place::Manager { user }) => json!({"type": "systemd", "user": user}),
            _ => return None,
        })
    }

    /// Whether the two would list the same jobs.
    fn is_like(&self, other: &Self, context: &Context) -> bool {
        match (&self.place, &other.place) {
            _ if self.format == Format::OpenClaw => other.format == Format::OpenClaw,
            (Place::Command(own), Place::Command(its)) => Path::new(&its[0]).ends_with(&own[0]),
            (Place::File(own), Place::File(its)) => {
                context.root.locate(own) == context.root.locate(its)
            }
            _ => self.key() == other.key(),
        }
    }
}

/// Those that there are signs of, or that have been seen, unless they are `listed`.
pub(super) fn candidates(
    context: &Context,
    listed: &[RoutineSource],
    seen: &Seen<'_>,
) -> Vec<RoutineSource> {
    if !context.home.is_trusted() {
        return Vec::new();
    }
    let environment = &context.home.environment;
    let command = |format, line: &str| {
        RoutineSource::new(format, Place::Command(line.split(' ').map(Into::into).collect()))
    };
    let system_crontab = |path| {
        RoutineSource::new(
            Format::Crontab { system: true },
            Place::File(environment.system_file(path)),
        )
    };
    let manager = |user| RoutineSource::new(Format::Systemd, Place::Manager { user });
    // busybox's cron has no system crontabs.
    let has_cron =
        machine_cron::installed(environment).is_some_and(|cron| cron != Dialect::Busybox);
    let has_systemd = environment.system_file("run/systemd/system").is_dir();
    // An agent that has this file keeps its routines in it.
    let may_have_agent = !context.root.exists(root::ROUTINES);

    let mut all =
        vec![(true, RoutineSource::own_crontab()), (has_cron, system_crontab("etc/crontab"))];
    let in_folder = machine_cron::files_of(&system_crontab("etc/cron.d"), context, seen);
    all.extend(in_folder.into_iter().map(|source| (has_cron, source)));
    all.extend([
        (has_systemd, manager(false)),
        (has_systemd, manager(true)),
        (may_have_agent, command(Format::List, "reminder list")),
        (may_have_agent, command(Format::OpenClaw, "openclaw cron list --all --json")),
    ]);
    let hermes = hermes_files(context, seen).into_iter();
    all.extend(hermes.map(|file| (true, RoutineSource::new(Format::Hermes, Place::File(file)))));
    all.extend(own_cluster(context, listed).map(|source| (true, source)));

    all.retain(|(has_signs, source)| {
        (*has_signs || seen.contains(&*source.key()))
            && !listed.iter().any(|other| source.is_like(other, context))
    });
    all.into_iter().map(|(_, source)| RoutineSource { is_found: true, ..source }).collect()
}

/// The Kubernetes cluster that this process runs in, unless one is `listed`.
pub(super) fn own_cluster(context: &Context, listed: &[RoutineSource]) -> Option<RoutineSource> {
    let api = Api::of_own_cluster(&context.home)?;
    let is_listed = |source: &RoutineSource| matches!(&source.place, Place::Api(other) if other.kind == api.kind);
    (!listed.iter().any(is_listed))
        .then(|| RoutineSource::new(Format::Component, Place::Api(api.into())))
}

/// Where Hermes would keep its jobs, and those of each of its profiles.
fn hermes_files(context: &Context, seen: &Seen<'_>) -> BTreeSet<PathBuf> {
    let environment = &context.home.environment;
    let usual = || Some(environment.path("HOME")?.join(".hermes"));
    let mut files = BTreeSet::from_iter(
        seen.iter().filter_map(|key| key.strip_prefix("hermes:")).map(PathBuf::from),
    );
    if let Some(home) = environment.path("HERMES_HOME").or_else(usual) {
        let profiles = home.join("profiles").read_dir().into_iter().flatten().flatten();
        let homes = profiles.map(|profile| profile.path()).chain([home]);
        files.extend(homes.map(|home| home.join("cron/jobs.json")));
    }
    files
}
