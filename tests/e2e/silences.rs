//! Silences and maintenance windows.

use serde_json::json;
use stand_ins::Mood;

use crate::harness::*;

const FIRST: [&str; 1] = ["first integration:github"];

fn silence(site: &Site, minutes: i64, arguments: &[&str]) -> Ran {
    site.host(&[&["silence", "--now", &at(minutes)], arguments].concat())
}

#[test]
fn a_problem_that_outlasts_a_silence_alerts_then_and_one_inside_it_never_does() {
    let (site, github) = Site::watching("github");
    site.run(0);
    silence(&site, 0, &["GitHub", "--for", "4h", "--reason", "new key"]).exits(0);
    assert_has(
        &silence(&site, 1, &["list"]).stdout,
        &["GitHub: silenced until 2026-05-04 04:00 UTC (new key)"],
    );
    for (minutes, mood) in [(10, Mood::DeadKey), (20, Mood::Healthy), (239, Mood::DeadKey)] {
        github.set(mood);
        assert_eq!(site.run(minutes).alerts(), SILENCE);
    }
    assert_has(&site.host(&["explain", "github"]).stdout, &["it is silenced"]);
    assert_eq!(site.run(240).alerts(), FIRST);
    assert_eq!(site.run(250).alerts(), SILENCE);
    assert_has(&silence(&site, 250, &[]).stdout, &["Nothing is silenced"]);
}

#[test]
fn a_silence_never_holds_back_the_end_of_an_announced_incident() {
    let (site, github) = Site::watching("github");
    github.set(Mood::DeadKey);
    site.run(0);
    silence(&site, 0, &["github", "--for", "3 days"]).exits(0);
    site.remove(DATABASE);
    assert_eq!(site.run(2 * DAY).alerts(), SILENCE);
    github.set(Mood::Healthy);
    assert_eq!(site.run(2 * DAY + 1).alerts(), ["restored integration:github"]);

    github.set(Mood::DeadKey);
    silence(&site, 0, &["clear", "github"]).exits(0);
    assert_eq!(site.run(2 * DAY + 2).alerts(), FIRST);
    for wrong in [
        &["clear", "github"][..],
        &["github"],
        &["github", "--for", "4"],
        &["nobody", "--for", "4h"],
    ] {
        silence(&site, 0, wrong).exits(2);
    }
}

#[test]
fn a_maintenance_window_recurs_in_its_own_zone() {
    for window in [
        json!({"days": "Mon", "start": "23:00", "end": "01:00", "timezone": "Asia/Tokyo", "subjects": ["integration:*"]}),
        json!({"schedule": "0 23 * * 1", "duration": "2h", "timezone": "asia/tokyo"}),
    ] {
        let (mut site, github) = Site::watching("github");
        site.set(json!({"maintenance": [{"start": "noon"}, {"start": "00:00", "duration": "1d", "subjects": "notion"}, window]}));
        github.set(Mood::DeadKey);
        let ran = site.run(7 * DAY + 14 * HOUR);
        assert_has(&ran.stderr, &["health-config.json, line 1", "start must be a time of day"]);
        assert_eq!(ran.alerts(), SILENCE);
        assert_eq!(site.run(7 * DAY + 16 * HOUR - 1).alerts(), SILENCE);
        assert_eq!(site.run(7 * DAY + 16 * HOUR).alerts(), FIRST);
        site.host(&["validate"]).exits(2);
    }
}

#[test]
fn status_and_explain_show_a_silence_while_it_lasts() {
    let (site, _github) = Site::watching("github");
    site.run(0);
    silence(&site, 0, &["github", "--for", "4h"]).exits(0);
    assert!(!site.host(&["status"]).stdout.contains("silenced"));
    assert!(!site.host(&["explain", "github"]).stdout.contains("Silenced until"));
    assert!(site.host(&["explain", "github", "--json"]).json()["silencedUntil"].is_null());
    site.host(&["silence", "github", "--for", "4h"]).exits(0);
    assert_has(&site.host(&["status"]).stdout, &["GitHub: silenced until"]);
    assert_has(&site.host(&["explain", "github"]).stdout, &["Silenced until"]);
}
