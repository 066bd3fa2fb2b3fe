//! Secrets go to their vendor and nowhere else.

use serde_json::json;
use stand_ins::{ClosedPort, KEY, Reply, Server};

use crate::harness::*;

#[test]
fn a_key_is_in_no_log_state_file_or_message() {
    let (mut site, closed) = (Site::new(), ClosedPort::default());
    let echo = Server::start(|request| {
        let key = request.header("authorization");
        let body = json!({"login": key, "ok": false, "error": key, "code": key, "message": key});
        let status = if request.path == "/user" { 200 } else { 500 };
        Reply::json(status, body).header("x-oauth-scopes", key).byte_by_byte()
    });
    for (kind, url) in [
        ("github", echo.url()),
        ("slack", echo.url()),
        ("notion", echo.url()),
        ("linear", &closed.url()),
    ] {
        site.variable(secret_of(kind), KEY);
        site.list(json!({"id": kind, "base_url": url}));
    }
    site.alert_to(echo.url());

    let mut seen = String::new();
    for command in
        [&["run", "--verbose"][..], &["run"], &["status", "--json"], &["explain", "github"]]
    {
        let ran = site.host(command);
        seen += &(ran.stdout + &ran.stderr);
    }
    assert_has(&seen, &["signed in as Bearer ****", "Slack answered Bearer ****"]);
    site.remove("secrets/ALERT_KEY");
    seen.extend(site.files().values().map(|content| String::from_utf8_lossy(content)));
    seen.extend(echo.requests().into_iter().map(|request| request.body));
    assert!(!seen.contains(KEY));
}

#[test]
fn each_integration_gets_only_its_own_key_and_the_environment_comes_first() {
    let (mut site, first) = Site::watching("github");
    let second = site.watch("github", json!({"id": "ci", "secret": "CI_KEY"}));
    site.secret("CI_KEY", "from-the-file");
    site.variable("CI_KEY", format!(" ci-{KEY}\n"));
    site.run(0);
    assert_eq!(first.requests()[0].header("authorization"), format!("Bearer {KEY}"));
    assert_eq!(second.requests()[0].header("authorization"), format!("Bearer ci-{KEY}"));
}

#[test]
fn a_key_saved_by_windows_works_and_one_of_two_lines_is_reported() {
    let (site, _github) = Site::watching("github");
    site.write("secrets/GITHUB_TOKEN", format!("\u{feff}{KEY}\r\n"));
    assert_eq!(site.run(0).integration("github")["status"], "healthy");
    site.write("secrets/GITHUB_TOKEN", format!("{KEY}\nX-Other: 1"));
    assert_has(
        text(&site.run(0).integration("github")["degradationSummary"]),
        &["characters that no key has"],
    );
}

#[test]
fn a_key_or_a_path_in_place_of_a_secrets_name_is_refused_and_not_repeated() {
    for wrong in ["ghp_16C7e42F292c6912E7710c838347Ae178B4a", "../brain/admin/config.json"] {
        let mut site = Site::new();
        let github = site.watch("github", json!({"secret": wrong}));
        let ran = site.run(0);
        assert_eq!(ran.integration("github")["status"], "unknown");
        assert!(!ran.stdout.contains(wrong) && github.requests().is_empty());
    }
}

#[test]
fn a_key_pasted_into_any_other_field_is_not_repeated() {
    let (mut site, key) = (Site::new(), "ghp_16C7e42F292c6912E7710c838347Ae178B4a");
    site.list(json!(key));
    for (id, extra) in [
        ("a", json!({"oauth": key})),
        ("b", json!({"health_monitored": key})),
        (
            "c",
            json!({"settings": {"repo": format!("https://{key}@github.com/acme/site/tree/main")}}),
        ),
    ] {
        site.watch("github", merged(json!({"id": id}), extra));
    }
    let output = site.run(0).stdout;
    assert_eq!(
        (output.matches("\"status\": \"unknown\",\n      \"degr").count(), output.contains(key)),
        (4, false)
    );
}
