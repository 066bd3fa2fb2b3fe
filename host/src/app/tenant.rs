//! A tenant with its settings as they were at one moment, which hands each feature its own share of
//! them. A single root is one trusted tenant.

use std::sync::Arc;

use probehost_core::alerts::Audience;
use probehost_core::size::MIB;
use probehost_core::state::State;
use probehost_core::time::Time;

use crate::app::account::Account;
use crate::app::settings::{LastGood, Settings, SettingsFiles};
use crate::app::{policy, settings};
use crate::deliver::Destination;
use crate::platform::env_files::EnvFiles;
use crate::platform::input::{InputError, Source};
use crate::platform::net::{Network, Proxies};
use crate::platform::{Context, net, root};
use crate::sandbox::{Catalog, Sandbox};
use crate::store::OpenError;
use crate::watch::integrations;
use crate::watch::integrations::{Checker, Listing};
use crate::watch::intents::IntentScan;
use crate::watch::routines::sources::{Ask, Sources};
use crate::watch::routines::{Purpose, Surveyor};
use crate::watch::system::Vault;

/// Each may be as large as the quota on files allows.
const MOST_SOURCES: usize = 5;

pub(crate) struct Tenant {
    pub(crate) account: Arc<Account>,
    pub(crate) context: Arc<Context>,
    pub(crate) settings: Settings,
    /// What the settings were read from.
    pub(crate) files: SettingsFiles,

    /// What is wrong with the present files, where the last good ones stand in.
    pub(crate) bad_files: Vec<InputError>,
}

impl Tenant {
    /// Reads the settings. The error is for bad ones with no last good ones. Changes nothing.
    pub(crate) fn load(account: &Arc<Account>) -> Result<Self, InputError> {
        let home = &account.home;
        let last_good = LastGood::load(account)?.map(|saved| saved.files);
        if !account.is_here() {
            return Self::from_files(account, &last_good.unwrap_or_default());
        }
        let mut emptied = Vec::new();
        let present = Self::read(account, |path| {
            let present = home.root.read(path, MIB)?.filter(|source| !source.is_blank());
            Ok(present.or_else(|| {
                let has_moved = path == root::ADMIN[0]
                    && !home.root.exists(path)
                    && home.root.exists(root::ADMIN[1]);
                let before =
                    settings::source(last_good.as_ref().filter(|_| !has_moved)?, home, path)?;
                let why = "it is empty or gone. To ask for the defaults, put {} in it";
                emptied.push(InputError::new(home.root.shown(path), why));
                Some(before)
            }))
        });
        let present = present.and_then(|mut tenant| {
            tenant.add_authorities()?;
            let slip = last_good.as_ref().and_then(|good| settings::newly_misspelt(good, &tenant));
            slip.map_or(Ok(tenant), Err)
        });
        match (present, last_good) {
            (Ok(tenant), _) => Ok(Self { bad_files: emptied, ..tenant }),
            (Err(error), None) => Err(error),
            (Err(error), Some(files)) => match Self::from_files(account, &files) {
                Ok(tenant) => Ok(Self { bad_files: vec![error], ..tenant }),
                Err(_) => Err(error),
            },
        }
    }

    /// With settings that were valid once. They still serve if their `ca_file` has gone since.
    pub(crate) fn from_files(
        account: &Arc<Account>,
        files: &SettingsFiles,
    ) -> Result<Self, InputError> {
        let mut tenant =
            Self::read(account, |path| Ok(settings::source(files, &account.home, path)))?;
        let _ = tenant.add_authorities();
        Ok(tenant)
    }

    /// For what must work whatever the tenant has written.
    pub(crate) fn with_defaults(account: &Arc<Account>) -> Result<Self, InputError> {
        Self::read(account, |_| Ok(None))
    }

    fn read(
        account: &Arc<Account>,
        mut file: impl FnMut(&str) -> Result<Option<Source>, InputError>,
    ) -> Result<Self, InputError> {
        let (home, mut files) = (&account.home, SettingsFiles::new());
        let mut settings = Settings::load(|path| {
            let source = file(path)?;
            files.extend(source.as_ref().map(|source| (path.into(), source.text().into())));
            Ok(source)
        })?;
        if let Some(fence) = &home.fence {
            if settings.routines.sources.as_ref().is_some_and(|all| all.len() > MOST_SOURCES) {
                let why = format!("a tenant may have at most {MOST_SOURCES} routine_sources");
                return Err(InputError::new(root::SETTINGS, why));
            }
            policy::restrict(&mut settings, &fence.quotas);
        }
        Ok(Self { files, ..Self::new(account, settings) })
    }

    pub(super) fn new(account: &Arc<Account>, settings: Settings) -> Self {
        let home = &account.home;
        let network = match &home.fence {
            Some(fence) => fence.network.clone(),
            None => Arc::new(Network::new(Proxies::from(&home.environment), Vec::new())),
        };
        let context = Arc::new(Context {
            home: home.clone(),
            root: home.root.clone(),
            secrets: home.secrets().with_env_files(EnvFiles::read(home, &settings.env_files)),
            network,
            audit_log: settings
                .system
                .as_ref()
                .map(|system| Vault::new(&home.root, system).audit()),
            time_limit: settings.probe_timeout,
        });
        Self {
            account: account.clone(),
            context,
            settings,
            files: SettingsFiles::new(),
            bad_files: Vec::new(),
        }
    }

    fn add_authorities(&mut self) -> Result<(), InputError> {
        let home = &self.account.home;
        if let Some(file) = self.settings.ca_file.as_ref().filter(|_| home.is_trusted()) {
            let extra = net::read_authorities(&home.root.path(file))?;
            let network = self.context.network.trusting(extra);
            self.context = self.context.with(self.context.secrets.afresh(), network.into());
        }
        Ok(())
    }

    /// What to say while the last good settings stand in.
    pub(crate) fn settings_trouble(&self) -> Option<String> {
        let start = "The settings are no longer valid, so the last good ones stay in use";
        trouble(start, &self.bad_files)
    }

    /// What to say while a key may not be the one that the jobs use.
    pub(crate) fn env_files_trouble(&self) -> Option<String> {
        let start = "One of env_files cannot be read, so its keys are not being checked";
        trouble(start, &self.context.secrets.env_files.unread)
    }

    pub(crate) fn state(&self) -> Result<State, OpenError> {
        self.account.store.state()
    }

    /// With `can_reply`, alerts offer the replies that Slack would bring.
    pub(crate) fn audience(&self, can_reply: bool) -> Audience<'_> {
        let (settings, home) = (&self.settings, &self.account.home);
        // One of many tenants has no way to the host's state, which commands need.
        let command_flags = home.name.is_empty().then_some(home.command_flags.as_str());
        Audience {
            admins: &settings.admins,
            command_flags,
            routes: &settings.delivery.routes,
            can_reply,
        }
    }

    /// Whether a reply in Slack would be read. With `always_on`, events may be pushed to us.
    pub(crate) fn reads_replies(&self, state: &State, always_on: bool) -> bool {
        let slack = &self.settings.delivery.slack;
        let is_set = |name| self.context.secrets.require(name).is_ok();
        let is_pushed = always_on && (is_set(&slack.app_secret) || is_set(&slack.signing_secret));
        slack.channel.is_some()
            && (is_pushed || (slack.read_threads && state.replies.refused.is_none()))
    }

    pub(crate) fn destinations(&self) -> Vec<Destination<'_>> {
        Destination::all(&self.context, &self.settings.delivery)
    }

    /// Without `all`, a component that was never approved is not compiled.
    pub(crate) async fn catalog(&self, sandbox: &Arc<Sandbox>, all: bool) -> Arc<Catalog> {
        let shared = match &self.account.shared {
            Some(shared) => Box::pin(shared.catalog(sandbox)).await,
            None => None,
        };
        Catalog::load(
            &self.context,
            sandbox,
            self.account.store.approvals(),
            shared.as_deref(),
            all,
        )
        .await
    }

    /// The operator's list of integrations, if there is one.
    pub(crate) fn integrations(&self) -> Result<Option<Listing>, InputError> {
        integrations::read_list(&self.context, &self.settings.integrations)
    }

    pub(crate) fn checker(&self, catalog: &Arc<Catalog>, now: Time, dry_run: bool) -> Checker {
        Checker {
            context: self.context.clone(),
            store: self.account.store.clone(),
            settings: self.settings.integrations.clone(),
            catalog: catalog.clone(),
            now,
            dry_run,
            trace: None,
        }
    }

    pub(crate) fn sources(&self) -> Sources<'_> {
        Sources {
            context: &self.context,
            store: &*self.account.store,
            settings: &self.settings.routines,
            answers: &self.account.answers,
        }
    }

    /// Has the schedulers that are behind an API list their jobs. Says whether there were any.
    pub(crate) async fn ask_schedulers(
        &self,
        sandbox: &Arc<Sandbox>,
        which: Ask,
        now: Time,
        dry_run: bool,
    ) -> bool {
        let answers = &self.account.answers;
        let sources = answers.due(self.sources().apis(), which);
        if !sources.is_empty() {
            let catalog = self.catalog(sandbox, false).await;
            answers.ask(&sources, &self.checker(&catalog, now, dry_run)).await;
        }
        !sources.is_empty()
    }

    /// Looks at the routines as they are now, and changes nothing.
    pub(crate) async fn glance<'a>(&'a self, catalog: &'a Catalog, now: Time) -> Surveyor<'a> {
        self.ask_schedulers(&catalog.sandbox, Ask::Unasked, now, true).await;
        Surveyor { sources: self.sources(), catalog, now, purpose: Purpose::Glance }
    }

    pub(crate) fn intent_scan<'a>(
        &'a self,
        audience: &'a Audience<'a>,
        now: Time,
    ) -> IntentScan<'a> {
        IntentScan { sources: self.sources(), settings: &self.settings.intents, audience, now }
    }
}

/// `start` and then each error, if there are any.
fn trouble(start: &str, errors: &[InputError]) -> Option<String> {
    let errors = Vec::from_iter(errors.iter().map(ToString::to_string));
    (!errors.is_empty()).then(|| format!("{start}. {}.", errors.join(". ")))
}
