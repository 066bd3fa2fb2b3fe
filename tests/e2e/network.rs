//! Retries, redirects, TLS and proxies.

use std::io::Write;
use std::time::Duration;

use flate2::write::GzEncoder;
use serde_json::json;
use stand_ins::{KEY, Reply, Server, Tunnel, Vendor};

use crate::harness::*;

/// `me:p@ss`.
const LOGIN: &str = "Basic bWU6cEBzcw==";

#[test]
fn a_5xx_or_a_short_retry_after_is_retried() {
    let (site, openai) = Site::watching("openai");
    openai.answer_once("models", Reply::text(502, ""));
    openai.answer_once("models", Reply::text(429, "").header("retry-after", "1"));
    assert_eq!(site.run(0).integration("openai")["status"], "healthy");
    let requests = openai.requests();
    assert!(requests[2].at - requests[1].at >= Duration::from_secs(1));
}

#[test]
fn a_redirect_is_followed_only_within_the_origin_and_the_grant() {
    let elsewhere = Server::start(|_| Reply::text(200, "{}"));
    for location in [format!("{}/user", elsewhere.url()), "/admin".into(), "/user".into()] {
        let (site, github) = Site::watching("github");
        github.answer("/user", Reply::text(302, "").header("location", location));
        let health = site.run(0).integration("github");
        assert_eq!(health["status"], "unknown");
        assert_has(text(&health["degradationSummary"]), &["was denied GET /user: it redirects"]);
        assert!(github.requests().iter().all(|request| request.path == "/user"));
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_private_authority_is_trusted_only_through_ca_file() {
    let (mut site, (github, certificate)) = (Site::new(), Vendor::start_tls("github"));
    site.secret("GITHUB_TOKEN", KEY);
    site.list(json!({"id": "github", "base_url": github.url()}));
    let health = site.run(0).integration("github");
    assert_eq!(health["status"], "unknown");
    assert_has(text(&health["layers"][1]["detail"]), &["certificate"]);

    site.set(json!({"ca_file": "ca.pem"}));
    assert_has(&site.try_run(0).exits(1).stderr, &["ca.pem", "does not exist"]);
    site.write("ca.pem", certificate);
    assert_eq!(site.run(0).integration("github")["status"], "healthy");
}

#[test]
fn proxy_variables_are_used_except_for_loopback() {
    let (mut site, github) = Site::watching("github");
    let proxy = Vendor::start("openai");
    site.variable("http_proxy", proxy.url().replace("//", "//me:p%40ss@"));
    site.secret("OPENAI_API_KEY", KEY);
    site.list(json!({"id": "openai", "base_url": "http://openai.invalid"}));
    let ran = site.run(0);
    assert_eq!(
        [&ran.integration("openai")["status"], &ran.integration("github")["status"]],
        ["healthy"; 2]
    );
    assert_eq!(proxy.requests()[0].header("host"), "openai.invalid");
    assert_eq!(proxy.requests()[0].header("proxy-authorization"), LOGIN);
    assert_eq!(github.requests()[0].header("proxy-authorization"), "");
}

#[test]
fn through_a_tunnel_the_proxy_alone_gets_its_login_and_the_certificate_is_the_servers() {
    let (server, certificate) = Server::start_tls(|_| Reply::text(200, "ok"));
    for (proxy, its_own) in
        [(Tunnel::start(server.url()), String::new()), Tunnel::start_tls(server.url())]
    {
        let mut site = Site::new();
        site.variable("ALL_PROXY", proxy.url().replace("//", "//me:p%40ss@"));
        site.write("ca.pem", certificate.clone() + &its_own);
        site.set(json!({"ca_file": "ca.pem"}));
        for (id, name) in [("api", Tunnel::NAME), ("impostor", "other.invalid")] {
            site.list(json!({"id": id, "type": "http", "base_url": format!("https://{name}")}));
        }
        let ran = site.host(&["run", "--json", "--now", "2089-12-23T00:00:00Z"]);
        let said = &ran.integration("api")["degradationSummary"];
        assert_eq!(said, "Its TLS certificate runs out in 9 days.");
        assert_has(&ran.integration("impostor").to_string(), &["not valid for name"]);
        assert_has(&proxy.heads().concat(), &["CONNECT vendor.invalid:443 ", LOGIN]);
    }
    for request in server.requests() {
        let headers = ["host", "proxy-authorization"].map(|name| request.header(name));
        assert_eq!(headers, [Tunnel::NAME, ""]);
    }
}

#[test]
fn a_login_in_an_address_is_sent_as_a_header() {
    let ((mut site, _github), outside) =
        (Site::watching("github"), Server::start(|_| Reply::text(200, "OK")));
    site.set(json!({"heartbeat_url": outside.url().replace("//", "//me:p%40ss@")}));
    site.run(0);
    assert_eq!(outside.requests()[0].header("authorization"), LOGIN);
}

#[test]
fn a_request_says_who_asks_and_a_compressed_reply_is_read() {
    let mut packed = GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(br#"{"data": [{"id": "gpt"}]}"#).unwrap();
    let (site, openai) = Site::watching("openai");
    let reply = Reply::text(200, packed.finish().unwrap()).header("content-encoding", "gzip");
    openai.answer_once("models", reply);
    assert_eq!(site.run(0).integration("openai")["layers"][1]["status"], "pass");
    let request = &openai.requests()[0];
    assert_eq!(
        ["user-agent", "accept", "accept-encoding"].map(|name| request.header(name)),
        [concat!("probehost/", env!("CARGO_PKG_VERSION")), "*/*", "gzip"]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn the_host_runs_within_4_gib_of_address_space() {
    let (mut site, github) = Site::watching("github");
    for n in 0..64 {
        site.list(json!({"id": n, "type": "github", "base_url": github.url()}));
    }
    let script = "ulimit -v 4194304; exec \"$0\" run";
    let ran = Ran::from(site.command("/bin/sh").args(["-c", script, HOST]).output().unwrap());
    assert_has(&ran.exits(0).stdout, &["65/65 healthy"]);
}

#[test]
fn a_check_reuses_its_connection() {
    let (site, github) = Site::watching("github");
    site.run(0);
    // A pool may open a second connection while the first is on its way back.
    let requests = github.requests();
    let connections: std::collections::HashSet<_> = requests.iter().map(|r| r.connection).collect();
    assert!(connections.len() < requests.len());
}
