//! Environment variables that say where a vendor's own tools send its key.

use serde::{Deserialize, Serialize};

use crate::base_url::BaseUrl;
use crate::pattern;

/// The fields are described at `origin-variable` in the WIT.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OriginVariable {
    pub name: String,
    pub domain: String,
    pub address: String,
    pub is_sure: bool,
}

/// Where a variable sends a key, in place of the default origin.
#[derive(Debug)]
pub struct Elsewhere {
    pub variable: String,
    /// `None` if its value is no address.
    pub address: Option<BaseUrl>,
    pub is_sure: bool,
}

impl OriginVariable {
    /// The host must come from the variable, and the variable must be one that names a host.
    /// Otherwise a probe could have any variable's value sent to a server of its own.
    pub(super) fn is_valid(&self) -> bool {
        pattern!(r"^[A-Z][A-Z0-9_]*_(?:URL|URI|BASE|HOST|ENDPOINT|DOMAIN)$").is_match(&self.name)
            && pattern!(r"^https://(?:[a-z]+\.)?\*(?:/[\w/-]*)?$").is_match(&self.address)
    }

    /// `None` if the rule is for other values than this.
    pub(super) fn apply(&self, value: &str) -> Option<Elsewhere> {
        let host = value.trim_end_matches('/').to_lowercase();
        let is_in_domain = self.domain.is_empty()
            || host
                .strip_suffix(&self.domain)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        let address = match value.contains("://") {
            true if self.domain.is_empty() => value.to_owned(),
            false if is_in_domain => self.address.replace('*', &host),
            _ => return None,
        };
        let address = BaseUrl::parse(&address);
        Some(Elsewhere { variable: self.name.clone(), address, is_sure: self.is_sure })
    }
}
