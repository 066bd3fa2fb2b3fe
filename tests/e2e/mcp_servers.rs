//! MCP servers as they really answer, and agents' files of them as they are really kept.

use serde_json::{Value, json};
use stand_ins::{Reply, Request, Server};

use crate::harness::*;

fn rpc(request: &Request, member: &str, value: Value) -> Reply {
    Reply::json(200, json!({"jsonrpc": "2.0", "id": request.json()["id"], member: value}))
}

fn plain(request: &Request) -> Reply {
    match request.json()["method"].as_str().unwrap_or_default() {
        "initialize" => rpc(
            request,
            "result",
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}),
        ),
        "tools/list" => rpc(request, "result", json!({"tools": [{"name": "search"}]})),
        "notifications/initialized" => Reply::text(202, ""),
        _ => rpc(request, "error", json!({"code": -32602, "message": "bad arguments"})),
    }
}

/// The check of `desk`, in an agent's file.
fn check_in(site: &mut Site, file: &str, content: Value) -> Value {
    site.set(json!({"system": {"min_free_percent": 0, "mcp_servers": [{"file": file}]}}));
    site.write(file, content.to_string());
    site.run(0).check("mcp:desk")
}

fn check(entry: Value) -> Value {
    check_in(&mut Site::new(), ".mcp.json", json!({"mcpServers": {"desk": entry}}))
}

fn probe(server: &Server, settings: Value) -> Value {
    let mut site = Site::new();
    site.list(json!({"id": "mcp", "base_url": server.url(), "settings": settings}));
    site.run(0).integration("mcp")["status"].take()
}

#[test]
fn a_server_that_shakes_hands_is_never_sent_the_newer_opening() {
    let server = Server::start(plain);
    assert_eq!(probe(&server, json!({})), "healthy");
    assert!(server.requests().iter().all(|request| !request.body.contains("server/discover")));
}

#[test]
fn a_server_that_asks_for_the_agents_sign_in_is_reachable() {
    let server = Server::start(|_| {
        Reply::text(401, "").header("www-authenticate", "Bearer resource_metadata=\"x\"")
    });
    let keyless = check(json!({"url": format!("{}/mcp?project=shop", server.url())}));
    assert_eq!(keyless["status"], "healthy");
    for (name, status) in [("project_ref", "healthy"), ("k", "broken")] {
        let url = format!("{}/mcp?{name}=abcdefghij0123456789", server.url());
        assert_eq!(check(json!({"url": url}))["status"], status);
    }
    let later = Server::start(|request| match request.body.contains("tools/list") {
        true => Reply::text(401, "").header("www-authenticate", "Bearer"),
        false => plain(request),
    });
    assert_eq!(check(json!({"url": later.url()}))["status"], "healthy");
    assert_eq!(
        check(json!({"url": server.url(), "headers": {"X-Access": "dead"}}))["status"],
        "broken"
    );
    assert_has(text(&keyless["reason"]), &["the agent holds the sign-in"]);
    assert_eq!(
        check(json!({"url": server.url(), "headers": {"Authorization": "Bearer dead-key"}}))["status"],
        "broken"
    );
}

#[test]
fn an_entrys_address_and_headers_are_sent_whole() {
    let server = Server::start(plain);
    let headers =
        json!({"X-Gate-Id": "one", "X-Gate-Secret": "gate-secret", "Authorization": "${UNSET:-}"});
    let url = format!("{}/a@b/mcp?profile=ops&api_key=the-key&search", server.url());
    assert_eq!(check(json!({"url": url, "headers": headers}))["status"], "healthy");
    for request in server.requests() {
        assert_eq!(
            (&*request.path, &*request.query),
            ("/a@b/mcp", "profile=ops&api_key=the-key&search")
        );
        assert_eq!(
            ["x-gate-id", "x-gate-secret", "authorization"].map(|name| request.header(name)),
            ["one", "gate-secret", ""]
        );
    }
}

#[test]
fn an_editors_variables_are_filled_in_and_what_only_it_knows_is_unknown() {
    let mut site = Site::new();
    let answer = r#"'{"id":'$id',"result":{"protocolVersion":"1","tools":[]}}'"#;
    site.program("desk", &format!("test -d \"$1\" && test -n \"$TEAM\" || exit 1\nfor id in 1 2; do read -r line; echo {answer}; done; cat"));
    site.write("app/.env", "TEAM=ops\n");
    let desk = |folder: &str| json!({"desk": {"command": "desk", "args": [folder], "envFile": "${workspaceFolder}/.env"}});
    let mut status = |file, content| check_in(&mut site, file, content)["status"].take();
    assert_eq!(
        status("app/.vscode/mcp.json", json!({"servers": desk("${workspaceFolder}/.vscode")})),
        "healthy"
    );
    assert_eq!(
        status("app/.vscode/mcp.json", json!({"servers": desk("${input:folder}")})),
        "unknown"
    );
    assert_eq!(status("app/.mcp.json", desk("${CLAUDE_PLUGIN_ROOT}")), "healthy");

    site.write("app/.mcp.json", r#"{"mcpServers": {"desk": {"#);
    assert_has(&site.host(&["validate"]).exits(2).stderr, &[".mcp.json, line 1"]);
}

#[test]
fn a_redirect_that_only_changes_a_closing_slash_is_followed_once() {
    for (asked, wanted) in [("/mcp", "/mcp/"), ("/mcp/", "/mcp")] {
        let server = Server::start(move |request| match request.path == wanted {
            true => plain(request),
            false => Reply::text(307, "").header("location", wanted),
        });
        assert_eq!(probe(&server, json!({"path": asked})), "healthy");
        assert_eq!(server.requests().iter().filter(|request| request.path == asked).count(), 1);
        assert_eq!(check(json!({"url": format!("{}{asked}", server.url())}))["status"], "healthy");
    }
}

#[test]
fn a_server_may_offer_only_resources() {
    let server =
        Server::start(|request| match request.json()["method"].as_str().unwrap_or_default() {
            "initialize" => rpc(
                request,
                "result",
                json!({"protocolVersion": "2025-06-18", "capabilities": {"resources": {}}}),
            ),
            _ => rpc(request, "error", json!({"code": -32601})),
        });
    assert_eq!(probe(&server, json!({})), "healthy");
    assert_eq!(probe(&server, json!({"expected_tools": ["search"]})), "degraded");
}

#[test]
fn a_stateless_tool_gets_the_arguments_that_it_wants_in_headers() {
    let server = Server::start(|request| {
        let schema =
            json!({"properties": {"at": {"properties": {"region": {"x-mcp-header": "Region"}}}}});
        match request.json()["method"].as_str().unwrap_or_default() {
            "server/discover" => {
                rpc(request, "result", json!({"supportedVersions": ["2026-07-28"]}))
            }
            "tools/list" => {
                rpc(request, "result", json!({"tools": [{"name": "where", "inputSchema": schema}]}))
            }
            "tools/call" if request.header("mcp-param-region") == "=?base64?WsO8cmljaA==?=" => {
                rpc(request, "result", json!({"content": []}))
            }
            _ => Reply::json(400, json!({"error": {"code": -32020}})),
        }
    });
    assert_eq!(
        probe(
            &server,
            json!({"call": {"tool": "where", "arguments": {"at": {"region": "Zürich"}}}})
        ),
        "healthy"
    );
}

#[test]
fn a_tool_that_answers_with_a_protocol_error_is_broken() {
    for code in [-32602, -32603] {
        let server = Server::start(move |request| match request.body.contains("tools/call") {
            true => rpc(request, "error", json!({"code": code})),
            false => plain(request),
        });
        assert_eq!(probe(&server, json!({"call": {"tool": "search"}})), "broken");
    }
}
