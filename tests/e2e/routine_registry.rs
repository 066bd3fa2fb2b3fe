//! Routines that vanish, and those that depend on them.

use serde_json::{Value, json};
use stand_ins::Mood;

use crate::harness::*;
use crate::routine_site::*;

/// `c` needs `b`, which needs `a`.
fn chain() -> [Value; 3] {
    [
        routine("a", json!({"name": "Fetch data"})),
        routine(
            "b",
            json!({"content": "Once FETCH DATA is done, sum it.", "creatorSlackId": "U0BEA"}),
        ),
        routine("c", json!({"content": "Mentions Fetch data, but says:", "dependsOn": ["b"]})),
    ]
}

#[test]
fn a_dropped_routine_and_all_it_cuts_off_are_one_message() {
    let mut site = Site::new();
    let slack = site.slack();
    site.healthy_routines(&chain());
    let ran = site.run(0);
    assert_eq!(
        (&ran.routine("a")["downstreamImpact"], &ran.routine("c")["dependencies"]),
        (&json!(["b", "c"]), &json!(["b"]))
    );

    site.routines(&chain()[1..]);
    let ran = site.run(10);
    ran.says("a", "broken", "disappeared").says("c", "broken", "may depend on Fetch data");
    assert_eq!(ran.alerts(), ["first routine:a routine:b routine:c"]);
    assert_has(
        text(&slack.posted()[0]["text"]),
        &["*Fetch data* has stopped", "Job b and Job c", "<@U0BEA>"],
    );
    assert_eq!(site.read_json(REGISTRY)["routines"]["a"]["dropped_at"], at(10));

    site.remove(DATABASE);
    assert_eq!(site.run(20).alerts(), SILENCE);
    site.routines(&chain());
    assert_eq!(site.run(30).alerts(), ["restored routine:a routine:b routine:c"]);
    assert_eq!(slack.posted()[1]["thread_ts"], "1.000001");
}

#[test]
fn a_paused_routine_is_not_alerted_but_what_needs_it_is() {
    let (site, [a, b, c]) = (Site::new(), chain());
    site.healthy_routines(&[merged(a, json!({"active": false})), b, c]);
    let ran = site.run(0);
    assert_eq!(ran.says("b", "broken", "which is paused").alerts(), ["first routine:b routine:c"]);
    assert_eq!(ran.routine("a"), Value::Null);
    assert_has(&site.host(&["status"]).stdout, &["Fetch data:  paused"]);
}

#[test]
fn routines_may_depend_on_each_other_but_not_on_themselves() {
    let site = Site::new();
    site.healthy_routines(&[
        routine("a", json!({"content": "Job a, Job b"})),
        routine("b", json!({"content": "Job a"})),
    ]);
    let a = site.run(0).says("a", "healthy", "").routine("a");
    assert_eq!([&a["dependencies"], &a["downstreamImpact"]], [&json!(["b"]); 2]);
}

#[test]
fn a_long_chain_lists_the_nearest_and_counts_them_all() {
    let site = Site::new();
    let link = |n: usize| {
        routine(&format!("r{n}"), json!({"content": format!("after r{}", n.wrapping_sub(1))}))
    };
    site.routines(&(0..600).map(link).collect::<Vec<_>>());
    let ran = site.run(0);
    let first = ran.says("r599", "unverifiable", "").routine("r0");
    assert_eq!(
        (first["downstreamImpact"].as_array().unwrap().len(), &first["downstreamImpactCount"]),
        (25, &json!(599))
    );
}

#[test]
fn an_upgrade_that_wipes_the_jobs_is_one_message_naming_them() {
    let mut site = Site::new();
    let slack = site.slack();
    let all: Vec<_> = (0..45).map(|n| routine(&format!("r{n}"), json!({}))).collect();
    site.healthy_routines(&all);
    site.run(0);
    site.routines(&all[..1]);
    site.run(10);
    let [message] = &slack.posted()[..] else { panic!("{:?}", slack.posted()) };
    (1..45).for_each(|n| {
        assert_has(text(&message["text"]), &["These 44 have stopped", &format!("Job r{n}")])
    });
}

#[test]
fn a_list_that_is_cut_short_empty_or_missing_drops_nothing() {
    let site = Site::new();
    site.healthy_routines(&chain());
    site.run(0);
    let whole = site.read(ROUTINES);
    site.write(ROUTINES, &whole[..whole.len() / 2]);
    assert_eq!(site.try_run(10).exits(1).alerts(), ["notice monitor:file:brain/org/routines.json"]);
    for content in
        [Some(""), Some(r#"{"error": "try later"}"#), Some(r#"{"routines": null}"#), None]
    {
        content.map_or_else(|| site.remove(ROUTINES), |content| site.write(ROUTINES, content));
        assert_eq!(site.try_run(20).exits(1).says("a", "unknown", "").alerts(), SILENCE);
        assert_eq!(site.read_json(ROUTINE_STATE)["_meta"]["lastRunStatus"], "failed");
    }
    site.write(ROUTINES, whole);
    assert_eq!(site.run(30).alerts(), SILENCE);
}

#[test]
fn a_routine_that_returns_under_a_new_id_is_restored() {
    let site = Site::new();
    site.healthy_routines(&[routine("old", json!({"name": "Digest"}))]);
    site.run(0);
    site.routines(&[]);
    site.run(10);
    site.healthy_routines(&[routine("new", json!({"name": "Digest"}))]);
    let ran = site.run(20);
    assert_eq!(
        (ran.alerts(), ran.routine("old")),
        (vec!["restored routine:new".into()], Value::Null)
    );
}

#[test]
fn forgetting_a_dropped_routine_closes_its_alert_and_frees_the_rest() {
    let mut site = Site::new();
    let slack = site.slack();
    site.healthy_routines(&chain());
    site.run(0);
    assert_has(&site.host(&["routines", "forget", "a"]).exits(2).stderr, &["still listed"]);
    site.routines(&chain()[1..]);
    site.run(10);
    assert_has(&site.host(&["fix", "a"]).exits(0).stdout, &["host routines forget a"]);
    site.host(&["routines", "forget", "Fetch data", "--now", &at(15)]).exits(0);
    assert_eq!(site.run(20).alerts(), ["notice routine:a", "restored routine:b routine:c"]);
    assert_has(text(&slack.posted()[1]["text"]), &["was forgotten"]);
}

#[test]
fn an_adopted_registry_shows_what_was_dropped_since() {
    let site = Site::new();
    let entry = |id| json!({"shortId": id, "name": id, "cron": "0 * * * *", "first_seen": "2026-04-01", "last_seen": "2026-05-03", "active": true});
    site.write(
        REGISTRY,
        json!({"routines": {"kept": entry("kept"), "lost": entry("lost")}}).to_string(),
    );
    site.healthy_routines(&[routine("kept", json!({}))]);
    assert_eq!(site.run(0).says("lost", "broken", "2026-05-03").alerts(), ["first routine:lost"]);
}

#[test]
fn a_broken_integration_names_the_routines_that_mention_it_and_tags_their_creators() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    site.set(json!({"conversations_db": "/agent/chats.db"}));
    let chats = rusqlite::Connection::open(site.path("chats.db")).unwrap();
    let rows = r#"CREATE TABLE conversations (conversation_id, conversation_json);
        INSERT INTO conversations VALUES ('c1', '{"mondrianUserId": "m1"}'), ('c2', '{"mondrianUserId": "m2"}');"#;
    chats.execute_batch(rows).unwrap();
    site.write("brain/admin/user-map.json", r#"{"m1": "U0ONE"}"#);
    site.write(
        "brain/admin/workspace-map.json",
        r#"{"members": {"U0TWO": {"mondrianUserId": "m2"}}}"#,
    );
    site.healthy_routines(&[
        routine("a", json!({"content": "Read GitHub issues", "conversationId": "c1"})),
        routine("b", json!({"content": "Post github stars", "conversationId": "c2"})),
        routine("c", json!({"content": "Visit githubs"})),
        routine("own", json!({"name": "Integration health check", "content": "Check GitHub"})),
    ]);
    github.set(Mood::DeadKey);
    let ran = site.run(0);
    let health = ran.says("a", "healthy", "").integration("github");
    let affected = health["affectedRoutines"].as_array().unwrap().iter();
    let affected: Vec<_> =
        affected.map(|r| format!("{} {}", text(&r["shortId"]), text(&r["status"]))).collect();
    assert_eq!(affected, ["a blocked", "b blocked", "own operational"]);
    assert_eq!(health["alertState"]["routinesAlerted"], json!(["a", "b"]));
    assert_has(
        text(&slack.posted()[0]["text"]),
        &["This may affect Job a and Job b.", "<@U0ADMIN> <@U0ONE> <@U0TWO>"],
    );
}

#[test]
fn routines_are_listed_in_words_and_drawn_with_their_names_as_text() {
    let site = Site::new();
    let trigger = json!({"expression": "30 8 * * 1-5", "timezone": "europe/paris"});
    site.healthy_routines(&[
        routine("a", json!({"name": "Say \"<b>\"", "trigger": trigger})),
        routine("b", json!({"dependsOn": "a"})),
    ]);
    let listed = "\
Name       Id  Schedule                             Next due              Status   Defined in
Job b      b   every hour                           2026-05-04T01:00:00Z  healthy  FILE
Say \"<b>\"  a   every weekday at 08:30 Europe/Paris  2026-05-04T06:30:00Z  healthy  FILE
";
    let listed = listed.replace("FILE", site.path(ROUTINES).to_str().unwrap());
    assert_eq!(site.host(&["routines", "--now", &at(0)]).exits(0).stdout, listed);
    assert_has(
        &site.host(&["routines", "graph"]).stdout,
        &["flowchart LR", "n0[\"Say #34;#60;b#62;#34;", "n0 --> n1"],
    );
    assert_has(
        &site.host(&["routines", "graph", "--format", "dot"]).stdout,
        &[r#"label="Say \"<b>\""#, "n0 -> n1;"],
    );
    assert!(!site.path(DATABASE).exists());
}
