//! The intent scan.

use rusqlite::Connection;
use serde_json::{Value, json};
use stand_ins::Vendor;

use crate::harness::*;
use crate::routine_site::*;

const CLEAR: &str = "remind me every weekday at 8:30 to review the ad spend";
const VAGUE: &str = "I'd love a routine that keeps me updated on creative performance";
const THREAD: &str = "0.000100";

fn scanning() -> (Site, Vendor, Connection) {
    let mut site = Site::new();
    let slack = site.slack();
    site.set(json!({"intent_scan_enabled": true, "conversations_db": "/agent/talk.db", "timezone": "Europe/Paris"}));
    site.write("brain/admin/user-map.json", r#"{"m1": "U0ASKER"}"#);
    site.routines(&[]);
    let database = Connection::open(site.path("talk.db")).unwrap();
    let tables = "CREATE TABLE conversations (conversation_id, conversation_json, created_at_ms, updated_at_ms);
                  CREATE TABLE messages (message_id, conversation_id, sequence_number, message_json);";
    database.execute_batch(tables).unwrap();
    (site, slack, database)
}

fn in_slack() -> Value {
    json!({"origin": {"kind": "slack", "channelId": "C0TEAM", "threadTs": THREAD}, "mondrianUserId": "m1"})
}

/// Adds a user's messages to a conversation, at a time as [`at`] counts it.
fn talk(database: &Connection, id: &str, details: Value, minutes: i64, texts: &[&str]) {
    let ms = (1_777_852_800 + 60 * minutes) * 1000;
    database.execute("DELETE FROM conversations WHERE conversation_id = ?", [id]).unwrap();
    database
        .execute("INSERT INTO conversations VALUES (?1, ?2, ?3, ?3)", (id, details.to_string(), ms))
        .unwrap();
    for words in texts {
        let wrapped =
            json!({"kind": "slack_inbound_user_message", "currentMessage": {"text": words}});
        let user = match details["origin"].is_object() {
            true => {
                json!({"role": "user", "parts": [{"type": "text", "text": wrapped.to_string()}]})
            }
            false => json!({"role": "user", "content": words}),
        };
        for message in [
            user,
            json!({"role": "assistant", "content": "Send me the \"user\" numbers every Friday at 9"}),
        ] {
            let insert = "INSERT INTO messages SELECT count(*), ?, count(*), ? FROM messages";
            database.execute(insert, (id, message.to_string())).unwrap();
        }
    }
}

fn schedules(site: &Site) -> Vec<String> {
    site.read_json(ROUTINES)
        .as_array()
        .unwrap()
        .iter()
        .map(|each| text(&each["trigger"]["expression"]).into())
        .collect()
}

#[test]
fn a_clear_request_is_created_once_and_its_requester_can_stop_it() {
    let (site, slack, database) = scanning();
    talk(
        &database,
        "c1",
        in_slack(),
        0,
        &[CLEAR, "could we do something like a weekly digest?", CLEAR],
    );
    let before = site.files();
    let plan = site.host(&["intents", "--dry-run", "--now", &at(10)]).exits(0).stdout;
    assert_has(
        &plan,
        &[
            "Tier 1, create: \"Review the ad spend\" at 30 8 * * 1-5",
            "Tier 3, nothing: it only wonders",
            "repeats",
        ],
    );
    assert_eq!(site.files(), before);

    site.run(10);
    let made = &site.read_json(ROUTINES)[0];
    assert_eq!(made["trigger"], json!({"expression": "30 8 * * 1-5", "timezone": "Europe/Paris"}));
    assert_eq!(
        (&made["creatorSlackId"], &made["conversationId"]),
        (&json!("U0ASKER"), &json!("c1"))
    );
    let [told] = &slack.posted()[..] else { panic!("{:#?}", slack.posted()) };
    assert_eq!((&told["channel"], &told["thread_ts"]), (&json!("C0TEAM"), &json!(THREAD)));
    assert_has(text(&told["text"]), &["every weekday at 08:30 Europe/Paris", "Reply `stop`"]);
    let meta = site.read_json(ROUTINE_STATE)["_meta"].take();
    assert_eq!(
        (&meta["lastIntentScanAt"], &meta["lastIntentScanSummary"]["created"]),
        (&json!(at(10)), &json!(1))
    );

    slack.say("C0TEAM", THREAD, "U0ASKER", "stop using emoji");
    slack.say("C0TEAM", THREAD, "U0GUEST", "stop");
    site.run(21 * HOUR);
    assert_eq!((schedules(&site).len(), slack.posted().len()), (1, 2));
    slack.say("C0TEAM", THREAD, "U0ASKER", "stop");
    assert_eq!(site.run(22 * HOUR).json()["routines"], json!({}));
    assert_has(&last_post(&slack), &["is cancelled"]);

    talk(&database, "c1", in_slack(), 2 * DAY, &[]);
    site.remove(DATABASE);
    assert_eq!(site.run(2 * DAY).alerts(), SILENCE);
    assert_eq!(schedules(&site), SILENCE);
}

#[test]
fn the_requesters_answer_in_the_thread_completes_a_routine() {
    let (site, slack, database) = scanning();
    talk(&database, "c1", in_slack(), 0, &[VAGUE]);
    site.run(10);
    assert_has(&last_post(&slack), &["How often should it run?"]);
    slack.say("C0TEAM", THREAD, "U0GUEST", "every hour");
    slack.say("C0TEAM", THREAD, "U0ASKER", "hmm, let me think");
    site.run(20);
    assert_eq!((schedules(&site).len(), slack.posted().len()), (0, 1));
    slack.say("C0TEAM", THREAD, "U0ASKER", "Mondays and Thursdays at 5pm please");
    site.run(30);
    assert_eq!(schedules(&site), ["0 17 * * 1,4"]);

    talk(&database, "c1", in_slack(), 30, &["Mondays and Thursdays at 5pm please"]);
    site.run(21 * HOUR);
    assert_eq!((schedules(&site).len(), slack.posted().len()), (1, 2));
}

#[test]
fn an_answer_makes_no_second_routine_and_does_not_bring_back_a_stopped_one() {
    const ANSWER: &str = "Please send me the creative performance every Monday at 9am";
    for agent_was_first in [true, false] {
        let (site, slack, database) = scanning();
        talk(&database, "c1", in_slack(), 0, &[VAGUE]);
        site.run(10);
        if agent_was_first {
            site.healthy_routines(&[routine(
                "r1",
                json!({"name": "Creative performance", "trigger": {"expression": "0 9 * * 1"}}),
            )]);
        }
        slack.say("C0TEAM", THREAD, "U0ASKER", ANSWER);
        talk(&database, "c1", in_slack(), 15, &[ANSWER]);
        site.run(20);
        assert_eq!(schedules(&site), ["0 9 * * 1"]);
        slack.say("C0TEAM", THREAD, "U0ASKER", "stop");
        site.run(30);
        site.run(21 * HOUR);
        assert_eq!(schedules(&site).len(), usize::from(agent_was_first));
    }
}

#[test]
fn a_web_conversation_goes_to_the_admins_and_is_scanned_once_in_20_hours() {
    let (mut site, slack, database) = scanning();
    site.set(json!({"conversation_url": "https://agent.example/c/{id}"}));
    let web = || json!({"origin": "web", "title": "<!channel> ads"});
    talk(&database, "w1", web(), 0, &[VAGUE]);
    site.run(10);
    assert_has(
        &last_post(&slack),
        &["&lt;!channel&gt; ads", "https://agent.example/c/w1", "a detail is missing"],
    );
    talk(&database, "w1", web(), 20, &["on the 1st of each month"]);
    assert_eq!(site.run(20 * HOUR + 9).alerts(), SILENCE);
    site.run(20 * HOUR + 10);
    assert_eq!(schedules(&site), ["0 9 1 * *"]);
    assert_eq!(slack.posted()[1]["channel"], "C0ADMIN");
    let id = text(&site.read_json(ROUTINES)[0]["shortId"]).to_owned();
    assert_has(&last_post(&slack), &[&format!("host reply \"stop {id}\"")]);
    site.host(&["reply", &format!("stop {id}")]).exits(0);
    assert_eq!(schedules(&site), SILENCE);
}

#[test]
fn nothing_comes_of_what_exists_was_withdrawn_or_is_old() {
    let (site, slack, database) = scanning();
    site.healthy_routines(&[routine(
        "r1",
        json!({"name": "Ad spend review", "trigger": "@monthly"}),
    )]);
    talk(&database, "exists", in_slack(), 0, &[CLEAR]);
    talk(
        &database,
        "withdrawn",
        in_slack(),
        0,
        &["check the error rate every 2 hours", "thanks", "actually, never mind"],
    );
    talk(&database, "old", in_slack(), -2 * DAY, &["send me the churn numbers every Friday"]);
    site.run(10);
    assert_eq!((site.read_json(ROUTINES).as_array().unwrap().len(), slack.posted().len()), (1, 0));
    assert_eq!(site.read_json(ROUTINE_STATE)["_meta"]["lastIntentScanSummary"]["alreadyThere"], 1);
}

#[test]
fn where_no_source_can_be_written_the_admins_are_told_and_nothing_is_claimed() {
    let (mut site, slack, database) = scanning();
    site.program("jobs", "echo []");
    for (minutes, source, why) in [
        (0, json!({"type": "command", "list": ["jobs"]}), "none of them can be written"),
        (
            DAY,
            json!({"type": "command", "list": ["jobs"], "add": ["jobs", "{name}"]}),
            "does not list it",
        ),
    ] {
        site.set(json!({"routine_sources": [source]}));
        talk(&database, &format!("c{minutes}"), in_slack(), minutes, &[CLEAR]);
        site.run(minutes + 10);
        assert_has(&last_post(&slack), &["I could not create it", why, "30 8 * * 1-5"]);
    }
    assert_eq!(
        Vec::from_iter(slack.posted().iter().map(|post| post["channel"].clone())),
        ["C0ADMIN"; 2]
    );
}

#[test]
fn a_locked_or_missing_database_puts_off_only_the_scan() {
    let (mut site, _slack, database) = scanning();
    talk(&database, "c1", in_slack(), 0, &[CLEAR]);
    database.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let error = |site: &Site| site.read_json(ROUTINE_STATE)["_meta"]["lastIntentScanError"].take();
    site.run(10);
    assert_has(text(&error(&site)), &["DB unavailable", "locked"]);
    database.execute_batch("COMMIT").unwrap();
    site.set(json!({"conversations_db": "missing.db"}));
    site.run(20);
    assert_has(text(&error(&site)), &["DB unavailable", "missing.db"]);
    assert_has(&site.host(&["validate"]).exits(0).stderr, &["missing.db"]);

    site.set(json!({"conversations_db": "talk.db", "intent_scan_enabled": false}));
    site.run(30);
    assert_eq!(schedules(&site), SILENCE);
    site.set(json!({"intent_scan_enabled": true}));
    site.run(40);
    assert_eq!((schedules(&site).len(), error(&site)), (1, Value::Null));
}

#[test]
fn a_tenants_request_that_is_still_in_its_write_ahead_log_is_found() {
    let (site, _slack, database) = scanning();
    database.pragma_update(None, "journal_mode", "wal").unwrap();
    talk(&database, "c1", in_slack(), 0, &[CLEAR]);
    site.write("../policy.toml", "");
    let untrusted = ["--policy", "policy.toml", "--state", "state"];
    let plan = site.host(&[&["intents", "--dry-run", "--now", &at(10)], &untrusted[..]].concat());
    assert_has(&plan.exits(0).stdout, &["Tier 1, create"]);
}
