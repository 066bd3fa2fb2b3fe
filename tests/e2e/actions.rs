//! Changing things over HTTP, on a single root.

use serde_json::{Value, json};
use stand_ins::{Mood, Reply, Server};

use crate::harness::*;
use crate::routine_site::*;
use crate::serve_site::Serving;

impl Site {
    /// A webhook that alerts go to, beside any others.
    pub(crate) fn webhooks<const N: usize>(&mut self, names: [&str; N]) -> [Server; N] {
        let hooks = names.map(|_| Server::start(|_| Reply::text(200, "")));
        let entry = |(name, hook): (&&str, &Server)| json!({"type": "webhook", "name": name, "url": hook.url()});
        self.set(json!({"notifiers": Value::from_iter(names.iter().zip(&hooks).map(entry))}));
        hooks
    }
}

/// The text of a webhook's nth message, once it has come.
#[track_caller]
pub(crate) fn nth_message(hook: &Server, nth: usize) -> String {
    wait_until("the message has come", || hook.count() >= nth);
    text(&hook.requests()[nth - 1].json()["text"]).into()
}

pub(crate) fn path_of(url: &Value) -> String {
    format!("/{}", text(url).splitn(4, '/').nth(3).unwrap())
}

fn serve(site: &Site) -> (Serving, String) {
    let serving = site.serve(&[]);
    serving.after_a_cycle("");
    (serving, site.issued("accessKey"))
}

#[test]
fn a_check_is_made_at_once_and_a_silence_holds_its_alert_until_it_is_cleared() {
    let (mut site, github) = Site::watching("github");
    let [hook] = site.webhooks(["hook"]);
    let (serving, key) = serve(&site);
    let silence = json!({"for": "4h", "reason": "moving"});
    assert_has(
        text(&serving.call(&key, "PUT /api/v1/silences/GitHub", silence).is(200)["message"]),
        &["raises no alerts until"],
    );
    assert_eq!(
        serving.get("/api/v1/silences").is(200)["silences"]["integration:github"]["reason"],
        "moving"
    );

    github.set(Mood::DeadKey);
    let checked = serving.ask(&key, "POST /api/v1/subjects/github/check").is(200);
    assert!(checked["status"] == "broken" && checked["silencedUntil"].is_string(), "{checked}");
    assert_eq!(hook.count(), 0);

    serving.ask(&key, "DELETE /api/v1/silences/github").is(200);
    assert_has(
        text(&serving.ask(&key, "DELETE /api/v1/silences/github").is(404)["error"]),
        &["is not silenced"],
    );
    assert_eq!(
        serving.ask(&key, "POST /api/v1/check").is(200)["integrations"]["github"]["status"],
        "broken"
    );
    assert_has(&nth_message(&hook, 1), &["GitHub has stopped working"]);

    site.host(&["silence", "github", "--for", "1h"]).exits(0);
    let log = serving.get("/api/v1/actions").is(200);
    let actors = Vec::from_iter(log.as_array().unwrap().iter().map(|entry| text(&entry["actor"])));
    let by_key = "the access key, through the API from 127.0.0.1";
    assert_eq!(actors, ["the terminal", by_key, by_key]);
}

#[test]
fn a_check_waits_for_a_slow_vendor_and_passes_over_no_interval() {
    let vendor = Server::start(|request| match request.path.as_str() {
        "/slow" => Reply::never(),
        _ => Reply::text(200, ""),
    });
    let mut site = Site::new();
    site.list(json!({"id": "rare", "type": "http", "base_url": vendor.url(), "check_interval_minutes": 600}));
    site.list(json!({"id": "slow", "type": "http", "base_url": vendor.url(), "settings": {"read": {"path": "/slow"}}}));
    site.set(json!({"probe_timeout_seconds": 7}));
    let (serving, key) = serve(&site);
    let result = serving.ask(&key, "POST /api/v1/check").is(200);
    assert!(result["integrations"]["slow"]["lastChecked"].is_string(), "{result}");
    assert_eq!(vendor.requests().iter().filter(|request| request.path == "/").count(), 2);
}

#[test]
fn a_registered_routine_can_ping_at_once_and_is_watched_until_it_is_removed() {
    let mut site = Site::new();
    let [hook] = site.webhooks(["hook"]);
    let (serving, key) = serve(&site);
    let backup = json!({"schedule": "0 3 * * *", "name": "Backup", "grace": "30m"});
    let ping = path_of(
        &serving.call(&key, "PUT /api/v1/routines/backup", backup.clone()).is(200)["pingUrl"],
    );
    serving.request(&format!("POST {ping}/7"), "", "no room").is(200);
    let runs = serving.get("/api/v1/subjects/Backup/runs").is(200);
    assert_eq!([&runs[0]["exitCode"], &runs[0]["output"]], [&json!(7), &json!("no room")]);
    assert_has(&nth_message(&hook, 1), &["Backup needs attention", "exit status 7"]);

    serving.ask(&key, "POST /api/v1/routines/backup/pause").is(200);
    serving.call(&key, "PUT /api/v1/routines/backup", backup.clone()).is(200);
    assert_eq!(serving.get("/api/v1/subjects/backup").is(200)["status"], "paused");
    serving.get(&format!("/ping/{}/backup", site.issued("pingKey"))).is(200);
    assert_eq!(serving.get("/api/v1/subjects/backup").is(200)["status"], "healthy");

    serving.ask(&key, "DELETE /api/v1/routines/backup").is(200);
    assert_eq!(
        [serving.get(&ping).status, serving.get("/api/v1/subjects/backup").status],
        [404; 2]
    );
    serving.call(&key, "PUT /api/v1/routines/backup", backup).is(200);
    assert_eq!(serving.get("/api/v1/subjects/backup/runs").is(200), json!([]));

    serving.stop();
    assert_has(&site.host(&["routines"]).exits(0).stdout, &["Backup", "the host's register"]);
    assert_has(&site.host(&["forget", "backup"]).exits(0).stdout, &["Backup is removed"]);
    assert_eq!(site.host(&["run", "--json"]).exits(0).json()["routines"], json!({}));
}

#[test]
fn a_registered_routine_has_all_of_its_grace_and_is_missed_even_if_it_never_ran() {
    let mut site = Site::new();
    site.set(json!({}));
    let (serving, key) = serve(&site);
    for id in ["ran", "never"] {
        serving
            .call(
                &key,
                &format!("PUT /api/v1/routines/{id}"),
                json!({"schedule": "every 5m", "grace": "1h"}),
            )
            .is(200);
    }
    serving.get(&format!("/ping/{}/ran", site.issued("pingKey"))).is(200);
    serving.stop();
    let after = |minutes: i64| {
        site.host(&["run", "--json", "--dry-run", "--now", &epoch(60 * minutes).to_string()])
    };
    let (within, past) = (after(62), after(66));
    within.says("ran", "healthy", "");
    within.says("never", "healthy", "awaited");
    past.says("ran", "degraded", "It was due");
    past.says("never", "degraded", "never reported a run");
}

#[test]
fn what_cannot_be_done_is_refused_with_the_reason_and_changes_nothing() {
    let site = Site::new();
    site.routines(&[routine("R1", json!({}))]);
    let (serving, key) = serve(&site);
    let daily = |more| merged(json!({"schedule": "@daily"}), more);
    for (line, body, status, why) in [
        ("PUT /api/v1/routines/r1", daily(json!({})), 409, "exists already"),
        ("PUT /api/v1/routines/Big", daily(json!({})), 400, "small letters"),
        ("PUT /api/v1/routines/a", json!({"schedule": "61 * * * *"}), 400, "minute field"),
        ("PUT /api/v1/routines/a", daily(json!({"timezone": "Mars"})), 400, "Europe/Paris"),
        ("PUT /api/v1/routines/a", daily(json!({"grce": "1h"})), 400, "grce"),
        ("PUT /api/v1/routines/a", daily(json!({"name": "x".repeat(300_000)})), 400, "256 KiB"),
        ("POST /api/v1/routines/R1/pause", Value::Null, 409, "routines.json; change it there"),
        ("DELETE /api/v1/routines/a", Value::Null, 404, "no such routine"),
        ("DELETE /api/v1/subjects/R1", Value::Null, 409, "still listed"),
        ("PUT /api/v1/silences/R1", json!({"for": "2y"}), 400, "such as 30m"),
        ("PUT /api/v1/silences/R1", json!({"for": "400d"}), 400, "up to a year"),
        ("PUT /api/v1/silences/R2", json!({"for": "1h"}), 404, "the nearest is"),
    ] {
        assert_has(text(&serving.call(&key, line, body).is(status)["error"]), &[why]);
    }
    assert_eq!(serving.get("/api/v1/actions").is(200), json!([]));

    site.routines(&[]);
    serving
        .status_when("", "it is missed", |status| status["routines"]["R1"]["status"] == "broken");
    assert_has(
        text(&serving.ask(&key, "DELETE /api/v1/subjects/R1").is(200)["message"]),
        &["is forgotten"],
    );
}

#[test]
fn a_register_that_is_damaged_is_told_of_and_never_overwritten() {
    let site = Site::new();
    let file = "brain/integration-health/registered-routines.json";
    site.write(file, "{\"backup\": {");
    let (serving, key) = serve(&site);
    assert_has(&serving.after_a_cycle("")["failures"].to_string(), &["registered-routines.json"]);
    serving.call(&key, "PUT /api/v1/routines/a", json!({"schedule": "@daily"})).is(500);
    assert_eq!(site.read(file), "{\"backup\": {");
}

#[test]
fn a_badges_address_opens_that_badge_alone_until_the_keys_are_replaced() {
    let (site, _github) = Site::watching("github");
    site.secret("ADMIN_KEY", "chosen");
    let serving = site.serve(&[]);
    serving.after_a_cycle("chosen");
    let read = site.issued("readKey");
    let badge =
        path_of(&serving.ask(&read, "GET /api/v1/badge-addresses").is(200)["integration:github"]);
    assert_has(text(&serving.get(&badge).is(200)), &["GitHub: healthy"]);
    assert_eq!(serving.get(&badge.replace("integration:github", "status")).status, 404);
    for part in badge.split('/').skip(2).take(2) {
        assert_eq!(serving.get_with(part, "/").status, 401);
    }
    let shown = site.host(&["keys", "--rotate"]).exits(0);
    assert!(!shown.stdout.contains("chosen") && shown.stderr.contains("ADMIN_KEY"));
    wait_until("it is closed", || serving.get(&badge).status == 404);
    assert_eq!([&read, "chosen"].map(|key| serving.get_with(key, "/").status), [401, 200]);
}

#[test]
fn what_came_before_a_pause_raises_no_alert_after_it() {
    let mut site = Site::new();
    let [hook] = site.webhooks(["hook"]);
    let ((serving, key), ping) = (serve(&site), site.issued("pingKey"));
    let post = |rest: &str| serving.ask(&key, &format!("POST /api/v1/routines/{rest}")).is(200);
    for id in ["resumed", "reported", "open"] {
        serving
            .call(
                &key,
                &format!("PUT /api/v1/routines/{id}"),
                json!({"schedule": "@daily", "maxRun": "1s"}),
            )
            .is(200);
        serving
            .get(&format!("/ping/{ping}/{id}/{}", if id == "open" { "start" } else { "fail" }))
            .is(200);
        post(&format!("{id}/pause"));
    }
    std::thread::sleep(std::time::Duration::from_secs(2));
    post("resumed/resume");
    post("open/resume");
    serving
        .tool(&key, "/mcp", "report_run", json!({"routine": "reported", "outcome": "ok"}))
        .is(200);
    assert_eq!(
        serving.tool(&key, "/mcp", "status", json!({})).is(200)["result"]["structuredContent"]["allWorking"],
        true
    );
    wait_until("all is delivered", || serving.get("/api/v1/status").is(200)["alerts"] == json!([]));
    let kinds = hook.requests().into_iter().map(|request| request.json()["kind"].take());
    assert_eq!(Vec::from_iter(kinds), ["first", "notice", "first", "notice"]);
}

#[test]
fn a_registered_routine_takes_nothing_from_another_and_leaves_none_without_what_it_needs() {
    let site = Site::new();
    site.routines(&[routine("r1", json!({"name": "Backup"}))]);
    let (serving, key) = serve(&site);
    let put = |id: &str, more| {
        serving.call(
            &key,
            &format!("PUT /api/v1/routines/{id}"),
            merged(json!({"schedule": "@daily"}), more),
        )
    };
    put("backup", json!({})).is(409);
    serving.call(&key, "POST /api/v3/checks/", json!({"slug": "r1"})).is(409);
    assert_has(
        text(&put("down", json!({"dependsOn": ["up"]})).is(400)["error"]),
        &["no routine yet"],
    );
    let first = put("up", json!({})).is(200)["pingUrl"].take();
    put("down", json!({"dependsOn": ["up", "Backup"]})).is(200);
    assert_has(
        text(&serving.ask(&key, "DELETE /api/v1/routines/up").is(409)["error"]),
        &["down depends on up"],
    );
    serving
        .call(&key, "POST /api/v3/checks/", json!({"timeout": 7777, "unique": ["timeout"]}))
        .is(201);

    ["down", "up"]
        .iter()
        .for_each(|id| drop(serving.ask(&key, &format!("DELETE /api/v1/routines/{id}")).is(200)));
    put("up", json!({})).is(200);
    serving.get(&path_of(&first)).is(404);
}

#[test]
fn a_reader_finds_no_key_in_what_a_job_printed_or_was_registered_with() {
    let site = Site::new();
    site.secret("OWN", "hunter2-hunter2");
    let (serving, key) = serve(&site);
    let job = json!({"schedule": "@daily", "description": "Uses hunter2-hunter2"});
    let (url, ping) = (
        serving.call(&key, "PUT /api/v1/routines/job", job).is(200)["pingUrl"].take(),
        site.issued("pingKey"),
    );
    let said = format!("it has {key} and {ping}, for {}", text(&url));
    site.host(&["exec", "job", "--", "/bin/echo", &said]).exits(0);
    serving.ask(&key, "POST /api/v1/subjects/job/check").is(200);
    let page = serving.get("/?subject=job").body;
    assert_has(&page, &["it has", "Uses"]);
    for secret in [&key, &ping, &path_of(&url), "hunter2"] {
        assert!(!page.contains(secret), "{secret}");
    }
}
