//! Keeping the end of what a job prints, while all of it goes where it would have gone.
//!
//! A terminal is left alone. So is a file, which is read back afterwards, so that the job itself
//! learns if it cannot be written. Only a pipe, a socket or `/dev/null` gets a pipe in front of it.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io::{self, PipeReader, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use probehost_core::program::HOST;
use probehost_core::routines::OUTPUT_KEPT;
use probehost_core::scrub::Unscrubbed;
use probehost_core::size::KIB;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::platform::locked;

/// The first argument that makes this program copy its input to its output.
pub(crate) const RELAY_COMMAND: &str = "__relay";
/// More than is kept, so that scrubbing sees where a secret at the cut begins.
const READ: usize = 2 * OUTPUT_KEPT;

type Tail = Arc<Mutex<VecDeque<u8>>>;

pub(super) struct Tee {
    stdout: Tap,
    /// `None` where it goes to the same place, and so shares that tap and keeps its order.
    stderr: Option<Tap>,
    tail: Tail,
}

enum Tap {
    Untouched,
    /// With its size before the job began.
    File(File, u64),
    Pipe {
        for_job: PipeWriter,
        job_is_running: PipeWriter,
        pump: mpsc::Receiver<()>,
    },
}

impl Tee {
    pub(super) fn new() -> Self {
        let tail = Tail::default();
        let [stdout, stderr] = [io::stdout().as_fd(), io::stderr().as_fd()].map(examine);
        let identity = |stream: &Option<(File, Metadata)>| {
            stream.as_ref().map(|(_, about)| (about.dev(), about.ino()))
        };
        let is_shared = identity(&stdout) == identity(&stderr);
        let tap = |stream: Option<_>| {
            stream.and_then(|stream| Tap::new(stream, &tail).ok()).unwrap_or(Tap::Untouched)
        };
        Self { stdout: tap(stdout), stderr: (!is_shared).then(|| tap(stderr)), tail }
    }

    /// The job's stdout and stderr.
    pub(super) fn streams(&self) -> [Stdio; 2] {
        [&self.stdout, self.stderr.as_ref().unwrap_or(&self.stdout)].map(|tap| match tap {
            Tap::Pipe { for_job, .. } => for_job.try_clone().map_or(Stdio::inherit(), Stdio::from),
            Tap::Untouched | Tap::File(..) => Stdio::inherit(),
        })
    }

    /// For when the job has ended. Passes on the rest, and gives the end of it all.
    pub(super) fn finish(self, is_hurried: bool) -> Option<Unscrubbed> {
        let before = self.stdout.finish(is_hurried);
        let after = self.stderr.map(|tap| tap.finish(is_hurried)).unwrap_or_default();
        let piped = std::mem::take(&mut *locked(&self.tail));
        let all = [before, piped.into(), after].concat();
        match all.len().checked_sub(READ) {
            Some(excess) => Some(Unscrubbed::cut_from_front(&all[excess..])),
            None => (!all.is_empty()).then(|| all.as_slice().into()),
        }
    }
}

fn examine(stream: BorrowedFd<'_>) -> Option<(File, Metadata)> {
    let file = File::from(stream.try_clone_to_owned().ok()?);
    let about = file.metadata().ok()?;
    Some((file, about))
}

impl Tap {
    fn new((target, about): (File, Metadata), tail: &Tail) -> io::Result<Self> {
        let kind = about.file_type();
        let is_null = kind.is_char_device() && about.rdev() == rustix::fs::makedev(1, 3);
        if kind.is_file() {
            return Ok(Self::File(target, about.len()));
        } else if !(kind.is_fifo() || kind.is_socket() || is_null) {
            return Ok(Self::Untouched);
        }
        let ((from_job, for_job), (job_has_ended, job_is_running)) = (io::pipe()?, io::pipe()?);
        let pump = Pump { from_job, target, tail: tail.clone() };
        let (is_pumping, has_pumped) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            pump.run(&job_has_ended);
            drop(is_pumping);
        })?;
        Ok(Self::Pipe { for_job, job_is_running, pump: has_pumped })
    }

    /// Gives the end of what a file has gained.
    fn finish(self, is_hurried: bool) -> Vec<u8> {
        match self {
            Self::Untouched => Vec::new(),
            Self::File(target, before) => read_back(&target, before).unwrap_or_default(),
            Self::Pipe { for_job, job_is_running, pump } => {
                drop((for_job, job_is_running));
                // Nothing is ever sent: the wait ends when the pump drops its end.
                let _ = pump.recv_timeout(if is_hurried {
                    Duration::from_secs(1)
                } else {
                    Duration::MAX
                });
                Vec::new()
            }
        }
    }
}

fn read_back(target: &File, before: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(format!("/proc/self/fd/{}", target.as_raw_fd()))?;
    let size = file.metadata()?.len();
    let start = if size < before { 0 } else { before };
    file.seek(SeekFrom::Start(start.max(size.saturating_sub(READ as u64))))?;
    let mut end = Vec::new();
    file.take(READ as u64).read_to_end(&mut end)?;
    Ok(end)
}

struct Pump {
    from_job: PipeReader,
    target: File,
    tail: Tail,
}

impl Pump {
    /// If the target is closed, so is the job's pipe, and the job learns of it as it would have.
    fn run(mut self, job_has_ended: &PipeReader) {
        loop {
            let mut waits =
                [&self.from_job, job_has_ended].map(|pipe| PollFd::new(pipe, PollFlags::IN));
            let _ = poll(&mut waits, None);
            let [has_output, has_ended] = waits.map(|wait| !wait.revents().is_empty());
            if has_ended {
                break;
            } else if has_output && self.pass_some().is_none() {
                return;
            }
        }
        let mut left = rustix::io::ioctl_fionread(&self.from_job).unwrap_or(0);
        while left > 0 {
            let Some(passed) = self.pass_some() else { return };
            left = left.saturating_sub(passed as u64);
        }
        let mut state = [PollFd::new(&self.from_job, PollFlags::IN)];
        let _ = poll(&mut state, Some(&Timespec::default()));
        if state[0].revents() != PollFlags::HUP {
            self.hand_over();
        }
    }

    /// `None` once either end has been closed.
    fn pass_some(&mut self) -> Option<usize> {
        let mut buffer = [0; 64 * KIB];
        let count = self.from_job.read(&mut buffer).ok().filter(|&count| count > 0)?;
        let mut tail = locked(&self.tail);
        tail.extend(&buffer[count.saturating_sub(READ)..count]);
        let excess = tail.len().saturating_sub(READ);
        tail.drain(..excess);
        drop(tail);
        write_all(&self.target, &buffer[..count]).ok().map(|()| count)
    }

    /// Something that the job left behind still has the pipe. Another process serves it from here on,
    /// and ends when it does.
    fn hand_over(self) {
        let mut relay = Command::new("/proc/self/exe");
        relay.arg0(HOST.as_str()).arg(RELAY_COMMAND).env_clear().current_dir("/").process_group(0);
        let _ = relay.stdin(self.from_job).stdout(self.target).stderr(Stdio::null()).spawn();
    }
}

/// Copies this process's input to its output.
pub(crate) fn relay() -> io::Result<()> {
    let from_job = io::stdin().as_fd().try_clone_to_owned()?.into();
    let target = io::stdout().as_fd().try_clone_to_owned()?.into();
    let mut pump = Pump { from_job, target, tail: Tail::default() };
    while pump.pass_some().is_some() {}
    Ok(())
}

/// Whoever else has the target may have made it non-blocking.
fn write_all(mut target: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match target.write(bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                ) =>
            {
                let _ = poll(&mut [PollFd::new(target, PollFlags::OUT)], None);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
