//! Roots as earlier releases left them. The files in `tests/stored/` are never changed.

use std::fs;
use std::path::Path;

use serde_json::json;
use stand_ins::Mood;

use crate::harness::*;
use crate::routine_site::*;

/// Each of the `folders` is laid over those before it.
fn stored(folders: &[&str]) -> Site {
    let site = Site::new();
    for folder in folders {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(folder);
        for file in files_under(&folder) {
            let name = file.strip_prefix(&folder).unwrap().to_str().unwrap();
            site.write(name, fs::read(&file).unwrap());
        }
    }
    site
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

        github.set(Mood::Healthy);
        assert_eq!(site.run(50).alerts(), ["restored integration:github"]);
        assert!(slack.posted()[1]["thread_ts"].is_string());
        assert_has(&site.host(&["queue", "list"]).stdout, &["No job is waiting"]);
    }
}
