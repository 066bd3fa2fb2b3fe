//! `host backup` and `host restore`, within the local back end and between the two.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use stand_ins::{KEY, Mood, Postgres, Reply};

use crate::fleet_site::*;
use crate::harness::*;
use crate::stored::stored;

/// Each tenant in a backup, less what counts commits.
fn content(site: &Site, file: &str) -> Vec<Value> {
    let mut text = String::new();
    let packed = std::fs::read(site.path(&format!("../{file}"))).unwrap();
    flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut text).unwrap();
    let read = |line: &str| {
        let mut dump: Value = serde_json::from_str(line).unwrap();
        dump["state"]["meta"]["revision"].take();
        dump["pings"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|ping| ping["is_late"] = true.into());
        dump
    };
    text.lines().skip(1).map(read).collect()
}

#[test]
fn a_backup_made_while_serving_brings_back_keys_approvals_and_a_rotated_token() {
    let (site, linear) = Site::watching("linear");
    site.add_component(&rogue("rogue modest"));
    site.secret("LINEAR_REFRESH_TOKEN", "refresh-0");
    linear.answer(
        "/oauth/token",
        Reply::json(200, json!({"access_token": KEY, "refresh_token": "refresh-1"})),
    );
    let serving = site.serve(&[]);
    serving.after_a_cycle("");
    let keys = site.host(&["keys"]).json();
    serving
        .call(text(&keys["accessKey"]), "PUT /api/v1/routines/job", json!({"schedule": "@daily"}))
        .is(200);
    assert_has(&site.host(&["backup", "saved"]).exits(0).stdout, &["Saved one root"]);
    assert_eq!(site.path("../saved").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(&site.host(&["backup", "saved"]).exits(2).stderr, &["--force"]);
    serving.stop();

    let before = site.files();
    assert_has(&site.host(&["restore", "saved"]).exits(2).stderr, &["nothing was changed"]);
    assert!(site.files() == before);
    for folder in ["brain/integration-health", "secrets/.issued", "secrets/.rotated"] {
        std::fs::remove_dir_all(site.path(folder)).unwrap();
    }
    site.host(&["restore", "saved"]).exits(0);
    assert_eq!(site.issued("accessKey"), keys["accessKey"]);
    assert!(!site.host(&["probes", "list"]).stdout.contains("not approved"));
    assert_eq!(site.host(&["run", "--json"]).json()["routines"]["job"]["status"], "healthy");
    let last =
        linear.requests().into_iter().rfind(|request| request.path == "/oauth/token").unwrap();
    assert_eq!(last.field("refresh_token"), "refresh-1");
}

#[test]
fn a_file_that_is_not_a_whole_backup_changes_nothing() {
    let (site, _github) = Site::watching("github");
    site.host(&["backup", "saved"]).exits(2);
    site.run(0);
    site.host(&["backup", "saved"]).exits(0);
    let whole = std::fs::read(site.path("../saved")).unwrap();
    for (bytes, why) in [
        (&whole[..whole.len() - 4], "cut short"),
        (b"{}", "not a file that"),
        (b"", "not a file that"),
    ] {
        site.write("../bad", bytes);
        let before = site.files();
        assert_has(&site.host(&["restore", "bad", "--force"]).exits(2).stderr, &["bad: ", why]);
        assert!(site.files() == before);
    }
    assert_has(
        &site.host(&["restore", "saved", "--tenants", "root"]).exits(2).stderr,
        &["holds one root"],
    );
}

#[test]
fn one_tenant_can_be_restored_from_the_backup_of_all() {
    let site = fleet(&[], "");
    let before = ["a", "b"].map(|name| site.on_tenant(name, &["init"]).exits(0).json());
    assert_has(
        &site.host(&[&["backup", "saved"], &FLEET[..]].concat()).exits(0).stdout,
        &["2 tenants"],
    );
    let rotated = ["a", "b"].map(|name| site.on_tenant(name, &["keys", "--rotate"]).json());
    site.on_tenant("a", &["restore", "saved", "--force"]).exits(0);
    assert_eq!([&site.keys_of(Some("a")), &site.keys_of(Some("b"))], [&before[0], &rotated[1]]);
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn a_released_root_moves_to_postgresql_and_back_whole() {
    let (mut site, server) = (stored(&["0.1.0", "schema-2"]), Postgres::start());
    let (github, _notion, slack) =
        (site.watch("github", json!({})), site.watch("notion", json!({})), site.slack());
    let url = server.url();
    let there = |arguments: &[&str]| site.host(&[arguments, &["--database", &url]].concat());
    let keys = site.host(&["keys"]).json();
    assert_has(&there(&["status"]).exits(2).stderr, &["is here, and not in the database"]);

    site.host(&["backup", "first"]).exits(0);
    there(&["restore", "first"]).exits(0);
    assert_has(&site.host(&["status"]).exits(2).stderr, &["its state is in a database"]);
    there(&["backup", "second"]).exits(0);
    assert!(content(&site, "first") == content(&site, "second"));
    assert_eq!(there(&["keys"]).json(), keys);

    github.set(Mood::DeadKey);
    let ran = there(&["run", "--json", "--now", &at(40)]).exits(0);
    assert_eq!(ran.routine("kept")["executionRecord"]["lastSuccessfulRunAt"], at(35));
    assert!(ran.alerts().iter().all(|alert| !alert.contains("github")), "{:?}", ran.alerts());
    there(&["backup", "third"]).exits(0);
    site.host(&["restore", "third"]).exits(2);
    site.host(&["restore", "third", "--force"]).exits(0);
    site.host(&["backup", "fourth"]).exits(0);
    assert!(content(&site, "third") == content(&site, "fourth"));

    github.set(Mood::Healthy);
    assert_eq!(site.run(50).alerts(), ["restored integration:github"]);
    assert!(slack.posted().last().unwrap()["thread_ts"].is_string());
    assert_has(&site.host(&["history", "github"]).stdout, &[&at(0), &at(50)]);
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn a_released_tenant_keeps_its_keys_and_ping_uuids_there_and_back() {
    let (site, server) = (fleet(&[], ""), Postgres::start());
    // As the release wrote them.
    for (file, key) in [(".admin-key", "a"), ("acme/access-key", "b"), ("acme/ping-key", "c")] {
        site.write(&format!(".state/{file}"), key.repeat(32));
    }
    site.write(".state/acme/host.db", std::fs::read(stored(&["schema-2"]).path(DATABASE)).unwrap());
    site.tenant("acme", json!([]));
    let before = [site.keys_of(None), site.keys_of(Some("acme"))];
    assert_eq!(before[1]["pingKey"], "c".repeat(32));
    let on_all =
        |site: &Site, arguments: &[&str]| site.host(&[arguments, &FLEET].concat()).exits(0);
    on_all(&site, &["backup", "first"]);

    let mut site = site;
    site.variable("HOST_DATABASE_URL", server.url());
    std::fs::remove_dir_all(site.path(".state")).unwrap();
    on_all(&site, &["restore", "first"]);
    assert_eq!([site.keys_of(None), site.keys_of(Some("acme"))], before);
    on_all(&site, &["backup", "second"]);
    site.environment.remove("HOST_DATABASE_URL");
    on_all(&site, &["restore", "second"]);
    assert_eq!([site.keys_of(None), site.keys_of(Some("acme"))], before);
    assert_has(&site.on_tenant("acme", &["history", "github"]).exits(0).stdout, &[&at(0)]);
}

#[test]
fn a_restored_fleet_has_its_own_tenants_and_no_other() {
    let (site, other) = (fleet(&[], ""), fleet(&[], ""));
    [&site, &other].iter().for_each(|site| site.tenant("acme", json!([])));
    let keys = site.keys_of(None);
    site.on_tenant("acme", &["run"]).exits(0);
    let file = site.path("../all").display().to_string();
    site.host(&[&["backup", &file], &FLEET[..]].concat()).exits(0);
    other.host(&[&["restore", &file], &FLEET[..]].concat()).exits(0);
    assert_eq!(other.keys_of(None), keys);
    let ran = other.host(&[&["run", "--json"], &FLEET[..]].concat()).json();
    assert_eq!(Vec::from_iter(ran["tenants"].as_object().unwrap().keys()), ["acme"]);
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn tenants_move_one_by_one_and_none_is_used_where_its_state_is_not() {
    let (site, server) = (fleet(&[], ""), Postgres::start());
    let there = ["--database", &server.url()];
    let on = |name, arguments: &[&str], place: &[&str]| {
        site.on_tenant(name, &[arguments, place].concat())
    };
    for name in ["x", "y"] {
        site.tenant(name, json!([]));
        on(name, &["run"], &[]).exits(0);
    }
    let keys = site.keys_of(Some("y"));
    for name in ["x", "y"] {
        assert_has(&on("y", &["keys"], &there).exits(2).stderr, &["y is here"]);
        on(name, &["backup", name], &[]).exits(0);
        on(name, &["restore", name], &there).exits(0);
        on(name, &["status"], &there).exits(0);
        on(name, &["status"], &[]).exits(2);
    }
    assert_eq!(on("y", &["keys"], &there).json(), keys);
    on("x", &["restore", "x", "--force"], &[]).exits(0);
    on("y", &["keys"], &[]).exits(2);
}
