//! The watchdog: keeps one copy of each process running. After three failures it tries only every six hours.
//!
//! It keeps a file and a lock for each process, apart from the cycle's, so that `serve`, `run` and
//! `system restart` take turns at a process without waiting for one another's cycles.
//!
//! Its one error is a shortage of open files, in which a live process would look dead.

mod policy;
mod process;

use std::fs::File;
use std::io;
use std::process::ExitStatus;
use std::time::{Duration, SystemTime};

use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

pub(crate) use self::policy::{MOST_ATTEMPTS, Patience, Ward};
use self::policy::{Step, TRIAL_EVERY};
pub(crate) use self::process::Process;
use super::vault::Vault;
use crate::audit::report::{ESCALATED, RECOVERED, RESOLVED};
use crate::audit::{Log, Record, Severity};
use crate::files::{self, Keep};
use crate::process::{Daemon, Identity};
use crate::subject::{Kind, SubjectId};
use crate::tenant::Tenant;
use crate::time::Clock;
use crate::{names, words};

const LOOK_AGAIN: Duration = Duration::from_millis(100);

pub(crate) struct Watchdog<'a> {
    pub(crate) tenant: &'a Tenant,
    pub(crate) process: &'a Process,
    pub(crate) patience: &'a Patience,
    pub(crate) clock: Clock,
}

/// How a process stands.
pub(crate) struct Standing {
    pub(crate) ward: Ward,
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
        if standing.ward.is_outdated && standing.running.is_ok() {
            standing.running = self.attempt(&mut standing.ward).await;
            // That was no failure of its own.
            standing.ward.attempts = usize::from(standing.running.is_err());
        }
        while let Err(why) = &standing.running {
            let (ward, now) = (&mut standing.ward, self.clock.now());
            if ward.down_since.is_none() && ward.has_run && !ward.escalated {
                self.note(Record::began(format!("{} is down: {why}.", self.process.name), now));
            }
            if ward.down_since.is_none() {
                ward.trouble.clone_from(why);
            }
            match ward.seen_down(self.patience, now) {
                Step::Leave => break,
                Step::Escalate => {
                    self.escalate(ward);
                    break;
                }
                Step::Start { after } => {
                    self.save(ward);
                    sleep(after).await;
                    // Something else may have started it meanwhile, or it may have come round.
                    standing = self.examine(standing.ward).await?;
                    if standing.running.is_err() {
                        standing.running = self.attempt(&mut standing.ward).await;
                    }
                }
            }
        }
        let by_us = standing.ward.started_at != before.started_at;
        self.conclude(&mut standing, by_us);
        if standing.ward != before {
            self.save(&standing.ward);
        }
        Ok(standing)
    }

    /// Stops any copy and starts another, once. With `afresh`, earlier failures are forgotten.
    pub(crate) async fn restart(&self, afresh: bool) -> Result<Identity, String> {
        let _turn = self.take_turn().await.map_err(|error| error.to_string())?;
        let mut ward = self.look().await.map_err(|error| error.to_string())?.ward;
        let attempts = if afresh { 0 } else { ward.attempts };
        ward.on_trial &= !afresh;
        let running = self.attempt(&mut ward).await;
        ward.attempts = attempts;
        let mut standing = Standing { ward, running };
        self.conclude(&mut standing, false);
        standing.ward.escalated &= !afresh;
        self.save(&standing.ward);
        standing.running
    }

    /// Differs once anyone has changed what is remembered of it.
    pub(crate) fn stamp(&self) -> Option<(SystemTime, u64)> {
        self.tenant.home.state.stamp(self.folder() + "/state.json")
    }

    async fn examine(&self, mut ward: Ward) -> io::Result<Standing> {
        files::some_to_spare()?;
        let running = self.working_copy(&mut ward).await;
        if running.is_err() {
            files::some_to_spare()?;
        }
        Ok(Standing { ward, running })
    }

    async fn working_copy(&self, ward: &mut Ward) -> Result<Identity, String> {
        let copy = self.daemon().find(ward.identity.as_ref()).ok_or("it is not running")?;
        let hung = self.process.hung(self.tenant, copy.age(), self.patience.verify).await;
        // One that never showed that it works is not taken at its word for being young.
        let unproven = match ward.down_since.is_some() && ward.identity.as_ref() == Some(&copy) {
            true => {
                self.process
                    .unproven(self.tenant, SystemTime::now() - copy.age(), self.patience.verify)
                    .await
            }
            false => None,
        };
        ward.identity = Some(copy.clone());
        hung.or(unproven).map_or(Ok(copy), Err)
    }

    async fn attempt(&self, ward: &mut Ward) -> Result<Identity, String> {
        ward.attempted(self.clock.now());
        let outcome = self.replace(ward).await;
        let (name, number) = (&self.process.name, ward.attempts);
        let said = match &outcome {
            Ok(copy) => format!("{name} was started, as process {}.", copy.pid),
            Err(why) => format!("{name} did not come up: {why}."),
        };
        let record = Record::new(
            Log::Actions,
            if ward.has_run || number > 1 { "restart" } else { "start" },
            said,
            self.clock.now(),
        );
        self.note(record.with("attempt", number).with("succeeded", outcome.is_ok()));
        outcome.inspect_err(|why| ward.trouble.clone_from(why))
    }

    async fn replace(&self, ward: &mut Ward) -> Result<Identity, String> {
        let (daemon, tenant) = (self.daemon(), self.tenant);
        if !daemon.stop(ward.identity.as_ref()).await {
            return Err("its old copy could not be stopped".into());
        }
        let variables = self
            .process
            .variables
            .iter()
            .map(|(name, value)| Ok((name, tenant.secrets.expand(value)?)));
        let environment =
            tenant.home.environment.with(variables.collect::<Result<Vec<_>, String>>()?);
        // Saved first, so that a crash of our own neither loses the count nor hides the new copy.
        ward.identity = None;
        self.save(ward);
        let (started, began) = (SystemTime::now(), Instant::now());
        let output = Vault::of(tenant).output_of(&self.process.name).ok();
        let (identity, mut exit) = daemon
            .start(&environment, output)
            .map_err(|error| format!("it could not be started ({error})"))?;
        ward.identity = identity;
        self.save(ward);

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
                .patience
                .verify
                .max(self.patience.settle + LOOK_AGAIN)
                .saturating_sub(began.elapsed());
            let why = match daemon.find(ward.identity.as_ref()) {
                Some(_) if began.elapsed() < self.patience.settle => continue,
                Some(copy) => {
                    ward.identity = Some(copy.clone());
                    match self.process.unproven(tenant, started, left.max(LOOK_AGAIN)).await {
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
        let (audit, subject, clock) = (Vault::of(self.tenant).audit(), self.subject(), self.clock);
        tokio::spawn(async move {
            let said = format!("{} ended, with {}.", subject.local(), exit.await.ok()?.ok()?);
            audit.write(&Record::new(Log::System, "exit", said, clock.now()).about(&subject)).ok()
        });
    }

    fn conclude(&self, Standing { ward, running }: &mut Standing, by_us: bool) {
        let (Ok(_), now) = (running, self.clock.now()) else { return };
        let down_since = ward.down_since.or(ward.started_at.filter(|_| ward.on_trial));
        let was_incident = ward.has_run || ward.escalated;
        ward.seen_working(self.patience, now);
        if let Some(since) = down_since.filter(|_| was_incident && !ward.on_trial) {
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

    fn escalate(&self, ward: &Ward) {
        let (name, now) = (&self.process.name, self.clock.now());
        let (what, remedy) = (given_up(ward), self.remedy());
        // Saved first, so that a crash here cannot write the file twice.
        self.save(ward);
        Vault::of(self.tenant).escalate(
            name,
            &format!("{name} could not be restarted"),
            &what,
            &remedy,
            now,
        );
        if !ward.has_run {
            let since = ward.down_since.unwrap_or(now);
            self.note(Record::began(format!("{name} has never come up."), since));
        }
        self.note(
            Record::new(Log::Errors, ESCALATED, format!("{name}: {what}"), now)
                .graded(Severity::Critical),
        );
    }

    pub(crate) fn remedy(&self) -> String {
        let restart = self
            .tenant
            .command(&format!("system restart {}", words::shell_word(&self.process.name)));
        let output = Vault::of(self.tenant).output_path(&self.process.name);
        format!(
            "Its output is in {}. Once the cause is put right, run `{restart}`.",
            output.display()
        )
    }

    fn daemon(&self) -> Daemon<'_> {
        let (root, Process { name, command, pid_file, folder, .. }) =
            (&self.tenant.root, self.process);
        let place = files::resolved(root.folder());
        let mark = |name: &String| names::fingerprint(format!("{}\n{name}", place.display()));
        let all = self.tenant.settings.system.iter().flat_map(|system| &system.processes);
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
        let lock = files::wait_for_lock(&self.tenant.home.state.path(self.folder())).await;
        files::unless_damaged(lock.map(Some))
    }

    fn folder(&self) -> String {
        format!("processes/{}", names::for_file(&self.process.name))
    }

    fn load(&self) -> io::Result<Ward> {
        let ward: Ward =
            self.tenant.home.state.read_json(self.folder() + "/state.json")?.unwrap_or_default();
        let Process { command, folder, variables, .. } = self.process;
        let recipe =
            names::fingerprint(serde_json::json!([command, folder, variables]).to_string());
        Ok(match recipe == ward.recipe {
            true => ward,
            false => {
                let is_outdated = !ward.recipe.is_empty();
                Ward { recipe, is_outdated, attempts: 0, escalated: false, on_trial: false, ..ward }
            }
        })
    }

    fn save(&self, ward: &Ward) {
        if let Err(error) =
            self.tenant.home.state.write_json(self.folder() + "/state.json", Keep::Flushed, ward)
        {
            tracing::warn!(
                "the watchdog's count for {} could not be saved: {error}",
                self.process.name
            );
        }
    }

    fn note(&self, record: Record) {
        self.tenant.audit(|| record.about(&self.subject()));
    }
}

pub(super) fn given_up(ward: &Ward) -> String {
    format!(
        "It was {} {MOST_ATTEMPTS} times and did not stay up, so it is now tried only every {}. The latest trouble: {}.",
        if ward.has_run { "restarted" } else { "started" },
        words::span(TRIAL_EVERY),
        ward.trouble
    )
}
