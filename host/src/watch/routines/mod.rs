//! Routines: reading their schedulers and records, and having them checked.

mod facts;
pub(crate) mod fix;
pub(crate) mod fix_all;
mod heal;
pub(crate) mod journal;
mod other_user;
mod overrides;
pub(crate) mod record;
pub(crate) mod reporting;
mod settings;
mod skill;
pub(crate) mod sources;
pub(crate) mod spool;
mod survey;
#[cfg(test)]
mod tests;
mod watchlist;

pub(crate) use self::heal::cron_for;
pub(crate) use self::settings::RoutineSettings;
pub(crate) use self::survey::{Purpose, Survey, Surveyor};
pub(crate) use self::watchlist::Watchlist;
