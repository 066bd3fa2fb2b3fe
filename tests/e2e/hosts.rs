//! Several hosts on one database.

use serde_json::json;
use stand_ins::{KEY, Mood, Reply, Server, SocketMode, Vendor};

use crate::actions::{nth_message, path_of};
use crate::harness::*;
use crate::hosts_site::Shared;
use crate::replies::post_event;
use crate::routine_site::*;

fn webhook() -> Server {
    Server::start(|_| Reply::text(200, ""))
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn the_load_evens_out_as_hosts_join_and_leave_and_the_operator_sees_it() {
    let shared = Shared::new(&[]);
    (0..6).for_each(|n| shared.site.tenant(&format!("t{n}"), json!([{"id": "fax"}])));
    let first = shared.host();
    shared.wait_for_loads(&[(&first, 6)]);
    let (second, third) = (shared.host(), shared.host());
    shared.wait_for_loads(&[(&first, 2), (&second, 2), (&third, 2)]);
    let shown = |path| third.ask(&shared.operator_key, path).body;
    wait_until("each is on the page", || {
        shown("GET /").matches(" has 2<").count() == 3 && shown("GET /").contains("6 problems")
    });
    assert_has(
        &shown("GET /metrics"),
        &[&format!("-{}\"}} 2", first.id()), "probehost_database_up 1"],
    );

    first.stop();
    assert_eq!(shared.loads().len(), 2, "a clean stop leaves no lease to run out");
    shared.wait_for_loads(&[(&second, 3), (&third, 3)]);
    third.ask(&shared.operator_key, "DELETE /api/v1/tenants/t0").is(200);
    std::fs::remove_dir_all(shared.site.path("t1")).unwrap();
    shared.wait_for_loads(&[(&second, 2), (&third, 2)]);
    let keys =
        second.call(&shared.operator_key, "POST /api/v1/tenants", json!({"name": "t0"})).is(201);
    assert_eq!(
        third.status_when(text(&keys["accessKey"]), "it has a cycle", |status| status["runAt"]
            .is_string())["integrations"],
        json!({})
    );
    assert_eq!(shared.hook.count(), 0, "{}", nth_message(&shared.hook, 1));
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn a_host_that_cannot_see_a_tenant_takes_its_pings_and_actions_and_the_owner_acts_on_them() {
    let (github, hook) = (Vendor::start("github"), webhook());
    let shared = Shared::new(&[github.url(), hook.url()]);
    shared.site.tenant("acme", json!([{"id": "github", "base_url": github.url()}]));
    shared.site.write("acme/secrets/GITHUB_TOKEN", KEY);
    shared.site.write(
        &format!("acme/{ROUTINES}"),
        json!([job("listed", "@yearly", json!({}))]).to_string(),
    );
    shared.site.host(&["record", "listed", "--root", "root/acme"]).exits(0);
    shared.alert("acme", &hook);
    let (owner, other) = (shared.host(), shared.host_elsewhere());
    shared.wait_for_loads(&[(&owner, 1), (&other, 0)]);
    let keys = shared.site.keys_of(Some("acme"));
    let key = text(&keys["accessKey"]);
    other.after_a_cycle(key);

    other
        .request(
            &format!("POST /ping/{}/3", text(&keys["uuids"]["listed"])),
            "",
            &format!("it has {KEY}"),
        )
        .is(200);
    assert_has(&nth_message(&hook, 1), &["Job listed needs attention"]);
    let runs = other.ask(key, "GET /api/v1/subjects/listed/runs").body;
    assert!(runs.contains("it has") && !runs.contains(KEY), "{runs}");

    for (registrar, pinged, id) in [(&owner, &other, "a"), (&other, &owner, "b")] {
        let url = registrar
            .call(key, &format!("PUT /api/v1/routines/{id}"), json!({"schedule": "@daily"}))
            .is(200)["pingUrl"]
            .take();
        pinged.get(&path_of(&url)).is(200);
        assert_eq!(
            registrar.ask(key, &format!("GET /api/v1/subjects/{id}/runs")).is(200)[0]["outcome"],
            "ok"
        );
    }
    other.ask(key, "DELETE /api/v1/routines/b").is(200);
    assert!(!shared.site.path(&format!("acme/{}", record_path("b"))).exists());
    other.ask(key, "DELETE /api/v1/subjects/listed").is(409);

    github.set(Mood::DeadKey);
    other.call(key, "PUT /api/v1/silences/github", json!({"for": "1h"})).is(200);
    assert_eq!(other.ask(key, "POST /api/v1/subjects/github/check").is(200)["status"], "broken");
    assert_has(&other.get_with(key, "/").body, &["Silenced until", "Job listed"]);
    assert_eq!(other.ask(key, "GET /api/v3/channels/").is(200)["channels"][0]["name"], "webhook");
    assert!(hook.count() == 1 && !shared.site.path("../elsewhere/acme").exists());

    let rotated = other.ask(&shared.operator_key, "POST /api/v1/tenants/acme/keys").is(200);
    owner.ask(text(&rotated["accessKey"]), "GET /").is(200);
    owner.ask(key, "GET /").is(401);

    owner.stop();
    other.get(&format!("/ping/{}/a/fail", text(&rotated["pingKey"]))).is(200);
    assert_has(
        &nth_message(&shared.hook, 1),
        &["The tenant acme is not being watched", "No host that can see"],
    );
    let _back = shared.host();
    assert_has(&nth_message(&hook, 2), &["a needs attention"]);
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn a_tenant_has_one_slack_socket_and_any_host_takes_its_replies() {
    let (slack, socket) = (Vendor::start("slack"), SocketMode::start());
    let socket_origin = url::Url::parse(&socket.url().replace("ws:", "http:")).unwrap().origin();
    let shared = Shared::new(&[slack.url(), &socket_origin.ascii_serialization()]);
    slack.answer(
        "apps.connections.open",
        Reply::json(200, json!({"ok": true, "url": socket.url()})),
    );
    let settings =
        json!({"slack": {"base_url": slack.url(), "secret": "ALERT_KEY", "read_threads": false}});
    for (file, content) in [
        (SETTINGS, settings.to_string()),
        (
            ADMIN,
            json!({"admin_slack_channel": "C0ADMIN", "admin_slack_ids": ["U0ADMIN"]}).to_string(),
        ),
        ("secrets/ALERT_KEY", KEY.into()),
        ("secrets/SLACK_APP_TOKEN", format!("xapp-{KEY}")),
        ("secrets/SLACK_SIGNING_SECRET", "signing-secret".into()),
    ] {
        shared.site.write(&format!("acme/{file}"), content);
    }
    let first = shared.host();
    shared.wait_for_loads(&[(&first, 1)]);
    let (second, elsewhere) = (shared.host(), shared.host_elsewhere());
    shared.wait_for_loads(&[(&first, 1), (&second, 0), (&elsewhere, 0)]);
    elsewhere.after_a_cycle(text(&shared.site.keys_of(Some("acme"))["accessKey"]));

    let status = slack.say("C0ADMIN", "1.000001", "U0ADMIN", "status");
    assert_eq!(
        post_event(&elsewhere, "/slack/events?tenant=acme", "guess", 0, &status).status,
        401
    );
    assert_eq!(
        post_event(&elsewhere, "/slack/events?tenant=acme", "signing-secret", 0, &status).status,
        200
    );
    wait_until("it is answered", || slack.posted().len() == 1 && socket.connections() > 0);
    assert_eq!(socket.connections(), 1);
    first.stop();
    wait_until("the next host has connected", || socket.connections() == 2);
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn while_the_database_is_away_pings_are_refused_the_operator_is_told_once_and_no_job_is_blamed() {
    let hook = webhook();
    let shared = Shared::new(&[hook.url()]);
    shared.alert("acme", &hook);
    let hosts = [shared.host(), shared.host()];
    let keys = shared.site.keys_of(Some("acme"));
    let (key, ping) = (text(&keys["accessKey"]), text(&keys["pingKey"]));
    hosts[0].after_a_cycle(key);
    let due = epoch(15);
    for id in ["ran", "missed"] {
        let once = json!({"schedule": due.to_string(), "grace": "1s"});
        hosts[0].call(key, &format!("PUT /api/v1/routines/{id}"), once).is(200);
    }
    hosts[1].get(&format!("/ping/{ping}/ran/log")).is(200);

    shared.database.stop();
    assert!(epoch(0) < due, "the machine is too slow for this test");
    wait_until("the job is due", || epoch(0) >= due);
    for host in &hosts {
        let statuses = ["/healthz", "/readyz", "/ping/other/job"].map(|path| host.get(path).status);
        assert_eq!((statuses, host.get_with(key, "/api/v1/status").status), ([200, 503, 503], 503));
    }
    hosts.iter().for_each(|host| drop(host.get(&format!("/ping/{ping}/new?create=1")).is(503)));
    hosts[1].get(&format!("/ping/{ping}/ran")).is(503);

    let told = nth_message(&shared.hook, 1);
    assert!(
        told.contains("The database 127.0.0.1/postgres cannot be reached")
            && !told.contains("pg-password"),
        "{told}"
    );
    wait_until("both are past their grace", || epoch(0) > due + 3);

    shared.database.resume();
    assert_has(&nth_message(&hook, 1), &["missed needs attention"]);
    assert_eq!(hosts[0].ask(key, "GET /api/v1/subjects/ran").is(200)["status"], "healthy");
    hosts[0].call("", &format!("POST /ping/{ping}/ran"), json!("sent again")).is(200);
    let runs = hosts[0].ask(key, "GET /api/v1/subjects/ran/runs").is(200).to_string();
    assert!(runs.matches("endedAt").count() == 1 && runs.contains("sent again"), "{runs}");
    assert_eq!([hook.count(), shared.hook.count()], [1, 1]);
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn a_single_root_has_a_second_host_on_standby() {
    let (mut site, database) = (Site::new(), stand_ins::Postgres::start());
    site.variable("HOST_DATABASE_URL", database.url());
    let hook = site.webhook();
    let first = site.serve(&[]);
    first.after_a_cycle("");
    let (second, ping) = (site.serve(&[]), site.issued("pingKey"));
    second.get(&format!("/ping/{ping}/a/fail?create=1")).is(201);
    assert_has(&nth_message(&hook, 1), &["a needs attention"]);
    first.stop();
    second.get(&format!("/ping/{ping}/a")).is(200);
    assert_has(&nth_message(&hook, 2), &["a is working"]);
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn a_host_that_has_not_heard_from_the_others_calls_no_ping_unknown() {
    let (mut site, database) = (Site::new(), stand_ins::Postgres::start());
    let relay = stand_ins::Relay::start(database.port);
    site.variable("HOST_DATABASE_URL", stand_ins::Postgres::url_at(relay.port));
    site.set(json!({}));
    let serving = site.serve(&[]);
    serving.after_a_cycle("");
    let path = format!("/ping/{}/just-added", site.issued("pingKey"));
    assert_eq!(serving.get(&path).status, 404);
    relay.set_cut(true);
    assert_eq!(serving.get(&path).status, 503);
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn a_host_that_is_stopping_hands_over_the_other_tenants_while_one_waits_for_its_vendor() {
    let vendor = Server::start(|_| Reply::never());
    let shared = Shared::new(&[vendor.url()]);
    let waits = json!([{"id": "api", "type": "http", "base_url": vendor.url(), "settings": {"read": {"path": "/"}}}]);
    (0..4).for_each(|n| shared.site.tenant(&format!("t{n}"), json!([])));
    let first = shared.host();
    shared.wait_for_loads(&[(&first, 4)]);
    let second = shared.host();
    shared.wait_for_loads(&[(&first, 2), (&second, 2)]);
    let own = format!(
        "SELECT min(tenants.name) FROM probehost.tenants JOIN probehost.live_hosts ON id = owner
        WHERE tenants.name LIKE 't%' AND live_hosts.name LIKE '%-{}'",
        first.id()
    );
    shared.site.tenant(&shared.database.sql(&own), waits);
    wait_until("its vendor is asked", || vendor.count() == 1);

    first.ask_to_stop();
    shared.wait_for_loads(&[(&first, 1), (&second, 3)]);
    shared.wait_for_loads(&[(&second, 4)]);
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn pings_that_many_tenants_send_together_all_become_runs() {
    let shared = Shared::new(&[]);
    let names = Vec::from_iter((0..6).map(|n| format!("t{n}")));
    for name in &names {
        shared.site.tenant(name, json!([]));
        let routines = json!([job("job", "@yearly", json!({}))]);
        shared.site.write(&format!("{name}/{ROUTINES}"), routines.to_string());
    }
    let (owner, other) = (shared.host(), shared.host_elsewhere());
    shared.wait_for_loads(&[(&owner, 6), (&other, 0)]);
    let keys = Vec::from_iter(names.iter().map(|name| shared.site.keys_of(Some(name))));
    keys.iter().for_each(|keys| drop(other.after_a_cycle(text(&keys["accessKey"]))));

    std::thread::scope(|scope| {
        for keys in &keys {
            let (other, path) = (&other, format!("/ping/{}/job", text(&keys["pingKey"])));
            scope.spawn(move || (0..30).for_each(|_| drop(other.get(&path).is(200))));
        }
    });
    let runs = "SELECT count(*) FROM probehost.runs WHERE outcome = 'ok'";
    wait_until("each is a run", || shared.database.sql(runs) == "180");
    for name in &names {
        let file = format!("{name}/brain/integration-health/routine-health-state.json");
        wait_until("the JSON file has it", || {
            shared.site.read_json(&file)["routines"]["job"]["lastFiredAt"].is_string()
        });
    }
}
