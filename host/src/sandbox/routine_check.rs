//! A routine check, from its component to its findings.

use std::sync::Arc;

use probehost_core::routines::{Execution, Facts, Finding, Output, RunFacts, RunOutcome};
use probehost_core::schedule::Moment;
use probehost_core::size::KIB;
use probehost_core::subject::Status;
use probehost_core::time::Time;
use probehost_core::words;
use wasmtime::component::{Component, Resource};

use super::bindings::routine::RoutineCheckPre;
use super::bindings::routine::probehost::probe::routine_facts as wit;
use super::component::Description;
use super::engine::Engine;
use super::guest::{Guest, Run};
use super::limits::{Fault, Limits};

/// A batch's output limit grows by this much with each routine in it.
const OUTPUT_FOR_EACH: usize = KIB;

/// A compiled routine check, ready to run.
pub(crate) struct RoutineCheck {
    pub(crate) description: Description,
    engine: Arc<Engine>,
    linked: RoutineCheckPre<Guest>,
}

/// Each finding, with the index of its routine in the batch.
#[derive(Default)]
#[expect(unreachable_pub, reason = "the generated bindings re-export it")]
pub struct Findings(Vec<(u32, Finding)>);

impl RoutineCheck {
    pub(super) async fn new(
        engine: &Arc<Engine>,
        component: &Component,
        limits: Limits,
    ) -> Result<Self, Fault> {
        let linked = engine.linker.instantiate_pre(component).and_then(RoutineCheckPre::new);
        let linked = linked.map_err(Fault::unloadable)?;
        let Run { mut store, mut allowance } = Run::new(engine, limits, Time::default());
        let exports = allowance.bound(linked.instantiate_async(&mut store)).await?;
        let said =
            allowance.bound(exports.probehost_probe_metadata().call_describe(&mut store)).await?;
        let description = Description::new(said.id, &said.name, &said.version, said.icon, None)?;
        Ok(Self { description, engine: engine.clone(), linked })
    }

    /// Checks a batch in a fresh instance, and gives each routine's findings.
    pub(crate) async fn run(
        &self,
        batch: &[Facts],
        limits: Limits,
        now: Time,
    ) -> Result<Vec<Vec<Finding>>, Fault> {
        let output = limits.output + OUTPUT_FOR_EACH * batch.len();
        let mut run = Run::new(&self.engine, Limits { output, ..limits }, now);
        let exports = run.allowance.bound(self.linked.instantiate_async(&mut run.store)).await?;
        let (exports, routines) =
            (exports.probehost_probe_routines(), Vec::from_iter(batch.iter().map(Into::into)));
        let (Findings(found), ()) = run
            .fill(async |store, findings| exports.call_check(store, &routines, findings).await)
            .await?;

        let mut each = vec![Vec::new(); batch.len()];
        for (index, finding) in found {
            let findings = each.get_mut(index as usize);
            let findings = findings.ok_or_else(|| {
                Fault::Crash("it spoke of a routine that it was not given".into())
            })?;
            findings.push(Finding { check: self.description.id.clone(), ..finding });
        }
        Ok(each)
    }
}

impl wit::Host for Guest {}

impl wit::HostFindings for Guest {
    fn add(
        &mut self,
        findings: Resource<Findings>,
        routine: u32,
        said: wit::Finding,
    ) -> wasmtime::Result<()> {
        let finding = Finding {
            check: String::new(),
            status: match said.severity {
                wit::Severity::Note => Status::Healthy,
                wit::Severity::Unverifiable => Status::Unverifiable,
                wit::Severity::Degraded => Status::Degraded,
                wit::Severity::Broken => Status::Broken,
            },
            cause: words::line(&said.cause, 200),
            observation: words::line(&said.observation, 400),
            remedy: words::line(&said.remedy, 400),
            missed: said.missed.map(Time::from_epoch),
        };
        self.write_to(&findings, &[&said.cause, &said.observation, &said.remedy])?
            .0
            .push((routine, finding));
        Ok(())
    }

    fn drop(&mut self, findings: Resource<Findings>) -> wasmtime::Result<()> {
        self.release(findings)
    }
}

impl From<&Facts> for wit::Routine {
    fn from(facts: &Facts) -> Self {
        Self {
            id: facts.id.clone(),
            name: facts.name.clone(),
            watched_since: facts.watched_since.into(),
            restarted: facts.restarted,
            last_fire: facts.last_fire.map(Into::into),
            reports_fires: facts.reports_fires,
            grace_seconds: facts.grace.map(i64::unsigned_abs),
            max_run_seconds: facts.max_run.map(i64::unsigned_abs),
            execution: match &facts.execution {
                Execution::Absent => wit::ExecutionRecord::Absent,
                Execution::Unreadable(why) => wit::ExecutionRecord::Unreadable(why.clone()),
                Execution::Found(run) => wit::ExecutionRecord::Found(run.into()),
            },
            tracking_added: facts.tracking_added.map(Into::into),
            output: match facts.output {
                Output::Unnamed => wit::Output::Unnamed,
                Output::Missing => wit::Output::Missing,
                Output::Unreadable(ref why) => wit::Output::Unreadable(why.clone()),
                Output::Found { modified, size, previous_size } => {
                    wit::Output::Found(wit::File { modified: modified.into(), size, previous_size })
                }
            },
            delivered: facts.delivered,
            extra: extra(facts),
        }
    }
}

/// The facts that the WIT's record has no field for.
fn extra(facts: &Facts) -> String {
    #[derive(serde::Serialize)]
    #[serde(rename_all = "camelCase")]
    struct RecentRun {
        started_at: Option<i64>,
        ended_at: Option<i64>,
        outcome: Option<RunOutcome>,
        exit_code: Option<u8>,
        duration_ms: Option<u64>,
    }

    let runs = facts.runs.iter().map(|run| RecentRun {
        started_at: run.started_at.map(Time::epoch),
        ended_at: run.ended_at.map(Time::epoch),
        outcome: run.outcome,
        exit_code: run.exit_code,
        duration_ms: run.duration_ms,
    });
    serde_json::to_string(&std::collections::BTreeMap::from([("runs", Vec::from_iter(runs))]))
        .expect("it is plain data")
}

impl From<&RunFacts> for wit::Run {
    fn from(run: &RunFacts) -> Self {
        Self {
            outcome: run.outcome.map(|outcome| match outcome {
                RunOutcome::Ok => wit::Outcome::Ok,
                RunOutcome::Failed => wit::Outcome::Failed,
                RunOutcome::Partial => wit::Outcome::Partial,
            }),
            error: run.error.clone(),
            last_success: run.last_success.map(Into::into),
            running_since: run.running_since.map(Into::into),
            duration_ms: run.duration_ms,
        }
    }
}

impl From<Moment> for wit::Moment {
    fn from(Moment { at, due_after }: Moment) -> Self {
        Self {
            at: at.epoch(),
            due_after: due_after.into_iter().flatten().map(Time::epoch).collect(),
        }
    }
}
