//! Routines: reading their schedulers and records, and having them checked.

mod facts;
pub(crate) mod fix;
mod heal;
pub(crate) mod journal;
mod other_user;
pub(crate) mod record;
mod settings;
mod skill;
pub(crate) mod sources;
mod survey;
#[cfg(test)]
mod tests;

pub(crate) use self::heal::cron_for;
pub(crate) use self::settings::RoutineSettings;
pub(crate) use self::survey::{Survey, Surveyor};
