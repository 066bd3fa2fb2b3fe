//! A program that is meant to keep running, and that outlives whoever started it.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures_util::future::join_all;
use probehost_core::size::KIB;
use tokio::task::JoinHandle;

use super::table::{Identity, MARK};
use crate::platform::environment::Environment;
use crate::platform::files;
use crate::platform::input::Source;

const GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Daemon<'a> {
    pub(crate) command: &'a [String],
    pub(crate) folder: PathBuf,
    pub(crate) pid_file: Option<PathBuf>,
    /// Tells its processes from all others on the machine.
    pub(crate) mark: String,
    /// Those of the other programs that are kept running, which may have the same command.
    pub(crate) other_marks: Vec<String>,
}

impl Daemon<'_> {
    /// The running copy: the one that is `known`, or else one that can be shown to be this program.
    pub(crate) fn find(&self, known: Option<&Identity>) -> Option<Identity> {
        let alive = known.filter(|known| known.is_alive()).cloned();
        self.in_pid_file(known).or(alive).or_else(|| {
            let folder = Some(files::resolved(&self.folder));
            Identity::all().into_iter().find(|each| match each.has_mark(&self.mark) {
                true => self.is_our_copy(each, known),
                false => self.could_be(each) && each.folder() == folder,
            })
        })
    }

    /// Whether a process with our mark is the program itself, and not something that it started.
    fn is_our_copy(&self, marked: &Identity, known: Option<&Identity>) -> bool {
        match known {
            Some(dead) => marked.session != dead.session && marked.runs(self.command),
            None => marked.pid == marked.session || marked.runs(self.command),
        }
    }

    fn could_be(&self, stranger: &Identity) -> bool {
        let is_anothers = || {
            stranger.pid == stranger.session
                && self.other_marks.iter().any(|mark| stranger.has_mark(mark))
        };
        stranger.runs(self.command) && !is_anothers()
    }

    fn in_pid_file(&self, known: Option<&Identity>) -> Option<Identity> {
        let file = self.pid_file.as_ref()?;
        let text = Source::new("", files::read(file, KIB).ok()??);
        let named = Identity::of(text.text().split_whitespace().next()?.parse().ok()?)?;
        // One that started after the file was written has only been given the same id.
        let wrote_it = || {
            let file_age = file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
            let folder = named.folder()?;
            let is_here = folder == files::resolved(&self.folder) || folder.parent().is_none();
            Some(
                is_here
                    && file_age <= named.age() + Duration::from_secs(2)
                    && self.could_be(&named),
            )
        };
        (Some(&named) == known || named.has_mark(&self.mark) || wrote_it() == Some(true))
            .then_some(named)
    }

    /// Starts it in a session of its own. The handle gives its exit status, and need not be kept.
    pub(crate) fn start(
        &self,
        environment: &Environment,
        output: Option<File>,
    ) -> io::Result<(Option<Identity>, JoinHandle<io::Result<ExitStatus>>)> {
        let mut command = super::command(self.command, &self.folder, environment);
        let output = || {
            output.as_ref().and_then(|file| file.try_clone().ok()).map_or(Stdio::null(), Into::into)
        };
        command.env(MARK, &self.mark).stdin(Stdio::null()).stdout(output()).stderr(output());
        // SAFETY: setsid is one system call, which may be made between fork and exec.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        let mut child = command.spawn()?;
        let identity = super::pid(&child).and_then(|pid| Identity::of(pid.as_raw_pid()));
        Ok((identity, tokio::spawn(async move { child.wait().await })))
    }

    /// Ends a copy, if it is alive, all that it started, and whatever earlier copies left behind.
    pub(crate) async fn stop(&self, copy: Option<&Identity>) -> bool {
        let mut all = Identity::marked(&self.mark);
        if let Some(copy) = copy.filter(|copy| copy.is_alive()) {
            let unmarked = copy
                .descendants()
                .into_iter()
                .chain([copy.clone()])
                .filter(|each| !each.has_mark(&self.mark));
            all.extend(unmarked.filter(|each| {
                each == copy || !self.other_marks.iter().any(|mark| each.has_mark(mark))
            }));
        }
        // One may start another while it is being stopped.
        for _ in 0..3 {
            join_all(all.iter().map(|each| each.stop(GRACE))).await;
            all.retain(Identity::is_alive);
            all.extend(Identity::marked(&self.mark));
        }
        all.is_empty()
    }
}
