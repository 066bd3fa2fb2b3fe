//! The settings that apply to every integration.

use probehost_core::time::{DAY, MINUTE, Seconds};

use crate::platform::input::{InputError, Node};
use crate::platform::secrets::SecretName;

#[derive(Clone, Debug)]
pub(crate) struct IntegrationSettings {
    pub(crate) expiry_warning: Seconds,
    /// In percent.
    pub(crate) balance_warning: f64,
    pub(crate) probe_defaults: Vec<ProbeDefault>,
    /// The secrets that alerts are sent with. They may be allowed nothing else.
    pub(crate) alert_secrets: Vec<SecretName>,
}

/// A setting that every integration of one type has, unless it gives its own.
#[derive(Clone, Debug)]
pub(crate) struct ProbeDefault {
    pub(crate) kind: &'static str,
    pub(crate) key: &'static str,
    pub(crate) value: String,
}

/// Read from the settings, from their `system` section, and from each integration's entry.
pub(crate) fn check_interval(node: Node<'_>) -> Result<Option<Seconds>, InputError> {
    node.span("check_interval_minutes", MINUTE, 0.01..=10_080.0)
}

/// Read from the settings, and from each integration's entry.
pub(crate) fn expiry_warning(node: Node<'_>) -> Result<Option<Seconds>, InputError> {
    node.span("expiry_warning_days", DAY, 0.0..=3650.0)
}

/// The same, for a cap that is nearly used.
pub(crate) fn balance_warning(node: Node<'_>) -> Result<Option<f64>, InputError> {
    node.get("balance_warning_percent")?.map(|percent| percent.number(0.0..=100.0)).transpose()
}
