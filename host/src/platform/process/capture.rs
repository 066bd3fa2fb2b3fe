//! A program that is run for how it ends, with all that it prints kept as evidence.

use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;
use std::{fmt, io};

use probehost_core::words;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::time::timeout;

use super::helper::Helper;
use super::{KillOnDrop, pid};
use crate::platform::secrets::Secrets;

/// How long output is awaited after the program's end, from whatever it left running.
const LAST_WORDS: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    NotStarted(String),
}

/// What becomes of the processes that a program leaves running when it ends by itself.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Leftovers {
    Kill,
    Keep,
}

pub(crate) struct Capture {
    pub(crate) ending: Ending,
    /// Both streams in order, scrubbed. Past the limit, the middle is replaced by a line that says so.
    pub(crate) output: String,
    pub(crate) bytes_cut: u64,
}

#[derive(Default)]
struct Transcript {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: u64,
}

impl Helper<'_> {
    /// At the time limit, all that it started is killed.
    pub(crate) async fn capture(&self, leftovers: Leftovers, secrets: &Secrets) -> Capture {
        let mut transcript = Transcript::default();
        let ending = self.follow(&mut transcript, leftovers).await;
        let Transcript { mut head, mut tail, mut cut } = transcript;
        if cut > 0 {
            // Whole lines only, so that no part of a secret escapes being recognised.
            let head_end = head.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
            let tail_start =
                tail.iter().position(|&byte| byte == b'\n').map_or(tail.len(), |end| end + 1);
            cut += (head.drain(head_end..).count() + tail.drain(..tail_start).count()) as u64;
            head.extend(format!("[probehost: {cut} bytes were cut here]\n").bytes());
        }
        head.extend(tail);
        let ending = ending.unwrap_or_else(|error| Ending::NotStarted(error.to_string()));
        Capture { ending, output: secrets.scrub(head.as_slice()), bytes_cut: cut }
    }

    async fn follow(
        &self,
        transcript: &mut Transcript,
        leftovers: Leftovers,
    ) -> io::Result<Ending> {
        if !self.folder.is_dir() {
            return Err(io::Error::other(format!("there is no folder {}", self.folder.display())));
        }
        let (reader, writer) = io::pipe()?;
        let mut child = self
            .command()
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        let mut group = KillOnDrop(pid(&child));
        let (mut stdin, mut reader) = (
            child.stdin.take().expect("it is piped"),
            pipe::Receiver::from_owned_fd(reader.into())?,
        );
        let mut read = std::pin::pin!(async {
            let mut piece = vec![0; 16 * 1024];
            while let Ok(length @ 1..) = reader.read(&mut piece).await {
                transcript.add(&piece[..length], self.output_limit / 2);
            }
        });
        let mut end = std::pin::pin!(timeout(self.time_limit, async {
            let _ = stdin.write_all(self.input).await;
            drop(stdin);
            child.wait().await
        }));
        let (status, all_read) = tokio::select! {
            status = &mut end => (status, false),
            () = &mut read => (end.await, true),
        };
        if status.is_ok() && leftovers == Leftovers::Keep {
            group.0 = None;
        }
        drop(group);
        if !all_read {
            let _ = timeout(LAST_WORDS, read).await;
        }
        let Ok(status) = status else { return Ok(Ending::TimedOut) };
        let status = status?;
        Ok(status
            .code()
            .map_or_else(|| Ending::Signalled(status.signal().unwrap_or(0)), Ending::Exited))
    }
}

impl Transcript {
    fn add(&mut self, piece: &[u8], half: usize) {
        let (start, rest) = piece.split_at(piece.len().min(half - self.head.len()));
        self.head.extend(start);
        self.tail.extend(rest);
        self.cut += self.tail.drain(..self.tail.len().saturating_sub(half)).len() as u64;
    }
}

impl Capture {
    /// How it ended, with the last line that it printed. It reads on from "it".
    pub(crate) fn account(&self) -> String {
        let last = self.output.lines().rfind(|line| !line.trim().is_empty());
        let said = last.map(|line| format!(": {line}")).unwrap_or_default();
        words::line(&format!("{}{said}", self.ending), 300)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "ended with exit status {status}"),
            Self::Signalled(signal) => write!(f, "was ended by signal {signal}"),
            Self::TimedOut => write!(f, "did not finish in time"),
            Self::NotStarted(why) => write!(f, "could not be started: {why}"),
        }
    }
}
