//! Warnings before a key stops, and keys whose names leave doubt.

use serde_json::{Value, json};
use stand_ins::{KEY, Reply, Server, Vendor};

use crate::harness::*;

fn openrouter_key(more: Value) -> Reply {
    Reply::json(200, json!({"data": merged(json!({"usage": 1}), more)}))
}

#[test]
fn a_cap_that_is_nearly_used_is_told_once_and_then_that_it_is_spent() {
    let (mut site, vendor) = Site::watching("openrouter");
    assert_eq!(
        site.run(0).integration("openrouter")["balance"],
        json!({"remaining": 38.5, "limit": 50.0, "unit": "dollars"})
    );
    assert_has(&site.host(&["explain", "openrouter"]).stdout, &["38.5 of 50 dollars"]);

    vendor.answer_once("/key", openrouter_key(json!({"limit": 50, "limit_remaining": 4.256})));
    assert_has(&site.run(30).told(), &["nearly used up: 4.26 of 50 dollars are left"]);
    vendor.answer_once("/key", openrouter_key(json!({"limit": 50, "limit_remaining": 3})));
    assert_eq!(site.run(60).alerts(), SILENCE);
    vendor.answer_once(
        "/key",
        openrouter_key(json!({"limit": null, "budgets": [{"limit_usd": 9, "remaining_usd": -1}]})),
    );
    assert_has(&site.run(90).told(), &["has stopped working", "spending limit"]);

    site.set(json!({"balance_warning_percent": 80}));
    assert_eq!(site.run(120).integration("openrouter")["status"], "degraded");
    site.write(
        LIST,
        json!([{"id": "openrouter", "base_url": vendor.url(), "balance_warning_percent": "0"}])
            .to_string(),
    );
    assert_eq!(site.run(150).integration("openrouter")["status"], "healthy");
}

#[test]
fn an_expiry_is_taken_from_the_vendor_or_else_from_the_entry() {
    let mut site = Site::new();
    let [openrouter, gitlab, _anthropic] = ["openrouter", "gitlab", "anthropic"]
        .map(|kind| site.watch(kind, json!({"expires": "2026-05-20"})));
    openrouter.answer("/key", openrouter_key(json!({"expires_at": at(2 * DAY)})));
    gitlab.answer(
        "/self",
        Reply::json(200, json!({"name": "ci", "scopes": ["api"], "expires_at": "2026-05-11"})),
    );
    let _stripe = site.watch("stripe", json!({"expires": "05/06/2027"}));
    let _notion = site.watch("notion", json!({"expires": "Never"}));
    let site_alone = Server::start(|_| Reply::text(200, ""));
    site.list(json!({"id": "http", "base_url": site_alone.url(), "expires": "2026-05-10", "settings": {"read": {"path": "/"}}}));
    let ran = site.run(0);
    assert_eq!(ran.integration("notion")["status"], "healthy");
    for (kind, days) in [("http", 6), ("openrouter", 2), ("gitlab", 7), ("anthropic", 16)] {
        assert_has(
            text(&ran.integration(kind)["degradationSummary"]),
            &[&format!("expires in {days} days")],
        );
    }
    assert_has(text(&ran.integration("stripe")["degradationSummary"]), &["expires must be a date"]);
}

#[test]
fn a_key_whose_name_leaves_doubt_is_only_mentioned_and_only_probes_in_use_are_compiled() {
    let (mut site, [anthropic, others]) = (Site::new(), ["anthropic", "gitlab"].map(Vendor::start));
    site.set(json!({}));
    site.variable("XDG_CACHE_HOME", site.path("../cache"));
    site.variable("ANTHROPIC_BASE_URL", anthropic.url());
    for name in ["GITLAB_URL", "SENTRY_URL", "GOOGLE_GEMINI_BASE_URL"] {
        site.variable(name, others.url());
    }
    for name in [
        "ANTHROPIC_API_KEY",
        "GITLAB_TOKEN",
        "SENTRY_AUTH_TOKEN",
        "JIRA_API_TOKEN",
        "GOOGLE_API_KEY",
    ] {
        site.variable(name, KEY);
    }
    let ran = site.run(0);
    assert_eq!(
        Vec::from_iter(ran.json()["integrations"].as_object().unwrap().keys()),
        ["anthropic"]
    );
    assert_has(
        &ran.stderr,
        &[
            "GITLAB_TOKEN may be a key for GitLab",
            r#"{"id":"gemini","secret":"GOOGLE_API_KEY"}"#,
            "YOUR-EMAIL",
        ],
    );
    assert_eq!((others.count(), files_under(&site.path("../cache")).len()), (0, 1));

    site.list(json!({"id": "gitlab"}));
    let ran = site.run(30);
    assert_eq!(ran.integration("gitlab")["status"], "healthy");
    assert!(!ran.stderr.contains("GITLAB_TOKEN") && ran.integration("anthropic").is_null());
}

#[test]
fn a_service_that_a_key_never_had_is_no_problem_and_one_that_it_loses_is_told() {
    let refusal = Reply::json(403, json!({"error": {"type": "a", "code": "b", "message": "No."}}));
    for (kind, never, lost, kept, said) in [
        ("stripe", "/account", "/balance", "Products", "read the balance"),
        ("google_workspace", "/gmail", "/drive", "calendar", "list files in Drive"),
        ("microsoft_graph", "/drive", "/mailFolders", "calendar", "list mail folders"),
    ] {
        let (site, vendor) = Site::watching(kind);
        vendor.answer(never, refusal.clone());
        assert_eq!(site.run(0).layers(kind), "healthy: pass pass pass pass pass");
        vendor.answer(lost, refusal.clone());
        assert_has(&site.run(30).told(), &["needs attention", said]);
        assert_eq!(site.run(60).integration(kind)["status"], "degraded");

        for (services, status) in [(json!([kept]), "healthy"), (json!("telex"), "unknown")] {
            let entry =
                json!({"id": kind, "base_url": vendor.url(), "settings": {"services": services}});
            site.write(LIST, json!([entry]).to_string());
            assert_eq!(site.run(90).integration(kind)["status"], status, "{kind}");
        }
    }
}
