//! All that a feature is given of its tenant, beside its own settings.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use probehost_core::program::HOST;
use probehost_core::size::MIB;
use probehost_core::words;

use super::audit::{Audit, Record};
use crate::platform::home::Home;
use crate::platform::net::Network;
use crate::platform::process::{Helper, HelperError};
use crate::platform::root::Root;
use crate::platform::secrets::Secrets;

pub(crate) struct Context {
    pub(crate) home: Arc<Home>,
    pub(crate) root: Root,
    pub(crate) secrets: Secrets,
    pub(crate) network: Arc<Network>,
    /// `None` while the system monitor is off.
    pub(crate) audit_log: Option<Audit>,
    /// For one check, or one call to a service.
    pub(crate) time_limit: Duration,
}

pub(crate) struct Program<'a> {
    /// The program, then its arguments.
    pub(crate) arguments: &'a [&'a str],
    pub(crate) input: &'a [u8],
    /// Beside those of the monitor's own environment.
    pub(crate) variables: &'a [(&'a str, &'a str)],
    pub(crate) time_limit: Duration,
}

impl<'a> Program<'a> {
    pub(crate) fn new(arguments: &'a [&'a str]) -> Self {
        Self { arguments, input: &[], variables: &[], time_limit: Duration::from_secs(30) }
    }
}

impl Context {
    /// The same with other secrets, and another way to the network.
    pub(crate) fn with(&self, secrets: Secrets, network: Arc<Network>) -> Arc<Self> {
        let (home, root, audit_log) =
            (self.home.clone(), self.root.clone(), self.audit_log.clone());
        Arc::new(Self { home, root, secrets, network, audit_log, time_limit: self.time_limit })
    }

    /// Writes one of the monitor's own records, if there is a log for them.
    pub(crate) fn audit(&self, record: impl FnOnce() -> Record) {
        if let Some(log) = &self.audit_log
            && let Err(error) = log.write(&record())
        {
            tracing::warn!("an audit record could not be written: {error}");
        }
    }

    /// What one of the machine's programs prints. Nothing is run for an untrusted tenant.
    pub(crate) async fn output_of(&self, program: Program<'_>) -> Result<Vec<u8>, HelperError> {
        if !self.home.is_trusted() {
            return Err(HelperError::NotStarted(io::Error::other("a tenant may not run commands")));
        }
        let Program { arguments, input, variables, time_limit } = program;
        let helper = Helper {
            arguments: &Vec::from_iter(arguments.iter().map(|&word| word.into())),
            input,
            folder: self.root.folder(),
            environment: &self.home.environment.with(variables.iter().copied()),
            time_limit,
            output_limit: 128 * MIB,
        };
        helper.output().await
    }

    /// For one call to a destination that starts now.
    pub(crate) fn delivery_deadline(&self) -> tokio::time::Instant {
        tokio::time::Instant::now() + self.time_limit.max(Duration::from_secs(2))
    }

    /// A command line that works on this tenant, such as `host explain github`.
    pub(crate) fn command(&self, arguments: &str) -> String {
        format!("{HOST} {arguments}{}", self.home.command_flags)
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
    std::env::current_exe().unwrap_or_else(|_| HOST.as_str().into())
}
