//! What the operator has allowed each dropped-in component.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use crate::files::{Keep, MIB};
use crate::grant::Grant;
use crate::input::InputError;
use crate::root;
use crate::sandbox::{Component, Loaded, Sandbox};
use crate::tenant::Tenant;

/// By component id.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Approvals {
    pub(crate) components: BTreeMap<String, Approval>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Approval {
    pub(crate) file: String,
    /// Of the version that was approved.
    fingerprint: String,
    is_probe: bool,
    default_secret: Option<String>,
    /// One for each distinct settings that it was asked about.
    pub(crate) grants: Vec<Grant>,
}

/// Why a component may not run. Each reads on from its name.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Waiting {
    #[error("is waiting to be approved")]
    New,
    #[error("asks for more than was approved, and is waiting to be approved again")]
    AsksMore,
    #[error("replaces a built-in one, and this version is waiting to be approved")]
    Replaces,
}

impl Approval {
    pub(crate) fn new(file: &str, loaded: &Loaded, grants: Vec<Grant>) -> Self {
        Self {
            file: file.into(),
            fingerprint: loaded.fingerprint.clone(),
            is_probe: matches!(loaded.component, Component::Probe(_)),
            default_secret: loaded.description().default_secret.as_ref().map(ToString::to_string),
            grants,
        }
    }
}

impl Approvals {
    pub(crate) fn load(tenant: &Tenant) -> Result<Self, InputError> {
        let Some(source) = tenant.home.state.read(root::APPROVALS, 16 * MIB)? else {
            return Ok(Self::default());
        };
        source.json(|top| {
            serde_json::from_value(top.to_json()).map_err(|error| top.error(error.to_string()))
        })
    }

    pub(crate) fn save(&self, tenant: &Tenant) -> io::Result<()> {
        tenant.home.state.replace(root::APPROVALS, Keep::Private, |file| {
            Ok(serde_json::to_writer_pretty(file, self)?)
        })
    }

    pub(super) fn id_of_file(&self, file: &str) -> Option<&str> {
        self.components
            .iter()
            .find(|(_, approval)| approval.file == file)
            .map(|(id, _)| id.as_str())
    }

    pub(super) fn is_check_in(&self, file: &str) -> bool {
        self.components.values().any(|approval| approval.file == file && !approval.is_probe)
    }

    /// Whether a component may run, and have `grant` if one is given.
    pub(crate) fn permit(&self, loaded: &Loaded, grant: Option<&Grant>) -> Result<(), Waiting> {
        let id = &loaded.description().id;
        let (approved, wanted) = (self.components.get(id), Approval::new("", loaded, Vec::new()));
        if Sandbox::is_builtin(id)
            && approved.is_none_or(|approved| approved.fingerprint != wanted.fingerprint)
        {
            return Err(Waiting::Replaces);
        }
        let approved = approved.ok_or(Waiting::New)?;
        let within = approved.is_probe == wanted.is_probe
            && (wanted.default_secret.is_none()
                || wanted.default_secret == approved.default_secret)
            && grant
                .is_none_or(|grant| approved.grants.iter().any(|approved| approved.covers(grant)));
        within.then_some(()).ok_or(Waiting::AsksMore)
    }
}
