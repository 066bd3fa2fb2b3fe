//! The types and rules of probehost. They take facts and the time as arguments, and give decisions.
//! Nothing here reaches a file, a socket or a clock.
#![allow(missing_docs, reason = "its only user is the host, and most names need no comment")]

pub mod alerts;
pub mod base_url;
pub mod check;
pub mod fleet;
pub mod grant;
pub mod history;
pub mod integrations;
pub mod intents;
pub mod leases;
pub mod names;
pub mod pattern;
pub mod program;
pub mod replies;
pub mod routines;
pub mod schedule;
pub mod scrub;
pub mod size;
pub mod slack;
pub mod state;
pub mod subject;
pub mod system;
#[cfg(test)]
mod testing;
pub mod time;
pub mod words;
