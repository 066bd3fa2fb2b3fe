//! `host status`: the last result.

use std::io;
use std::io::Write;

use anyhow::Result;
use probehost_core::state::State;
use probehost_core::time::Time;
use probehost_core::words;

use super::Exit;
use super::session::Session;
use crate::platform::clock;
use crate::report::{json, summary};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print the result as JSON; `alerts` holds the undelivered ones
    #[arg(long)]
    json: bool,
}

pub(super) fn run(session: &Session, args: Args) -> Result<Exit> {
    let tenant = session.tenant()?;
    let state = tenant.state()?;
    let queued = &state.alerts.outbox.queue;
    super::print(|out| match state.meta.last_run_at {
        _ if args.json => json::Result::new(&state, queued.iter()).print(out),
        Some(run_at) => summarise(out, &state, run_at),
        None => {
            writeln!(out, "Nothing has been checked yet. Run `{}`.", tenant.context.command("run"))
        }
    })?;
    Ok(Exit::Done)
}

fn summarise(out: &mut impl Write, state: &State, run_at: Time) -> io::Result<()> {
    summary::subjects(out, state, run_at)?;
    summary::messages(out, "Alerts not delivered yet:", state.alerts.outbox.queue.iter())?;
    writeln!(out)?;
    let now = clock::now();
    summary::silences(out, state.alerts.silences_at(now).map(|(_, silence)| silence))?;
    for failure in &state.meta.failures {
        writeln!(out, "Failed: {}", words::line(failure, 2000))?;
    }
    match state.meta.is_stale(now) {
        true => writeln!(
            out,
            "This result is {} old, so the monitor itself may not be running.",
            words::span(now - run_at)
        ),
        false => {
            state.meta.next_run_at.iter().try_for_each(|next| writeln!(out, "Next run: {next}"))
        }
    }
}
