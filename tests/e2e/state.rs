//! State survives what disks and people do to it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use stand_ins::{Mood, Vendor};

use crate::harness::*;
use crate::routine_site::*;

/// A site with one alerted incident, its GitHub, and its Slack.
fn alerted() -> (Site, Vendor, Vendor) {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    github.set(Mood::DeadKey);
    site.run(0);
    (site, github, slack)
}

#[test]
fn the_state_file_has_the_documented_shape() {
    let (site, _github, _slack) = alerted();
    let file = site.read_json(HEALTH);
    let meta = json!({"schemaVersion": "2.0", "lastRunAt": at(0), "lastRunStatus": "ok", "lastRunError": null, "nextRunAt": at(30)});
    assert_eq!(merged(file["_meta"].clone(), meta), file["_meta"]);
    let health = &file["integrations"]["github"];
    let fields = json!({"id": "github", "name": "GitHub", "icon": "🐙", "lastChecked": at(0), "connectedAt": null});
    assert_eq!(&merged(health.clone(), fields), health);
    assert_eq!(health["layers"][1]["id"], 2);
    assert_eq!(health["layers"][1]["detail"], "GET /user answered 401");
    assert_has(text(&health["layers"][1]["remediationHint"]), &["Replace the key"]);
}

#[test]
fn each_subject_keeps_the_time_it_was_seen() {
    let (site, _github) = Site::watching("github");
    let [kept, gone] = ["kept", "gone"].map(|id| routine(id, json!({})));

    site.healthy_routines(&[kept.clone(), gone]);
    site.run(1);
    site.run(2);
    let status = site.host(&["status", "--json"]).exits(0);
    assert_eq!(status.integration("github")["lastChecked"], at(2));

    site.routines(&[kept]);
    for minute in [3, 4] {
        site.run(minute);
        let seen = |id: &str| site.read_json(REGISTRY)["routines"][id]["last_seen"].take();
        assert_eq!([seen("kept"), seen("gone")], [at(minute), at(2)]);
    }
}

#[test]
fn a_corrupt_database_is_set_aside_and_nothing_is_repeated() {
    let (site, github, slack) = alerted();
    let whole = fs::read(site.path(DATABASE)).unwrap();
    for (n, garbage) in (1..).zip([&[b'x'; 5000][..], &whole[..whole.len() / 2]]) {
        site.write(DATABASE, garbage);
        let ran = site.run(n);
        assert_eq!(ran.alerts(), SILENCE);
        assert_has(&ran.stderr, &["host.db is corrupt", "set aside"]);
        assert_eq!(fs::read(site.path(&format!("{DATABASE}.corrupt-{n}"))).unwrap(), garbage);
    }
    github.set(Mood::Healthy);
    site.run(10);
    assert_eq!(slack.posted()[1]["thread_ts"], "1.000001");
}

#[test]
fn when_the_root_cannot_be_written_alerts_go_on_without_repeats() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    github.set(Mood::DeadKey);
    // Unlike permissions, a folder in the way stops the superuser too.
    for file in [DATABASE, HEALTH] {
        fs::create_dir(site.path(file)).unwrap();
    }
    let ran = site.try_run(10).exits(1);
    assert_has(
        &ran.stderr,
        &["State could not be saved", "health-state.json could not be written"],
    );
    assert_eq!(site.try_run(20).exits(1).alerts(), SILENCE);
    let fallback = files_under(&site.path("../tmp")).pop().unwrap();
    assert_eq!(fallback.metadata().unwrap().permissions().mode() & 0o077, 0);

    for file in [DATABASE, HEALTH] {
        fs::remove_dir(site.path(file)).unwrap();
    }
    github.set(Mood::Healthy);
    assert_eq!(site.run(30).alerts(), ["restored integration:github"]);
    assert_eq!(slack.posted().len(), 2);
    assert!(!fallback.exists());
}

#[test]
fn a_full_disk_stops_no_alert() {
    let (site, github, slack) = alerted();
    // No file may grow past one block, in the root or the temporary folder.
    let on_a_full_disk = |minutes| -> Ran {
        let script = "trap '' XFSZ; ulimit -f 1; exec \"$@\"";
        let arguments = ["-c", script, "sh", HOST, "run", "--json", "--now", &at(minutes)];
        site.command("/bin/sh").args(arguments).output().unwrap().into()
    };
    let before = site.read(HEALTH);
    assert_eq!(on_a_full_disk(10).exits(1).alerts(), SILENCE);
    github.set(Mood::Healthy);
    assert_has(&on_a_full_disk(20).exits(1).stderr, &["alerts may be repeated"]);
    assert_has(text(&slack.posted()[1]["text"]), &["working normally"]);
    assert_eq!(site.read(HEALTH), before);
}

#[test]
fn two_cycles_at_once_alert_once() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    github.set(Mood::DeadKey);
    for mut cycle in [(); 3].map(|()| site.start(&["run"])) {
        assert!(cycle.0.wait().unwrap().success());
    }
    assert_eq!(slack.posted().len(), 1);
}

#[test]
fn an_adopted_deployment_keeps_its_open_incidents() {
    let (mut site, github) = Site::watching("github");
    let _slack = site.slack();
    github.set(Mood::DeadKey);
    let alert_state = json!({"alertedForStatus": "broken", "firstAlertSentAt": at(0), "lastAlertSentAt": at(0), "routinesAlerted": []});
    let github = json!({"id": "github", "status": "broken", "connectedAt": "Never", "alertState": alert_state});
    site.write(
        HEALTH,
        json!({"_meta": {"schemaVersion": "2.0"}, "integrations": {"github": github}}).to_string(),
    );
    assert_eq!(site.run(HOUR).alerts(), SILENCE);
    let reminded = site.run(DAY);
    assert_eq!(reminded.alerts(), ["reminder integration:github"]);
    assert_eq!(reminded.integration("github")["alertState"]["lastAlertSentAt"], at(DAY));
}

#[test]
fn a_database_from_a_newer_release_is_left_alone() {
    let (site, _github, _slack) = alerted();
    rusqlite::Connection::open(site.path(DATABASE))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    let before = site.files();
    assert_has(&site.try_run(10).exits(2).stderr, &["newer release"]);
    assert_eq!(site.files(), before);
}

#[test]
fn a_database_that_missed_a_commit_catches_up_from_the_json_files() {
    let (site, github, slack) = alerted();
    let other = rusqlite::Connection::open(site.path(DATABASE)).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    github.set(Mood::Healthy);
    site.try_run(10).exits(1);
    drop(other);
    fs::remove_dir_all(site.path("../tmp")).unwrap();
    assert_eq!((site.run(20).alerts().len(), slack.posted().len()), (0, 2));
}
