//! History that stays true: at any size, at any age, through failed commits and jumps of the clock.

use rusqlite::Connection;
use serde_json::{Value, json};
use stand_ins::Mood;

use crate::harness::{DATABASE, DAY, HOUR, Site, at, epoch, text};
use crate::routine_site::job;

fn history(site: &Site, name: &str) -> Value {
    site.host(&["history", name, "--json"]).exits(0).json()
}

/// Newest first, each as its status and start.
fn spells(site: &Site, name: &str) -> Vec<(String, String)> {
    let spell = |spell: &Value| (text(&spell["status"]).into(), text(&spell["from"]).into());
    history(site, name)["spells"].as_array().unwrap().iter().map(spell).collect()
}

fn expected(spells: &[(&str, i64)]) -> Vec<(String, String)> {
    spells.iter().map(|&(status, minutes)| (status.into(), at(minutes))).collect()
}

#[test]
fn a_change_that_could_not_be_saved_is_saved_with_the_next_commit() {
    let (site, github) = Site::watching("github");
    site.routines(&[job("a", "@yearly", json!({}))]);
    site.job("a", 0, &[], "true");
    site.run(0);
    let reader = Connection::open(site.path(DATABASE)).unwrap();
    reader.execute_batch("BEGIN; SELECT * FROM history").unwrap();
    github.set(Mood::DeadKey);
    site.job("a", 20, &[], "echo why; false");
    site.try_run(30).exits(1);
    drop(reader);
    site.run(60);
    assert_eq!(spells(&site, "github"), expected(&[("broken", 30), ("healthy", 0)]));
    assert_eq!((site.runs("a").len(), site.runs("a")[0]["output"].take()), (2, json!("why\n")));
}

#[test]
fn old_changes_are_forgotten_but_never_the_status_that_a_subject_still_had() {
    let (mut site, github) = Site::watching("github");
    site.set(json!({"check_interval_minutes": 7 * DAY}));
    site.host(&["run"]).exits(0);
    let database = Connection::open(site.path(DATABASE)).unwrap();
    database.execute("UPDATE history SET at = ?", [epoch(-60 * 450 * DAY)]).unwrap();
    database
        .execute(
            "INSERT INTO history VALUES ('integration:github', ?, 'broken', NULL)",
            [epoch(-60 * 460 * DAY)],
        )
        .unwrap();
    github.set(Mood::DeadKey);
    site.host(&["run"]).exits(0);
    assert_eq!(
        Vec::from_iter(spells(&site, "github").into_iter().map(|(status, _)| status)),
        ["broken", "healthy"]
    );
    assert!(history(&site, "github")["uptimeMonth"].as_f64() > Some(0.99));
}

#[test]
fn a_clock_that_jumps_neither_deletes_history_nor_invents_any() {
    for jump in [500 * DAY, -500 * DAY] {
        let (site, github) = Site::watching("github");
        for (minutes, mood) in [
            (0, Mood::Healthy),
            (30, Mood::Healthy),
            (jump, Mood::Healthy),
            (jump + 30, Mood::DeadKey),
            (60, Mood::Healthy),
            (90, Mood::Healthy),
        ] {
            github.set(mood);
            site.run(minutes);
        }
        let (past, all) = (history(&site, "github"), spells(&site, "github"));
        assert!(all.iter().all(|(_, from)| (at(0)..=at(60)).contains(from)), "{all:?}");
        assert_eq!(
            [&all[0], &all[all.len() - 1]].map(Clone::clone).to_vec(),
            expected(&[("healthy", 60), ("healthy", 0)])
        );
        assert_eq!((all[1].0.as_str(), &past["until"]), ("broken", &json!(at(90))));
    }
}

#[test]
fn a_clock_that_is_far_ahead_does_not_age_the_history() {
    let (site, github) = Site::watching("github");
    site.host(&["run"]).exits(0);
    // As if all that had been 500 days ago, which is how a clock that has jumped sees it.
    let (database, back) = (Connection::open(site.path(DATABASE)).unwrap(), epoch(-60 * 500 * DAY));
    database.execute("UPDATE history SET at = ?", [back]).unwrap();
    database
        .execute(
            "INSERT INTO history VALUES ('integration:github', ?, 'broken', NULL)",
            [back - 60],
        )
        .unwrap();
    let rewind = "UPDATE documents SET body = json_set(body, '$.clock.steady', ?1, '$.clock.latest', ?1) WHERE key = 'meta'";
    database.execute(rewind, [back.to_string()]).unwrap();
    github.drain();
    (0..3).for_each(|_| drop(site.host(&["run"]).exits(0)));
    assert_eq!(spells(&site, "github").len(), 2);
}

#[test]
fn uptime_is_true_after_more_changes_than_are_kept() {
    let mut site = Site::new();
    site.set(json!({"check_interval_minutes": 7 * DAY}));
    site.routines(&[job("a", "* * * * *", json!({}))]);
    site.job("a", 0, &[], "true");
    site.run(0);
    // It fails three minutes in four for two days, and then every other minute for one.
    let has_failed = |minute: i64| if minute < 2 * DAY { minute % 4 > 0 } else { minute % 2 > 0 };
    for half_day in 0..6 {
        let minutes = half_day * 12 * HOUR + 1..=(half_day + 1) * 12 * HOUR;
        site.stored_pings(
            minutes
                .clone()
                .map(|n| ("a".into(), json!({"exit": u8::from(has_failed(n))}), n.to_string(), n)),
        );
        site.run(*minutes.end());
    }
    let past = history(&site, "a");
    assert_eq!(
        (past["spells"].as_array().unwrap().len(), &past["uptimeDay"], &past["uptimeMonth"]),
        (1000, &json!(0.5), &json!(1.0 / 3.0))
    );
}

#[test]
fn the_page_shows_each_listed_subjects_trouble_without_holding_all_of_it() {
    let mut site = Site::new();
    site.set(json!({}));
    let ids = Vec::from_iter((0..250).map(|n| format!("r{n:03}")));
    site.routines(&Vec::from_iter(ids.iter().map(|id| job(id, "@yearly", json!({})))));
    ids.iter().for_each(|id| site.record(id, json!({"last_successful_run_at": epoch(0)})));
    site.host(&["run"]).exits(0);
    let fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
        INSERT INTO history SELECT 'routine:' || key, ? - 1800 * i, iif(i % 2, 'degraded', 'healthy'), printf('%.80c', 'x') FROM routines, n";
    Connection::open(site.path(DATABASE)).unwrap().execute(fill, [epoch(-60)]).unwrap();

    let serving = site.serve(&[]);
    assert_eq!(serving.get("/healthz").status, 200);
    let peak = || {
        procfs::process::Process::new(serving.id() as i32).unwrap().status().unwrap().vmhwm.unwrap()
    };
    serving.get("/api/v1/status");
    let before = peak();
    let pages = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| serving.get("/?section=routines&page=5").body))
            .map(|view| view.join().unwrap())
    });
    for page in pages {
        assert_eq!(
            (
                page.matches(" days with trouble").count(),
                page.matches("\"0 days with trouble").count()
            ),
            (50, 0)
        );
    }
    // One whole copy of this history takes more than 50 MB.
    assert!(peak() - before < 100 * 1024, "from {before} to {} KiB", peak());
}

#[test]
fn time_with_no_cycles_is_a_gap_whatever_is_judged_first_after_it() {
    let (site, _github) = Site::watching("github");
    site.run(0);
    site.host(&["check", "github", "--now", &at(3 * DAY)]).exits(0);
    site.run(3 * DAY + 10);
    assert_eq!(
        spells(&site, "github"),
        expected(&[("healthy", 3 * DAY), ("unknown", 30), ("healthy", 0)])
    );
}
