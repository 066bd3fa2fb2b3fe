//! `host init`: writes a starter root, or adopts one that is there. It overwrites nothing.

mod dotenv;
mod install;
mod keys;

use std::io;
use std::io::Write;

use anyhow::{Context as _, Result};
use futures_util::future::join_all;
use probehost_core::routines::{Routine, Routines};
use probehost_core::words;
use serde_json::json;

pub(super) use self::keys::how_to_add_a_key;
use super::Exit;
use super::session::Session;
use crate::app::action::{Action, Actor};
use crate::app::settings::{Settings, edit};
use crate::app::{Tenant, action, gaps};
use crate::platform::files::Keep;
use crate::platform::{clock, root};
use crate::sandbox::CacheUse;
use crate::watch::integrations;
use crate::watch::integrations::Checker;
use crate::watch::routines::sources::RoutineSource;
use crate::watch::routines::sources::discovery::Found;

const ADMIN: &str = r#"{
  "_about": "For alerts in Slack, give a channel's id and the member ids to tag, and set SLACK_BOT_TOKEN.",
  "admin_slack_channel": "",
  "admin_slack_ids": []
}
"#;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Save the keys found in the environment, and read any .env file that has some, without asking
    #[arg(short, long)]
    yes: bool,
    /// Keep it running in this way, without asking
    #[arg(long, value_name = "HOW", ignore_case = true)]
    install: Option<install::Way>,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    if let Some(fleet) = session.fleet_to_join() {
        let (account, sandbox) = (session.account()?, session.sandbox(CacheUse::ReadWrite));
        crate::platform::files::make_private_folder(&fleet.state)?;
        let add = Action::AddTenant(fleet.clone(), account.home.name.clone());
        action::apply_between_cycles(&fleet.operator, &sandbox, add, Actor::Terminal, clock::now())
            .await?;
        super::complain(
            "note",
            format!("made {}. These are its keys:", account.home.root.folder().display()),
        );
        return super::keys::print(account).await;
    }
    let (first, catalog) = &session.catalog().await?;
    let out = &mut io::stdout();
    writeln!(out, "Root: {}", first.context.root.folder().display())?;
    create(out, first, root::SETTINGS, edit::STARTER)?;
    create(out, first, gaps::admin_file(first), ADMIN)?;
    if first.settings.routines.sources.is_none() {
        set_up_sources(out, first).await?;
    }
    dotenv::offer(out, first, catalog, args.yes).await?;

    let tenant = &Tenant::load(&first.account)?;
    let found = integrations::discover(&tenant.context.secrets, catalog).await;
    let checker = tenant.checker(catalog, clock::now(), true);
    // With no list, keys that are added later are still found by themselves.
    if tenant.integrations()?.is_some() || !found.is_empty() {
        let entries = join_all(found.iter().map(|key| gaps::entry_for(&checker, key))).await;
        create(out, tenant, root::INTEGRATIONS, &list(tenant, "integrations", entries))?;
    }
    let entries = tenant.integrations()?.unwrap_or_default().entries;
    let held_back = keys::say_where_keys_go(out, &checker, &found, &entries).await?;
    keys::offer_to_save(out, tenant, &found, &entries, &held_back, args.yes)?;
    if entries.is_empty() {
        writeln!(out, "\n{}", how_to_add_a_key(tenant))?;
    }
    keys::list_missing_keys(out, &checker, &entries).await?;
    say_what_is_missing(out, tenant, &checker).await?;
    install::offer(out, tenant, args.install).await?;
    Ok(Exit::Done)
}

/// Says what each scheduler has. Those that cron would not find again are written down.
async fn set_up_sources(out: &mut impl Write, tenant: &Tenant) -> Result<()> {
    let mut found = tenant.sources().unlisted(&Routines::new()).await;
    found.retain(|each| each.depends_on_shell || (tenant.settings.discovers && each.jobs > 0));
    for Found { label, jobs, .. } in &found {
        writeln!(out, "  found {} in {label}", words::count(*jobs, "routine"))?;
    }
    let mut entries = Vec::from_iter(
        found.into_iter().filter(|each| each.depends_on_shell).map(|each| each.entry),
    );
    if !entries.is_empty() {
        if tenant.context.root.exists(root::ROUTINES) {
            entries.insert(0, json!({"type": "file"}));
        }
        create(out, tenant, root::SOURCES, &list(tenant, "routine_sources", entries))?;
    }
    Ok(())
}

/// The text of a file that lists things, and in a root that finds more, says that it does too.
fn list(tenant: &Tenant, key: &str, entries: Vec<serde_json::Value>) -> String {
    let mut top = json!({key: entries});
    if tenant.settings.discovers {
        top["discover"] = true.into();
    }
    format!("{top:#}\n")
}

async fn say_what_is_missing(
    out: &mut impl Write,
    tenant: &Tenant,
    checker: &Checker,
) -> Result<()> {
    let mut missing = gaps::unwatched_keys(tenant, checker).await;
    missing.extend(
        gaps::unwatched_schedulers(tenant, &tenant.state().unwrap_or_default().routines).await,
    );
    // Neither matters on a plain server, which has no agent and may have no Slack.
    let Settings { routines, delivery, .. } = &tenant.settings;
    let has_agent = routines.sources.iter().flatten().any(RoutineSource::is_command);
    if has_agent || delivery.slack.channel.is_some() {
        missing.extend(gaps::nobody_to_tag(tenant));
    }
    if has_agent || routines.self_heal.is_some() {
        missing.extend(gaps::nowhere_to_add(tenant));
    }
    let listed = tenant.sources().readable(&Routines::new()).await;
    let is_silent = |job: &Routine| {
        !job.is_stock
            && !job.is_monitor()
            && job.line.as_ref().is_some_and(|line| !line.wrapped && !line.pings)
    };
    if listed.iter().any(is_silent) {
        let fix = tenant.context.command("fix --all");
        missing.push(format!(
            "Cron does not say how a job ends. `{fix}` shows how to have each one report."
        ));
    }
    if !delivery.can_send() {
        let add = tenant.context.command("notifiers add URL");
        missing.push(format!(
            "Alerts have nowhere to go yet. `{add}` takes an ntfy topic or a webhook."
        ));
    }
    Ok(missing.iter().try_for_each(|gap| writeln!(out, "\n{gap}"))?)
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
