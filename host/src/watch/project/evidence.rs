//! What is kept of a project's runs, outside the project.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::{fs, io};

use probehost_core::size::MIB;
use probehost_core::time::Time;
use probehost_core::{names, pattern};
use serde::{Deserialize, Serialize};

use super::check::{CheckResult, Domain, Status};
use super::domains::bundle::Sizes;
use super::verdict::Row;
use crate::platform::files::Keep;
use crate::platform::{Home, files, random};

const MEMORY: &str = "memory.json";
const RUNS_KEPT: usize = 20;

/// Each map is by a check's scope.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Memory {
    pub(super) findings: BTreeMap<String, Finding>,
    pub(super) passes: BTreeMap<String, Pass>,
    pub(super) sizes: BTreeMap<String, Sizes>,
}

/// A failure that no check of the same scope has cleared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Finding {
    pub(crate) name: String,
    pub(crate) domain: Domain,
    pub(crate) mandatory: bool,
    pub(crate) source: String,
    pub(crate) summary: String,
    pub(crate) since: Time,
    pub(crate) evidence: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pass {
    pub(super) inputs: String,
    /// What it may have built, which a later check may need.
    #[serde(default)]
    pub(super) outputs: Vec<PathBuf>,
    pub(super) at: Time,
    pub(super) outcome: CheckResult,
}

/// One run's hold on a project's evidence. Two runs would also share its build folders.
pub(super) struct Evidence {
    pub(super) folder: PathBuf,
    run: PathBuf,
    pub(super) memory: Memory,
    _alone: File,
}

/// Under the root, unless that is inside the project.
pub(crate) fn usual_folder(home: &Home, project: &Path) -> PathBuf {
    let places =
        [Some(home.state.folder().into()), home.environment.state_folder()].into_iter().flatten();
    let outside =
        places.into_iter().find(|place: &PathBuf| !files::resolved(place).starts_with(project));
    let name = names::for_file(&project.file_name().unwrap_or_default().to_string_lossy());
    outside.unwrap_or(home.environment.fallback_folders()[0].clone()).join(format!(
        "projects/{name}-{:.8}",
        names::fingerprint(project.as_os_str().as_encoded_bytes())
    ))
}

impl Evidence {
    pub(super) async fn open(folder: PathBuf, now: Time) -> io::Result<Self> {
        let _alone = files::wait_for_lock(&folder).await?;
        // Starting afresh would silently drop the findings.
        let damaged = |error| {
            io::Error::other(format!("{MEMORY} is damaged ({error}); remove it to start afresh"))
        };
        let memory = files::read(&folder.join(MEMORY), 64 * MIB)?
            .map(|bytes| serde_json::from_slice(&bytes))
            .transpose()
            .map_err(damaged)?;
        let run = folder.join(format!(
            "runs/{}-{:.4}",
            now.utc().format("%Y%m%dT%H%M%SZ"),
            random::name()
        ));
        Ok(Self { folder, run, memory: memory.unwrap_or_default(), _alone })
    }

    pub(super) fn keep(&self, number: usize, name: &str, text: &str) -> io::Result<PathBuf> {
        let file =
            self.run.join(format!("{number:02}-{}.log", names::for_file(&name.replace(' ', "-"))));
        files::replace(&file, Keep::Private, |out| out.write_all(text.as_bytes())).map(|()| file)
    }

    /// Notes a check's outcome among the findings.
    pub(super) fn note(
        &mut self,
        scope: String,
        Row { name, domain, mandatory, source, outcome }: &Row,
        now: Time,
    ) {
        let findings = &mut self.memory.findings;
        match outcome.status {
            Status::Pass => drop(findings.remove(&scope)),
            Status::Fail => {
                let since = findings.get(&scope).map_or(now, |finding| finding.since);
                let finding = Finding {
                    name: name.clone(),
                    domain: *domain,
                    mandatory: *mandatory,
                    source: source.clone(),
                    summary: outcome.summary.clone(),
                    since,
                    evidence: outcome.evidence.clone(),
                };
                findings.insert(scope, finding);
            }
            Status::Unverified | Status::Skipped | Status::NotApplicable => {}
        }
    }

    pub(super) fn save(&self) -> io::Result<()> {
        files::replace(&self.folder.join(MEMORY), Keep::Private, |out| {
            Ok(serde_json::to_writer(out, &self.memory)?)
        })
    }

    /// Deletes the older runs, except those that a finding or a reusable pass rests on.
    pub(super) fn tidy(&self) {
        let cited = self
            .memory
            .findings
            .values()
            .map(|finding| &finding.evidence)
            .chain(self.memory.passes.values().map(|pass| &pass.outcome.evidence));
        let cited: Vec<_> =
            cited.flatten().filter_map(|file| file.parent()).chain([&*self.run]).collect();
        let mut runs: Vec<_> = fs::read_dir(self.folder.join("runs"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        runs.retain(|run| {
            run.file_name()
                .is_some_and(|name| pattern!(r"^\d{8}T\d{6}Z-").is_match(&name.to_string_lossy()))
        });
        runs.sort();
        for run in runs.iter().rev().skip(RUNS_KEPT) {
            if !cited.contains(&run.as_path()) {
                let _ = fs::remove_dir_all(run);
            }
        }
    }
}
