//! Getting alerts to Slack, whatever Slack does.

use std::time::Duration;

use serde_json::{Value, json};
use stand_ins::{ClosedPort, Mood, Reply, Vendor};

use crate::harness::*;

/// A site whose GitHub key is dead, its GitHub, and its Slack.
fn failing() -> (Site, Vendor, Vendor) {
    let (mut site, github) = Site::watching("github");
    github.set(Mood::DeadKey);
    let slack = site.slack();
    (site, github, slack)
}

fn refusal(code: &str) -> Reply {
    Reply::json(200, json!({"ok": false, "error": code}))
}

#[test]
fn an_incident_during_a_slack_outage_arrives_whole_with_its_real_times() {
    let ((mut site, github), port) = (Site::watching("github"), ClosedPort::default());
    site.alert_to(&port.url());
    github.set(Mood::DeadKey);
    let ran = site.try_run(0).exits(1);
    assert_eq!(ran.json()["alerts"][0]["delivered"], false);
    assert_eq!(ran.integration("github")["alertState"]["firstAlertSentAt"], Value::Null);
    site.try_run(2 * DAY).exits(1);
    github.set(Mood::Healthy);
    site.try_run(3 * DAY).exits(1);
    site.remove(DATABASE);

    let slack = Vendor::start_on(port, "slack");
    site.run(4 * DAY);
    let [first, restored] = &slack.posted()[..] else { panic!("{:?}", slack.posted()) };
    assert_has(text(&first["text"]), &["has stopped working", "2026-05-04 00:00 UTC"]);
    assert_has(text(&restored["text"]), &["working normally again", "2026-05-07 00:00 UTC"]);
    assert_eq!(restored["thread_ts"], "1.000001");
}

#[test]
fn a_429_is_waited_out_and_delivered_once() {
    let (site, _github, slack) = failing();
    slack.answer_once("chat", Reply::text(429, "").header("retry-after", "2"));
    assert_eq!(site.run(0).json()["alerts"][0]["delivered"], true);
    let [refused, accepted] = &slack.requests()[..] else { panic!() };
    assert!(accepted.at - refused.at >= Duration::from_secs(2));
    assert_eq!(slack.posted().len(), 1);
}

#[test]
fn a_long_retry_after_is_kept_across_cycles() {
    let (site, _github, slack) = failing();
    slack.answer_once("chat", Reply::text(429, "").header("retry-after", "600"));
    site.try_run(0).exits(1);
    site.try_run(9).exits(1);
    assert_eq!(slack.requests().len(), 1);
    site.run(10);
    assert_eq!(slack.posted().len(), 1);
}

#[test]
fn a_refused_message_is_parked_visibly_and_tried_hourly_or_when_settings_change() {
    let (mut site, _github, slack) = failing();
    slack.answer("C0ADMIN", refusal("is_archived"));
    assert_has(&site.try_run(0).exits(1).stderr, &["is_archived"]);
    assert_has(&site.host(&["status"]).stdout, &["Parked", "is_archived"]);
    site.try_run(59).exits(1);
    assert_eq!(slack.requests().len(), 1);
    site.try_run(60).exits(1);
    assert_eq!(slack.requests().len(), 2);

    site.set(json!({"alert_channel_override": "C0OTHER"}));
    site.run(61);
    assert_eq!(slack.posted()[0]["channel"], "C0OTHER");
}

#[test]
fn a_refused_thread_reply_goes_to_the_channel() {
    let (site, github, slack) = failing();
    site.run(0);
    github.set(Mood::Healthy);
    slack.answer("thread_ts", refusal("cannot_reply_to_message"));
    site.run(10);
    assert_has(text(&slack.posted()[1]["text"]), &["working normally"]);
}

#[test]
fn a_send_whose_outcome_is_unknown_is_not_repeated_in_the_same_cycle() {
    for answer in [Reply::never(), refusal("fatal_error"), Reply::text(200, "{\"ok")] {
        let (mut site, _github, slack) = failing();
        site.set(json!({"probe_timeout_seconds": 3}));
        slack.answer_once("chat", answer);
        site.try_run(0).exits(1);
        assert_eq!(slack.requests().len(), 1);
        site.run(10);
        assert_eq!(slack.posted().len(), 1);
    }
}

#[test]
fn messages_are_paced_a_second_apart() {
    let (mut site, _github, slack) = failing();
    let notion = site.watch("notion", json!({}));
    notion.set(Mood::DeadKey);
    site.run(0);
    let [one, two] = &slack.requests()[..] else { panic!() };
    assert!(two.at - one.at >= Duration::from_secs(1));
}

#[test]
fn a_channel_with_no_key_keeps_the_alert_until_there_is_one() {
    let (site, _github, slack) = failing();
    site.remove("secrets/ALERT_KEY");
    assert_has(&site.try_run(0).exits(1).stderr, &["ALERT_KEY is not set"]);
    site.secret("ALERT_KEY", stand_ins::KEY);
    site.run(1);
    assert_eq!(slack.posted().len(), 1);
}

#[test]
fn the_older_admin_file_is_used_when_the_newer_is_absent() {
    let (site, _github, slack) = failing();
    site.remove(ADMIN);
    site.write(
        "brain/permissions/config.json",
        r#"{"admin_slack_channel": "C0OLD", "admin_slack_ids": "U1"}"#,
    );
    site.run(0);
    assert_eq!(slack.posted()[0]["channel"], "C0OLD");
    assert_has(text(&slack.posted()[0]["text"]), &["<@U1>"]);
}
