//! probehost notices when the keys and scheduled jobs behind an automation stop working, and
//! says so once, in plain words.
//!
//! The interface is the `host` command, its files and the WIT, all described in the manual.
//! To read the code, start at `cycle/mod.rs`.

mod alerts;
mod audit;
mod check;
mod cli;
mod components;
mod conversations;
mod cycle;
mod environment;
mod files;
mod grant;
mod history;
mod input;
mod integrations;
mod intents;
mod names;
mod net;
mod notifiers;
mod pattern;
mod process;
mod project;
mod replies;
mod report;
mod root;
mod routines;
mod sandbox;
mod schedule;
mod secrets;
mod serve;
mod settings;
mod slack;
mod store;
mod subject;
mod system;
mod tenant;
#[cfg(test)]
mod testing;
mod time;
mod words;

pub use cli::main;
