//! What is remembered about an integration from one cycle to the next.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::report::LayerStatus;
use crate::integrations::Balance;
use crate::subject::Status;
use crate::time::{Seconds, Time};

/// By id.
pub type Integrations = BTreeMap<String, IntegrationHealth>;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Integration)]
#[serde(default, rename_all = "camelCase")]
pub struct IntegrationHealth {
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub probe_version: Option<String>,
    pub icon: Option<String>,
    pub status: Status,
    pub degradation_summary: Option<String>,
    #[serde(deserialize_with = "time_or_never")]
    pub last_checked: Option<Time>,
    /// When its key was first accepted.
    #[serde(deserialize_with = "time_or_never")]
    pub connected_at: Option<Time>,
    pub expires_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balance: Option<Balance>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_interval: Option<OwnInterval>,
    /// Its key lasts less than a day, and something else has been seen to replace it in time.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_rotated: bool,
    pub layers: Vec<Layer>,
    pub available_capabilities: Vec<String>,
    pub affected_routines: Vec<AffectedRoutine>,
    /// It is watched because its key was found, not because it is listed.
    pub discovered: bool,
    /// Its type has had a probe, so being unable to check it is worth a notice.
    pub had_probe: bool,
}

/// An entry's own time between checks, in place of the one in the settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OwnInterval {
    pub seconds: i64,
    /// A fingerprint of the entry, since a result does not hold for an edited one.
    pub entry: String,
}

impl IntegrationHealth {
    /// Whether it was healthy so lately that its own interval ends nearer to a later cycle than to this.
    pub fn can_wait(&self, own: &OwnInterval, between_cycles: Seconds, now: Time) -> bool {
        let is_recent = |checked| (0..own.seconds - between_cycles / 2).contains(&(now - checked));
        own.seconds > between_cycles
            && self.own_interval.as_ref() == Some(own)
            && self.status == Status::Healthy
            && self.last_checked.is_some_and(is_recent)
    }
    /// It had a key, and that was sent.
    pub fn has_called_vendor(&self) -> bool {
        matches!(&self.layers[..], [key, accepted, ..] if key.status == LayerStatus::Pass && accepted.status != LayerStatus::Skipped)
    }

    /// That of the deepest layer that has one, which is where the check stopped.
    pub fn remedy(&self) -> Option<&str> {
        self.layers.iter().rev().find_map(|layer| layer.remediation_hint.as_deref())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Layer {
    pub id: u8,
    pub name: String,
    pub description: String,
    pub status: LayerStatus,
    pub detail: Option<String>,
    pub remediation_hint: Option<String>,
}

/// A routine that mentions the integration.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AffectedRoutine {
    pub short_id: String,
    pub name: String,
    pub cron: String,
    pub status: Impact,
    pub(super) impact_note: Option<String>,
    #[serde(deserialize_with = "time_or_never")]
    pub next_due: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Impact {
    #[default]
    Operational,
    Degraded,
    Blocked,
}

/// Adopted files say `"Never"` where there is no time.
fn time_or_never<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.and_then(|text| text.parse().ok()))
}
