//! Schedulers behind an API: the three built-in sources, and what holds for any.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use stand_ins::{KEY, Reply, Server};

use crate::harness::*;
use crate::routine_site::heard;

/// Answers each path and query from a table, and anything else with 404.
struct Scheduler {
    server: Server,
    replies: Arc<Mutex<Value>>,
}

impl Scheduler {
    fn start(replies: Value) -> Self {
        let replies = Arc::new(Mutex::new(replies));
        let table = replies.clone();
        let server = Server::start(move |request| {
            let target = format!("{}?{}", request.path, request.query);
            match &table.lock().unwrap()[target.trim_end_matches('?')] {
                _ if !request.header("authorization").contains(KEY)
                    && request.header("x-n8n-api-key") != KEY =>
                {
                    Reply::json(401, json!({"message": "unauthorized"}))
                }
                Value::Null => Reply::json(404, json!({"message": "Not Found"})),
                Value::String(_) => Reply::never(),
                Value::Number(status) => Reply::json(status.as_u64().unwrap() as u16, json!({})),
                body => Reply::json(200, body.clone()),
            }
        });
        Self { server, replies }
    }

    /// A number is a status, and text is no answer at all.
    fn set(&self, target: &str, reply: Value) {
        self.replies.lock().unwrap()[target] = reply;
    }

    fn entry(&self, kind: &str, more: Value) -> Value {
        merged(
            json!({"type": kind, "base_url": self.server.url(), "secret": "SCHEDULER_KEY"}),
            more,
        )
    }

    fn site(&self, kind: &str, more: Value) -> Site {
        let mut site = Site::new();
        site.secret("SCHEDULER_KEY", KEY);
        site.set(json!({"routine_sources": [self.entry(kind, more)]}));
        site
    }
}

const CRON_JOBS: &str = "/apis/batch/v1/cronjobs?limit=100";
const SECOND_PAGE: &str = "/apis/batch/v1/cronjobs?limit=100&continue=a%2Fb";
const JOBS: &str = "/apis/batch/v1/jobs?limit=100";

fn page(items: impl IntoIterator<Item = Value>, next: &str) -> Value {
    json!({"metadata": {"resourceVersion": "1", "continue": next}, "items": Vec::from_iter(items)})
}

fn cron_job(name: &str, status: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "shop", "uid": format!("uid-{name}")});
    json!({"metadata": metadata, "spec": {"schedule": "0 * * * *"}, "status": status})
}

/// A Job of `backup`, which ends a minute after it starts unless it has no `ending`.
fn job(minutes: i64, ending: &str) -> Value {
    let owner = json!({"kind": "CronJob", "uid": "uid-backup"});
    let name = format!("backup-{}", 1_777_852_800 / 60 + minutes);
    let condition = json!({"type": ending, "status": "True", "lastTransitionTime": at(minutes + 1), "message": "too many tries"});
    let metadata =
        json!({"name": name, "creationTimestamp": at(minutes), "ownerReferences": [owner]});
    json!({"metadata": metadata, "status": {"failed": 1, "conditions": [condition]}})
}

/// With `backup` on the second page, after an empty one.
fn cluster(jobs: impl IntoIterator<Item = Value>) -> Scheduler {
    Scheduler::start(json!({
        CRON_JOBS: page([], "a/b"),
        SECOND_PAGE: page([cron_job("backup", json!({}))], ""),
        JOBS: page(jobs, ""),
    }))
}

#[test]
fn each_listed_run_counts_once_and_old_failures_are_no_news() {
    let cluster = cluster([job(-HOUR, "Failed"), job(0, "Complete")]);
    let site = cluster.site("kubernetes", json!({}));
    assert_eq!(site.run(10).says("shop/backup", "healthy", "").alerts(), SILENCE);

    let many = (2..40).map(|minutes| job(HOUR + minutes, "Complete"));
    cluster.set(JOBS, page([job(0, "Complete"), job(HOUR, "Failed")].into_iter().chain(many), ""));
    assert_has(&site.run(HOUR + 50).says("shop/backup", "healthy", "").told(), &["too many tries"]);
    assert_eq!(site.run(HOUR + 55).alerts(), SILENCE);
    assert_eq!(site.runs("backup").len(), 41);

    cluster.set(JOBS, page([], ""));
    site.run(2 * HOUR + 59).says("shop/backup", "healthy", "");
    site.run(3 * HOUR + 1).says("shop/backup", "degraded", "It was due");
}

#[test]
fn a_run_whose_job_has_gone_is_judged_by_what_is_left() {
    let cluster = cluster([job(0, "FailureTarget")]);
    let site = cluster.site("kubernetes", json!({}));
    site.run(5).says("shop/backup", "healthy", "has started");

    let status = |status| cluster.set(SECOND_PAGE, page([cron_job("backup", status)], ""));
    cluster.set(JOBS, page([], ""));
    status(json!({"lastScheduleTime": at(0), "lastSuccessfulTime": at(7)}));
    assert_eq!(site.run(10).says("shop/backup", "healthy", "").alerts(), SILENCE);
    status(json!({"lastScheduleTime": at(HOUR), "lastSuccessfulTime": at(7)}));
    site.run(HOUR + 5).says("shop/backup", "degraded", "noted no success");

    // With `Replace`, each run that hangs is deleted for the next.
    for hours in [2, 3] {
        cluster.set(JOBS, page([job(hours * HOUR, "")], ""));
        status(json!({"lastScheduleTime": at(hours * HOUR), "lastSuccessfulTime": at(7)}));
        site.run(hours * HOUR + 5);
    }
    assert_has(&json!(site.runs("backup")).to_string(), &["removed it before it was seen to end"]);
}

#[test]
fn a_list_that_was_not_read_to_its_end_drops_nothing() {
    let cluster = cluster([job(0, "Complete")]);
    let site = cluster.site("kubernetes", json!({}));
    site.run(10);
    cluster.set(SECOND_PAGE, json!(503));
    assert_eq!(site.run(11).says("shop/backup", "unknown", "").alerts(), SILENCE);
    assert_has(&site.try_run(12).exits(1).told(), &["the source kubernetes", "answered 503"]);
    for cut in [json!(410), json!({"items": []})] {
        cluster.set(SECOND_PAGE, cut);
        site.try_run(13).exits(1).says("shop/backup", "unknown", "");
    }

    cluster.set(SECOND_PAGE, page([], ""));
    site.run(14).says("shop/backup", "broken", "disappeared");
    site.secret("SCHEDULER_KEY", "revoked-yesterday");
    assert_has(&site.try_run(15).exits(1).stderr, &["The key was rejected"]);

    cluster.server.drain();
    site.host(&["validate"]).exits(0);
    assert_eq!(cluster.server.count(), 0);
}

#[test]
fn under_serve_a_scheduler_that_hangs_holds_up_no_other_routine() {
    let cluster = cluster([]);
    let mut site = cluster.site("kubernetes", json!({}));
    let (hook, source) =
        (site.webhook(), cluster.entry("kubernetes", json!({"timeout_seconds": 300})));
    site.set(
        json!({"routine_sources": [source, {"type": "file"}], "check_interval_minutes": 0.05}),
    );
    site.routines(&[crate::routine_site::job("local", "@daily", json!({}))]);
    site.host(&["record", "local"]);
    let serving = site.serve(&[]);
    serving.status_when("", "it is listed", |status| status["routines"]["shop/backup"].is_object());
    cluster.set(JOBS, page([job((epoch(0) - 1_777_852_800) / 60 - 1, "Failed")], ""));
    wait_until("its failure is told", || heard(&hook).concat().contains("too many tries"));

    cluster.set(CRON_JOBS, json!("no answer"));
    cluster.server.drain();
    wait_until("it is asked again", || {
        cluster.server.requests().iter().any(|request| request.query == "limit=100")
    });
    site.host(&["record", "local", "--error", "no room"]);
    wait_until("the other is told", || heard(&hook).concat().contains("no room"));
}

#[test]
#[ignore = "needs libfaketime: tests/peers/postgres.sh runs it"]
fn the_first_scheduler_that_is_added_while_it_serves_is_asked_between_cycles() {
    let (cluster, mut site) = (cluster([]), Site::new());
    site.secret("SCHEDULER_KEY", KEY);
    site.set(json!({"check_interval_minutes": 1440}));
    site.variable("LD_PRELOAD", std::env::var("LIBFAKETIME").unwrap());
    // Five minutes take fifteen seconds, and no due time is near.
    site.variable("FAKETIME", "@2026-05-04 00:01:00 x20");
    let serving = site.serve(&[]);
    serving.after_a_cycle("");

    site.set(
        json!({"routine_sources": [cluster.entry("kubernetes", json!({"timeout_seconds": 300}))]}),
    );
    serving.status_when("", "it is listed", |status| status["routines"]["shop/backup"].is_object());
    cluster.server.drain();
    wait_until("it is asked again", || !cluster.server.requests().is_empty());
}

#[test]
fn a_tenant_may_use_a_source_within_the_policy() {
    let (cluster, mut site) = (cluster([job(0, "Complete")]), Site::new());
    site.variable("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    site.secret("SCHEDULER_KEY", KEY);
    let run = |site: &Site, policy: &str| {
        site.write("../policy.toml", policy);
        site.host(&[
            "run",
            "--json",
            "--now",
            &at(5),
            "--policy",
            "policy.toml",
            "--state",
            "state",
        ])
    };
    site.set(json!({"routine_sources": [cluster.entry("kubernetes", json!({"prefix": "eu/"}))]}));
    assert_has(&run(&site, "").exits(1).stderr, &["policy does not allow"]);
    assert_eq!(cluster.server.count(), 0);
    let policy = format!("allow_origins = [\"{}\"]", cluster.server.url());
    run(&site, &policy).exits(0).says("eu/shop/backup", "healthy", "");

    site.set(json!({"routine_sources": [{"type": "kubernetes"}, {"type": "systemd"}]}));
    assert_has(&run(&site, &policy).exits(1).stderr, &["Add a base_url", "may not run commands"]);
}

#[test]
fn a_dropped_in_source_is_tried_and_approved_as_a_probe_is() {
    let mut wasm = include_bytes!("../../host/builtin/kubernetes.wasm").to_vec();
    for at in Vec::from_iter(memchr::memmem::find_iter(&wasm, b"kubernetesKubernetes")) {
        wasm[at..at + 10].copy_from_slice(b"my-cluster");
    }
    let cluster = cluster([job(0, "Complete")]);
    let site = cluster.site("my-cluster", json!({}));
    assert_has(&site.try_run(0).exits(1).stderr, &["there is no source of that type"]);
    site.write("probes/my-cluster.wasm", &wasm);
    assert_has(&site.try_run(1).exits(1).stderr, &["waiting for the operator"]);
    assert_eq!(cluster.server.count(), 0);

    let file = "root/probes/my-cluster.wasm";
    let tried = site.host(&[
        "probes",
        "test",
        file,
        "--base-url",
        cluster.server.url(),
        "--secret",
        "SCHEDULER_KEY",
    ]);
    assert_has(
        &tried.stdout,
        &["allowed  GET /apis/batch/v1/jobs", "backup (shop/backup)", "1 run, 0 failed"],
    );
    assert_has(
        &site.host(&["probes", "approve", "my-cluster"]).exits(0).stdout,
        &["lists the routines", "GET /apis/batch"],
    );
    assert_eq!(site.run(2).routine("shop/backup")["definedIn"], "Kubernetes, namespace shop");
}

/// `tests/peers/github-schema.sh` checks these replies against GitHub's own description.
fn github() -> (Scheduler, Site) {
    let replies: Vec<Value> =
        serde_json::from_str(include_str!("../cases/github-actions.json")).unwrap();
    let table = replies
        .iter()
        .map(|reply| (text(&reply["request"]).trim_start_matches("GET "), reply["body"].clone()));
    let github = Scheduler::start(Value::from_iter(table));
    let mut site = github.site("github_actions", json!({}));
    site.set(json!({"github_repo": "https://github.com/acme/site"}));
    (github, site)
}

#[test]
fn scheduled_workflows_are_listed_with_those_that_github_switched_off() {
    let (github, site) = github();
    let ran = site.run(3 * HOUR);
    ran.says(
        "acme/site/nightly.yml",
        "degraded",
        "failure: https://github.com/acme/site/actions/runs/13",
    )
    .says("acme/site/links.yaml", "broken", "no activity for 60 days");
    assert_eq!(ran.json()["routines"].as_object().unwrap().len(), 2);
    let words = "every day at 02:00 UTC, and every Monday at 09:30 Asia/Tokyo";
    assert_eq!(ran.named("Nightly")["scheduleInWords"], words);
    assert_has(
        &site.host(&["routines"]).stdout,
        &["paused    acme/site/.github/workflows/sweep.yml"],
    );

    // Its runs have been 40 minutes late, and GitHub may be four hours later still.
    assert!(site.run(DAY + 7 * HOUR + 15).named("Nightly")["overdueBy"].is_null());
    assert!(site.run(DAY + 7 * HOUR + 25).named("Nightly")["overdueBy"].is_number());

    github.set(
        "/repos/acme/site/actions/workflows?per_page=100&page=2",
        json!({"total_count": 5, "workflows": []}),
    );
    site.try_run(DAY + 8 * HOUR).says("acme/site/links.yaml", "unknown", "");
}

#[test]
fn n8n_workflows_are_judged_by_their_published_triggers_and_scheduled_executions() {
    let workflow = |id: &str, rules: Value, more: Value| {
        let node = json!({"type": "n8n-nodes-base.scheduleTrigger", "parameters": {"rule": {"interval": rules}}});
        merged(
            json!({"id": id, "name": id, "active": true, "nodes": [], "activeVersion": {"nodes": [node]}}),
            more,
        )
    };
    let berlin = json!({"settings": {"timezone": "Europe/Berlin"}});
    let all = [
        workflow("daily", json!([{"triggerAtHour": 9}]), berlin.clone()),
        workflow("zoneless", json!([{"triggerAtHour": 9}]), json!({})),
        workflow(
            "weekly",
            json!([{"field": "weeks", "triggerAtDay": [1, 5], "triggerAtHour": 7, "triggerAtMinute": 5}]),
            berlin.clone(),
        ),
        workflow(
            "both",
            json!([{"field": "minutes"}, {"field": "cronExpression", "expression": "0 30 6 * * *"}]),
            berlin,
        ),
        workflow("unsaved", json!([{}]), json!({"settings": {"saveDataSuccessExecution": "none"}})),
        workflow("off", json!([{}]), json!({"active": false})),
    ];
    let n8n = Scheduler::start(json!({
        "/api/v1/workflows?limit=20&excludePinnedData=true": {"data": all[..2], "nextCursor": "c="},
        "/api/v1/workflows?limit=20&excludePinnedData=true&cursor=c%3D": {"data": all[2..], "nextCursor": null},
    }));
    let executions = |id: &str| format!("/api/v1/executions?limit=100&workflowId={id}");
    for id in ["daily", "zoneless", "weekly", "both"] {
        n8n.set(&executions(id), json!({"data": []}));
        n8n.set(&(executions(id) + "&status=running"), json!({"data": []}));
    }
    let execution = |id, mode, status| json!({"id": id, "mode": mode, "status": status, "startedAt": at(id), "stoppedAt": at(id)});
    n8n.set(
        &executions("daily"),
        json!({"data": [execution(2, "webhook", "success")], "nextCursor": "d"}),
    );
    n8n.set(
        &(executions("daily") + "&cursor=d"),
        json!({"data": [execution(1, "trigger", "error")]}),
    );

    let ran = n8n.site("n8n", json!({})).run(5);
    ran.says("n8n-daily", "degraded", "execution 1: error").says("n8n-unsaved", "unverifiable", "");
    assert!(ran.routine("n8n-off").is_null());
    for (name, words) in [
        ("daily", "every day at 09:00 Europe/Berlin"),
        ("zoneless", "every day"),
        ("weekly", "every Monday and Friday at 07:05 Europe/Berlin"),
        ("both", "every 5 minutes, and every day at 06:30 Europe/Berlin"),
    ] {
        assert_eq!(ran.named(name)["scheduleInWords"], words);
    }
    let ran = n8n.site("n8n", json!({"timezone": "Asia/Tokyo"})).run(5);
    assert_eq!(ran.named("zoneless")["scheduleInWords"], "every day at 09:00 Asia/Tokyo");
}
