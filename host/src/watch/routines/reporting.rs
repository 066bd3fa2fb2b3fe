//! A job's side of reporting its runs, for `host exec` and `host record`. It needs only the job's
//! own folder among the records.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use probehost_core::routines::{Run, RunOutcome, RunRecord, RunReport};
use probehost_core::time::{Seconds, Time};

use super::{record, spool};
use crate::platform::files::Keep;
use crate::platform::random;
use crate::platform::root::{Confined, Root};
use crate::platform::secrets::Secrets;

/// Starts the name of a file that `host exec` holds while its job runs.
const RUNNING: &str = "running-";
const KILLED: &str = "it was killed, or its machine went down";

pub(crate) struct Reporter {
    pub(crate) root: Root,
    pub(crate) secrets: Secrets,
    /// The routine's id, name or skill.
    pub(crate) routine: String,
    pub(crate) output_path: Option<PathBuf>,
    pub(crate) grace: Option<Seconds>,
    pub(crate) max_run: Option<Seconds>,
}

/// A run that `host exec` has begun.
pub(crate) struct Begun {
    id: String,
    at: Time,
    /// `None` if its start could not be recorded.
    held: Option<File>,
}

impl Begun {
    pub(crate) fn new(at: Time) -> Self {
        Self { id: random::name(), at, held: None }
    }

    fn file(&self) -> String {
        format!("{RUNNING}{}-{}", self.id, self.at.epoch())
    }
}

impl Reporter {
    pub(crate) fn begin(&self, begun: &mut Begun) -> io::Result<()> {
        let (folder, mut record) = record::open(&self.root, &self.routine)?;
        let names = folder.names()?;
        spool::drop_oldest(&folder, &names);
        let mut reports = Vec::from_iter(record.unreported_run(None));
        reports.extend(names.iter().filter_map(|name| killed_run(&folder, name)));
        reports.push(RunReport {
            id: Some(begun.id.clone()),
            run: Run::started(begun.at),
            ..RunReport::default()
        });

        record.start(begun.at);
        record.output_path = None;
        // Its end says all of this again, and only that is waited for.
        self.save(&folder, self.with_limits(record, begun), reports, Keep::Shared)?;
        begun.held = folder.hold(&begun.file()).ok();
        Ok(())
    }

    pub(crate) fn end(&self, begun: Begun, mut report: RunReport) -> io::Result<()> {
        let (folder, mut record) = record::open(&self.root, &self.routine)?;
        let has_reported_itself = begun.held.is_some()
            && record.running_since.is_none()
            && (!record.is_reported || record.run_id.is_none());
        let Run { outcome, ended_at, .. } = report.run;
        match record.last_run_status {
            // A job that ends well may have had more to say.
            Some(own) if has_reported_itself && outcome == Some(RunOutcome::Ok) => {
                (report.run.outcome, report.error) = (Some(own), record.last_run_error.clone());
            }
            _ => record.finish(
                outcome.unwrap_or(RunOutcome::Failed),
                report.error.clone(),
                ended_at.unwrap_or(begun.at),
            ),
        }
        record.duration_ms = report.run.duration_ms;
        record.last_fired_at = record.last_fired_at.max(Some(begun.at));
        (report.id, report.run.started_at) = (Some(begun.id.clone()), Some(begun.at));
        let saved =
            self.save(&folder, self.with_limits(record, &begun), vec![report], Keep::Flushed);
        let _ = folder.remove(begun.file().as_ref());
        saved
    }

    /// Reports the end of a run whose start nobody may have seen.
    pub(crate) fn record(
        &self,
        outcome: RunOutcome,
        report: RunReport,
        at: Time,
    ) -> io::Result<()> {
        let (folder, mut record) = record::open(&self.root, &self.routine)?;
        let earlier = record.unreported_run(None);
        record.start(at);
        record.finish(outcome, report.error.clone(), at);
        (record.duration_ms, record.output_path, record.run_id) = (None, None, None);
        self.save(&folder, record, earlier.into_iter().chain([report]).collect(), Keep::Flushed)
    }

    fn with_limits(&self, record: RunRecord, begun: &Begun) -> RunRecord {
        RunRecord {
            grace_seconds: self.grace,
            max_run_seconds: self.max_run,
            run_id: Some(begun.id.clone()),
            ..record
        }
    }

    fn save(
        &self,
        folder: &Confined,
        mut record: RunRecord,
        reports: Vec<RunReport>,
        keep: Keep,
    ) -> io::Result<()> {
        record.output_path = self.output_path.clone().or(record.output_path);
        spool::add(folder, &random::ordered_name(), reports, &self.secrets, keep)?;
        record::save(folder, &record, &self.secrets, keep)
    }
}

/// The id and start of a run, if this is the name of the file that its `host exec` holds.
pub(super) fn running(name: &str) -> Option<(&str, Time)> {
    let (id, start) = name.strip_prefix(RUNNING)?.split_once('-')?;
    Some((id, Time::from_epoch(start.parse().ok()?)))
}

/// The end of a run whose `host exec` has gone, if `name` is the file that it held.
fn killed_run(folder: &Confined, name: &str) -> Option<RunReport> {
    let (id, start) = running(name)?;
    let run = Run { outcome: Some(RunOutcome::Failed), ..Run::started(start) };
    folder.remove_abandoned(name).then(|| RunReport {
        id: Some(id.into()),
        run,
        error: Some(KILLED.into()),
        output: None,
    })
}
