//! Execution records: the `last-run.json` in which a job says how its last run went.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use probehost_core::routines::{RunOutcome, RunRecord};
use probehost_core::size::KIB;
use probehost_core::{names, words};
use serde::Serialize;

use crate::platform::files::Keep;
use crate::platform::input::{FromNode, InputError, Node, Source};
use crate::platform::root::{Confined, Root};
use crate::platform::secrets::Secrets;
use crate::platform::{files, root};

const FILE: &str = "last-run.json";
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
        let record = Self {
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
            written_at: None,
        };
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

/// Changes the record that is kept under a routine's id, name or skill.
pub(crate) fn update(
    root: &Root,
    secrets: &Secrets,
    name: &str,
    change: impl FnOnce(&mut RunRecord),
) -> io::Result<()> {
    let mut record = load(root, name)?;
    change(&mut record);
    save(&record, root, secrets, name, Keep::Flushed)
}

/// An empty one, where there is none or it is damaged.
pub(super) fn load(root: &Root, name: &str) -> io::Result<RunRecord> {
    let file = Path::new(&folder_name(name)).join(FILE);
    let read = |records: Confined| records.read_bytes(&file, MAX_SIZE);
    let found = root.confined(root::EXECUTIONS).and_then(|records| records.map_or(Ok(None), read));
    let parse = |(bytes, _)| Source::new(FILE, bytes).json(RunRecord::from_node).ok();
    Ok(files::unless_damaged(found)?.and_then(parse).unwrap_or_default())
}

pub(super) fn save(
    record: &RunRecord,
    root: &Root,
    secrets: &Secrets,
    name: &str,
    keep: Keep,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Written<'a> {
        #[serde(flatten)]
        record: &'a RunRecord,
        last_run_error: Option<String>,
    }

    // A long error would make the record too large to be read.
    let scrubbed = |error| words::cut(&secrets.scrub(error), MAX_ERROR).into();
    let last_run_error = record.last_run_error.clone().map(scrubbed);
    let json = serde_json::to_string_pretty(&Written { record, last_run_error })? + "\n";
    root.make_confined(root::EXECUTIONS)?.replace(
        &Path::new(&folder_name(name)).join(FILE),
        keep,
        json.as_bytes(),
    )
}

/// Keeps the body of a routine's latest ping beside its record. It never goes into an alert.
pub(super) fn keep_ping_body(root: &Root, name: &str, body: &[u8]) -> io::Result<()> {
    let file = Path::new(&folder_name(name)).join("last-ping.txt");
    root.make_confined(root::EXECUTIONS)?.replace(&file, Keep::PrivateUnflushed, body)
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
}

impl Records {
    pub(super) fn open(root: &Root) -> Self {
        let mut names: HashMap<_, Vec<_>> = HashMap::new();
        let folder = root.confined(root::EXECUTIONS).and_then(|folder| {
            for name in folder.as_ref().map(Confined::names).transpose()?.into_iter().flatten() {
                names.entry(name.to_lowercase()).or_default().push(name);
            }
            Ok(folder)
        });
        let unreadable = |error: io::Error| InputError::new(root::EXECUTIONS, error.to_string());
        Self { folder: folder.map_err(unreadable), names }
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

    /// The freshest record kept under any of these names.
    pub(super) fn find<'a>(
        &self,
        names: impl Iterator<Item = &'a str>,
    ) -> Option<Result<RunRecord, InputError>> {
        let records = match &self.folder {
            Ok(folder) => folder.as_ref()?,
            Err(error) => return Some(Err(error.clone())),
        };
        let mut folders: Vec<_> =
            names.filter_map(|name| self.names.get(&folder_name(name))).flatten().collect();
        folders.dedup();
        let found = folders.into_iter().filter_map(|folder| read(records, folder));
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
fn folder_name(name: &str) -> String {
    let escaped = words::line(name, 200).to_lowercase().replace('%', "%25").replace('/', "%2f");
    match escaped.len() {
        ..=200 if escaped.is_empty() || escaped.starts_with('.') => format!("%{escaped}"),
        ..=200 => escaped,
        _ => format!("%{}", names::fingerprint(escaped)),
    }
}
