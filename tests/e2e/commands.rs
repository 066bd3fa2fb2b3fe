//! The commands, their flags and their exit statuses.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use stand_ins::{KEY, Mood, Reply, Server};

use crate::harness::*;

/// Catches requests for the vendors' real origins, so that none leaves this machine.
fn behind_a_closed_proxy(site: &mut Site) -> Server {
    let proxy = Server::start(|_| Reply::text(403, ""));
    site.variable("HTTPS_PROXY", proxy.url());
    proxy
}

#[test]
fn the_summary_is_aligned_and_coloured_only_on_request() {
    let (mut site, _github) = Site::watching("github");
    let notion = site.watch("notion", json!({"name": "日本語"}));
    site.list(json!({"id": "launchdarkly", "health_monitored": false}));
    let _slack = site.slack();
    notion.set(Mood::Empty);
    let summary = "\
Health check — 2026-05-04T00:00:00Z

Integrations (1/2 healthy):
  GitHub:        healthy
  LaunchDarkly:  paused
  日本語:        degraded (The key works, but no pages have been shared with it)

Alerts sent: 1
Next run: 2026-05-04T00:30:00Z
";
    assert_eq!(site.host(&["run", "--now", &at(0)]).exits(0).stdout, summary);
    site.variable("CLICOLOR_FORCE", "1");
    assert_has(&site.host(&["status"]).stdout, &["\x1b[32mhealthy\x1b[0m"]);
    site.variable("NO_COLOR", "1");
    assert!(!site.host(&["status"]).stdout.contains('\x1b'));
}

#[test]
fn fail_on_exits_3_at_its_status_or_worse() {
    let (site, github) = Site::watching("github");
    for (mood, codes) in
        [(Mood::Healthy, [0, 0]), (Mood::MissingPermission, [3, 0]), (Mood::DeadKey, [3, 3])]
    {
        github.set(mood);
        let code = |level| site.host(&["run", "--fail-on", level]).code.unwrap();
        assert_eq!(["degraded", "broken"].map(code), codes, "{mood:?}");
    }
    site.host(&["run", "--fail-on", "sad"]).exits(2);
    site.host(&["run", "--now", "tomorrow"]).exits(2);
}

#[test]
fn a_dry_run_writes_and_sends_nothing() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    site.run(0);
    github.set(Mood::DeadKey);
    let before = site.files();
    assert_eq!(
        site.host(&["run", "--dry-run", "--json"]).exits(0).alerts(),
        ["first integration:github"]
    );
    assert!(site.files() == before && slack.requests().is_empty());
}

#[test]
fn status_and_explain_show_the_last_result_without_the_network() {
    let (mut site, github) = Site::watching("github");
    let _slack = site.slack();
    assert_has(&site.host(&["status"]).exits(0).stdout, &["Nothing has been checked yet"]);
    site.run(0);
    github.set(Mood::DeadKey);
    site.run(30);
    site.run(60);
    let requests = github.requests().len();
    assert_has(&site.host(&["status"]).exits(0).stdout, &["GitHub:  broken", "may not be running"]);
    let explained = site.host(&["explain", "GITHUB"]).exits(0).stdout;
    let reminder = format!(
        "No message was raised, because it has been alerted; a reminder is due at {}",
        at(DAY + 30)
    );
    assert_has(
        &explained,
        &["GET /user answered 401", "Replace the key", &reminder, &format!("{}  healthy", at(0))],
    );
    assert_has(&site.host(&["explain", "gitub"]).exits(2).stderr, &["the nearest is \"GitHub\""]);
    assert_eq!(github.requests().len(), requests);
}

#[test]
fn with_no_settings_the_keys_in_the_environment_are_checked_and_missed_when_gone() {
    let mut site = Site::new();
    let proxy = behind_a_closed_proxy(&mut site);
    site.environment.remove("HOST_ROOT");
    site.variable("XDG_DATA_HOME", site.path("../data"));
    assert_has(&site.host(&["run"]).exits(0).stdout, &["No keys were found", "LAUNCHDARKLY_TOKEN"]);

    site.variable("NOTION_TOKEN", KEY);
    assert_has(&site.host(&["run"]).exits(0).stdout, &["Notion:  unknown", "found by their keys"]);
    assert_eq!(proxy.requests()[0].header("host"), "api.notion.com:443");
    assert!(site.path("../data/probehost").join(HEALTH).exists());

    site.environment.remove("NOTION_TOKEN");
    assert_has(
        &site.host(&["run"]).exits(0).stdout,
        &["Notion:  broken", "can no longer be found"],
    );
    site.host(&["forget", "notion"]).exits(0);
    assert_eq!(site.run(0).json()["integrations"], json!({}));
}

#[test]
fn a_message_names_the_root_when_the_command_needs_it() {
    let (mut site, github) = Site::watching("github");
    github.set(Mood::DeadKey);
    let root = site.environment.remove("HOST_ROOT").unwrap();
    let ran = site.host(&["run", "--root", "root"]).exits(0);
    assert_has(&ran.stdout, &["host explain github --root /", root.rsplit("/.").next().unwrap()]);
}

#[test]
fn init_writes_a_root_that_its_cron_line_can_run() {
    let mut site = Site::new();
    site.variable("GITHUB_TOKEN", KEY);
    assert_has(&site.host(&["init"]).exits(0).stdout, &["GITHUB_TOKEN", "They were not saved"]);
    assert!(!site.path("secrets/GITHUB_TOKEN").exists());
    assert_eq!(
        site.read_json(LIST),
        json!({"discover": true, "integrations": [{"id": "github", "name": "GitHub"}]})
    );

    let output = site.host(&["init", "--yes"]).exits(0).stdout;
    assert_eq!(
        site.path("secrets/GITHUB_TOKEN").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    site.host(&["validate"]).exits(0);

    let github = stand_ins::Vendor::start("github");
    site.write(LIST, json!([{"id": "github", "base_url": github.url()}]).to_string());
    let command = output.lines().last().unwrap().strip_prefix("*/30 * * * * ").unwrap();
    site.environment
        .retain(|name, _| ["XDG_CACHE_HOME", "PATH", "HOST_SYSROOT"].contains(&&**name));
    let ran = Ran::from(site.command("/bin/sh").args(["-c", command]).output().unwrap()).exits(0);
    assert_eq!(
        (ran.stdout.as_str(), &site.read_json(HEALTH)["integrations"]["github"]["status"]),
        ("", &json!("healthy"))
    );
}

#[test]
fn init_adopts_a_root_without_overwriting_and_lists_the_keys_still_needed() {
    let (mut site, _github) = Site::watching("github");
    site.list(json!({"id": "linear"}));
    site.set(json!({"check_interval_minutes": 120}));
    site.write("brain/permissions/config.json", "{}");
    site.variable("GITHUB_TOKEN", "another-key");
    let before = site.files();
    let output = site.host(&["init", "--yes"]).exits(0).stdout;
    assert_has(&output, &["Keys still needed:\n  linear: Set LINEAR_TOKEN", "0 */2 * * * "]);
    assert_eq!(site.files(), before);
}
