//! A site whose root is a folder of tenants.

use serde_json::Value;

use crate::harness::*;

pub(crate) const FLEET: [&str; 4] = ["--tenants", "root", "--policy", "policy.toml"];

/// A site whose root is a folder of tenants, which may reach these origins.
pub(crate) fn fleet(origins: &[&str], more: &str) -> Site {
    let site = Site::new();
    site.write("../policy.toml", format!("\u{feff}allow_origins = {origins:?}\r\n{more}"));
    site
}

impl Site {
    pub(crate) fn tenant(&self, name: &str, integrations: Value) {
        self.write(&format!("{name}/{LIST}"), integrations.to_string());
    }

    pub(crate) fn on_tenant(&self, name: &str, arguments: &[&str]) -> Ran {
        self.host(&[arguments, &FLEET, &["--tenant", name]].concat())
    }

    /// What `host keys` prints for a tenant, or with no name for the operator.
    pub(crate) fn keys_of(&self, name: Option<&str>) -> Value {
        let picked = name.into_iter().flat_map(|name| ["--tenant", name]);
        self.host(&Vec::from_iter(["keys"].into_iter().chain(FLEET).chain(picked))).exits(0).json()
    }
}
