//! The command line: the only layer that reads the environment, prints, or picks an exit status.

mod context;
mod explain;
mod forget;
mod init;
mod lookup;
mod run;
mod status;
mod validate;

use std::io::{self, ErrorKind, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::context::Context;
use crate::environment::Environment;
use crate::input::InputError;
use crate::store::OpenError;
use crate::words;

/// Notices when the keys and scheduled jobs behind your automations stop working.
#[derive(Parser)]
#[command(name = "host", version)]
struct Cli {
    /// The folder of settings, secrets and state [default: $HOST_ROOT, else $XDG_DATA_HOME/probehost]
    #[arg(long, global = true, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Log each request that a probe makes, to stderr
    #[arg(short, long, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check everything once, save the result, and send any alerts
    Run(run::Args),
    /// Show the last result, without using the network
    Status(status::Args),
    /// Show the evidence for one subject, the remedy, and why it did or did not alert
    Explain(explain::Args),
    /// Check the settings and lists for mistakes, without using the network
    Validate,
    /// Write a starter root from the keys that can be found; overwrites nothing
    Init(init::Args),
    /// Stop watching something that was removed on purpose
    Forget(forget::Args),
}

/// How a command ended. The numbers are part of the interface.
#[derive(Clone, Copy)]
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
    let cli = Cli::parse();
    start_logging(cli.verbose);
    let exit = dispatch(cli).unwrap_or_else(|error| {
        // A reader such as `head` has seen enough.
        if error
            .downcast_ref()
            .is_some_and(|error: &io::Error| error.kind() == ErrorKind::BrokenPipe)
        {
            return Exit::Done;
        }
        complain("error", format!("{error:#}"));
        let newer = matches!(error.downcast_ref(), Some(OpenError::Newer(_)));
        match error.is::<Usage>() || error.is::<InputError>() || newer {
            true => Exit::BadUsage,
            false => Exit::PartlyFailed,
        }
    });
    ExitCode::from(exit as u8)
}

fn dispatch(cli: Cli) -> anyhow::Result<Exit> {
    let context = Context::new(cli.root, Environment::capture())?;
    let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let exit = runtime.block_on(async {
        match cli.command {
            Command::Run(args) => run::run(&context, args).await,
            Command::Status(args) => status::run(&context, args),
            Command::Explain(args) => explain::run(&context, args),
            Command::Validate => validate::run(&context).await,
            Command::Init(args) => init::run(&context, args).await,
            Command::Forget(args) => forget::run(&context, args).await,
        }
    });
    // A name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    exit
}

fn start_logging(verbose: bool) {
    // Only our own events: a library's might show a URL or a header.
    let ours =
        Targets::new().with_target("probehost", if verbose { Level::DEBUG } else { Level::WARN });
    let lines =
        tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).without_time();
    tracing_subscriber::registry().with(lines).with(ours).init();
}

/// One line on stderr.
fn complain(level: &str, message: impl ToString) {
    anstream::eprintln!("{level}: {}", words::line(&message.to_string(), 2000));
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
