//! The watchdog: keeps one copy of each process running. After three failures it tries only every six hours.
//!
//! It keeps a file and a lock for each process, apart from the cycle's, so that `serve`, `run` and
//! `system restart` take turns at a process without waiting for one another's cycles.
//!
//! Its one error is a shortage of open files, in which a live process would look dead.

mod process;

use std::fs::File;
use std::io;
use std::process::ExitStatus;
use std::time::{Duration, SystemTime};

use probehost_core::subject::{Kind, SubjectId};
use probehost_core::system::{MOST_ATTEMPTS, Step, TRIAL_EVERY};
use probehost_core::{names, words};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

pub(crate) use self::process::Process;
use super::settings::SystemSettings;
use super::vault::Vault;
use crate::platform::audit::report::{ESCALATED, RECOVERED, RESOLVED};
use crate::platform::audit::{Log, Record, Severity};
use crate::platform::clock::Clock;
use crate::platform::files::Keep;
use crate::platform::process::{Daemon, Identity};
use crate::platform::{Context, files};

type Supervision = probehost_core::system::Supervision<Identity>;

const LOOK_AGAIN: Duration = Duration::from_millis(100);

pub(crate) struct Watchdog<'a> {
    pub(crate) context: &'a Context,
    pub(crate) process: &'a Process,
    pub(crate) settings: &'a SystemSettings,
    pub(crate) clock: Clock,
}

/// How a process stands.
pub(crate) struct Standing {
    pub(crate) memory: Supervision,
    /// The copy that works, or why there is none.
    pub(crate) running: Result<Identity, String>,
}

impl Watchdog<'_> {
    pub(crate) fn subject(&self) -> SubjectId {
        SubjectId::new(Kind::Process, &self.process.name)
    }

    /// Changes nothing.
    pub(crate) async fn look(&self) -> io::Result<Standing> {
        self.examine(self.load()?).await
    }

    /// Returns once it works, or has been given up on.
    pub(crate) async fn tend(&self) -> io::Result<Standing> {
        let _turn = self.take_turn().await?;
        let before = self.load()?;
        let mut standing = self.examine(before.clone()).await?;
        if standing.memory.is_outdated && standing.running.is_ok() {
            standing.running = self.attempt(&mut standing.memory).await;
            // That was no failure of its own.
            standing.memory.attempts = usize::from(standing.running.is_err());
        }
        while let Err(why) = &standing.running {
            let (memory, now) = (&mut standing.memory, self.clock.now());
            if memory.down_since.is_none() && memory.has_run && !memory.escalated {
                self.note(Record::began(format!("{} is down: {why}.", self.process.name), now));
            }
            if memory.down_since.is_none() {
                memory.trouble.clone_from(why);
            }
            match memory.seen_down(&self.settings.restarts, now) {
                Step::Leave => break,
                Step::Escalate => {
                    self.escalate(memory);
                    break;
                }
                Step::Start { after } => {
                    self.save(memory);
                    sleep(after).await;
                    // Something else may have started it meanwhile, or it may have come round.
                    standing = self.examine(standing.memory).await?;
                    if standing.running.is_err() {
                        standing.running = self.attempt(&mut standing.memory).await;
                    }
                }
            }
        }
        let by_us = standing.memory.started_at != before.started_at;
        self.conclude(&mut standing, by_us);
        if standing.memory != before {
            self.save(&standing.memory);
        }
        Ok(standing)
    }

    /// Stops any copy and starts another, once. With `afresh`, earlier failures are forgotten.
    pub(crate) async fn restart(&self, afresh: bool) -> Result<Identity, String> {
        let _turn = self.take_turn().await.map_err(|error| error.to_string())?;
        let mut memory = self.look().await.map_err(|error| error.to_string())?.memory;
        let attempts = if afresh { 0 } else { memory.attempts };
        if afresh {
            memory.on_trial = false;
        }
        let running = self.attempt(&mut memory).await;
        memory.attempts = attempts;
        let mut standing = Standing { memory, running };
        self.conclude(&mut standing, false);
        if afresh {
            standing.memory.escalated = false;
        }
        self.save(&standing.memory);
        standing.running
    }

    /// Differs once anyone has changed what is remembered of it.
    pub(crate) fn stamp(&self) -> Option<(SystemTime, u64)> {
        self.context.home.state.stamp(self.state_file())
    }

    async fn examine(&self, mut memory: Supervision) -> io::Result<Standing> {
        files::some_to_spare()?;
        let running = self.working_copy(&mut memory).await;
        if running.is_err() {
            files::some_to_spare()?;
        }
        Ok(Standing { memory, running })
    }

    async fn working_copy(&self, memory: &mut Supervision) -> Result<Identity, String> {
        let copy = self.daemon().find(memory.identity.as_ref()).ok_or("it is not running")?;
        let hung = self.process.hung(self.context, copy.age(), self.settings.restarts.verify).await;
        // One that never showed that it works is not taken at its word for being young.
        let mut unproven = None;
        if memory.down_since.is_some() && memory.identity.as_ref() == Some(&copy) {
            let (started, within) = (SystemTime::now() - copy.age(), self.settings.restarts.verify);
            unproven = self.process.unproven(self.context, started, within).await;
        }
        memory.identity = Some(copy.clone());
        hung.or(unproven).map_or(Ok(copy), Err)
    }

    async fn attempt(&self, memory: &mut Supervision) -> Result<Identity, String> {
        memory.attempted(self.clock.now());
        let outcome = self.replace(memory).await;
        let (name, number) = (&self.process.name, memory.attempts);
        let said = match &outcome {
            Ok(copy) => format!("{name} was started, as process {}.", copy.pid),
            Err(why) => format!("{name} did not come up: {why}."),
        };
        let record = Record::new(
            Log::Actions,
            if memory.has_run || number > 1 { "restart" } else { "start" },
            said,
            self.clock.now(),
        );
        self.note(record.with("attempt", number).with("succeeded", outcome.is_ok()));
        outcome.inspect_err(|why| memory.trouble.clone_from(why))
    }

    async fn replace(&self, memory: &mut Supervision) -> Result<Identity, String> {
        let (daemon, context) = (self.daemon(), self.context);
        if !daemon.stop(memory.identity.as_ref()).await {
            return Err("its old copy could not be stopped".into());
        }
        let variables = self
            .process
            .variables
            .iter()
            .map(|(name, value)| Ok((name, context.secrets.expand(value)?)));
        let environment =
            context.home.environment.with(variables.collect::<Result<Vec<_>, String>>()?);
        // Saved first, so that a crash of our own neither loses the count nor hides the new copy.
        memory.identity = None;
        self.save(memory);
        let (started, began) = (SystemTime::now(), Instant::now());
        let output = self.vault().output_of(&self.process.name).ok();
        let (identity, mut exit) = daemon
            .start(&environment, output)
            .map_err(|error| format!("it could not be started ({error})"))?;
        memory.identity = identity;
        self.save(memory);

        let mut has_forked = false;
        loop {
            tokio::select! {
                status = &mut exit, if !has_forked => match status.map_err(io::Error::other).flatten() {
                    // A program with a pid file may leave the work to a child of its own.
                    Ok(status) if status.success() && daemon.pid_file.is_some() => has_forked = true,
                    Ok(status) if status.success() && !Identity::marked(&daemon.mark).is_empty() => {
                        return Err("it went into the background, which needs a pid_file in its entry".into());
                    }
                    Ok(status) => return Err(format!("it ended at once, with {status}")),
                    Err(error) => return Err(format!("it could not be followed ({error})")),
                },
                () = sleep(LOOK_AGAIN) => {}
            }
            let left = self
                .settings
                .restarts
                .verify
                .max(self.settings.restarts.settle + LOOK_AGAIN)
                .saturating_sub(began.elapsed());
            let why = match daemon.find(memory.identity.as_ref()) {
                Some(_) if began.elapsed() < self.settings.restarts.settle => continue,
                Some(copy) => {
                    memory.identity = Some(copy.clone());
                    match self.process.unproven(context, started, left.max(LOOK_AGAIN)).await {
                        None if copy.is_alive() => {
                            if !has_forked {
                                self.note_end(exit);
                            }
                            return Ok(copy);
                        }
                        why => why.unwrap_or("it ended at once".into()),
                    }
                }
                None => "its pid file names no running copy".into(),
            };
            if left.is_zero() {
                return Err(why);
            }
        }
    }

    /// Only its parent learns how it ends, so this is recorded only if we are still running then.
    fn note_end(&self, exit: JoinHandle<io::Result<ExitStatus>>) {
        let (audit, subject, clock) = (self.vault().audit(), self.subject(), self.clock);
        tokio::spawn(async move {
            let said = format!("{} ended, with {}.", subject.local(), exit.await.ok()?.ok()?);
            audit.write(&Record::new(Log::System, "exit", said, clock.now()).about(&subject)).ok()
        });
    }

    fn conclude(&self, Standing { memory, running }: &mut Standing, by_us: bool) {
        if running.is_err() {
            return;
        }
        let now = self.clock.now();
        let down_since = memory.down_since.or(memory.started_at.filter(|_| memory.on_trial));
        let was_incident = memory.has_run || memory.escalated;
        memory.seen_working(&self.settings.restarts, now);
        if let Some(since) = down_since.filter(|_| was_incident && !memory.on_trial) {
            let said = format!(
                "{} is running again, after {}.",
                self.process.name,
                words::span(now - since)
            );
            self.note(Record::new(
                Log::Errors,
                if by_us { RECOVERED } else { RESOLVED },
                said,
                now,
            ));
        }
    }

    fn escalate(&self, memory: &Supervision) {
        let (name, now) = (&self.process.name, self.clock.now());
        let (what, remedy) = (given_up(memory), self.remedy());
        // Saved first, so that a crash here cannot write the file twice.
        self.save(memory);
        self.vault().escalate(name, &format!("{name} could not be restarted"), &what, &remedy, now);
        if !memory.has_run {
            let since = memory.down_since.unwrap_or(now);
            self.note(Record::began(format!("{name} has never come up."), since));
        }
        self.note(
            Record::new(Log::Errors, ESCALATED, format!("{name}: {what}"), now)
                .graded(Severity::Critical),
        );
    }

    pub(crate) fn remedy(&self) -> String {
        let restart = self
            .context
            .command(&format!("system restart {}", words::shell_word(&self.process.name)));
        let output = self.vault().output_path(&self.process.name);
        format!(
            "Its output is in {}. Once the cause is put right, run `{restart}`.",
            output.display()
        )
    }

    fn vault(&self) -> Vault {
        Vault::new(&self.context.root, self.settings)
    }

    fn daemon(&self) -> Daemon<'_> {
        let (root, Process { name, command, pid_file, folder, .. }) =
            (&self.context.root, self.process);
        let place = files::resolved(root.folder());
        let mark = |name: &String| names::fingerprint(format!("{}\n{name}", place.display()));
        let all = self.settings.processes.iter();
        Daemon {
            command,
            folder: root.locate(folder),
            pid_file: pid_file.as_ref().map(|file| root.locate(file)),
            mark: mark(name),
            other_marks: all
                .filter(|other| other.name != *name)
                .map(|other| mark(&other.name))
                .collect(),
        }
    }

    /// Without a folder to lock, the marks on its processes still keep a second copy from starting.
    async fn take_turn(&self) -> io::Result<Option<File>> {
        let lock = files::wait_for_lock(&self.context.home.state.path(self.folder())).await;
        files::unless_damaged(lock.map(Some))
    }

    fn folder(&self) -> String {
        format!("processes/{}", names::for_file(&self.process.name))
    }

    fn state_file(&self) -> String {
        self.folder() + "/state.json"
    }

    fn load(&self) -> io::Result<Supervision> {
        let memory: Supervision =
            self.context.home.state.read_json(self.state_file())?.unwrap_or_default();
        let Process { command, folder, variables, .. } = self.process;
        let recipe =
            names::fingerprint(serde_json::json!([command, folder, variables]).to_string());
        if recipe == memory.recipe {
            return Ok(memory);
        }
        let is_outdated = !memory.recipe.is_empty();
        Ok(Supervision {
            recipe,
            is_outdated,
            attempts: 0,
            escalated: false,
            on_trial: false,
            ..memory
        })
    }

    fn save(&self, memory: &Supervision) {
        if let Err(error) =
            self.context.home.state.write_json(self.state_file(), Keep::Flushed, memory)
        {
            tracing::warn!(
                "the watchdog's count for {} could not be saved: {error}",
                self.process.name
            );
        }
    }

    fn note(&self, record: Record) {
        self.context.audit(|| record.about(&self.subject()));
    }
}

pub(super) fn given_up(memory: &Supervision) -> String {
    format!(
        "It was {} {MOST_ATTEMPTS} times and did not stay up, so it is now tried only every {}. The latest trouble: {}.",
        if memory.has_run { "restarted" } else { "started" },
        words::span(TRIAL_EVERY),
        memory.trouble
    )
}
