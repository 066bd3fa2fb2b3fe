//! `kill -9` at random moments of cycles and deliveries.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use stand_ins::Mood;

use super::{dice, is_good_news, size};
use crate::harness::*;
use crate::routine_site::job;

const JOURNAL: &str = "brain/integration-health/pings.journal";

#[test]
fn kills_lose_no_alert_and_no_run_and_repeat_no_message() {
    let (mut site, mut dice) = (Site::new(), dice());
    let subjects = [("github", "GitHub"), ("notion", "Notion"), ("linear", "Linear")];
    let vendors = subjects.map(|(kind, _)| site.watch(kind, json!({})));
    let slack = site.slack();
    site.set(json!({"max_reminders": 0}));
    site.routines(&[job("job", "@reboot", json!({}))]);
    site.host(&["record", "job", "--now", &at(0)]);
    site.run(0);
    let started = Instant::now();
    site.run(1);
    let usual = started.elapsed();

    let (mut working, mut kills, mut run, mut reported) = ([true; 3], 0, 0, vec![at(0)]);
    while kills < size(40, 1000) {
        // Far enough apart for no incident to be the third in a day.
        run += 13 * HOUR;
        reported.insert(0, at(run));
        match dice.bool() {
            true => drop(site.job("job", run, &[], "echo done")),
            false => {
                let ping = json!({"id": format!("{run:09}"), "routine": "job", "signal": {"exit": 0}, "at": at(run)});
                let mut journal =
                    fs::File::options().create(true).append(true).open(site.path(JOURNAL)).unwrap();
                std::io::Write::write_all(&mut journal, format!("\n{ping}").as_bytes()).unwrap();
            }
        }
        if dice.u8(..3) == 0 {
            let ran = site.run(run);
            for ((id, _), working) in subjects.iter().zip(working) {
                assert_eq!(ran.integration(id)["status"] == "healthy", working);
            }
            let mut kept =
                Vec::from_iter(site.runs("job").iter().map(|run| text(&run["endedAt"]).to_owned()));
            kept.sort_by(|a, b| b.cmp(a));
            let recent = reported.len().min(80);
            assert_eq!(kept[..recent], reported[..recent]);
            continue;
        }
        let changed = dice.usize(..3);
        working[changed] ^= true;
        vendors[changed].set(if working[changed] { Mood::Healthy } else { Mood::DeadKey });

        // Deliveries are a small part of a cycle, so half of the kills wait for one.
        let (heard, awaits_a_send) = (slack.count(), dice.bool());
        let mut cycle = site.start(&["run", "--now", &at(run)]);
        while awaits_a_send && slack.count() == heard && cycle.0.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(100));
        }
        std::thread::sleep(usual.mul_f64(dice.f64() / if awaits_a_send { 4.0 } else { 1.0 }));
        cycle.0.kill().unwrap();
        kills += usize::from(cycle.0.wait().unwrap().signal().is_some());
        assert_opens(&site);
    }
    site.run(run + HOUR);
    let posts = Vec::from_iter(slack.posted().iter().map(|post| text(&post["text"]).to_owned()));
    for (id, name) in subjects {
        let told = posts.iter().filter(|post| post.contains(name)).map(|post| is_good_news(post));
        assert_eq!(Vec::from_iter(told), changes(&site, id), "{id}");
    }
    let looks = slack
        .requests()
        .iter()
        .filter(|request| request.body.contains("include_all_metadata"))
        .count();
    println!(
        "{kills} kills, {} alerts and {} runs, none lost or repeated; {looks} sends were looked for",
        posts.len(),
        reported.len()
    );
    assert!(posts.len() > kills / 4 && looks > 0);
    let left = files_under(&site.path("brain/integration-health"));
    let litter = left.iter().filter(|path| path.extension().is_some_and(|end| end == "tmp"));
    assert_eq!(litter.count(), 0, "{left:?}");
}

/// Looks at a copy of the database, so that recovering the real one is left to the next cycle.
fn assert_opens(site: &Site) {
    let copy = tempfile::tempdir().unwrap();
    for path in files_under(&site.path("brain/integration-health")) {
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(!name.contains("corrupt"), "{name}");
        if name.ends_with(".json") {
            serde_json::from_slice::<Value>(&fs::read(&path).unwrap()).unwrap();
        }
        fs::copy(&path, copy.path().join(name)).unwrap();
    }
    let database = rusqlite::Connection::open(copy.path().join("host.db")).unwrap();
    let verdict: String =
        database.query_one("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok");
    assert_eq!(
        site.host(&["status", "--json"]).exits(0).json()["integrations"]["github"]["id"],
        "github"
    );
}

/// For each change that a cycle saved, whether it was for the better.
fn changes(site: &Site, id: &str) -> Vec<bool> {
    let database = rusqlite::Connection::open(site.path(DATABASE)).unwrap();
    let mut select = database
        .prepare("SELECT status = 'healthy' FROM history WHERE subject = ? ORDER BY at")
        .unwrap();
    let all = select.query_map([format!("integration:{id}")], |row| row.get(0)).unwrap();
    all.skip(1).map(Result::unwrap).collect()
}
