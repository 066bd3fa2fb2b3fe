//! Running out of open files, at each point of a cycle in turn.

use serde_json::json;
use stand_ins::Mood;

use super::run_under;
use crate::harness::*;
use crate::routine_site::{record_path, routine};

#[test]
fn a_shortage_of_open_files_loses_nothing_and_blames_no_vendor() {
    let enough = (8..64).find(|&most| cycle_with_open_files(most).code == Some(0));
    assert!(enough.is_some_and(|enough| enough > 8), "{enough:?}");
}

/// Runs a cycle that has a dead key and a waiting ping to deal with, and then one with no limit.
fn cycle_with_open_files(most: u32) -> Ran {
    let (mut site, github) = Site::watching("github");
    let (_linear, slack) = (site.watch("linear", json!({})), site.slack());
    site.healthy_routines(&[routine("a", json!({}))]);
    site.run(0);
    github.set(Mood::DeadKey);
    let ping = json!({"routine": "a", "signal": "start", "at": at(1)});
    site.write("brain/integration-health/pings.journal", ping.to_string());

    let script = format!("ulimit -n {most}; exec \"$@\"");
    let short = run_under(&site, &["/bin/sh", "-c", &script, "sh"], 2);
    let next = site.run(3);

    assert!(matches!(short.code, Some(0..=2)), "{most}: {short:?}");
    assert!(!(next.stderr + &short.stderr).contains("corrupt"), "{most}: {short:?}");
    let record = site.read_json(&record_path("a"));
    assert_eq!(record["last_successful_run_at"], at(0), "{most}");
    assert_eq!(record["running_since"], at(1), "{most}");

    let posts = slack.posted();
    let about = |name| posts.iter().filter(|post| text(&post["text"]).contains(name)).count();
    let repeats = usize::from(short.stderr.contains("may be repeated"));
    assert!((1..=1 + repeats).contains(&about("GitHub")), "{most}: {posts:?}");
    assert_eq!(about("Linear"), 0, "{most}: {posts:?}");
    short
}
