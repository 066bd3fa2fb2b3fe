//! What a root lacks that no file is wrong about: keys and jobs that nobody watches, and nobody to tag.

use probehost_core::routines::Routines;
use probehost_core::words;
use serde_json::json;

use crate::app::Tenant;
use crate::platform::root;
use crate::platform::secrets::SecretName;
use crate::sandbox::{DOUBTFUL_KEYS, Sandbox};
use crate::watch::integrations;
use crate::watch::integrations::{Checker, FoundKey, Listing};
use crate::watch::routines::sources::RoutineSource;
use crate::watch::routines::sources::discovery::Found;

/// The entry that would watch a key, with any address that the environment has for it.
pub(crate) async fn entry_for(checker: &Checker, key: &FoundKey) -> serde_json::Value {
    let mut entry = json!({"id": key.kind, "name": key.name});
    if let Some(address) = checker.elsewhere(&key.kind).await.and_then(|found| found.address) {
        entry["base_url"] = address.to_string().into();
    }
    entry
}

/// A sentence for each key that is there, and is not checked until an entry asks for that.
pub(crate) async fn unwatched_keys(tenant: &Tenant, checker: &Checker) -> Vec<String> {
    let Ok(list) = tenant.integrations() else { return Vec::new() };
    let (secrets, settings, has_list) =
        (&tenant.context.secrets, &tenant.settings.integrations, list.is_some());
    let listing = list.unwrap_or(Listing { discovers: true, ..Listing::default() });
    let how = |entry: &str| match has_list {
        true => format!("To watch it, add {entry} to {}.", root::INTEGRATIONS),
        false => format!(
            "To watch it, put {{\"discover\":true,\"integrations\":[{entry}]}} in {}.",
            root::INTEGRATIONS
        ),
    };
    let (found, mut sentences) =
        (integrations::discover(secrets, &checker.catalog).await, Vec::new());
    for key in found.iter().filter(|key| !listing.discovers && listing.leaves_out(key, settings)) {
        let how = how(&entry_for(checker, key).await.to_string());
        sentences
            .push(format!("There is a key for {}, but it is not being watched. {how}", key.name));
    }
    for doubtful in
        DOUBTFUL_KEYS.iter().filter(|doubtful| found.iter().all(|key| key.kind != doubtful.kind))
    {
        let (name, secret) =
            (Sandbox::builtin_name(doubtful.kind), SecretName::known(doubtful.secret));
        let is_there = matches!(secrets.get(&secret), Ok(Some(_)));
        let key = FoundKey { kind: doubtful.kind.into(), name: name.into(), secrets: vec![secret] };
        if is_there && listing.leaves_out(&key, settings) {
            let how = how(doubtful.entry);
            sentences.push(format!(
                "{} may be a key for {name}, and is not being watched. {how}",
                doubtful.secret
            ));
        }
    }
    sentences
}

/// A sentence for each scheduler with jobs, in a root whose settings leave it out.
pub(crate) async fn unwatched_schedulers(tenant: &Tenant, known: &Routines) -> Vec<String> {
    if tenant.settings.routines.discovers {
        return Vec::new();
    }
    let sentence = |Found { label, entry, jobs, .. }| {
        format!(
            "Not being watched: {} in {label}. Add {entry} to routine_sources, \
             or \"discover\": true to the settings.",
            words::count(jobs, "job")
        )
    };
    tenant
        .sources()
        .unlisted(known)
        .await
        .into_iter()
        .filter(|found| found.jobs > 0)
        .map(sentence)
        .collect()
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
