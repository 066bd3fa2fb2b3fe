//! `host status`: the last result.

use std::io::{self, Write};

use anyhow::Result;

use super::{Context, Exit};
use crate::report::{json, summary};
use crate::store::{State, Store};
use crate::tenant::Tenant;
use crate::time::Time;
use crate::words;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print the result as JSON; `alerts` holds the undelivered ones
    #[arg(long)]
    json: bool,
}

pub(super) fn run(context: &Context, args: Args) -> Result<Exit> {
    let tenant = context.tenant()?;
    let state = Store::peek(&tenant.home)?;
    let queued = &state.alerts.outbox.queue;
    super::print(|out| match state.meta.last_run_at {
        _ if args.json => json::Result::new(&state, queued).print(out),
        Some(run_at) => summarise(out, &tenant, &state, run_at),
        None => writeln!(out, "Nothing has been checked yet. Run `{}`.", tenant.command("run")),
    })?;
    Ok(Exit::Done)
}

fn summarise(out: &mut impl Write, tenant: &Tenant, state: &State, run_at: Time) -> io::Result<()> {
    summary::subjects(out, state, run_at)?;
    summary::messages(out, "Alerts not delivered yet:", state.alerts.outbox.queue.iter())?;
    writeln!(out)?;
    let now = Time::now();
    summary::silences(out, state.alerts.silences.values().filter(|silence| silence.until > now))?;
    for failure in &state.meta.failures {
        writeln!(out, "Failed: {}", words::line(failure, 2000))?;
    }
    let age = now - run_at;
    match age > 2 * tenant.settings.check_interval {
        true => writeln!(
            out,
            "This result is {} old, so the monitor itself may not be running.",
            words::span(age)
        ),
        false => {
            state.meta.next_run_at.iter().try_for_each(|next| writeln!(out, "Next run: {next}"))
        }
    }
}
