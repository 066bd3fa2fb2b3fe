//! `host init`: writes a starter root, or adopts one that is there. It overwrites nothing.

use std::io;
use std::io::Write;

use anyhow::{Context as _, Result};
use futures_util::future::join_all;
use probehost_core::integrations::LayerStatus;
use probehost_core::words;
use serde_json::json;

use super::Exit;
use super::session::Session;
use crate::app::{Tenant, gaps};
use crate::platform::files::Keep;
use crate::platform::input::{FromNode, Source};
use crate::platform::secrets::SecretName;
use crate::platform::{clock, files, root};
use crate::sandbox::Sandbox;
use crate::watch::integrations::{Checker, Entry, FoundKey};
use crate::watch::routines::sources::RoutineSource;
use crate::watch::{integrations, routines};

const SETTINGS: &str = r#"{
  "_about": "Every setting is optional. Keys that start with _ are comments.",
  "check_interval_minutes": 30,
  "silence_hours": 24,
  "expiry_warning_days": 30
}
"#;

const ADMIN: &str = r#"{
  "_about": "For alerts in Slack, give a channel's id and the member ids to tag, and set SLACK_BOT_TOKEN.",
  "admin_slack_channel": "",
  "admin_slack_ids": []
}
"#;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Save the keys found in the environment under the root, without asking
    #[arg(short, long, alias = "save-keys")]
    yes: bool,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    let (tenant, catalog) = &session.catalog().await?;
    let listed = tenant.integrations()?;
    let found = integrations::discover(&tenant.context.secrets, catalog).await;
    let checker = tenant.checker(catalog, clock::now(), true);
    let out = &mut io::stdout();

    writeln!(out, "Root: {}", tenant.context.root.folder().display())?;
    create(out, tenant, root::SETTINGS, SETTINGS)?;
    create(out, tenant, gaps::admin_file(tenant), ADMIN)?;
    // With no list, keys that are added later are still found by themselves.
    if listed.is_some() || !found.is_empty() {
        let entries = join_all(found.iter().map(|key| gaps::entry_for(&checker, key))).await;
        create(
            out,
            tenant,
            root::INTEGRATIONS,
            &format!("{:#}\n", json!({"integrations": entries})),
        )?;
    }

    if tenant.settings.routines.sources.is_none() {
        set_up_sources(out, tenant).await?;
    }

    let entries = tenant.integrations()?.unwrap_or_default().entries;
    let held_back = say_where_keys_go(out, &checker, &found, &entries).await?;
    offer_to_save(out, tenant, &found, &entries, &held_back, args.yes)?;
    if entries.is_empty() {
        writeln!(out, "\n{}", how_to_add_a_key(tenant))?;
    }
    list_missing_keys(out, &checker, &entries).await?;

    let written = Tenant::load(&tenant.account)?;
    let mut missing = gaps::unwatched_keys(tenant, &checker).await;
    // Neither matters on a plain server, which has no agent and may have no Slack.
    let sources = written.settings.routines.sources.iter().flatten();
    let has_agent = sources.clone().any(RoutineSource::is_command);
    if has_agent || written.settings.delivery.slack.channel.is_some() {
        missing.extend(gaps::nobody_to_tag(&written));
    }
    if has_agent || written.settings.routines.self_heal.is_some() {
        missing.extend(gaps::nowhere_to_add(&written));
    }
    missing.iter().try_for_each(|gap| writeln!(out, "\n{gap}"))?;

    if tenant.settings.absent {
        writeln!(out, "\nTo go on watching the disk, add \"system\": {{}} to {}.", root::SETTINGS)?;
    }
    let command = tenant.context.absolute_command("run --quiet").replace('%', "\\%");
    writeln!(out, "\nTo keep watching, add this line with `crontab -e`:")?;
    writeln!(out, "{} {command}", routines::cron_for(tenant.settings.check_interval))?;
    Ok(Exit::Done)
}

pub(super) fn how_to_add_a_key(tenant: &Tenant) -> String {
    let mut text = format!(
        "No keys were found. To have one checked, set it in the environment,\n\
         or save it as a file of that name in {}:",
        tenant.context.root.path(root::SECRETS).display()
    );
    for kind in Sandbox::builtin_types() {
        if let Some(secret) = Sandbox::default_secret(kind) {
            text += &format!("\n  {secret:<20}  {}", Sandbox::builtin_name(kind));
        }
    }
    text
}

/// Lists the schedulers that answer, unless the root already says where its routines are.
async fn set_up_sources(out: &mut impl Write, tenant: &Tenant) -> Result<()> {
    let mut candidates = vec![json!({"type": "file"})];
    if !tenant.context.root.exists(root::ROUTINES) {
        candidates.push(json!({"type": "command", "list": ["reminder", "list"]}));
        candidates.push(
            json!({"type": "openclaw", "list": ["openclaw", "cron", "list", "--all", "--json"]}),
        );
    }
    candidates
        .extend(hermes_jobs(tenant).iter().map(|path| json!({"type": "hermes", "path": path})));
    if tenant.settings.absent {
        candidates.push(json!({"type": "crontab"}));
    }
    let mut found = Vec::new();
    for candidate in candidates {
        let source =
            Source::new("init", candidate.to_string().into()).json(RoutineSource::from_node)?;
        if let Ok(Some(routines)) =
            source.read(&tenant.context, tenant.settings.routines.timezone, &mut Vec::new()).await
        {
            writeln!(
                out,
                "  found {} in {}",
                words::count(routines.len(), "routine"),
                source.label(&tenant.context)
            )?;
            found.push(candidate);
        }
    }
    // The default file is read anyway.
    if found.iter().any(|source| source["type"] != "file") {
        create(out, tenant, root::SOURCES, &format!("{:#}\n", json!({"routine_sources": found})))?;
    }
    Ok(())
}

/// Where Hermes would keep its jobs, and those of each of its profiles.
fn hermes_jobs(tenant: &Tenant) -> Vec<String> {
    let environment = &tenant.context.home.environment;
    let usual = || Some(environment.path("HOME")?.join(".hermes"));
    let Some(home) = environment.path("HERMES_HOME").or_else(usual) else { return Vec::new() };
    let profiles = std::fs::read_dir(home.join("profiles")).into_iter().flatten().flatten();
    let mut homes: Vec<_> = profiles.map(|profile| profile.path()).chain([home]).collect();
    homes.sort();
    homes.iter().map(|home| home.join("cron/jobs.json").display().to_string()).collect()
}

fn create(out: &mut impl Write, tenant: &Tenant, file: &str, content: &str) -> Result<()> {
    // A file that has gone comes back as it last was, or its only copy would be replaced.
    let created = match tenant.files.get(file) {
        Some(last_good) => tenant.context.root.create(file, Keep::Private, last_good),
        None => tenant.context.root.create(file, Keep::Flushed, content),
    };
    let created = created
        .with_context(|| format!("cannot write {}", tenant.context.root.path(file).display()))?;
    Ok(writeln!(out, "  {} {file}", if created { "wrote" } else { "kept " })?)
}

/// Gives the keys that must not be saved yet: from cron, without their variable, they would go to
/// the vendor's public address.
async fn say_where_keys_go<'a>(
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
fn offer_to_save(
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
    if !yes && !super::confirm("Save them under the root, readable only by you?")? {
        let again = tenant.context.command("init --yes");
        return Ok(writeln!(out, "They were not saved. `{again}` saves them.")?);
    }
    let folder = tenant.context.root.path(root::SECRETS);
    if !folder.exists() {
        files::make_private_folder(&folder)?;
    }
    for (name, secret) in unsaved {
        tenant.context.root.create(&name.file(), Keep::Private, secret.expose())?;
        writeln!(out, "  wrote {}", name.file())?;
    }
    Ok(())
}

async fn list_missing_keys(
    out: &mut impl Write,
    checker: &Checker,
    entries: &[Entry],
) -> Result<()> {
    let mut title = Some("\nKeys still needed:");
    for entry in entries.iter().filter(|entry| entry.monitored) {
        if let Some(found) = checker.obstacle(entry).await.filter(|f| f.status == LayerStatus::Fail)
        {
            title.take().iter().try_for_each(|title| writeln!(out, "{title}"))?;
            writeln!(out, "  {}: {}", entry.id, found.remedy)?;
        }
    }
    Ok(())
}
