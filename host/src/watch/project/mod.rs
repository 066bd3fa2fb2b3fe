//! `host project`: a project's own checks, and only what their evidence shows.

mod check;
mod discover;
mod domains;
mod evidence;
mod judge;
mod matrix;
mod runner;
pub(crate) mod scheduled;
mod tools;
mod tree;
mod verdict;

use std::io;
use std::path::PathBuf;

use clap::ValueEnum;
use serde::Serialize;

use self::check::CheckResult;
pub(crate) use self::check::{Check, Domain, Fault, Status};
pub(crate) use self::evidence::usual_folder;
use self::evidence::{Evidence, Finding};
use self::runner::Runner;
use self::tree::Revision;
pub(crate) use self::tree::Tree;
pub(crate) use self::verdict::{Overall, Progression, Row, Verdict};
use crate::platform::clock;
use crate::platform::input::InputError;
use crate::platform::secrets::Secrets;

/// The project's `health.toml`, or else what can be discovered. Empty `only` means every domain.
pub(crate) fn plan(tree: &Tree, only: &[Domain]) -> Result<Vec<Check>, InputError> {
    let mut checks = match tree.read(matrix::FILE)? {
        Some(source) => matrix::read(&source, tree)?,
        None => discover::checks(tree),
    };
    let measured =
        if only.contains(&Domain::Bundle) { Check::measured(&checks) } else { Vec::new() };
    // An entry that is wrong may have been meant for any domain.
    checks.retain(|check| {
        only.is_empty()
            || measured.contains(&check.scope())
            || only.contains(&check.domain)
            || check.settled(true).is_some_and(|(_, why)| why.starts_with(matrix::FILE))
    });
    Ok(checks)
}

pub(crate) struct Assessment<'a> {
    pub(crate) tree: &'a Tree,
    pub(crate) secrets: &'a Secrets,
    pub(crate) evidence: PathBuf,
    pub(crate) network: bool,
    /// No earlier result is reused.
    pub(crate) fresh: bool,
    /// The names of earlier findings that no longer apply.
    pub(crate) dismissed: &'a [String],
    /// Told the name of each check as it starts.
    pub(crate) progress: &'a (dyn Fn(&str) + Sync),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Dashboard {
    pub(crate) project: PathBuf,
    #[serde(flatten)]
    pub(crate) revision: Revision,
    #[serde(flatten)]
    pub(crate) verdict: Verdict,
    pub(crate) not_assessed: Vec<Domain>,
    pub(crate) checks: Vec<Row>,
    pub(crate) prior_findings: Vec<Finding>,
    pub(crate) dismissed: Vec<String>,
    /// The checks' own commands changed files that git tracks.
    changed_tracked_files: bool,
}

impl Assessment<'_> {
    /// The error is that evidence could not be kept, without which there is no result.
    pub(crate) async fn run(&self, checks: &[Check]) -> io::Result<Dashboard> {
        let (tree, now) = (self.tree, clock::now());
        let mut evidence = Evidence::open(self.evidence.clone(), now).await?;
        let dismissed = evidence.memory.findings.extract_if(.., |_, finding| {
            self.dismissed.iter().any(|name| name.eq_ignore_ascii_case(&finding.name))
        });
        let dismissed = dismissed.map(|(_, finding)| finding.name).collect();
        let earlier: Vec<_> = evidence.memory.findings.keys().cloned().collect();
        let edits = async || tree.git(&["diff", "--no-ext-diff", "--no-textconv"]).await;
        let (revision, edits_before) = (tree.revision().await, edits().await);

        let (mut runner, mut rows) = (Runner::new(self, checks, evidence, &revision), Vec::new());
        for check @ Check { name, domain, mandatory, .. } in checks {
            (self.progress)(name);
            let outcome = runner.outcome(check).await?;
            let row = Row {
                name: name.clone(),
                domain: *domain,
                mandatory: *mandatory,
                source: self.secrets.scrub(check.source()),
                outcome,
            };
            // One that is settled without looking is settled again in each run.
            if check.settled(self.network).is_none() {
                runner.evidence.note(check.scope(), &row, now);
            }
            runner.evidence.save()?;
            rows.push(row);
        }
        let changed_tracked_files = edits().await != edits_before;
        if changed_tracked_files {
            let why = "files that git tracks changed while the checks ran";
            rows.push(Row {
                name: "tracked files".into(),
                source: "git diff".into(),
                outcome: CheckResult::new(Status::Fail, why),
                ..Row::default()
            });
        }
        runner.evidence.save()?;
        runner.evidence.tidy();

        let findings = std::mem::take(&mut runner.evidence.memory.findings).into_iter();
        let prior_findings: Vec<_> = findings
            .filter(|(scope, _)| earlier.contains(scope))
            .map(|(_, finding)| finding)
            .collect();
        Ok(Dashboard {
            project: tree.top.clone(),
            revision: revision.clone(),
            verdict: Verdict::of(&rows, &prior_findings),
            not_assessed: Domain::value_variants()
                .iter()
                .copied()
                .filter(|domain| rows.iter().all(|row| row.domain != *domain))
                .collect(),
            checks: rows,
            prior_findings,
            dismissed,
            changed_tracked_files,
        })
    }
}
