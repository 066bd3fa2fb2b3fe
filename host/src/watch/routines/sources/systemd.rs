//! systemd's timers, with the result of the service that each one starts.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use chrono_tz::Tz;
use probehost_core::routines::{Halt, ListedRuns, Reports, Routine, Run, RunOutcome, RunReport};
use probehost_core::schedule::Dialect;
use probehost_core::time::{DAY, HOUR, MINUTE, Seconds, Time};
use probehost_core::{pattern, words};

use super::syslog::{self, Entry};
use crate::platform::process::HelperError;
use crate::platform::{Context, Program};

const TIMER: &str = "--property=Id,Unit,LoadState,ActiveState,UnitFileState,FragmentPath,Transient,Job,\
    ConditionResult,ConditionTimestamp,TimersCalendar,TimersMonotonic,LastTriggerUSec,AccuracyUSec,\
    RandomizedDelayUSec,Persistent";
const SERVICE: &str = "--property=Id,Names,LoadState,ActiveState,SubState,Result,InvocationID,ExecMainStatus,\
    InactiveExitTimestamp,InactiveEnterTimestamp,StateChangeTimestamp,ConditionResult,ConditionTimestamp";

/// Marks the journal's entries about a unit that has failed.
const FAILED: &str = "MESSAGE_ID=d9b373ed55a64feb8242e02dbe79a49c";

/// systemd's own manager, or this user's.
pub(crate) struct Manager<'a> {
    pub(crate) context: &'a Context,
    pub(crate) user: bool,
    pub(crate) time_limit: Duration,
}

/// What `systemctl show` says of one unit. Some properties repeat.
struct Unit<'a>(Vec<(&'a str, &'a str)>);

impl Manager<'_> {
    pub(crate) async fn systemctl(&self, arguments: &[&str]) -> Result<String, HelperError> {
        // Cron does not set this, and the user's manager is not found without it.
        let usual = format!("/run/user/{}", rustix::process::geteuid().as_raw());
        let runtime = self.context.home.environment.get("XDG_RUNTIME_DIR").unwrap_or(&usual);
        let program = Program {
            arguments: &[&["systemctl", self.scope(), "--no-pager"], arguments].concat(),
            input: &[],
            variables: &[
                ("TZ", "UTC"),
                ("LC_ALL", "C"),
                ("SYSTEMD_COLORS", "0"),
                ("XDG_RUNTIME_DIR", runtime),
            ],
            time_limit: self.time_limit,
        };
        Ok(String::from_utf8_lossy(&self.context.output_of(program).await?).into())
    }

    fn scope(&self) -> &'static str {
        if self.user { "--user" } else { "--system" }
    }

    pub(super) async fn timers(&self, zone: Tz) -> Result<Vec<Routine>, HelperError> {
        // A timer that is disabled and stopped is only in the second list.
        let loaded = self
            .systemctl(&["list-units", "--type=timer", "--all", "--plain", "--full", "--no-legend"])
            .await?;
        let files = self.systemctl(&["list-unit-files", "--type=timer", "--full"]).await?;
        let names =
            loaded.lines().chain(files.lines()).filter_map(|line| line.split_whitespace().next());
        let timers = self
            .show(
                TIMER,
                names.filter(|name| name.ends_with(".timer") && !name.ends_with("@.timer")),
            )
            .await?;
        let mut timers = units(&timers);
        timers.retain(|timer| timer.get("LoadState") != "not-found");
        timers.sort_by_key(|timer| timer.get("Id"));
        timers.dedup_by_key(|timer| timer.get("Id"));

        let services = self.show(SERVICE, timers.iter().map(|timer| timer.get("Unit"))).await?;
        let services = units(&services);
        let by_name = services.iter().flat_map(|unit| {
            unit.get("Names").split(' ').chain([unit.get("Id")]).map(move |name| (name, unit))
        });
        let (services, failures) = (HashMap::<_, _>::from_iter(by_name), self.failures().await);
        let routine = |timer: &Unit<'_>| {
            self.routine(timer, services.get(timer.get("Unit")).copied(), &failures, zone)
        };
        Ok(timers
            .iter()
            .map(routine)
            .filter(|routine| routine.active || !routine.is_stock)
            .collect())
    }

    async fn show(
        &self,
        properties: &str,
        names: impl Iterator<Item = &str>,
    ) -> Result<String, HelperError> {
        let names = BTreeSet::from_iter(names.filter(|name| !name.is_empty()));
        if names.is_empty() {
            return Ok(String::new());
        }
        self.systemctl(&Vec::from_iter(["show", properties, "--"].into_iter().chain(names))).await
    }

    /// A service keeps only its last result. Earlier failures are in the journal, if that can be read.
    async fn failures(&self) -> Vec<Entry> {
        let writer = if self.user { "_COMM=systemd" } else { "_PID=1" };
        let query = [self.scope(), "--since=-7days", "--reverse", "--lines=1000", FAILED, writer];
        syslog::journal(self.context, &query).await.unwrap_or_default()
    }

    fn routine(
        &self,
        timer: &Unit<'_>,
        service: Option<&Unit<'_>>,
        failures: &[Entry],
        zone: Tz,
    ) -> Routine {
        let (unit, file) = (timer.get("Id"), timer.get("FragmentPath"));
        let id = if self.user { format!("user-{unit}") } else { unit.into() };
        let mut routine = Routine {
            defined_in: file.into(),
            // A program made it for a while, or a package brought it.
            is_stock: timer.get("Transient") == "yes"
                || file.starts_with("/usr/lib/")
                || file.starts_with("/lib/"),
            last_fired: timer.time("LastTriggerUSec"),
            stagger: span(timer.get("AccuracyUSec")) + span(timer.get("RandomizedDelayUSec")),
            catches_up: timer.get("Persistent") == "yes" || timer.get("TimersCalendar").is_empty(),
            depends_on: Some(Vec::new()),
            ..Routine::new(id, unit.trim_end_matches(".timer").into(), Reports::Fires)
        };
        add_schedules(&mut routine, timer, zone);
        routine.halt = self.halt(timer, service).map(Box::new);
        routine.active = timer.is_going() || routine.halt.is_some();
        if let Some(service) = service.filter(|service| service.get("Id").ends_with(".service")) {
            let last = last_run(service);
            if last.as_ref().is_some_and(|last| last.run.is_open())
                && waits_briefly_after_each_run(timer)
            {
                routine.timetable = Ok(Routine::untimed());
            }
            let mut runs = self.failed_runs(service, failures);
            runs.retain(|failed| last.as_ref().is_none_or(|last| last.id != failed.id));
            // Successes are not in the journal, so its failures count only where what followed is known.
            let is_known = match &last {
                Some(last) => !last.run.is_open(),
                None => runs.first().is_some_and(|failed| was_last(&routine, timer, &failed.run)),
            };
            runs.truncate(if is_known { 100 } else { 0 });
            runs.extend(last);
            let listed = ListedRuns { runs, last_success: None };
            routine.last_fired = routine.last_fired.max(listed.last_start());
            (routine.reports, routine.listed_runs) = (Reports::Outcomes, Some(listed.into()));
        }
        routine
    }

    /// Why a timer that is meant to run cannot.
    fn halt(&self, timer: &Unit<'_>, service: Option<&Unit<'_>>) -> Option<Halt> {
        let is_enabled = timer.get("UnitFileState").starts_with("enabled") && !timer.was_skipped();
        let (what, verb, unit) = if timer.is_going() {
            if service.is_none_or(|service| service.get("LoadState") == "loaded") {
                return None;
            }
            ("The unit that its timer starts cannot be loaded", "status", timer.get("Unit"))
        } else if is_enabled || timer.get("ActiveState") == "failed" {
            ("Its timer has not been disabled, but is not running", "start", timer.get("Id"))
        } else {
            return None;
        };
        let systemctl = if self.user { "systemctl --user" } else { "systemctl" };
        let remedy =
            format!("Run `{systemctl} {verb} {}`, or disable the timer.", words::shell_word(unit));
        Some(Halt { what: what.into(), error: None, remedy })
    }

    /// Newest first.
    fn failed_runs(&self, service: &Unit<'_>, failures: &[Entry]) -> Vec<RunReport> {
        let [unit, id] =
            if self.user { ["USER_UNIT", "USER_INVOCATION_ID"] } else { ["UNIT", "INVOCATION_ID"] };
        let run = |entry: &Entry| {
            Some(RunReport {
                id: Some(entry.get(id)?.into()),
                run: Run::ended(RunOutcome::Failed, entry.at()?),
                error: Some(in_words(entry.get("UNIT_RESULT")?, None).into()),
                output: None,
            })
        };
        failures
            .iter()
            .filter(|entry| entry.get(unit) == Some(service.get("Id")))
            .filter_map(run)
            .collect()
    }
}

/// Whether the timer cannot have fired between a run's end and its own start, as at a boot.
fn was_last(routine: &Routine, timer: &Unit<'_>, run: &Run) -> bool {
    let next_due = routine
        .timetable
        .as_ref()
        .ok()
        .zip(run.ended_at)
        .and_then(|(table, end)| table.next_after(end));
    match routine.last_fired {
        Some(fire) => Some(fire) <= run.ended_at,
        None => next_due.is_none() || next_due > timer.time("ConditionTimestamp"),
    }
}

/// Such a timer is not due while its service runs, so its interval is no limit on that.
fn waits_briefly_after_each_run(timer: &Unit<'_>) -> bool {
    triggers(timer).iter().any(|&[kind, value]| kind == "OnUnitInactiveUSec" && span(value) < HOUR)
}

/// Each as its kind and its value.
fn triggers<'a>(timer: &Unit<'a>) -> Vec<[&'a str; 2]> {
    let trigger = pattern!(r"^\{ (\w+)=(.*?) ; ");
    let lines = timer.all("TimersCalendar").chain(timer.all("TimersMonotonic"));
    let mut all =
        Vec::from_iter(lines.filter_map(|text| Some(trigger.captures(text)?.extract().1)));
    all.sort_unstable();
    all
}

fn add_schedules(routine: &mut Routine, timer: &Unit<'_>, zone: Tz) {
    let triggers = triggers(timer);
    routine.timetable = Ok(Routine::untimed());
    for [kind, value] in &triggers {
        match *kind {
            "OnCalendar" => routine.add_schedule(Dialect::Systemd, value, zone.name()),
            "OnUnitActiveUSec" | "OnUnitInactiveUSec" => {
                routine.add_schedule(
                    Dialect::Common,
                    &format!("every {}s", span(value).max(1)),
                    zone.name(),
                );
            }
            _ => {}
        }
    }
    if routine.expression.is_empty() && triggers.iter().any(|[kind, _]| *kind != "OnActiveUSec") {
        routine.schedule("@reboot", zone.name());
    }
}

/// `None` if it has not run since the manager started.
fn last_run(service: &Unit<'_>) -> Option<RunReport> {
    if service.was_skipped() {
        let at = service.time("ConditionTimestamp")?;
        return Some(RunReport {
            id: Some(at.to_string()),
            run: Run::ended(RunOutcome::Ok, at),
            ..RunReport::default()
        });
    }
    let start = service.time("InactiveExitTimestamp")?;
    let id = Some(service.get("InvocationID")).filter(|id| !id.is_empty());
    let id = Some(id.map_or_else(|| start.to_string(), Into::into));
    let end = match (service.get("ActiveState"), service.get("SubState")) {
        ("inactive" | "failed", _) => service.time("InactiveEnterTimestamp")?,
        // With `RemainAfterExit`.
        (_, "exited") => service.time("StateChangeTimestamp")?,
        _ => return Some(RunReport { id, run: Run::started(start), ..RunReport::default() }),
    };
    let (result, status) = (service.get("Result"), service.get("ExecMainStatus").parse().ok());
    if matches!(result, "success" | "exec-condition") {
        return Some(RunReport {
            id,
            run: Run::between(start, end, RunOutcome::Ok),
            ..RunReport::default()
        });
    }
    let exit_code = status.filter(|&status| result == "exit-code" && status != 0);
    let run = Run { exit_code, ..Run::between(start, end, RunOutcome::Failed) };
    Some(RunReport { id, run, error: Some(in_words(result, exit_code).into()), output: None })
}

fn in_words(result: &str, exit_code: Option<u8>) -> String {
    match (result, exit_code) {
        (_, Some(code)) => format!("exit status {code}"),
        ("exit-code", None) => "it ended with an error".into(),
        ("signal" | "core-dump", _) => "it was ended by a signal".into(),
        ("timeout" | "watchdog", _) => "it ran out of time".into(),
        ("oom-kill", _) => "it ran out of memory".into(),
        _ => format!("systemd says {result}"),
    }
}

/// Such as `1h 30min`. Parts of a second are left out.
fn span(text: &str) -> Seconds {
    let part = |word: &str| {
        let (_, [count, unit]) =
            pattern!(r"^(\d{1,9})(?:\.\d+)?([a-z]+)$").captures(word)?.extract();
        let units = [
            ("y", 31_557_600),
            ("month", 2_629_800),
            ("w", 7 * DAY),
            ("d", DAY),
            ("h", HOUR),
            ("min", MINUTE),
            ("s", 1),
        ];
        Some(count.parse::<Seconds>().ok()? * units.iter().find(|(name, _)| *name == unit)?.1)
    };
    text.split(' ').filter_map(part).sum()
}

fn units(shown: &str) -> Vec<Unit<'_>> {
    let all = shown
        .split("\n\n")
        .map(|unit| Unit(unit.lines().filter_map(|line| line.split_once('=')).collect()));
    all.filter(|unit| !unit.get("Id").is_empty()).collect()
}

impl<'a> Unit<'a> {
    fn all(&self, property: &'static str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(name, _)| *name == property).map(|(_, value)| *value)
    }

    fn get(&self, property: &'static str) -> &'a str {
        self.all(property).next().unwrap_or_default()
    }

    /// From such as `Mon 2026-05-04 09:00:00 UTC`.
    fn time(&self, property: &'static str) -> Option<Time> {
        self.get(property).split_once(' ')?.1.parse().ok()
    }

    /// At boot, a timer may still be waiting for its turn to start.
    fn is_going(&self) -> bool {
        self.get("ActiveState") == "active" || !self.get("Job").is_empty()
    }

    /// A condition of its own kept it from starting.
    fn was_skipped(&self) -> bool {
        self.get("ConditionResult") == "no" && self.time("ConditionTimestamp").is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_properties_give_no_negative_length_of_time() {
        let samples = [
            "Id=a.timer\nRandomizedDelayUSec=1y 2month 1h 30min 1.5s\nActiveState=active",
            "Id=a.service\nConditionResult=no\nConditionTimestamp=Mon 2026-05-04 09:00:00 UTC\n\nId=b",
        ];
        crate::testing::fuzz(&samples, |shown| {
            let units = units(shown);
            for unit in &units {
                assert!(span(unit.get("RandomizedDelayUSec")) >= 0);
                assert!(!unit.was_skipped() || unit.get("ConditionResult") == "no");
            }
            !units.is_empty()
        });
    }
}
