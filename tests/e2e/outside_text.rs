//! Secrets in text that other programs wrote, which must reach no message, page, log or file.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use stand_ins::{Reply, Server};

use crate::harness::*;
use crate::project_site::scripted;
use crate::routine_site::*;

const PASSWORD: &str = "hunter2-in-an-address";
const SHAPED: &str = "ghp_0123456789abcdefghijKLMNOP";
const OWN: &str = "only-in-the-secrets-folder";

/// `place` shows that the rest of the text got through, so that finding no secret means something.
fn planted(place: &str) -> String {
    format!("from-{place} postgres://app:{PASSWORD}@db \u{1b}[31m{SHAPED}\u{1b}[0m {OWN}")
}

/// Quotes the planted text in each way that a server can, by its path.
fn careless_server(request: &stand_ins::Request) -> Reply {
    let rpc = |member: &str, value: Value| {
        Reply::json(200, json!({"jsonrpc": "2.0", "id": request.json()["id"], member: value}))
    };
    match (request.path.as_str(), request.json()["method"].as_str()) {
        ("/hook", _) => Reply::json(400, json!({"error": {"message": planted("webhook")}})),
        ("/token", _) => Reply::json(
            400,
            json!({"error": planted("renewal").replace(':', " ").replace(PASSWORD, "")}),
        ),
        ("/mcp", Some("initialize")) => rpc("result", json!({"protocolVersion": "2025-06-18"})),
        ("/mcp", Some("tools/list")) => rpc("result", json!({"tools": []})),
        ("/mcp", _) => rpc("error", json!({"code": -32603, "message": planted("tool")})),
        _ => Reply::json(200, json!({"state": planted("api")})),
    }
}

fn conversations(site: &Site) {
    let database = rusqlite::Connection::open(site.path("../in/talk.db")).unwrap();
    let tables = "CREATE TABLE conversations (conversation_id, conversation_json, created_at_ms, updated_at_ms);
                  CREATE TABLE messages (message_id, conversation_id, sequence_number, message_json);";
    database.execute_batch(tables).unwrap();
    let details = json!({"title": planted("title")}).to_string();
    database
        .execute("INSERT INTO conversations VALUES ('c', ?1, ?2, ?2)", (details, epoch(0) * 1000))
        .unwrap();
    let content = format!("every day at 9am check the database {}", planted("conversation"));
    let message = json!({"role": "user", "content": content}).to_string();
    database.execute("INSERT INTO messages VALUES ('m', 'c', 1, ?1)", [message]).unwrap();
}

#[test]
fn no_secret_in_any_outside_text_is_sent_shown_or_stored() {
    let (mut site, server) = (Site::new(), Server::start(careless_server));
    let slack = site.slack();
    site.secret("JOB_KEY", OWN);
    site.secret("PING_KEY", "ping-key");
    site.secret("LINEAR_REFRESH_TOKEN", "refresh-token");
    // What other programs wrote is outside the root, where it may hold anything.
    let input = |name: &str, content: String| {
        site.write(&format!("../in/{name}"), content);
        site.path(&format!("../in/{name}"))
    };
    site.program("complain", &format!("echo \"from-$1 {}\" >&2; exit 1", planted("a-program")));
    let state = json!({"lastRunAtMs": epoch(0), "lastRunStatus": "error", "lastError": planted("openclaw")});
    let job =
        json!({"id": "claw", "schedule": {"kind": "every", "everyMs": 3_600_000}, "state": state});
    let openclaw = input("jobs.json", json!({"jobs": [job]}).to_string());
    let daily = |id| routine(id, json!({"trigger": "every 1 day", "processedDate": epoch(0)}));
    let named = merged(daily("named"), json!({"name": planted("name")}));
    let invalid = merged(daily("invalid"), json!({"trigger": planted("schedule")}));
    let listed = input(
        "list.json",
        json!([daily("recorded"), daily("written"), daily("pinged"), named, invalid]).to_string(),
    );
    let log = input("agent.log", format!("CRITICAL {}\n", planted("log")));
    conversations(&site);
    site.routines(&[]);
    // Now, since the scan waits while any source of routines fails.
    site.set(json!({"conversations_db": site.path("../in/talk.db"), "intent_scan_enabled": true}));
    let mut shown = site.host(&["intents"]).exits(0).stdout;
    site.project(&[("health.toml", &scripted("build", "build", "../bin/complain project", ""))]);

    let url = server.url();
    site.list(json!({"id": "api", "type": "http", "base_url": url, "settings": {"validity": {"json": {"/state": "ok"}}}}));
    site.list(
        json!({"id": "tools", "type": "mcp", "base_url": url, "settings": {"call": {"tool": "t"}}}),
    );
    site.list(
        json!({"id": "linear", "base_url": url, "oauth": {"token_url": format!("{url}/token")}}),
    );
    let _github = site.watch("github", json!({}));
    site.set(json!({
        "routine_sources": [
            {"type": "file"},
            {"type": "command", "list": ["/bin/cat", listed]},
            {"type": "openclaw", "path": openclaw},
            {"type": "command", "list": ["complain", "scheduler"]},
        ],
        "notifiers": [{"type": "command", "command": ["complain", "notifier"]}, {"type": "webhook", "url": format!("{url}/hook")}],
        "system": {"min_free_percent": 0, "logs": [{"path": log}], "mcp_servers": [{"name": "stdio", "command": ["complain", "server"]}]},
        "projects": [site.path("../app")],
        }));
    site.record(
        "written",
        json!({"last_run_status": "failed", "last_run_error": planted("own-record")}),
    );

    let mut run = |arguments: &[&str]| {
        let Ran { stdout, stderr, .. } = site.host(arguments);
        shown += &(stdout + &stderr);
    };
    run(&["record", "recorded", "--error", &planted("record")]);
    run(&["queue", "add", "--needs", "github", "--", "complain", "queue"]);
    run(&[
        "audit",
        "add",
        &planted("audit"),
        "--details",
        &json!({"why": [planted("details")]}).to_string(),
    ]);

    run(&["run", "--verbose"]);
    slack.say("C0ADMIN", "1.000001", "U0ADMIN", &format!("<@UBOT> check {}", planted("reply")));
    run(&["run", "--json"]);
    for command in [
        "status",
        "alerts",
        "routines",
        "validate",
        "queue list",
        "audit search",
        "explain api",
        "explain tools",
        "history recorded",
    ] {
        run(&Vec::from_iter(command.split(' ')));
    }
    let serving = site.serve(&[]);
    assert_eq!(
        serving
            .request(&format!("POST /ping/ping-key/pinged/fail?rid={OWN}"), "", &planted("ping"))
            .status,
        200
    );
    for path in
        ["/", "/api/v1/status", "/api/v1/tenants", "/metrics", "/api/v1/history/routine:recorded"]
    {
        shown += &serving.get(path).body;
    }
    drop(serving);

    shown.extend(slack.requests().into_iter().chain(server.requests()).map(|request| request.body));
    let theirs = [site.path("secrets/JOB_KEY"), site.path(&record_path("written"))];
    let ours = files_under(&site.path("")).into_iter().chain(files_under(&site.path("../tmp")));
    for file in ours.filter(|file| !theirs.contains(file)) {
        shown += &String::from_utf8_lossy(&std::fs::read(file).unwrap());
    }
    for place in [
        "record",
        "own-record",
        "openclaw",
        "name",
        "schedule",
        "scheduler",
        "ping",
        "notifier",
        "webhook",
        "api",
        "tool",
        "renewal",
        "server",
        "log",
        "queue",
        "project",
        "audit",
        "details",
        "conversation",
        "title",
    ] {
        assert!(shown.contains(&format!("from-{place} ")), "nothing came from {place}");
    }
    for secret in [PASSWORD, SHAPED, OWN, "\x1b[31m", " [31m"] {
        let around = |at: usize| &shown[shown.floor_char_boundary(at.saturating_sub(200))..at];
        assert_eq!(shown.find(secret).map(around), None, "{secret} follows this");
    }
    let body = site.path("brain/org/routine-executions/pinged/last-ping.txt");
    assert_eq!(body.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
