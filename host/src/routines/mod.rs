//! Routines: scheduled jobs, watched for being dropped, late, failing or cut off.

mod dependencies;
mod facts;
pub(crate) mod fix;
mod graph;
mod heal;
mod health;
pub(crate) mod journal;
mod judge;
mod mentions;
mod other_user;
pub(crate) mod record;
mod registry;
mod routine;
mod skill;
pub(crate) mod sources;
mod survey;
#[cfg(test)]
mod tests;

pub(crate) use self::facts::{Execution, Facts, Finding, Output, RunFacts};
pub(crate) use self::heal::cron_for;
pub(crate) use self::health::{Known, Registration, RoutineHealth, Routines};
pub(crate) use self::judge::Judged;
pub(crate) use self::mentions::Mentions;
pub(crate) use self::routine::Routine;
pub(crate) use self::survey::{Survey, Surveyor};
