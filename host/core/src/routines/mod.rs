//! Routines: scheduled jobs, and how they are judged dropped, late, failing or cut off.

mod deadline;
mod definition;
mod dependencies;
mod facts;
mod graph;
mod health;
mod job_name;
mod judge;
mod limits;
mod listed;
mod mentions;
mod ping;
mod recent;
mod record;
mod registry;
mod routine;
mod run;
mod shell;
mod wrap;

pub use self::deadline::{Allowance, Deadline, Punctuality, stuck_at};
pub use self::definition::{Definition, Definitions, is_slug, slug_of};
pub use self::facts::{Execution, Facts, Finding, Output, RunFacts};
pub use self::health::{
    Drift, ExecutionRecord, Known, OutputSizes, Registration, RoutineHealth, Routines,
};
pub use self::job_name::job_name;
pub use self::judge::{Judge, Judged};
pub use self::limits::RunLimits;
pub use self::listed::{ListedRuns, LogSpan};
pub use self::mentions::Mentions;
pub use self::ping::{Ping, ScrubbedPing, Signal};
pub use self::recent::{Intake, RecentRuns, RunNews};
pub use self::record::{RunOutcome, RunRecord};
pub use self::registry::{Member, Presence, Roster, reconcile};
pub use self::routine::{Halt, MONITOR, Reports, Routine};
pub use self::run::{KeptRun, OUTPUT_KEPT, Run, RunReport};
pub use self::wrap::{CronLine, Wrapped};
