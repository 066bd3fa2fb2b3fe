//! Projects that a trusted root checks on a schedule. They run outside the cycle, which may not be
//! kept waiting, and leave their results for it.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use chrono_tz::Tz;
use probehost_core::alerts::{Problem, Verdict};
use probehost_core::check::Checked;
use probehost_core::schedule::{Schedule, Timetable};
use probehost_core::subject::{Kind, Status, SubjectId};
use probehost_core::time::{DAY, Time};
use probehost_core::{names, words};
use serde::{Deserialize, Serialize};

use super::check::Domain;
use super::tree::Tree;
use super::verdict::Overall;
use super::{Assessment, Dashboard};
use crate::platform::files::Keep;
use crate::platform::input::{FromNode, InputError, Node};
use crate::platform::{Context, files};

#[derive(Debug)]
pub(crate) struct Project {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    timetable: Timetable,
    only: Vec<Domain>,
    network: bool,
}

#[derive(Serialize, Deserialize)]
struct Latest {
    at: Time,
    /// `None` if it could not be checked.
    overall: Option<Overall>,
    reason: String,
    /// The checks that are to blame.
    causes: BTreeSet<String>,
}

impl Project {
    pub(crate) fn read(node: Node<'_>, zone: Tz) -> Result<Self, InputError> {
        let daily = Timetable { schedule: Schedule::Every { seconds: DAY, anchor: None }, zone };
        let path = if node.is_object() {
            node.required("path", "\"/srv/site\"")?
        } else {
            PathBuf::from_node(node)?
        };
        let name = words::line(&path.file_name().unwrap_or(path.as_os_str()).to_string_lossy(), 80);
        let mut project = Self { name, path, timetable: daily, only: Vec::new(), network: false };
        if node.is_object() {
            node.only_keys(&["path", "name", "schedule", "only", "network"])?;
            project.name =
                node.field::<String>("name")?.map_or(project.name, |name| words::line(&name, 80));
            project.only = node.field("only")?.unwrap_or_default();
            project.network = node.field("network")?.unwrap_or(false);
            if let Some(schedule) = node.get("schedule")? {
                project.timetable.schedule = schedule
                    .text()?
                    .parse()
                    .map_err(|why| schedule.error(format!("schedule {why}")))?;
            }
        }
        Ok(project)
    }

    /// Checks it if it is due, and says whether it did.
    pub(crate) async fn run_if_due(&self, context: &Context, now: Time) -> bool {
        let next = |latest: Latest| {
            self.timetable
                .clone()
                .anchored(latest.at)
                .next_after(latest.at)
                .filter(|_| latest.at <= now + DAY)
                .or((latest.at > now).then_some(now))
        };
        let has_waited = |latest| next(latest).is_some_and(|due| due <= now);
        let is_due = self.latest(context).is_ok_and(|latest| latest.is_none_or(has_waited));
        if !is_due {
            return false;
        }
        self.run(context, now).await
    }

    pub(crate) fn subject(&self) -> SubjectId {
        SubjectId::new(Kind::Project, &self.name)
    }

    /// Says whether it was checked.
    pub(crate) async fn run(&self, context: &Context, now: Time) -> bool {
        // Another cycle that is still at it will leave the result.
        let Ok(Some(_alone)) = files::try_lock(&context.home.state.path(self.folder())) else {
            return false;
        };
        let latest = match self.assess(context).await {
            Ok(Dashboard { verdict, checks, .. }) => {
                let to_blame = checks.into_iter().filter(|row| {
                    row.outcome.status == super::Status::Fail
                        || row.outcome.concern
                        || (row.mandatory && row.is_open())
                });
                Latest {
                    at: now,
                    overall: Some(verdict.overall),
                    reason: verdict.reason,
                    causes: to_blame.map(|row| row.name).collect(),
                }
            }
            Err(why) => Latest { at: now, overall: None, reason: why, causes: BTreeSet::new() },
        };
        let saved =
            context.home.state.write_json(self.folder() + "/latest.json", Keep::Flushed, &latest);
        saved
            .inspect_err(|error| {
                tracing::warn!("the result for {} could not be saved: {error}", self.name)
            })
            .is_ok()
    }

    pub(crate) fn standing(&self, context: &Context) -> Checked {
        let checked = Checked::healthy(self.subject(), &self.name);
        let Latest { at, overall, reason, causes } = match self.latest(context) {
            Ok(Some(latest)) => latest,
            Ok(None) => return checked.unknown("It has not been checked yet.".into()),
            Err(error) => {
                return checked.unknown(format!("Its result could not be read: {error}."));
            }
        };
        let (status, headline) = match overall {
            None => return checked.unknown(format!("It could not be checked: {reason}.")),
            Some(Overall::Healthy) => {
                return checked.noting(format!("checked at {}", at.readable()));
            }
            Some(Overall::NeedsAttention) => (Status::Degraded, "is in need of attention"),
            Some(Overall::Unhealthy) => (Status::Broken, "is unhealthy"),
        };
        let command = context.command(&format!(
            "project {}",
            words::shell_word(&context.root.locate(&self.path).to_string_lossy())
        ));
        let checked = checked.failing(
            status,
            format!("At {}, {reason}.", at.readable()),
            &format!("Run `{command}` for the evidence."),
        );
        Checked {
            verdict: Some(Verdict::Problem(Problem { causes, ..Problem::new(status) })),
            ..checked.saying(headline)
        }
    }

    async fn assess(&self, context: &Context) -> Result<Dashboard, String> {
        let tree = &Tree::open(&context.root.locate(&self.path), &context.home.environment)
            .map_err(|error| error.to_string())?;
        let checks = super::plan(tree, &self.only).map_err(|error| error.to_string())?;
        let evidence = super::usual_folder(&context.home, &tree.top);
        let assessment = Assessment {
            tree,
            secrets: &context.secrets,
            evidence,
            network: self.network,
            fresh: true,
            dismissed: &[],
            progress: &|_| {},
        };
        assessment
            .run(&checks)
            .await
            .map_err(|error| format!("its evidence could not be kept: {error}"))
    }

    fn latest(&self, context: &Context) -> io::Result<Option<Latest>> {
        context.home.state.read_json(self.folder() + "/latest.json")
    }

    /// A change to what is checked starts afresh.
    fn folder(&self) -> String {
        let what = serde_json::json!([self.path, self.only, self.network]).to_string();
        format!(
            "projects/scheduled/{}-{:.8}",
            names::for_file(&self.name),
            names::fingerprint(what)
        )
    }
}
