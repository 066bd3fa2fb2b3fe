//! `host system`: how the system stands now, and restarting a process by hand.

use std::io::Write;

use anyhow::{Result, anyhow};
use clap::Subcommand;
use probehost_core::subject::{Kind, Section};
use probehost_core::words;

use super::session::Session;
use super::{Exit, Usage, complain};
use crate::platform::clock::Clock;
use crate::report::{json, summary};
use crate::watch::system::watchdog::Watchdog;
use crate::watch::system::{Monitor, Pass, Role};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Check the system now and show its score, without restarting or saving anything
    Status {
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Stop a process and start it again, and forget that it was given up on
    Restart {
        /// Its name in the settings
        name: String,
    },
}

pub(super) async fn run(session: &Session, command: Command) -> Result<Exit> {
    let (tenant, catalog) = session.catalog().await?;
    let (settings, clock) = (tenant.settings.system.as_ref(), Clock::new(None));
    match command {
        Command::Status { json } => {
            let (mut state, checker) =
                (tenant.state()?, &tenant.checker(&catalog, clock.now(), true));
            let Pass { checks, failures } = match settings {
                Some(settings) => {
                    Monitor { checker, settings, clock, role: Role::Looks }.pass(&mut state).await
                }
                None => Pass::while_off(&tenant.context, tenant.settings.discovers, &mut state),
            };
            state.checks = checks
                .into_iter()
                .filter(|each| !each.is_over)
                .map(|each| (each.subject, each.check))
                .collect();
            failures.iter().for_each(|failure| complain("error", &failure.text));
            super::print(|out| match (json, settings) {
                (true, _) => json::print(out, &state.system_view()),
                (false, Some(_)) => summary::section(out, &state, Section::System),
                (false, None) => summary::section(out, &state, Section::System)
                    .and_then(|()| writeln!(out, "{OFF}.")),
            })?;
            Ok(if failures.is_empty() { Exit::Done } else { Exit::PartlyFailed })
        }
        Command::Restart { name } => {
            let settings = settings.ok_or_else(|| Usage(OFF.into()))?;
            let process = settings.processes.iter().find(|process| {
                process.name.eq_ignore_ascii_case(name.trim_start_matches(Kind::Process.prefix()))
            });
            let process = process.ok_or_else(|| {
                let nearest = words::suggestion(
                    &name,
                    settings.processes.iter().map(|process| process.name.as_str()),
                );
                Usage(format!("no process is called \"{name}\"{nearest}"))
            })?;
            let watchdog = Watchdog { context: &tenant.context, process, settings, clock };
            let copy = watchdog
                .restart(true)
                .await
                .map_err(|why| anyhow!("{} did not come up: {why}", process.name))?;
            anstream::println!("{} is running, as process {}.", process.name, copy.pid);
            Ok(Exit::Done)
        }
    }
}

const OFF: &str =
    "The system monitor is off. In a trusted root, \"system\": {} in the settings switches it on";
