//! What the operator of many tenants is told, and can do.

use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde_json::json;
use stand_ins::{KEY, Mood, Reply, Server, Vendor};

use crate::actions::nth_message;
use crate::fleet_site::*;
use crate::harness::*;

/// Four tenants that use one GitHub, and a webhook for their operator, whose address is a secret.
fn four_tenants() -> (Site, Vendor, Server) {
    let (github, hook) = (Vendor::start("github"), Server::start(|_| Reply::text(200, "")));
    let notifier = "min_check_interval_seconds = 1\n[[notifiers]]\ntype = \"webhook\"\nurl_secret = \"OPERATOR_HOOK\"";
    let mut site = fleet(&[github.url()], notifier);
    site.variable("OPERATOR_HOOK", hook.url());
    for name in ["a", "b", "c", "d"] {
        site.tenant(name, json!([{"id": "github", "base_url": github.url()}]));
        site.write(&format!("{name}/secrets/GITHUB_TOKEN"), KEY);
    }
    (site, github, hook)
}

fn run(site: &Site, minutes: i64) {
    site.host(&[&["run", "--now", &at(minutes)], &FLEET[..]].concat());
}

#[test]
fn a_vendor_that_fails_for_many_is_one_message_and_a_few_dead_keys_are_none() {
    let (site, github, hook) = four_tenants();
    site.write("a/secrets/GITHUB_TOKEN", "dead");
    site.remove("b/secrets/GITHUB_TOKEN");
    site.remove("c/secrets/GITHUB_TOKEN");
    run(&site, 0);
    assert_eq!(hook.count(), 0);

    ["b", "c"].iter().for_each(|name| site.write(&format!("{name}/secrets/GITHUB_TOKEN"), KEY));
    run(&site, 90);
    github.set(Mood::WebPage);
    [120, 150, 180, 210].into_iter().for_each(|minutes| run(&site, minutes));
    assert_has(
        &nth_message(&hook, 1),
        &["GitHub is failing for many tenants", "3 of the 4 that use it", "status page"],
    );
    github.set(Mood::Healthy);
    [240, 270, 300].into_iter().for_each(|minutes| run(&site, minutes));
    assert_has(&nth_message(&hook, 2), &["GitHub is working normally again"]);
    assert_eq!(hook.count(), 2);
}

#[test]
fn a_misconfigured_tenant_is_told_once_with_the_usual_reminder_and_can_be_silenced() {
    let (site, _github, hook) = four_tenants();
    site.write(&format!("a/{SETTINGS}"), "{");
    [0, 30].into_iter().for_each(|minutes| run(&site, minutes));
    assert_has(
        &nth_message(&hook, 1),
        &["The tenant a is not being watched", "health-config.json", "Look at its files"],
    );
    run(&site, DAY + 1);
    assert_has(&nth_message(&hook, 2), &["has been so for 24 hours"]);
    site.host(&[&["silence", "a", "--for", "7d", "--now", &at(DAY + 2)], &FLEET[..]].concat())
        .exits(0);
    run(&site, 3 * DAY);
    assert_eq!(hook.count(), 2);

    site.write(&format!("a/{SETTINGS}"), "{}");
    run(&site, 4 * DAY);
    assert_has(&nth_message(&hook, 3), &["The tenant a is working"]);
    site.write(&format!("b/{LIST}"), "[");
    run(&site, 4 * DAY + 30);
    assert_has(&nth_message(&hook, 4), &["The tenant b needs attention", "could not be read"]);
    assert_has(
        &site.host(&[&["alerts", "test"], &FLEET[..]].concat()).exits(0).stdout,
        &["webhook: sent"],
    );
}

#[test]
fn under_serve_the_operator_is_told_and_its_page_and_metrics_say_what_is_wrong() {
    let (site, github, hook) = four_tenants();
    github.set(Mood::DeadKey);
    let (serving, keys) = (site.serve(&FLEET), site.keys_of(None));
    assert_has(&nth_message(&hook, 1), &["GitHub is failing for many tenants", "4 of the 4"]);
    let read = text(&keys["readKey"]);
    let page = serving.get_with(read, "/").body;
    assert_has(
        &page,
        &[
            "4 problems, among 4 of them",
            "GitHub is failing for many tenants",
            "The key was rejected",
        ],
    );
    let metric = r#"probehost_vendor_integrations{vendor="github",status="broken"} 4"#;
    assert_has(&serving.get_with(read, "/metrics").body, &[metric]);

    site.write(&format!("e/{SETTINGS}"), "{");
    assert_has(&nth_message(&hook, 2), &["The tenant e is not being watched"]);
    serving.stop();
    let _again = site.serve(&FLEET);
    site.write(&format!("e/{SETTINGS}"), "{}");
    assert_has(&nth_message(&hook, 3), &["The tenant e is working normally again"]);
    std::fs::rename(site.path("../root"), site.path("../unmounted")).unwrap();
    assert_has(&nth_message(&hook, 4), &["none of them is being watched"]);
}

#[test]
fn the_loss_of_every_tenant_is_told_though_a_late_save_has_made_the_state_folder_again() {
    let (site, github, hook) = four_tenants();
    github.set(Mood::DeadKey);
    let _serving = site.serve(&FLEET);
    assert_has(&nth_message(&hook, 1), &["4 of the 4"]);

    std::fs::create_dir_all(site.path("../remade/.state")).unwrap();
    let (root, remade) = (site.path("../root"), site.path("../remade"));
    renameat_with(CWD, root, CWD, remade, RenameFlags::EXCHANGE).unwrap();
    assert_has(&nth_message(&hook, 2), &["none of them is being watched"]);
}

#[test]
fn a_mistake_in_the_operators_notifiers_stops_the_start() {
    let site = fleet(&[], "[[notifiers]]\ntype = \"webhok\"");
    let refused = site.host(&[&["serve"], &FLEET[..]].concat()).exits(2);
    assert_has(&refused.stderr, &["policy.toml, line 3", "webhok"]);
}

#[test]
fn a_tenant_is_added_given_new_keys_and_removed_with_nothing_lost_or_inherited() {
    let site = fleet(&[], "");
    let made = site.on_tenant("first", &["init"]).exits(0).json();
    site.on_tenant("../outside", &["init"]).exits(2);
    let (serving, keys) = (site.serve(&FLEET), site.keys_of(None));
    let (operator, opens) = (text(&keys["adminKey"]), |keys: &serde_json::Value| {
        serving.get_with(text(&keys["accessKey"]), "/").status
    });
    let add = |name: &str| serving.call(operator, "POST /api/v1/tenants", json!({"name": name}));
    assert_eq!(["first", ".state", "a/b", ""].map(|name| add(name).status), [409, 400, 400, 400]);

    let added = add("acme").is(201);
    serving
        .call(text(&added["accessKey"]), "PUT /api/v1/routines/job", json!({"schedule": "@daily"}))
        .is(200);
    let rotated = serving.ask(operator, "POST /api/v1/tenants/acme/keys").is(200);
    assert_eq!([&made, &added, &rotated].map(opens), [200, 401, 200]);
    assert_has(
        &serving.ask(text(&rotated["readKey"]), "GET /api/v1/actions").body,
        &["the operator's key", "replaced"],
    );

    site.write("acme/notes.txt", "mine");
    serving.ask(operator, "DELETE /api/v1/tenants/acme").is(200);
    assert_eq!(opens(&rotated), 401);
    assert!(files_under(&site.path(".removed")).iter().any(|file| file.ends_with("notes.txt")));
    let again = add("acme").is(201);
    assert!(again["uuids"] == json!({}) && again["accessKey"] != rotated["accessKey"], "{again}");
    let log = serving.ask(operator, "GET /api/v1/actions").is(200);
    let actions =
        Vec::from_iter(log.as_array().unwrap().iter().map(|entry| text(&entry["action"])));
    assert_eq!(actions, ["add_tenant", "remove_tenant", "add_tenant", "add_tenant"]);
}

#[test]
fn the_operators_heartbeat_stops_while_its_alerts_reach_nobody() {
    let (outside, hook) =
        (Server::start(|_| Reply::text(200, "")), Server::start(|_| Reply::text(500, "")));
    let policy = format!(
        "heartbeat_url = {:?}\n[[notifiers]]\ntype = \"webhook\"\nurl = {:?}",
        outside.url(),
        hook.url()
    );
    let site = fleet(&[], &policy);
    site.tenant("a", json!([]));
    run(&site, 0);
    assert_eq!((outside.count(), hook.count()), (1, 0));

    site.write(&format!("b/{SETTINGS}"), "{");
    run(&site, 30);
    assert!(hook.count() > 0);
    assert_eq!(outside.count(), 1);
}
