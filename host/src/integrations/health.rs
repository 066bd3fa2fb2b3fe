//! What is remembered about an integration from one cycle to the next.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use super::report::LayerStatus;
use crate::subject::Status;
use crate::time::Time;

/// By id.
pub(crate) type Integrations = BTreeMap<String, IntegrationHealth>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct IntegrationHealth {
    pub(crate) id: String,
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) probe_version: Option<String>,
    pub(crate) icon: Option<String>,
    pub(crate) status: Status,
    pub(crate) degradation_summary: Option<String>,
    #[serde(deserialize_with = "time_or_never")]
    pub(crate) last_checked: Option<Time>,
    /// When its key was first accepted.
    #[serde(deserialize_with = "time_or_never")]
    pub(crate) connected_at: Option<Time>,
    pub(crate) expires_at: Option<Time>,
    /// Its key lasts less than a day, and something else has been seen to replace it in time.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_rotated: bool,
    pub(crate) layers: Vec<Layer>,
    pub(crate) available_capabilities: Vec<String>,
    pub(crate) affected_routines: Vec<AffectedRoutine>,
    /// It is watched because its key was found, not because it is listed.
    pub(crate) discovered: bool,
    /// Its type has had a probe, so being unable to check it is worth a notice.
    pub(crate) had_probe: bool,
}

impl IntegrationHealth {
    /// That of the deepest layer that has one, which is where the check stopped.
    pub(crate) fn remedy(&self) -> Option<&str> {
        self.layers.iter().rev().find_map(|layer| layer.remediation_hint.as_deref())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Layer {
    pub(crate) id: u8,
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) status: LayerStatus,
    pub(crate) detail: Option<String>,
    pub(crate) remediation_hint: Option<String>,
}

/// A routine that mentions the integration.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AffectedRoutine {
    pub(crate) short_id: String,
    pub(crate) name: String,
    pub(crate) cron: String,
    pub(crate) status: Impact,
    pub(super) impact_note: Option<String>,
    #[serde(deserialize_with = "time_or_never")]
    pub(crate) next_due: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Impact {
    #[default]
    Operational,
    Degraded,
    Blocked,
}

/// Adopted files say `"Never"` where there is no time.
fn time_or_never<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.and_then(|text| text.parse().ok()))
}
