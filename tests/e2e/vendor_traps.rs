//! Replies that vendors give, and that are easy to misread.

use serde_json::{Value, json};
use stand_ins::{KEY, Postgres, Reply, Server, Vendor};

use crate::harness::*;

/// The status and the summary of a vendor that gives these answers, each where its needle is met.
fn verdict(kind: &'static str, settings: Value, answers: Vec<(&str, Reply)>) -> String {
    let mut site = Site::new();
    let vendor = site.watch(kind, json!({"settings": settings}));
    answers.into_iter().for_each(|(needle, reply)| vendor.answer(needle, reply));
    let health = site.run(0).integration(kind);
    format!(
        "{}: {}",
        text(&health["status"]),
        health["degradationSummary"].as_str().unwrap_or_default()
    )
}

fn message(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({"message": message}))
}

#[test]
fn github_tells_a_suspension_and_single_sign_on_from_a_missing_permission() {
    for said in ["Sorry. Your account was suspended.", "This installation has been suspended"] {
        assert_has(
            &verdict("github", json!({}), vec![("/user", message(403, said))]),
            &["broken", "suspended"],
        );
    }
    let hidden =
        Reply::json(200, json!([])).header("x-github-sso", "partial-results; organizations=1");
    assert_has(
        &verdict("github", json!({}), vec![("/user/repos", hidden)]),
        &["degraded", "single sign-on"],
    );
}

#[test]
fn a_repository_that_nobody_named_lowers_nothing() {
    let repos = |names: &[&str]| {
        let all = names.iter().map(|name| json!({"full_name": name, "private": true}));
        ("/user/repos", Reply::json(200, all.collect()))
    };
    let lacking = ("/commits", message(403, "Resource not accessible by personal access token"));
    assert_has(&verdict("github", json!({}), vec![repos(&["a/b", "a/c"]), lacking]), &["degraded"]);
    for refusal in [
        message(451, "Repository access blocked"),
        message(403, "The organization has an IP allow list enabled"),
    ] {
        let (site, github) = Site::watching("github");
        let (needle, listing) = repos(&["acme/closed", "acme/site"]);
        github.answer(needle, listing);
        github.answer("/closed/", refusal.clone());
        assert_eq!(site.run(0).layers("github"), "healthy: pass pass pass pass pass");

        let answers = || vec![repos(&["acme/closed"]), ("/closed/", refusal.clone())];
        assert_eq!(verdict("github", json!({}), answers()), "healthy: ");
        assert!(
            !verdict("github", json!({"repo": "acme/closed"}), answers()).starts_with("healthy")
        );
    }
}

#[test]
fn slack_takes_a_workspace_for_an_organisations_key_and_needs_no_list_for_a_channels_id() {
    let (site, _slack) = Site::watching("slack");
    site.secret("SLACK_BOT_TOKEN", &format!("org-{KEY}"));
    assert_eq!(site.run(0).layers("slack"), "healthy: pass pass pass pass pass");

    let private_only =
        Reply::json(200, json!({"ok": true})).header("x-oauth-scopes", "groups:history");
    let no_list = Reply::json(200, json!({"ok": false, "error": "missing_scope"}));
    let answers = vec![("auth.test", private_only), ("conversations.list", no_list)];
    assert_eq!(verdict("slack", json!({"channel": "C2"}), answers), "healthy: ");
}

#[test]
fn a_disabled_app_and_a_wrong_organisation_are_named() {
    let disabled = Reply::text(
        400,
        "Error in call to API function \"users/get_current_account\": This app is currently disabled.",
    );
    assert_has(&verdict("dropbox", json!({}), vec![("/2/", disabled)]), &["broken", "disabled"]);
    let mismatch = Reply::json(401, json!({"error": {"code": "mismatched_organization"}}));
    assert_has(
        &verdict("openai", json!({"organization": "org-1"}), vec![("/v1/", mismatch)]),
        &["broken", "settings.organization"],
    );
}

#[test]
fn only_a_success_is_a_read_of_motion() {
    for (status, expected) in [("waiting", "unknown"), ("error", "degraded")] {
        let content = json!({"contractVersion": "v1", "status": status, "pollAfterMs": 500});
        let reply = Reply::json(200, json!({"result": {"structuredContent": content}}));
        assert!(verdict("motion", json!({}), vec![("insightType", reply)]).starts_with(expected));
    }
}

#[test]
fn motion_is_renewed_from_a_refresh_token_alone() {
    let (site, motion) = Site::watching("motion");
    site.remove("secrets/MOTION_TOKEN");
    site.secret("MOTION_REFRESH_TOKEN", "refresh-0");
    motion.answer("/api/auth/oauth2/token", Reply::json(200, json!({"access_token": KEY})));
    assert_eq!(site.run(0).integration("motion")["status"], "healthy");
    assert_eq!(motion.requests()[0].field("resource"), "https://projects.motionapp.com/mcp");
}

fn renewed_at(kind: &'static str, route: &Server) -> (Site, Vendor) {
    let mut site = Site::new();
    let oauth = json!({"token_url": route.url(), "refresh_token": "REFRESH", "client_id": "ID", "client_secret": "CLIENT"});
    let vendor = site.watch(kind, json!({"oauth": oauth}));
    for (name, value) in [("REFRESH", "refresh-0"), ("ID", "the-id"), ("CLIENT", "the-secret")] {
        site.secret(name, value);
    }
    (site, vendor)
}

/// Answers with a form, in which the successor is the token that it was given and a 1.
fn rotating_route() -> Server {
    Server::start(|request| {
        Reply::text(
            200,
            format!("access_token={KEY}&refresh_token={}1", request.field("refresh_token")),
        )
    })
}

#[test]
fn a_successor_is_kept_from_an_answer_that_is_a_form() {
    let route = rotating_route();
    let (site, _github) = renewed_at("github", &route);
    site.run(0);
    assert_eq!(site.run(30).integration("github")["status"], "healthy");
    let second = &route.requests()[1];
    assert_eq!(
        (second.header("accept"), &*second.field("refresh_token")),
        ("application/json", "refresh-01")
    );
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn a_successor_that_the_database_refuses_is_used_once_it_can_be_saved() {
    let (route, database) = (rotating_route(), Postgres::start());
    let (mut site, _github) = renewed_at("github", &route);
    site.variable("HOST_DATABASE_URL", database.url());
    site.set(json!({"check_interval_minutes": 0.03}));
    site.run(0);

    database.sql("ALTER TABLE probehost.documents ADD CONSTRAINT no CHECK (body <> 'refresh-011')");
    let serving = site.serve(&[]);
    let is = |wanted| move |status: &Value| status["integrations"]["github"]["status"] == wanted;
    serving.status_when("", "the successor is refused", is("unknown"));
    database.sql("ALTER TABLE probehost.documents DROP CONSTRAINT no");
    serving.status_when("", "the key is renewed again", is("healthy"));
    let spent = route.requests().into_iter().map(|request| request.field("refresh_token"));
    assert_eq!(Vec::from_iter(spent.take(3)), ["refresh-0", "refresh-01", "refresh-011"]);
}

#[test]
fn a_single_use_token_is_never_sent_again_after_an_unknown_outcome() {
    let route = Server::start(|_| Reply::text(502, ""));
    let (mut site, github) = renewed_at("github", &route);
    let oauth = json!({"token_url": route.url(), "refresh_token": "REFRESH"});
    site.list(json!({"id": "twin", "type": "github", "base_url": github.url(), "oauth": oauth}));
    site.run(0);
    assert_eq!(site.run(30).integration("github")["status"], "unknown");
    assert_has(&site.host(&["explain", "github"]).stdout, &["replace REFRESH"]);
    assert_eq!(route.count(), 1);

    site.secret("REFRESH", "refresh-anew");
    site.run(60);
    assert_eq!(route.count(), 2);
}

#[test]
fn a_token_that_was_not_handled_or_is_reusable_is_sent_again() {
    let statuses = std::sync::Mutex::new(vec![200, 502, 200, 503]);
    let route = Server::start(move |_| match statuses.lock().unwrap().pop().unwrap() {
        200 => Reply::json(200, json!({"access_token": KEY})),
        status => Reply::text(status, ""),
    });
    let (site, _github) = renewed_at("github", &route);
    let seen =
        [0, 30, 60, 90].map(|minutes| site.run(minutes).integration("github")["status"].take());
    assert_eq!(seen, ["degraded", "healthy", "degraded", "healthy"]);
}

#[test]
fn a_dead_refresh_token_is_broken_under_any_status() {
    for code in ["invalid_refresh_token", "bad_refresh_token"] {
        let route = Server::start(move |_| Reply::json(200, json!({"ok": false, "error": code})));
        assert_eq!(renewed_at("slack", &route).0.run(0).integration("slack")["status"], "broken");
    }
}

#[test]
fn a_route_that_wants_basic_and_json_gets_them() {
    let route = Server::start(|request| match request.header("authorization") {
        "Basic dGhlLWlkOnRoZS1zZWNyZXQ="
            if request.header("content-type") == "application/json" =>
        {
            Reply::json(200, json!({"access_token": KEY}))
        }
        "" => Reply::json(401, json!({"error": "invalid_client"})),
        _ => Reply::json(400, json!({"code": "invalid_json"})),
    });
    assert_eq!(renewed_at("notion", &route).0.run(0).integration("notion")["status"], "healthy");
    assert_eq!(route.requests().pop().unwrap().json()["refresh_token"], "refresh-0");
}

#[test]
fn a_short_lived_key_that_is_renewed_gets_no_warning_of_expiry() {
    let twelve_hours = || Reply::json(200, json!({"ok": true, "expires_in": 43_200}));
    let route = Server::start(|_| Reply::json(200, json!({"access_token": KEY})));
    let (site, slack) = renewed_at("slack", &route);
    slack.answer("auth.test", twelve_hours());
    assert_eq!(site.run(0).integration("slack")["status"], "healthy");

    // Another program's renewals count once one has been seen.
    let (site, slack) = Site::watching("slack");
    slack.answer("auth.test", twelve_hours());
    let statuses =
        [0, 6 * HOUR].map(|minutes| site.run(minutes).integration("slack")["status"].take());
    assert_eq!(statuses, ["degraded", "healthy"]);
}

#[test]
fn an_agents_refresh_token_in_the_environment_is_not_spent() {
    let (mut site, linear) = Site::watching("linear");
    site.variable("LINEAR_TOKEN", KEY);
    site.variable("LINEAR_REFRESH_TOKEN", "the-agents");
    assert_eq!(site.run(0).integration("linear")["status"], "healthy");
    assert!(linear.requests().iter().all(|request| request.path == "/graphql"));
}

#[test]
fn http_reads_a_challenge_a_wanted_redirect_and_an_error_page() {
    let server = Server::start(|request| match request.path.as_str() {
        "/locked" => Reply::text(401, "").header("www-authenticate", "Basic realm=\"x\""),
        "/moved" => Reply::text(301, "").header("location", "https://example.invalid/"),
        _ => Reply::web_page(503),
    });
    let mut site = Site::new();
    site.secret("PASSWORD", KEY);
    for (id, secret, validity) in [
        ("wrong", Some("PASSWORD"), json!({"path": "/locked"})),
        ("keyless", None, json!({"path": "/locked"})),
        ("moved", None, json!({"path": "/moved", "status": 301})),
        ("down", None, json!({"json": {"/status": "ok"}})),
    ] {
        let settings = json!({"auth": {"basic": "user"}, "validity": validity});
        site.list(json!({"id": id, "type": "http", "base_url": server.url(), "secret": secret, "settings": settings}));
    }
    let ran = site.run(0);
    let statuses =
        ["wrong", "keyless", "moved", "down"].map(|id| ran.integration(id)["status"].take());
    assert_eq!(statuses, ["broken", "broken", "healthy", "degraded"]);
    assert_has(text(&ran.integration("keyless")["degradationSummary"]), &["It wants a key"]);
}

#[test]
fn each_vendors_own_way_of_refusing_is_read_for_what_it_means() {
    let anthropic = |status, said: &str| {
        Reply::json(status, json!({"error": {"type": "invalid_request_error", "message": said}}))
    };
    let google = |status, reason: &str, said: &str| {
        Reply::json(
            status,
            json!({"error": {"message": said, "details": [{}, {"reason": reason}]}}),
        )
    };
    let stripe = |status, code: &str| {
        Reply::json(status, json!({"error": {"type": "invalid_request_error", "code": code}}))
    };
    let stranger = Reply::json(200, json!({"values": []}))
        .header("x-seraph-loginreason", "AUTHENTICATED_FAILED");
    let hook = |minutes: i64| {
        let state =
            json!({"pending_update_count": 4, "last_error_date": 1_777_852_800 + 60 * minutes});
        Reply::json(200, json!({"ok": true, "result": state}))
    };
    for (kind, needle, reply, said) in [
        (
            "anthropic",
            "/",
            anthropic(400, "Your credit balance is too low"),
            "broken: The account has used up",
        ),
        (
            "anthropic",
            "/",
            anthropic(429, "You have reached your usage limits"),
            "broken: The account has used up",
        ),
        (
            "anthropic",
            "/",
            anthropic(400, "anthropic-workspace-id is required"),
            "unknown: The key is for several",
        ),
        ("anthropic", "/", anthropic(529, "Overloaded"), "degraded: It is answering with errors"),
        ("gemini", "/", google(400, "API_KEY_INVALID", ""), "broken: The key was rejected"),
        (
            "gemini",
            "/",
            google(403, "", "Your API key was reported as leaked"),
            "broken: Google has blocked",
        ),
        (
            "gemini",
            "/",
            google(403, "SERVICE_DISABLED", ""),
            "broken: The Gemini API is switched off",
        ),
        ("gemini", "/", google(400, "OTHER", ""), "unknown"),
        ("stripe", "/account", stripe(403, ""), "healthy"),
        ("stripe", "/", stripe(400, "rate_limit"), "degraded: It is turning requests away"),
        ("stripe", "/", stripe(403, "secret_key_required"), "broken: It is a publishable key"),
        ("gitlab", "/self", message(400, "400 Bad request"), "healthy"),
        ("jira", "/search", stranger, "broken: The key was rejected"),
        (
            "sentry",
            "/",
            Reply::json(200, json!({"version": "0", "auth": null})),
            "broken: The key was rejected",
        ),
        ("sentry", "/", Reply::json(200, json!({"auth": {"scopes": ["org:ci"]}})), "healthy"),
        ("telegram", "/", Reply::json(404, json!({"ok": false})), "broken: The key was rejected"),
        ("telegram", "/getWebhookInfo", hook(-5), "degraded: Telegram cannot hand"),
        ("telegram", "/getWebhookInfo", hook(-HOUR), "healthy"),
        (
            "cloudflare",
            "/verify",
            Reply::json(200, json!({"result": {"status": "expired"}})),
            "broken",
        ),
    ] {
        assert_has(
            &verdict(kind, crate::vendors::settings_of(kind), vec![(needle, reply)]),
            &[said],
        );
    }
}

#[test]
fn a_cloudflare_accounts_key_is_verified_in_its_account() {
    let result = |result| Reply::json(200, json!({"success": true, "result": result}));
    let answers = vec![
        ("/user/tokens", Reply::json(401, json!({"success": false}))),
        (
            "/accounts/a1/tokens/verify",
            result(json!({"status": "active", "expires_on": at(3 * DAY)})),
        ),
        ("/accounts", result(json!([{"id": "a1"}]))),
    ];
    assert_has(
        &verdict("cloudflare", json!({}), answers),
        &["degraded: The key expires in 3 days"],
    );
}
