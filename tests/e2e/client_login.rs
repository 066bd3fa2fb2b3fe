//! OAuth with a client's id and secret alone, and token routes apart from their APIs.

use serde_json::json;
use stand_ins::{KEY, Reply, Server, Vendor};

use crate::harness::*;

#[test]
fn an_apps_own_key_is_fetched_and_a_secret_that_has_expired_is_told() {
    let (mut site, graph) = (Site::new(), Vendor::start("microsoft_graph"));
    let settings = json!({"tenant_id": "acme"});
    site.list(json!({"id": "microsoft_graph", "secret": "AZURE_TOKEN", "base_url": graph.url(), "settings": settings}));
    site.secret("AZURE_CLIENT_SECRET", KEY);
    assert_has(
        &site.run(0).integration("microsoft_graph").to_string(),
        &["AZURE_CLIENT_ID is not set"],
    );
    assert_eq!(graph.count(), 0);

    site.secret("AZURE_CLIENT_ID", "client-1");
    assert_eq!(site.run(30).layers("microsoft_graph"), "healthy: pass pass pass pass pass");
    assert_eq!(graph.complaints(), SILENCE);
    site.secret("AZURE_CLIENT_SECRET", "has-expired");
    assert_has(&site.run(60).told(), &["Microsoft Graph has stopped working", "refused"]);
    for (status, code) in [(401, "access_denied"), (400, "invalid_grant")] {
        graph.answer("/token", Reply::json(status, json!({"error": code})));
        assert_has(
            &site.run(90).integration("microsoft_graph").to_string(),
            &["broken", "A secret may have expired"],
        );
    }
}

#[test]
fn any_api_can_be_checked_so_and_gets_only_the_access_token() {
    let login = Server::start(|_| Reply::json(200, json!({"access_token": "Fetched-4f9a27c1"})));
    let api =
        Server::start(|request| Reply::json(200, json!({"saw": request.header("authorization")})));
    let mut site = Site::new();
    site.secret("APP_ID", "client-1");
    site.secret("APP_PASSWORD", KEY);
    let oauth = json!({"grant": "Client_Credentials", "client_id": "APP_ID", "client_secret": "APP_PASSWORD"});
    let more = json!({"token_url": login.url(), "scope": "a b&c", "audience": "orders"});
    let quotes_it = json!({"read": {"json": {"/saw": "other"}}});
    site.list(json!({"id": "http", "base_url": api.url(), "oauth": merged(oauth.clone(), more), "settings": quotes_it}));
    site.list(json!({"id": "nowhere", "type": "http", "base_url": api.url(), "oauth": oauth}));

    let unsaid = json!({"token_url": login.url(), "client_secret": "APP_PASSWORD"});
    site.list(json!({"id": "unsaid", "type": "http", "base_url": api.url(), "oauth": unsaid}));

    let ran = site.run(0);
    assert_has(text(&ran.integration("unsaid")["degradationSummary"]), &["what to trade"]);
    assert_has(&ran.integration("http").to_string(), &["Bearer ***"]);
    assert!(!ran.stdout.contains("Fetched"));
    assert_has(text(&ran.integration("nowhere")["degradationSummary"]), &["where to get a key"]);
    let fields = ["grant_type", "scope", "audience", "client_secret"]
        .map(|name| login.requests()[0].field(name));
    assert_eq!(fields, ["client_credentials", "a b&c", "orders", KEY]);
    let sent = Vec::from_iter(
        api.requests().iter().map(|request| request.header("authorization").to_owned()),
    );
    assert_eq!(sent, ["Bearer Fetched-4f9a27c1"]);
}

#[test]
fn a_token_route_at_another_origin_is_shown_before_approval() {
    let site = Site::new();
    site.write("../graph.wasm", include_bytes!("../../host/builtin/microsoft_graph.wasm"));
    let shown = site.host(&["probes", "inspect", "graph.wasm"]).exits(0).stdout;
    assert_has(
        &shown,
        &["sent to https://login.microsoftonline.com/common/oauth2/v2.0/token", "the client alone"],
    );
}
