//! A program that is spoken to line by line, and of which nothing is left afterwards.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use probehost_core::scrub::Unscrubbed;
use probehost_core::size::MIB;
use probehost_core::words;
use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::table::{Identity, MARK};
use super::{KillOnDrop, pid};
use crate::platform::environment::Environment;
use crate::platform::random;

const MAX_LINE: usize = 8 * MIB;
/// For it to end by itself once its input has.
const GRACE: Duration = Duration::from_millis(500);

pub(crate) struct Dialogue {
    _group: KillOnDrop,
    child: Child,
    output: BufReader<ChildStdout>,
    complaints: JoinHandle<Unscrubbed>,
    mark: String,
}

impl Dialogue {
    pub(crate) fn start(
        arguments: &[String],
        folder: &Path,
        environment: &Environment,
    ) -> io::Result<Self> {
        let mark = random::name();
        let mut command = super::command(arguments, folder, environment);
        command.env(MARK, &mark).process_group(0);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (output, mut errors) =
            child.stdout.take().zip(child.stderr.take()).expect("both are piped");
        let complaints = tokio::spawn(async move {
            super::helper::read_start(&mut errors).await.unwrap_or_default()
        });
        Ok(Self {
            _group: KillOnDrop(pid(&child)),
            child,
            output: BufReader::new(output),
            complaints,
            mark,
        })
    }

    pub(crate) async fn say(&mut self, line: &str) -> io::Result<()> {
        self.child
            .stdin
            .as_mut()
            .ok_or(io::ErrorKind::BrokenPipe)?
            .write_all(format!("{line}\n").as_bytes())
            .await
    }

    pub(crate) async fn listen(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        match (&mut self.output).take(MAX_LINE as u64).read_until(b'\n', &mut line).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            MAX_LINE => Err(io::Error::other(format!(
                "it printed a line of over {}",
                words::size(MAX_LINE)
            ))),
            _ => Ok(line),
        }
    }

    /// Ends it, and gives the start of what it wrote to its standard error.
    pub(crate) async fn end(mut self) -> Unscrubbed {
        self.child.stdin = None;
        let _ = timeout(GRACE, self.child.wait()).await;
        self.kill_all();
        let _ = self.child.kill().await;
        timeout(GRACE, &mut self.complaints).await.ok().and_then(Result::ok).unwrap_or_default()
    }

    /// Its children may have left its process group, but they keep its mark.
    fn kill_all(&self) {
        Identity::marked(&self.mark).iter().for_each(|each| each.signal(Signal::KILL));
    }
}
