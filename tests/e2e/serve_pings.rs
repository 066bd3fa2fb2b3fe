//! Pings at Healthchecks' addresses.

use serde_json::{Value, json};

use crate::harness::*;
use crate::routine_site::*;
use crate::serve_site::Serving;

const UUID: &str = "31365bce-8da9-4729-8ff3-aaa71d56b712";

fn served(extra: Value) -> (Site, Serving) {
    let site = Site::new();
    site.secret("PING_KEY", "ping-key");
    site.routines(&[routine("r1", merged(json!({"uuid": UUID, "processedDate": null}), extra))]);
    let serving = site.serve(&[]);
    (site, serving)
}

fn in_minutes(site: &Site, minutes: i64) -> Ran {
    let time = chrono::Utc::now() + chrono::TimeDelta::minutes(minutes);
    site.host(&["run", "--json", "--dry-run", "--now", &time.to_rfc3339()]).exits(0)
}

#[test]
fn each_address_method_and_signal_is_stored_before_its_answer() {
    let (site, serving) = served(json!({}));
    for base in ["/ping/ping-key/r1".into(), format!("/ping/{}", UUID.to_uppercase())] {
        for (method, signal, status) in [
            ("GET", "/fail", "failed"),
            ("HEAD", "", "ok"),
            ("POST", "/3", "failed"),
            ("GET", "/log", "failed"),
            ("POST", "/0", "ok"),
        ] {
            assert_eq!(serving.request(&format!("{method} {base}{signal}"), "", "").status, 200);
            assert_eq!(
                site.read_json(&record_path("r1"))["last_run_status"],
                status,
                "{method} {signal}"
            );
        }
    }
    assert_eq!(serving.request("POST /ping/ping-key/r1/log", "", &"x".repeat(300_000)).body, "OK");
    assert_eq!(site.read("brain/org/routine-executions/r1/last-ping.txt").len(), 100 * 1024);
    for wrong in
        ["other-key/r1", "ping-key/r2", "ping-key/r1/256", "ping-key/r1/start/x", "ping-key", "r1"]
    {
        assert_eq!(serving.get(&format!("/ping/{wrong}")).status, 404, "{wrong}");
    }
}

#[test]
fn a_ping_counts_as_a_fire_and_a_restart_does_not_reset_its_clock() {
    let (site, serving) = served(json!({"trigger": "every 24h", "overdue_grace_minutes": 60}));
    serving.get("/ping/ping-key/r1");
    drop(serving);
    site.serve(&[]).after_a_cycle("");
    in_minutes(&site, 25 * HOUR - 5).says("r1", "healthy", "");
    in_minutes(&site, 25 * HOUR + 1).says("r1", "degraded", "last ran 25 hours ago");
}

#[test]
fn a_job_that_started_and_never_finished_is_noticed_whatever_an_earlier_run_says() {
    let (site, serving) = served(json!({"trigger": "every 24h", "overdue_grace_minutes": 10}));
    for ping in ["/start?rid=a", "/start?rid=b", "?rid=a"] {
        serving.get(&format!("/ping/{UUID}{ping}"));
    }
    in_minutes(&site, 11).says("r1", "degraded", "has not finished");
    serving.get(&format!("/ping/{UUID}?rid=b"));
    in_minutes(&site, 11).says("r1", "healthy", "");
}

#[test]
fn a_new_routine_can_ping_before_the_next_cycle() {
    let (site, serving) = served(json!({}));
    serving.after_a_cycle("");
    site.routines(&[routine("new one", json!({}))]);
    wait_until("it is known", || serving.get("/ping/ping-key/new%20one").status == 200);
}

#[test]
fn a_ping_counts_for_its_own_routine_alone_and_a_failure_is_judged_at_once() {
    let mut site = Site::new();
    site.secret("PING_KEY", "k");
    site.set(json!({"routine_sources": [{"path": "jobs.json"}]}));
    site.write("jobs.json", "[]");
    let serving = site.serve(&[]);
    serving.after_a_cycle("");
    let new = |id, name| routine(id, json!({"name": name, "processedDate": null}));
    let all = [new("db-a", "One"), new("DB a", "Two"), new("🔥", "Three"), new("r1", "DB a")];
    site.write("jobs.json", json!(all).to_string());
    wait_until("they are known", || serving.get("/ping/k/DB%20a").status == 200);
    assert_eq!(serving.get("/ping/k/%F0%9F%94%A5").status, 200);
    assert_eq!(serving.get("/ping/k/db-a/fail").status, 200);
    let status = serving.status_when("", "it is judged", |s| s["routines"]["db-a"].is_object());
    let statuses = ["db-a", "DB a", "🔥", "r1"].map(|id| &status["routines"][id]["status"]);
    assert_eq!(statuses, ["degraded", "healthy", "healthy", "unverifiable"]);
}

#[test]
fn a_new_crontab_lines_ping_does_not_wait_for_the_crontab_to_be_polled() {
    let mut site = Site::new();
    site.secret("PING_KEY", "ping-key");
    site.set(json!({"routine_sources": [{"type": "crontab"}]}));
    site.crontab("0 0 1 1 * true\n");
    let serving = site.serve(&[]);
    serving.after_a_cycle("");
    site.write("../crontab", "0 2 * * * backup; curl http://127.0.0.1:1/ping/ping-key/backup\n");
    wait_until("the ping is taken", || serving.get("/ping/ping-key/backup").status == 200);
}
