//! Linux's table of processes, read so that one is never taken for another.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use procfs::process::Process;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open};
use serde::{Deserialize, Serialize};
use tokio::io::unix::AsyncFd;
use tokio::time::{sleep, timeout};

/// The variable by which the processes that we started, and their children, are known.
pub(crate) const MARK: &str = "PROBEHOST_PROCESS";

/// One process for all time. Its id alone may be given to another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) pid: i32,
    pub(super) session: i32,
    /// In ticks since the machine started, which no change of the clock moves.
    started: u64,
    boot: String,
}

impl Identity {
    /// The process that has this id now. A zombie is none.
    pub(crate) fn of(pid: i32) -> Option<Self> {
        Self::from_process(&Process::new(pid).ok()?)
    }

    fn from_process(process: &Process) -> Option<Self> {
        let stat = process.stat().ok().filter(|stat| !matches!(stat.state, 'Z' | 'X'))?;
        let boot = procfs::sys::kernel::random::boot_id().unwrap_or_default().trim().into();
        Some(Self { pid: stat.pid, session: stat.session, started: stat.starttime, boot })
    }

    /// This user's other processes, oldest first.
    pub(super) fn all() -> Vec<Self> {
        let (user, own) = (rustix::process::geteuid().as_raw(), std::process::id() as i32);
        let processes = procfs::process::all_processes().into_iter().flatten().flatten();
        let mine =
            processes.filter(|each| each.pid != own && each.uid().is_ok_and(|uid| uid == user));
        let mut all: Vec<_> = mine.filter_map(|each| Self::from_process(&each)).collect();
        all.sort_by_key(|each| (each.started, each.pid));
        all
    }

    /// Those that were started with this mark, and those that they started.
    pub(crate) fn marked(mark: &str) -> Vec<Self> {
        Self::all().into_iter().filter(|each| each.has_mark(mark)).collect()
    }

    /// The process with this id, if it is a child of ours.
    pub(super) fn of_child(pid: i32) -> Option<Self> {
        Self::of(pid).filter(|_| parent(pid) == Some(std::process::id() as i32))
    }

    /// All that it has started and that have not been orphaned, in whatever group or session.
    pub(super) fn descendants(&self) -> Vec<Self> {
        let (mut all, mut family) = (Self::all(), vec![self.pid]);
        all.retain(|each| {
            let belongs = parent(each.pid).is_some_and(|parent| family.contains(&parent));
            family.extend(belongs.then_some(each.pid));
            belongs
        });
        all
    }

    pub(crate) fn is_alive(&self) -> bool {
        Self::of(self.pid).is_some_and(|now| (now.started, &now.boot) == (self.started, &self.boot))
    }

    pub(crate) fn age(&self) -> Duration {
        let since_boot = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
        let started =
            Duration::from_secs_f64(self.started as f64 / procfs::ticks_per_second() as f64);
        Duration::try_from(since_boot).unwrap_or_default().saturating_sub(started)
    }

    pub(super) fn has_mark(&self, mark: &str) -> bool {
        let variables = Process::new(self.pid).and_then(|process| process.environ());
        variables.is_ok_and(|all| all.get(OsStr::new(MARK)).is_some_and(|own| own == mark))
    }

    /// Whether it was started as `command`, perhaps by the interpreter that a script names.
    pub(super) fn runs(&self, command: &[String]) -> bool {
        let Some((program, arguments)) = command.split_first() else { return false };
        let actual =
            Process::new(self.pid).and_then(|process| process.cmdline()).unwrap_or_default();
        // procfs leaves out empty arguments.
        let arguments = Vec::from_iter(arguments.iter().filter(|word| !word.is_empty()).cloned());
        let start = actual.strip_suffix(&arguments[..]).unwrap_or_default();
        let named = |word: &String| Path::new(word).file_name() == Path::new(program).file_name();
        // An editor or a pager that has the script open has the same last word.
        let interprets = |first: &String| {
            Path::new(first).file_name().is_some_and(|name| {
                [
                    "sh", "bash", "dash", "zsh", "python", "node", "ruby", "perl", "php", "deno",
                    "bun",
                ]
                .iter()
                .any(|known| name.to_string_lossy().starts_with(known))
            })
        };
        match start {
            [only] => named(only),
            [first, .., last] => start.len() <= 3 && interprets(first) && named(last),
            [] => false,
        }
    }

    pub(super) fn folder(&self) -> Option<PathBuf> {
        Process::new(self.pid).ok()?.cwd().ok()
    }

    pub(super) fn signal(&self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid)
            && self.is_alive()
        {
            let _ = kill_process(pid, signal);
        }
    }

    /// Asks it to end, and after `grace` kills it.
    pub(crate) async fn stop(&self, grace: Duration) {
        self.signal(Signal::TERM);
        self.signal(Signal::CONT);
        if timeout(grace, self.ended()).await.is_err() {
            self.signal(Signal::KILL);
            let _ = timeout(grace, self.ended()).await;
        }
    }

    /// Returns as soon as it has ended, whoever's child it is.
    pub(crate) async fn ended(&self) {
        // SAFETY: the handle is owned, so it stays open and the same for as long as it is registered.
        let register = |handle| unsafe { AsyncFd::register(handle) }.ok();
        let handle =
            Pid::from_raw(self.pid).and_then(|pid| pidfd_open(pid, PidfdFlags::NONBLOCK).ok());
        if let Some(handle) = handle.filter(|_| self.is_alive()).and_then(register) {
            let _ = handle.readable().await;
        }
        // Kernels before 5.10, and some sandboxes, have no such handle.
        while self.is_alive() {
            sleep(Duration::from_millis(200)).await;
        }
    }
}

fn parent(pid: i32) -> Option<i32> {
    Some(Process::new(pid).ok()?.stat().ok()?.ppid)
}

/// Whether this process was started with SIGHUP ignored, as `nohup` does.
pub(crate) fn ignores_hangup() -> bool {
    let stat = Process::myself().and_then(|process| process.stat());
    stat.is_ok_and(|stat| stat.sigignore & 1 == 1)
}
