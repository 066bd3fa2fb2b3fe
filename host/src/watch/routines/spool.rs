//! Reports of runs, waiting beside a routine's record until a cycle has saved them. A job needs no
//! more than its own folder to leave one.
//!
//! `run-NAME.json` is a list of reports. What the runs printed is in `run-NAME.out`, which only its
//! owner can read.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use probehost_core::routines::{OUTPUT_KEPT, Run, RunReport};
use probehost_core::scrub::Unscrubbed;
use probehost_core::size::MIB;
use probehost_core::words;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::platform::files::{self, Keep};
use crate::platform::root::{self, Confined, Root};
use crate::platform::secrets::Secrets;

const MAX_SIZE: usize = 16 * MIB;
/// In one folder. Past this nothing is reading them, and the oldest go.
const MOST_WAITING: usize = 10_000;
/// Of the reports in one file, only the last so many failures and successes keep their output.
const MOST_OUTPUTS: usize = 20;
/// What opening a file is worth, in bytes read.
const COST_OF_A_FILE: usize = 256;

#[derive(Serialize, Deserialize)]
struct Written {
    id: Option<String>,
    #[serde(flatten)]
    run: Run,
    error: Option<String>,
}

/// `name` sorts after those of the reports before. Adding under the same one again replaces them.
pub(super) fn add(
    folder: &Confined,
    name: &str,
    reports: Vec<RunReport>,
    secrets: &Secrets,
    keep: Keep,
) -> io::Result<()> {
    let (mut written, mut outputs, mut room) = (Vec::new(), Vec::new(), [MOST_OUTPUTS; 2]);
    for (position, RunReport { id, run, error, output }) in reports.into_iter().enumerate().rev() {
        let error = error.map(|error| words::line(&secrets.scrub(error), 300));
        written.push(Written { id, run, error });
        let room = &mut room[usize::from(run.has_failed())];
        if let Some(output) = output.filter(|_| *room > 0) {
            outputs.push((position, words::tail(&secrets.scrub(output), OUTPUT_KEPT).to_owned()));
            *room -= 1;
        }
    }
    written.reverse();

    let file = PathBuf::from(format!("run-{name}.json"));
    if !outputs.is_empty() {
        // The run counts even where there is no room for what it printed.
        let _ = folder.replace(
            &file.with_extension("out"),
            Keep::PrivateUnflushed,
            &serde_json::to_vec(&outputs)?,
        );
    }
    folder.replace(&file, keep, &serde_json::to_vec(&written)?)
}

/// Keeps a folder that no cycle reads from growing without end. `names` is what is in it.
pub(super) fn drop_oldest(folder: &Confined, names: &[String]) {
    let waiting = BTreeSet::from_iter(names.iter().filter(|name| is_report(name)));
    waiting.into_iter().rev().skip(MOST_WAITING).for_each(|name| remove(folder, name.as_ref()));
}

/// How many more bytes of reports may be read in this step.
pub(super) struct Budget(pub(super) AtomicUsize);

impl Budget {
    fn is_spent(&self) -> bool {
        self.0.load(Ordering::Relaxed) == 0
    }

    fn spend(&self, bytes: usize) {
        let _ = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| {
            Some(left.saturating_sub(bytes))
        });
    }
}

#[derive(Default)]
pub(super) struct Waiting {
    /// Oldest first.
    pub(super) reports: Vec<RunReport>,
    /// The ids of the runs whose `host exec` has not ended.
    pub(super) running: Vec<String>,
    /// More are left for a later step.
    pub(super) has_more: bool,
}

/// The reports in these folders whose files are not among `taken`, which they then are.
pub(super) fn take(
    records: &Confined,
    folders: &[&String],
    taken: &mut BTreeSet<String>,
    budget: &Budget,
) -> Waiting {
    let (mut waiting, mut present) = (Waiting::default(), BTreeSet::new());
    for folder in folders {
        let Ok(names) =
            files::unless_damaged(records.folder(folder).and_then(|own| own.names()).map(Some))
        else {
            return Waiting { has_more: true, ..waiting };
        };
        let running = names.iter().flatten().filter_map(|name| super::reporting::running(name));
        waiting.running.extend(running.map(|(id, _)| id.into()));
        let reports = names.into_iter().flatten().filter(|name| is_report(name));
        present.extend(reports.map(|name| (name, *folder)));
    }
    let before = std::mem::take(taken);
    for (name, folder) in present {
        let file = format!("{folder}/{name}");
        if !before.contains(&file) {
            if waiting.has_more || budget.is_spent() {
                waiting.has_more = true;
                continue;
            }
            let Ok(reports) = read(records, file.as_ref(), budget) else {
                waiting.has_more = true;
                continue;
            };
            waiting.reports.extend(reports);
        }
        taken.insert(file);
    }
    waiting
}

/// A damaged file has none. The error is a shortage.
fn read(records: &Confined, file: &Path, budget: &Budget) -> io::Result<Vec<RunReport>> {
    fn list<T: DeserializeOwned>(
        records: &Confined,
        file: &Path,
        budget: &Budget,
    ) -> io::Result<Vec<T>> {
        let (bytes, _) =
            files::unless_damaged(records.read_bytes(file, MAX_SIZE))?.unwrap_or_default();
        budget.spend(bytes.len() + COST_OF_A_FILE);
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    let report = |Written { id, run, error }| RunReport {
        id: id.map(|id| words::line(&id, 40)),
        run,
        error: error.map(Unscrubbed::from),
        output: None,
    };
    let mut reports = Vec::from_iter(list(records, file, budget)?.into_iter().map(report));
    for (position, output) in list::<(usize, String)>(records, &file.with_extension("out"), budget)?
    {
        if let Some(report) = reports.get_mut(position) {
            report.output = Some(output.into());
        }
    }
    Ok(reports)
}

/// Removes files whose reports have been saved. One that cannot be removed is not taken again.
pub(crate) fn clear<'a>(root: &Root, taken: impl Iterator<Item = &'a String>) {
    let mut taken = taken.peekable();
    if taken.peek().is_some()
        && let Ok(Some(records)) = root.confined(root::EXECUTIONS)
    {
        taken.for_each(|file| remove(&records, file.as_ref()));
    }
}

fn remove(folder: &Confined, file: &Path) {
    let _ = folder.remove(&file.with_extension("out"));
    let _ = folder.remove(file);
}

fn is_report(name: &str) -> bool {
    name.starts_with("run-") && name.ends_with(".json") && name.len() < 64
}
