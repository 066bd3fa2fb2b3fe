//! What the operator has allowed each dropped-in component.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Grant;

/// By component id.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Approvals {
    pub components: BTreeMap<String, Approval>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Approval {
    pub file: String,
    /// Of the version that was approved.
    pub fingerprint: String,
    pub is_probe: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_source: bool,
    pub default_secret: Option<String>,
    /// One for each distinct settings that it was asked about.
    pub grants: Vec<Grant>,
}

/// Why a component may not run. Each reads on from its name.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Waiting {
    #[error("is waiting to be approved")]
    New,
    #[error("asks for more than was approved, and is waiting to be approved again")]
    AsksMore,
    #[error("replaces a built-in one, and this version is waiting to be approved")]
    Replaces,
}

impl Approvals {
    pub fn id_of_file(&self, file: &str) -> Option<&str> {
        self.components
            .iter()
            .find(|(_, approval)| approval.file == file)
            .map(|(id, _)| id.as_str())
    }

    pub fn is_check_in(&self, file: &str) -> bool {
        self.components
            .values()
            .any(|approval| approval.file == file && !approval.is_probe && !approval.is_source)
    }

    /// Whether the component that `wanted` describes may run, and have `grant` if one is given.
    pub fn permit(
        &self,
        id: &str,
        wanted: &Approval,
        replaces_builtin: bool,
        grant: Option<&Grant>,
    ) -> Result<(), Waiting> {
        let approved = self.components.get(id);
        if replaces_builtin
            && approved.is_none_or(|approved| approved.fingerprint != wanted.fingerprint)
        {
            return Err(Waiting::Replaces);
        }
        let approved = approved.ok_or(Waiting::New)?;
        let within = (approved.is_probe, approved.is_source) == (wanted.is_probe, wanted.is_source)
            && (wanted.default_secret.is_none()
                || wanted.default_secret == approved.default_secret)
            && grant
                .is_none_or(|grant| approved.grants.iter().any(|approved| approved.covers(grant)));
        if within { Ok(()) } else { Err(Waiting::AsksMore) }
    }
}
