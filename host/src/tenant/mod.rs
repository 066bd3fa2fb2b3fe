//! A tenant: everything that one cycle hangs off. A single root is one trusted tenant.

mod admission;
mod fleet;
mod home;
mod keys;
mod last_good;
mod policy;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use self::admission::Work;
pub(crate) use self::fleet::Fleet;
pub(crate) use self::home::Home;
pub(crate) use self::keys::{Keys, operator_key};
pub(crate) use self::last_good::{LastGood, SettingsFiles};
pub(crate) use self::policy::Policy;
use crate::audit::Record;
use crate::files::MIB;
use crate::input::{InputError, Source};
use crate::net::{self, Network, Proxies};
use crate::root::{self, Root};
use crate::secrets::{SecretName, Secrets};
use crate::settings::Settings;
use crate::system::Vault;
use crate::words;

/// Each may be as large as the quota on files allows.
const MOST_SOURCES: usize = 5;

/// A home with its settings as they were at one moment.
pub(crate) struct Tenant {
    pub(crate) home: Arc<Home>,
    pub(crate) root: Root,
    pub(crate) settings: Settings,
    pub(crate) secrets: Secrets,
    pub(crate) network: Arc<Network>,
    /// What the settings were read from.
    pub(crate) files: SettingsFiles,
    /// What is wrong with the present files, where the last good ones stand in.
    pub(crate) bad_files: Vec<InputError>,
}

impl Tenant {
    /// Reads the settings. The error is for bad ones with no last good ones. Changes nothing.
    pub(crate) fn load(home: &Arc<Home>) -> Result<Self, InputError> {
        let last_good = LastGood::load(home)?.map(|saved| saved.files);
        let mut emptied = Vec::new();
        let present = Self::read(home, |path| {
            let present = home.root.read(path, MIB)?.filter(|source| !source.is_blank());
            Ok(present.or_else(|| {
                let has_moved = path == root::ADMIN[0]
                    && !home.root.exists(path)
                    && home.root.exists(root::ADMIN[1]);
                let before =
                    last_good::source(last_good.as_ref().filter(|_| !has_moved)?, home, path)?;
                let why = "it is empty or gone. To ask for the defaults, put {} in it";
                emptied.push(InputError::new(home.root.shown(path), why));
                Some(before)
            }))
        });
        let present = present.and_then(|mut tenant| {
            tenant.add_authorities()?;
            let slip = last_good.as_ref().and_then(|good| last_good::newly_misspelt(good, &tenant));
            slip.map_or(Ok(tenant), Err)
        });
        match (present, last_good) {
            (Ok(tenant), _) => Ok(Self { bad_files: emptied, ..tenant }),
            (Err(error), None) => Err(error),
            (Err(error), Some(files)) => match Self::from_files(home, &files) {
                Ok(tenant) => Ok(Self { bad_files: vec![error], ..tenant }),
                Err(_) => Err(error),
            },
        }
    }

    /// With settings that were valid once. They still serve if their `ca_file` has gone since.
    pub(crate) fn from_files(home: &Arc<Home>, files: &SettingsFiles) -> Result<Self, InputError> {
        let mut tenant = Self::read(home, |path| Ok(last_good::source(files, home, path)))?;
        let _ = tenant.add_authorities();
        Ok(tenant)
    }

    fn read(
        home: &Arc<Home>,
        mut file: impl FnMut(&str) -> Result<Option<Source>, InputError>,
    ) -> Result<Self, InputError> {
        let mut files = SettingsFiles::new();
        let mut settings = Settings::load(|path| {
            let source = file(path)?;
            files.extend(source.as_ref().map(|source| (path.into(), source.text().into())));
            Ok(source)
        })?;
        let network = match &home.fence {
            Some(fence) => {
                if settings.routine_sources.as_ref().is_some_and(|all| all.len() > MOST_SOURCES) {
                    let why = format!("a tenant may have at most {MOST_SOURCES} routine_sources");
                    return Err(InputError::new(root::SETTINGS, why));
                }
                fence.quotas.restrict(&mut settings);
                fence.network.clone()
            }
            None => Arc::new(Network::new(Proxies::from(&home.environment), Vec::new())),
        };
        let (root, secrets) = (home.root.clone(), home.secrets());
        Ok(Self {
            home: home.clone(),
            root,
            settings,
            secrets,
            network,
            files,
            bad_files: Vec::new(),
        })
    }

    fn add_authorities(&mut self) -> Result<(), InputError> {
        if let Some(file) = self.settings.ca_file.as_ref().filter(|_| self.home.is_trusted()) {
            let extra = net::read_authorities(&self.root.path(file))?;
            self.network = Arc::new(Network::new(Proxies::from(&self.home.environment), extra));
        }
        Ok(())
    }

    /// What to say while the last good settings stand in.
    pub(crate) fn settings_trouble(&self) -> Option<String> {
        let errors = Vec::from_iter(self.bad_files.iter().map(ToString::to_string));
        let start = "The settings are no longer valid, so the last good ones stay in use";
        (!errors.is_empty()).then(|| format!("{start}. {}.", errors.join(". ")))
    }

    /// The secrets that alerts are sent with.
    pub(crate) fn destination_secrets(&self) -> impl Iterator<Item = &SecretName> {
        let Settings { slack, notifiers, .. } = &self.settings;
        notifiers.iter().flat_map(|notifier| notifier.secrets()).chain([&slack.secret])
    }

    /// Whether alerts have anywhere to go.
    pub(crate) fn can_send(&self) -> bool {
        !self.settings.routes.is_empty()
    }

    /// Writes one of the monitor's own records, if the system monitor is on.
    pub(crate) fn audit(&self, record: impl FnOnce() -> Record) {
        if self.settings.system.is_some()
            && let Err(error) = Vault::of(self).audit().write(&record())
        {
            tracing::warn!("an audit record could not be written: {error}");
        }
    }

    /// For one call to a destination that starts now.
    pub(crate) fn delivery_deadline(&self) -> tokio::time::Instant {
        tokio::time::Instant::now()
            + self.settings.limits.wall.max(std::time::Duration::from_secs(2))
    }

    /// A command line that works on this tenant, such as `host explain github`.
    pub(crate) fn command(&self, arguments: &str) -> String {
        format!("host {arguments}{}", self.home.command_flags)
    }

    /// The same in a form that needs no `PATH` and no environment, as cron has neither.
    pub(crate) fn absolute_command(&self, arguments: &str) -> String {
        self.command_at(&own_binary(), arguments)
    }

    /// The same, for a copy of this program.
    pub(crate) fn command_at(&self, binary: &Path, arguments: &str) -> String {
        format!("{} {arguments}{}", words::shell_word(&binary.to_string_lossy()), self.root.flag())
    }
}

pub(crate) fn own_binary() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| "host".into())
}
