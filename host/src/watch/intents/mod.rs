//! The intent scan: routines that people asked an agent for, and that it never set up.

mod act;
mod compose;
mod settings;
mod talk;

pub(crate) use self::act::IntentScan;
pub(crate) use self::settings::IntentSettings;
