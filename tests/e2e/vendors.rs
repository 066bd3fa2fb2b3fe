//! Every vendor in every common state, through its real component.

use serde_json::json;
use stand_ins::{Mood, TYPES, Vendor};

use crate::harness::*;

/// What a vendor needs in order to be checked to its last layer.
pub(crate) fn settings_of(kind: &str) -> serde_json::Value {
    match kind {
        "jira" => json!({"email": "monitor@example.com"}),
        "telegram" => json!({"chat_id": -100}),
        _ => json!({}),
    }
}

fn all_vendors(mood: Mood) -> (Site, Vec<Vendor>) {
    let mut site = Site::new();
    let vendors: Vec<_> = TYPES
        .iter()
        .map(|(kind, _)| site.watch(kind, json!({"settings": settings_of(kind)})))
        .collect();
    vendors.iter().for_each(|vendor| vendor.set(mood));
    (site, vendors)
}

/// Checks that each vendor gives `usual`, or its own exception, and asks in the proper form.
#[track_caller]
fn check(site: &Site, vendors: &[Vendor], usual: &str, exceptions: &[(&str, &str)]) -> Ran {
    let ran = site.run(0);
    for ((kind, _), vendor) in TYPES.iter().zip(vendors) {
        let expected = exceptions.iter().find(|(own, _)| own == kind).map_or(usual, |(_, own)| own);
        assert_eq!(vendor.complaints(), SILENCE, "{kind}");
        assert_eq!(ran.layers(kind), expected, "{}", ran.integration(kind));
    }
    ran.json()["alerts"]
        .as_array()
        .unwrap()
        .iter()
        .for_each(|alert| assert_plain_words(text(&alert["text"])));
    ran
}

#[track_caller]
fn check_mood(mood: Mood, usual: &str, exceptions: &[(&str, &str)]) -> (Ran, Vec<Vendor>) {
    let (site, vendors) = all_vendors(mood);
    (check(&site, &vendors, usual, exceptions), vendors)
}

#[test]
fn a_healthy_vendor_passes_every_layer() {
    let exceptions = [
        ("openrouter", "healthy: pass pass pass pass skipped"),
        ("cloudflare", "healthy: pass pass skipped pass pass"),
    ];
    let (ran, _) = check_mood(Mood::Healthy, "healthy: pass pass pass pass pass", &exceptions);
    assert_eq!(ran.alerts(), SILENCE);
}

#[test]
fn an_empty_account_is_healthy_except_in_notion() {
    let read_anyway = "healthy: pass pass pass pass pass";
    let exceptions = [
        ("notion", "degraded: pass pass pass warn skipped"),
        ("motion", read_anyway),
        ("linear", read_anyway),
        ("dropbox", read_anyway),
        ("stripe", read_anyway),
        ("google_workspace", read_anyway),
        ("microsoft_graph", read_anyway),
        ("telegram", read_anyway),
        ("cloudflare", "healthy: pass pass skipped pass skipped"),
    ];
    check_mood(Mood::Empty, "healthy: pass pass pass pass skipped", &exceptions);
}

#[test]
fn no_key_is_broken_without_a_request() {
    let (site, vendors) = all_vendors(Mood::Healthy);
    TYPES.iter().for_each(|(_, secret)| site.secret(secret, " "));
    check(&site, &vendors, "broken: fail skipped skipped skipped skipped", &[]);
    assert!(vendors.iter().all(|vendor| vendor.requests().is_empty()));
}

#[test]
fn a_dead_key_is_broken_and_is_not_tried_again() {
    let (_, vendors) = check_mood(Mood::DeadKey, "broken: pass fail skipped skipped skipped", &[]);
    for ((kind, _), vendor) in TYPES.iter().zip(vendors) {
        // There it may be an account's key, which is asked about elsewhere.
        assert_eq!(vendor.count(), if *kind == "cloudflare" { 2 } else { 1 }, "{kind}");
    }
}

#[test]
fn a_missing_permission_is_degraded_unless_such_keys_are_usual() {
    let (at_listing, at_reading) =
        ("degraded: pass pass pass warn skipped", "degraded: pass pass pass pass warn");
    let alive = "healthy: pass pass skipped skipped skipped";
    let exceptions = [
        ("slack", at_listing),
        ("gitlab", at_listing),
        ("sentry", at_listing),
        ("discord", at_reading),
        ("telegram", at_reading),
        ("stripe", alive),
        ("google_workspace", alive),
        ("microsoft_graph", alive),
        ("cloudflare", alive),
    ];
    check_mood(Mood::MissingPermission, "degraded: pass pass warn skipped skipped", &exceptions);
}

#[test]
fn a_rate_limit_is_degraded_and_a_long_wait_is_not_sat_out() {
    let (ran, vendors) =
        check_mood(Mood::RateLimited, "degraded: pass warn skipped skipped skipped", &[]);
    assert!(vendors.iter().all(|vendor| vendor.requests().len() == 1));
    for (kind, _) in TYPES {
        assert_has(text(&ran.integration(kind)["degradationSummary"]), &["too many"]);
    }
}

#[test]
fn a_server_error_is_degraded_after_retries() {
    let (_, vendors) =
        check_mood(Mood::ServerError, "degraded: pass warn skipped skipped skipped", &[]);
    assert!(vendors.iter().all(|vendor| vendor.requests().len() >= 3));
}

#[test]
fn a_time_out_is_unknown() {
    let (mut site, vendors) = all_vendors(Mood::Silent);
    site.set(json!({"probe_timeout_seconds": 2}));
    let ran = check(&site, &vendors, "unknown: pass unknown skipped skipped skipped", &[]);
    assert_eq!(ran.alerts(), SILENCE);
}

#[test]
fn vendors_that_hang_are_waited_for_side_by_side() {
    let (mut site, vendors) = all_vendors(Mood::Silent);
    site.set(json!({"probe_timeout_seconds": 300}));
    let _cycle = site.start(&["run"]);
    wait_until("every vendor has been asked", || vendors.iter().all(|v| !v.requests().is_empty()));
}

#[test]
fn a_web_page_in_place_of_json_is_unknown_whatever_its_status() {
    let unknown = "unknown: pass unknown skipped skipped skipped";
    check_mood(Mood::WebPage, unknown, &[]);
    for status in [401, 403, 502] {
        let (site, vendors) = all_vendors(Mood::Healthy);
        vendors.iter().for_each(|vendor| vendor.answer("/", stand_ins::Reply::web_page(status)));
        check(&site, &vendors, unknown, &[]);
    }
}

#[test]
fn json_that_is_not_the_vendors_is_unknown() {
    let (site, vendors) = all_vendors(Mood::Healthy);
    vendors
        .iter()
        .for_each(|vendor| vendor.answer("/", stand_ins::Reply::json(200, json!({"hello": 1}))));
    check(&site, &vendors, "unknown: pass unknown skipped skipped skipped", &[]);
}

#[test]
fn no_depth_of_json_overflows_a_probes_stack() {
    for (open, close, depth) in [("[", "]", 126), (r#"{"a":"#, "}", 126), (r#"{"a":"#, "}", 9999)] {
        let deep = format!(r#"{{"data":{}1{}}}"#, open.repeat(depth), close.repeat(depth));
        let (mut site, vendors) = all_vendors(Mood::Healthy);
        vendors.iter().for_each(|vendor| vendor.answer("/", stand_ins::Reply::text(200, &*deep)));
        let (url, quotes_it) = (vendors[0].url(), json!({"read": {"json": {"/data": 1}}}));
        site.list(json!({"id": "http", "base_url": url, "settings": quotes_it}));
        site.list(json!({"id": "mcp", "base_url": url, "settings": {"auth": "none"}}));
        let ran = site.run(0);
        for kind in TYPES.iter().map(|(kind, _)| *kind).chain(["http", "mcp"]) {
            let summary = ran.integration(kind)["degradationSummary"].to_string();
            assert!(!summary.contains("The probe"), "{kind}: {summary}");
        }
    }
}

#[test]
fn a_proxys_plain_refusal_is_unknown() {
    use stand_ins::Reply;
    let challenge =
        Reply::text(401, "Unauthorized").header("www-authenticate", "Basic realm=proxy");
    for refusal in [Reply::text(403, "error code: 1020"), challenge] {
        let (site, vendors) = all_vendors(Mood::Healthy);
        vendors.iter().for_each(|vendor| vendor.answer("/", refusal.clone()));
        check(&site, &vendors, "unknown: pass unknown skipped skipped skipped", &[]);
    }
}
