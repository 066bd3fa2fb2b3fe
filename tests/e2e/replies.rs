//! Replies, over each of the three transports and from a terminal.

use serde_json::{Value, json};
use stand_ins::{KEY, Mood, Reply, SocketMode, Vendor};

use crate::harness::*;
use crate::routine_site::*;
use crate::serve_site::Serving;

const SKILL: &str = ".agents/skills/digest/SKILL.md";
const FIRST_THREAD: &str = "1.000001";
const SIGNING: &str = "signing-secret";

/// A site with one routine that fired just now, and that does not report its runs.
fn unverifiable() -> (Site, Vendor) {
    let mut site = Site::new();
    let slack = site.slack();
    site.write(SKILL, "# Digest\n");
    site.routines(&[routine(
        "r1",
        json!({"skill": "digest", "trigger": "every 1 day", "processedDate": epoch(0)}),
    )]);
    (site, slack)
}

/// From the alert to a healthy routine. `deliver` gets an event to the monitor, and `restart`
/// stops and starts the monitor.
fn whole_loop<T>(
    site: &Site,
    slack: &Vendor,
    mut monitor: T,
    deliver: impl Fn(&T, &Value),
    restart: impl Fn(T) -> T,
) {
    let posted = |what: &str| {
        wait_until(what, || slack.posted().iter().any(|post| text(&post["text"]).contains(what)))
    };
    let say = |user, words| slack.say("C0ADMIN", FIRST_THREAD, user, words);
    posted("can't be confirmed");
    assert_has(&last_post(slack), &["Or reply `fix`"]);

    deliver(&monitor, &say("U0GUEST", "fix"));
    posted("Only an admin");
    assert_eq!(site.read(SKILL), "# Digest\n");

    deliver(&monitor, &say("U0ADMIN", "<@U0GUEST> fix"));
    let fix = say("U0ADMIN", "<@UBOT> Fix");
    deliver(&monitor, &fix);
    posted("Added a step");
    let edited = site.read(SKILL);
    assert_eq!(edited.matches("last-run.json").count(), 1);

    // If the event counted twice, this would be edited again.
    site.write(SKILL, "# Digest\n");
    monitor = restart(monitor);
    deliver(&monitor, &fix);
    posted("set up to report its runs");
    site.host(&["record", "digest"]).exits(0);
    let mut status = slack.say("C0ADMIN", FIRST_THREAD, "U0ADMIN", "status");
    status["event"]["type"] = "app_mention".into();
    deliver(&monitor, &status);
    let ran = site.host(&["run", "--json"]).exits(0);
    assert_eq!(ran.routine("r1")["executionRecord"]["found"], true);
    assert_eq!(ran.routine("r1")["status"], "healthy");
    assert_eq!(site.read(SKILL), "# Digest\n");

    let posts = slack.posted();
    let confirmations: Vec<_> =
        posts.iter().filter(|post| text(&post["text"]).contains("Added a step")).collect();
    let [confirmation] = confirmations[..] else { panic!("{posts:#?}") };
    assert_eq!(
        (&confirmation["thread_ts"], &confirmation["reply_broadcast"]),
        (&json!(FIRST_THREAD), &json!(false))
    );
    assert_eq!(slack.complaints(), [""; 0]);
}

#[test]
fn the_whole_loop_works_by_reading_threads_in_each_cycle() {
    let (site, slack) = unverifiable();
    let cycle = || drop(site.host(&["run"]).exits(0));
    cycle();
    whole_loop(&site, &slack, (), |(), _| cycle(), |()| site.remove(DATABASE));
}

pub(crate) fn post_event(
    server: &Serving,
    path: &str,
    key: &str,
    age: i64,
    event: &Value,
) -> crate::serve_site::Answer {
    let (body, timestamp) = (event.to_string(), epoch(-age));
    let signature = hmac(key, &format!("v0:{timestamp}:{body}"));
    let headers = format!(
        "Host: monitor.example\r\nX-Slack-Request-Timestamp: {timestamp}\r\nX-Slack-Signature: v0={signature}\r\n"
    );
    server.request(&format!("POST {path}"), &headers, &body)
}

fn without_polling(site: &mut Site, slack: &Vendor) {
    site.set(
        json!({"slack": {"base_url": slack.url(), "secret": "ALERT_KEY", "read_threads": false}}),
    );
}

#[test]
fn the_whole_loop_works_by_signed_requests() {
    let (mut site, slack) = unverifiable();
    without_polling(&mut site, &slack);
    site.secret("SLACK_SIGNING_SECRET", SIGNING);
    let deliver = |server: &Serving, event: &Value| {
        assert_eq!(post_event(server, "/slack/events", SIGNING, 0, event).status, 200)
    };
    let restart = |server: Serving| {
        server.stop();
        site.serve(&[])
    };
    whole_loop(&site, &slack, site.serve(&[]), deliver, restart);
    assert!(slack.requests().iter().all(|request| request.path == "/api/chat.postMessage"));
}

#[test]
fn a_forged_or_old_signature_changes_nothing() {
    let (mut site, slack) = unverifiable();
    without_polling(&mut site, &slack);
    let server = site.serve(&[]);
    wait_until("the alert is posted", || !slack.posted().is_empty());
    assert!(!last_post(&slack).contains("reply"), "nothing is listening yet");
    let fix = slack.say("C0ADMIN", FIRST_THREAD, "U0ADMIN", "fix");
    assert_eq!(post_event(&server, "/slack/events", "", 0, &fix).status, 401);

    site.secret("SLACK_SIGNING_SECRET", SIGNING);
    for (path, key, age) in
        [("", "guess", 0), ("", SIGNING, 400), ("", SIGNING, -400), ("?tenant=other", SIGNING, 0)]
    {
        assert_eq!(
            post_event(&server, &format!("/slack/events{path}"), key, age, &fix).status,
            401
        );
    }
    let challenge = json!({"type": "url_verification", "challenge": "abc"});
    assert_eq!(post_event(&server, "/slack/events", SIGNING, 0, &challenge).body, "abc");
    post_event(
        &server,
        "/slack/events",
        SIGNING,
        0,
        &slack.say("C0ADMIN", FIRST_THREAD, "U0ADMIN", "status"),
    );
    wait_until("the status is posted", || slack.posted().len() == 2);
    assert_has(&last_post(&slack), &["0 of 1 working"]);
    assert_eq!(site.read(SKILL), "# Digest\n");
}

#[test]
fn the_whole_loop_works_by_socket_mode_across_lost_connections() {
    let ((mut site, slack), socket) = (unverifiable(), SocketMode::start());
    without_polling(&mut site, &slack);
    site.secret("SLACK_APP_TOKEN", &format!("xapp-{KEY}"));
    slack.answer(
        "apps.connections.open",
        Reply::json(200, json!({"ok": true, "url": socket.url()})),
    );
    let reconnects = |cause: &mut dyn FnMut()| {
        let before = socket.connections();
        cause();
        wait_until("it connects", || socket.connections() > before);
    };
    let start = || {
        let mut server = None;
        reconnects(&mut || server = Some(site.serve(&[])));
        server.unwrap()
    };
    let server = start();
    reconnects(&mut || socket.send(json!({"type": "disconnect", "reason": "refresh_requested"})));
    reconnects(&mut || socket.hang_up());

    let deliver = |_: &Serving, event: &Value| {
        let id = socket.received().len().to_string();
        socket.send(json!({"type": "events_api", "envelope_id": id, "payload": event}));
        wait_until("it is acknowledged", || {
            socket.received().contains(&json!({"envelope_id": id}))
        });
    };
    let restart = |server: Serving| {
        server.stop();
        start()
    };
    whole_loop(&site, &slack, server, deliver, restart);
    let opened =
        slack.requests().into_iter().find(|request| request.path.ends_with("connections.open"));
    assert_eq!(opened.unwrap().header("authorization"), format!("Bearer xapp-{KEY}"));
}

#[test]
fn check_looks_again_and_snooze_holds_the_reminder() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    site.set(json!({"silence_hours": 1}));
    github.set(Mood::DeadKey);
    site.run(0);
    for (user, words) in [
        ("U0GUEST", "snooze 1d"),
        ("U0ADMIN", "who has the key?"),
        ("U0ADMIN", "snooze 4h"),
        ("U0ADMIN", "check"),
    ] {
        slack.say("C0ADMIN", FIRST_THREAD, user, words);
    }
    site.run(10);
    let posts = slack.posted();
    let [_, refusal, snoozed, checked] = &posts[..] else { panic!("{posts:#?}") };
    assert_has(text(&refusal["text"]), &["Only an admin"]);
    assert_has(text(&snoozed["text"]), &["*GitHub* until 2026-05-04 04:10 UTC"]);
    assert_has(text(&checked["text"]), &["*GitHub* is not working", "What to do"]);
    assert_eq!(site.run(4 * HOUR).alerts(), SILENCE);
    assert_eq!(site.run(4 * HOUR + 10).alerts(), ["reminder integration:github"]);
}

#[test]
fn in_a_digests_thread_an_unclear_name_gets_a_short_list() {
    let mut site = Site::new();
    let slack = site.slack();
    site.routines(&Vec::from_iter((1..=7).map(|n| routine(&format!("r{n}"), json!({})))));
    site.run(0);
    slack.say("C0ADMIN", FIRST_THREAD, "U0ADMIN", "fix");
    site.run(1);
    assert_has(&last_post(&slack), &["Which one", "`fix r1` for Job r1", "2 more"]);
}

#[test]
fn a_reply_is_not_offered_once_slack_has_refused_to_show_the_threads() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    github.set(Mood::DeadKey);
    site.run(0);
    slack.answer("replies", Reply::json(200, json!({"ok": false, "error": "missing_scope"})));
    assert_has(&site.run(DAY).stderr, &["channels:history"]);
    assert!(last_post(&slack).ends_with("to see what to do."));
    assert_eq!(site.run(DAY + 1).stderr, "");
}

#[test]
fn a_terminal_gets_the_same_answers() {
    let (mut site, _slack) = unverifiable();
    let github = site.watch("github", json!({}));
    site.host(&["run"]).exits(0);
    let reply = |words, code| site.host(&["reply", words]).exits(code).stdout;
    github.set(Mood::DeadKey);
    assert_has(&reply("status", 0), &["1 of 2 working", "Job r1 can't be confirmed"]);
    assert_has(&reply("check GITHUB", 0), &["GitHub is not working"]);
    assert_has(&reply("fix github", 0), &["can't put this right myself", "What to do"]);
    assert_has(&reply("fix gihtub", 2), &["Which one", "`fix github`"]);
    assert_has(&reply("stop r1", 2), &["not a routine that I created"]);
    assert_has(&reply("snooze r1", 2), &["For how long?"]);
    assert_has(&reply("dance", 2), &["I understand"]);
    assert_has(&reply("fix job r1", 0), &["Added a step"]);
    github.set(Mood::Healthy);
    assert_has(&reply("run health check", 0), &["2 of 2 working"]);
    assert!(site.read(ROUTINES).contains("r1"));
}

#[test]
fn a_reply_with_a_file_or_with_the_mention_last_is_answered() {
    let (mut site, slack) = unverifiable();
    without_polling(&mut site, &slack);
    site.secret("SLACK_SIGNING_SECRET", SIGNING);
    let server = site.serve(&[]);
    wait_until("the alert", || slack.posted().len() == 1);
    let mut with_file = slack.say("C0ADMIN", FIRST_THREAD, "U0ADMIN", "status");
    with_file["event"]["subtype"] = "file_share".into();
    let mention_last = slack.say("C0ADMIN", FIRST_THREAD, "U0ADMIN", "status <@UBOT>");
    for (answers, event) in [(1, with_file), (2, mention_last)] {
        assert_eq!(post_event(&server, "/slack/events", SIGNING, 0, &event).status, 200);
        wait_until("an answer", || slack.posted().len() == 1 + answers);
    }
}
