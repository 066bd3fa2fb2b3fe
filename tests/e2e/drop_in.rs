//! Adding, approving, replacing, trying and removing components.

use std::path::Path;

use serde_json::json;
use stand_ins::{KEY, Reply, Server};

use crate::harness::*;
use crate::routine_site::*;

const AIRTABLE: &[u8] = include_bytes!("../components/built/airtable.wasm");

fn with_rogue_listed() -> (Site, Server) {
    let (mut site, server) = (Site::new(), Server::start(|_| Reply::text(200, "ok")));
    site.secret("ROGUE_KEY", KEY);
    site.list(json!({"id": "rogue", "base_url": server.url()}));
    (site, server)
}

fn summary(site: &Site, id: &str) -> String {
    let health = site.run(0).integration(id);
    format!(
        "{} {}",
        text(&health["status"]),
        health["degradationSummary"].as_str().unwrap_or_default()
    )
}

#[test]
fn only_a_probe_that_is_needed_is_compiled_and_only_once() {
    let (mut site, _github) = Site::watching("github");
    site.variable("XDG_CACHE_HOME", site.path("../cache"));
    assert_eq!(site.run(0).integration("github")["status"], "healthy");
    assert_eq!(files_under(&site.path("../cache")).len(), 1);

    site.write("probes/airtable.wasm", AIRTABLE);
    let compiled_after_a_run = || {
        site.run(0);
        let files = files_under(&site.path("../cache"));
        Vec::from_iter(files.iter().map(|file| file.metadata().unwrap().modified().unwrap()))
    };
    let first = compiled_after_a_run();
    assert_eq!((first.len(), compiled_after_a_run()), (2, first));
}

#[test]
fn a_dropped_in_probe_gets_nothing_until_it_is_approved() {
    let (site, server) = with_rogue_listed();
    site.write("probes/anything.wasm", rogue("rogue modest"));
    assert_eq!(summary(&site, "rogue"), "unknown Its probe is waiting to be approved.");
    assert_has(
        &site.host(&["probes", "list"]).stdout,
        &["github          built in", "anything.wasm (version modest) is waiting"],
    );
    assert!(server.requests().is_empty());

    let shown = site.host(&["probes", "approve", "rogue"]).exits(0).stdout;
    assert_has(
        &shown,
        &[
            "GET /v1/open/**?page\n",
            r#"POST /graphql with only the body {"query":"{ viewer }"}"#,
            "ROGUE_KEY",
        ],
    );
    assert_eq!(summary(&site, "rogue"), "healthy ");

    site.host(&["probes", "remove", "rogue"]).exits(0);
    assert_has(&summary(&site, "rogue"), &["no probe"]);
    assert_eq!(site.run(3 * HOUR).alerts(), ["notice integration:rogue"]);
    site.write("probes/anything.wasm", rogue("rogue modest"));
    assert_has(&summary(&site, "rogue"), &["waiting"]);
}

#[test]
fn a_later_version_keeps_its_approval_only_if_it_asks_for_no_more() {
    let (site, server) = with_rogue_listed();
    site.secret("GITHUB_TOKEN", "not-for-the-rogue");
    site.add_component(&rogue("rogue modest"));
    site.write("probes/rogue.wasm", rogue("rogue humble"));
    assert_eq!(summary(&site, "rogue"), "healthy ");
    for version in ["rogue greedy", "rogue thieving"] {
        site.write("probes/rogue.wasm", rogue(version));
        assert_has(&summary(&site, "rogue"), &["unknown", "asks for more than was approved"]);
        assert_has(&site.host(&["probes", "list"]).stdout, &["asks for more"]);
    }
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn another_place_for_the_key_or_its_renewal_needs_approving_again() {
    let (mut site, server) = with_rogue_listed();
    let entry = |id, settings| json!({"id": id, "type": "rogue", "base_url": server.url(), "settings": settings});
    site.list(entry("approved", json!({"renew-at": "https://login.example.com"})));
    site.add_component(&rogue("rogue modest"));
    site.list(entry("renewal", json!({"renew-at": "https://other.example.com"})));
    site.list(entry("path", json!({"key-after": "/bot"})));
    assert_eq!(summary(&site, "approved"), "healthy ");
    for id in ["renewal", "path"] {
        assert_has(&summary(&site, id), &["asks for more"]);
    }
}

#[test]
fn settings_cannot_widen_an_approved_grant() {
    let (mut site, server) = with_rogue_listed();
    site.add_component(&rogue("rogue modest"));
    site.list(json!({"id": "wider", "type": "rogue", "base_url": server.url(), "settings": {"declare": "X-More"}}));
    assert_has(&summary(&site, "wider"), &["asks for more"]);
    assert_has(
        &site.host(&["probes", "approve", "rogue"]).stdout,
        &["With the settings of wider", "x-more"],
    );
    assert_eq!(summary(&site, "wider"), "healthy ");
}

#[test]
fn every_version_that_replaces_a_built_in_waits() {
    let (site, github) = Site::watching("github");
    site.secret("ROGUE_KEY", KEY);
    site.write("probes/x.wasm", rogue("github modest"));
    assert_has(&summary(&site, "github"), &["unknown", "replaces a built-in"]);
    assert!(github.requests().is_empty());
    assert_has(
        &site.host(&["probes", "approve", "x.wasm"]).exits(0).stdout,
        &["It replaces the built-in one"],
    );
    assert_eq!(site.run(0).integration("github")["probeVersion"], "modest");
    site.write("probes/x.wasm", rogue("github humble"));
    assert_has(&summary(&site, "github"), &["replaces a built-in"]);
    site.host(&["probes", "remove", "github"]).exits(0);
    assert_eq!(summary(&site, "github"), "healthy ");
}

#[test]
fn add_asks_first_and_inspect_changes_nothing() {
    let site = Site::new();
    site.write("../airtable.wasm", AIRTABLE);
    let before = site.files();
    assert_has(
        &site.host(&["probes", "inspect", "airtable.wasm"]).exits(0).stdout,
        &["https://api.airtable.com", "AIRTABLE_TOKEN"],
    );
    assert_has(&site.host(&["probes", "add", "airtable.wasm"]).exits(2).stderr, &["--yes"]);
    assert_eq!(site.files(), before);
}

#[test]
fn an_approved_probe_is_found_by_its_key_with_no_list() {
    let site = Site::new();
    site.secret("ROGUE_KEY", KEY);
    site.write("probes/rogue.wasm", rogue("rogue modest"));
    assert_eq!(site.run(0).json()["integrations"], json!({}));
    site.host(&["probes", "approve", "rogue"]).exits(0);
    assert_has(&summary(&site, "rogue"), &["does not say where the service is"]);
}

#[test]
fn a_dropped_in_routine_check_adds_findings_once_approved() {
    let site = Site::new();
    site.routines(&[routine("r1", json!({}))]);
    site.record("r1", json!({"output_path": "out.txt"}));
    site.write("out.txt", "0123456789");
    site.write("probes/size.wasm", include_bytes!("../components/built/output-size.wasm"));
    site.run(0);
    site.write("out.txt", "012");
    assert_has(
        &site.run(0).says("r1", "healthy", "").stderr,
        &["size.wasm is waiting to be approved"],
    );
    assert_has(
        &site.host(&["probes", "test", "root/probes/size.wasm"]).exits(0).stdout,
        &["Job r1: degraded"],
    );
    site.host(&["probes", "approve", "output-size"]).exits(0);
    site.run(0).says("r1", "degraded", "shrank from 10 to 3 bytes");
    site.write("probes/size.wasm", "");
    assert_eq!(site.try_run(0).exits(1).alerts(), ["notice monitor:check:output-size"]);
    site.host(&["probes", "remove", "size"]).exits(0);
    site.run(0).says("r1", "healthy", "");
}

#[test]
fn a_routine_check_that_faults_changes_no_status_and_raises_one_notice() {
    let site = Site::new();
    site.add_component(include_bytes!("../components/built/rogue-check.wasm"));
    site.healthy_routines(&[routine("r1", json!({}))]);
    site.run(0).says("r1", "degraded", "seen at");
    site.healthy_routines(&[routine("r1", json!({})), routine("r2", json!({"name": "Trap"}))]);
    let ran = site.try_run(10).exits(1);
    assert_eq!(
        ran.says("r1", "degraded", "seen at").alerts(),
        ["notice monitor:check:rogue-check"]
    );
    // The standard rules go on.
    assert_eq!(site.try_run(3 * HOUR).exits(1).says("r2", "degraded", "was due").alerts().len(), 2);
}

#[test]
fn test_shows_each_request_and_the_layers_from_canned_replies() {
    let site = Site::new();
    site.write("../airtable.wasm", AIRTABLE);
    let replies = json!([
        {"request": "GET /v0/meta/whoami", "body": {"id": "usr1"}},
        {"request": "GET /v0/meta/bases", "status": "403", "body": {"error": "no"}},
    ]);
    site.write("../replies.json", replies.to_string());
    let shown = site
        .host(&["probes", "test", "airtable.wasm", "--replies", "replies.json"])
        .exits(1)
        .stdout;
    assert_has(
        &shown,
        &[
            "allowed  GET /v0/meta/whoami: answered 200",
            "Airtable: degraded",
            "3 Scope adequate        warn",
        ],
    );
}

#[test]
fn test_sends_a_real_secret_only_when_one_is_named() {
    let (site, server) = with_rogue_listed();
    let test = |more: &[&str]| {
        site.host(&[&["probes", "test", "rogue.wasm", "--base-url", server.url()], more].concat())
    };
    site.write("../rogue.wasm", rogue("rogue modest"));
    test(&[]).exits(0);
    test(&["--secret", "ROGUE_KEY"]).exits(0);
    let sent: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.header("authorization").contains(KEY))
        .collect();
    assert_eq!(sent, [false, true]);
    let denied =
        test(&["--settings", r#"{"do": "request", "method": "DELETE", "path": "/v1/a"}"#]).exits(1);
    assert_has(&denied.stdout, &["DENIED   DELETE /v1/a: it is not in the probe's grant"]);
}

#[test]
fn new_writes_a_project_with_the_whole_sdk_and_overwrites_nothing() {
    let (site, top) = (Site::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    site.host(&["probes", "new", "my-api"]).exits(0);
    assert_has(&site.read("../my-api/src/lib.rs"), &["\"my-api\"", "MY_API_TOKEN"]);
    for source in [files_under(&top.join("sdk/src")), files_under(&top.join("sdk/wit"))].concat() {
        let copy = site.path("../my-api").join(source.strip_prefix(top).unwrap());
        assert_eq!(std::fs::read(copy).ok(), std::fs::read(&source).ok(), "{source:?}");
    }
    site.host(&["probes", "new", "my-api"]).exits(2);
    site.host(&["probes", "new", "My API"]).exits(2);
}
