//! What is remembered of the logs that are followed, and of the errors in them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::subject::{Status, SubjectId};
use crate::time::Time;

/// What is remembered between passes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Errors {
    pub cursors: BTreeMap<PathBuf, Cursor>,
    pub read_at: Option<Time>,
    /// Each kind of error in each log that has been seen lately.
    pub spells: BTreeMap<SubjectId, Spell>,
}

/// How far a log has been read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    pub inode: u64,
    pub offset: u64,
    /// A fingerprint of the file's first bytes and of the last that were read, by which it is known
    /// under any name, and a file that was emptied and has grown again is not.
    pub sample: String,
    /// When the file had last been written, at that reading.
    pub written: Option<SystemTime>,
    /// In the file that was rotated out last, which its writer may still have open.
    pub previous: Option<Box<Cursor>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spell {
    pub name: String,
    pub last_seen: Time,
    /// Recoveries tried, whether they failed or the error came back after them.
    pub attempts: usize,
    /// The status and the reason, once it has been escalated.
    pub escalated: Option<(Status, String)>,
}
