//! Roots as earlier releases left them. The files in `tests/stored/` never change once they are released.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use stand_ins::{Mood, Postgres};

use crate::harness::*;
use crate::routine_site::*;

/// Each of the `folders` is laid over those before it.
pub(crate) fn stored(folders: &[&str]) -> Site {
    let site = Site::new();
    for folder in folders {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(folder);
        copy(&folder, &site.path(""));
    }
    site
}

fn copy(from: &Path, to: &Path) {
    for file in files_under(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, fs::read(file).unwrap()).unwrap();
    }
}

/// GitHub's key died at minute 0, and was told of in Slack, as was a process that never started.
/// Notion is silenced. At minute 30 a routine was dropped, with Slack down. A ping and a job wait.
#[test]
fn a_stored_root_carries_on_from_either_schema_or_from_its_json_files() {
    let (first, second) = (&["0.1.0"][..], &["0.1.0", "schema-2"][..]);
    for (folders, has_database) in [(first, true), (second, true), (first, false)] {
        let mut site = stored(folders);
        let (github, notion) = (site.watch("github", json!({})), site.watch("notion", json!({})));
        let slack = site.slack();
        site.set(json!({"system": {"min_free_percent": 0, "processes": [{"name": "worker", "command": ["/bin/false"]}]}}));
        if has_database {
            assert_has(&site.host(&["history", "github"]).exits(0).stdout, &[&at(0)]);
            fs::remove_file(site.path(HEALTH)).unwrap();
        } else {
            site.remove(DATABASE);
        }
        assert_has(&site.host(&["queue", "list"]).stdout, &["1  needs github: /bin/true"]);
        assert_has(
            &site.host(&["audit", "search", "--type", "errors"]).stdout,
            &["worker has never come up"],
        );

        [&github, &notion].iter().for_each(|vendor| vendor.set(Mood::DeadKey));
        let ran = site.run(40);
        assert_eq!((ran.alerts(), ran.stderr.as_str()), (vec!["first routine:gone".into()], ""));
        assert_has(&last_post(&slack), &["Job gone", "from 2026-05-04 00:30 UTC"]);
        assert_eq!(ran.routine("kept")["executionRecord"]["lastSuccessfulRunAt"], at(35));
        assert_eq!(ran.json()["system"]["checks"]["process:worker"]["status"], "broken");
        assert_eq!(site.read_json(REGISTRY)["routines"]["gone"]["dropped_at"], at(30));

        let ends = Vec::from_iter(site.runs("kept").iter().map(|run| run["endedAt"].clone()));
        assert_eq!(ends, [at(35), at(0)], "the waiting ping, and before it the last record");

        github.set(Mood::Healthy);
        assert_eq!(site.run(50).alerts(), ["restored integration:github"]);
        assert!(slack.posted()[1]["thread_ts"].is_string());
        assert_has(&site.host(&["queue", "list"]).stdout, &["No job is waiting"]);
    }
}

#[test]
fn schema_2_keeps_its_times_and_checks_before_and_after_its_upgrade() {
    let site = stored(&["0.1.0", "schema-2"]);
    site.remove(HEALTH);
    let database = rusqlite::Connection::open(site.path(DATABASE)).unwrap();
    let project = r#"{"project:shop": {"name": "shop", "status": "healthy"}}"#;
    database.execute("REPLACE INTO documents VALUES ('projects', ?)", [project]).unwrap();
    let version_and_stand_ins = || -> (u32, u32) {
        let query = "SELECT user_version, (SELECT count(*) FROM routines
                     WHERE json_type(body, '$.registration.last_seen') = 'true') FROM pragma_user_version";
        database.query_row(query, [], |row| row.try_into()).unwrap()
    };
    assert_eq!(version_and_stand_ins(), (2, 1));
    let before = site.host(&["status", "--json"]).exits(0).json();
    assert_eq!(before["integrations"]["github"]["lastChecked"], at(30));
    assert_eq!(before["system"]["checks"]["process:worker"]["status"], "broken");
    assert_eq!(before["projects"]["project:shop"]["status"], "healthy");

    site.host(&["silence", "github", "--for", "1h"]).exits(0);
    assert_eq!(version_and_stand_ins(), (4, 0));
    assert_eq!(site.host(&["status", "--json"]).json(), before);
    assert_eq!(site.read_json(REGISTRY)["routines"]["kept"]["last_seen"], at(30));
}

/// GitHub's key dies at minute 0, and is told of in Slack. Notion is silenced. The backup fails at
/// minute 10, with Slack down. `report` is registered over HTTP, and its failed ping waits.
/// `saved.backup` is made from all that.
fn root_in_trouble() -> Site {
    let mut site = Site::new();
    site.set(json!({"instance_name": "web-1"}));
    let serving = site.serve(&[]);
    serving.after_a_cycle("");
    let report = json!({"schedule": "@daily"});
    serving.call(&site.issued("accessKey"), "PUT /api/v1/routines/report", report).is(200);
    serving.stop();
    // Those were saved by the real clock.
    [DATABASE, HEALTH, REGISTRY, ROUTINE_STATE].iter().for_each(|file| site.remove(file));

    let (github, _notion) = (site.watch("github", json!({})), site.watch("notion", json!({})));
    let slack = site.slack();
    site.routines(&[job("backup", "@daily", json!({"dependsOn": []}))]);
    site.job("backup", 0, &[], "true");
    site.host(&["record", "report", "--now", &at(0)]).exits(0);
    github.set(Mood::DeadKey);
    assert_eq!(site.run(0).alerts(), ["first integration:github"]);
    site.host(&["silence", "notion", "--for", "1d", "--now", &at(1)]).exits(0);

    slack.set(Mood::ServerError);
    site.job("backup", 10, &[], "echo the disk is full; exit 1");
    site.try_run(10);
    site.stored_pings([("report".into(), json!({"exit": 3}), "a".into(), 20)]);
    site.write("keys.json", site.host(&["keys"]).exits(0).stdout);
    site.host(&["backup", "root/saved.backup"]).exits(0);

    // The stand-ins' addresses and keys are left behind.
    let own = [
        SETTINGS,
        LIST,
        ADMIN,
        "secrets/GITHUB_TOKEN",
        "secrets/NOTION_TOKEN",
        "secrets/ALERT_KEY",
    ];
    own.iter().for_each(|file| site.remove(file));
    let moved = Site::new();
    copy(&site.path(""), &moved.path(""));
    moved
}

/// Expects what [`root_in_trouble`] left.
fn carry_on(mut site: Site) {
    let (github, notion) = (site.watch("github", json!({})), site.watch("notion", json!({})));
    let slack = site.slack();
    assert_eq!(site.host(&["keys"]).exits(0).json(), site.read_json("keys.json"));
    assert_has(&site.host(&["history", "github"]).exits(0).stdout, &[&at(0)]);
    assert_has(&site.host(&["explain", "backup"]).exits(0).stdout, &["the disk is full"]);

    [&github, &notion].iter().for_each(|vendor| vendor.set(Mood::DeadKey));
    let ran = site.run(40);
    assert_eq!(ran.alerts(), ["first routine:backup", "first routine:report"]);
    assert_eq!((slack.posted().len(), ran.stderr.as_str()), (2, ""));

    github.set(Mood::Healthy);
    assert_eq!(site.run(50).alerts(), ["restored integration:github"]);
    assert!(slack.posted()[2]["thread_ts"].is_string());
}

/// Only the backup has its state.
fn without_state(site: Site) -> Site {
    for folder in ["brain/integration-health", "secrets"] {
        fs::remove_dir_all(site.path(folder)).unwrap();
    }
    site
}

#[test]
fn schema_4_carries_on_in_place_or_from_its_backup() {
    carry_on(stored(&["schema-4"]));

    let site = without_state(stored(&["schema-4"]));
    site.host(&["restore", "root/saved.backup"]).exits(0);
    carry_on(site);
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn the_first_postgresql_schema_carries_on() {
    let (mut site, server) =
        (without_state(stored(&["schema-4", "postgresql-1"])), Postgres::start());
    server.sql(&site.read("dump.sql"));
    site.variable("HOST_DATABASE_URL", server.url());
    carry_on(site);
}

/// With `KEEP_STORED=FOLDER`, it leaves there what a new fixture is made of.
#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn what_is_stored_today_carries_on_in_postgresql() {
    let (kept, site) = (std::env::var_os("KEEP_STORED").map(PathBuf::from), root_in_trouble());
    if let Some(kept) = &kept {
        copy(&site.path(""), &kept.join("root"));
    }
    let (mut site, server) = (without_state(site), Postgres::start());
    site.variable("HOST_DATABASE_URL", server.url());
    site.host(&["restore", "root/saved.backup"]).exits(0);
    if let Some(kept) = &kept {
        fs::write(kept.join("dump.sql"), server.dump()).unwrap();
    }
    carry_on(site);
}
