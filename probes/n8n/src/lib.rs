//! n8n: the workflows that have a Schedule Trigger, and their executions.

mod rule;

use probehost_sdk::source::{Job, Run, Source, State};
use probehost_sdk::{About, Finding, Grant, Json, Reply, Request, Settings, Value, escape};

struct N8n;
probehost_sdk::export_source!(N8n);

const TRIGGER: &str = "n8n-nodes-base.scheduleTrigger";

/// Of a workflow's executions, in search of a scheduled one among those of its webhooks.
const MOST_PAGES: usize = 5;

impl Source for N8n {
    const ABOUT: About = About::new("n8n", "n8n", "1.0.0").secret("N8N_API_KEY");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["timezone"])?;
        Ok(Grant::new()
            .path_prefix("/api/v1")
            .key_in_header("X-N8N-API-KEY", "")
            .get("/api/v1/workflows?limit&cursor&excludePinnedData")
            .get("/api/v1/executions?limit&cursor&workflowId&status"))
    }

    fn list(settings: &Settings) -> Result<Vec<Job>, Finding> {
        let (mut jobs, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(after) = cursor {
            // A workflow comes whole, and twice over.
            let page = get(
                &format!("workflows?limit=20&excludePinnedData=true{after}"),
                "list workflows",
            )?;
            for workflow in page.items("/data")? {
                jobs.extend(job(&workflow, settings.text("timezone").as_deref())?);
            }
            cursor = next_page(&page);
        }
        Ok(jobs)
    }
}

/// `None` for a workflow with no schedule.
fn job(workflow: &Json, usual_zone: Option<&str>) -> Result<Option<Job>, Finding> {
    // The other nodes may be a draft.
    let nodes = workflow.list("/activeVersion/nodes").or_else(|_| workflow.list("/nodes"))?;
    let triggers = nodes.iter().filter(|node| node["type"] == TRIGGER);
    let (disabled, enabled): (Vec<_>, Vec<_>) = triggers.partition(|node| node["disabled"] == true);
    if disabled.is_empty() && enabled.is_empty() {
        return Ok(None);
    }

    let id = workflow.text("/id")?;
    let zone = workflow.find("/settings/timezone").filter(|&zone| zone != "DEFAULT").or(usual_zone);
    let mut job = Job::new(format!("n8n-{id}"), workflow.text("/name")?);
    job.defined_in = format!("n8n, workflow {id}");
    for node in &enabled {
        let rules = node["parameters"]["rule"]["interval"].as_array();
        for rule in rules.map_or(&[Value::Null][..], Vec::as_slice) {
            job = rule::add(job, rule, zone);
        }
    }
    if workflow.0["active"] != true || enabled.is_empty() {
        job.state = State::Paused;
    } else if workflow.find("/settings/saveDataSuccessExecution") != Some("none") {
        job.runs = runs(id)?;
    }
    Ok(Some(job))
}

/// `None` if the scheduled ones are lost among too many others.
fn runs(workflow: &str) -> Result<Option<Vec<Run>>, Finding> {
    let query = format!("executions?limit=100&workflowId={}", escape(workflow));
    // Those that are going on are asked for apart, and first, so that one that ends is in either list.
    let running = get(&format!("{query}&status=running"), "list executions")?;
    let mut runs = Vec::from_iter(running.items("/data")?.filter_map(run_of));
    let mut after = String::new();
    for _ in 0..MOST_PAGES {
        let page = get(&format!("{query}{after}"), "list executions")?;
        let ended = Vec::from_iter(page.items("/data")?.filter_map(run_of));
        match next_page(&page).filter(|_| ended.is_empty()) {
            Some(next) => after = next,
            None => {
                runs.retain(|run| ended.iter().all(|other| other.id != run.id));
                runs.extend(ended.into_iter().take(40));
                return Ok(Some(runs));
            }
        }
    }
    Ok(None)
}

fn run_of(execution: Json) -> Option<Run> {
    if execution.find("/mode") != Some("trigger") {
        return None;
    }
    let id = execution.0["id"].to_string().replace('"', "");
    let run = Run::started(&id, execution.time("/startedAt")?);
    let end = execution.time("/stoppedAt").unwrap_or(run.started);
    Some(match execution.find("/status")? {
        "new" | "running" => run,
        // It may wait for days on purpose. If it fails afterwards, it is listed again as that.
        "success" | "waiting" => run.succeeded(end),
        other => run.failed(end, format!("execution {id}: {other}")),
    })
}

fn get(path: &str, action: &str) -> Result<Reply, Finding> {
    Request::get(format!("/api/v1/{path}")).send()?.success(action)
}

fn next_page(page: &Json) -> Option<String> {
    page.find("/nextCursor").map(|cursor| format!("&cursor={}", escape(cursor)))
}
