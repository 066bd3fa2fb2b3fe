//! One pass over the system: check each part, try the recoveries, score it, and publish the result.

use futures_util::future::join_all;
use probehost_core::alerts::{Gravity, Notice};
use probehost_core::check::{Check, Checked, Checks};
use probehost_core::state::State;
use probehost_core::subject::{Kind, Section, Status, SubjectId};
use probehost_core::system::{Band, Group, score};
use probehost_core::time::HOUR;
use probehost_core::words;

use super::settings::SystemSettings;
use super::vault::Vault;
use super::watchdog::{Process, Standing, Watchdog};
use super::{machine, mcp, watchdog};
use crate::platform::audit::report::CHECKED;
use crate::platform::audit::{Haste, Log, Record, Severity};
use crate::platform::clock::Clock;
use crate::platform::{Context, files};
use crate::watch::integrations::Checker;

pub(crate) struct Monitor<'a> {
    pub(crate) checker: &'a Checker,
    pub(crate) settings: &'a SystemSettings,
    pub(crate) clock: Clock,
    pub(crate) role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// It changes nothing, and reads no logs.
    Looks,
    /// It does all but restart processes, since `serve` has a task for each.
    Supervised,
    Alone,
}

#[derive(Default)]
pub(crate) struct Pass {
    pub(crate) checks: Vec<Checked>,
    /// While there are any, a check that is missing may only be one that could not be listed.
    pub(crate) failures: Vec<Notice>,
}

impl Pass {
    /// A trusted root with no settings at all still hears of its disk.
    pub(crate) fn while_off(context: &Context, checks_disk: bool, state: &mut State) -> Self {
        state.system.checked_at = None;
        state.system.score = None;
        let wanted = checks_disk && context.home.is_trusted();
        let checks = wanted.then(|| machine::disks(context, &SystemSettings::default()));
        Self { checks: checks.unwrap_or_default(), failures: Vec::new() }
    }
}

impl Monitor<'_> {
    pub(crate) async fn pass(&self, state: &mut State) -> Pass {
        let (before, state) = (state.checks_in(Section::System), &mut state.system);
        let (context, settings, vault) = (self.context(), self.settings, self.vault());
        let (access, logs) = match self.may_act() {
            true => (vault.try_access(), vault.try_logs()),
            false => (may_write_in(vault.path()), may_write_in(&vault.audit().folder(Log::System))),
        };
        let writing = [
            (Group::VaultAccess, writable("vault", "The vault", &vault, access)),
            (Group::LogWriting, writable("logs", "Log writing", &vault, logs)),
        ];
        // Room is made first, since a process may be down for the lack of it.
        let mut disks = machine::disks(context, settings);
        let disk_was_low = disks.iter().any(|disk| disk.check.status > Status::Unknown);
        if disk_was_low && self.may_delete() {
            machine::make_room(context, settings, self.clock.now());
            disks = machine::disks(context, settings);
        }
        let processes = join_all(settings.processes.iter().map(|process| self.process(process)));
        let (processes, network) =
            tokio::join!(processes, machine::network(context, &settings.network));
        let (servers, unreadable) = mcp::check_all(self.checker, &settings.mcp_servers).await;

        let groups =
            [(Group::Processes, processes), (Group::McpServers, servers), (Group::Disk, disks)];
        let scored = groups
            .into_iter()
            .flat_map(|(group, all)| all.into_iter().map(move |checked| (group, checked)));
        let scored: Vec<_> = scored.chain(writing).collect();
        let works = |checked: &Checked| f64::from(checked.check.status == Status::Healthy);
        let shares = scored
            .iter()
            .map(|(group, checked)| (*group, works(checked)))
            .chain(network.iter().map(|(_, share)| (Group::Network, *share)));
        let score = score(&Vec::from_iter(shares));
        let offline = network.as_ref().is_some_and(|(_, share)| *share == 0.0);

        let mut checks: Vec<_> = scored
            .into_iter()
            .map(|(_, checked)| checked)
            .chain(network.map(|(checked, _)| checked))
            .collect();
        self.record(&checks, &before, score);
        checks.extend(self.overall(&checks, &before, score, offline));
        checks.extend(self.handle_errors(&mut state.errors, offline, disk_was_low).await);
        (state.checked_at, state.score) = (Some(self.clock.now()), Some(score));

        let mistakes: Vec<_> =
            settings.mistakes.iter().chain(&unreadable).map(ToString::to_string).collect();
        let gravity = if unreadable.is_empty() { Gravity::Trouble } else { Gravity::UnreadList };
        let text =
            format!("Part of the system is not being watched. {}.", words::list(&mistakes, 3));
        let failure = (!mistakes.is_empty())
            .then(|| Notice { causes: mistakes.len(), ..Notice::new(gravity, "system", text) });
        Pass { checks, failures: failure.into_iter().collect() }
    }

    /// Writes the vault's files from the judged state, and keeps its logs in order.
    pub(crate) fn publish(&self, state: &mut State) -> Vec<String> {
        let (vault, now) = (self.vault(), self.clock.now());
        let mut outcomes = Vec::new();
        if self.may_act() {
            outcomes.push(vault.publish(&state.system_view(), now));
        }
        if self.may_delete() {
            if state.system.tidied_at.is_none_or(|last| !(last..last + HOUR).contains(&now)) {
                state.system.tidied_at = Some(now);
                outcomes.push(vault.audit().tidy(now, Haste::OnTime));
            }
            for process in &self.settings.processes {
                outcomes.push(vault.rotate_output(&process.name));
            }
        }
        let errors = outcomes.into_iter().filter_map(Result::err);
        errors
            .map(|error| {
                format!("{} could not be kept up to date: {error}.", vault.path().display())
            })
            .collect()
    }

    async fn process(&self, process: &Process) -> Checked {
        let watchdog = self.watchdog(process);
        let standing = match self.role {
            Role::Alone => watchdog.tend().await,
            Role::Looks | Role::Supervised => watchdog.look().await,
        };
        let checked = Checked::healthy(watchdog.subject(), &process.name);
        let Standing { memory, running } = match standing {
            Ok(standing) => standing,
            Err(error) => return checked.unknown(format!("It could not be looked at: {error}.")),
        };
        match running {
            // Its watchdog has yet to see it last.
            Ok(_) if memory.down_since.is_some() && self.role == Role::Supervised => {
                checked.unknown("It is starting.".into()).without_alert()
            }
            // Its alert stays open until it has lasted.
            Ok(copy) if memory.on_trial => {
                checked.noting(format!("process {}, on trial", copy.pid)).without_alert()
            }
            Ok(copy) => {
                let restarted = memory
                    .started_at
                    .filter(|_| memory.attempts > 0)
                    .map(|at| format!(", restarted at {}", at.readable()));
                checked.noting(format!("process {}{}", copy.pid, restarted.unwrap_or_default()))
            }
            Err(_) if memory.escalated => {
                checked.failing(Status::Broken, watchdog::given_up(&memory), &watchdog.remedy())
            }
            Err(why) => checked
                .failing(
                    Status::Degraded,
                    format!("It is to be restarted, because {why}."),
                    &watchdog.remedy(),
                )
                .without_alert(),
        }
    }

    /// A critical score is an alert of its own, unless an outage or a restart explains it.
    fn overall(
        &self,
        checks: &[Checked],
        before: &Checks,
        score: u8,
        offline: bool,
    ) -> Option<Checked> {
        let checked = Checked::healthy(score_subject(), "The system");
        let was_critical = before.contains_key(&checked.subject);
        if Band::of(score) > Band::Critical {
            return was_critical.then(|| checked.for_the_last_time());
        }
        if !was_critical && (offline || checks.iter().any(|checked| checked.verdict.is_none())) {
            return None;
        }
        let reason = format!(
            "Its health score is {score} of 100. Not working: {}.",
            words::list(&failing(checks, |checked| &checked.check.name), 10)
        );
        let remedy = format!("Run `{}`.", self.context().command("system status"));
        if !was_critical && self.may_act() {
            self.vault().escalate(
                "health",
                "The system's health is critical",
                &reason,
                &remedy,
                self.clock.now(),
            );
        }
        Some(checked.failing(Status::Broken, reason, &remedy).saying("is in a critical state"))
    }

    /// Logs the score, and each incident that began or ended. A process's are its watchdog's to log.
    fn record(&self, checks: &[Checked], before: &Checks, score: u8) {
        let now = self.clock.now();
        let is_down = |check: &Check| check.status > Status::Healthy;
        for Checked { subject, check, .. } in
            checks.iter().filter(|each| !each.subject.is(Kind::Process))
        {
            let reason = check.reason.as_deref().unwrap_or_default();
            let said = format!("{} {}. {reason}", check.name, check.status.in_words());
            match (before.get(subject).is_some_and(is_down), is_down(check)) {
                (false, true) => self.audit(Record::began(said, now).about(subject)),
                (true, false) => self.audit(Record::resolved(said, now).about(subject)),
                _ => {}
            }
        }
        for (subject, check) in before.iter().filter(|(_, check)| is_down(check)) {
            let comes_and_goes =
                subject.is(Kind::Error) || subject.is(Kind::Log) || *subject == score_subject();
            if !comes_and_goes && checks.iter().all(|checked| checked.subject != *subject) {
                let said = format!("{} is no longer watched.", check.name);
                self.audit(Record::resolved(said, now).about(subject));
            }
        }
        let (band, down) = (Band::of(score), failing(checks, |checked| &checked.subject));
        let said = format!("The health score is {score}, which is {band}.");
        let record = Record::new(Log::System, CHECKED, said, now).graded(severity(band));
        self.audit(record.with("score", score).with("down", down));
    }

    pub(super) fn watchdog<'a>(&'a self, process: &'a Process) -> Watchdog<'a> {
        Watchdog { context: self.context(), process, settings: self.settings, clock: self.clock }
    }

    pub(super) fn context(&self) -> &Context {
        &self.checker.context
    }

    pub(super) fn vault(&self) -> Vault {
        Vault::new(&self.context().root, self.settings)
    }

    pub(super) fn may_act(&self) -> bool {
        self.role != Role::Looks
    }

    fn may_delete(&self) -> bool {
        self.may_act() && !self.clock.is_pretend()
    }

    pub(super) fn audit(&self, record: Record) {
        if self.may_act() {
            self.context().audit(|| record);
        }
    }
}

fn failing<'a, T>(checks: &'a [Checked], part: impl Fn(&'a Checked) -> T) -> Vec<T> {
    checks.iter().filter(|checked| checked.check.status > Status::Healthy).map(part).collect()
}

fn writable(id: &str, name: &str, vault: &Vault, outcome: std::io::Result<()>) -> Checked {
    let checked = Checked::healthy(SubjectId::new(Kind::System, id), name);
    match outcome {
        Ok(()) => checked,
        Err(error) => {
            let reason =
                format!("A file cannot be written under {}: {error}.", vault.path().display());
            let remedy = "Check that the folder is there, that this user may write in it, \
                          and that its disk has room.";
            checked.failing(Status::Broken, reason, remedy)
        }
    }
}

/// As far as can be told without writing.
fn may_write_in(folder: &std::path::Path) -> std::io::Result<()> {
    Ok(rustix::fs::access(files::nearest_existing(folder).join("."), rustix::fs::Access::WRITE_OK)?)
}

fn severity(band: Band) -> Severity {
    match band {
        Band::Critical => Severity::Critical,
        Band::Degraded => Severity::Medium,
        Band::Good => Severity::Low,
        Band::Excellent => Severity::Info,
    }
}

fn score_subject() -> SubjectId {
    SubjectId::new(Kind::System, "score")
}
