//! The `system` section of the settings.

use std::path::PathBuf;
use std::time::Duration;

use probehost_core::system::RestartPolicy;
use probehost_core::time::{MINUTE, Seconds};

use super::errors::{FollowedLog, Rule};
use super::machine::{Cleaning, Target};
use super::mcp::ServerEntry;
use super::watchdog::Process;
use crate::platform::input::{FromNode, InputError, Node};
use crate::platform::root::Root;
use crate::watch::integrations::check_interval;

const MOST_ENTRIES: usize = 200;
const KEYS: &[&str] = &[
    "check_interval_minutes",
    "clean",
    "disks",
    "enabled",
    "error_catalogue",
    "error_quiet_minutes",
    "logs",
    "mcp_servers",
    "min_free_percent",
    "network",
    "processes",
    "restart_backoff_seconds",
    "settle_seconds",
    "stable_minutes",
    "vault",
    "verify_seconds",
];

#[derive(Debug)]
pub(crate) struct SystemSettings {
    pub(crate) vault: PathBuf,
    pub(crate) interval: Seconds,
    pub(crate) processes: Vec<Process>,
    pub(crate) restarts: RestartPolicy,
    pub(super) mcp_servers: Vec<ServerEntry>,
    pub(super) disks: Vec<PathBuf>,
    pub(super) min_free_percent: f64,
    pub(super) clean: Vec<Cleaning>,
    pub(super) network: Vec<Target>,
    pub(super) logs: Vec<FollowedLog>,
    pub(super) catalogue: Vec<Rule>,
    /// How long an error must stay away to be over.
    pub(super) error_quiet: Seconds,
    /// Entries that are wrong, and so are not watched.
    pub(crate) mistakes: Vec<InputError>,
}

impl Default for SystemSettings {
    fn default() -> Self {
        Self {
            vault: "Vault".into(),
            interval: 5 * MINUTE,
            processes: Vec::new(),
            restarts: RestartPolicy::default(),
            mcp_servers: Vec::new(),
            disks: vec![".".into()],
            min_free_percent: 10.0,
            clean: Vec::new(),
            network: Vec::new(),
            logs: Vec::new(),
            catalogue: Vec::new(),
            error_quiet: 120 * MINUTE,
            mistakes: Vec::new(),
        }
    }
}

impl SystemSettings {
    /// What is wrong in the agents' files that it names.
    pub(crate) fn mistakes_in_files(&self, root: &Root) -> Vec<String> {
        super::mcp::mistakes(root, &self.mcp_servers)
    }

    /// `None` if the monitor is switched off.
    pub(crate) fn read(
        node: Node<'_>,
        warnings: &mut Vec<InputError>,
    ) -> Result<Option<Self>, InputError> {
        let default = Self::default();
        if !node.is_object() {
            let on = bool::from_node(node)
                .map_err(|_| node.expected("an object", r#"{"processes": []}"#))?;
            return Ok(on.then_some(default));
        }
        warnings.extend(node.unknown_keys(KEYS));
        let mut mistakes = Vec::new();
        let backoff = node
            .entries("restart_backoff_seconds", 3)?
            .into_iter()
            .map(|wait| wait.number(0.0..=3600.0).map(Duration::from_secs_f64));
        let backoff =
            Some(backoff.collect::<Result<Vec<_>, _>>()?).filter(|waits| !waits.is_empty());
        let mut processes: Vec<Process> = each(node, "processes", &mut mistakes)?;
        let mut names = std::collections::HashSet::new();
        for twin in processes.extract_if(.., |process| !names.insert(process.name.to_lowercase())) {
            mistakes.push(node.error(format!("two processes are called \"{}\"", twin.name)));
        }
        let logs: Vec<FollowedLog> = each(node, "logs", &mut mistakes)?;
        let catalogue: Vec<Rule> = each(node, "error_catalogue", &mut mistakes)?;
        let named = logs
            .iter()
            .flat_map(|log| &log.process)
            .chain(catalogue.iter().flat_map(|rule| &rule.process));
        for name in named.filter(|name| !names.contains(&name.to_lowercase())) {
            mistakes.push(node.error(format!(
                "an error is to restart \"{name}\", but no process is called that"
            )));
        }
        let settings = Self {
            vault: node.field("vault")?.unwrap_or(default.vault),
            interval: check_interval(node)?.unwrap_or(default.interval),
            processes,
            restarts: RestartPolicy {
                backoff: backoff.unwrap_or(default.restarts.backoff),
                verify: node.duration("verify_seconds")?.unwrap_or(default.restarts.verify),
                settle: node.duration("settle_seconds")?.unwrap_or(default.restarts.settle),
                stable: node
                    .span("stable_minutes", MINUTE, 0.0..=10_080.0)?
                    .unwrap_or(default.restarts.stable),
            },
            mcp_servers: each(node, "mcp_servers", &mut mistakes)?,
            disks: node.field("disks")?.unwrap_or(default.disks),
            min_free_percent: node
                .get("min_free_percent")?
                .map_or(Ok(default.min_free_percent), |percent| percent.number(0.0..=100.0))?,
            clean: each(node, "clean", &mut mistakes)?,
            network: each(node, "network", &mut mistakes)?,
            logs,
            catalogue,
            error_quiet: node
                .span("error_quiet_minutes", MINUTE, 0.0..=10_080.0)?
                .unwrap_or(default.error_quiet),
            mistakes,
        };
        Ok(node.field("enabled")?.unwrap_or(true).then_some(settings))
    }
}

fn each<T: FromNode>(
    node: Node<'_>,
    key: &str,
    mistakes: &mut Vec<InputError>,
) -> Result<Vec<T>, InputError> {
    let mut all = Vec::new();
    for entry in node.entries(key, MOST_ENTRIES)? {
        match T::from_node(entry) {
            Ok(read) => all.push(read),
            Err(mistake) => mistakes.push(mistake),
        }
    }
    Ok(all)
}
