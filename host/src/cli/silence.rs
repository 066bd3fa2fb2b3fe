//! `host silence`: holding back a subject's alerts for a while.

use std::io::Write;

use anyhow::Result;
use clap::Subcommand;
use probehost_core::alerts::LONGEST_SILENCE;
use probehost_core::time::{Seconds, Time};
use probehost_core::{schedule, words};

use super::Exit;
use super::lookup::Name;
use super::session::Session;
use crate::app::Tenant;
use crate::app::action::Action;
use crate::platform::clock;
use crate::report::summary;

#[derive(clap::Args)]
pub(super) struct Args {
    /// An id, or a name in any letter case. With none, the silences are listed
    #[arg(requires = "length")]
    name: Vec<String>,
    /// Such as 30m, 4h or 2d
    #[arg(long = "for", value_name = "LENGTH", value_parser = length, requires = "name")]
    length: Option<Seconds>,
    /// A note for whoever lists the silences
    #[arg(long, requires = "name")]
    reason: Option<String>,
    /// Use this time in place of the clock's
    #[arg(long, value_name = "RFC3339", global = true)]
    now: Option<Time>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the silences and the maintenance windows
    List,
    /// End a silence early
    Clear {
        /// An id, or a name in any letter case
        #[arg(required_unless_present = "all")]
        name: Vec<String>,
        /// End every silence
        #[arg(long, conflicts_with = "name")]
        all: bool,
    },
}

fn length(text: &str) -> Result<Seconds, &'static str> {
    schedule::interval(text)
        .filter(|&length| length <= LONGEST_SILENCE)
        .ok_or("expected a length of up to a year, such as 30m, 4h or 2d")
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    let (tenant, now) = (session.tenant_or_operator()?, args.now.unwrap_or_else(clock::now));
    let (name, length) = match (args.command, args.length) {
        (Some(Command::Clear { name, .. }), _) => (Name { name }, None),
        (None, Some(length)) => (Name { name: args.name }, Some(length)),
        _ => return list(&tenant, now),
    };
    let known = tenant.state()?;
    let action = match length {
        Some(length) => {
            Action::Silence { subject: name.find(&known)?.id, length, reason: args.reason }
        }
        None if name.name.is_empty() => Action::Unsilence(None),
        None => Action::Unsilence(Some(name.find(&known)?.id)),
    };
    super::act(session, &tenant, action, now).await?;
    Ok(Exit::Done)
}

fn list(tenant: &Tenant, now: Time) -> Result<Exit> {
    let state = tenant.state()?;
    let silences = Vec::from_iter(state.alerts.silences_at(now).map(|(_, silence)| silence));
    super::print(|out| {
        if silences.is_empty() {
            writeln!(out, "Nothing is silenced.")?;
        }
        summary::silences(out, silences.into_iter())?;
        for window in &tenant.settings.policy.maintenance {
            let open = window.open_until(now).map_or(String::new(), |until| {
                format!(" It is open now, until {}.", until.readable())
            });
            let (what, lasts) =
                (words::line(&window.subjects.to_string(), 200), words::span(window.lasts));
            writeln!(out, "Maintenance of {what}: {}, for {lasts}.{open}", window.starts)?;
        }
        Ok(())
    })?;
    Ok(Exit::Done)
}
