//! Replies: what one asks for, which subject it means, and the memory of those that were handled.

pub mod choice;
mod command;
pub mod report;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::command::{Command, HELP, Verb};
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Replies {
    /// By each reply's key.
    pub handled: BTreeMap<String, Handled>,
    /// Counts the threads that have been read, so that each gets its turn.
    pub turn: usize,
    /// Why Slack would not let the threads be read, the last time that they were.
    pub refused: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handled {
    pub thread: String,
    pub at: Time,
}
