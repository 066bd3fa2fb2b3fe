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
use crate::platform::{Admission, Environment, Fence, Home, Share, clock, random, root};
use crate::store::Backend;
use crate::store::keys::{OPERATORS_KEYS, OperatorKeys};
use crate::store::postgres::Member;

/// In the state folder: when each tenant was first missed, and the state of those that were replaced.
const MISSED: &str = ".missed";
const REMOVED: &str = ".removed";
/// There too: the root of the components that every tenant has.
const SHARED: &str = ".shared";
/// And the root that has the operator's own alerts.
pub(crate) const OPERATOR: &str = ".operator";

/// A deploy may take a tenant's folder away, and put another in its place.
const LONGEST_DEPLOY: Seconds = 10 * MINUTE;

pub(crate) struct Fleet {
    pub(crate) folder: PathBuf,
    /// Holds a folder for each tenant, and the operator's key.
    pub(crate) state: PathBuf,
    pub(crate) shared: Arc<SharedComponents>,
    /// Its subjects are the tenants and their vendors.
    pub(crate) operator: Arc<Tenant>,
    limits: FleetLimits,
    admission: Arc<Admission>,
    network: Arc<Network>,
    pub(crate) backend: Backend,
}

impl Fleet {
    pub(crate) fn new(
        folder: PathBuf,
        state: PathBuf,
        policy: Policy,
        environment: &Environment,
        backend: Backend,
    ) -> Self {
        let flags = format!(" --tenants {}", words::shell_word(&folder.to_string_lossy()));
        let own_root = |name, variables| {
            let home = Home::trusted(state.join(name), variables, flags.clone());
            Account::new(home, &backend, name)
        };
        let Policy { limits, operator } = policy;
        Self {
            shared: SharedComponents::new(own_root(SHARED, &Environment::default())),
            operator: Arc::new(Tenant::new(&own_root(OPERATOR, environment), operator)),
            admission: Admission::new(
                limits.cycles_at_once,
                limits.checks_at_once(),
                limits.checks_per_origin,
            ),
            // Through a proxy, the address rules could not be applied.
            network: Arc::new(Network::new(Proxies::default(), Vec::new())),
            backend,
            folder,
            state,
            limits,
        }
    }

    /// Each subfolder's name, dot-folders aside, in order.
    pub(crate) fn names(&self) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in self.folder.read_dir()? {
            let entry = entry?;
            let is_folder = entry.file_type()?.is_dir() || entry.path().is_dir();
            if is_folder
                && let Ok(name) = entry.file_name().into_string()
                && Self::is_name(&name)
            {
                names.push(name);
            }
        }
        names.sort();
        Ok(names)
    }

    /// The folder that holds every tenant's state is not there.
    pub(crate) fn has_lost_its_state(&self) -> bool {
        self.backend.database().is_none() && !self.state.exists()
    }

    /// Differs for a folder that has taken the place of the tenants' own.
    pub(crate) fn identity(&self) -> Option<(u64, u64)> {
        self.folder.metadata().ok().map(|folder| (folder.dev(), folder.ino()))
    }

    /// Notes which tenants are not among `names`, and keeps a newcomer from inheriting the keys and
    /// history of one that had its name before.
    pub(crate) fn follow_departures(&self, names: &[String], now: Time) -> io::Result<()> {
        let is_here = |name: &String| names.binary_search(name).is_ok();
        if let Some(database) = self.backend.database() {
            // A folder that is missing here may be on another machine, so only `serve` notes that.
            let gone = database.long_gone(LONGEST_DEPLOY).map_err(io::Error::other)?;
            let mut newcomers =
                gone.iter().filter(|name| is_here(name) && !self.has_own_folder(name));
            return newcomers.try_for_each(|name| self.set_state_aside(name, now));
        }
        let state = Root::new(self.state.clone());
        for name in state.names_in(".")?.iter().filter(|name| Self::is_name(name) && !is_here(name))
        {
            state.create(&format!("{MISSED}/{name}"), Keep::Flushed, &now.epoch().to_string())?;
        }
        for name in state.names_in(MISSED)?.iter().filter(|name| is_here(name)) {
            let note = format!("{MISSED}/{name}");
            let since = state.read_json(&note)?.map_or(now, Time::from_epoch);
            if now - since >= LONGEST_DEPLOY && !self.has_own_folder(name) {
                set_aside(&self.state, name, now)?;
            }
            state.remove(note)?;
        }
        Ok(())
    }

    fn has_own_folder(&self, name: &str) -> bool {
        let account = self.tenant(name);
        // Its keys are not to be lost because the database could not be asked.
        let began = clock::now();
        account.store.has_own_folder(&account.home)
            || account.store.check_reached_since(began).is_err()
    }

    fn set_state_aside(&self, name: &str, now: Time) -> io::Result<()> {
        match self.backend.database() {
            Some(database) => {
                database.set_aside(name, &name_once_removed(name, now)).map_err(io::Error::other)
            }
            None => set_aside(&self.state, name, now),
        }
    }

    /// The key of each account that has anything stored.
    pub(crate) fn stored(&self) -> io::Result<Vec<String>> {
        let all = match self.backend.database() {
            Some(database) => Vec::from_iter(database.stored().map_err(io::Error::other)?),
            None if self.state.exists() => {
                [Root::new(self.state.clone()).names_in(".")?, vec![OPERATORS_KEYS.into()]].concat()
            }
            None => Vec::new(),
        };
        Ok(all.into_iter().filter(|key| self.stored_under(key).is_some()).collect())
    }

    pub(crate) fn stored_under(&self, key: &str) -> Option<Arc<Account>> {
        match key {
            OPERATOR => Some(self.operator.account.clone()),
            SHARED => Some(self.shared.owner.clone()),
            OPERATORS_KEYS => Some(self.account(
                "",
                OPERATORS_KEYS,
                self.folder.clone(),
                self.state.clone(),
                String::new(),
            )),
            name => Self::is_name(name).then(|| self.tenant(name)),
        }
    }

    /// Makes a tenant's folder. It gets nothing of any that had its name before.
    pub(super) fn add(&self, name: &str, now: Time) -> Result<(), Refusal> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !Self::is_name(name) || name.len() > 64 || !name.chars().all(is_plain) {
            let why =
                "a tenant's name has up to 64 letters, digits, - _ and . and starts with no dot";
            return Err(Refusal::Invalid(why.into()));
        }
        let is_elsewhere = self.member(name)?.is_some();
        if is_elsewhere || self.folder.join(name).symlink_metadata().is_ok() {
            return Err(Refusal::Taken(name.into()));
        }
        let make = || {
            self.set_state_aside(name, now)?;
            Root::new(self.folder.join(name)).create(root::SETTINGS, Keep::Flushed, edit::STARTER)
        };
        make().map(drop).map_err(Refusal::failed)
    }

    /// Deletes nothing.
    pub(super) fn remove(&self, name: &str, now: Time) -> Result<(), Refusal> {
        let is_here = Self::is_name(name) && self.folder.join(name).is_dir();
        if is_here {
            set_aside(&self.folder, name, now).map_err(Refusal::failed)?;
        } else {
            let member = self.member(name)?.filter(|_| Self::is_name(name));
            // The host that sees it would only take it for a new one.
            if !member.ok_or(Refusal::NoSuch("tenant"))?.seen_by.is_empty() {
                return Err(Refusal::ListedElsewhere(name.into(), "another host's folder".into()));
            }
        }
        self.set_state_aside(name, now).map_err(Refusal::failed)
    }

    /// As the hosts that share a database know it.
    fn member(&self, name: &str) -> Result<Option<Member>, Refusal> {
        let Some(database) = self.backend.database() else { return Ok(None) };
        let members = database.members().map_err(Refusal::failed)?;
        Ok(members.into_iter().find(|member| member.name == name))
    }

    /// Those that have quotas of their own, whether or not they exist.
    pub(crate) fn named_in_policy(&self) -> impl Iterator<Item = &String> {
        self.limits.tenants.keys()
    }

    pub(crate) fn operator_keys(
        &self,
        environment: &Environment,
    ) -> Result<OperatorKeys, InputError> {
        OperatorKeys::of(
            &*self.stored_under(OPERATORS_KEYS).expect("it is one of the keys").store,
            environment,
        )
    }

    pub(crate) fn cycles_at_once(&self) -> usize {
        self.limits.cycles_at_once
    }

    pub(crate) fn checks_at_once(&self) -> usize {
        self.limits.checks_at_once()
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
        self.account(name, name, self.folder.join(name), self.state.join(name), flags)
    }

    /// The folder itself as the only tenant.
    pub(crate) fn only_tenant(&self, command_flags: String) -> Arc<Account> {
        self.account("", "", self.folder.clone(), self.state.clone(), command_flags)
    }

    fn account(
        &self,
        name: &str,
        key: &str,
        root: PathBuf,
        state: PathBuf,
        command_flags: String,
    ) -> Arc<Account> {
        let quotas = self.limits.quotas(name);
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
        Account::sharing(home.into(), &self.backend, key, shared)
    }
}

/// Moves a tenant's folder, if there is one, to where those that were removed are.
fn set_aside(among: &Path, name: &str, now: Time) -> io::Result<()> {
    let among = Root::new(among.into());
    if among.exists(name) {
        among.make_confined(REMOVED)?;
        among.rename(name, &name_once_removed(name, now))?;
    }
    Ok(())
}

fn name_once_removed(name: &str, now: Time) -> String {
    format!("{REMOVED}/{name}-{}-{:.4}", now.epoch(), random::name())
}
