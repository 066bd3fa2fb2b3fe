//! What the status page says of problems and of the past, and who can get at it.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;
use stand_ins::Mood;

use crate::harness::*;
use crate::routine_site::job;

impl Site {
    /// Runs a cycle so many hours ago.
    fn run_ago(&self, hours: i64) {
        self.host(&["run", "--now", &epoch(-hours * 3600).to_string()]).exits(0);
    }

    /// The page after one more cycle, without its markup.
    fn page(&self) -> String {
        self.page_at("/")
    }

    fn page_at(&self, path: &str) -> String {
        let (started, serving) =
            (chrono::Utc::now() - chrono::TimeDelta::seconds(1), self.serve(&[]));
        serving.status_when("", "a cycle has run", |status| {
            status["runAt"]
                .as_str()
                .is_some_and(|at| at.parse::<chrono::DateTime<chrono::Utc>>().unwrap() >= started)
        });
        let page = serving.get(path).body;
        let pieces = page.split_once("</style>").unwrap().1.split('<');
        Vec::from_iter(
            pieces
                .filter_map(|piece| piece.split_once('>'))
                .flat_map(|(_, text)| text.split_whitespace()),
        )
        .join(" ")
    }
}

/// Cycles are a week apart, so that the time between those of a test is no gap.
fn watching_weekly() -> (Site, stand_ins::Vendor) {
    let (mut site, github) = Site::watching("github");
    site.set(json!({"check_interval_minutes": 10_080}));
    (site, github)
}

#[test]
fn each_problem_has_its_own_start_and_remedy() {
    let (mut site, github) = watching_weekly();
    let openai = site.watch("openai", json!({}));
    github.set(Mood::DeadKey);
    site.run_ago(9 * 24);
    openai.set(Mood::DeadKey);
    site.run_ago(3);
    assert_has(
        &site.page(),
        &[
            "GitHub ✕ broken · began 9 days ago",
            "OpenAI ✕ broken · began 3 hours ago",
            "platform.openai.com",
        ],
    );
}

#[test]
fn an_outage_is_one_incident_through_a_reply_that_cannot_be_read() {
    let (site, github) = watching_weekly();
    for (hours, mood) in [
        (111, Mood::DeadKey),
        (50, Mood::WebPage),
        (49, Mood::DeadKey),
        (40, Mood::Healthy),
        (39, Mood::DeadKey),
        (2, Mood::WebPage),
        (1, Mood::DeadKey),
    ] {
        github.set(mood);
        site.run_ago(hours);
    }
    let page = site.page();
    assert_has(&page, &["began 39 hours ago", "5 days ago 3 days"]);
    assert_eq!(page.split_once("Incidents").unwrap().1.matches("GitHub").count(), 2);
}

#[test]
fn time_without_the_subject_or_without_the_monitor_is_a_marked_gap() {
    let (site, github) = watching_weekly();
    github.set(Mood::DeadKey);
    site.run_ago(50);
    let list = site.read(LIST);
    site.write(LIST, "[]");
    site.run_ago(47);
    site.write(LIST, list);
    github.set(Mood::Healthy);
    site.run_ago(23);
    assert_has(
        &site.host(&["history", "github"]).stdout,
        &["for 24 hours", "It was not being watched", "for 3 hours"],
    );

    let (site, github) = Site::watching("github");
    github.set(Mood::DeadKey);
    site.run_ago(6 * 24);
    github.set(Mood::Healthy);
    assert_has(&site.page(), &["30 minutes and a gap of 6 days with no checks"]);
    assert_has(
        &site.host(&["history", "github"]).stdout,
        &["for 6 days", "The monitor was not running"],
    );
}

#[test]
fn the_latest_incidents_are_listed_and_a_subjects_own_page_has_every_change() {
    let (site, _github) = watching_weekly();
    site.run_ago(0);
    let database = rusqlite::Connection::open(site.path(DATABASE)).unwrap();
    let flapping = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
        INSERT INTO history SELECT 'integration:github', ? - 60 * i, iif(i % 2, 'broken', 'healthy'), NULL FROM n";
    database.execute(flapping, [epoch(-60)]).unwrap();
    assert_has(&site.page(), &["22 more"]);
    assert_has(&site.page_at("/?subject=github"), &["491 more"]);
}

#[test]
fn an_empty_root_says_what_is_watched_and_what_to_do_next() {
    let site = Site::new();
    let page = site.page();
    assert_has(&page, &["host init"]);
    // This machine's own disk may be low.
    assert!(
        page.contains("Only the disk is being watched") || page.contains("1 of 1 needs attention"),
        "{page}"
    );
    assert!(!site.serve(&[]).get("/badge.svg").body.contains("healthy"));
}

#[test]
fn a_dependency_is_given_as_a_fact_only_if_it_is_stated() {
    for (entry, verb) in [
        (json!({"dependsOn": ["load"]}), "Affects"),
        (json!({"content": "After Job load"}), "May affect"),
    ] {
        let site = Site::new();
        site.routines(&[job("load", "@yearly", json!({})), job("report", "@yearly", entry)]);
        site.host(&["record", "load", "--error", "no room"]).exits(0);
        let serving = site.serve(&[]);
        serving.after_a_cycle("");
        assert_has(&serving.get("/").body, &[&format!("<p>{verb} ")]);
    }
}

#[test]
fn idle_connections_give_way_to_a_new_one() {
    let site = Site::new();
    let serving = site.serve(&[]);
    let connect = || TcpStream::connect(&serving.address).unwrap();
    let idle = Vec::from_iter((0..256).map(|_| connect()));
    let mut newcomer = connect();
    newcomer.write_all(b"GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
    let mut answer = String::new();
    newcomer.read_to_string(&mut answer).unwrap();
    assert!(answer.ends_with("ok\n"));

    // Had it waited for the first to time out, the rest would follow in a moment.
    std::thread::sleep(std::time::Duration::from_secs(1));
    let is_open =
        |mut stream: &TcpStream| stream.set_nonblocking(true).and(stream.read(&mut [0])).is_err();
    assert_eq!(idle.iter().filter(|stream| is_open(stream)).count(), 255);
}
