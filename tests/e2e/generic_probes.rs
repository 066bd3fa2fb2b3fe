//! The `http` and `mcp` probes, which are told what to do by settings.

use serde_json::{Value, json};
use stand_ins::{KEY, Mood, Reply, Request, Server, Vendor};

use crate::harness::*;

fn check(kind: &str, url: &str, settings: Value) -> Ran {
    let mut site = Site::new();
    site.secret("API_KEY", KEY);
    site.list(json!({"id": "api", "type": kind, "base_url": url, "secret": "API_KEY", "settings": settings}));
    site.run(0)
}

fn api(request: &Request) -> Reply {
    match request.path.as_str() {
        "/locked" => Reply::text(401, "Unauthorized"),
        "/page" => Reply::web_page(200),
        "/missing" => Reply::text(404, ""),
        "/slow" => {
            std::thread::sleep(std::time::Duration::from_millis(30));
            Reply::text(200, "")
        }
        _ => Reply::json(200, json!({"status": "ok", "queue": {"depth": 7}, "tags": ["a", "b"]})),
    }
}

#[test]
fn http_needs_only_an_address() {
    let (mut site, server) = (Site::new(), Server::start(api));
    site.list(json!({"id": "api", "type": "http", "base_url": format!("{}/health", server.url())}));
    assert_eq!(site.run(0).layers("api"), "healthy: skipped pass skipped skipped skipped");
    assert_eq!(
        (server.requests()[0].path.as_str(), server.requests()[0].header("authorization")),
        ("/health", "")
    );
}

#[test]
fn http_sends_the_key_as_the_settings_say() {
    let server = Server::start(api);
    let sent = |auth| {
        check("http", server.url(), json!({"auth": auth, "headers": {"X-Version": 2}}));
        let request = server.requests().pop().unwrap();
        assert_eq!(request.header("x-version"), "2");
        format!("{}|{}|{}", request.header("authorization"), request.header("x-key"), request.query)
    };
    assert_eq!(sent(json!("Bearer")), format!("Bearer {KEY}||"));
    assert_eq!(sent(json!({"header": "X-Key", "prefix": "Token"})), format!("|Token {KEY}|"));
    assert_eq!(sent(json!({"query": "key"})), format!("||key={KEY}"));
    assert_eq!(sent(json!({"basic": "api"})), "Basic YXBpOnN0YW5kLWluLWtleS00ZjlhMjdjMQ==||");
    assert_eq!(sent(json!("none")), "||");
}

#[test]
fn http_judges_each_layer_by_its_own_expectations() {
    let server = Server::start(api);
    let met = json!({"/status": "ok", "queue.depth": {"min": "1", "max": 10}, "/tags": {"contains": "b"}, "/x": {"exists": false}});
    for (read, expected) in [
        (
            json!({"path": "/q?full=1", "body": {"n": 1}, "json": met}),
            "healthy: pass pass skipped skipped pass",
        ),
        (json!({"path": "/missing", "status": [404]}), "healthy: pass pass skipped skipped pass"),
        (
            json!({"path": "/page", "contains": "Sign in"}),
            "healthy: pass pass skipped skipped pass",
        ),
        (json!({"path": "/page", "contains": "Welcome"}), "broken: pass pass skipped skipped fail"),
        (
            json!({"path": "/page", "json": {"/status": "ok"}}),
            "unknown: pass pass skipped skipped unknown",
        ),
        (json!({"json": {"/queue/depth": {"max": 5}}}), "broken: pass pass skipped skipped fail"),
        (json!({"path": "/missing"}), "broken: pass pass skipped skipped fail"),
        (json!({"path": "/locked"}), "broken: pass fail skipped skipped skipped"),
        (
            json!({"path": "/slow", "max_latency_ms": 10}),
            "degraded: pass pass skipped skipped warn",
        ),
        (json!({"method": "DELETE"}), "unknown: unknown skipped skipped skipped skipped"),
        (json!({"pth": "/x"}), "unknown: unknown skipped skipped skipped skipped"),
    ] {
        assert_eq!(
            check("http", server.url(), json!({"validity": {}, "read": read})).layers("api"),
            expected,
            "{read}"
        );
    }
    let posted = &server.requests()[1];
    assert_eq!([&posted.method, &posted.query, &posted.body], ["POST", "full=1", r#"{"n":1}"#]);
}

#[test]
fn http_warns_as_the_certificate_runs_out() {
    let (mut site, (server, certificate)) = (Site::new(), Server::start_tls(api));
    site.write("ca.pem", certificate);
    site.set(json!({"ca_file": "ca.pem"}));
    site.list(json!({"id": "api", "type": "http", "base_url": server.url(), "settings": {"certificate_days": 10}}));
    let on = |day| {
        site.host(&["run", "--json", "--now", day]).integration("api")["degradationSummary"].take()
    };
    assert_eq!(on("2089-12-21T00:00:00Z"), Value::Null);
    assert_eq!(on("2089-12-23T00:00:00Z"), "Its TLS certificate runs out in 9 days.");
}

#[test]
fn mcp_checks_the_expected_tools_after_a_handshake() {
    let server = Vendor::start("motion");
    let layers = |settings| check("mcp", &format!("{}/mcp", server.url()), settings).layers("api");
    assert_eq!(
        layers(json!({"expected_tools": "get_creative_insights"})),
        "healthy: pass pass pass pass skipped"
    );
    let call = json!({"expected_tools": ["gone"], "call": {"tool": "get_auth_context"}});
    assert_eq!(layers(call), "degraded: pass pass pass warn pass");
    server.set(Mood::DeadKey);
    assert_eq!(layers(json!({})), "broken: pass fail skipped skipped skipped");
    assert_eq!(server.complaints(), SILENCE);
}

#[test]
fn mcp_speaks_the_stateless_style_and_sees_a_failed_tool() {
    let server = Server::start(|request| {
        let message = request.json();
        let versioned = message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"]
            == request.header("mcp-protocol-version");
        let result = match request.header("mcp-method") {
            method if !versioned || message["method"] != method => return Reply::text(400, ""),
            "server/discover" => json!({"supportedVersions": ["2026-07-28"]}),
            "tools/list" if message["params"]["cursor"].is_null() => {
                json!({"tools": [], "nextCursor": "2"})
            }
            "tools/list" => json!({"tools": [{"name": "whoami"}]}),
            _ => {
                json!({"isError": request.header("mcp-name") == "whoami", "content": [{"text": "upstream key expired"}]})
            }
        };
        Reply::json(200, json!({"id": message["id"], "result": result}))
    });
    let ran = check(
        "mcp",
        server.url(),
        json!({"path": "/rpc", "expected_tools": ["whoami"], "call": {"tool": "whoami"}}),
    );
    assert_eq!(ran.layers("api"), "broken: pass pass pass pass fail");
    assert!(server.requests().iter().all(|request| request.path == "/rpc"));
}

#[test]
fn a_built_in_probes_small_stack_holds_the_deepest_json_that_is_read() {
    let deep = |levels| format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels));
    let server =
        Server::start(move |request| Reply::text(200, deep(request.path[1..].parse().unwrap())));
    let mut site = Site::new();
    for levels in [127, 100_000] {
        let read = json!({"path": format!("/{levels}"), "json": {"/a": {"exists": true}}});
        site.list(json!({"id": levels, "type": "http", "base_url": server.url(), "settings": {"read": read}}));
    }
    let ran = site.run(0);
    assert_eq!(ran.integration("127")["status"], "healthy");
    assert_has(
        text(&ran.integration("100000")["degradationSummary"]),
        &["not one that this service is known to give"],
    );
}

#[test]
fn a_services_own_replies_are_given_the_meanings_that_the_settings_say() {
    let server = Server::start(|request| match request.path.as_str() {
        "/dead" => Reply::json(400, json!({"error": {"reason": "KEY_INVALID"}})),
        "/other" => Reply::json(400, json!({"error": {"reason": "OTHER"}})),
        _ => Reply::text(200, "read-only mode"),
    });
    let findings = json!([
        {"status": [400.0, "422"], "json": {"error.reason": "KEY_INVALID"}, "means": "Key-Rejected"},
        {"contains": "read-only", "means": "degraded", "say": "It takes no orders.", "remedy": "Wait."},
    ]);
    for (path, findings, said) in [
        ("/dead", &findings, ["broken", "The key was rejected"]),
        ("/other", &findings, ["broken", "unexpected status 400"]),
        ("/", &findings, ["degraded", "It takes no orders."]),
        (
            "/",
            &json!([{"means": "key_rejected"}]),
            ["unknown", "in finding 1, status, contains or json"],
        ),
        ("/", &json!([{"status": 200, "means": "broken"}]), ["unknown", "say must give"]),
    ] {
        let mut site = Site::new();
        site.list(json!({"id": "http", "base_url": server.url(), "settings": {"validity": {"path": path}, "findings": findings}}));
        let health = site.run(0).integration("http");
        assert_has(&format!("{} {}", health["status"], health["degradationSummary"]), &said);
    }
}

#[test]
fn a_balance_in_a_reply_is_reported_warned_of_and_then_spent() {
    let server = Server::start(|_| {
        Reply::json(200, json!({"plan": {"left": "4", "used": 50, "cap": 200, "none": null}}))
    });
    for (balance, said) in [
        (json!({"used": "plan.used", "limit": "/plan/cap"}), ["healthy", r#""remaining":150.0"#]),
        (
            json!({"remaining": "/plan/left", "limit": "50", "unit": "emails"}),
            ["degraded", "4 of 50 emails are left"],
        ),
        (json!({"used": "/plan/used", "limit": 50}), ["broken", "with nothing left"]),
        (json!({"used": "/plan/used", "limit": "/plan/none"}), ["healthy", "pass"]),
        (json!({"remaining": "/plan/lft", "limit": 50}), ["unknown", "no number at /plan/lft"]),
        (json!({"remaining": "/plan/left"}), ["unknown", "balance needs a limit"]),
    ] {
        let mut site = Site::new();
        let settings = json!({"read": {"balance": balance}});
        site.list(json!({"id": "http", "base_url": server.url(), "settings": settings}));
        let health = site.run(0).integration("http");
        assert_eq!(health["status"], said[0], "{health}");
        assert_has(&health.to_string(), &said);
    }
}
