//! Untrusted tenants: a folder of them, or one root that an agent can write.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use probehost_core::time::{MINUTE, Seconds, Time};
use probehost_core::words;

use crate::app::Tenant;
use crate::app::account::Account;
use crate::app::action::Refusal;
use crate::app::policy::{FleetLimits, Policy};
use crate::app::settings::edit;
use crate::app::shared_components::SharedComponents;
use crate::platform::files::Keep;
use crate::platform::input::InputError;
use crate::platform::net::{Network, Proxies};
use crate::platform::root::Root;
use crate::platform::{Admission, Environment, Fence, Home, Share, random, root};
use crate::store::LocalStore;
use crate::store::keys::OperatorKeys;

/// In the state folder: when each tenant was first missed, and the state of those that were replaced.
const MISSED: &str = ".missed";
const REMOVED: &str = ".removed";
/// There too: the root of the components that every tenant has.
const SHARED: &str = ".shared";
/// And the root that has the operator's own alerts.
const OPERATOR: &str = ".operator";
/// A deploy may take a tenant's folder away, and put another in its place.
const LONGEST_DEPLOY: Seconds = 10 * MINUTE;

pub(crate) struct Fleet {
    pub(crate) folder: PathBuf,
    /// Holds a folder for each tenant, and the operator's key.
    pub(crate) state: PathBuf,
    pub(crate) shared: Arc<SharedComponents>,
    /// Its subjects are the tenants and their vendors.
    pub(crate) operator: Arc<Tenant>,
    policy: FleetLimits,
    admission: Arc<Admission>,
    network: Arc<Network>,
    fallback_folders: [PathBuf; 2],
}

impl Fleet {
    pub(crate) fn new(
        folder: PathBuf,
        state: PathBuf,
        policy: Policy,
        environment: &Environment,
    ) -> Self {
        let flags = format!(" --tenants {}", words::shell_word(&folder.to_string_lossy()));
        let own_root = |name, variables| {
            let home = Home::trusted(state.join(name), variables, flags.clone());
            Account::new(home, environment.fallback_folders())
        };
        let Policy { limits: policy, operator } = policy;
        Self {
            shared: SharedComponents::new(own_root(SHARED, &Environment::default())),
            operator: Arc::new(Tenant::new(&own_root(OPERATOR, environment), operator)),
            admission: Admission::new(
                policy.cycles_at_once,
                policy.checks_at_once(),
                policy.checks_per_origin,
            ),
            // Through a proxy, the address rules could not be applied.
            network: Arc::new(Network::new(Proxies::default(), Vec::new())),
            fallback_folders: environment.fallback_folders(),
            folder,
            state,
            policy,
        }
    }

    /// Each subfolder's name, dot-folders aside, in order.
    pub(crate) fn names(&self) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in self.folder.read_dir()? {
            let entry = entry?;
            let is_folder = entry.file_type()?.is_dir() || entry.path().is_dir();
            names.extend(
                entry
                    .file_name()
                    .into_string()
                    .ok()
                    .filter(|name| is_folder && Self::is_name(name)),
            );
        }
        names.sort();
        Ok(names)
    }

    /// Differs for a folder that has taken the place of the tenants' own.
    pub(crate) fn identity(&self) -> Option<(u64, u64)> {
        self.folder.metadata().ok().map(|folder| (folder.dev(), folder.ino()))
    }

    /// Notes which tenants are not among `names`, and keeps a newcomer from inheriting the keys and
    /// history of one that had its name before.
    pub(crate) fn follow_departures(&self, names: &[String], now: Time) -> io::Result<()> {
        let state = Root::new(self.state.clone());
        let is_here = |name: &String| names.binary_search(name).is_ok();
        for name in state.names_in(".")?.iter().filter(|name| Self::is_name(name) && !is_here(name))
        {
            state.create(&format!("{MISSED}/{name}"), Keep::Flushed, &now.epoch().to_string())?;
        }
        for name in state.names_in(MISSED)?.iter().filter(|name| is_here(name)) {
            let note = format!("{MISSED}/{name}");
            let since = state.read_json(&note)?.map_or(now, Time::from_epoch);
            if now - since >= LONGEST_DEPLOY && !LocalStore::has_own_folder(&self.tenant(name).home)
            {
                set_aside(&self.state, name, now)?;
            }
            state.remove(note)?;
        }
        Ok(())
    }

    /// Makes a tenant's folder. It gets nothing of any that had its name before.
    pub(super) fn add(&self, name: &str, now: Time) -> Result<(), Refusal> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !Self::is_name(name) || name.len() > 64 || !name.chars().all(is_plain) {
            let why =
                "a tenant's name has up to 64 letters, digits, - _ and . and starts with no dot";
            return Err(Refusal::Invalid(why.into()));
        }
        if self.folder.join(name).symlink_metadata().is_ok() {
            return Err(Refusal::Taken(name.into()));
        }
        let make = || {
            set_aside(&self.state, name, now)?;
            Root::new(self.folder.join(name)).create(root::SETTINGS, Keep::Flushed, edit::STARTER)
        };
        make().map(drop).map_err(Refusal::failed)
    }

    /// Deletes nothing.
    pub(super) fn remove(&self, name: &str, now: Time) -> Result<(), Refusal> {
        if !Self::is_name(name) || !self.folder.join(name).is_dir() {
            return Err(Refusal::NoSuch("tenant"));
        }
        [&self.folder, &self.state]
            .into_iter()
            .try_for_each(|each| set_aside(each, name, now))
            .map_err(Refusal::failed)
    }

    /// Those that have quotas of their own, whether or not they exist.
    pub(crate) fn named_in_policy(&self) -> impl Iterator<Item = &String> {
        self.policy.tenants.keys()
    }

    pub(crate) fn operator_keys(
        &self,
        environment: &Environment,
    ) -> Result<OperatorKeys, InputError> {
        OperatorKeys::of(&*self.only_tenant(String::new()).store, environment)
    }

    pub(crate) fn cycles_at_once(&self) -> usize {
        self.policy.cycles_at_once
    }

    pub(crate) fn checks_at_once(&self) -> usize {
        self.policy.checks_at_once()
    }

    pub(crate) fn is_name(name: &str) -> bool {
        !name.is_empty()
            && !name.starts_with('.')
            && !name.contains(|c: char| c == '/' || c.is_control())
    }

    /// The tenant in one subfolder.
    pub(crate) fn tenant(&self, name: &str) -> Arc<Account> {
        // Its messages go to its own people, who have no use for the host's paths.
        let flags = format!(" --tenant {}", words::shell_word(name));
        self.account(name, self.folder.join(name), self.state.join(name), flags)
    }

    /// The folder itself as the only tenant.
    pub(crate) fn only_tenant(&self, command_flags: String) -> Arc<Account> {
        self.account("", self.folder.clone(), self.state.clone(), command_flags)
    }

    fn account(
        &self,
        name: &str,
        root: PathBuf,
        state: PathBuf,
        command_flags: String,
    ) -> Arc<Account> {
        let quotas = self.policy.quotas(name);
        let share = Share::new(&self.admission, quotas.checks_at_once);
        let home = Home {
            name: name.into(),
            root: Root::fenced(root, quotas.max_file),
            state: Root::unnamed(state),
            environment: Environment::default(),

            progressed_at: Mutex::default(),
            command_flags,
            fence: Some(Fence { quotas, share, network: self.network.clone() }),
        };
        let shared = (!name.is_empty()).then(|| self.shared.clone());
        Account::sharing(home.into(), self.fallback_folders.clone(), shared)
    }
}

/// Moves a tenant's folder, if there is one, to where those that were removed are.
fn set_aside(among: &Path, name: &str, now: Time) -> io::Result<()> {
    let among = Root::new(among.into());
    if among.exists(name) {
        among.make_confined(REMOVED)?;
        among.rename(name, &format!("{REMOVED}/{name}-{}-{:.4}", now.epoch(), random::name()))?;
    }
    Ok(())
}
