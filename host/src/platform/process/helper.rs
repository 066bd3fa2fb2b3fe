//! A program that is run to its end, for what it prints.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use probehost_core::scrub::Unscrubbed;
use probehost_core::size::KIB;
use probehost_core::words;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::{KillOnDrop, command, pid};
use crate::platform::environment::Environment;
use crate::platform::secrets::Secrets;

/// A program whose output is wanted.
pub(crate) struct Helper<'a> {
    /// The program, then its arguments.
    pub(crate) arguments: &'a [String],
    pub(crate) input: &'a [u8],
    pub(crate) folder: &'a Path,
    pub(crate) environment: &'a Environment,
    pub(crate) time_limit: Duration,
    pub(crate) output_limit: usize,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum HelperError {
    #[error("could not be started: {0}")]
    NotStarted(io::Error),
    #[error("did not finish within {} s", .0.as_secs_f32())]
    Timeout(Duration),
    #[error("printed more than the limit of {}", words::size(*.0))]
    TooMuchOutput(usize),
    #[error("ended with {status}")]
    Failed { status: ExitStatus, stderr: Unscrubbed },
    #[error("could not be followed: {0}")]
    Lost(#[from] io::Error),
}

impl HelperError {
    /// What went wrong, with what the program said. It reads on from "it".
    pub(crate) fn account(&self, secrets: &Secrets) -> String {
        let said = match self {
            Self::Failed { stderr, .. } => words::line(&secrets.scrub(stderr.clone()), 200),
            _ => String::new(),
        };
        if said.is_empty() { self.to_string() } else { format!("{self}: {said}") }
    }
}

impl Helper<'_> {
    pub(super) fn command(&self) -> Command {
        let mut command = command(
            self.arguments,
            if self.folder.is_dir() { self.folder } else { Path::new("/") },
            self.environment,
        );
        command.process_group(0);
        command
    }

    /// Its standard output, if it succeeds. Past a limit, all that it started is killed.
    pub(crate) async fn output(&self) -> Result<Vec<u8>, HelperError> {
        let mut child = self
            .command()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(HelperError::NotStarted)?;
        let (stdout, stderr) =
            child.stdout.take().zip(child.stderr.take()).expect("both are piped");

        // Declared after the child, so the group is killed while its leader still holds the id.
        let mut group = KillOnDrop(pid(&child));
        let stdin = child.stdin.take();
        // A program need not read all of its input.
        let feed = async { Ok(stdin.expect("it is piped").write_all(self.input).await.is_ok()) };
        let work = async {
            let (stdout, stderr, _) =
                tokio::try_join!(read_all(stdout, self.output_limit), read_start(stderr), feed)?;
            let status = child.wait().await?;
            group.0 = None;
            if status.success() { Ok(stdout) } else { Err(HelperError::Failed { status, stderr }) }
        };
        let timeout = HelperError::Timeout(self.time_limit);
        tokio::time::timeout(self.time_limit, work).await.unwrap_or(Err(timeout))
    }
}

async fn read_all(pipe: impl AsyncRead + Unpin, limit: usize) -> Result<Vec<u8>, HelperError> {
    let mut bytes = Vec::new();
    pipe.take(limit as u64 + 1).read_to_end(&mut bytes).await?;
    if bytes.len() > limit { Err(HelperError::TooMuchOutput(limit)) } else { Ok(bytes) }
}

/// Keeps the start, and drains the rest so that the program is not blocked.
pub(super) async fn read_start(
    mut pipe: impl AsyncRead + Unpin,
) -> Result<Unscrubbed, HelperError> {
    let mut start = Vec::new();
    (&mut pipe).take(4 * KIB as u64).read_to_end(&mut start).await?;
    let rest = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    Ok(if rest == 0 { start.as_slice().into() } else { Unscrubbed::cut_short(&start) })
}
