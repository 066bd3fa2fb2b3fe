//! A job that `host exec` wraps.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::ExitStatus;

use futures_util::future::select_all;
use probehost_core::scrub::Unscrubbed;
use rustix::io::Errno;
use rustix::process::{Signal, kill_process};
use tokio::process::Command;
use tokio::signal::unix;
use tokio::signal::unix::SignalKind;

use super::pid;
use super::tee::Tee;

/// Runs a job as if this process were not there: same input and output, and signals passed on.
/// Also gives the end of its output.
pub(crate) async fn run_job(
    program: &OsString,
    arguments: &[OsString],
) -> io::Result<(ExitStatus, Option<Unscrubbed>)> {
    let tee = Tee::new();
    let status = run_through(&tee, program, arguments).await?;
    // Whoever ended the job does not want to wait for a reader that has stalled.
    Ok((status, tee.finish(std::os::unix::process::ExitStatusExt::signal(&status).is_some())))
}

async fn run_through(
    tee: &Tee,
    program: &OsString,
    arguments: &[OsString],
) -> io::Result<ExitStatus> {
    let start = |command: &mut Command| {
        let [stdout, stderr] = tee.streams();
        command.args(arguments).stdout(stdout).stderr(stderr).spawn()
    };
    let listen =
        |signal: Signal| Some((signal, unix::signal(SignalKind::from_raw(signal.as_raw())).ok()?));
    let early = [Signal::TERM, Signal::USR1, Signal::USR2].map(listen);
    let mut child = match start(&mut Command::new(program)) {
        // A shell runs a script that has no `#!` line itself.
        Err(error) if Errno::from_io_error(&error) == Some(Errno::NOEXEC) => {
            start(Command::new("/bin/sh").args(["-c", r#"exec "$0" "$@""#]).arg(program))?
        }
        started => started?,
    };
    // `nohup` and shells set these to be ignored. The job inherits that only if it starts first.
    let late = [Signal::HUP, Signal::INT, Signal::QUIT].map(listen);
    let mut listeners: Vec<_> = early.into_iter().chain(late).flatten().collect();
    if listeners.is_empty() {
        return child.wait().await;
    }
    loop {
        let arrivals = listeners.iter_mut().map(|(signal, listener)| {
            Box::pin(async move { listener.recv().await.map(|()| *signal) })
        });
        tokio::select! {
            status = child.wait() => return status,
            (Some(signal), ..) = select_all(arrivals) => {
                // The terminal has already sent these to the job.
                let typed = matches!(signal, Signal::INT | Signal::QUIT) && in_foreground();
                if let Some(job) = pid(&child).filter(|_| !typed) {
                    let _ = kill_process(job, signal);
                }
            }
        }
    }
}

/// Replaces this process with the job. Returns only if that fails.
pub(crate) fn become_job(program: &OsString, arguments: &[OsString]) -> io::Error {
    std::process::Command::new(program).args(arguments).exec()
}

fn in_foreground() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group == rustix::process::getpgrp())
}
