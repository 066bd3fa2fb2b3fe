//! `host intents`: the intent scan by hand, with the reason for what it does about each message.

use std::io::Write;

use anyhow::Result;
use probehost_core::intents::{Finding, Plan};
use probehost_core::time::Time;
use probehost_core::words;
use serde::Serialize;

use super::session::Session;
use super::{Exit, Usage};
use crate::app::cycle::{Cycle, Scope};
use crate::platform::clock;
use crate::report::json;
use crate::sandbox::CacheUse;
use crate::store::Part;
use crate::watch::routines::sources::Ask;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Show what would be done, and do nothing. This works with the scan switched off
    #[arg(long)]
    dry_run: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Use this time in place of the clock's
    #[arg(long, value_name = "RFC3339")]
    now: Option<Time>,
}

#[derive(Serialize)]
struct Line {
    conversation: String,
    text: String,
    tier: u8,
    action: &'static str,
    cron: Option<String>,
    why: String,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    let (tenant, now) = (&session.tenant()?, args.now.unwrap_or_else(clock::now));
    if !args.dry_run && !tenant.settings.intents.enabled {
        return Err(Usage(
            "set intent_scan_enabled to true, or add --dry-run to see what it would do".into(),
        )
        .into());
    }
    tenant
        .ask_schedulers(&session.sandbox(CacheUse::ReadOnly), Ask::Unasked, now, args.dry_run)
        .await;
    let (lease, mut state) = if args.dry_run {
        (None, tenant.state()?)
    } else {
        let (lease, state) = tenant.account.store.lease(&Part::Whole, || {}).await?;
        (Some(lease), state)
    };
    let audience = &tenant.audience(tenant.reads_replies(&state, false));
    let scan = tenant.intent_scan(audience, now);
    let findings = scan.findings(&state).await?;
    let obstacle = scan.can_create(&state).await.err().map(|error| error.to_string());
    let lines: Vec<_> =
        findings.iter().map(|found| Line::new(found, obstacle.as_deref())).collect();
    super::print(|out| match &lines[..] {
        _ if args.json => json::print(out, &lines),
        [] => writeln!(out, "No new message speaks of a routine."),
        _ => lines.iter().try_for_each(|Line { conversation, text, tier, action, why, .. }| {
            writeln!(
                out,
                "In {conversation}: {text}\n  Tier {tier}, {action}: {}",
                words::line(why, 500)
            )
        }),
    })?;

    let Some(mut lease) = lease else { return Ok(Exit::Done) };
    let raised = scan.act(findings, &mut state).await;
    lease.save_all(&mut state)?;
    drop(lease);
    let sandbox = &session.sandbox(CacheUse::ReadWrite);
    let mut outcome =
        Cycle { pretend_time: args.now, ..Cycle::new(tenant, sandbox) }.run(Scope::Replies).await?;
    let unqueued = raised.into_iter().filter(|message| message.pending.is_empty());
    outcome.alerts.extend(unqueued.map(|message| (message.id, message)));
    if !args.json {
        super::print(|out| super::run::print_undelivered(out, tenant, &outcome, false))?;
    }
    Ok(if outcome.state.meta.backlog.is_some() { Exit::PartlyFailed } else { Exit::Done })
}

impl Line {
    fn new(finding: &Finding, obstacle: Option<&str>) -> Self {
        let (name, cron) = finding.routine();
        let (tier, action, why) = match (&finding.plan, obstacle) {
            (Plan::Nothing(why), _) => (3, "nothing", (*why).to_owned()),
            (Plan::AlreadyThere(name), _) => (
                if cron.is_some() { 1 } else { 2 },
                "nothing",
                format!("\"{name}\" does this already"),
            ),
            (plan, Some(why)) => {
                (if matches!(plan, Plan::Create) { 1 } else { 2 }, "tell the admins", why.into())
            }
            (Plan::Create, None) => {
                (1, "create", format!("\"{name}\" at {}", cron.as_deref().unwrap_or_default()))
            }
            (Plan::Ask, None) => (2, "ask", finding.question().into()),
        };
        Self {
            conversation: finding.label().into(),
            text: finding.text.clone(),
            tier,
            action,
            cron,
            why,
        }
    }
}
