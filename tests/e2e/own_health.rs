//! The monitor's own troubles: bad settings, lost destinations, unread lists and damaged state.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use stand_ins::{Mood, Reply, Server};

use crate::harness::*;
use crate::routine_site::*;

fn receiver() -> Server {
    Server::start(|_| Reply::text(200, ""))
}

#[test]
fn the_last_good_settings_stand_in_for_bad_ones_with_reminders() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    site.run(0);
    let copy = site.path("brain/integration-health/last-good-settings.json");
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    site.set(json!({"silence_hours": "daily"}));
    github.set(Mood::DeadKey);
    assert_eq!(
        site.try_run(30).exits(1).alerts(),
        ["first integration:github", "notice monitor:settings"]
    );
    assert_has(&last_post(&slack), &["last good ones", "silence_hours must be a number"]);
    assert_eq!(site.try_run(60).exits(1).alerts(), SILENCE);
    assert_eq!(
        site.try_run(DAY + 30).alerts(),
        ["reminder integration:github", "reminder monitor:settings"]
    );
    assert_has(&site.host(&["status"]).exits(0).stderr, &["last good ones"]);
    site.host(&["validate"]).exits(2);

    site.set(json!({"silence_hours": 24}));
    assert_eq!(site.run(DAY + 60).alerts(), ["restored monitor:settings"]);
}

#[test]
fn a_file_of_settings_that_is_emptied_or_gone_changes_nothing() {
    let mut site = Site::new();
    let slack = site.slack();
    site.set(json!({"routine_sources": [{"path": "jobs.json"}]}));
    site.write("jobs.json", json!([routine("a", json!({}))]).to_string());
    site.record("a", json!({}));
    site.run(0);
    for (file, is_deleted) in [(SETTINGS, false), (SETTINGS, true), (ADMIN, false), (ADMIN, true)] {
        let (good, posts) = (site.read(file), slack.posted().len());
        if is_deleted {
            site.remove(file)
        } else {
            site.write(file, " \n")
        }
        assert_eq!(
            site.try_run(1).exits(1).says("a", "healthy", "").alerts(),
            ["notice monitor:settings"]
        );
        assert_eq!(slack.posted().len(), posts + 1);
        site.write(file, good);
        assert_eq!(site.run(2).alerts(), SILENCE);
    }
    site.write(ADMIN, "{}");
    site.run(3);
}

#[test]
fn a_destination_that_is_lost_with_none_in_its_place_is_told_once() {
    let (site, hook) = (Site::new(), receiver());
    let notifier = |name| json!({"type": "webhook", "name": name, "url": hook.url()});
    let run_with = |settings: serde_json::Value| {
        site.write(SETTINGS, settings.to_string());
        site.run(0);
        site.run(1);
        hook.count()
    };
    assert_eq!(run_with(json!({"notifiers": [notifier("a"), notifier("b")]})), 0);
    assert_eq!(run_with(json!({"notifiers": [notifier("a")]})), 0);
    assert_eq!(run_with(json!({"notifiers": [notifier("renamed")]})), 0);
    assert_eq!(run_with(json!({"notifers": [notifier("renamed")]})), 1);
    assert_has(
        text(&hook.requests()[0].json()["text"]),
        &["no longer come here", "\"notifers\" is ignored"],
    );
}

#[test]
fn what_an_unread_list_hides_is_unknown_and_is_reminded_of() {
    let (mut site, _github) = Site::watching("github");
    site.set(json!({"check_interval_minutes": 720, "system": {"min_free_percent": 0, "mcp_servers": ["mcp.json"]}}));
    site.write("mcp.json", r#"{"mcpServers": {"desk": {"command": "/nowhere"}}}"#);
    site.healthy_routines(&[routine("job", json!({}))]);
    site.run(0);
    for file in [LIST, ROUTINES, "mcp.json"] {
        site.write(file, "[");
    }
    let kinds = |ran: &Ran| {
        Vec::from_iter(ran.alerts().iter().map(|alert| alert.split(' ').next().unwrap().to_owned()))
    };
    assert_eq!(kinds(&site.try_run(12 * HOUR)), ["notice"; 3]);
    assert_eq!(kinds(&site.try_run(24 * HOUR)), SILENCE);
    assert_eq!(kinds(&site.try_run(36 * HOUR)), ["reminder"; 3]);
    site.try_run(48 * HOUR).says("job", "unknown", "could not be read");
    for name in ["github", "job", "desk"] {
        let history = site.host(&["history", name, "--json"]).json();
        assert!(
            history["uptimeDay"].is_null() && history["spells"][0]["status"] == "unknown",
            "{history}"
        );
    }
}

#[test]
fn the_heartbeat_is_withheld_while_the_monitor_cannot_watch_or_cannot_tell() {
    let ((mut site, github), outside) = (Site::watching("github"), receiver());
    let slack = site.slack();
    site.set(json!({"heartbeat_url": outside.url()}));
    let beats = |minutes| {
        let before = outside.count();
        site.try_run(minutes);
        outside.count() > before
    };
    assert!(beats(0));
    github.set(Mood::DeadKey);
    slack.set(Mood::DeadKey);
    assert!(!beats(30) && !beats(60));
    slack.set(Mood::Healthy);
    assert!(beats(120));

    let list = site.read(LIST);
    site.write(LIST, "[");
    assert!(!beats(150));
    site.write(LIST, list);
    assert!(beats(180));

    site.remove(DATABASE);
    std::fs::create_dir(site.path(DATABASE)).unwrap();
    assert!(!beats(210));
}

#[test]
fn a_damaged_row_costs_only_itself() {
    let (mut site, github) = Site::watching("github");
    let _notion = site.watch("notion", json!({}));
    site.run(0);
    github.set(Mood::DeadKey);
    site.run(30);
    for (minutes, damage, has_files) in [
        (60, "UPDATE integrations SET body = '{' WHERE key = 'notion'", false),
        (90, "UPDATE alerts SET body = x'ff'", true),
        (120, "UPDATE documents SET body = '7' WHERE key = 'meta'", true),
    ] {
        let database = rusqlite::Connection::open(site.path(DATABASE)).unwrap();
        assert_eq!(database.execute(damage, []), Ok(1));
        database
            .execute("INSERT INTO history VALUES ('integration:github', 'x', 'y', NULL)", [])
            .unwrap();
        if !has_files {
            site.remove(HEALTH);
        }
        let ran = site.run(minutes);
        assert_has(&ran.stderr, &["is damaged"]);
        assert_eq!(ran.alerts(), SILENCE);
        assert_eq!(
            site.host(&["history", "github", "--json"]).json()["spells"].as_array().unwrap().len(),
            2
        );
        assert_eq!(site.run(minutes + 1).stderr, "");
    }
}

/// Notes each file that is flushed, in the file that `FLUSHED` names.
const FLUSH_SPY: &str = r#"
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
int fsync(int fd) {
    char link[64], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    FILE *log = fopen(getenv("FLUSHED"), "a");
    fprintf(log, "%s\n", realpath(link, path));
    return fclose(log);
}
"#;

#[test]
fn a_list_of_routines_that_we_edit_is_flushed() {
    let mut site = Site::new();
    site.write("../spy.c", FLUSH_SPY);
    let mut compile = std::process::Command::new("cc");
    compile.args(["-shared", "-fPIC", "spy.c", "-o", "spy.so"]).current_dir(site.path("../"));
    assert!(compile.status().unwrap().success());
    site.variable("LD_PRELOAD", site.path("../spy.so"));
    site.variable("FLUSHED", site.path("../flushed"));
    site.set(json!({"self_heal_routine": true}));
    site.routines(&[]);
    site.run(0);
    assert_has(&site.read(ROUTINES), &["Integration health check"]);
    assert_has(&site.read("../flushed"), &["/brain/org/.", "/brain/org\n"]);
}

#[test]
fn a_root_that_vanishes_under_serve_is_told_and_shown() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    site.secret("ADMIN_KEY", "admin-key");
    github.set(Mood::DeadKey);
    let serving = site.serve(&[]);
    wait_until("the key is alerted", || slack.posted().len() == 1);
    wait_until("the cycle has ended", || {
        serving.get_with("admin-key", "/api/v1/tenants").body.contains(r#""undelivered":0"#)
            && site.path(HEALTH).exists()
    });

    std::fs::rename(site.path(""), site.path("../moved")).unwrap();
    wait_until("that is told", || last_post(&slack).contains("folder has gone"));
    assert_has(
        &serving.get_with("admin-key", "/").body,
        &["The monitor needs attention", "folder has gone"],
    );
    assert_eq!((serving.get("/").status, serving.get("/healthz").status), (401, 200));
    assert!(!site.path("").exists());

    site.run(0);
    // Long enough for `serve` to look at its files twice.
    std::thread::sleep(std::time::Duration::from_secs(5));
    assert_eq!(serving.get("/").status, 401);
    assert_has(&serving.get_with("admin-key", "/").body, &["folder has gone"]);
    std::fs::remove_dir_all(site.path("")).unwrap();

    std::fs::rename(site.path("../moved"), site.path("")).unwrap();
    wait_until("it is back", || {
        !serving.get_with("admin-key", "/").body.contains("folder has gone")
    });
    assert_eq!(slack.posted().len(), 2);
}

#[test]
fn a_replaced_key_is_checked_at_once_under_serve() {
    let (site, _github) = Site::watching("github");
    site.secret("GITHUB_TOKEN", "an-old-key");
    let serving = site.serve(&[]);
    serving.status_when("", "it is rejected", |status| {
        status["integrations"]["github"]["status"] == "broken"
    });
    site.secret("GITHUB_TOKEN", stand_ins::KEY);
    serving.status_when("", "it works", |status| {
        status["integrations"]["github"]["status"] == "healthy"
    });
}

#[test]
fn conversations_that_stay_unreadable_are_told() {
    let mut site = Site::new();
    site.set(json!({"intent_scan_enabled": true, "conversations_db": "gone.db"}));
    assert_eq!(site.run(0).alerts(), SILENCE);
    assert_eq!(site.try_run(2 * HOUR).exits(1).alerts(), ["notice monitor:intents"]);
}

#[test]
fn a_setting_in_use_that_is_misspelt_drops_nothing() {
    let site = Site::new();
    let settings = |key: &str| json!({key: [{"path": "jobs.json"}]}).to_string();
    site.write("jobs.json", json!([routine("a", json!({}))]).to_string());
    site.record("a", json!({}));
    site.write(SETTINGS, settings("routine_sorces"));
    site.run(0);
    site.write(SETTINGS, settings("routine_sources"));
    site.run(1).says("a", "healthy", "");

    site.write(SETTINGS, settings("routine_sorces"));
    let ran = site.try_run(2).exits(1);
    assert_eq!(ran.says("a", "healthy", "").alerts(), ["notice monitor:settings"]);
    assert_has(&ran.stderr, &["routine_sorces"]);

    site.remove(SETTINGS);
    site.host(&["init"]).exits(0);
    assert_eq!(site.read(SETTINGS), settings("routine_sources"));
}

#[test]
fn slack_is_told_of_a_misspelt_channel_and_not_of_an_admin_file_that_has_moved() {
    let (mut site, hook) = (Site::new(), receiver());
    let slack = site.slack();
    site.set(json!({"notifiers": [{"type": "webhook", "url": hook.url()}]}));
    site.run(0);
    let (good, elsewhere) = (site.read(ADMIN), "brain/permissions/config.json");
    site.remove(ADMIN);
    site.write(elsewhere, &good);
    assert_eq!((site.run(1).alerts().len(), slack.posted().len()), (0, 0));

    site.write(elsewhere, good.replace("admin_slack_channel", "admin_slack_chanel"));
    site.run(2);
    assert_has(&last_post(&slack), &["no longer come here", "admin_slack_chanel"]);
}

#[test]
fn a_queue_that_was_given_up_on_purpose_does_not_hold_the_heartbeat() {
    let ((mut site, github), outside) = (Site::watching("github"), receiver());
    let refusing = Server::start(|_| Reply::text(410, ""));
    let notifiers = json!([{"type": "webhook", "url": refusing.url()}]);
    site.set(json!({"heartbeat_url": outside.url(), "notifiers": notifiers}));
    github.set(Mood::DeadKey);
    site.try_run(0).exits(1);
    assert_eq!(outside.count(), 0);
    site.set(json!({"notifiers": []}));
    site.try_run(30);
    assert_eq!(outside.count(), 1);
}

#[test]
fn a_second_wrong_entry_is_told_and_the_end_says_what_it_was() {
    let (mut site, hook) = (Site::new(), receiver());
    site.set(json!({"notifiers": [{"type": "webhook", "url": hook.url()}]}));
    let mut run_with = |entries: usize, minutes| {
        site.set(json!({"projects": vec![json!({"name": "app"}); entries]}));
        site.try_run(minutes)
    };
    assert_eq!(run_with(1, 0).alerts(), ["notice monitor:projects"]);
    assert_eq!(run_with(2, 30).alerts(), ["notice monitor:projects"]);
    assert_eq!(run_with(1, 60).alerts(), SILENCE);
    assert_has(&run_with(0, 3 * HOUR).stdout, &["no longer holds", "path is missing"]);
}

#[test]
fn from_cron_a_root_that_has_gone_is_said_once() {
    let site = Site::new();
    assert_has(&site.host(&["run", "--quiet", "--root", "gone"]).stderr, &["starts afresh"]);
    assert_eq!(site.host(&["run", "--quiet", "--root", "gone"]).stderr, "");
}
