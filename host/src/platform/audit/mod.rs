//! Audit logs: one line of JSON for each action, in five logs that are each kept for their own time.

mod archive;
pub(crate) mod report;
#[cfg(test)]
mod tests;

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::ValueEnum;
use probehost_core::size::KIB;
use probehost_core::subject::SubjectId;
use probehost_core::time::Time;
use probehost_core::words;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::archive::Haste;
use crate::platform::input::{FromNode, InputError, Node};
use crate::platform::{files, random};

const MAX_RECORD: usize = 64 * KIB;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Log {
    #[default]
    #[value(alias = "action")]
    Actions,
    System,
    #[value(alias = "error")]
    Errors,
    Security,
    Financial,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    #[default]
    Info,
    Low,
    Medium,
    High,
    Critical,
}

impl FromNode for Severity {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        Self::from_str(node.text()?, true)
            .map_err(|_| node.expected("critical, high, medium or low", "\"high\""))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    pub(crate) timestamp: Time,
    /// Makes each line unlike any other, so that none is archived twice or taken for a repeat.
    pub(crate) id: String,
    #[serde(rename = "type")]
    pub(crate) log: Log,
    pub(crate) severity: Severity,
    pub(crate) actor: String,
    pub(crate) action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) subject: Option<String>,
    pub(crate) message: String,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub(crate) details: Map<String, Value>,
}

impl Record {
    /// One of the monitor's own.
    pub(crate) fn new(log: Log, action: &str, message: impl AsRef<str>, timestamp: Time) -> Self {
        let (id, actor) = (random::name(), "probehost".into());
        let message = words::cut(message.as_ref(), 8 * KIB).into();
        Self { timestamp, id, log, actor, action: action.into(), message, ..Self::default() }
    }

    pub(crate) fn denial(message: String, timestamp: Time) -> Self {
        Self::new(Log::Security, "request_denied", message, timestamp).graded(Severity::Medium)
    }

    pub(crate) fn began(message: String, timestamp: Time) -> Self {
        Self::new(Log::Errors, report::BEGAN, message, timestamp).graded(Severity::High)
    }

    /// Without the monitor's help.
    pub(crate) fn resolved(message: String, timestamp: Time) -> Self {
        Self::new(Log::Errors, report::RESOLVED, message, timestamp)
    }

    pub(crate) fn about(self, subject: &SubjectId) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }

    pub(crate) fn graded(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub(crate) fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.details.insert(key.into(), serde_json::to_value(value).unwrap_or_default());
        self
    }
}

/// The `Logs` folder of a vault.
#[derive(Clone, Debug)]
pub(crate) struct Audit(PathBuf);

impl Audit {
    pub(crate) fn new(vault: &Path) -> Self {
        Self(vault.join("Logs"))
    }

    /// Appends to the day's file, whole or not at all, and flushes it.
    pub(crate) fn write(&self, record: &Record) -> io::Result<()> {
        let mut line = serde_json::to_vec(record)?;
        if line.len() > MAX_RECORD {
            return Err(io::Error::other(format!(
                "a record may be at most {}",
                words::size(MAX_RECORD)
            )));
        }
        line.push(b'\n');
        let folder = self.folder(record.log);
        fs::create_dir_all(&folder)?;
        let _alone = files::lock(&folder)?;
        let day = folder.join(format!("{}.json", record.timestamp.utc().date_naive()));
        let mut file = OpenOptions::new().create(true).read(true).append(true).open(day)?;
        let (length, mut last) = (file.metadata()?.len(), [b'\n']);
        file.read_at(&mut last, length.saturating_sub(1))?;
        // A line that a power cut left unfinished must not swallow this one.
        if last != [b'\n'] {
            line.insert(0, b'\n');
        }
        file.write_all(&line).inspect_err(|_| drop(file.set_len(length)))?;
        file.sync_data()
    }

    pub(crate) fn folder(&self, log: Log) -> PathBuf {
        self.0.join(match log {
            Log::Actions => "actions",
            Log::System => "system",
            Log::Errors => "system/incidents",
            Log::Security => "security",
            Log::Financial => "financial",
        })
    }
}
