//! Execution records: the `last-run.json` in which a job says how its last run went.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;

use probehost_core::routines::{RunOutcome, RunRecord};
use probehost_core::size::{KIB, MIB};
use probehost_core::{names, words};
use serde::Serialize;

use super::spool::{self, Budget, Waiting};
use crate::platform::files::Keep;
use crate::platform::input::{FromNode, InputError, Node, Source};
use crate::platform::root::{Confined, Root};
use crate::platform::secrets::Secrets;
use crate::platform::{Context, files, root};

pub(crate) const FILE: &str = "last-run.json";
const MAX_SIZE: usize = 256 * KIB;
const MAX_ERROR: usize = 16 * KIB;

impl FromNode for RunOutcome {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        match node.text()?.to_ascii_lowercase().as_str() {
            "ok" | "success" => Ok(Self::Ok),
            "failed" | "error" => Ok(Self::Failed),
            "partial" | "skipped" => Ok(Self::Partial),
            _ => Err(node.expected("ok, failed or partial", "\"ok\"")),
        }
    }
}

impl FromNode for RunRecord {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        let seconds = |key| node.span(key, 1, 0.0..=1e9).ok().flatten();
        let mut record = Self {
            last_successful_run_at: node.field("last_successful_run_at")?,
            last_run_status: node.field("last_run_status")?,
            // Whatever shape the error has, the run still failed.
            last_run_error: node.get("last_run_error")?.map(|error| {
                error.text().map_or_else(|_| error.to_json().to_string().into(), Into::into)
            }),
            last_fired_at: node.field("last_fired_at")?,
            running_since: node.field("running_since")?,
            duration_ms: node
                .get("duration_ms")?
                .and_then(|ms| Some(ms.number(0.0..=1e15).ok()? as u64)),
            run_id: node.field("run_id")?,
            output_path: node.field("output_path")?,
            grace_seconds: seconds("grace_seconds"),
            max_run_seconds: seconds("max_run_seconds"),
            last_ping: node.field("last_ping").ok().flatten(),
            refused_at: node.field("refused_at").ok().flatten(),
            pings: node
                .get("pings")
                .ok()
                .flatten()
                .and_then(|count| count.text().ok()?.parse().ok()),
            is_reported: false,
            written_at: None,
        };
        record.is_reported =
            node.field::<String>("seal").ok().flatten().is_some_and(|seal| seal == record.seal());
        match (record.last_run_status, record.last_successful_run_at) {
            (Some(RunOutcome::Ok), None) => Err(node.error("it has no last_successful_run_at")),
            (None, None) if record.running_since.is_none() => {
                Err(node.error("it has no last_run_status"))
            }
            (None, Some(_)) => Ok(Self { last_run_status: Some(RunOutcome::Ok), ..record }),
            _ => Ok(record),
        }
    }
}

/// The folder for a routine's id, name or skill, and its record: an empty one, where there is none
/// or it is damaged.
pub(super) fn open(root: &Root, name: &str) -> io::Result<(Confined, RunRecord)> {
    let folder = root.make_confined(root::EXECUTIONS)?.make_folder(&folder_name(name))?;
    let parse = |(bytes, written_at)| {
        let record = Source::new(FILE, bytes).json(RunRecord::from_node).ok()?;
        Some(RunRecord { written_at: Some(written_at), ..record })
    };
    let record = files::unless_damaged(folder.read_bytes(FILE.as_ref(), MAX_SIZE))?.and_then(parse);
    Ok((folder, record.unwrap_or_default()))
}

pub(super) fn save(
    folder: &Confined,
    record: &RunRecord,
    secrets: &Secrets,
    keep: Keep,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Written<'a> {
        #[serde(flatten)]
        record: &'a RunRecord,
        last_run_error: Option<String>,
        seal: String,
    }

    // A long error would make the record too large to be read.
    let scrubbed = |error| words::cut(&secrets.scrub(error), MAX_ERROR).into();
    let last_run_error = record.last_run_error.clone().map(scrubbed);
    let json =
        serde_json::to_string_pretty(&Written { record, last_run_error, seal: record.seal() })?
            + "\n";
    folder.replace(FILE.as_ref(), keep, json.as_bytes())
}

/// Deletes a routine's record and reports, so that no later one of its name inherits them.
pub(crate) fn remove(root: &Root, name: &str) -> io::Result<()> {
    let Some(records) = root.confined(root::EXECUTIONS)? else { return Ok(()) };
    files::if_present(records.remove_folder(&folder_name(name))).map(drop)
}

/// The path, under the root, at which a job should write its record.
pub(crate) fn path(name: &str) -> String {
    format!("{}/{}/{FILE}", root::EXECUTIONS, folder_name(name))
}

/// All of a root's records.
pub(super) struct Records {
    folder: Result<Option<Confined>, InputError>,
    /// Each record's folder, by its name in the form that `folder_name` gives.
    names: HashMap<String, Vec<String>>,
    budget: Budget,
}

impl Records {
    pub(super) fn open(context: &Context) -> Self {
        Self::with(context, Confined::names)
    }

    /// With only the folders that `list` gives.
    pub(super) fn with(
        context: &Context,
        list: impl Fn(&Confined) -> io::Result<Vec<String>>,
    ) -> Self {
        let mut names: HashMap<_, Vec<_>> = HashMap::new();
        let folder = context.root.confined(root::EXECUTIONS).and_then(|folder| {
            for name in folder.as_ref().map(list).transpose()?.into_iter().flatten() {
                names.entry(name.to_lowercase()).or_default().push(name);
            }
            Ok(folder)
        });
        let unreadable = |error: io::Error| InputError::new(root::EXECUTIONS, error.to_string());
        let budget = Budget(if context.home.is_trusted() { 1024 * MIB } else { 32 * MIB }.into());
        Self { folder: folder.map_err(unreadable), names, budget }
    }

    /// The folders that are kept under these names, or would be.
    pub(super) fn folders_for<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<String> {
        let mut folders = Vec::new();
        for usual in names.map(folder_name) {
            folders.extend(self.names.get(&usual).into_iter().flatten().cloned());
            folders.push(usual);
        }
        folders.sort();
        folders.dedup();
        folders
    }

    fn present<'a>(&self, folders: &'a [String]) -> Vec<&'a String> {
        let is_there = |folder: &&String| {
            self.names.get(&folder.to_lowercase()).is_some_and(|all| all.contains(folder))
        };
        folders.iter().filter(is_there).collect()
    }

    /// The reports in these folders that are not among `taken`, which they then are.
    pub(super) fn take_reports(&self, folders: &[String], taken: &mut BTreeSet<String>) -> Waiting {
        match &self.folder {
            Ok(Some(records)) => spool::take(records, &self.present(folders), taken, &self.budget),
            Ok(None) | Err(_) => Waiting::default(),
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.names.contains_key(&folder_name(name))
    }

    /// The folders of the records that are kept under none of these names, in order.
    pub(super) fn others<'a>(mut self, names: impl Iterator<Item = &'a str>) -> Vec<String> {
        names.for_each(|name| drop(self.names.remove(&folder_name(name))));
        let Ok(Some(records)) = self.folder else { return Vec::new() };
        let is_record = |folder: &String| records.exists(&Path::new(folder).join(FILE));
        let mut others: Vec<_> = self.names.into_values().flatten().filter(is_record).collect();
        others.sort();
        others
    }

    /// The freshest record in these folders.
    pub(super) fn find(&self, folders: &[String]) -> Option<Result<RunRecord, InputError>> {
        let records = match &self.folder {
            Ok(folder) => folder.as_ref()?,
            Err(error) => return Some(Err(error.clone())),
        };
        let found = self.present(folders).into_iter().filter_map(|folder| read(records, folder));
        found.max_by_key(|record| record.as_ref().ok().map(RunRecord::last_sign_of_life))
    }
}

fn read(records: &Confined, folder: &str) -> Option<Result<RunRecord, InputError>> {
    let file = records.read(&Path::new(folder).join(FILE), MAX_SIZE).transpose()?;
    Some(file.and_then(|(source, written_at)| {
        Ok(RunRecord { written_at: Some(written_at), ..source.json(RunRecord::from_node)? })
    }))
}

/// A name as one harmless path segment. Only names that differ in letter case alone share one.
pub(crate) fn folder_name(name: &str) -> String {
    let escaped = words::line(name, 200).to_lowercase().replace('%', "%25").replace('/', "%2f");
    match escaped.len() {
        ..=200 if escaped.is_empty() || escaped.starts_with('.') => format!("%{escaped}"),
        ..=200 => escaped,
        _ => format!("%{}", names::fingerprint(escaped)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::input::Source;

    #[test]
    fn a_fuzzed_record_of_a_good_run_says_when_that_was() {
        let samples = [
            r#"{"last_successful_run_at": "2026-05-21T09:00:00Z", "last_run_status": "ok", "pings": 3}"#,
            r#"{"last_run_status": "failed", "last_run_error": {"code": 1e3}, "duration_ms": "1200"}"#,
            r#"{"running_since": 1779354000, "max_run_seconds": 60, "seal": "0f", "run_id": "a"}"#,
        ];
        crate::testing::fuzz(&samples, |text| {
            let Ok(record) = Source::new(FILE, text.into()).json(RunRecord::from_node) else {
                return false;
            };
            let is_good = record.last_run_status == Some(RunOutcome::Ok);
            assert!(!is_good || record.last_successful_run_at.is_some());
            true
        });
    }
}
