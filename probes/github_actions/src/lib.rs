//! GitHub Actions: the workflows that have a schedule, and their scheduled runs.

use base64::Engine as _;
use probehost_sdk::source::{Halt, Job, Run, Source, State};
use probehost_sdk::{About, Finding, Grant, Json, Reply, Request, Settings, escape};
use yaml_rust2::{Yaml, YamlLoader};

struct Actions;
probehost_sdk::export_source!(Actions);

const FOLDER: &str = ".github/workflows/";

/// Under load, GitHub begins a scheduled run hours late, and drops some of those that come often.
const DELAY_SECONDS: u32 = 4 * 3600;

impl Source for Actions {
    const ABOUT: About =
        About::new("github_actions", "GitHub Actions", "1.0.0").secret("GITHUB_TOKEN");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["repo", "timezone"])?;
        repos(settings)?;
        let grant = Grant::new()
            .origin("https://api.github.com")
            .origin_variable("GITHUB_API_URL")
            .host_variable("GH_HOST", "github.com", "https://api.*")
            .host_variable("GH_HOST", "ghe.com", "https://api.*")
            .doubtful_host_variable("GH_HOST", "https://*/api/v3")
            .bearer()
            .header("X-GitHub-Api-Version");
        // A renamed repository redirects to the second.
        Ok(["/repos/*/*", "/repositories/*"].into_iter().fold(grant, |grant, repo| {
            grant
                .get(&format!("{repo}/actions/workflows?per_page&page"))
                .get(&format!("{repo}/actions/workflows/*/runs?event&per_page"))
                .get(&format!("{repo}/contents/{FOLDER}*"))
        }))
    }

    fn list(settings: &Settings) -> Result<Vec<Job>, Finding> {
        let mut jobs = Vec::new();
        for repo in repos(settings).map_err(Finding::unknown)? {
            for workflow in workflows(&repo)? {
                jobs.extend(job(&repo, &workflow)?);
            }
        }
        Ok(jobs)
    }
}

fn repos(settings: &Settings) -> Result<Vec<String>, String> {
    let is_name = |part: &str| {
        !part.trim_matches('.').is_empty()
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let read = |text: &String| {
        let mut parts = text.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
        let (name, owner) = parts.next().zip(parts.next())?;
        (is_name(owner) && is_name(name)).then(|| format!("{owner}/{name}"))
    };
    let all: Option<Vec<_>> = settings.list("repo").iter().map(read).collect();
    all.filter(|all| !all.is_empty())
        .ok_or(r#"repo must be one or a list, such as "acme/site""#.into())
}

fn workflows(repo: &str) -> Result<Vec<Json>, Finding> {
    let mut all = Vec::<Json>::new();
    for page in 1.. {
        let reply = get(&format!("/repos/{repo}/actions/workflows?per_page=100&page={page}"))?;
        if reply.status == 404 && reply.find("/message").is_some() {
            let gone =
                Finding::fail("gone", format!("{repo} is not there, or the key cannot see it."));
            return Err(
                gone.remedy("Check its name, and that the key may read its Actions and Contents.")
            );
        }
        let reply = reply.success("list workflows")?;
        let before = all.len();
        for workflow in reply.items("/workflows")? {
            if all.iter().all(|earlier| earlier.0["id"] != workflow.0["id"]) {
                all.push(workflow);
            }
        }
        if reply.value("/total_count")?.as_u64().is_some_and(|total| all.len() as u64 >= total) {
            break;
        } else if all.len() == before {
            return Err(Finding::unknown("Its list of workflows changed while it was being read."));
        }
    }
    Ok(all)
}

/// `None` for a workflow with no schedule.
fn job(repo: &str, workflow: &Json) -> Result<Option<Job>, Finding> {
    let (path, state) = (workflow.text("/path")?, workflow.text("/state")?);
    // Others, such as Dependabot's, are not files. The host sends no path with these marks.
    let file = path
        .strip_prefix(FOLDER)
        .filter(|file| !file.contains(['/', '\\', '@', ';', '%', '?', '#']));
    let Some(file) = file.filter(|_| state != "deleted") else { return Ok(None) };
    let mut job = Job::new(format!("{repo}/{file}"), workflow.text("/name")?);
    let Some(text) = content(repo, file)? else { return Ok(None) };
    match YamlLoader::load_from_str(text.trim_start_matches('\u{feff}')).as_deref() {
        Ok([top, ..]) => {
            for entry in top["on"]["schedule"].as_vec().into_iter().flatten() {
                let (cron, zone) = (entry["cron"].as_str(), entry["timezone"].as_str());
                job = job.scheduled("debian", cron.unwrap_or_default(), zone.or(Some("UTC")));
            }
            if job.schedules.is_empty() && top["on"]["schedule"] == Yaml::BadValue {
                return Ok(None);
            }
        }
        _ if text.contains("schedule") => job = job.scheduled("debian", "not valid YAML", None),
        _ => return Ok(None),
    }
    let state = match state {
        "active" => State::Active,
        "disabled_inactivity" => State::Halted(Halt {
            observation: "GitHub has switched it off, because its repository has had no activity for 60 days.".into(),
            remedy: format!("Run `gh workflow enable {} --repo {repo}`, or enable it on the Actions page.", workflow.value("/id")?),
        }),
        _ => State::Paused,
    };
    let runs = if matches!(state, State::Active) { runs(repo, workflow)? } else { Vec::new() };
    let defined_in = format!("{repo}/{path}");
    Ok(Some(Job { defined_in, state, jitter_seconds: DELAY_SECONDS, runs: Some(runs), ..job }))
}

/// `None` if the default branch, which alone is run on a schedule, has no such file.
fn content(repo: &str, file: &str) -> Result<Option<String>, Finding> {
    let reply = get(&format!("/repos/{repo}/contents/{FOLDER}{}", escape(file)))?;
    if reply.status == 404 && reply.find("/message").is_some() {
        return Ok(None);
    }
    let encoded =
        reply.success("read the repository's contents")?.text("/content")?.replace('\n', "");
    let bytes =
        base64::prelude::BASE64_STANDARD.decode(encoded).map_err(|_| Finding::not_understood())?;
    Ok(Some(String::from_utf8_lossy(&bytes).into()))
}

fn runs(repo: &str, workflow: &Json) -> Result<Vec<Run>, Finding> {
    let id = workflow.value("/id")?.as_u64().ok_or_else(Finding::not_understood)?;
    let reply =
        get(&format!("/repos/{repo}/actions/workflows/{id}/runs?event=schedule&per_page=20"))?;
    let run = |item: Json| {
        let (id, created) = (item.0["id"].to_string(), item.time("/created_at")?);
        if item.find("/status") != Some("completed") {
            // An old run may be having another attempt.
            return Some(Run::started(id, item.time("/run_started_at").unwrap_or(created)));
        }
        let (run, end) = (Run::started(id, created), item.time("/updated_at")?);
        Some(match item.find("/conclusion").unwrap_or_default() {
            "success" | "neutral" | "skipped" => run.succeeded(end),
            other => {
                let page = item.find("/html_url").unwrap_or_default();
                run.failed(end, format!("{}: {page}", other.replace('_', " ")))
            }
        })
    };
    Ok(reply.success("list runs")?.items("/workflow_runs")?.filter_map(run).collect())
}

fn get(path: &str) -> Result<Reply, Finding> {
    let request = Request::get(path).header("Accept", "application/vnd.github+json");
    let reply = request.header("X-GitHub-Api-Version", "2022-11-28").send()?;
    match reply.status == 403 && reply.mentions("rate limit") {
        true => Err(reply.shows(Finding::rate_limited(), "")),
        false => Ok(reply),
    }
}
