//! The operator's policy file: what untrusted tenants may reach and use.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use crate::files::MIB;
use crate::input::{self, FromNode, InputError, Node, Source};
use crate::net::BaseUrl;
use crate::settings::Settings;
use crate::time::Seconds;

/// For the top table, or a tenant's.
const QUOTA_KEYS: [&str; 9] = [
    "allow_origins",
    "allow_any_public_origin",
    "max_integrations",
    "max_routines",
    "max_file_mib",
    "min_check_interval_seconds",
    "max_probe_seconds",
    "checks_at_once",
    "pings_per_second",
];
const HOST_KEYS: [&str; 4] =
    ["memory_budget_mib", "checks_per_origin", "cycles_at_once", "tenants"];

pub(crate) struct Policy {
    usual: Quotas,
    pub(super) tenants: BTreeMap<String, Quotas>,
    pub(super) memory_budget: usize,
    pub(super) checks_per_origin: usize,
    pub(super) cycles_at_once: usize,
}

/// The policy as it applies to one tenant.
#[derive(Clone)]
pub(crate) struct Quotas {
    pub(super) allow_origins: Vec<url::Origin>,
    pub(super) allow_any_public_origin: bool,
    pub(crate) max_integrations: usize,
    pub(crate) max_routines: usize,
    pub(super) max_file: usize,
    pub(crate) min_check_interval: Seconds,
    max_probe_time: Duration,
    pub(super) checks_at_once: usize,
    pub(crate) pings_per_second: u32,
}

impl Default for Policy {
    fn default() -> Self {
        let usual = Quotas {
            allow_origins: Vec::new(),
            allow_any_public_origin: false,
            max_integrations: 100,
            max_routines: 1000,
            max_file: 4 * MIB,
            min_check_interval: 60,
            max_probe_time: Duration::from_secs(20),
            checks_at_once: 4,
            pings_per_second: 50,
        };
        Self {
            usual,
            tenants: BTreeMap::new(),
            memory_budget: 8192 * MIB,
            checks_per_origin: 32,
            cycles_at_once: 64,
        }
    }
}

impl Policy {
    pub(crate) fn load(path: &Path) -> Result<Self, InputError> {
        Source::new(path.display(), input::read_named(path, 16 * MIB)?).toml(Self::read)
    }

    /// As many as the memory budget allows, if each used all that it may.
    pub(super) fn checks_at_once(&self) -> usize {
        (self.memory_budget / crate::sandbox::Limits::default().memory).max(1)
    }

    pub(super) fn quotas(&self, tenant: &str) -> Quotas {
        self.tenants.get(tenant).unwrap_or(&self.usual).clone()
    }

    fn read(top: Node<'_>) -> Result<Self, InputError> {
        top.only_keys(&[&QUOTA_KEYS[..], &HOST_KEYS].concat())?;
        let default = Self::default();
        let usual = default.usual.amended(top)?;
        let own = |table: Node<'_>| {
            if let Some(key) = HOST_KEYS.into_iter().find(|key| table.has(key)) {
                return Err(table.error(format!(
                    "[tenants.{}] has {key}, which belongs at the top",
                    table.key()
                )));
            }
            table.only_keys(&QUOTA_KEYS)?;
            Ok((table.key().into(), usual.amended(table)?))
        };
        let tables = top.get("tenants")?.map(Node::all_members).transpose()?;
        Ok(Self {
            tenants: tables.into_iter().flatten().map(own).collect::<Result<_, _>>()?,
            memory_budget: number(top, "memory_budget_mib")?
                .map_or(default.memory_budget, |mib| mib * MIB),
            checks_per_origin: number(top, "checks_per_origin")?
                .unwrap_or(default.checks_per_origin),
            cycles_at_once: number(top, "cycles_at_once")?
                .unwrap_or(default.cycles_at_once)
                .min(256),
            usual,
        })
    }
}

fn number(table: Node<'_>, key: &str) -> Result<Option<usize>, InputError> {
    Ok(table.count(key, 1)?.map(|number| number as usize))
}

impl FromNode for url::Origin {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        let url = BaseUrl::parse(node.text()?).filter(|url| url.url().path() == "/");
        url.map(|url| url.url().origin())
            .ok_or_else(|| node.expected("an origin with no path", "[\"http://127.0.0.1:9000\"]"))
    }
}

impl Quotas {
    /// With what a table sets. Its origins are added to those that are allowed already.
    fn amended(&self, table: Node<'_>) -> Result<Self, InputError> {
        let more: Vec<url::Origin> = table.field("allow_origins")?.unwrap_or_default();
        Ok(Self {
            allow_origins: [self.allow_origins.clone(), more].concat(),
            allow_any_public_origin: table
                .field("allow_any_public_origin")?
                .unwrap_or(self.allow_any_public_origin),
            max_integrations: number(table, "max_integrations")?.unwrap_or(self.max_integrations),
            max_routines: number(table, "max_routines")?.unwrap_or(self.max_routines),
            max_file: number(table, "max_file_mib")?.map_or(self.max_file, |mib| mib * MIB),
            min_check_interval: table
                .count("min_check_interval_seconds", 1)?
                .map_or(self.min_check_interval, Into::into),
            max_probe_time: table
                .count("max_probe_seconds", 1)?
                .map_or(self.max_probe_time, |seconds| Duration::from_secs(seconds.into())),
            checks_at_once: number(table, "checks_at_once")?.unwrap_or(self.checks_at_once),
            pings_per_second: table.count("pings_per_second", 1)?.unwrap_or(self.pings_per_second),
        })
    }

    /// Holds a tenant's settings to what it may have.
    pub(super) fn restrict(&self, settings: &mut Settings) {
        settings.check_interval = settings.check_interval.max(self.min_check_interval);
        settings.limits.wall = settings.limits.wall.min(self.max_probe_time);
        // Its cycles are run by the host, not by a routine of its own.
        settings.self_heal_routine = false;
        settings.unread_projects.clear();
        if settings.system.take().is_some() | !std::mem::take(&mut settings.projects).is_empty() {
            settings.warnings.push(InputError::new(
                crate::root::SETTINGS,
                "system and projects are ignored, since they are for trusted roots only",
            ));
        }
    }
}
