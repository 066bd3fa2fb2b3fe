//! Every route and tool, with every kind of key.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::fleet_site::*;
use crate::harness::*;

#[derive(Clone, Copy, PartialEq, Debug)]
enum Needs {
    Reader,
    Writer,
    /// Healthchecks answers a reader with 401.
    HealthchecksWriter,
    Operator,
}
use Needs::*;

/// In an order in which each works. `{check}` is the routine `job`.
const ROUTES: [(&str, &str, Needs); 39] = [
    ("PUT /api/v1/routines/{id}", r#"{"schedule": "@daily"}"#, Writer),
    ("GET /", "", Reader),
    ("POST /act", "", Writer),
    ("GET /metrics", "", Reader),
    ("GET /badge.svg", "", Reader),
    ("GET /badge/{subject}.svg", "", Reader),
    ("GET /api/v1/badge-addresses", "", Reader),
    ("GET /api/v1/status", "", Reader),
    ("GET /api/v1/tenants", "", Reader),
    ("GET /api/v1/actions", "", Reader),
    ("GET /api/v1/history/{subject}", "", Reader),
    ("GET /api/v1/subjects/{subject}", "", Reader),
    ("GET /api/v1/subjects/{subject}/runs", "", Reader),
    ("POST /api/v1/subjects/{subject}/check", "", Writer),
    ("POST /api/v1/check", "", Writer),
    ("PUT /api/v1/silences/{subject}", r#"{"for": "1h"}"#, Writer),
    ("GET /api/v1/silences", "", Reader),
    ("DELETE /api/v1/silences/{subject}", "", Writer),
    ("DELETE /api/v1/silences", "", Writer),
    ("POST /api/v1/routines/{id}/pause", "", Writer),
    ("POST /api/v1/routines/{id}/resume", "", Writer),
    ("GET /api/{version}/checks/", "", Reader),
    ("POST /api/{version}/checks/", "", HealthchecksWriter),
    ("GET /api/{version}/checks/{check}", "", Reader),
    ("POST /api/{version}/checks/{check}", "", HealthchecksWriter),
    ("POST /api/{version}/checks/{check}/pause", "", HealthchecksWriter),
    ("POST /api/{version}/checks/{check}/resume", "", HealthchecksWriter),
    ("GET /api/{version}/checks/{check}/pings/", "", HealthchecksWriter),
    ("GET /api/{version}/checks/{check}/pings/{n}/body", "", HealthchecksWriter),
    ("GET /api/{version}/checks/{check}/flips/", "", Reader),
    ("GET /api/{version}/channels/", "", HealthchecksWriter),
    ("GET /api/{version}/badges/", "", Reader),
    ("POST /mcp", "", Reader),
    ("DELETE /api/{version}/checks/{check}", "", HealthchecksWriter),
    ("DELETE /api/v1/routines/{id}", "", Writer),
    ("DELETE /api/v1/subjects/{subject}", "", Writer),
    ("POST /api/v1/tenants", r#"{"name": "new"}"#, Operator),
    ("POST /api/v1/tenants/{name}/keys", "", Operator),
    ("DELETE /api/v1/tenants/{name}", "", Operator),
];

const TOOLS: [(&str, &str, Needs); 7] = [
    ("register_routine", r#"{"id": "job", "schedule": "@daily"}"#, Writer),
    ("status", "{}", Reader),
    ("explain", r#"{"subject": "job"}"#, Reader),
    ("runs", r#"{"routine": "job"}"#, Reader),
    ("check", r#"{"subject": "job"}"#, Writer),
    ("snooze", r#"{"subject": "job", "duration": "1h"}"#, Writer),
    ("report_run", r#"{"routine": "job", "outcome": "ok"}"#, Writer),
];

/// Each kind of key, as it stands to the tenant `a`. Those that may change it come last.
fn keys(site: &Site) -> [(&'static str, String); 10] {
    let [a, b, operator] = [Some("a"), Some("b"), None].map(|name| site.keys_of(name));
    [
        ("nobody", &json!("")),
        ("nobody", &json!("0".repeat(32))),
        ("nobody", &a["pingKey"]),
        ("nobody", &b["pingKey"]),
        ("another", &b["accessKey"]),
        ("another reader", &b["readKey"]),
        ("reader", &a["readKey"]),
        ("reader", &operator["readKey"]),
        ("owner", &a["accessKey"]),
        ("operator", &operator["adminKey"]),
    ]
    .map(|(who, key)| (who, text(key).into()))
}

/// `None` if it is allowed.
fn refusal(who: &str, needs: Needs) -> Option<u16> {
    match (who, needs) {
        ("nobody", _) => Some(401),
        ("another" | "another reader", _) => Some(404),
        ("reader", HealthchecksWriter) => Some(401),
        ("reader", Writer | Operator) | ("owner", Operator) => Some(403),
        _ => None,
    }
}

fn two_tenants() -> Site {
    let site = fleet(&[], "min_check_interval_seconds = 1");
    ["a", "b"].into_iter().for_each(|name| site.tenant(name, json!([])));
    site
}

#[test]
fn each_route_takes_only_the_keys_that_it_should() {
    let site = two_tenants();
    let (serving, keys) = (site.serve(&FLEET), keys(&site));
    let owner = &keys[8].1;
    for (route, body, needs) in ROUTES {
        let mut allowed = 0;
        for (who, key) in &keys {
            // Each change is made by both keys that may, so what the first undid is done again.
            if refusal(who, needs).is_none() && (needs != Reader || allowed == 0) {
                serving
                    .call(owner, "PUT /api/v1/routines/job", json!({"schedule": "@daily"}))
                    .is(200);
                serving.call(owner, "PUT /api/v1/silences/job", json!({"for": "1h"})).is(200);
                let pause = if route.ends_with("resume") { "pause" } else { "resume" };
                serving.ask(owner, &format!("POST /api/v1/routines/job/{pause}")).is(200);
            }
            let uuid = match route.contains("{check}") {
                true => text(&site.keys_of(Some("a"))["uuids"]["job"]).to_owned(),
                false => String::new(),
            };
            if route.ends_with("body") && allowed == 0 {
                serving.request(&format!("POST /ping/{uuid}"), "", "said").is(200);
            }
            let values = [
                ("{id}", "job"),
                ("{subject}", "routine:job"),
                ("{version}", "v3"),
                ("{check}", &uuid),
                ("{n}", "1"),
                ("{name}", "new"),
            ];
            let line = values
                .iter()
                .fold(route.to_owned(), |line, (name, value)| line.replace(name, value))
                + "?tenant=a";
            let answer = match route {
                "POST /mcp" => serving.tool(key, "/mcp?tenant=a", "status", json!({})),
                "POST /act" => serving.request(
                    &line,
                    &format!("X-Api-Key: {key}\r\n"),
                    "do=unsilence&subject=job",
                ),
                _ => serving.call(key, &line, serde_json::from_str(body).unwrap_or_default()),
            };
            match refusal(who, needs) {
                Some(status) => {
                    assert_eq!(answer.status, status, "{route} for {who}: {}", answer.body)
                }
                None => assert!(answer.status < 400, "{route} for {who}: {answer:?}"),
            }
            allowed += usize::from(answer.status < 400);
        }
    }

    let described = serving.get("/api/v1/openapi.json").is(200);
    for (path, methods) in described["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let route = format!("{} {path}", method.to_uppercase());
            let needs_no_key = operation.get("security").is_some();
            assert!(
                needs_no_key || ROUTES.iter().any(|(tried, ..)| *tried == route),
                "{route} is not tried"
            );
        }
    }
}

#[test]
fn each_tool_takes_only_the_keys_that_it_should() {
    let site = two_tenants();
    let (serving, keys) = (site.serve(&FLEET), keys(&site));
    for (tool, arguments, needs) in TOOLS {
        for (who, key) in &keys {
            let answer =
                serving.tool(key, "/mcp?tenant=a", tool, serde_json::from_str(arguments).unwrap());
            match refusal(who, needs) {
                Some(403) => assert_has(
                    &answer.is(200)["result"].to_string(),
                    &["may only read", r#""isError":true"#],
                ),
                Some(status) => assert_eq!(answer.status, status, "{tool} for {who}"),
                None => assert_eq!(answer.is(200)["result"]["isError"], false, "{tool} for {who}"),
            }
        }
    }
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    let listed = serving.call(&keys[8].1, "POST /mcp", list).is(200);
    let names =
        listed["result"]["tools"].as_array().unwrap().iter().map(|tool| text(&tool["name"]));
    assert_eq!(BTreeSet::from_iter(names), TOOLS.map(|(name, ..)| name).into());

    // With no tenant named, another's key reaches its own, which has none of this.
    let (another, uuid) = (&keys[4].1, site.keys_of(Some("a"))["uuids"]["job"].take());
    assert_eq!(
        serving.tool(another, "/mcp", "explain", json!({"subject": "job"})).is(200)["result"]["isError"],
        true
    );
    serving.ask(another, "DELETE /api/v1/routines/job").is(404);
    serving.ask(another, &format!("DELETE /api/v3/checks/{}", text(&uuid))).is(403);
    serving.ask(another, "POST /api/v1/tenants/a/keys").is(403);
}

#[test]
fn a_root_with_no_chosen_key_is_read_by_anyone_here_and_changed_only_with_the_issued_one() {
    let (site, _github) = Site::watching("github");
    let serving = site.serve(&[]);
    serving.after_a_cycle("");
    let [access, read, ping] = ["accessKey", "readKey", "pingKey"].map(|name| site.issued(name));
    let clear = |key: &str| serving.ask(key, "DELETE /api/v1/silences").status;
    assert_eq!(["", &ping, &read, &access].map(clear), [401, 401, 403, 200]);
    assert_eq!(serving.tool("", "/mcp", "status", json!({})).is(200)["result"]["isError"], false);
    assert_eq!(serving.tool("", "/mcp", "check", json!({})).is(200)["result"]["isError"], true);
    serving.call(&access, "POST /api/v1/tenants", json!({"name": "a"})).is(403);

    site.secret("ADMIN_KEY", "chosen");
    wait_until("the chosen key has taken over", || clear("chosen") == 200);
    assert_eq!([&access, &read].map(|key| serving.get_with(key, "/").status), [401; 2]);
}

#[test]
fn another_site_cannot_use_a_password_that_the_browser_knows() {
    let (site, _github) = Site::watching("github");
    site.secret("ADMIN_KEY", "k");
    let serving = site.serve(&[]);
    serving.after_a_cycle("k");
    let post = |path: &str, from: &str| {
        let headers = format!("Authorization: Basic Oms=\r\n{from}\r\n");
        serving
            .request(&format!("POST {path}"), &headers, "do=silence&subject=github&for=1h")
            .status
    };
    for from in [
        "Sec-Fetch-Site: cross-site",
        "Sec-Fetch-Site: same-site",
        "Origin: http://localhost:1",
        "Origin: null",
    ] {
        assert_eq!(
            ["/act", "/api/v1/check", "/api/v3/checks/", "/mcp"].map(|path| post(path, from)),
            [403; 4],
            "{from}"
        );
    }
    assert_eq!(serving.get_with("k", "/api/v1/actions").is(200), Value::Array(Vec::new()));
    assert_eq!(post("/act", &format!("Origin: http://{}", serving.address)), 303);
}
