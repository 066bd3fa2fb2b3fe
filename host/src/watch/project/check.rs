//! A row of the check matrix, and what can become of it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use probehost_core::time::Time;
use probehost_core::{names, words};
use serde::{Deserialize, Serialize};

use super::domains::bundle::{Budget, Sizes};
use super::domains::counts::Counts;
use crate::platform::input::{FromNode, InputError, Node};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Domain {
    #[default]
    Build,
    #[value(alias = "test")]
    Tests,
    Debt,
    Api,
    Migrations,
    Dependencies,
    Security,
    Docs,
    Bundle,
}

impl Domain {
    /// Its tools ask a registry, so a result holds only when it is given.
    pub(super) fn is_scan(self) -> bool {
        matches!(self, Self::Dependencies | Self::Security)
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().expect("none is hidden").get_name())
    }
}

impl FromNode for Domain {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        let all =
            || words::list(&Vec::from_iter(Self::value_variants().iter().map(Self::to_string)), 9);
        Self::from_str(node.text()?, true)
            .map_err(|_| node.expected(&format!("one of {}", all()), "\"tests\""))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub(crate) name: String,
    pub(crate) domain: Domain,
    pub(crate) mandatory: bool,
    /// Relative to the project, as all of its paths are to this.
    pub(crate) folder: PathBuf,
    pub(crate) method: Method,
}

#[derive(Clone, Debug)]
pub(crate) enum Method {
    Run(Command),
    Markers,
    ValidSpec(PathBuf),
    Routes {
        spec: PathBuf,
        routes: Routes,
    },
    Migrations(PathBuf),
    Docs,
    /// It is measured only if all of these builds pass.
    Bundle {
        builds: Vec<Check>,
        paths: Vec<String>,
        budget: Budget,
    },
    /// It is known without looking, for this reason.
    Settled(Status, String),
}

#[derive(Clone, Debug)]
pub(crate) enum Routes {
    File(PathBuf),
    Command(Command),
}

#[derive(Clone, Debug)]
pub(crate) struct Command {
    pub(super) arguments: Vec<String>,
    pub(super) variables: Vec<(String, String)>,
    pub(super) time_limit: Duration,
    pub(super) needs_network: bool,
    pub(super) meanings: BTreeMap<i32, Meaning>,
    pub(super) junit: Option<PathBuf>,
    pub(super) reusable: bool,
}

/// What the project says that an exit status means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Meaning {
    Pass,
    /// It passes, and deserves a look.
    Warn,
    Fail(Fault),
    Unverified,
}

impl Command {
    pub(super) fn new(arguments: Vec<String>) -> Self {
        Self {
            needs_network: super::domains::scanners::needs_network(&arguments),
            arguments,
            variables: Vec::new(),
            time_limit: Duration::from_secs(1800),
            meanings: BTreeMap::new(),
            junit: None,
            reusable: true,
        }
    }
}

impl Check {
    /// Its command, or what it reads.
    pub(crate) fn source(&self) -> String {
        let source = match &self.method {
            Method::Run(command) | Method::Routes { routes: Routes::Command(command), .. } => {
                words::shell_line(&command.arguments)
            }
            Method::Markers => "source files".into(),
            Method::Docs => "Markdown files".into(),
            Method::ValidSpec(path)
            | Method::Migrations(path)
            | Method::Routes { routes: Routes::File(path), .. } => path.display().to_string(),
            Method::Bundle { paths, .. } => paths.join(" "),
            Method::Settled(..) => return String::new(),
        };
        if self.folder.as_os_str().is_empty() {
            source
        } else {
            format!("{source} (in {})", self.folder.display())
        }
    }

    /// The same for two checks that look at the same thing in the same way, whatever their names.
    pub(super) fn scope(&self) -> String {
        let detail = match &self.method {
            Method::Run(command) => serde_json::json!(command.variables).to_string(),
            Method::Routes { spec, .. } => spec.display().to_string(),
            Method::Bundle { budget, .. } => budget.kinds(),
            _ => String::new(),
        };
        names::fingerprint(format!("{}\n{}\n{detail}", self.domain, self.source()))
    }

    /// The scopes of the builds whose output one of these measures.
    pub(super) fn measured(checks: &[Self]) -> Vec<String> {
        let builds = checks.iter().flat_map(|check| {
            if let Method::Bundle { builds, .. } = &check.method { &builds[..] } else { &[] }
        });
        builds.map(Self::scope).collect()
    }

    /// Why it is not run, if it is not.
    pub(crate) fn settled(&self, network: bool) -> Option<(Status, &str)> {
        match &self.method {
            Method::Settled(status, why) => Some((*status, why)),
            Method::Run(command) | Method::Routes { routes: Routes::Command(command), .. }
                if command.needs_network && !network =>
            {
                Some((Status::Skipped, "it needs the network; add --network"))
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Status {
    Pass,
    Fail,
    #[default]
    Unverified,
    Skipped,
    #[serde(rename = "N/A")]
    NotApplicable,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "PASS",
            Self::Fail => "FAIL",
            Self::Unverified => "UNVERIFIED",
            Self::Skipped => "SKIPPED",
            Self::NotApplicable => "N/A",
        })
    }
}

/// Whose failure it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Fault {
    #[serde(rename = "product")]
    Product,
    #[serde(rename = "set-up")]
    SetUp,
}

/// What the evidence shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CheckResult {
    pub(crate) status: Status,
    pub(crate) exit_code: Option<i32>,
    /// The file that holds it all.
    pub(crate) evidence: Option<PathBuf>,
    pub(crate) summary: String,
    pub(crate) failure: Option<Fault>,
    /// It passed, with something that the project wants looked at.
    pub(super) concern: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tests: Option<Counts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sizes: Option<Sizes>,
    /// Each thing that was found, with its place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) observations: Vec<String>,
    /// When it was really run, if that was not now.
    pub(crate) reused_from: Option<Time>,
}

impl CheckResult {
    pub(super) fn new(status: Status, summary: impl Into<String>) -> Self {
        let failure = (status == Status::Fail).then_some(Fault::Product);
        Self { status, summary: summary.into(), failure, ..Self::default() }
    }

    pub(super) fn unverified(why: impl ToString) -> Self {
        Self::new(Status::Unverified, why.to_string())
    }

    /// A pass with this summary, unless there are problems.
    pub(super) fn unless(problems: Vec<String>, summary: String) -> Self {
        match problems.len() {
            0 => Self::new(Status::Pass, summary),
            count => Self {
                observations: problems,
                ..Self::new(Status::Fail, words::count(count, "problem"))
            },
        }
    }
}
