//! A key that goes in the path is seen by its vendor alone.

use serde_json::{Value, json};
use stand_ins::{ClosedPort, Reply, Server};

use crate::harness::*;

const SECRET: &str = "4f9a27c1:Hidden/in+path";
const AS_SENT: &str = "/api/v6/4f9a27c1:Hidden%2Fin%2Bpath";

/// Checks a service with the `http` probe, and that no trace of the key is left anywhere.
fn checked(url: &str, settings: Value) -> Value {
    let mut site = Site::new();
    site.variable("RATES_KEY", SECRET);
    site.set(json!({"system": {"min_free_percent": 0}}));
    let settings = merged(json!({"auth": {"path": "/v6/"}, "read": {"path": "/latest"}}), settings);
    site.list(json!({"id": "http", "base_url": format!("{url}/api"), "secret": "RATES_KEY", "settings": settings}));
    let ran = site.host(&["run", "--json", "--verbose"]).exits(0);
    let files =
        site.files().into_values().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    for text in files.chain([ran.stdout.clone(), ran.stderr.clone()]) {
        assert!(!text.contains("Hidden"), "{text}");
    }
    ran.integration("http")
}

#[test]
fn it_is_sent_in_front_of_the_path_and_follows_a_redirect_only_under_itself() {
    let server = Server::start(|request| match request.path.strip_prefix(AS_SENT) {
        Some("/latest") => Reply::text(307, "").header("location", format!("{AS_SENT}/latest/")),
        Some("/latest/") => Reply::json(200, json!({"asked": request.path})),
        Some("/out") => Reply::text(302, "").header("location", "/api/latest"),
        _ => Reply::text(302, "").header("location", format!("{AS_SENT}/ungranted{AS_SENT}")),
    });
    assert_eq!(checked(server.url(), json!({}))["status"], "healthy");
    let echoed =
        checked(server.url(), json!({"read": {"path": "/latest", "json": {"/asked": "other"}}}));
    assert_has(&echoed.to_string(), &["broken", "/api/v6/***"]);
    for path in ["/out", "/round"] {
        server.drain();
        assert_has(
            &checked(server.url(), json!({"read": {"path": path}})).to_string(),
            &["unknown", "redirects"],
        );
        assert_eq!(server.count(), 1);
    }
}

#[test]
fn no_failure_names_it_and_no_setting_puts_it_elsewhere() {
    let closed = ClosedPort::default();
    assert_eq!(checked(&closed.url(), json!({}))["status"], "unknown");
    let server = Server::start(|_| Reply::text(200, ""));
    for (settings, said) in [
        (json!({"read": {"path": "/v6/${RATES_KEY}/latest"}}), "cannot hold ${NAME}"),
        (json!({"auth": {"path": "/../"}}), "no probe may have"),
        (json!({"auth": {"path": "/a?b="}}), "no probe may have"),
        (json!({"auth": {"path": "@other/"}}), "no probe may have"),
    ] {
        assert_has(text(&checked(server.url(), settings)["degradationSummary"]), &[said]);
    }
    assert_eq!(server.count(), 0);
}
