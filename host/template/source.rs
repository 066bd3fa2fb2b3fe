//! A probehost routine source for PROBE_NAME.

use probehost_sdk::source::{Job, Run, Source};
use probehost_sdk::{About, Finding, Grant, Json, Request, Settings};

struct Scheduler;
probehost_sdk::export_source!(Scheduler);

impl Source for Scheduler {
    const ABOUT: About =
        About::new("PROBE_ID", "PROBE_NAME", env!("CARGO_PKG_VERSION")).secret("PROBE_SECRET");

    /// Every request that the source makes. The operator approves this list.
    fn grant(_: &Settings) -> Result<Grant, String> {
        Ok(Grant::new().origin("https://api.example.com").bearer().get("/jobs"))
    }

    /// A job that is left out is reported as dropped. If the list has pages, read them all.
    fn list(_: &Settings) -> Result<Vec<Job>, Finding> {
        let reply = Request::get("/jobs").send()?.success("list jobs")?;
        reply.items("/jobs")?.map(job).collect()
    }
}

fn job(entry: Json) -> Result<Job, Finding> {
    let mut job = Job::new(entry.text("/id")?, entry.text("/name")?);
    job.runs = Some(entry.items("/runs")?.filter_map(run).collect());
    Ok(job.scheduled("common", entry.text("/cron")?, entry.find("/timezone")))
}

fn run(entry: Json) -> Option<Run> {
    let run = Run::started(entry.find("/id")?, entry.time("/started")?);
    Some(match (entry.time("/ended"), entry.find("/error")) {
        (None, _) => run,
        (Some(end), None) => run.succeeded(end),
        (Some(end), Some(error)) => run.failed(end, error),
    })
}

#[cfg(test)]
mod tests {
    use probehost_sdk::fake::Host;

    use super::*;

    #[test]
    fn a_job_is_listed_with_its_schedule() {
        let jobs = r#"{"jobs": [{"id": "j1", "name": "Backup", "cron": "0 2 * * *", "runs": []}]}"#;
        let listed = Host::new().reply("GET /jobs", 200, jobs).list::<Scheduler>("{}").unwrap();
        assert_eq!(listed[0].schedules[0].expression, "0 2 * * *");
    }

    #[test]
    fn a_rejected_key_lists_nothing() {
        assert!(Host::new().reply("GET /jobs", 401, "{}").list::<Scheduler>("{}").is_err());
    }
}
