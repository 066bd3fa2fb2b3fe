//! Hermes Agent's `cron/jobs.json`, which also says how each job's last run ended.

use std::path::Path;

use chrono_tz::Tz;
use probehost_core::routines::{Halt, Reports, Routine, RunOutcome, RunRecord};
use probehost_core::schedule::Dialect;
use probehost_core::size::MIB;
use probehost_core::time::Time;
use probehost_core::{pattern, words};

use super::list;
use crate::platform::input::{InputError, Node};
use crate::platform::{Environment, Home};

const ZONE_VARIABLE: &str = "HERMES_TIMEZONE";

/// A job with more runs left than this will be seen again before it ends.
const MOST_RUNS_FORESEEN: u32 = 100;

/// The zone that Hermes's gateway uses, given the path of its jobs.
pub(super) fn zone(home: &Home, jobs: &Path) -> Result<Option<Tz>, InputError> {
    let folder = jobs.parent().filter(|folder| folder.ends_with("cron")).and_then(Path::parent);
    let read = |name| folder.map_or(Ok(None), |folder| home.root.read(folder.join(name), MIB));
    let setting = pattern!(r#"(?m)^timezone:[ \t]*["']?([\w/+-]+)"#);
    if let Some(config) = read("config.yaml")?
        && let Some(zone) = setting.captures(config.text()).and_then(|found| found[1].parse().ok())
    {
        return Ok(Some(zone));
    }
    let own = read(".env")?.map(|file| Environment::from_dotenv(file.text()));
    let name = own.iter().chain([&home.environment]).find_map(|all| all.get(ZONE_VARIABLE));
    Ok(name.and_then(|name| name.parse().ok()))
}

pub(super) fn read(top: Node<'_>, zone: Tz, most: usize) -> Result<Vec<Routine>, InputError> {
    let read_one = |(position, job)| {
        list::entry(job, position, Reports::Outcomes, |routine| fill(routine, job, zone))
    };
    Ok((1..=most).zip(list::items(top, &["jobs"])?).map(read_one).collect())
}

fn fill(routine: &mut Routine, job: Node<'_>, zone: Tz) -> Result<(), InputError> {
    routine.content = job.field("prompt")?.unwrap_or_default();
    trim_cut_name(routine);
    let state = job.field::<String>("state")?.unwrap_or_default().to_lowercase();
    routine.active = job.field("enabled")?.unwrap_or(true) && state != "paused";
    routine.is_done = state == "completed";
    routine.catches_up = true;
    routine.created_at = job.field("created_at")?;
    routine.depends_on = job.field("context_from")?;
    if let Some(schedule) = job.get("schedule")? {
        fill_schedule(routine, schedule, zone)?;
    }
    fill_last_run(routine, job)?;
    routine.last_due = last_due(routine, job)?;
    if state == "error" && routine.active {
        routine.halt = Some(Box::new(Halt {
            what: "Its scheduler cannot work out when to run it next".into(),
            error: job.field::<String>("last_error")?.map(Into::into),
            remedy: format!(
                "Put the cause right and run `hermes cron resume {}`, or remove the job.",
                words::shell_word(&routine.id)
            ),
        }));
    }
    Ok(())
}

/// An unnamed job is called by the first 50 characters of its prompt. They may end in part of a
/// secret, which would not be recognised as one.
fn trim_cut_name(routine: &mut Routine) {
    let (whole_words, last) = routine.name.rsplit_once(' ').unwrap_or(("", &routine.name));
    let may_be_cut = (40..=50).contains(&routine.name.chars().count())
        && !last.chars().all(char::is_alphabetic)
        && !routine.content.split_whitespace().any(|word| word == last);
    if may_be_cut {
        routine.name = format!("{whole_words}…");
    }
}

fn fill_schedule(routine: &mut Routine, schedule: Node<'_>, zone: Tz) -> Result<(), InputError> {
    let text = |key| schedule.field::<String>(key).map(Option::unwrap_or_default);
    match text("kind")?.to_lowercase().as_str() {
        "cron" => routine.schedule_in(Dialect::Croniter, &text("expr")?, zone.name()),
        "interval" => {
            let minutes = schedule.count("minutes", 0)?.unwrap_or(0);
            routine.schedule(&format!("every {minutes}m"), zone.name());
        }
        "once" => routine.schedule(&text("run_at")?, zone.name()),
        _ => {}
    }
    // Hermes has accepted it, so a schedule that we cannot read is no fault of the job's.
    if routine.timetable.is_err() {
        routine.timetable = Ok(Routine::untimed());
    }
    Ok(())
}

fn fill_last_run(routine: &mut Routine, job: Node<'_>) -> Result<(), InputError> {
    (routine.last_fired, routine.fires_are_ends) = (job.field("last_run_at")?, true);
    let Some(outcome) = job.field::<RunOutcome>("last_status")? else { return Ok(()) };
    let has_worked = outcome == RunOutcome::Ok;
    let error: Option<String> =
        job.field(if has_worked { "last_delivery_error" } else { "last_error" })?;
    routine.delivered = (has_worked && error.is_some()).then_some(false);
    routine.last_run = Some(Box::new(RunRecord {
        last_successful_run_at: routine.last_fired.filter(|_| has_worked),
        last_run_status: Some(outcome),
        last_run_error: error.map(Into::into),
        ..RunRecord::default()
    }));
    Ok(())
}

/// For a job that is to run so many times. It is not counted from `next_run_at`, which moves on
/// while a run that has yet to be counted is going.
fn last_due(routine: &Routine, job: Node<'_>) -> Result<Option<Time>, InputError> {
    let since = routine.last_fired.or(routine.created_at);
    let (Some(repeat), Some(since), Ok(timetable)) =
        (job.get("repeat")?, since, &routine.timetable)
    else {
        return Ok(None);
    };
    let Some(times) = repeat.count("times", 0)?.filter(|&times| times > 0) else { return Ok(None) };
    let left = times.saturating_sub(repeat.count("completed", 0)?.unwrap_or(0));
    if left > MOST_RUNS_FORESEEN {
        return Ok(None);
    }
    let timetable = timetable.clone().anchored(since);
    Ok((0..left).try_fold(since, |time, _| timetable.next_after(time)))
}
