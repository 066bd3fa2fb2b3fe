//! `host run`: one cycle.

use std::io;
use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use clap::ValueEnum;
use probehost_core::subject::Status;
use probehost_core::time::Time;

use super::session::Session;
use super::{Exit, complain};
use crate::app::cycle::{Cycle, CycleReport, Progress, Scope};
use crate::app::{Tenant, gaps};
use crate::platform::root;
use crate::report::{json, summary};
use crate::sandbox::CacheUse;

#[derive(Clone, Copy, clap::Args)]
pub(super) struct Args {
    /// Print the result as JSON
    #[arg(long)]
    pub(super) json: bool,
    /// Print only alerts that were not delivered, so that cron mails nothing else
    #[arg(short, long, conflicts_with = "json")]
    pub(super) quiet: bool,
    /// Use this time for every decision and stamp
    #[arg(long, value_name = "RFC3339")]
    pub(super) now: Option<Time>,
    /// Check as usual, but write and send nothing
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Exit with 3 if anything is this bad or worse
    #[arg(long, value_name = "STATUS", ignore_case = true)]
    fail_on: Option<Threshold>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Threshold {
    Degraded,
    Broken,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    let cache_use = if args.dry_run { CacheUse::ReadOnly } else { CacheUse::ReadWrite };
    if let Some(fleet) = session.whole_fleet() {
        return super::run_fleet::run(fleet, session.sandbox(cache_use), args).await;
    }
    let (tenant, sandbox) = (&Arc::new(session.own_tenant()?), &session.sandbox(cache_use));
    // Cron mails this, which is all that can be said if the root has gone with its destinations.
    let files = [root::STATE, root::INTEGRATIONS, root::ROUTINES];
    if args.quiet
        && tenant.settings.absent
        && !files.iter().any(|path| tenant.context.root.exists(path))
    {
        let root = tenant.context.root.folder().display();
        complain("warning", format!("{root} has no settings and no state, so it starts afresh"));
    }
    let spinner = super::spinner();
    let shown = spinner.clone();
    let progress: Progress = Arc::new(move |step| shown.set_message(step.to_owned()));
    let cycle = Cycle {
        pretend_time: args.now,
        dry_run: args.dry_run,
        progress: Some(progress).filter(|_| !spinner.is_hidden()),
        ..Cycle::new(tenant, sandbox)
    };
    let outcome = cycle.run(Scope::All).await;
    spinner.finish_and_clear();
    let outcome = outcome?;

    outcome.warnings.iter().for_each(|warning| complain("warning", warning));
    outcome.state.meta.failures.iter().for_each(|failure| complain("error", failure));
    // From cron, whatever is printed is mailed, in every cycle.
    if !args.quiet {
        let checker = tenant.checker(&tenant.catalog(sandbox, false).await, outcome.now, true);
        let (keys, schedulers) = tokio::join!(
            gaps::unwatched_keys(tenant, &checker),
            gaps::unwatched_schedulers(tenant, &outcome.state.routines)
        );
        keys.iter().chain(&schedulers).for_each(|gap| complain("warning", gap));
    }
    let advice = advice(tenant, &outcome);

    super::print(|out| match args {
        Args { json: true, .. } => json::Result::new(&outcome.state, outcome.messages()).print(out),
        Args { quiet: true, .. } => print_undelivered(out, tenant, &outcome, args.dry_run),
        _ => print_summary(out, tenant, &outcome, &args, advice),
    })?;
    Ok(args.exit(&outcome))
}

impl Args {
    pub(super) fn exit(&self, CycleReport { state, .. }: &CycleReport) -> Exit {
        let threshold = self.fail_on.map(|threshold| match threshold {
            Threshold::Degraded => Status::Degraded,
            Threshold::Broken => Status::Broken,
        });
        if !state.meta.failures.is_empty() {
            Exit::PartlyFailed
        } else if threshold.is_some() && state.census().worst() >= threshold {
            Exit::Matched
        } else {
            Exit::Done
        }
    }
}

/// What to tell someone who has not listed any integrations.
fn advice(tenant: &Tenant, outcome: &CycleReport) -> Option<String> {
    let integrations = &outcome.state.integrations;
    if tenant.context.root.exists(root::INTEGRATIONS)
        || integrations.values().any(|health| !health.discovered)
    {
        return None;
    }
    match (integrations.is_empty(), tenant.settings.absent || outcome.state.routines.is_empty()) {
        (true, true) => Some(super::init::how_to_add_a_key(tenant)),
        (true, false) => None,
        (false, _) => Some(format!(
            "The integrations were found by their keys. `{}` writes a list that you can edit.",
            tenant.context.command("init")
        )),
    }
}

fn print_summary(
    out: &mut impl Write,
    tenant: &Tenant,
    outcome: &CycleReport,
    args: &Args,
    advice: Option<String>,
) -> io::Result<()> {
    let CycleReport { state, alerts, now, .. } = outcome;
    summary::subjects(out, state, *now)?;
    advice.iter().try_for_each(|advice| writeln!(out, "\n{advice}"))?;
    print_undelivered(out, tenant, outcome, args.dry_run)?;
    writeln!(out, "\nAlerts sent: {}", alerts.values().filter(|message| message.sent).count())?;
    state.meta.next_run_at.iter().try_for_each(|next| writeln!(out, "Next run: {next}"))
}

pub(super) fn print_undelivered(
    out: &mut impl Write,
    tenant: &Tenant,
    outcome: &CycleReport,
    dry_run: bool,
) -> io::Result<()> {
    print_unqueued(out, tenant, outcome, dry_run)?;
    let queue = outcome.state.alerts.outbox.queue.iter();
    summary::messages(out, "Alerts not delivered yet:", queue.filter(|_| !dry_run))
}

/// The alerts that will never be sent. If there are any, a line break comes first.
pub(super) fn print_unqueued(
    out: &mut impl Write,
    tenant: &Tenant,
    outcome: &CycleReport,
    dry_run: bool,
) -> io::Result<()> {
    let queue = &outcome.state.alerts.outbox.queue;
    let undelivered = outcome.messages().filter(|message| !message.sent);
    if dry_run {
        return summary::messages(
            out,
            "Alerts (not sent, because this is a dry run):",
            undelivered,
        );
    }
    let title = match tenant.settings.delivery.can_send() {
        true => "Alerts (printed only, because no destination takes them):",
        false => "Alerts (printed only, because no channel is set):",
    };
    summary::messages(
        out,
        title,
        undelivered.filter(|message| queue.iter().all(|queued| queued.id != message.id)),
    )
}
