//! Other programs' work, held on disk until the integration that it needs is healthy.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use probehost_core::alerts::{Gravity, Notice};
use probehost_core::names;
use probehost_core::size::{KIB, MIB};
use probehost_core::system::MOST_ATTEMPTS;
use probehost_core::time::Time;
use serde::{Deserialize, Serialize};

use crate::platform::audit::{Log, Record};
use crate::platform::clock::Clock;
use crate::platform::files::Keep;
use crate::platform::input::InputError;
use crate::platform::process::{Ending, Helper, Identity, Leftovers, MARK};
use crate::platform::{Context, files};

const FOLDER: &str = "queue";
const LAST_ID: &str = "queue/last-id";
/// Held by whoever is running jobs.
const RUNNER: &str = "queue/runner";
const MOST_JOBS: usize = 10_000;
/// What a job is saved with before it starts, since the monitor may not live to say how it ended.
const INTERRUPTED: &str = "the monitor stopped while it ran";
/// After this, no further job is started in one cycle.
const TIME_BUDGET: Duration = Duration::from_secs(300);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Job {
    pub(crate) id: u64,
    /// The id of an integration.
    pub(crate) needs: String,
    pub(crate) command: Vec<String>,
    pub(crate) folder: PathBuf,
    pub(crate) timeout_seconds: u64,
    pub(crate) added_at: Time,
    pub(crate) attempts: usize,
    pub(crate) last_error: Option<String>,
}

pub(crate) struct Queue<'a>(&'a Context);

impl<'a> Queue<'a> {
    /// Only a trusted root has one.
    pub(crate) fn of(context: &'a Context) -> Option<Self> {
        context.home.is_trusted().then_some(Self(context))
    }

    /// Gives the job its id, once it is on the disk.
    pub(crate) fn add(&self, mut job: Job) -> io::Result<u64> {
        let state = &self.0.home.state;
        std::fs::create_dir_all(state.path(FOLDER))?;
        let _alone = files::lock(&state.path(FOLDER))?;
        let ids = self.ids();
        if ids.len() >= MOST_JOBS || job.command.iter().map(String::len).sum::<usize>() > 128 * KIB
        {
            return Err(io::Error::other(format!(
                "the queue holds at most {MOST_JOBS} jobs, of 128 KiB each"
            )));
        }
        let last =
            state.read(LAST_ID, KIB).ok().flatten().and_then(|text| text.text().parse().ok());
        job.id = last.max(ids.last().copied()).unwrap_or(0) + 1;
        state.replace(LAST_ID, Keep::Shared, |file| write!(file, "{}", job.id))?;
        self.save(&job).map(|()| job.id)
    }

    /// In the order in which they were added.
    pub(crate) fn jobs(&self) -> Vec<Result<Job, InputError>> {
        self.ids().into_iter().filter_map(|id| self.load(id).transpose()).collect()
    }

    /// Says whether there was such a job.
    pub(crate) fn remove(&self, id: u64) -> io::Result<bool> {
        Ok(files::if_present(self.0.home.state.remove(file(id)))?.is_some())
    }

    /// One for each job that has been given up on, and so holds up those behind it.
    pub(crate) fn notices(&self) -> Vec<Notice> {
        let stuck = self.jobs().into_iter().filter_map(|job| match job {
            Ok(job) if self.is_running(&job) => None,
            Ok(Job { id, attempts: MOST_ATTEMPTS.., last_error: Some(why), needs, .. }) => {
                let drop = self.0.command(&format!("queue drop {id}"));
                let text = format!(
                    "Queued job {id} failed {MOST_ATTEMPTS} times ({why}), and holds up what is \
                     queued behind it for {needs}. Run `{drop}` to go on without it."
                );
                Some((id.to_string(), text))
            }
            Ok(_) => None,
            Err(error) => {
                let text =
                    format!("A queued job cannot be read, and holds up all behind it. {error}.");
                Some((names::fingerprint(&error.file), text))
            }
        });
        stuck
            .map(|(id, text)| Notice::new(Gravity::Trouble, &format!("queue:{id}"), text))
            .collect()
    }

    /// Runs what is ready, in order for each integration. A job that fails is tried in the next cycle.
    pub(crate) async fn run(
        &self,
        is_healthy: impl Fn(&str) -> bool,
        clock: Clock,
    ) -> io::Result<()> {
        let (context, ids, started) = (self.0, self.ids(), Instant::now());
        if ids.is_empty() {
            return Ok(());
        }
        let Some(_alone) = files::try_lock(&context.home.state.path(RUNNER))? else {
            return Ok(());
        };
        let mut held = HashSet::new();
        for mut job in ids
            .into_iter()
            .map_while(|id| self.load(id).ok())
            .flatten()
            .take_while(|_| started.elapsed() < TIME_BUDGET)
        {
            let time_limit = Duration::from_secs(job.timeout_seconds);
            let orphans = self.processes(&job);
            if orphans.iter().any(|each| each.age() > time_limit) {
                join_all(orphans.iter().map(|each| each.stop(Duration::from_secs(1)))).await;
            }
            if held.contains(&job.needs)
                || orphans.iter().any(Identity::is_alive)
                || !is_healthy(&job.needs)
                || job.attempts >= MOST_ATTEMPTS
                || job.command.is_empty()
            {
                held.insert(job.needs);
                continue;
            }
            (job.attempts, job.last_error) = (job.attempts + 1, Some(INTERRUPTED.into()));
            self.save(&job)?;
            let helper = Helper {
                arguments: &job.command,
                input: &[],
                folder: &job.folder,
                environment: &context.home.environment.with([(MARK, self.mark(&job))]),
                time_limit,
                output_limit: 8 * KIB,
            };
            let ran = helper.capture(Leftovers::Keep, &context.secrets).await;
            let said = format!("Queued job {} {}.", job.id, ran.ending);
            context.audit(|| {
                Record::new(Log::Actions, "queued_job", said, clock.now())
                    .with("output", &ran.output)
            });
            if ran.ending == Ending::Exited(0) {
                self.remove(job.id)?;
            } else if context.home.state.exists(file(job.id)) {
                job.last_error = Some(format!("it {}", ran.account()));
                self.save(&job)?;
                held.insert(job.needs);
            }
        }
        Ok(())
    }

    /// Whether under another cycle, or since one was killed.
    pub(crate) fn is_running(&self, job: &Job) -> bool {
        !self.processes(job).is_empty()
    }

    fn processes(&self, job: &Job) -> Vec<Identity> {
        let has_no_ending = job.last_error.as_deref() == Some(INTERRUPTED);
        if has_no_ending { Identity::marked(&self.mark(job)) } else { Vec::new() }
    }

    fn mark(&self, job: &Job) -> String {
        let place = files::resolved(&self.0.home.state.path(file(job.id)));
        names::fingerprint(format!("{} {}", place.display(), job.attempts))
    }

    fn ids(&self) -> Vec<u64> {
        let names = self.0.home.state.names_in(FOLDER).unwrap_or_default();
        let mut ids: Vec<_> =
            names.iter().filter_map(|name| name.strip_suffix(".json")?.parse().ok()).collect();
        ids.sort_unstable();
        ids
    }

    fn load(&self, id: u64) -> Result<Option<Job>, InputError> {
        let state = &self.0.home.state;
        let parse = |text: &str| {
            serde_json::from_str(text)
                .map_err(|error| InputError::new(state.path(file(id)).display(), error.to_string()))
        };
        state.read(file(id), MIB)?.map(|source| parse(source.text())).transpose()
    }

    fn save(&self, job: &Job) -> io::Result<()> {
        self.0.home.state.write_json(file(job.id), Keep::Private, job)
    }
}

fn file(id: u64) -> String {
    format!("{FOLDER}/{id}.json")
}
