//! The keys that `host init` finds in the environment.

use std::io::Write;

use anyhow::Result;
use probehost_core::integrations::LayerStatus;
use probehost_core::words;

use crate::app::Tenant;
use crate::cli::{confirm, save_secret};
use crate::platform::root;
use crate::platform::secrets::SecretName;
use crate::sandbox::Sandbox;
use crate::watch::integrations::{Checker, Entry, FoundKey};

pub(in crate::cli) fn how_to_add_a_key(tenant: &Tenant) -> String {
    let mut text = format!(
        "No keys were found. To have one checked, set it in the environment,\n\
         or save it as a file of that name in {}:",
        tenant.context.root.path(root::SECRETS).display()
    );
    for kind in Sandbox::builtin_types() {
        if let Some(secret) = Sandbox::sure_secret(kind) {
            text += &format!("\n  {secret:<22}  {}", Sandbox::builtin_name(kind));
        }
    }
    text
}

/// Gives the keys that must not be saved yet: from cron, without their variable, they would go to
/// the vendor's public address.
pub(super) async fn say_where_keys_go<'a>(
    out: &mut impl Write,
    checker: &Checker,
    found: &'a [FoundKey],
    entries: &[Entry],
) -> Result<Vec<&'a SecretName>> {
    let mut held_back = Vec::new();
    for key in found {
        let Some(elsewhere) = checker.elsewhere(&key.kind).await else { continue };
        let own = entries.iter().filter(|entry| entry.kind == key.kind);
        let addresses: Option<Vec<_>> =
            own.map(|entry| entry.connection.as_ref().ok()?.base_url.as_ref()).collect();
        let (name, variable) = (&key.name, elsewhere.variable);
        match addresses.as_deref() {
            Some([address, ..]) => {
                writeln!(out, "  {variable} is set, and {name} is checked at {address}")?
            }
            _ => {
                writeln!(
                    out,
                    "  {variable} is set, so the key for {name} is not saved until its entry has a base_url"
                )?;
                held_back.extend(&key.secrets);
            }
        }
    }
    Ok(held_back)
}

/// Cron has none of this shell's variables, so keys that are only there would go missing.
pub(super) fn offer_to_save(
    out: &mut impl Write,
    tenant: &Tenant,
    found: &[FoundKey],
    entries: &[Entry],
    held_back: &[&SecretName],
    yes: bool,
) -> Result<()> {
    let named =
        entries.iter().filter_map(|entry| entry.connection.as_ref().ok()).flat_map(|c| c.secrets());
    let defaults = found.iter().flat_map(|key| &key.secrets);

    let names: std::collections::BTreeSet<&SecretName> =
        defaults.chain(named).chain(tenant.settings.delivery.secrets()).collect();
    let unsaved: Vec<_> = names
        .into_iter()
        .filter(|name| !tenant.context.root.exists(name.file()) && !held_back.contains(name))
        .filter(|name| tenant.context.secrets.env_files.get(&name.to_string()).is_none())
        .filter_map(|name| Some((name, tenant.context.secrets.in_environment(name)?)))
        .collect();
    if unsaved.is_empty() {
        return Ok(());
    }

    let names: Vec<_> = unsaved.iter().map(|(name, _)| name.to_string()).collect();
    writeln!(
        out,
        "\nFound in the environment, which cron does not have: {}.",
        words::list(&names, 20)
    )?;
    if !yes && !confirm("Save them under the root, readable only by you?")? {
        let again = tenant.context.command("init --yes");
        return Ok(writeln!(out, "They were not saved. `{again}` saves them.")?);
    }

    for (name, secret) in unsaved {
        save_secret(&tenant.context.root, name, secret.expose())?;
        writeln!(out, "  wrote {}", name.file())?;
    }
    Ok(())
}

pub(super) async fn list_missing_keys(
    out: &mut impl Write,
    checker: &Checker,
    entries: &[Entry],
) -> Result<()> {
    let mut title = Some("\nKeys still needed:");
    for entry in entries.iter().filter(|entry| entry.monitored) {
        if let Some(found) = checker.obstacle(entry).await.filter(|f| f.status == LayerStatus::Fail)
        {
            if let Some(title) = title.take() {
                writeln!(out, "{title}")?;
            }
            writeln!(out, "  {}: {}", entry.id, found.remedy)?;
        }
    }
    Ok(())
}
