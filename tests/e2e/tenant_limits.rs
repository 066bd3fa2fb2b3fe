//! How much of a host one tenant can take.

use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};
use stand_ins::{KEY, Mood, Reply, Server, Vendor};

use crate::fleet_site::*;
use crate::harness::*;
use crate::routine_site::*;

#[test]
fn a_spinning_probe_and_a_hanging_vendor_hold_up_no_other_tenant() {
    let (hanging, github) = (Vendor::start("github"), Vendor::start("github"));
    hanging.set(Mood::Silent);
    // Room for ten checks in all. Either rogue would fill it for minutes if it had no cap.
    let site =
        fleet(&[hanging.url(), github.url()], "memory_budget_mib = 640\nmax_probe_seconds = 300");
    let many = |entry: Value| (0..100).map(|n| merged(entry.clone(), json!({"id": n}))).collect();
    site.tenant("hangs", many(json!({"type": "github", "base_url": hanging.url()})));
    site.tenant(
        "spins",
        many(json!({"type": "rogue", "base_url": github.url(), "settings": {"do": "spin"}})),
    );
    site.write(&format!("hangs/{SETTINGS}"), r#"{"probe_timeout_seconds": 300}"#);
    site.write("../rogue.wasm", rogue("rogue modest"));
    site.on_tenant("spins", &["probes", "add", "rogue.wasm", "--yes"]).exits(0);
    for name in ["hangs/secrets/GITHUB_TOKEN", "spins/secrets/ROGUE_KEY"] {
        site.write(name, KEY);
    }
    let serving = site.serve(&FLEET);
    wait_until("the vendor hangs", || hanging.requests().len() >= 3);

    site.write(".new/secrets/GITHUB_TOKEN", KEY);
    site.tenant(".new", json!([{"id": "github", "base_url": github.url()}]));
    std::fs::rename(site.path(".new"), site.path("quiet")).unwrap();
    let key = |name| text(&site.on_tenant(name, &["keys"]).json()["accessKey"]).to_owned();
    assert_eq!(serving.after_a_cycle(&key("quiet"))["integrations"]["github"]["status"], "healthy");
    for rogue in ["hangs", "spins"] {
        let status =
            serving.status_when(&key(rogue), "it is shown", |status| status["runAt"].is_string());
        let all = status["integrations"].as_object().unwrap().values();
        assert!(
            all.filter(|each| each["lastChecked"].is_null()).count() > 50,
            "{rogue} is still waiting"
        );
    }
    assert_eq!(hanging.requests().len(), 3, "one of its four places is kept for other vendors");

    // Neither a cycle that hangs nor settings that are invalid keep a key from being replaced.
    let old = key("hangs");
    site.write(&format!("hangs/{SETTINGS}"), "{");
    site.on_tenant("hangs", &["keys", "--rotate"]).exits(0);
    wait_until("the old key is refused", || serving.get_with(&old, "/").status == 401);
}

#[test]
fn a_tenant_cannot_grow_its_routines_without_bound() {
    let site = fleet(&[], "max_routines = 2");
    let run = |ids: std::ops::Range<u32>| {
        let list: Value = ids.map(|n| routine(&n.to_string(), json!({}))).collect();
        site.write(&format!("a/{ROUTINES}"), list.to_string());
        site.on_tenant("a", &["run"])
    };
    assert_has(&run(0..3).exits(1).stderr, &["more than 2 routines"]);
    (0..6).for_each(|n| drop(run(2 * n..2 * n + 2).exits(0)));
    assert_has(&run(20..22).exits(1).stderr, &["too many routines are remembered"]);
}

#[test]
fn checks_are_capped_at_one_origin_and_for_each_tenant() {
    for (limit, at_once) in [("checks_per_origin = 3", 3), ("checks_at_once = 1", 2)] {
        let hanging = Vendor::start("github");
        hanging.set(Mood::Silent);
        let site = fleet(&[hanging.url()], &format!("max_probe_seconds = 2\n{limit}"));
        let entry = |id| json!({"id": id, "type": "github", "base_url": hanging.url()});
        for name in ["a", "b"] {
            site.tenant(name, json!([entry("x"), entry("y")]));
            site.write(&format!("{name}/secrets/GITHUB_TOKEN"), KEY);
        }
        site.host(&[&["run"], &FLEET[..]].concat()).exits(0);
        // A check past the cap cannot start until an earlier one has timed out.
        let requests = hanging.requests();
        assert_eq!(requests.len(), 4);
        assert!((requests[at_once].at - requests[0].at).as_secs() >= 1, "{limit}");
    }
}

#[test]
fn connections_that_lose_the_race_to_a_reused_one_do_not_pile_up() {
    let (github, certificate) = Vendor::start_tls("github");
    let url = only_one_connection_to(github.url());
    let mut site = fleet(&[&url], "cycles_at_once = 16");
    site.write("../ca.pem", certificate);
    site.variable("SSL_CERT_FILE", "ca.pem");
    for n in 0..150 {
        site.tenant(&format!("t{n}"), json!([{"id": "github", "base_url": url}]));
        site.write(&format!("t{n}/secrets/GITHUB_TOKEN"), KEY);
    }
    let mut run = site.command("/bin/sh");
    run.args(["-c", "ulimit -n 200; exec \"$@\"", "sh", HOST, "run"]).args(FLEET);
    let ran = Ran::from(run.output().unwrap()).exits(0);
    assert_eq!(ran.stdout.matches("1/1 healthy").count(), 150, "{}", ran.stdout);
}

/// An address that passes its first connection on, and leaves the rest in their handshakes.
fn only_one_connection_to(url: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = TcpStream::connect(url.trim_start_matches("https://")).unwrap();
    let own = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let client = listener.accept().unwrap().0;
        for (from, to) in [(&client, &server), (&server, &client)] {
            let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
            to.set_nodelay(true).unwrap();
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        }
        let mut stalled = std::collections::VecDeque::new();
        for connection in listener.incoming() {
            stalled.push_back(connection);
            stalled.drain(..stalled.len().saturating_sub(300));
        }
    });
    own
}

#[test]
fn a_server_that_is_stopping_begins_no_check_that_was_still_waiting_for_its_turn() {
    let vendor = Server::start(|_| Reply::never());
    let site = fleet(&[vendor.url()], "checks_per_origin = 1\nmax_probe_seconds = 6");
    let entry = |n| json!({"id": format!("api{n}"), "type": "http", "base_url": vendor.url(), "settings": {"read": {"path": "/"}}});
    site.tenant("acme", Value::from_iter((0..10).map(entry)));
    let serving = site.serve(&FLEET);
    wait_until("the first is under way", || vendor.count() == 1);

    serving.stop();
    assert_eq!(vendor.count(), 1);
}
