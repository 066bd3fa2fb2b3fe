//! The answers that are one vendor's own.

use serde_json::{Value, json};
use stand_ins::{KEY, Mood, Reply, Vendor};

use crate::harness::*;

/// Checks one vendor with a key prefix, settings and special answers.
#[track_caller]
fn check(
    kind: &'static str,
    prefix: &str,
    settings: Value,
    answers: &[(&str, Reply)],
) -> (String, String) {
    let mut site = Site::new();
    let vendor = site.watch(kind, json!({"settings": settings}));
    site.secret(secret_of(kind), &format!("{prefix}{KEY}"));
    answers.iter().for_each(|(needle, reply)| vendor.answer(needle, reply.clone()));
    let ran = site.run(0);
    assert_eq!(vendor.complaints(), SILENCE);
    let health = ran.integration(kind);
    let summary = health["degradationSummary"].as_str().unwrap_or_default();
    assert_plain_words(summary);
    (text(&health["status"]).into(), summary.into())
}

#[track_caller]
fn expect((status, summary): (String, String), expected: &str, saying: &str) {
    assert_eq!(status, expected, "{summary}");
    assert_has(&summary, &[saying]);
}

#[track_caller]
fn on(kind: &'static str, needle: &str, reply: Reply) -> (String, String) {
    check(kind, "", json!({}), &[(needle, reply)])
}

#[test]
fn github_reads_both_forms_of_the_expiry_header_and_distrusts_the_present() {
    let expiring = |expiry: &str| {
        let (site, github) = Site::watching("github");
        let user = Reply::json(200, json!({"login": "acme-bot"}))
            .header("github-authentication-token-expiration", expiry)
            .header("date", "Mon, 04 May 2026 00:00:00 GMT");
        github.answer_once("/user", user);
        let health = site.run(0).integration("github");
        (text(&health["status"]).to_owned(), health["expiresAt"].clone())
    };
    assert_eq!(expiring("2026-05-26 00:00:00 UTC"), ("degraded".into(), json!(at(22 * DAY))));
    assert_eq!(expiring("2026-05-26 02:00:00 +0200"), ("degraded".into(), json!(at(22 * DAY))));
    assert_eq!(expiring("2026-06-04 00:00:00 UTC"), ("healthy".into(), json!(at(31 * DAY))));
    assert_eq!(expiring("2026-05-04 00:00:01 UTC"), ("healthy".into(), Value::Null));
    assert_eq!(expiring("soon"), ("healthy".into(), Value::Null));
}

#[test]
fn github_installation_tokens_use_their_own_routes() {
    expect(check("github", "ghs_", json!({}), &[]), "healthy", "");
}

#[test]
fn github_required_scopes_count_the_implied_ones() {
    let requiring =
        |prefix, scopes| check("github", prefix, json!({"required_scopes": scopes}), &[]);
    expect(requiring("ghp_", json!(["public_repo", "read:org"])), "healthy", "");
    expect(requiring("ghp_", json!(["repo", "gist"])), "degraded", "needs: gist");
    expect(requiring("github_pat_", json!(["repo"])), "healthy", "");
}

#[test]
fn github_tells_its_403s_apart() {
    let refusal = |message: &str| Reply::json(403, json!({"message": message}));
    expect(
        on("github", "/user", refusal("You have exceeded a secondary rate limit")),
        "degraded",
        "too many",
    );
    let wants_sso = ("commits", refusal("No").header("x-github-sso", "required"));
    expect(
        check("github", "", json!({"repo": "acme/site"}), &[wants_sso]),
        "degraded",
        "authorised",
    );
    expect(on("github", "/user", Reply::text(403, "Blocked by policy")), "unknown", "");
}

#[test]
fn github_repositories_may_be_empty_or_renamed_but_not_gone() {
    let repo = |name: &str, answers: &[_]| check("github", "", json!({"repo": name}), answers);
    let empty = Reply::json(409, json!({"message": "Git Repository is empty."}));
    expect(repo("acme/new", &[("commits", empty)]), "healthy", "");
    let moved = Reply::text(301, "").header("location", "/repositories/7/commits?per_page=1");
    expect(repo("acme/old", &[("/repos/acme/old", moved)]), "healthy", "");
    expect(repo("acme/deleted", &[]), "broken", "acme/deleted is gone");
    expect(repo("acme", &[]), "unknown", "owner/name");
}

#[test]
fn the_github_repo_setting_reaches_the_probe() {
    let (mut site, _github) = Site::watching("github");
    site.set(json!({"github_repo": "acme/deleted"}));
    assert_eq!(site.run(0).layers("github"), "broken: pass pass pass pass fail");
}

#[test]
fn a_base_url_may_carry_a_prefix_or_end_in_the_vendors_own() {
    for (kind, end) in
        [("github", "/api/v3/"), ("openai", "/v1"), ("launchdarkly", "/api/v2"), ("motion", "/mcp")]
    {
        let (mut site, vendor) = (Site::new(), Vendor::start(kind));
        site.secret(secret_of(kind), KEY);
        site.list(json!({"id": kind, "base_url": format!("{}{end}", vendor.url())}));
        assert_eq!(site.run(0).integration(kind)["status"], "healthy");
        assert!(vendor.requests()[0].path.starts_with(end));
    }
}

#[test]
fn slack_errors_come_with_status_200() {
    let error = |code: &str| {
        on("slack", "auth.test", Reply::json(200, json!({"ok": false, "error": code})))
    };
    expect(error("account_inactive"), "broken", "rejected");
    expect(error("org_login_required"), "degraded", "errors of its own");
    expect(error("something_new"), "unknown", "");
}

#[test]
fn slack_reads_the_configured_channel_scopes_and_expiry() {
    let with = |settings| check("slack", "", settings, &[]);
    expect(with(json!({"channel": "#ops", "required_scopes": "chat:write"})), "healthy", "");
    expect(with(json!({"channel": "C1"})), "degraded", "not a member");
    expect(with(json!({"channel": "private"})), "unknown", "could not be looked up");
    expect(with(json!({"channel": "C9"})), "broken", "channel is gone");
    expect(with(json!({"required_scopes": ["files:read"]})), "degraded", "files:read");
    let rotating = Reply::json(200, json!({"ok": true, "expires_in": 43200}));
    expect(on("slack", "auth.test", rotating), "degraded", "expires in 12 hours");
}

#[test]
fn notion_overload_is_a_rate_limit() {
    let overload =
        Reply::json(529, json!({"code": "service_overload"})).header("retry-after", "90");
    expect(on("notion", "search", overload), "degraded", "too many");
}

#[test]
fn linear_sends_api_keys_bare_and_reads_errors_under_any_status() {
    expect(check("linear", "lin_api_", json!({}), &[]), "healthy", "");
    let error = |status, kind: &str| {
        Reply::json(
            status,
            json!({"data": {"teams": {"nodes": []}}, "errors": [{"extensions": {"type": kind}}]}),
        )
    };
    expect(on("linear", "viewer", error(400, "authentication error")), "broken", "rejected");
    expect(on("linear", "viewer", error(200, "authentication error")), "broken", "rejected");
    expect(on("linear", "teams", error(200, "forbidden")), "degraded", "list teams");
    expect(on("linear", "teams", error(400, "usage limit exceeded")), "broken", "credit");
    expect(on("linear", "teams", error(200, "graphql error")), "unknown", "");
}

#[test]
fn dropbox_plain_text_400s_are_read_too() {
    let said = |needle, message: &str| on("dropbox", needle, Reply::text(400, message));
    expect(said("account", "The given OAuth 2 access token is malformed."), "broken", "rejected");
    expect(
        said("list_folder", "Your app does not have the required scope 'x'"),
        "degraded",
        "list files",
    );
    expect(said("account", "The token is for an entire Dropbox Business team."), "healthy", "");
}

#[test]
fn dropbox_works_from_a_refresh_token_alone() {
    let (site, dropbox) = Site::watching("dropbox");
    site.remove("secrets/DROPBOX_TOKEN");
    site.secret("DROPBOX_REFRESH_TOKEN", &format!("refresh-{KEY}"));
    site.secret("DROPBOX_CLIENT_ID", "app-key");
    assert_eq!(site.run(0).layers("dropbox"), "healthy: pass pass pass pass pass");
    assert_eq!(dropbox.requests()[1].header("authorization"), format!("Bearer sl.{KEY}"));

    for (mood, status) in
        [(Mood::DeadKey, "broken"), (Mood::ServerError, "degraded"), (Mood::WebPage, "unknown")]
    {
        dropbox.set(mood);
        assert_eq!(site.run(0).integration("dropbox")["status"], status);
    }
}

#[test]
fn a_rotated_refresh_token_is_kept_and_a_dry_run_spends_none() {
    let (site, linear) = Site::watching("linear");
    site.secret("LINEAR_REFRESH_TOKEN", "refresh-0");
    for next in ["refresh-1", "refresh-2"] {
        linear.answer_once(
            "/oauth/token",
            Reply::json(200, json!({"access_token": KEY, "refresh_token": next})),
        );
        assert_eq!(
            site.host(&["run", "--dry-run", "--json"]).integration("linear")["status"],
            "unknown"
        );
        assert_eq!(site.run(0).integration("linear")["status"], "healthy");
    }
    let renewals = linear.requests().into_iter().filter(|request| request.path == "/oauth/token");
    let used: Vec<_> = renewals.map(|request| request.field("refresh_token")).collect();
    assert_eq!(used, ["refresh-0", "refresh-1"]);
}

#[test]
fn a_refresh_token_is_not_spent_if_its_successor_cannot_be_saved() {
    let (site, linear) = Site::watching("linear");
    site.secret("LINEAR_REFRESH_TOKEN", "refresh-0");
    site.write("secrets/.rotated", "a file where the folder belongs");
    assert_eq!(site.run(0).integration("linear")["status"], "unknown");
    assert!(linear.requests().is_empty());
}

#[test]
fn openai_has_two_429s_and_restricted_keys() {
    let error =
        |status, error| on("openai", "models", Reply::json(status, json!({"error": error})));
    expect(error(429, json!({"type": "insufficient_quota", "code": null})), "broken", "credit");
    expect(error(429, json!({"code": "project_spend_limit_exceeded"})), "broken", "credit");
    expect(error(429, json!({"code": "slow_down"})), "degraded", "too many");
    expect(error(403, json!("Missing scopes: api.model.read")), "degraded", "The key works");
    expect(
        error(403, json!({"code": "unsupported_country_region_territory"})),
        "unknown",
        "country",
    );
}

#[test]
fn launchdarkly_knows_an_sdk_key_and_a_missing_project() {
    expect(check("launchdarkly", "sdk-", json!({}), &[]), "degraded", "list projects");
    expect(check("launchdarkly", "api-", json!({"project": "old"}), &[]), "broken", "old is gone");
}

#[test]
fn motion_reads_a_failed_tool_and_ends_its_session() {
    let failed = |id: u8, text: &str| {
        Reply::json(
            200,
            json!({"id": id, "result": {"isError": true, "content": [{"text": text}]}}),
        )
    };
    expect(on("motion", "get_auth_context", failed(3, "Unauthorized")), "broken", "rejected");
    expect(on("motion", "SPEND", failed(6, "Warehouse offline")), "degraded", "creative insights");
    let nameless = Reply::json(200, json!({"id": 3, "result": {"structuredContent": {}}}));
    expect(on("motion", "get_auth_context", nameless), "unknown", "");
    let context = json!({"organizations": [{"id": "o1"}]});
    let nameless = Reply::json(200, json!({"id": 3, "result": {"structuredContent": context}}));
    let named = json!({"workspace_id": "w1"});
    expect(check("motion", "", named, &[("get_auth_context", nameless)]), "healthy", "");

    let (site, motion) = Site::watching("motion");
    site.run(0);
    assert_eq!(motion.requests().pop().unwrap().method, "DELETE");
}

#[test]
fn granting_one_of_two_missing_scopes_is_not_news() {
    let mut site = Site::new();
    let github = site.watch("github", json!({"settings": {"required_scopes": ["repo", "gist"]}}));
    let with = |scopes: &str| {
        github.answer_once(
            "/user",
            Reply::json(200, json!({"login": "a"})).header("x-oauth-scopes", scopes),
        );
        site.run(0).alerts().len()
    };
    assert_eq!([with(""), with("repo")], [1, 0]);
}

#[test]
fn one_vendors_renewal_that_hangs_or_is_odd_harms_no_other() {
    let (mut site, dropbox) = Site::watching("dropbox");
    let linear = site.watch("linear", json!({}));
    site.set(json!({"probe_timeout_seconds": 3}));
    site.secret("DROPBOX_REFRESH_TOKEN", "refresh-dropbox");
    site.secret("LINEAR_REFRESH_TOKEN", "refresh-linear");
    linear.answer("/oauth/token", Reply::json(200, json!({"access_token": KEY})));
    for reply in [Reply::never(), Reply::json(404, json!({"error": "Not Found"}))] {
        dropbox.answer_once("/oauth2/token", reply);
        let ran = site.run(0);
        assert_eq!(
            ["dropbox", "linear"].map(|id| ran.integration(id)["status"].take()),
            ["unknown", "healthy"]
        );
    }
}
