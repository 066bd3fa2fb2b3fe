//! A tenant: everything that one cycle hangs off.

use std::path::PathBuf;
use std::sync::Arc;

use crate::environment::Environment;
use crate::input::InputError;
use crate::net::{self, Network, Proxies};
use crate::root::Root;
use crate::secrets::Secrets;
use crate::settings::Settings;
use crate::words;

pub(crate) struct Tenant {
    pub(crate) root: Root,
    pub(crate) settings: Settings,
    pub(crate) secrets: Secrets,
    pub(crate) network: Arc<Network>,
    pub(crate) environment: Environment,
    /// Where state goes when the root cannot take it.
    pub(crate) fallback_folder: PathBuf,
    /// What a command in a message needs in order to find this root, such as ` --root /agent`.
    pub(crate) command_flags: String,
}

impl Tenant {
    /// Reads the settings of a root that may use the environment. Changes nothing.
    pub(crate) fn trusted(
        root: Root,
        environment: &Environment,
        command_flags: String,
    ) -> Result<Self, InputError> {
        let settings = Settings::load(&root)?;
        let authorities =
            settings.ca_file.as_ref().map(|file| net::read_authorities(&root.path(file)));
        Ok(Self {
            secrets: Secrets::new(root.clone(), environment.clone()),
            network: Arc::new(Network::new(
                Proxies::from(environment),
                authorities.transpose()?.unwrap_or_default(),
            )),
            fallback_folder: environment.fallback_folder(),
            environment: environment.clone(),
            command_flags,
            settings,
            root,
        })
    }

    /// Whether alerts have anywhere to go.
    pub(crate) fn can_send(&self) -> bool {
        self.settings.slack.channel.is_some()
    }

    /// A command line that works on this tenant, such as `host explain github`.
    pub(crate) fn command(&self, arguments: &str) -> String {
        format!("host {arguments}{}", self.command_flags)
    }

    /// The same in a form that needs no `PATH` and no environment, as cron has neither.
    pub(crate) fn absolute_command(&self, arguments: &str) -> String {
        let binary = std::env::current_exe().unwrap_or_else(|_| "host".into());
        format!("{} {arguments}{}", words::shell_word(&binary.to_string_lossy()), self.root.flag())
    }
}
