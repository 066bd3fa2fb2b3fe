//! Under `serve`, runs, deadlines and new routines are judged as they come, with the default interval.

use serde_json::{Value, json};
use stand_ins::{Mood, Reply, Server, Vendor};

use crate::harness::{DATABASE, Site, assert_has, epoch, wait_until};
use crate::routine_site::{ROUTINE_STATE, heard, job};
use crate::serve_site::Serving;

struct Served {
    site: Site,
    github: Vendor,
    hook: Server,
    serving: Serving,
}

impl Served {
    /// Each routine has just worked.
    fn with(routines: &[Value]) -> Self {
        let (mut site, github) = Site::watching("github");
        let hook = site.webhook();
        site.secret("PING_KEY", "ping-key");
        site.routines(routines);
        routines
            .iter()
            .for_each(|each| drop(site.host(&["record", each["shortId"].as_str().unwrap()])));
        let serving = site.serve(&[]);
        serving.status_when("", "GitHub is checked", |status| {
            status["integrations"]["github"]["status"] == "healthy"
        });
        github.drain();
        Self { site, github, hook, serving }
    }

    /// Waits for the next message, and checks that no vendor was called for it.
    #[track_caller]
    fn hears(&self, words: &str) {
        wait_until(words, || self.hook.count() > 0);
        assert_has(&heard(&self.hook)[0], &[words]);
        assert_eq!((self.hook.drain(), self.github.count()), (1, 0));
    }
}

#[test]
fn a_failed_run_is_told_at_once_however_it_is_reported() {
    let served = Served::with(&["exec", "ping", "own"].map(|id| job(id, "@yearly", json!({}))));
    let Served { site, serving, .. } = &served;
    site.host(&["exec", "exec", "--", "/bin/sh", "-c", "exit 3"]);
    served.hears("Job exec needs attention. Its last run failed (exit status 3).");
    serving.request("POST /ping/ping-key/ping/4", "", "no such table");
    served.hears("Job ping needs attention. Its last run failed (exit status 4).");
    site.record("own", json!({"last_run_status": "failed", "last_run_error": "no rows"}));
    served.hears("Job own needs attention. Its last run failed (no rows).");
    serving.get("/ping/ping-key/ping");
    served.hears("Job ping is working normally again");

    assert_eq!(site.runs("ping")[1]["output"], "no such table");
    wait_until("the JSON files follow", || {
        site.read_json(ROUTINE_STATE)["routines"]["ping"]["status"] == "healthy"
    });
    let statuses =
        ["exec", "own"].map(|id| site.read_json(ROUTINE_STATE)["routines"][id]["status"].take());
    assert_eq!(statuses, ["degraded"; 2]);
    served.serving.stop();
}

#[test]
fn a_deadline_wakes_it_for_a_run_that_is_late_or_stuck() {
    let served = Served::with(&[job("slow", "@yearly", json!({"max_run_minutes": 0.03}))]);
    served.serving.get("/ping/ping-key/slow/start");
    served.hears("and has not finished");

    let once = job("once", &epoch(3).to_string(), json!({"overdue_grace_minutes": 0}));
    served.site.record("once", json!({}));
    served.site.routines(&[job("slow", "@yearly", json!({"max_run_minutes": 0.03})), once]);
    served.hears("Job once needs attention. It was due");
}

#[test]
fn a_routine_that_is_added_or_dropped_is_judged_at_once() {
    let served = Served::with(&[]);
    served.site.routines(&[job("new", "@yearly", json!({}))]);
    served.hears("Job new can't be confirmed");
    served.site.host(&["record", "new", "--exit-code", "2"]);
    served.hears("Its last run failed");
    served.site.routines(&[]);
    served.hears("disappeared from its scheduler");
}

#[test]
fn judging_one_run_reads_no_other_routines_row() {
    let served = Served::with(&["a", "b"].map(|id| job(id, "@yearly", json!({}))));
    let database = rusqlite::Connection::open(served.site.path(DATABASE)).unwrap();
    // A step that read this row would find it damaged, and judge the routine afresh.
    database.execute("UPDATE routines SET body = json_set(body, '$.health.nextDueAt', '2001-01-01T00:00:00Z') WHERE key = 'b'", []).unwrap();
    served.site.host(&["record", "a", "--exit-code", "1"]);
    served.hears("Job a needs attention");
    assert_eq!(
        served.site.host(&["status", "--json"]).routine("b")["nextDueAt"],
        "2001-01-01T00:00:00Z"
    );
}

#[test]
fn a_run_that_is_judged_while_the_database_is_locked_costs_no_other_routine_its_state() {
    let served = Served::with(&["a", "b"].map(|id| job(id, "@yearly", json!({}))));
    served.site.host(&["record", "b", "--exit-code", "1"]);
    served.hears("Job b needs attention");
    let reader = rusqlite::Connection::open(served.site.path(DATABASE)).unwrap();
    reader.execute_batch("BEGIN; SELECT * FROM history").unwrap();
    served.site.host(&["record", "a", "--exit-code", "1"]);
    served.hears("Job a needs attention");
    drop(reader);
    served.site.host(&["record", "b"]);
    served.hears("Job b is working normally again");
    assert_eq!([served.site.runs("a").len(), served.site.runs("b").len()], [2, 3]);
}

#[test]
fn a_fault_that_may_pass_is_looked_at_again_before_the_next_cycle() {
    let (mut site, github) = Site::watching("github");
    let (notion, hook) = (site.watch("notion", json!({})), site.webhook());
    github.set(Mood::RateLimited);
    let serving = site.serve(&[]);
    serving.status_when("", "it is seen", |status| {
        status["integrations"]["notion"]["status"] == "healthy"
    });
    notion.drain();
    assert_eq!(hook.count(), 0);
    wait_until("it is told", || hook.count() == 1);
    assert_eq!(notion.count(), 0);
}

#[test]
fn neither_a_vendor_nor_a_destination_that_hangs_holds_up_anything_else() {
    let (mut site, github) = Site::watching("github");
    let (notion, hook, hanging) =
        (site.watch("notion", json!({})), site.webhook(), Server::start(|_| Reply::never()));
    site.alert_to(hanging.url());
    site.set(json!({"probe_timeout_seconds": 300}));
    site.routines(&[job("a", "@yearly", json!({}))]);
    site.host(&["record", "a"]);
    github.answer("/", Reply::never());
    notion.set(Mood::DeadKey);
    let serving = site.serve(&[]);
    wait_until("the other vendor's key is told", || hook.count() == 1);
    site.host(&["record", "a", "--exit-code", "1"]);
    wait_until("the run is told", || hook.count() == 2);
    assert_has(&serving.get("/api/v1/status").body, &["Its first check has not ended yet."]);
}

#[test]
fn a_result_that_comes_late_is_judged_when_it_comes() {
    let (mut site, github) = Site::watching("github");
    let hook = site.webhook();
    site.healthy_routines(&[job("sync", "@yearly", json!({"content": "Copy from GitHub"}))]);
    github.set(Mood::DeadKey);
    github.delay(std::time::Duration::from_secs(8));
    let _serving = site.serve(&[]);
    wait_until("it is told", || hook.count() == 1);
    assert_has(&heard(&hook)[0], &["GitHub has stopped working", "may affect Job sync"]);
}

#[test]
fn records_are_watched_again_in_a_folder_that_was_removed_and_made_anew() {
    let served = Served::with(&[job("a", "@yearly", json!({}))]);
    for (code, words) in [("1", "needs attention"), ("0", "normally again")] {
        std::fs::remove_dir_all(served.site.path("brain/org/routine-executions")).unwrap();
        served.site.host(&["record", "a", "--exit-code", code]);
        wait_until(words, || heard(&served.hook).last().is_some_and(|last| last.contains(words)));
    }
}
