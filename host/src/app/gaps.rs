//! What a root lacks that no file is wrong about: keys that nobody watches, and nobody to tag.

use serde_json::json;

use crate::app::tenant::Tenant;
use crate::platform::root;
use crate::watch::integrations;
use crate::watch::integrations::{Checker, Entry, FoundKey};
use crate::watch::routines::sources::RoutineSource;

/// The entry that would watch a key, with any address that the environment has for it.
pub(crate) async fn entry_for(checker: &Checker, key: &FoundKey) -> serde_json::Value {
    let mut entry = json!({"id": key.kind, "name": key.name});
    if let Some(address) = checker.elsewhere(&key.kind).await.and_then(|found| found.address) {
        entry["base_url"] = address.to_string().into();
    }
    entry
}

/// A sentence for each vendor whose key is there, in a root whose list leaves it out.
pub(crate) async fn unwatched_keys(tenant: &Tenant, checker: &Checker) -> Vec<String> {
    let Ok(Some(listing)) = tenant.integrations() else { return Vec::new() };
    let mut sentences = Vec::new();
    for key in integrations::discover(&tenant.context.secrets, &checker.catalog).await {
        let is_for_alerts = tenant.settings.delivery.can_send()
            && tenant.settings.delivery.secrets().any(|name| key.secrets.contains(name));
        let uses_it = |entry: &Entry| {
            let mut named = entry.connection.iter().flat_map(|connection| connection.secrets());
            entry.kind == key.kind || named.any(|name| key.secrets.contains(name))
        };
        if !is_for_alerts && !listing.entries.iter().any(uses_it) {
            sentences.push(format!(
                "There is a key for {}, but it is not being watched. To watch it, add {} to {}.",
                key.name,
                entry_for(checker, &key).await,
                root::INTEGRATIONS
            ));
        }
    }
    sentences
}

pub(crate) fn nobody_to_tag(tenant: &Tenant) -> Option<String> {
    let file = admin_file(tenant);
    tenant.settings.admins.is_empty().then(|| {
        format!("No admin is named, so alerts in Slack tag nobody, and nobody can reply to them. Give admin_slack_ids in {file}.")
    })
}

pub(crate) fn nowhere_to_add(tenant: &Tenant) -> Option<String> {
    let sources = tenant.settings.routines.sources.as_ref()?;
    (!sources.iter().any(RoutineSource::can_add)).then(|| {
        let file =
            if tenant.files.contains_key(root::SOURCES) { root::SOURCES } else { root::SETTINGS };
        format!(
            "No routine source can be written, which self_heal_routine and the intent scan need. \
             In {file}, give a command source the `add` and `remove` commands of its scheduler."
        )
    })
}

/// The one that is in use, since a new file in the first place would hide one in the second.
pub(crate) fn admin_file(tenant: &Tenant) -> &'static str {
    let is_in_use =
        |file: &&str| tenant.context.root.exists(file) || tenant.files.contains_key(*file);
    root::ADMIN.into_iter().find(is_in_use).unwrap_or(root::ADMIN[0])
}
