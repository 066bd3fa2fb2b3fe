//! Destinations that are away, slow, or give no clear answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use serde_json::json;
use stand_ins::{Mood, Reply, Server};

use crate::harness::{DAY, Site, assert_has, at, wait_until};
use crate::routine_site::{heard, job};

/// A webhook that answers with the status that it is set to.
fn switched(status: u16) -> (Server, Arc<AtomicU16>) {
    let status = Arc::new(AtomicU16::new(status));
    let own = status.clone();
    (Server::start(move |_| Reply::text(own.load(Ordering::Relaxed), "")), status)
}

fn queued(site: &Site) -> usize {
    site.host(&["alerts", "--json"]).json().as_array().unwrap().len()
}

/// Two routines, and a webhook that refuses everything while one of them has so many incidents.
fn after_incidents(count: i64) -> (Site, Server, Arc<AtomicU16>) {
    let (mut site, (hook, status)) = (Site::new(), switched(404));
    site.set(json!({"max_reminders": 0, "notifiers": [{"type": "webhook", "url": hook.url()}]}));
    site.routines(&["past", "open"].map(|id| job(id, "@yearly", json!({}))));
    site.job("open", 0, &[], "true");
    for day in 0..2 * count {
        site.job("past", day * DAY, &[], if day % 2 == 0 { "false" } else { "true" });
        site.try_run(day * DAY).exits(1);
    }
    (site, hook, status)
}

fn comes_back(site: &Site, hook: &Server, status: &AtomicU16) -> Vec<String> {
    site.job("open", 100 * DAY, &[], "false");
    status.store(200, Ordering::Relaxed);
    hook.drain();
    site.run(100 * DAY);
    heard(hook)
}

#[test]
fn open_problems_go_before_a_backlog() {
    let (site, hook, status) = after_incidents(5);
    let said = comes_back(&site, &hook, &status);
    assert_eq!(said.len(), 11);
    assert_has(&said[0], &["Job open needs attention"]);
    said[1..].chunks(2).for_each(|pair| {
        assert!(pair[0].contains("needs attention") && pair[1].contains("normally again"))
    });
}

#[test]
fn more_than_five_incidents_that_came_and_went_become_one_summary() {
    let (site, hook, status) = after_incidents(9);
    assert_eq!(queued(&site), 1);
    let said = comes_back(&site, &hook, &status);
    assert_eq!(said.len(), 2);
    assert_has(&said[0], &["Job open needs attention"]);
    assert_has(
        &said[1],
        &[
            "from 2026-05-04 00:00 UTC to 2026-05-21 00:00 UTC, 9 incidents began and ended. This concerned Job past.",
        ],
    );
}

#[test]
fn the_queue_can_be_dropped() {
    let (site, hook, status) = after_incidents(2);
    assert_has(
        &site.host(&["alerts", "drop", "other"]).exits(2).stderr,
        &["no destination is called"],
    );
    assert_eq!(site.host(&["alerts", "drop"]).exits(0).stdout, "4 messages dropped.\n");
    assert_eq!((queued(&site), comes_back(&site, &hook, &status).len()), (0, 1));
}

#[test]
fn a_destination_that_hangs_delays_no_other() {
    let (mut site, github) = Site::watching("github");
    let (hanging, pager) =
        (Server::start(|_| Reply::never()), Server::start(|_| Reply::text(200, "")));
    site.alert_to(hanging.url());
    let hook =
        |name, server: &Server| json!({"type": "webhook", "name": name, "url": server.url()});
    site.set(json!({"probe_timeout_seconds": 300, "notifiers": [hook("first", &hanging), hook("pager", &pager)]}));
    github.set(Mood::DeadKey);
    let mut running = site.start(&["run"]);
    wait_until("all three have been called", || (hanging.count(), pager.count()) == (2, 1));
    assert!(running.0.try_wait().unwrap().is_none());
}

#[test]
fn a_post_that_got_no_answer_is_looked_for_and_not_repeated() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    site.run(0);
    for (minute, mood, posts) in [(10, Mood::DeadKey, 1), (20, Mood::Healthy, 2)] {
        github.set(mood);
        slack.delay(Duration::from_secs(3));
        let mut cut_off = site.start(&["run", "--now", &at(minute)]);
        wait_until("Slack has posted it", || slack.posted().len() == posts);
        cut_off.0.kill().and_then(|()| cut_off.0.wait()).unwrap();
        slack.delay(Duration::ZERO);
        assert_eq!(
            (site.run(minute + 1).alerts().len(), slack.posted().len(), queued(&site)),
            (1, posts, 0)
        );
    }
    assert_eq!(slack.posted()[1]["thread_ts"], "1.000001");
}

#[test]
fn where_it_cannot_be_looked_for_the_waits_double() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    slack.answer("conversations", Reply::json(200, json!({"ok": false, "error": "missing_scope"})));
    slack.answer("chat", Reply::json(200, json!({"ok": false, "error": "internal_error"})));
    github.set(Mood::DeadKey);
    let is_tried = |&minute: &i64| {
        slack.drain();
        site.try_run(minute).exits(1);
        slack.requests().iter().any(|request| request.path.contains("postMessage"))
    };
    let minutes = [0, 1, 2, 3, 6, 7, 14, 15, 31, 62, 63, 122, 123, 183];
    assert_eq!(
        Vec::from_iter(minutes.into_iter().filter(is_tried)),
        [0, 1, 3, 7, 15, 31, 63, 123, 183]
    );
}

#[test]
fn a_post_in_doubt_waits_while_slack_cannot_show_whether_it_has_it() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    slack.answer_once("chat", Reply::json(200, json!({"ok": false, "error": "internal_error"})));
    slack.answer_once("conversations", Reply::text(429, "").header("retry-after", "60"));
    github.set(Mood::DeadKey);
    let posts = [0, 1, 2].map(|minute| {
        site.try_run(minute);
        slack.posted().len()
    });
    assert_eq!(posts, [0, 0, 1]);
}
