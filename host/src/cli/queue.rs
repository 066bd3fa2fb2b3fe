//! `host queue`: work that waits for an integration.

use std::io::Write;

use anyhow::Result;
use clap::Subcommand;
use probehost_core::words;

use super::session::Session;
use super::{Exit, Usage, complain};
use crate::platform::audit::{Log, Record};
use crate::platform::clock;
use crate::report::json;
use crate::watch::system::queue::{Job, Queue};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Hold a command, and run it here once a cycle finds the integration healthy
    Add {
        /// The id of an integration
        #[arg(long, value_name = "INTEGRATION")]
        needs: String,
        /// How long it may run
        #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=86_400))]
        timeout: u64,
        /// The program and its arguments, after --
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// List the jobs that are waiting
    List {
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a job without running it
    Drop {
        /// Its number in the list
        id: u64,
    },
}

pub(super) fn run(session: &Session, command: Command) -> Result<Exit> {
    let tenant = session.tenant()?;
    let queue =
        Queue::of(&tenant.context).ok_or_else(|| Usage("a tenant may not run commands".into()))?;
    let done = match command {
        Command::Add { needs, timeout, command } => {
            let listed = tenant.integrations().ok().flatten().unwrap_or_default().entries;
            if listed.iter().any(|entry| entry.id.eq_ignore_ascii_case(&needs) && !entry.monitored)
            {
                return Err(
                    Usage(format!("{needs} is not monitored, so the job would never run")).into()
                );
            }
            let known: Vec<_> = tenant
                .state()?
                .integrations
                .into_keys()
                .chain(listed.into_iter().map(|entry| entry.id))
                .collect();
            let needs =
                known.iter().find(|id| id.eq_ignore_ascii_case(&needs)).cloned().ok_or_else(
                    || {
                        let nearest = words::suggestion(&needs, known.iter().map(String::as_str));
                        Usage(format!("no integration is called \"{needs}\"{nearest}"))
                    },
                )?;
            let job = Job {
                needs: needs.clone(),
                command,
                folder: std::env::current_dir()?,
                timeout_seconds: timeout,
                added_at: clock::now(),
                ..Job::default()
            };
            format!(
                "Job {} is queued, and runs once a cycle finds {needs} healthy.",
                queue.add(job)?
            )
        }
        Command::Drop { id } if queue.remove(id)? => format!("Job {id} is dropped."),
        Command::Drop { id } => return Err(Usage(format!("there is no job {id}")).into()),
        Command::List { json } => {
            let jobs: Vec<_> = queue
                .jobs()
                .into_iter()
                .filter_map(|job| job.map_err(|error| complain("warning", error)).ok())
                .collect();
            super::print(|out| match &jobs[..] {
                _ if json => json::print(out, &jobs),
                [] => writeln!(out, "No job is waiting."),
                _ => jobs
                    .iter()
                    .try_for_each(|job| writeln!(out, "{}", line(job, queue.is_running(job)))),
            })?;
            return Ok(Exit::Done);
        }
    };
    tenant.context.audit(|| Record::new(Log::Actions, "queue", &done, clock::now()));
    anstream::println!("{done}");
    Ok(Exit::Done)
}

fn line(Job { id, needs, command, attempts, last_error, .. }: &Job, is_running: bool) -> String {
    let standing = match last_error {
        _ if is_running => " (running)".into(),
        Some(why) => format!(" (tried {}; {why})", words::count(*attempts, "time")),
        None => String::new(),
    };
    words::line(&format!("{id}  needs {needs}: {}{standing}", words::shell_line(command)), 1000)
}
