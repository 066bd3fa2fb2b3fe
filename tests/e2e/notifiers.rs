//! The destinations beside Slack. Email and Alertmanager are checked against real servers, in
//! `tests/peers/notifiers.sh`.

use serde_json::{Value, json};
use stand_ins::{ClosedPort, KEY, Mood, Reply, Server, Vendor};

use crate::harness::*;
use crate::routine_site::*;

const NAME: &str = "@everyone *x* <!channel>";

fn receiver() -> Server {
    Server::start(|_| Reply::text(202, ""))
}

fn failing(notifiers: Value) -> (Site, Vendor) {
    let mut site = Site::new();
    let github = site.watch("github", json!({"name": NAME}));
    github.set(Mood::DeadKey);
    site.set(json!({"notifiers": notifiers}));
    (site, github)
}

fn kinds(server: &Server, path: &str) -> Vec<String> {
    let requests = server.requests().into_iter().filter(|request| request.path == path);
    requests.map(|request| text(&request.json()["kind"]).into()).collect()
}

#[test]
fn each_service_gets_its_own_format_and_a_name_pings_nobody() {
    let server = receiver();
    let url = |path| format!("{}/{path}", server.url());
    let (site, github) = failing(json!([
        {"type": "webhook", "url_secret": "HOOK", "signing_secret": "SIGNING"},
        {"type": "slack_webhook", "url": url("slack")},
        {"type": "Discord", "url": url("discord?thread_id=7")},
        {"type": "teams", "url": url("teams")},
        {"type": "telegram", "chat_id": -100, "base_url": server.url()},
        {"type": "ntfy", "url": url("ntfy/ops"), "secret": "NTFY"},
        {"type": "pagerduty", "base_url": server.url()},
        {"type": "command", "command": ["notify", "{title}", "{kind}"]},
    ]));
    site.secret("HOOK", &url("hook").replace("//", "//user:p%40ss@"));
    for name in ["SIGNING", "NTFY", "TELEGRAM_BOT_TOKEN", "PAGERDUTY_ROUTING_KEY"] {
        site.secret(name, KEY);
    }
    site.program("notify", r#"printf '%s|%s|' "$1" "$2" >>told; cat >>told"#);
    assert_eq!(site.run(0).json()["alerts"][0]["delivered"], true);
    let last_to = |path: &str| {
        server.requests().into_iter().rfind(|request| request.path.starts_with(path)).unwrap()
    };
    let [hook, slack, discord, teams, telegram, ntfy, pagerduty] =
        ["/hook", "/slack", "/discord", "/teams", "/bot", "/ntfy", "/v2"].map(last_to);

    let signed = hmac(KEY, &format!("{}.{}", hook.header("x-probehost-timestamp"), hook.body));
    assert_eq!(hook.header("x-probehost-signature"), format!("sha256={signed}"));
    assert_eq!(hook.header("authorization"), "Basic dXNlcjpwQHNz");
    assert_eq!(
        (&hook.json()["status"], &hook.json()["subjects"]),
        (&json!("broken"), &json!(["integration:github"]))
    );
    assert_has(text(&slack.json()["text"]), &["&lt;!channel&gt;"]);
    assert_has(text(&discord.json()["content"]), &[r"**@everyone \*x\* \<!channel\>**"]);
    assert_eq!(
        (&*discord.query, &discord.json()["allowed_mentions"]),
        ("thread_id=7&wait=true", &json!({"parse": []}))
    );
    assert_has(
        text(&teams.json()["attachments"][0]["content"]["body"][0]["inlines"][0]["text"]),
        &[NAME],
    );
    assert_eq!(
        (telegram.path.clone(), &telegram.json()["chat_id"]),
        (format!("/bot{KEY}/sendMessage"), &json!("-100"))
    );
    assert!(!telegram.body.contains("@everyone"));
    assert_eq!(
        (&*ntfy.path, &ntfy.json()["topic"], &ntfy.json()["priority"]),
        ("/ntfy/", &json!("ops"), &json!(4))
    );
    assert_eq!(ntfy.header("authorization"), format!("Bearer {KEY}"));
    assert_has(&site.read("told"), &[&format!("🔴 {NAME} has stopped working|first|{{")]);

    github.set(Mood::Healthy);
    site.run(10);
    let (trigger, resolve) = (pagerduty.json(), last_to("/v2").json());
    assert_eq!(
        (&*pagerduty.path, &trigger["event_action"], &trigger["payload"]["severity"]),
        ("/v2/enqueue", &json!("trigger"), &json!("critical"))
    );
    assert_eq!(
        resolve,
        json!({"routing_key": KEY, "event_action": "resolve", "dedup_key": text(&trigger["dedup_key"])})
    );

    assert_eq!(site.host(&["alerts", "test"]).exits(0).stdout.matches(": sent").count(), 8);
    assert_eq!(server.requests().len(), 7 * 3 + 1);
}

#[test]
fn a_destination_that_is_down_keeps_its_own_queue() {
    let (up, port) = (receiver(), ClosedPort::default());
    let (site, github) = failing(json!([
        {"type": "webhook", "name": "down", "url": port.url()},
        {"type": "webhook", "url": up.url()},
    ]));
    let ran = site.try_run(0).exits(1);
    assert_eq!(ran.integration("github")["alertState"]["firstAlertSentAt"], at(0));
    site.try_run(DAY).exits(1);
    github.set(Mood::Healthy);
    site.try_run(DAY + 10).exits(1);
    assert_has(
        &site.host(&["alerts"]).stdout,
        &["Alerts go to down and webhook", "for down.", "down could not be reached"],
    );
    site.remove(DATABASE);

    let down = Server::start_on(port, |_| Reply::text(200, ""));
    site.run(DAY + 20);
    assert_eq!(kinds(&up, "/"), ["first", "reminder", "restored"]);
    assert_eq!(kinds(&down, "/"), ["first", "restored"]);
    assert_eq!(site.host(&["alerts", "--json"]).json(), json!([]));
}

#[test]
fn with_the_slack_key_revoked_the_alert_about_it_arrives_by_the_fallback() {
    let ((mut site, slack), spare) = (Site::watching("slack"), receiver());
    let github = site.watch("github", json!({}));
    site.alert_to(slack.url());
    site.set(json!({"notifiers": [{"type": "webhook", "url": spare.url(), "fallback": true}]}));
    github.set(Mood::DeadKey);
    site.run(0);
    assert_eq!((slack.posted().len(), spare.requests().len()), (1, 0));

    slack.set(Mood::DeadKey);
    github.set(Mood::Healthy);
    site.try_run(10).exits(1);
    let [only] = &spare.requests()[..] else {
        panic!("it must not hear only the end of GitHub's incident")
    };
    assert_has(text(&only.json()["text"]), &["Slack has stopped working"]);
    site.try_run(DAY + 10).exits(1);
    slack.set(Mood::Healthy);
    site.run(2 * DAY);
    assert_eq!(kinds(&spare, "/"), ["first", "reminder", "restored"]);
    assert_eq!(slack.posted().len(), 4);
}

#[test]
fn a_limited_notifier_hears_only_its_part_of_a_digest_and_hears_it_out() {
    let server = receiver();
    let (site, github) = failing(json!([
        {"type": "webhook", "url": format!("{}/broken", server.url()), "statuses": "Broken"},
        {"type": "webhook", "url": format!("{}/one", server.url()), "subjects": ["job R3"]},
    ]));
    site.routines(&Vec::from_iter((1..=6).map(|n| routine(&format!("r{n}"), json!({})))));
    // The rest, which neither takes, are printed.
    assert_eq!(site.run(0).alerts().len(), 2);
    // They are sent side by side.
    let mut requests = server.requests();
    requests.sort_by(|a, b| a.path.cmp(&b.path));
    let [broken, one] = &requests[..] else { panic!() };
    assert_eq!(
        (&broken.json()["subjects"], &one.json()["subjects"]),
        (&json!(["integration:github"]), &json!(["routine:r3"]))
    );
    assert!(!broken.body.contains("Job") && !one.body.contains("r4"));

    for (minutes, mood) in [(1, Mood::MissingPermission), (2, Mood::Healthy)] {
        github.set(mood);
        site.run(minutes);
    }
    assert_eq!(kinds(&server, "/broken"), ["first", "first", "restored"]);
    assert_eq!(kinds(&server, "/one"), ["first"]);
}

#[test]
fn what_no_notifier_took_is_sent_once_one_does() {
    for limit in [json!({"subjects": ["githb"]}), json!({"statuses": ["degraded"]})] {
        let server = receiver();
        let hook = json!({"type": "webhook", "url": server.url()});
        let (mut site, github) = failing(json!([merged(hook.clone(), limit)]));
        site.write(ROUTINES, "[");
        assert_eq!(site.try_run(0).alerts().len(), 2);
        assert_eq!(site.try_run(1).alerts(), SILENCE);

        site.set(json!({"notifiers": [hook]}));
        for (minutes, mood) in [(2, Mood::DeadKey), (3, Mood::DeadKey), (4, Mood::Healthy)] {
            github.set(mood);
            site.try_run(minutes);
        }
        assert_eq!(kinds(&server, "/"), ["first", "notice", "restored"]);
    }
}

#[test]
fn a_wrong_entry_stops_no_other_and_loses_nothing() {
    let server = receiver();
    let good = json!({"type": "webhook", "url": server.url()});
    let (mut site, _github) = failing(json!([{"type": "discord", "urls": "x"}, good]));
    assert_has(&site.try_run(0).exits(1).stderr, &["line 1", "the nearest known key is \"url\""]);
    assert_has(
        &site.host(&["alerts", "test"]).exits(1).stdout,
        &["discord: not sent", "webhook: sent"],
    );
    site.host(&["validate"]).exits(2);
    site.set(json!({"notifiers": [{"type": "discord", "url": server.url()}, good]}));
    site.run(1);
    assert_has(&server.requests()[2].body, &["content", "stopped working"]);
}

#[test]
fn removing_or_renaming_a_notifier_gives_no_other_its_incidents() {
    let server = receiver();
    let hook = |path, subject| json!({"type": "webhook", "url": format!("{}/{path}", server.url()), "subjects": subject});
    let (mut site, github) = failing(
        json!([hook("a", "r1"), hook("b", "github"), {"type": "ntfy", "url": format!("{}/c", server.url())}]),
    );
    site.routines(&[routine("r1", json!({}))]);
    site.run(0);
    site.set(json!({"notifiers": [hook("b", "github"), {"type": "ntfy", "url": format!("{}/c", server.url())}]}));
    github.set(Mood::Healthy);
    site.record("r1", json!({}));
    site.run(1);
    let heard: Vec<_> = server
        .requests()
        .iter()
        .filter(|request| request.path == "/b")
        .map(|request| request.json()["subjects"].take())
        .collect();
    assert_eq!(heard, [json!(["integration:github"]), json!(["integration:github"])]);
}

#[test]
fn a_webhooks_address_is_in_no_output_or_state() {
    let marker = "marker7Qx2Lp9Zr4";
    let (echo, port) = (
        Server::start(|request| Reply::text(500, format!("no route {}", request.path))),
        ClosedPort::default(),
    );
    let (site, _github) = failing(
        json!([{"type": "teams", "url_secret": "ONE"}, {"type": "discord", "url_secret": "TWO"}]),
    );
    site.secret("ONE", &format!("{}/hooks/{marker}", echo.url()));
    site.secret("TWO", &format!("{}/hooks/{marker}", port.url()));
    let ran = site.host(&["run", "-v"]).exits(1);
    assert_has(&ran.stderr, &["teams answered 500 no route", "discord could not be reached"]);
    let kept =
        site.files().into_iter().filter(|(path, _)| !path.parent().unwrap().ends_with("secrets"));
    let all = kept
        .fold(ran.stdout + &ran.stderr, |all, (_, bytes)| all + &String::from_utf8_lossy(&bytes));
    assert!(!all.contains(marker));
}

#[test]
fn a_tenants_notifiers_reach_only_what_the_policy_allows_and_run_nothing() {
    let (allowed, other) = (receiver(), receiver());
    let mut site = Site::new();
    let port = other.url().rsplit(':').next().unwrap();
    site.set(json!({"notifiers": [
        {"type": "webhook", "url": allowed.url()},
        {"type": "ntfy", "url": format!("{}/ops", other.url())},
        {"type": "email", "host": "127.0.0.1", "port": port, "from": "a@example.com", "to": "b@example.com"},
        {"type": "command", "command": ["/bin/sh", "-c", ": >ran"]},
    ]}));
    site.write("../policy.toml", format!("allow_origins = [\"{}\"]", allowed.url()));
    let told = site
        .host(&["alerts", "test", "--policy", "policy.toml", "--state", "state"])
        .exits(1)
        .stdout;
    assert_has(&told, &["webhook: sent", "a tenant may not run commands"]);
    assert_eq!(told.matches("policy does not allow").count(), 2);
    assert!(other.requests().is_empty() && !site.path("ran").exists());
}

#[test]
fn init_saves_a_notifiers_key_for_cron() {
    let mut site = Site::new();
    site.set(json!({"notifiers": [{"type": "webhook", "url_secret": "HOOK_URL"}]}));
    site.variable("HOOK_URL", "https://hook.example/abc");
    site.host(&["init", "--yes"]).exits(0);
    assert_eq!(site.read("secrets/HOOK_URL"), "https://hook.example/abc");
}

#[test]
fn a_page_is_resolved_though_its_routine_has_had_a_new_id_since() {
    let (mut site, server) = (Site::new(), receiver());
    site.secret("PAGERDUTY_ROUTING_KEY", KEY);
    site.set(json!({"notifiers": [{"type": "pagerduty", "base_url": server.url()}]}));
    let listed_as = |id| site.routines(&[job(id, "@daily", json!({"name": "Backup"}))]);
    for (id, minutes, script) in
        [("old", 0, "exit 1"), ("new", 10, "exit 1"), ("new", 20, "true"), ("new", 30, "exit 1")]
    {
        listed_as(id);
        site.job("Backup", minutes, &[], script);
        site.run(minutes + 1);
    }
    let events = Vec::from_iter(server.requests().iter().map(|request| request.json()));
    let actions = Vec::from_iter(events.iter().map(|event| text(&event["event_action"])));
    assert_eq!(actions, ["trigger", "resolve", "trigger"]);
    assert_eq!(events[0]["dedup_key"], events[1]["dedup_key"]);
    assert_ne!(events[0]["dedup_key"], events[2]["dedup_key"]);
}

#[test]
fn a_mail_password_that_is_missing_under_its_usual_name_is_pointed_out() {
    let mut site = Site::new();
    site.set(json!({"notifiers": [{
        "type": "email", "host": "127.0.0.1", "username": "a", "from": "a@example.com", "to": "b@example.com"
    }]}));
    assert_has(&site.host(&["validate"]).stderr, &["SMTP_PASSWORD"]);
}
