//! When alerts are raised, and what they say.

use serde_json::{Value, json};
use stand_ins::{ClosedPort, KEY, Mood, Reply};

use crate::harness::*;

const FIRST: [&str; 1] = ["first integration:github"];

#[test]
fn an_incident_is_one_thread_of_alert_reminder_and_recovery() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    site.set(json!({"instance_name": "agent"}));
    assert_eq!(site.run(0).alerts(), SILENCE);
    github.set(Mood::DeadKey);
    assert_eq!(site.run(HOUR).alerts(), FIRST);
    assert_eq!(site.run(DAY + HOUR - 1).alerts(), SILENCE);
    let reminded = site.run(DAY + HOUR);
    assert_eq!(reminded.alerts(), ["reminder integration:github"]);
    let state = &reminded.integration("github")["alertState"];
    assert_eq!(state["alertedForStatus"], "broken");
    assert_eq!(
        [&state["firstAlertSentAt"], &state["lastAlertSentAt"]],
        [&at(HOUR), &at(DAY + HOUR)]
    );

    github.set(Mood::Healthy);
    assert_eq!(site.run(2 * DAY).alerts(), ["restored integration:github"]);
    assert_eq!(site.run(3 * DAY).alerts(), SILENCE);
    let health = &site.read_json(HEALTH)["integrations"]["github"];
    assert_eq!(health["connectedAt"], at(0));
    assert_eq!(health["alertState"]["restoredAlertSentAt"], at(2 * DAY));
    for cleared in ["alertedForStatus", "firstAlertSentAt", "lastAlertSentAt"] {
        assert_eq!(health["alertState"][cleared], Value::Null);
    }

    let [first, reminder, restored] = &slack.posted()[..] else { panic!("{:?}", slack.posted()) };
    assert_eq!(
        first["text"],
        "🔴 *GitHub* has stopped working. The key was rejected: it is wrong, expired or revoked.\n\
         <@U0ADMIN> Run `host explain github` to see what to do. Or reply `fix`, `check` or `snooze 4h`.\n(From agent.)"
    );
    assert_eq!((&first["channel"], &first["thread_ts"]), (&json!("C0ADMIN"), &Value::Null));
    for reply in [reminder, restored] {
        assert_eq!(
            (&reply["thread_ts"], &reply["reply_broadcast"]),
            (&json!("1.000001"), &json!(true))
        );
        assert_plain_words(text(&reply["text"]));
    }
}

#[test]
fn a_restart_alerts_only_on_what_broke_since() {
    let (mut site, github) = Site::watching("github");
    let notion = site.watch("notion", json!({}));
    let _slack = site.slack();
    github.set(Mood::DeadKey);
    assert_eq!(site.run(0).alerts(), FIRST);
    notion.set(Mood::DeadKey);
    assert_eq!(site.run(5).alerts(), ["first integration:notion"]);
}

#[test]
fn failing_for_130_minutes_with_an_hour_of_silence_gives_two_reminders() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    site.set(json!({"silence_hours": 1}));
    github.set(Mood::DeadKey);
    let said: Vec<_> =
        (0..=130).step_by(5).filter(|&minute| !site.run(minute).alerts().is_empty()).collect();
    assert_eq!((said, slack.posted().len()), (vec![0, 60, 120], 3));
}

#[test]
fn losing_the_network_is_one_notice_and_not_a_storm() {
    let (mut site, port) = (Site::new(), ClosedPort::default());
    let slack = site.slack();
    site.secret("GITHUB_TOKEN", KEY);
    for n in 0..30 {
        site.list(json!({"id": format!("org-{n}"), "type": "github", "base_url": port.url()}));
    }
    let ran = site.run(0);
    assert!((0..30).all(|n| ran.integration(&format!("org-{n}"))["status"] == "unknown"));
    assert_eq!((ran.alerts().len(), site.run(119).alerts().len()), (0, 0));
    let notice = site.run(120).json()["alerts"][0].take();
    assert_eq!(
        (&notice["kind"], notice["subjects"].as_array().unwrap().len()),
        (&json!("notice"), 30)
    );

    let _github = stand_ins::Vendor::start_on(port, "github");
    site.run(150);
    let [notice, restored] = &slack.posted()[..] else { panic!("{:?}", slack.posted()) };
    assert_has(text(&notice["text"]), &["These 30 could not be checked", "org-29"]);
    assert_eq!(restored["thread_ts"], "1.000001");
}

#[test]
fn a_passing_fault_or_no_verdict_leaves_an_incident_open() {
    let (site, github) = Site::watching("github");
    github.set(Mood::DeadKey);
    site.run(0);
    for (minute, mood) in [(10, Mood::RateLimited), (20, Mood::WebPage), (30, Mood::DeadKey)] {
        github.set(mood);
        let ran = site.run(minute);
        assert_eq!(ran.alerts(), SILENCE);
        assert_eq!(ran.integration("github")["alertState"]["alertedForStatus"], "broken");
    }
}

#[test]
fn an_expiry_warning_waits_for_its_milestones_but_a_lost_permission_does_not() {
    let (site, github) = Site::watching("github");
    let run = |day| {
        let user = Reply::json(200, json!({"login": "acme-bot"}));
        github.answer_once(
            "/user",
            user.header("github-authentication-token-expiration", "2026-05-26 00:00:00 UTC"),
        );
        site.run(day * DAY)
    };
    assert_has(text(&run(0).json()["alerts"][0]["text"]), &["expires in 22 days"]);
    assert_eq!(run(7).alerts(), SILENCE);
    assert_eq!(run(8).alerts(), ["reminder integration:github"]);
    github.set(Mood::MissingPermission);
    assert_eq!(run(9).alerts(), FIRST);
}

#[test]
fn pausing_or_removing_closes_an_incident_with_a_notice() {
    for (list, how) in
        [(r#"[{"id": "github", "health_monitored": false}]"#, "paused"), ("[]", "removed")]
    {
        let (mut site, github) = Site::watching("github");
        let slack = site.slack();
        github.set(Mood::DeadKey);
        site.run(0);
        site.write(LIST, list);
        assert_eq!(site.run(10).alerts(), ["notice integration:github"]);
        assert_has(text(&slack.posted()[1]["text"]), &[how]);
        assert_eq!(site.run(2 * DAY).alerts(), SILENCE);
    }
}

#[test]
fn with_no_channel_an_alert_is_printed_once_and_sent_when_there_is_one() {
    let (mut site, github) = Site::watching("github");
    github.set(Mood::DeadKey);
    assert_has(
        &site.host(&["run", "--quiet", "--now", &at(0)]).exits(0).stdout,
        &["GitHub has stopped working"],
    );
    assert_eq!(
        site.read_json(HEALTH)["integrations"]["github"]["alertState"]["firstAlertSentAt"],
        Value::Null
    );
    assert_eq!(site.host(&["run", "--quiet", "--now", &at(10)]).exits(0).stdout, "");
    let slack = site.slack();
    assert_eq!(site.run(20).alerts(), FIRST);
    assert_eq!(slack.posted().len(), 1);
}

#[test]
fn a_type_that_never_had_a_probe_stays_silent() {
    let mut site = Site::new();
    site.list(json!({"id": "fax"}));
    assert_eq!(site.run(0).integration("fax")["status"], "unknown");
    assert_eq!(site.run(9 * DAY).alerts(), SILENCE);
}

#[test]
fn a_name_pings_nobody_and_drives_no_terminal() {
    let mut site = Site::new();
    let github =
        site.watch("github", json!({"id": "a b; rm", "name": "<!channel> & \u{1b}[2J<@U1>"}));
    let slack = site.slack();
    github.set(Mood::DeadKey);
    site.variable("CLICOLOR_FORCE", "1");
    assert!(!site.host(&["run"]).exits(0).stdout.contains("\u{1b}[2J"));
    let posted = slack.posted();
    assert_has(
        text(&posted[0]["text"]),
        &["*&lt;!channel&gt; &amp; &lt;@U1&gt;*", "host explain 'a b; rm'"],
    );
}

#[test]
fn a_reminder_about_what_cannot_be_checked_counts_towards_a_digest() {
    let mut site = Site::new();
    site.set(json!({"unknown_alert_minutes": 0}));
    let vendors = ["github", "linear", "dropbox", "openai", "slack", "notion"]
        .map(|kind| site.watch(kind, json!({})));
    vendors.iter().for_each(|vendor| vendor.set(Mood::DeadKey));
    vendors[5].set(Mood::WebPage);
    assert_eq!(site.run(0).alerts().len(), 6);
    assert_eq!(site.run(DAY).alerts().len(), 2);
}
