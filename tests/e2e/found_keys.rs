//! Keys that are found and not listed: where they are sent, and that none is passed over in silence.

use serde_json::json;
use stand_ins::{KEY, Reply, Server, Vendor};

use crate::harness::*;

/// Whatever would go to a public address comes to this proxy, and goes no further.
fn sealed() -> (Site, Server) {
    let (mut site, proxy) = (Site::new(), Server::start(|_| Reply::text(502, "")));
    site.set(json!({}));
    site.variable("HTTPS_PROXY", proxy.url());
    (site, proxy)
}

#[test]
fn a_key_from_the_environment_goes_where_its_tools_would_send_it() {
    for (kind, variable, path) in [
        ("openai", "OPENAI_BASE_URL", "/v1"),
        ("openai", "OPENAI_API_BASE", "/v1"),
        ("github", "GITHUB_API_URL", "/api/v3"),
        ("slack", "SLACK_API_URL", "/api/"),
        ("dropbox", "DROPBOX_API_HOST", ""),
        ("launchdarkly", "LAUNCHDARKLY_API_HOST", ""),
    ] {
        let ((mut site, public), own) = (sealed(), Vendor::start(kind));
        site.variable(secret_of(kind), KEY);
        site.variable(variable, format!("{}{path}", own.url()));
        assert_eq!(site.run(0).integration(kind)["status"], "healthy", "{variable}");

        // From cron, with neither variable.
        site.host(&["init", "--yes"]).exits(0);
        site.environment.retain(|name, _| name != variable && name != secret_of(kind));
        assert_eq!(site.run(30).integration(kind)["status"], "healthy", "{variable}");
        assert_eq!(public.count(), 0);
    }
}

#[test]
fn a_key_whose_server_is_in_doubt_is_sent_nowhere() {
    let (mut site, public) = sealed();
    site.variable("GITHUB_TOKEN", KEY);
    site.variable("GH_HOST", "git.example.com");
    let github = site.run(0).integration("github");
    assert_eq!(github["status"], "unknown");
    assert_has(&github.to_string(), &["GH_HOST is set", "https://git.example.com/api/v3"]);

    site.list(json!({"id": "github"}));
    assert_has(
        &site.host(&["init", "--yes"]).stdout,
        &["not saved until its entry has a base_url"],
    );
    assert!(!site.path("secrets/GITHUB_TOKEN").exists());
    assert_eq!(public.count(), 0);

    site.variable("GH_HOST", "github.com");
    site.run(30);
    assert!(public.count() > 0);
}

#[test]
fn a_saved_key_that_the_list_leaves_out_is_pointed_out() {
    let (mut site, _github) = Site::watching("github");
    site.variable("NOTION_TOKEN", KEY);
    let said = ["a key for Notion, but it is not being watched", r#"{"id":"notion""#];
    assert_has(&site.host(&["init", "--yes"]).stdout, &said);
    site.environment.remove("NOTION_TOKEN");
    assert_has(&site.run(0).stderr, &said);
    assert_has(&site.host(&["validate"]).exits(0).stderr, &said);
    assert_eq!(site.host(&["run", "--quiet"]).stderr, "");

    site.list(json!({"id": "notion", "health_monitored": false}));
    assert_eq!(site.run(30).stderr, "");
}

#[test]
fn adopting_an_agent_says_that_it_has_no_add_command_and_no_admins() {
    let mut site = Site::new();
    site.program("reminder", "echo []");
    site.set(json!({"self_heal_routine": true}));
    site.write(ADMIN, r#"{"admin_slack_channel": "C1"}"#);
    let missing = ["the `add` and `remove` commands", "Give admin_slack_ids"];
    assert_has(&site.host(&["init"]).exits(0).stdout, &missing);
    assert_has(&site.host(&["validate"]).stderr, &missing);
}

#[test]
fn a_slack_key_that_no_alert_is_sent_with_is_pointed_out_beside_a_notifier() {
    let (mut site, _github) = Site::watching("github");
    let _hook = site.webhook();
    site.secret("SLACK_BOT_TOKEN", KEY);
    assert_has(&site.run(0).stderr, &["a key for Slack, but it is not being watched"]);
}
