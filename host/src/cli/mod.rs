//! The command line: the only layer that reads the environment, prints, or picks an exit status.

mod alerts;
mod audit;
mod backup;
mod check;
mod database;
mod exec;
mod explain;
mod fix;
mod forget;
mod session;

mod history;
mod init;
mod intents;
mod keys;
mod lookup;
mod manual;
mod mcp;
mod notifiers;
mod probes;
mod project;
mod queue;
mod reply;
mod routines;
mod run;
mod run_fleet;
mod runs;
mod serve;
mod silence;
mod status;
mod system;
mod validate;

use std::io;
use std::io::{ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context as _;
use clap::{Parser, Subcommand};
use indicatif::ProgressBar;
use probehost_core::program::HOST;
use probehost_core::time::Time;
use probehost_core::words;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::session::Session;
use crate::app::action::{Action, Actor, Refusal};
use crate::app::{Tenant, action};
use crate::platform::files::Keep;
use crate::platform::input::InputError;
use crate::platform::root::Root;
use crate::platform::secrets::SecretName;
use crate::platform::{Environment, cores, files, process, root};
use crate::sandbox;
use crate::sandbox::CacheUse;
use crate::store::OpenError;

/// Notices when the keys and scheduled jobs behind your automations stop working.
#[derive(Parser)]
#[command(name = HOST.as_str(), version)]
struct Cli {
    /// Log each request that a probe makes, to stderr
    #[arg(short, long, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    place: session::Place,
}

#[derive(Subcommand)]
enum Command {
    /// Check everything once, save the result, and send any alerts
    Run(run::Args),
    /// Keep running: a cycle on every interval, with a status page, pings and metrics
    Serve(serve::Args),
    /// Answer an agent over MCP, on standard input and output
    Mcp(mcp::Args),
    /// Show the last result, without using the network
    Status(status::Args),
    /// Show the evidence for one subject, the remedy, and why it did or did not alert
    Explain(lookup::NameAndJson),
    /// Check one subject now, save the result, and send any alert
    Check(lookup::NameAndTime),
    /// List a routine's runs, newest first
    Runs(runs::Args),
    /// Show a subject's uptime and changes of status
    History(lookup::NameAndJson),
    /// Show the alerts that are waiting to be delivered, drop them, or send a test
    Alerts(alerts::Args),
    /// Add a place for alerts to go
    #[command(subcommand)]
    Notifiers(notifiers::Command),
    /// Hold back a subject's alerts for a while
    #[command(subcommand_negates_reqs = true)]
    Silence(silence::Args),
    /// Say what an admin could reply in Slack, such as "snooze github 4h"
    Reply(reply::Args),
    /// Look through recent conversations for routines that were asked for and never set up
    Intents(intents::Args),
    /// Run a project's own checks, and report what the evidence shows
    Project(project::Args),
    /// Check this machine and its processes, or restart one
    #[command(subcommand)]
    System(system::Command),
    /// Hold other programs' work until an integration is healthy
    #[command(subcommand)]
    Queue(queue::Command),
    /// Add to, search and sum up the audit logs
    #[command(subcommand)]
    Audit(audit::Command),
    /// Print the keys that the host has issued for `serve`, or replace them
    Keys(keys::Args),
    /// Save all that the host keeps, keys included, in one private file
    Backup(backup::Args),
    /// Put a backup's content here, or with --database in PostgreSQL
    Restore(backup::Args),
    /// Check the settings and lists for mistakes, without using the network
    Validate,
    /// Set up a root from the keys and schedulers that can be found, and offer to keep it running
    Init(init::Args),
    /// List the routines, with each schedule in words and its next due time
    Routines(routines::Args),
    /// Make a routine report its runs, or show the steps that put a subject right
    Fix(fix::Args),
    /// Run a job unchanged, and record when it ran and how it ended
    Exec(exec::ExecArgs),
    /// Record a run, as the last line of a script
    Record(exec::RecordArgs),
    /// Write, inspect, approve and remove dropped-in probes
    #[command(subcommand)]
    Probes(probes::Command),
    /// Stop watching something that was removed on purpose
    Forget(lookup::NameAndTime),
    /// Print the completions for a shell
    Completions(manual::Completions),
    /// Print the man page, or write one for each command
    Man(manual::Man),
}

impl Command {
    /// A job is run and recorded whatever becomes of a database.
    fn opens_store(&self) -> bool {
        !matches!(self, Self::Exec(_) | Self::Record(_) | Self::Completions(_) | Self::Man(_))
    }
    /// The others are what a tenant may run on its own folder.
    fn uses_state(&self) -> bool {
        match self {
            Self::Exec(_) | Self::Record(_) | Self::Init(_) | Self::Validate => false,
            Self::Completions(_) | Self::Man(_) | Self::Project(_) => false,
            Self::Probes(command) => command.uses_state(),
            _ => true,
        }
    }
}

/// How a command ended. The numbers are part of the interface.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    PartlyFailed = 1,
    BadUsage = 2,
    Matched = 3,
}

/// The command cannot be carried out as it was given. Nothing was changed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Runs the `host` command with this process's arguments and environment.
pub fn main() -> ExitCode {
    let started_as = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    HOST.set(&started_as.file_name().unwrap_or_default().to_string_lossy());
    if std::env::args_os().nth(1).is_some_and(|word| word == sandbox::COMPILE_COMMAND) {
        let compiled = sandbox::compile_as_child().inspect_err(|why| eprintln!("{why}"));
        return ExitCode::from(u8::from(compiled.is_err()));
    }
    if std::env::args_os().nth(1).is_some_and(|word| word == process::RELAY_COMMAND) {
        return ExitCode::from(u8::from(process::relay().is_err()));
    }

    let arguments = exec::without_empty_paths(std::env::args_os().collect());
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(error) => {
            if error.use_stderr() {
                let why = error.to_string();
                let why = why.lines().next().unwrap_or_default().trim_start_matches("error: ");
                exec::run_unrecorded(&arguments, why);
            }
            error.exit()
        }
    };
    start_logging(cli.verbose);
    let session = Session::new(cli.place, Environment::capture(), &cli.command);
    let database = session.as_ref().ok().and_then(|session| session.backend.database().cloned());
    let runtime = runtime_for(&cli.command).enable_all().build();
    if let Err(error) = &runtime {
        exec::run_unrecorded(&arguments, &error.to_string());
    }
    let code = runtime.map_err(Into::into).and_then(|runtime| {
        let code = runtime.block_on(dispatch(session, cli.command));
        if let Some(database) = database {
            database.close();
        }
        // A name lookup that hangs must not keep the process alive.
        runtime.shutdown_background();
        code
    });
    ExitCode::from(code.unwrap_or_else(|error| {
        complain("error", format!("{error:#}"));
        let newer = matches!(error.downcast_ref(), Some(OpenError::Newer(_)));
        let refused = error.downcast_ref().is_some_and(|why| !matches!(why, Refusal::Failed(_)));
        let usage = error.is::<Usage>() || error.is::<InputError>() || newer || refused;
        (if usage { Exit::BadUsage } else { Exit::PartlyFailed }) as u8
    }))
}

fn runtime_for(command: &Command) -> Builder {
    // These wait for one job at most.
    if matches!(command, Command::Exec(_) | Command::Record(_)) {
        return Builder::new_current_thread();
    }
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(cores().min(8));
    builder
}

async fn dispatch(session: anyhow::Result<Session>, command: Command) -> anyhow::Result<u8> {
    if let Ok(session) = &session {
        session.connect(matches!(command, Command::Serve(_)))?;
        if command.uses_state() {
            session.refuse_second_state()?;
        }
        let makes_keys = session.fleet_to_join().is_some();
        if (command.uses_state() || makes_keys) && !matches!(command, Command::Restore(_)) {
            session.refuse_other_back_end()?;
            session.refuse_stranger()?;
        }
    }
    let exit = match command {
        // A job runs even where there is no root to record it in, and its status is passed on.
        Command::Exec(args) => return Ok(exec::exec(&session, args).await),
        Command::Record(args) => return Ok(exec::record(&session, args)),
        Command::Completions(args) => manual::completions(args),
        Command::Man(args) => manual::man(args),
        Command::Run(args) => run::run(&session?, args).await,
        Command::Serve(args) => serve::run(&session?, args).await,
        Command::Backup(args) => backup::backup(&session?, args).await,
        Command::Restore(args) => backup::restore(&session?, args).await,
        Command::Mcp(args) => mcp::run(&session?, args).await,
        Command::History(args) => history::run(&session?, args),
        Command::Alerts(args) => alerts::run(&session?, args).await,
        Command::Notifiers(command) => notifiers::run(&session?, command).await,
        Command::Silence(args) => silence::run(&session?, args).await,
        Command::Reply(args) => reply::run(&session?, args).await,
        Command::Intents(args) => intents::run(&session?, args).await,
        Command::Project(args) => project::run(&session?, args).await,
        Command::System(command) => system::run(&session?, command).await,
        Command::Queue(command) => queue::run(&session?, command),
        Command::Audit(command) => audit::run(&session?, command),
        Command::Keys(args) => keys::run(&session?, args).await,
        Command::Status(args) => status::run(&session?, args),
        Command::Explain(name) => explain::run(&session?, &name),
        Command::Check(args) => check::run(&session?, args).await,
        Command::Runs(args) => runs::run(&session?, args).await,
        Command::Validate => validate::run(&session?).await,
        Command::Init(args) => init::run(&session?, args).await,
        Command::Routines(args) => routines::run(&session?, args).await,
        Command::Fix(args) => fix::run(&session?, args).await,
        Command::Probes(command) => probes::run(&session?, command).await,
        Command::Forget(args) => forget::run(&session?, args).await,
    };
    Ok(exit? as u8)
}

/// Applies an action, and prints what came of it. Says whether there was anything to say.
async fn act(
    session: &Session,
    tenant: &Tenant,
    action: Action,
    now: Time,
) -> anyhow::Result<bool> {
    let sandbox = session.sandbox(CacheUse::ReadWrite);
    let done = action::apply_between_cycles(tenant, &sandbox, action, Actor::Terminal, now).await?;
    let Some(said) = done.in_words() else { return Ok(false) };
    anstream::println!("{said}");
    Ok(true)
}

/// Leaves one that is there already.
fn save_secret(root: &Root, name: &SecretName, value: &str) -> anyhow::Result<()> {
    let folder = root.path(root::SECRETS);
    if !folder.exists() {
        files::make_private_folder(&folder)?;
    }
    let saved = root.create(&name.file(), Keep::Private, value);
    saved.map(drop).with_context(|| format!("cannot write {}", root.shown(name.file())))
}

/// Prints a report in one write, in colour where that is wanted.
fn print(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
    let mut text = Vec::new();
    write(&mut text)?;
    match anstream::stdout().write_all(&text) {
        // A reader such as `head` has seen enough, which changes no exit status.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Shown only on a terminal.
fn spinner() -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(std::time::Duration::from_millis(100));
    }
    spinner
}

/// Resolves at SIGTERM, SIGINT or SIGHUP, which from now on no longer end the process by themselves.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let hangup = (!process::ignores_hangup()).then(SignalKind::hangup);
    let kinds = [SignalKind::terminate(), SignalKind::interrupt()].into_iter().chain(hangup);
    let mut signals = kinds.map(signal).collect::<io::Result<Vec<_>>>()?;
    Ok(async move {
        futures_util::future::select_all(signals.iter_mut().map(|each| Box::pin(each.recv())))
            .await;
    })
}

/// Each tenant's cycle holds a few files, and each check and visitor a socket.
fn allow_many_files() {
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
}

fn start_logging(verbose: bool) {
    // Only our own events: a library's might show a URL or a header.
    let ours =
        Targets::new().with_target("probehost", if verbose { Level::DEBUG } else { Level::INFO });
    let lines =
        tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).without_time();
    tracing_subscriber::registry().with(lines).with(ours).init();
}

/// One line on stderr.
fn complain(level: &str, message: impl ToString) {
    let _ = writeln!(io::stderr(), "{level}: {}", words::line(&message.to_string(), 2000));
}

/// Asks a yes-or-no question. Without a terminal the answer is no.
fn confirm(question: &str) -> io::Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    anstream::eprint!("{question} [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
