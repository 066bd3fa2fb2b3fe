//! Kubernetes: CronJobs, and the Jobs that they have made.

use std::collections::BTreeMap;

use probehost_sdk::source::{Job, Run, Source, State};
use probehost_sdk::{About, Finding, Grant, Json, Request, Settings, escape};

struct Kubernetes;
probehost_sdk::export_source!(Kubernetes);

const GONE: &str = "its Job is gone, and Kubernetes noted no success for it";

impl Source for Kubernetes {
    const ABOUT: About = About::new("kubernetes", "Kubernetes", "1.0.0").secret("KUBERNETES_TOKEN");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["namespaces", "timezone"])?;
        Ok(Grant::new()
            .bearer()
            .get("/apis/batch/v1/cronjobs?limit&continue")
            .get("/apis/batch/v1/jobs?limit&continue")
            .get("/apis/batch/v1/namespaces/*/cronjobs?limit&continue")
            .get("/apis/batch/v1/namespaces/*/jobs?limit&continue"))
    }

    fn list(settings: &Settings) -> Result<Vec<Job>, Finding> {
        let named = settings.list("namespaces");
        let mut scopes =
            Vec::from_iter(named.iter().map(|name| format!("namespaces/{}/", escape(name))));
        if scopes.is_empty() {
            scopes.push(String::new());
        }
        let mut all = Vec::new();
        for scope in scopes {
            let cron_jobs = read_all(&scope, "cronjobs", CronJob::read)?;
            let mut runs = BTreeMap::<_, Vec<_>>::new();
            for (owner, run) in
                read_all(&scope, "jobs", |job| Ok(run_of(job)))?.into_iter().flatten()
            {
                runs.entry(owner).or_default().push(run);
            }
            for cron_job in cron_jobs {
                let own = runs.remove(&cron_job.uid).unwrap_or_default();
                all.push(cron_job.with_runs(own));
            }
        }
        Ok(all)
    }
}

/// Every page. A short or empty one is not the end.
fn read_all<T>(
    scope: &str,
    kind: &str,
    read: impl Fn(&Json) -> Result<T, Finding>,
) -> Result<Vec<T>, Finding> {
    let (mut all, mut next) = (Vec::new(), String::new());
    loop {
        let reply = Request::get(format!("/apis/batch/v1/{scope}{kind}?limit=100{next}")).send()?;
        if reply.status == 410 && !next.is_empty() {
            // The version that was being listed has been compacted away.
            (all, next) = Default::default();
            continue;
        }
        let action = match scope {
            "" => {
                format!("list {kind} in every namespace (the setting `namespaces` asks for fewer)")
            }
            _ => format!("list {kind} in {}", scope.trim_end_matches('/')),
        };
        let page = reply.success(&action)?;
        page.text("/metadata/resourceVersion")?;
        for item in page.items("/items")? {
            all.push(read(&item)?);
        }
        match page.find("/metadata/continue").filter(|token| !token.is_empty()) {
            Some(token) => next = format!("&continue={}", escape(token)),
            None => return Ok(all),
        }
    }
}

struct CronJob {
    uid: String,
    job: Job,
    /// The names of its Jobs that had not ended.
    active: Vec<String>,
}

impl CronJob {
    fn read(item: &Json) -> Result<Self, Finding> {
        let (namespace, name) = (item.text("/metadata/namespace")?, item.text("/metadata/name")?);
        let written = item.text("/spec/schedule")?;
        // A zone in front is not supported, and still comes before `timeZone`.
        let prefixed =
            ["TZ=", "CRON_TZ="].iter().find_map(|key| written.strip_prefix(key)?.split_once(' '));
        let (zone, schedule) = match prefixed {
            Some((zone, schedule)) => (Some(zone), schedule),
            None => (item.find("/spec/timeZone"), written),
        };
        let job = Job {
            defined_in: format!("Kubernetes, namespace {namespace}"),
            state: if item.0["spec"]["suspend"] == true { State::Paused } else { State::Active },
            last_fire: item.time("/status/lastScheduleTime"),
            last_success: item.time("/status/lastSuccessfulTime"),
            ..Job::new(format!("{namespace}/{name}"), name).scheduled("kubernetes", schedule, zone)
        };
        let active = item.items("/status/active").into_iter().flatten();
        let active = active.filter_map(|job| job.find("/name").map(Into::into)).collect();
        Ok(Self { uid: item.text("/metadata/uid")?.into(), job, active })
    }

    /// A history limit or a time to live may have removed the last Job. The status still tells of it.
    fn with_runs(self, mut runs: Vec<Run>) -> Job {
        let Self { job, active, .. } = self;
        if let Some(due) = job.last_fire {
            let last = Run::started(format!("{}-{}", job.name, due / 60), due);
            if runs.iter().all(|run| run.id != last.id) {
                runs.push(match job.last_success.filter(|&end| end >= due) {
                    _ if active.contains(&last.id) => last,
                    Some(end) => last.succeeded(end),
                    None => last.failed(due, GONE),
                });
            }
        }
        Job { runs: Some(runs), ..job }
    }
}

/// A Job as a run, with the uid of the CronJob that owns it.
fn run_of(job: &Json) -> Option<(String, Run)> {
    let mut owners = job.items("/metadata/ownerReferences").ok()?;
    let owner = owners.find(|owner| owner.find("/kind") == Some("CronJob"))?;
    let run = Run::started(job.find("/metadata/name")?, job.time("/metadata/creationTimestamp")?);
    // `status.failed` counts pods, even in a Job that goes on to succeed.
    let ending = job.items("/status/conditions").into_iter().flatten().find(|condition| {
        condition.find("/status") == Some("True")
            && matches!(condition.find("/type"), Some("Complete" | "Failed"))
    });
    let run = match ending {
        None => run,
        Some(ending) => {
            let at = ending.time("/lastTransitionTime").unwrap_or(run.started);
            let why =
                ending.find("/message").or(ending.find("/reason")).unwrap_or("its Job failed");
            if ending.find("/type") == Some("Complete") {
                run.succeeded(at)
            } else {
                run.failed(at, why)
            }
        }
    };
    Some((owner.find("/uid")?.into(), run))
}
