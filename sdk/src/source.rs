//! Routine sources: a scheduler's jobs and their recent runs, read through its API.
//!
//! ```
//! use probehost_sdk::source::{Job, Source};
//! use probehost_sdk::{About, Finding, Grant, Json, Request, Settings};
//!
//! struct Acme;
//!
//! impl Source for Acme {
//!     const ABOUT: About = About::new("acme", "Acme", "1.0.0").secret("ACME_KEY");
//!
//!     fn grant(_: &Settings) -> Result<Grant, String> {
//!         Ok(Grant::new().origin("https://api.acme.example").bearer().get("/jobs"))
//!     }
//!
//!     fn list(_: &Settings) -> Result<Vec<Job>, Finding> {
//!         let reply = Request::get("/jobs").send()?.success("list jobs")?;
//!         let job = |entry: Json| {
//!             let job = Job::new(entry.text("/id")?, entry.text("/name")?);
//!             Ok(job.scheduled("common", entry.text("/cron")?, None))
//!         };
//!         reply.items("/jobs")?.map(job).collect()
//!     }
//! }
//!
//! probehost_sdk::export_source!(Acme);
//!
//! let jobs = r#"{"jobs": [{"id": "j1", "name": "Backup", "cron": "0 2 * * *"}]}"#;
//! let host = probehost_sdk::fake::Host::new().reply("GET /jobs", 200, jobs);
//! assert_eq!(host.list::<Acme>("{}").unwrap()[0].name, "Backup");
//! ```

pub use crate::glue::source::probehost::probe::listings::{
    Ending, Halt, Job, Outcome, Run, Schedule, State,
};
use crate::{About, Finding, Grant, Settings};

/// A routine source. Export it with [`export_source!`](crate::export_source).
pub trait Source {
    /// Who the source is.
    const ABOUT: About;

    /// The requests that these settings need, or what is wrong with the settings. They have the
    /// entry's `timezone` too, if it gives one.
    fn grant(settings: &Settings) -> Result<Grant, String>;

    /// Every job. One that is left out is reported as dropped, so a list that could not be read to
    /// its last page must be an error.
    fn list(settings: &Settings) -> Result<Vec<Job>, Finding>;
}

impl Job {
    /// An active job with no schedule, whose runs are not known.
    pub fn new(id: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            defined_in: String::new(),
            schedules: Vec::new(),
            state: State::Active,
            jitter_seconds: 0,
            last_fire: None,
            last_success: None,
            runs: None,
        }
    }

    /// Adds a schedule. [`Schedule`] lists the dialects.
    pub fn scheduled(mut self, dialect: &str, expression: &str, zone: Option<&str>) -> Self {
        let (dialect, expression, zone) = (dialect.into(), expression.into(), zone.map(Into::into));
        self.schedules.push(Schedule { expression, dialect, zone });
        self
    }
}

impl Run {
    /// One that is still going on. Times are in seconds since 1970.
    pub fn started(id: impl Into<String>, at: i64) -> Self {
        Self { id: id.into(), started: at, ending: None }
    }

    /// Says that it worked.
    pub fn succeeded(self, at: i64) -> Self {
        Self { ending: Some(Ending { at, outcome: Outcome::Ok, error: None }), ..self }
    }

    /// Says that it failed, and why in a few words.
    pub fn failed(self, at: i64, error: impl Into<String>) -> Self {
        let ending = Ending { at, outcome: Outcome::Failed, error: Some(error.into()) };
        Self { ending: Some(ending), ..self }
    }
}
