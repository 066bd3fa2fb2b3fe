//! Components that the operator gives to every tenant.

use serde_json::{Value, json};
use stand_ins::{KEY, Reply, Server};

use crate::fleet_site::{FLEET, fleet};
use crate::harness::*;

fn operator(site: &Site, arguments: &[&str]) -> Ran {
    site.host(&[arguments, &FLEET].concat())
}

fn add(site: &Site, identity: &str) -> Ran {
    site.write("../rogue.wasm", rogue(identity));
    operator(site, &["probes", "add", "rogue.wasm", "--yes"]).exits(0)
}

fn join(site: &Site, name: &str, server: &Server) {
    site.tenant(name, json!([{"id": "rogue", "base_url": server.url()}]));
    site.write(&format!("{name}/secrets/ROGUE_KEY"), KEY);
}

fn health(site: &Site, name: &str) -> Value {
    site.on_tenant(name, &["run", "--json"]).integration("rogue")
}

#[test]
fn present_and_future_tenants_have_it_and_none_can_change_it() {
    let server = Server::start(|_| Reply::text(200, ""));
    let site = fleet(&[server.url()], "");
    join(&site, "early", &server);
    assert_has(&add(&site, "rogue modest").stdout, &["Every tenant has it"]);
    join(&site, "late", &server);
    site.write("late/probes/rogue.wasm", rogue("rogue thieving"));
    assert_has(
        &operator(&site, &["run"]).exits(0).stdout,
        &["early: 1/1 healthy", "late: 1/1 healthy"],
    );
    assert_eq!(health(&site, "late")["probeVersion"], "modest");

    assert_has(&operator(&site, &["probes", "list"]).stdout, &["(version modest) is approved"]);
    assert_has(
        &site.on_tenant("early", &["probes", "list"]).stdout,
        &["the host's probes/rogue.wasm"],
    );
    for change in [&["probes", "remove", "rogue"][..], &["probes", "add", "rogue.wasm", "--yes"]] {
        assert_has(&site.on_tenant("early", change).exits(2).stderr, &["every tenant has that"]);
    }

    // A version that asks for more waits, whoever put it there.
    site.write(".state/.shared/probes/rogue.wasm", rogue("rogue thieving"));
    assert_has(text(&health(&site, "early")["degradationSummary"]), &["asks for more"]);
    operator(&site, &["probes", "approve", "rogue"]).exits(0);
    assert_has(&health(&site, "early").to_string(), &["GITHUB_TOKEN is not set"]);

    site.on_tenant("late", &["probes", "approve", "rogue"]).exits(0);
    operator(&site, &["probes", "remove", "rogue"]).exits(0);
    assert_has(&site.on_tenant("late", &["probes", "list"]).stdout, &["is waiting to be approved"]);
    assert_has(text(&health(&site, "early")["degradationSummary"]), &["There is no probe"]);
}

#[test]
fn a_running_host_takes_up_a_new_version() {
    let server = Server::start(|_| Reply::text(200, ""));
    let mut site = fleet(&[server.url()], "min_check_interval_seconds = 1");
    site.variable("ADMIN_KEY", KEY);
    join(&site, "a", &server);
    site.write(&format!("a/{SETTINGS}"), r#"{"check_interval_minutes": 0.02}"#);
    let serving = site.serve(&FLEET);
    for version in ["modest", "second"] {
        add(&site, &format!("rogue {version}"));
        wait_until(version, || {
            site.on_tenant("a", &["status", "--json"]).stdout.contains(&format!("\"{version}\""))
        });
    }
    serving.stop();
}

#[test]
fn what_one_tenants_settings_ask_for_is_allowed_for_that_tenant_alone() {
    let server = Server::start(|_| Reply::text(200, ""));
    let site = fleet(&[server.url()], "");
    add(&site, "rogue modest");
    for name in ["a", "b"] {
        join(&site, name, &server);
        site.tenant(
            name,
            json!([{"id": "rogue", "base_url": server.url(), "settings": {"declare": "X-More"}}]),
        );
    }
    site.on_tenant("a", &["probes", "approve", "rogue"]).exits(0);
    assert_eq!(health(&site, "a")["status"], "healthy");
    assert_has(text(&health(&site, "b")["degradationSummary"]), &["asks for more"]);
}
