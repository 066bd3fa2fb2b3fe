//! What a routine source lists, from the WIT's types into routines.

use probehost_core::routines::{Halt, ListedRuns, Reports, Routine, Run, RunOutcome, RunReport};
use probehost_core::size::KIB;
use probehost_core::time::Time;
use probehost_core::words;
use wasmtime::component::Resource;

use super::bindings::source::probehost::probe::listings as wit;
use super::guest::Guest;

/// What the host spends on keeping a job or a schedule, beside its texts.
const JOB_COST: usize = KIB;
/// The same, for a run.
const RUN_COST: usize = 128;

const MOST_SCHEDULES: usize = 100;

#[derive(Default)]
#[expect(unreachable_pub, reason = "the generated bindings re-export it")]
pub struct Listing(Vec<wit::Job>);

impl Listing {
    /// `zone` is for schedules that name none.
    pub(super) fn into_routines(self, zone: &str) -> Vec<Routine> {
        self.0.into_iter().map(|job| routine(job, zone)).collect()
    }
}

impl wit::Host for Guest {}

impl wit::HostListing for Guest {
    fn add(&mut self, listing: Resource<Listing>, job: wit::Job) -> wasmtime::Result<()> {
        let mut texts = vec![job.id.as_str(), &job.name, &job.defined_in];
        for wit::Schedule { expression, dialect, zone } in &job.schedules {
            texts.extend([expression, dialect, zone.as_deref().unwrap_or_default()]);
        }
        if let wit::State::Halted(halt) = &job.state {
            texts.extend([halt.observation.as_str(), &halt.remedy]);
        }
        let runs = job.runs.as_deref().unwrap_or_default();
        for wit::Run { id, ending, .. } in runs {
            texts.push(id);
            texts.extend(ending.as_ref().and_then(|ending| ending.error.as_deref()));
        }
        self.output.spend(JOB_COST * (1 + job.schedules.len()) + RUN_COST * runs.len())?;
        self.write_to(&listing, &texts)?.0.push(job);
        Ok(())
    }

    fn drop(&mut self, listing: Resource<Listing>) -> wasmtime::Result<()> {
        self.release(listing)
    }
}

fn routine(mut job: wit::Job, usual_zone: &str) -> Routine {
    let reports = if job.runs.is_some() { Reports::Outcomes } else { Reports::Nothing };
    let mut routine = Routine {
        defined_in: job.defined_in,
        timetable: Ok(Routine::untimed()),
        active: !matches!(job.state, wit::State::Paused),
        stagger: job.jitter_seconds.into(),
        depends_on: Some(Vec::new()),
        ..Routine::new(job.id, job.name, reports)
    };
    if job.schedules.len() > MOST_SCHEDULES {
        routine.timetable = Err(format!("It has more than {MOST_SCHEDULES} schedules."));
        job.schedules.clear();
    }
    for wit::Schedule { expression, dialect, zone } in &job.schedules {
        let zone = zone.as_deref().unwrap_or(usual_zone);
        match dialect.parse() {
            Ok(dialect) => routine.add_schedule(dialect, expression, zone),
            Err(_) => {
                routine.timetable =
                    Err(format!("Its source gives it the unknown dialect \"{dialect}\"."))
            }
        }
    }
    if let wit::State::Halted(wit::Halt { observation, remedy }) = job.state {
        let what = words::line(&observation, 300).trim_end_matches('.').into();
        routine.halt =
            Some(Box::new(Halt { what, error: None, remedy: words::line(&remedy, 400) }));
    }
    let listed = job.runs.map(|runs| ListedRuns {
        runs: runs.into_iter().map(report).collect(),
        last_success: job.last_success.map(Time::from_epoch),
    });
    let last_start = listed.as_ref().and_then(ListedRuns::last_start);
    routine.last_fired = job.last_fire.map(Time::from_epoch).max(last_start);
    Routine { listed_runs: listed.map(Box::new), ..routine }
}

fn report(wit::Run { id, started, ending }: wit::Run) -> RunReport {
    // The prefix keeps it apart from the ids that the host makes up.
    let (id, start) = (Some(format!("#{}", words::line(&id, 100))), Time::from_epoch(started));
    let Some(wit::Ending { at, outcome, error }) = ending else {
        return RunReport { id, run: Run::started(start), ..RunReport::default() };
    };
    let outcome = match outcome {
        wit::Outcome::Ok => RunOutcome::Ok,
        wit::Outcome::Failed => RunOutcome::Failed,
        wit::Outcome::Partial => RunOutcome::Partial,
    };
    let run = Run::between(start, Time::from_epoch(at), outcome);
    RunReport { id, run, error: error.map(Into::into), output: None }
}
