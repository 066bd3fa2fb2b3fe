//! `host status`: the last result.

use std::io::{self, Write};

use anyhow::Result;

use super::{Context, Exit};
use crate::report::{json, summary};
use crate::store::Store;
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
    let state = Store::peek(&tenant)?;
    let queue = &state.alerts.outbox.queue;
    let out = &mut anstream::AutoStream::auto(io::stdout().lock());
    if args.json {
        json::Result::new(&state, queue.iter().map(|message| (message, false))).print(out)?;
        return Ok(Exit::Done);
    }
    let Some(run_at) = state.meta.last_run_at else {
        writeln!(out, "Nothing has been checked yet. Run `{}`.", tenant.command("run"))?;
        return Ok(Exit::Done);
    };

    summary::subjects(out, &state, run_at)?;
    summary::messages(out, "Alerts not delivered yet:", queue.iter())?;
    writeln!(out)?;
    for failure in &state.meta.failures {
        writeln!(out, "Failed: {}", words::line(failure, 2000))?;
    }
    let age = Time::now() - run_at;
    if age > 2 * tenant.settings.check_interval {
        writeln!(
            out,
            "This result is {} old, so the monitor itself may not be running.",
            words::span(age)
        )?;
    } else if let Some(next) = state.meta.next_run_at {
        writeln!(out, "Next run: {next}")?;
    }
    Ok(Exit::Done)
}
