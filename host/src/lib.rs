//! probehost notices when the keys and scheduled jobs behind an automation stop working, and
//! says so once, in plain words.
//!
//! The interface is the `host` command, its files and the WIT, all described in the manual.
//! The rules are in `probehost-core`. To read the code, start at `app/cycle/mod.rs`.

// Each group imports only from the groups above it.
mod platform;

mod sandbox;
mod store;

mod deliver;
mod watch;

mod app;

mod report;

mod serve;

mod cli;

#[cfg(test)]
#[path = "../core/src/testing.rs"]
#[allow(dead_code, reason = "the core uses the rest")]
mod testing;

pub use cli::main;
