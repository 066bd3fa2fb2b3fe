//! Carrying out one check after another, and keeping the evidence of each.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io;
use std::path::Path;
use std::time::Instant;

use probehost_core::names;
use probehost_core::size::MIB;
use probehost_core::time::{DAY, Time};

use super::check::{Check, CheckResult, Command, Domain, Method, Routes, Status};
use super::domains::counts::Counts;
use super::domains::{api, bundle, debt, docs, migrations};
use super::evidence::{Evidence, Pass};
use super::tools::Tools;
use super::tree::Revision;
use super::{Assessment, judge};
use crate::platform::clock;
use crate::platform::process::{Capture, Ending, Helper, Leftovers};

const MAX_OUTPUT: usize = 32 * MIB;
const MOST_OBSERVATIONS: usize = 200;

pub(super) struct Runner<'a> {
    assessment: &'a Assessment<'a>,
    pub(super) evidence: Evidence,
    revision: &'a Revision,
    /// Of the project, before anything was run.
    inputs: Option<String>,
    /// The scopes of the builds whose output is measured, and so must really be made.
    measured: Vec<String>,
    /// By scope, so that a build that two checks need is run once.
    done: HashMap<String, CheckResult>,
    tools: Tools<'a>,
}

impl<'a> Runner<'a> {
    pub(super) fn new(
        assessment: &'a Assessment<'a>,
        checks: &[Check],
        evidence: Evidence,
        revision: &'a Revision,
    ) -> Self {
        let runs_commands = checks.iter().any(|check| matches!(check.method, Method::Run(_)));
        let inputs = if runs_commands { assessment.tree.fingerprint() } else { None };
        Self {
            assessment,
            tools: Tools::new(assessment.tree, evidence.folder.join("caches")),
            evidence,
            revision,
            inputs,
            measured: Check::measured(checks),
            done: HashMap::new(),
        }
    }

    /// The error is that evidence could not be kept.
    pub(super) async fn outcome(&mut self, check: &Check) -> io::Result<CheckResult> {
        let Assessment { tree, network, .. } = *self.assessment;
        if let Some((status, why)) = check.settled(network) {
            return Ok(CheckResult::new(status, why));
        }
        let (at, started) = (|path: &Path| check.folder.join(path), clock::now());
        let mut log = String::new();
        let mut outcome = match &check.method {
            Method::Run(command) => return self.run_or_reuse(check, command, started).await,
            Method::Routes { spec, routes } => self
                .list_routes(check, routes, &mut log)
                .await
                .and_then(|listing| api::compare(tree, &at(spec), &listing))
                .unwrap_or_else(CheckResult::unverified),
            Method::ValidSpec(spec) => api::validate(tree, &at(spec)),
            Method::Markers => debt::markers(tree, &check.folder, started).await,
            Method::Migrations(folder) => migrations::examine(tree, &at(folder)),
            Method::Docs => docs::references(tree, &check.folder),
            Method::Bundle { builds, paths, budget } => {
                if let Some(unbuilt) = self.build(builds).await? {
                    return Ok(unbuilt);
                }
                let (folder, sizes) =
                    (tree.top.join(&check.folder), &mut self.evidence.memory.sizes);
                let previous = sizes.get(&check.scope()).copied();
                let mut outcome = bundle::measure(&folder, paths, budget, previous)
                    .unwrap_or_else(CheckResult::unverified);
                sizes.extend(outcome.sizes.map(|measured| (check.scope(), measured)));
                if builds.is_empty() {
                    outcome.summary += "; no build was run, so the files may be old";
                }
                outcome
            }
            Method::Settled(..) => unreachable!("it was settled above"),
        };
        let secrets = self.assessment.secrets;
        outcome.summary = secrets.scrub(outcome.summary);
        outcome.observations =
            secrets.scrub(outcome.observations.join("\n")).lines().map(Into::into).collect();
        let log = log + &outcome.observations.join("\n");
        self.keep(check, outcome, &log, started)
    }

    async fn run_or_reuse(
        &mut self,
        check: &Check,
        command: &Command,
        started: Time,
    ) -> io::Result<CheckResult> {
        let scope = check.scope();
        if let Some(built) = self.done.get(&scope).filter(|_| self.measured.contains(&scope)) {
            return Ok(built.clone());
        }
        let inputs = self.inputs_of(check, command).await;
        if let Some(outcome) = self.reusable(&scope, inputs.as_ref(), started) {
            return Ok(outcome);
        }
        let (outcome, log) = self.run(check, command).await;
        let outcome = self.keep(check, outcome, &log, started)?;
        self.evidence.memory.passes.remove(&scope);
        if let Some(inputs) = inputs.filter(|_| outcome.status == Status::Pass) {
            let outputs = self.assessment.tree.outputs(&check.folder);
            let pass = Pass { inputs, outputs, at: started, outcome: outcome.clone() };
            self.evidence.memory.passes.insert(scope, pass);
        }
        Ok(outcome)
    }

    /// The error is why there is no list.
    async fn list_routes(
        &mut self,
        check: &Check,
        routes: &Routes,
        log: &mut String,
    ) -> Result<String, String> {
        match routes {
            Routes::File(file) => match self.assessment.tree.require(&check.folder.join(file)) {
                Ok(list) => Ok(list.text().into()),
                Err(error) => Err(error.to_string()),
            },
            Routes::Command(command) => {
                let (ran, its_log) = self.execute(check, command).await;
                *log += &its_log;
                match ran {
                    Capture { ending: Ending::Exited(0), bytes_cut: 0, output, .. } => Ok(output),
                    _ => Err(format!("the command that lists the routes {}", ran.ending)),
                }
            }
        }
    }

    /// Runs a bundle's builds. If one does not pass, gives what that makes of the bundle.
    async fn build(&mut self, builds: &[Check]) -> io::Result<Option<CheckResult>> {
        for build in builds {
            let CheckResult { status, evidence, .. } = Box::pin(self.outcome(build)).await?;
            if !matches!(status, Status::Pass | Status::NotApplicable) {
                let why = "its build did not pass, so there is no size";
                return Ok(Some(CheckResult { evidence, ..CheckResult::unverified(why) }));
            }
        }
        Ok(None)
    }

    async fn run(&mut self, check: &Check, command: &Command) -> (CheckResult, String) {
        let tree = self.assessment.tree;
        let report = command.junit.as_ref().map(|file| check.folder.join(file));
        let written = || {
            report.as_ref().and_then(|file| tree.top.join(file).metadata().ok()?.modified().ok())
        };
        let before = written();
        let (ran, log) = self.execute(check, command).await;
        let junit = report.as_ref().map(|file| match tree.require(file) {
            Ok(_) if written() == before => {
                Err(format!("{} is from an earlier run", file.display()))
            }
            Ok(xml) => {
                Counts::in_junit(xml.text()).map_err(|why| format!("{}: {why}", file.display()))
            }
            Err(error) => Err(error.to_string()),
        });
        let cannot_look = command.needs_network
            && check.domain == Domain::Dependencies
            && command.arguments[0] == "go"
            && tree.environment.get("GOPROXY") == Some("off");
        if cannot_look {
            return (CheckResult::unverified("GOPROXY is off"), log);
        }
        (judge::judge(check.domain, command, &ran, junit), log)
    }

    /// Also gives its part of the evidence. Both are without secrets.
    async fn execute(&mut self, check: &Check, command: &Command) -> (Capture, String) {
        let version = self.tools.version(command, &check.folder).await;
        let folder = &self.assessment.tree.top.join(&check.folder);
        let (environment, began) = (&self.tools.environment(command), Instant::now());
        let helper = Helper {
            arguments: &command.arguments,
            input: &[],
            folder,
            environment,
            time_limit: command.time_limit,
            output_limit: MAX_OUTPUT,
        };

        let Assessment { tree, secrets, .. } = self.assessment;
        secrets.adopt_from(environment);
        check
            .folder
            .ancestors()
            .flat_map(|folder| tree.dotenvs(folder))
            .for_each(|file| secrets.adopt_from(&file));
        let ran = helper.capture(Leftovers::Kill, secrets).await;
        let extent = if ran.bytes_cut == 0 {
            "whole".into()
        } else {
            format!("{} bytes were cut from the middle", ran.bytes_cut)
        };
        let log = format!(
            "Tool: {version}\nEnding: it {}, after {:.1} s\nOutput: {extent}, with secrets redacted\n\n{}",
            ran.ending,
            began.elapsed().as_secs_f32(),
            ran.output
        );
        (ran, log)
    }

    fn keep(
        &mut self,
        check: &Check,
        mut outcome: CheckResult,
        log: &str,
        started: Time,
    ) -> io::Result<CheckResult> {
        let (Assessment { tree, secrets, .. }, mut text) = (self.assessment, String::new());
        for (label, value) in [
            ("Check", format!("{} ({})", check.name, check.domain)),
            ("Result", format!("{}: {}", outcome.status, outcome.summary)),
            ("Source", secrets.scrub(check.source())),
            ("Folder", tree.top.join(&check.folder).display().to_string()),
            ("Revision", self.revision.to_string()),
            ("Started", started.to_string()),
            ("Finished", clock::now().to_string()),
        ] {
            let _ = writeln!(text, "{label}: {value}");
        }
        outcome.evidence =
            Some(self.evidence.keep(self.done.len() + 1, &check.name, &(text + log))?);
        if let Some(more @ 1..) = outcome.observations.len().checked_sub(MOST_OBSERVATIONS) {
            outcome
                .observations
                .splice(MOST_OBSERVATIONS.., [format!("…and {more} more, in the evidence")]);
        }
        self.done.insert(check.scope(), outcome.clone());
        Ok(outcome)
    }

    /// `None` for a check whose result must not be reused.
    async fn inputs_of(&mut self, check: &Check, command: &Command) -> Option<String> {
        let is_timely = command.needs_network || check.domain.is_scan();
        let project = self.inputs.clone().filter(|_| command.reusable && !is_timely)?;
        let program = self.assessment.tree.program(&command.arguments[0], &check.folder)?;
        let built = program.metadata().ok()?.modified().ok()?;
        let version = self.tools.version(command, &check.folder).await;
        Some(names::fingerprint(format!(
            "{project} {:?} {command:?} {program:?} {built:?} {version}",
            self.revision
        )))
    }

    fn reusable(&self, scope: &String, inputs: Option<&String>, now: Time) -> Option<CheckResult> {
        let pass = self
            .evidence
            .memory
            .passes
            .get(scope)
            .filter(|_| !self.assessment.fresh && !self.measured.contains(scope))?;
        let holds = Some(&pass.inputs) == inputs
            && (0..DAY).contains(&(now - pass.at))
            && pass.outputs.iter().all(|output| self.assessment.tree.has(output))
            && pass.outcome.evidence.as_ref()?.exists();
        holds.then(|| CheckResult { reused_from: Some(pass.at), ..pass.outcome.clone() })
    }
}
