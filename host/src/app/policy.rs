//! The operator's policy file: what untrusted tenants may reach and use.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use probehost_core::base_url::BaseUrl;
use probehost_core::size::MIB;

use crate::app::settings::Settings;
use crate::platform::input::{FromNode, InputError, Node, Source};
use crate::platform::{Quotas, input, root};
use crate::sandbox::Limits;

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

/// For the operator's own alerts. Each is the setting of that name.
const ALERT_KEYS: [&str; 7] = [
    "notifiers",
    "heartbeat_url",
    "instance_name",
    "silence_hours",
    "max_reminders",
    "maintenance",
    "timezone",
];

const USUAL_QUOTAS: Quotas = Quotas {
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

pub(crate) struct Policy {
    pub(super) limits: FleetLimits,
    pub(super) operator: Settings,
}

pub(super) struct FleetLimits {
    usual: Quotas,
    pub(super) tenants: BTreeMap<String, Quotas>,
    memory_budget: usize,
    pub(super) checks_per_origin: usize,
    pub(super) cycles_at_once: usize,
}

impl Policy {
    /// With no file, the defaults.
    pub(crate) fn load(path: Option<&Path>) -> Result<Self, InputError> {
        let source = match path {
            Some(path) => Source::new(path.display(), input::read_named(path, 16 * MIB)?),
            None => Source::new("defaults", Vec::new()),
        };
        source.toml(|top| {
            top.only_keys(&[&QUOTA_KEYS[..], &HOST_KEYS, &ALERT_KEYS].concat())?;
            Ok(Self { limits: FleetLimits::read(top)?, operator: Settings::of_operator(top)? })
        })
    }
}

impl FleetLimits {
    /// As many as the memory budget allows, if each used all that it may.
    pub(super) fn checks_at_once(&self) -> usize {
        (self.memory_budget / Limits::default().memory).max(1)
    }

    pub(super) fn quotas(&self, tenant: &str) -> Quotas {
        self.tenants.get(tenant).unwrap_or(&self.usual).clone()
    }

    fn read(top: Node<'_>) -> Result<Self, InputError> {
        let usual = amended(&USUAL_QUOTAS, top)?;
        let own = |table: Node<'_>| {
            if let Some(key) = HOST_KEYS.into_iter().chain(ALERT_KEYS).find(|key| table.has(key)) {
                return Err(table.error(format!(
                    "[tenants.{}] has {key}, which belongs at the top",
                    table.key()
                )));
            }
            table.only_keys(&QUOTA_KEYS)?;
            Ok((table.key().into(), amended(&usual, table)?))
        };
        let tables = top.get("tenants")?.map(Node::all_members).transpose()?;
        Ok(Self {
            tenants: tables.into_iter().flatten().map(own).collect::<Result<_, _>>()?,
            memory_budget: number(top, "memory_budget_mib")?.unwrap_or(8192) * MIB,
            checks_per_origin: number(top, "checks_per_origin")?.unwrap_or(32),
            cycles_at_once: number(top, "cycles_at_once")?.unwrap_or(64).min(256),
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

/// With what a table sets. Its origins are added to those that are allowed already.
fn amended(quotas: &Quotas, table: Node<'_>) -> Result<Quotas, InputError> {
    let more: Vec<url::Origin> = table.field("allow_origins")?.unwrap_or_default();
    Ok(Quotas {
        allow_origins: [quotas.allow_origins.clone(), more].concat(),
        allow_any_public_origin: table
            .field("allow_any_public_origin")?
            .unwrap_or(quotas.allow_any_public_origin),
        max_integrations: number(table, "max_integrations")?.unwrap_or(quotas.max_integrations),
        max_routines: number(table, "max_routines")?.unwrap_or(quotas.max_routines),
        max_file: number(table, "max_file_mib")?.map_or(quotas.max_file, |mib| mib * MIB),
        min_check_interval: table
            .count("min_check_interval_seconds", 1)?
            .map_or(quotas.min_check_interval, Into::into),
        max_probe_time: table
            .count("max_probe_seconds", 1)?
            .map_or(quotas.max_probe_time, |seconds| Duration::from_secs(seconds.into())),
        checks_at_once: number(table, "checks_at_once")?.unwrap_or(quotas.checks_at_once),
        pings_per_second: table.count("pings_per_second", 1)?.unwrap_or(quotas.pings_per_second),
    })
}

/// Holds a tenant's settings to what it may have.
pub(super) fn restrict(settings: &mut Settings, quotas: &Quotas) {
    settings.check_interval = settings.check_interval.max(quotas.min_check_interval);
    settings.probe_timeout = settings.probe_timeout.min(quotas.max_probe_time);
    // Its cycles are run by the host, not by a routine of its own.
    settings.routines.self_heal = None;
    if settings.system.is_some() || !settings.projects.is_empty() {
        let why = "system and projects are ignored, since they are for trusted roots only";
        settings.warnings.push(InputError::new(root::SETTINGS, why));
    }
    settings.system = None;
    settings.projects.clear();
    settings.unread_projects.clear();
}
