//! What a root lacks that no file is wrong about: keys that nobody watches, and nobody to tag.

use serde_json::json;

use crate::integrations::{self, Checker, Entry, FoundKey};
use crate::root;
use crate::routines::sources::RoutineSource;
use crate::tenant::Tenant;

/// The entry that would watch a key, with any address that the environment has for it.
pub(super) async fn entry_for(checker: &Checker, key: &FoundKey) -> serde_json::Value {
    let mut entry = json!({"id": key.kind, "name": key.name});
    if let Some(address) = checker.elsewhere(&key.kind).await.and_then(|found| found.address) {
        entry["base_url"] = address.to_string().into();
    }
    entry
}

/// A sentence for each vendor whose key is there, in a root whose list leaves it out.
pub(super) async fn unwatched_keys(checker: &Checker) -> Vec<String> {
    let tenant = &checker.tenant;
    let Ok(Some(listing)) = integrations::read_list(tenant) else { return Vec::new() };
    let mut sentences = Vec::new();
    for key in integrations::discover(&tenant.secrets, &checker.catalog).await {
        let is_for_alerts = tenant.can_send()
            && tenant.destination_secrets().any(|name| key.secrets.contains(name));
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

pub(super) fn nobody_to_tag(tenant: &Tenant) -> Option<String> {
    let file =
        root::ADMIN.into_iter().find(|file| tenant.root.exists(file)).unwrap_or(root::ADMIN[0]);
    tenant.settings.admins.is_empty().then(|| {
        format!("No admin is named, so alerts in Slack tag nobody, and nobody can reply to them. Give admin_slack_ids in {file}.")
    })
}

pub(super) fn nowhere_to_add(tenant: &Tenant) -> Option<String> {
    let sources = tenant.settings.routine_sources.as_ref()?;
    (!sources.iter().any(RoutineSource::can_add)).then(|| {
        let file =
            if tenant.files.contains_key(root::SOURCES) { root::SOURCES } else { root::SETTINGS };
        format!(
            "No routine source can be written, which self_heal_routine and the intent scan need. \
             In {file}, give a command source the `add` and `remove` commands of its scheduler."
        )
    })
}
