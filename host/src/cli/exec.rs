//! `host exec` and `host record`: a job's own report of its runs.
//!
//! Neither reads the settings or the database, and no failure of theirs changes the job's result.

use std::ffi::OsString;
use std::io;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use probehost_core::routines::{Run, RunOutcome, RunReport};
use probehost_core::time::{Seconds, Time};

use super::complain;
use super::session::Session;
use crate::platform::{clock, process};
use crate::watch::routines::reporting::{Begun, Reporter};

/// The flags that may come before a subcommand, with a value.
const PLACE_FLAGS: [&str; 6] =
    ["--database", "--root", "--tenants", "--tenant", "--policy", "--state"];

#[derive(clap::Args)]
struct Report {
    /// The routine's id, name or skill
    routine: String,
    /// The file that the job writes, to be checked for freshness
    #[arg(long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Record this time in place of the clock's
    #[arg(long, value_name = "RFC3339")]
    now: Option<Time>,
}

#[derive(clap::Args)]
pub(super) struct ExecArgs {
    #[command(flatten)]
    report: Report,
    /// How long after its due time a run may begin, such as 30m
    #[arg(long, value_name = "DURATION", value_parser = length)]
    grace: Option<Seconds>,
    /// How long a run may take, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = length)]
    max_run: Option<Seconds>,
    /// Exit statuses that are no failure, beside 0
    #[arg(long, value_name = "N", value_delimiter = ',')]
    ok_exit: Vec<u8>,
    /// The job and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub(super) struct RecordArgs {
    #[command(flatten)]
    report: Report,
    /// How the run went [default: ok, or failed if there is an error]
    #[arg(long, ignore_case = true)]
    status: Option<StatusArg>,
    /// What went wrong
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    error: Option<String>,
    /// The job's exit status, such as $?, which this command then exits with too
    #[arg(long, value_name = "N", default_value_t = 0)]
    exit_code: u8,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StatusArg {
    Ok,
    Failed,
    Partial,
}

fn length(text: &str) -> Result<Seconds, &'static str> {
    probehost_core::schedule::interval(text)
        .ok_or("expected a length of time such as 90s, 30m or 2h")
}

/// If a command line has this subcommand, where its `--` or its end is.
fn end_of(subcommand: &str, arguments: &[OsString]) -> Option<usize> {
    let end = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
    let is_flag = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
    let takes_value = |word: &OsString| PLACE_FLAGS.iter().any(|flag| word == flag);
    let is_first_word = |&at: &usize| !is_flag(&arguments[at]) && !takes_value(&arguments[at - 1]);
    (arguments[(1..end).find(is_first_word)?] == subcommand).then_some(end)
}

/// A job's line may say `--output "$FILE"` with no such variable, which names no file.
pub(super) fn without_empty_paths(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let Some(end) = end_of("exec", &arguments).or_else(|| end_of("record", &arguments)) else {
        return arguments;
    };
    let job = arguments.split_off(end);
    let (mut kept, mut words) = (Vec::new(), arguments.into_iter().peekable());
    while let Some(word) = words.next() {
        let is_empty = match word.to_str() {
            Some("--output=" | "--root=") => true,
            Some("--output" | "--root") => {
                words.next_if(|value| value.is_empty()).is_some()
                    || words.peek().is_none_or(|next| next.as_encoded_bytes().starts_with(b"--"))
            }
            _ => false,
        };
        if !is_empty {
            kept.push(word);
        }
    }
    [kept, job].concat()
}

/// If this is `host exec`, becomes its job: no mistake of ours or the line's may stop that.
pub(super) fn run_unrecorded(arguments: &[OsString], why: &str) {
    let Some(end) = end_of("exec", arguments) else { return };
    let Some([program, arguments @ ..]) = arguments.get(end + 1..) else { return };
    complain("warning", format!("this run is not recorded: {why}"));
    let error = process::become_job(program, arguments);
    complain("error", format!("{} could not be started: {error}", program.display()));
    std::process::exit(not_started(&error).into());
}

/// The exit status that a shell gives.
fn not_started(error: &io::Error) -> u8 {
    if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
}

/// Gives the job's exit status, or 128 plus the signal that ended it, as a shell does.
pub(super) async fn exec(session: &Result<Session>, args: ExecArgs) -> u8 {
    let ExecArgs { report, grace, max_run, ok_exit, command } = args;
    let mut begun = Begun::new(report.time());
    let reporter = report.reporter(session).map(|reporter| Reporter { grace, max_run, ..reporter });
    let could_record = report.attempt(&reporter, true, |reporter| reporter.begin(&mut begun));

    let started = Instant::now();
    let (code, error, output) = match process::run_job(&command[0], &command[1..]).await {
        Ok((status, output)) => match status.signal() {
            Some(signal) => (128 + signal as u8, Some(format!("ended by signal {signal}")), output),
            None => {
                let code = status.code().unwrap_or(1) as u8;
                (code, exit_error(code), output)
            }
        },
        Err(error) => {
            complain("error", format!("{} could not be started: {error}", command[0].display()));
            (not_started(&error), Some(format!("it could not be started: {}", error.kind())), None)
        }
    };
    let error = error.filter(|_| !ok_exit.contains(&code));
    let outcome = if error.is_none() { RunOutcome::Ok } else { RunOutcome::Failed };
    let duration_ms = started.elapsed().as_millis().try_into().ok();
    let run = Run { exit_code: Some(code), duration_ms, ..Run::ended(outcome, report.time()) };
    let ended = RunReport { id: None, run, error: error.map(Into::into), output };
    report.attempt(&reporter, could_record, |reporter| reporter.end(begun, ended));
    code
}

pub(super) fn record(session: &Result<Session>, args: RecordArgs) -> u8 {
    let error = args.error.filter(|error| !error.trim().is_empty()).or(exit_error(args.exit_code));
    let outcome = match args.status {
        Some(StatusArg::Ok) => RunOutcome::Ok,
        Some(StatusArg::Partial) => RunOutcome::Partial,
        None if error.is_none() => RunOutcome::Ok,
        Some(StatusArg::Failed) | None => RunOutcome::Failed,
    };
    let (report, now) = (&args.report, args.report.time());
    let run = Run {
        exit_code: Some(args.exit_code).filter(|&code| code != 0),
        ..Run::ended(outcome, now)
    };
    let ended = RunReport { run, error: error.map(Into::into), ..RunReport::default() };
    report
        .attempt(&report.reporter(session), true, |reporter| reporter.record(outcome, ended, now));
    args.exit_code
}

fn exit_error(code: u8) -> Option<String> {
    (code != 0).then(|| format!("exit status {code}"))
}

impl Report {
    fn time(&self) -> Time {
        self.now.unwrap_or_else(clock::now)
    }

    fn reporter(&self, session: &Result<Session>) -> Result<Reporter, String> {
        let session = session.as_ref().map_err(ToString::to_string)?;
        let home = session.home().map_err(|error| error.to_string())?;
        let secrets = home.secrets();
        // The job has these variables, even where its root is a tenant's and has none.
        secrets.adopt_from(&session.environment);
        let output_path = self.output.as_ref().and_then(|path| std::path::absolute(path).ok());
        Ok(Reporter {
            root: home.root.clone(),
            secrets,
            routine: self.routine.clone(),
            output_path,
            grace: None,
            max_run: None,
        })
    }

    /// Says whether the run could be recorded.
    fn attempt(
        &self,
        reporter: &Result<Reporter, String>,
        warn: bool,
        save: impl FnOnce(&Reporter) -> io::Result<()>,
    ) -> bool {
        let saved = reporter.as_ref().map_err(Clone::clone).and_then(|reporter| {
            save(reporter).map_err(|error| format!("{}: {error}", reporter.root.folder().display()))
        });
        if warn && let Err(why) = &saved {
            complain("warning", format!("this run of {} is not recorded: {why}", self.routine));
        }
        saved.is_ok()
    }
}
