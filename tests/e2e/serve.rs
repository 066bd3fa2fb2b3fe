//! `host serve` on one root: its cycles, its views, and who may see them.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use stand_ins::{ClosedPort, Mood, Reply, Server, Vendor};

use crate::harness::*;
use crate::routine_site::*;

/// One cycle a second.
fn quickly() -> Value {
    json!({"check_interval_minutes": 0.017})
}

fn wait_for_cycles(vendor: &Vendor, cycles: usize) {
    let asked = || vendor.requests().iter().filter(|request| request.path == "/user").count();
    let before = asked();
    wait_until("more cycles have run", || asked() > before + cycles);
}

#[test]
fn it_checks_on_its_interval_and_a_restart_repeats_no_alert() {
    let (mut site, github) = Site::watching("github");
    let (notion, slack) = (site.watch("notion", json!({})), site.slack());
    let outside = Server::start(|_| Reply::text(200, "OK"));
    site.set(merged(quickly(), json!({"heartbeat_url": format!("{}/beat?k=1", outside.url())})));
    let serving = site.serve(&[]);
    serving.after_a_cycle("");
    github.set(Mood::DeadKey);
    wait_until("it alerts", || slack.posted().len() == 1);
    assert_has(&site.host(&["run"]).exits(0).stdout, &["GitHub:  broken", "Alerts sent: 0"]);
    serving.stop();

    notion.set(Mood::DeadKey);
    let serving = site.serve(&[]);
    wait_for_cycles(&github, 2);
    serving.stop();
    let [_, second] = &slack.posted()[..] else { panic!("{:?}", slack.posted()) };
    assert_has(text(&second["text"]), &["Notion"]);
    assert_eq!(outside.requests()[0].query, "k=1");
}

#[test]
fn invalid_new_settings_keep_the_last_good_ones_with_one_notice() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    site.set(quickly());
    let serving = site.serve(&[]);
    serving.after_a_cycle("");
    site.set(json!({"silence_hours": "soon"}));
    wait_until("it says so", || !slack.posted().is_empty());
    wait_for_cycles(&github, 2);
    let [notice] = &slack.posted()[..] else { panic!("{:?}", slack.posted()) };
    assert_has(text(&notice["text"]), &["the last good ones stay in use", "silence_hours"]);
    site.set(json!({"silence_hours": 1}));
    serving.status_when("", "it has recovered", |status| status["failures"] == json!([]));
}

#[test]
fn a_new_integration_or_probe_is_picked_up_without_waiting_for_the_interval() {
    let (mut site, server) = (Site::new(), Server::start(|_| Reply::text(200, "ok")));
    site.secret("ROGUE_KEY", "some-key");
    let serving = site.serve(&[]);
    serving.after_a_cycle("");
    site.list(json!({"id": "rogue", "base_url": server.url()}));
    serving.status_when("", "it is listed", |status| {
        status["integrations"]["rogue"]["status"] == "unknown"
    });
    site.add_component(&rogue("rogue modest"));
    serving.status_when("", "it is checked", |status| {
        status["integrations"]["rogue"]["status"] == "healthy"
    });
}

#[test]
fn the_outbox_is_drained_between_cycles() {
    let ((mut site, github), port) = (Site::watching("github"), ClosedPort::default());
    site.alert_to(&port.url());
    github.set(Mood::DeadKey);
    let serving = site.serve(&[]);
    serving.status_when("", "delivery has failed", |status| status["failures"][0].is_string());
    assert_has(&serving.get("/").body, &["Undelivered alerts", "GitHub has stopped working"]);
    let slack = Vendor::start_on(port, "slack");
    serving.status_when("", "it is delivered", |status| {
        status["failures"] == json!([]) && status["alerts"] == json!([])
    });
    assert_eq!((slack.posted().len(), github.requests().len()), (1, 1));
}

#[test]
fn after_downtime_it_says_how_long_it_was_not_watching() {
    let mut site = Site::new();
    let slack = site.slack();
    let earlier = chrono::Utc::now() - chrono::TimeDelta::hours(5);
    site.host(&["run", "--now", &earlier.to_rfc3339()]).exits(0);
    let _serving = site.serve(&[]);
    wait_until("it says so", || !slack.posted().is_empty());
    assert_has(text(&slack.posted()[0]["text"]), &["was not watching for 5 hours"]);
}

#[test]
fn with_nowhere_to_save_state_it_remembers_and_repeats_nothing() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    site.set(quickly());
    site.variable("TMPDIR", site.path(SETTINGS));
    [DATABASE, HEALTH].into_iter().for_each(|file| std::fs::create_dir(site.path(file)).unwrap());
    github.set(Mood::DeadKey);
    let _serving = site.serve(&[]);
    wait_for_cycles(&github, 3);
    assert_eq!(slack.posted().len(), 1);
}

#[test]
fn healthz_fails_while_cycles_are_stalled() {
    let mut site = Site::new();
    site.set(merged(quickly(), json!({"probe_timeout_seconds": 1})));
    let serving = site.serve(&[]);
    serving.after_a_cycle("");
    let lock = std::fs::File::open(site.path("")).unwrap();
    lock.lock().unwrap();
    wait_until("it fails", || serving.get("/healthz").status == 503);
    assert_has(&serving.get("/").body, &["Cycles have stalled"]);
    lock.unlock().unwrap();
    wait_until("it passes", || serving.get("/healthz").status == 200);
}

#[test]
fn the_api_metrics_and_badges_show_the_last_result_with_names_as_text() {
    let (site, github) = Site::watching("github");
    github.set(Mood::DeadKey);
    site.routines(&[routine("a\"b\\", json!({"name": "<script>x</script>"}))]);
    let serving = site.serve(&[]);
    let status = serving.after_a_cycle("");
    assert_eq!(status, site.host(&["status", "--json"]).json());
    wait_until("the cycle has ended", || serving.get("/api/v1/tenants").body.contains("broken"));

    let metrics = [
        r#"probehost_subject_status{subject="integration:github",status="broken"} 1"#,
        r#"probehost_subjects{status="broken"} 1"#,
        r#"{routine="a\"b\\"}"#,
    ];
    assert_has(&serving.get("/metrics").body, &metrics);
    assert_has(&serving.get("/badge/integration:github.svg").body, &["GitHub: broken"]);
    assert_has(&serving.get("/badge/routine:a%22b%5C.svg").body, &["&lt;script&gt;"]);
    let page = serving.get("/");
    assert!(page.body.contains("&lt;script&gt;") && page.body.matches("<script").count() == 1);
    assert_has(&page.head, &["default-src 'none'"]);

    let openapi: Value = serde_json::from_str(&serving.get("/api/v1/openapi.json").body).unwrap();
    let routes = openapi["paths"].as_object().unwrap().iter();
    for (path, _) in routes.filter(|(path, route)| {
        route["get"].is_object() && !path.replace("{subject}", "").contains('{')
    }) {
        assert_eq!(
            serving.get(&path.replace("{subject}", "integration:github")).status,
            200,
            "{path}"
        );
    }
    let documented = openapi["components"]["schemas"]["Result"]["properties"].as_object().unwrap();
    assert!(documented.keys().eq(status.as_object().unwrap().keys()));
    assert_eq!(serving.get("/api/v1/history/integration:nothing").status, 404);
}

#[test]
fn history_counts_only_the_time_that_was_watched() {
    let (site, github) = Site::watching("github");
    for (minute, mood) in [
        (0, Mood::Healthy),
        (30, Mood::DeadKey),
        (60, Mood::Healthy),
        (10 * HOUR, Mood::Healthy),
        (11 * HOUR, Mood::Healthy),
    ] {
        github.set(mood);
        site.run(minute);
    }
    let shown = site.host(&["history", "github"]).exits(0).stdout;
    assert_has(
        &shown,
        &["GitHub: uptime 80% over 24 hours", &format!("{}  broken        for 30 minutes", at(30))],
    );
}

#[test]
fn no_history_is_forgotten_under_a_pretended_time() {
    let (site, _github) = Site::watching("github");
    let spells =
        || site.host(&["history", "github", "--json"]).json()["spells"].as_array().unwrap().len();
    site.run(-900 * DAY);
    site.run(0);
    assert_eq!(spells(), 3, "two, and the gap between them");
}

#[test]
fn without_a_key_only_loopback_is_served_and_only_by_its_own_name() {
    let site = Site::new();
    assert_has(&site.host(&["serve", "--listen", "0.0.0.0:0"]).exits(2).stderr, &["ADMIN_KEY"]);
    let serving = site.serve(&[]);
    let as_host =
        |host: &str| serving.request("GET /api/v1/status", &format!("Host: {host}\r\n"), "").status;
    assert_eq!(
        ["localhost:1", "[::1]", "rebound.example", "127.0.0.1.example"].map(as_host),
        [200, 200, 403, 403]
    );
}

#[test]
fn a_key_works_as_a_bearer_token_and_from_a_browser() {
    let site = Site::new();
    site.secret("ADMIN_KEY", "sesame");
    let serving = site.serve(&[]);
    assert_has(&serving.get("/").head, &["401", "Basic realm"]);
    assert_eq!(["sesame", "sesam"].map(|key| serving.get_with(key, "/metrics").status), [200, 401]);
    assert_eq!(
        serving
            .request("GET /", "Authorization: Basic OnNlc2FtZQ==\r\nHost: any.example\r\n", "")
            .status,
        200
    );
    assert_eq!(serving.get("/healthz").status, 200);
}

#[test]
fn requests_are_limited_in_size_rate_and_time() {
    let site = Site::new();
    site.secret("ADMIN_KEY", "sesame");
    let serving = site.serve(&[]);
    let mut idle = std::net::TcpStream::connect(&serving.address).unwrap();
    assert_eq!(serving.request("GET /", &format!("X: {}\r\n", "x".repeat(17_000)), "").status, 431);
    assert!((0..5000).any(|_| serving.get_with("guess", "/").status == 429));
    assert_eq!(serving.get_with("sesame", "/").status, 200);
    idle.set_read_timeout(Some(std::time::Duration::from_secs(100))).unwrap();
    assert!(std::io::Read::read_to_end(&mut idle, &mut Vec::new()).is_ok());
}

#[test]
fn a_hangup_stops_it_cleanly_unless_it_was_started_to_ignore_that() {
    let (mut site, github) = Site::watching("github");
    site.set(quickly());
    for (disposition, stops_at) in
        [("--default-signal=HUP", Signal::HUP), ("--ignore-signal=HUP", Signal::INT)]
    {
        let mut command = site.command("/usr/bin/env");
        command.args([
            "--default-signal=INT",
            disposition,
            HOST,
            "serve",
            "--listen",
            "127.0.0.1:0",
        ]);
        let mut serving = Running(command.stdout(Stdio::null()).spawn().unwrap());
        let id = Pid::from_child(&serving.0);
        wait_for_cycles(&github, 0);
        kill_process(id, Signal::HUP).unwrap();
        if stops_at != Signal::HUP {
            wait_for_cycles(&github, 1);
            kill_process(id, stops_at).unwrap();
        }
        assert_eq!(serving.0.wait().unwrap().code(), Some(0), "{disposition}");
    }
}
