//! What every command starts from: the root or the tenants that were chosen, and the environment.

use std::path::{Path, PathBuf, absolute};
use std::sync::Arc;

use anyhow::Result;
use probehost_core::{names, words};

use super::{Usage, complain};
use crate::app::{Account, Fleet, Policy, Tenant};
use crate::platform::{Environment, Home, files, root};
use crate::sandbox::{CacheUse, Catalog, Sandbox};
use crate::store::postgres::{Database, News};
use crate::store::{Backend, backup};

#[derive(clap::Args)]
#[command(next_help_heading = "Where")]
pub(super) struct Place {
    /// The folder of settings, secrets and state [default: $HOST_ROOT, else $XDG_DATA_HOME/probehost]
    #[arg(long, global = true, value_name = "DIR", conflicts_with = "tenants")]
    root: Option<PathBuf>,
    /// A folder whose subfolders are the roots of untrusted tenants
    #[arg(long, global = true, value_name = "DIR")]
    tenants: Option<PathBuf>,
    /// One of those tenants
    #[arg(long, global = true, value_name = "NAME")]
    tenant: Option<String>,
    /// What tenants may reach and use. With a single root, makes that an untrusted tenant
    #[arg(long, global = true, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Where tenants' databases, approvals and keys are kept [default: .state among the tenants]
    #[arg(long, global = true, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Keep the state in PostgreSQL, which hosts can share [default: $HOST_DATABASE_URL]
    #[arg(long, global = true, value_name = "URL")]
    database: Option<String>,
}

pub(super) struct Session {
    pub(super) environment: Environment,
    pub(super) backend: Backend,
    /// That of the root, or of all the tenants.
    pub(super) state_folder: PathBuf,
    pub(super) news: std::cell::Cell<Option<tokio::sync::mpsc::UnboundedReceiver<News>>>,
    chosen: Chosen,
}

enum Chosen {
    One(Arc<Account>),
    All(Arc<Fleet>),
    /// A tenant that is yet to be made.
    New(Arc<Fleet>, Arc<Account>),
}

impl Session {
    pub(super) fn new(
        place: Place,
        environment: Environment,
        command: &super::Command,
    ) -> Result<Self> {
        let url = place.database.as_deref().or(environment.get("HOST_DATABASE_URL"));
        let backend = match url.filter(|_| command.opens_store()) {
            Some(url) => Backend::Postgres(Database::new(url, &environment)?, None),
            None => Backend::Local(environment.fallback_folders()),
        };
        let may_be_new = matches!(command, super::Command::Init(_));
        let (chosen, state_folder) = match &place.tenants {
            Some(folder) => {
                let folder = absolute(folder)?;
                let state = absolute(place.state.clone().unwrap_or_else(|| folder.join(".state")))?;
                (
                    place.among_tenants(
                        folder,
                        state.clone(),
                        &environment,
                        &backend,
                        may_be_new,
                    )?,
                    state,
                )
            }
            None => {
                let account = place.single_root(&environment, &backend)?;
                let state = account.home.state.folder().into();
                (Chosen::One(account), state)
            }
        };
        Ok(Self { environment, backend, state_folder, news: Default::default(), chosen })
    }

    /// An untrusted root's state is elsewhere. Without its flags a command would seem to work, on
    /// a second state, and would trust what the tenant wrote.
    pub(super) fn refuse_second_state(&self) -> Result<(), Usage> {
        let Ok(home) = self.home() else { return Ok(()) };
        if !home.name.is_empty() || (!home.is_trusted() && home.state.exists(root::DATABASE)) {
            return Ok(());
        }
        let folder = files::resolved(home.root.folder());
        if let Some((tenants, name)) = folder.parent().zip(folder.file_name()) {
            let signs = [folder.join(root::TENANT_MARK), tenants.join(".state").join(name)];
            let signs = Vec::from_iter(
                signs.iter().filter(|sign| sign.exists()).map(|sign| sign.display().to_string()),
            );
            if !signs.is_empty() {
                return Err(Usage(format!(
                    "this root is a tenant. In place of --root, give --tenants {} --tenant {}, with \
                     any --policy and --state that the host runs with. If it is a tenant no longer, \
                     delete {}",
                    words::shell_word(&tenants.to_string_lossy()),
                    words::shell_word(&name.to_string_lossy()),
                    words::list(&signs, 2),
                )));
            }
        }
        match usual_state(&folder, &self.environment) {
            Some(state) if home.is_trusted() && state.is_dir() => Err(Usage(format!(
                "this root has been run with --policy, so give that here too. To trust the root \
                 from now on, delete {}",
                state.display()
            ))),
            _ => Ok(()),
        }
    }

    /// A tenant whose folder is not here must be one that the database knows.
    pub(super) fn refuse_stranger(&self) -> Result<()> {
        match &self.chosen {
            Chosen::One(account)
                if !account.is_here() && !backup::has_anything(&*account.store)? =>
            {
                Err(Usage(format!(
                    "there is no tenant \"{}\", here or in the database",
                    account.home.name
                ))
                .into())
            }
            _ => Ok(()),
        }
    }

    /// The tenants, if no one of them was picked.
    pub(super) fn whole_fleet(&self) -> Option<&Arc<Fleet>> {
        if let Chosen::All(fleet) = &self.chosen { Some(fleet) } else { None }
    }

    /// The tenants, if the one that was picked is not among them yet.
    pub(super) fn fleet_to_join(&self) -> Option<&Arc<Fleet>> {
        if let Chosen::New(fleet, _) = &self.chosen { Some(fleet) } else { None }
    }

    /// The operator has alerts and silences as a tenant does.
    pub(super) fn tenant_or_operator(&self) -> Result<Arc<Tenant>> {
        self.whole_fleet().map_or_else(|| self.tenant(), |fleet| Ok(fleet.operator.clone()))
    }

    pub(super) fn home(&self) -> Result<&Home, Usage> {
        Ok(&self.account()?.home)
    }

    pub(super) fn account(&self) -> Result<&Arc<Account>, Usage> {
        match &self.chosen {
            Chosen::One(account) | Chosen::New(_, account) => Ok(account),
            Chosen::All(_) => {
                Err(Usage("this command is about one tenant; add --tenant NAME".into()))
            }
        }
    }

    pub(super) fn tenant(&self) -> Result<Arc<Tenant>> {
        let tenant = self.own_tenant()?;
        if let Some(trouble) = tenant.settings_trouble() {
            complain("warning", trouble);
        }
        Ok(Arc::new(tenant))
    }

    /// Loads the settings, and warns of those that were ignored.
    pub(super) fn own_tenant(&self) -> Result<Tenant> {
        let tenant = Tenant::load(self.account()?)?;
        for warning in tenant.settings.warnings.iter().chain(&tenant.settings.mistakes) {
            complain("warning", warning);
        }
        Ok(tenant)
    }

    pub(super) fn sandbox(&self, cache_use: CacheUse) -> Arc<Sandbox> {
        let sandbox = Sandbox::new(self.environment.cache_folder(), cache_use);
        Arc::new(match self.whole_fleet() {
            Some(fleet) => sandbox.pooled(fleet.checks_at_once()),
            None => sandbox,
        })
    }

    /// The tenant, and all the components that it has.
    pub(super) async fn catalog(&self) -> Result<(Arc<Tenant>, Arc<Catalog>)> {
        let tenant = self.tenant()?;
        let catalog = tenant.catalog(&self.sandbox(CacheUse::ReadWrite), true).await;
        Ok((tenant, catalog))
    }
}

impl Place {
    fn single_root(&self, environment: &Environment, backend: &Backend) -> Result<Arc<Account>> {
        if self.tenant.is_some() {
            let why = "--tenant needs the --tenants, --policy and --state that the host runs with";
            return Err(Usage(why.into()).into());
        }
        if self.state.is_some() && self.policy.is_none() {
            return Err(Usage("--state goes with --tenants DIR or --policy FILE".into()).into());
        }
        let implied = environment.path("HOST_ROOT").or_else(|| environment.default_root());
        let folder = self.root.as_ref().or(implied.as_ref());
        let folder =
            absolute(folder.ok_or_else(|| {
                Usage("there is no HOME to keep state in; pass --root DIR".into())
            })?)?;
        if !folder.is_dir() && (folder.exists() || self.policy.is_some()) {
            return Err(Usage(format!("the root {} is not a folder", folder.display())).into());
        }
        // A command in a message is run from another shell, which must find the same root.
        let mut flags = String::new();
        let root = self.root.as_ref().filter(|_| implied.as_ref() != Some(&folder));
        for (flag, path) in
            [("root", root), ("policy", self.policy.as_ref()), ("state", self.state.as_ref())]
        {
            if let Some(path) = path {
                flags +=
                    &format!(" --{flag} {}", words::shell_word(&absolute(path)?.to_string_lossy()));
            }
        }
        if self.policy.is_none() {
            return Ok(Account::new(Home::trusted(folder, environment, flags), backend, ""));
        }

        let state = self.state.clone().or_else(|| usual_state(&folder, environment));
        let state =
            absolute(state.ok_or_else(|| {
                Usage("there is no HOME to keep state in; pass --state DIR".into())
            })?)?;
        if files::resolved(&state).starts_with(files::resolved(&folder)) {
            return Err(Usage(
                "--state must be outside the root, where its agent cannot write".into(),
            )
            .into());
        }
        let fleet = Fleet::new(folder, state, self.policy()?, environment, backend.clone());
        if fleet.operator.settings.delivery.can_send() {
            return Err(Usage(
                "the policy's notifiers are for the operator of --tenants DIR".into(),
            )
            .into());
        }
        Ok(fleet.only_tenant(flags))
    }

    fn among_tenants(
        &self,
        folder: PathBuf,
        state: PathBuf,
        environment: &Environment,
        backend: &Backend,
        may_be_new: bool,
    ) -> Result<Chosen> {
        if !folder.is_dir() && (folder.exists() || !may_be_new) {
            return Err(Usage(format!("{} is not a folder", folder.display())).into());
        }

        if let Ok(inside) = files::resolved(&state).strip_prefix(files::resolved(&folder))
            && !inside.as_os_str().as_encoded_bytes().starts_with(b".")
        {
            return Err(Usage(
                "--state must be outside the tenants' folder, or a dot-folder in it".into(),
            )
            .into());
        }
        let fleet = Fleet::new(folder, state, self.policy()?, environment, backend.clone());
        match &self.tenant {
            None => Ok(Chosen::All(Arc::new(fleet))),
            Some(name) if Fleet::is_name(name) && fleet.folder.join(name).is_dir() => {
                Ok(Chosen::One(fleet.tenant(name)))
            }
            Some(name) if may_be_new => {
                let account = fleet.tenant(name);
                Ok(Chosen::New(Arc::new(fleet), account))
            }
            // Its folder may be on another machine.
            Some(name) if Fleet::is_name(name) && backend.database().is_some() => {
                Ok(Chosen::One(fleet.tenant(name)))
            }
            Some(name) => {
                Err(Usage(format!("there is no tenant \"{name}\" in {}", fleet.folder.display()))
                    .into())
            }
        }
    }

    fn policy(&self) -> Result<Policy> {
        Ok(Policy::load(self.policy.as_deref())?)
    }
}

/// Where the state of a single root goes when that root is not trusted.
fn usual_state(root: &Path, environment: &Environment) -> Option<PathBuf> {
    let own_name = names::fingerprint(root.canonicalize().ok()?.as_os_str().as_encoded_bytes());
    Some(environment.state_folder()?.join(own_name))
}
