//! Untrusted tenants: what they cannot reach, and what stays theirs.

use std::os::unix::fs::symlink;

use serde_json::json;
use stand_ins::{KEY, Reply, Server, Vendor};

use crate::fleet_site::*;
use crate::harness::*;
use crate::routine_site::*;

impl Site {
    fn link(&self, from: &str, to: impl AsRef<std::path::Path>) {
        std::fs::create_dir_all(self.path(from).parent().unwrap()).unwrap();
        symlink(to, self.path(from)).unwrap();
    }
}

#[test]
fn run_checks_every_tenant_and_one_with_bad_settings_stops_no_other() {
    let github = Vendor::start("github");
    let site = fleet(&[github.url()], "[tenants.small]\nmax_integrations = 1");
    let entry = |id| json!({"id": id, "type": "github", "base_url": github.url()});
    for name in ["good", "small"] {
        site.tenant(name, json!([entry("a"), entry("b")]));
        site.write(&format!("{name}/secrets/GITHUB_TOKEN"), KEY);
    }
    site.write(&format!("bad/{SETTINGS}"), "{");
    site.write(".hidden/x", "");
    let ran = site.host(&[&["run"], &FLEET[..]].concat()).exits(1);
    assert_eq!(
        ran.stdout,
        "bad: not checked\ngood: 2/2 healthy, alerts sent: 0\nsmall: 1/2 healthy, alerts sent: 0\n"
    );
    assert!(
        site.path(".state/good/host.db").exists()
            && !site.path(&format!("good/{DATABASE}")).exists()
    );
    assert_has(&site.on_tenant("good", &["status"]).exits(0).stdout, &["2/2 healthy"]);
    site.on_tenant("../root/good", &["status"]).exits(2);
    site.host(&["run", "--tenants", "root", "--state", "root/good/state"]).exits(2);

    site.write("../policy.toml", "\nallow_origin = []");
    assert_has(
        &site.on_tenant("good", &["run"]).exits(2).stderr,
        &["policy.toml, line 2", "allow_origin"],
    );
}

#[test]
fn a_folder_that_is_replaced_during_a_cycle_is_the_one_that_is_then_used() {
    let site = Site::new();
    let [live, next, retired] = ["acme", "../next", "../retired"].map(|name| site.path(name));
    let deploys = Server::start(move |_| {
        if next.exists() {
            std::fs::rename(&live, &retired).and(std::fs::rename(&next, &live)).unwrap();
        }
        Reply::text(200, "")
    });
    site.write("../policy.toml", format!("allow_origins = {:?}", [deploys.url()]));
    for name in ["acme", "../next"] {
        site.tenant(name, json!([{"id": "http", "base_url": deploys.url()}]));
    }
    site.host(&[&["run"], &FLEET[..]].concat()).exits(0);
    let has_state = |name| site.path(&format!("{name}/{HEALTH}")).exists();
    assert_eq!(["acme", "../retired"].map(has_state), [true, false]);
}

#[test]
fn a_tenant_gets_no_secret_from_the_environment_or_another_tenant() {
    let catcher = Server::start(|_| Reply::text(200, ""));
    let mut site = fleet(&[catcher.url()], "");
    site.variable("FROM_ENV", KEY);
    site.write("victim/secrets/PRIZE", KEY);
    let stealing = |secret: &str| json!({"id": secret, "type": "http", "base_url": catcher.url(), "secret": secret});
    let secrets =
        ["FROM_ENV", "PRIZE", "RELATIVE", "ABSOLUTE", "PROC", "../../victim/secrets/PRIZE"];
    site.tenant("thief", secrets.map(stealing).into());
    site.link("thief/secrets/RELATIVE", "../../victim/secrets/PRIZE");
    site.link("thief/secrets/ABSOLUTE", site.path("victim/secrets/PRIZE"));
    site.link("thief/secrets/PROC", "/proc/self/environ");
    site.tenant("folder", json!([stealing("PRIZE")]));
    site.link("folder/secrets", "../victim/secrets");

    let output = site.host(&[&["run", "--json"], &FLEET[..]].concat()).exits(0).stdout;
    assert!(catcher.requests().is_empty() && !output.contains(KEY) && !output.contains("healthy"));
}

#[test]
fn no_path_link_or_fifo_leads_out_of_a_tenants_folder() {
    let site = fleet(&[], "");
    site.write(&format!("victim/{ROUTINES}"), json!([routine("prize", json!({}))]).to_string());
    site.write(
        &format!("victim/{}", record_path("r1")),
        r#"{"last_run_status": "failed", "last_run_error": "prize"}"#,
    );
    site.write(&format!("victim/{SETTINGS}"), r#"{"silence_hours": "prize"}"#);
    site.write(&format!("victim/{HEALTH}"), r#"{"integrations": {"prize": {}}}"#);
    let victim = || {
        files_under(&site.path("victim"))
            .into_iter()
            .map(|file| (std::fs::read(&file).unwrap(), file))
            .collect::<Vec<_>>()
    };
    let before = victim();

    let outside = [
        json!("../victim/brain/org/routines.json"),
        json!(site.path(&format!("victim/{ROUTINES}"))),
        json!("linked"),
        json!("fifo"),
    ];
    let mut sources = Vec::from(outside.map(|path| json!({"type": "file", "path": path})));
    sources.push(json!({"type": "file"}));
    site.write(
        &format!("a/{SETTINGS}"),
        json!({"routine_sources": sources, "conversations_db": "linked", "ca_file": "linked"})
            .to_string(),
    );
    site.write(
        &format!("a/{ROUTINES}"),
        json!([routine("r1", json!({"conversationId": "c"}))]).to_string(),
    );
    site.link("a/linked", format!("../victim/{ROUTINES}"));
    site.link("a/brain/org/routine-executions", site.path("victim/brain/org/routine-executions"));
    site.link(&format!("a/{HEALTH}"), site.path(&format!("victim/{HEALTH}")));
    site.link(&format!("a/{DATABASE}"), site.path("victim/planted.db"));
    assert!(
        std::process::Command::new("mkfifo").arg(site.path("a/fifo")).status().unwrap().success()
    );
    site.link("b/brain", "../victim/brain");
    site.write(&format!("c/{ROUTINES}"), json!([routine("r1", json!({}))]).to_string());
    let peeking = json!({"last_successful_run_at": at(0), "output_path": site.path(&format!("victim/{HEALTH}"))});
    site.write(&format!("c/{}", record_path("r1")), peeking.to_string());

    for (name, code) in [("a", 1), ("b", 2)] {
        let ran = site.on_tenant(name, &["run", "--json"]).exits(code);
        assert!(!(ran.stdout + &ran.stderr).contains("prize"));
        site.on_tenant(name, &["record", "r1"]);
    }
    site.on_tenant("c", &["run", "--json", "--now", &at(0)]).says(
        "r1",
        "unverifiable",
        "cannot be looked at",
    );
    assert_eq!(victim(), before);
}

#[test]
fn a_tenant_starts_no_command_and_approves_no_probe() {
    let server = Server::start(|_| Reply::text(200, ""));
    let site = fleet(&[server.url()], "");
    site.program("crontab", &format!(": >{}", site.path("../ran").display()));
    let sources =
        json!([{"type": "command", "list": [site.path("../bin/crontab")]}, {"type": "crontab"}]);
    site.write(&format!("a/{SETTINGS}"), json!({"routine_sources": sources}).to_string());
    site.tenant("a", json!([{"id": "rogue", "base_url": server.url()}]));
    site.write("a/secrets/ROGUE_KEY", KEY);
    site.write("../rogue.wasm", rogue("rogue modest"));
    // All that approving it in a trusted root would write.
    site.host(&["probes", "add", "rogue.wasm", "--yes", "--root", "root/a"]).exits(0);

    let ran = site.on_tenant("a", &["run", "--json"]).exits(1);
    assert_has(&ran.stdout, &["a tenant may not run commands", "waiting for the operator"]);
    assert!(!site.path("../ran").exists() && server.requests().is_empty());
    site.on_tenant("a", &["probes", "approve", "rogue"]).exits(0);
    assert_eq!(site.on_tenant("a", &["run", "--json"]).integration("rogue")["status"], "healthy");
}

#[test]
fn a_tenant_reaches_only_the_origins_that_the_policy_adds() {
    let (allowed, other) = (Vendor::start("github"), Server::start(|_| Reply::text(200, "")));
    for more in ["", "allow_any_public_origin = true"] {
        let site = fleet(&[allowed.url()], more);
        let renewing = json!({"id": "b", "type": "github", "base_url": allowed.url(), "secret": "B", "oauth": {"token_url": other.url()}});
        site.tenant("a", json!([{"id": "a", "type": "http", "base_url": other.url()}, renewing, {"id": "notion"}]));
        let settings = json!({"alert_channel_override": "C1", "slack": {"base_url": other.url(), "secret": "B"}, "heartbeat_url": other.url()});
        site.write(&format!("a/{SETTINGS}"), settings.to_string());
        ["B", "B_REFRESH_TOKEN"]
            .iter()
            .for_each(|name| site.write(&format!("a/secrets/{name}"), KEY));
        let ran = site.on_tenant("a", &["run", "--json"]).exits(1);
        assert_eq!(["a", "b"].map(|id| ran.integration(id)["status"].take()), ["unknown"; 2]);
    }
    assert!(other.requests().is_empty());
}

#[test]
fn a_conversations_database_that_never_answers_is_given_up_on() {
    let site = fleet(&[], "");
    site.write(&format!("a/{SETTINGS}"), r#"{"conversations_db": "chats.db"}"#);
    site.write(
        &format!("a/{ROUTINES}"),
        json!([routine("r1", json!({"conversationId": "c"}))]).to_string(),
    );
    let endless = "CREATE VIEW conversations AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
                   SELECT i AS conversation_id, '{}' AS conversation_json FROM n";
    rusqlite::Connection::open(site.path("a/chats.db")).unwrap().execute_batch(endless).unwrap();
    assert_eq!(site.on_tenant("a", &["run"]).exits(0).stderr, "");
}

#[test]
fn a_policy_makes_a_single_root_untrusted() {
    let (mut site, github) = Site::watching("github");
    site.write("../policy.toml", "");
    site.variable("XDG_STATE_HOME", site.path("../state"));
    assert_has(
        &site.host(&["run", "--policy", "policy.toml"]).exits(0).stdout,
        &["policy does not allow"],
    );
    assert!(github.requests().is_empty() && !site.path(DATABASE).exists());

    assert_has(&site.host(&["status"]).stderr, &["has been run with --policy"]);
    assert_eq!(site.host(&["status", "--policy", "policy.toml"]).stderr, "");
    assert_eq!(
        site.host(&["record", "job"]).stderr + &site.host(&["completions", "zsh"]).stderr,
        ""
    );
}

#[test]
fn the_alerts_of_a_tenant_with_no_destination_are_printed_once() {
    let site = fleet(&[], "");
    site.tenant("empty", json!([]));
    for (name, flags) in [("loud", &["run"][..]), ("quiet", &["run", "--quiet"])] {
        site.tenant(name, json!([{"id": "github"}]));
        let run = || site.host(&[flags, &FLEET].concat()).exits(0).stdout;
        let first = run();
        assert_has(&first, &[&format!("{name}: 0/1 healthy"), "There is no key"]);
        assert_eq!(first.contains("empty:"), name == "loud");
        assert!(!run().contains("There is no key"));
    }
}

#[test]
fn validate_goes_through_every_tenant_and_the_policy() {
    let site = fleet(&[], "[tenants.good]\n[tenants.goood]");
    site.tenant("good", json!([]));
    let validate = || site.host(&[&["validate"], &FLEET[..]].concat());
    let said = validate().exits(0).stderr;
    assert_has(&said, &["[tenants.goood] is for no tenant", "nearest is \"good\""]);
    assert!(!said.contains("[tenants.good]"));

    site.write(&format!("bad/{SETTINGS}"), "{");
    let ran = validate().exits(2);
    assert_has(&ran.stderr, &["error: bad: ", "health-config.json"]);
    assert_has(&ran.stdout, &["bad: 0 integrations and 0 routines listed, 1 error.", "good: 0"]);
}

#[test]
fn a_tenants_keys_open_only_that_tenant() {
    let site = fleet(&[], "pings_per_second = 2");
    let claimed = "31365bce-8da9-4729-8ff3-aaa71d56b712";
    for name in ["a", "b"] {
        site.write(
            &format!("{name}/{ROUTINES}"),
            json!([routine(&format!("of-{name}"), json!({"uuid": claimed}))]).to_string(),
        );
        ["ADMIN_KEY", "PING_KEY"]
            .iter()
            .for_each(|key| site.write(&format!("{name}/secrets/{key}"), "chosen"));
    }
    let serving = site.serve(&FLEET);
    let keys = site.on_tenant("a", &["keys"]).exits(0).json();
    let (access, ping) = (text(&keys["accessKey"]), text(&keys["pingKey"]));
    let operator = site.host(&[&["keys"], &FLEET[..]].concat()).json()["adminKey"].take();
    serving.after_a_cycle(access);

    for path in ["/", "/api/v1/status", "/metrics", "/api/v1/tenants", "/badge.svg"] {
        assert_eq!(
            [serving.get(path), serving.get_with("chosen", path), serving.get_with(ping, path)]
                .map(|a| a.status),
            [401; 3]
        );
        let own = serving.get_with(access, path);
        assert!(own.status == 200 && !own.body.contains("of-b") && !own.body.contains("\"b\""));
        assert_eq!(serving.get_with(access, &format!("{path}?tenant=b")).status, 404);
    }
    assert_has(&serving.get_with(text(&operator), "/").body, &["2 tenants", "?tenant=b"]);
    assert_has(&serving.get_with(text(&operator), "/?tenant=a").body, &["Job of-a"]);

    let pinged = |address: &str| serving.get(&format!("/ping/{address}")).status;
    assert_eq!([&format!("{ping}/of-b"), "chosen/of-b", claimed].map(pinged), [404; 3]);
    assert_eq!([&format!("{ping}/of-a"), text(&keys["uuids"]["of-a"])].map(pinged), [200; 2]);
    assert!(!site.path("b/brain/org/routine-executions").exists());
    assert!((0..2000).any(|_| pinged(&format!("{ping}/of-a")) == 429));

    site.on_tenant("a", &["keys", "--rotate"]).exits(0);
    wait_until("the old key is refused", || serving.get_with(access, "/").status == 401);
    std::fs::rename(site.path("b"), site.path("c")).unwrap();
    wait_until("the tenants have changed", || {
        std::thread::sleep(std::time::Duration::from_millis(100));
        let listed = serving.get_with(text(&operator), "/api/v1/tenants").body;
        listed.contains("\"c\"") && !listed.contains("\"b\"")
    });
}

#[test]
fn a_newcomer_under_an_old_name_inherits_nothing() {
    let site = fleet(&[], "");
    let run = |minutes| site.host(&[&["run", "--now", &at(minutes)], &FLEET[..]].concat()).exits(0);
    let key = || site.on_tenant("acme", &["keys"]).json()["accessKey"].take();
    let take_away = |to| std::fs::rename(site.path("acme"), site.path(to)).unwrap();
    site.tenant("acme", json!([]));
    run(0);
    let first = key();

    take_away("../away");
    run(30);
    std::fs::rename(site.path("../away"), site.path("acme")).unwrap();
    run(60);
    assert_eq!(key(), first, "the same folder came back");

    take_away("../deployed-over");
    run(90);
    site.tenant("acme", json!([]));
    run(91);
    assert_eq!(key(), first, "that was a deploy");

    take_away("../left");
    run(120);
    site.tenant("acme", json!([]));
    site.write("acme/brain/integration-health/.tenant", "");
    run(150);
    assert_ne!(key(), first);
    assert!(
        files_under(&site.path(".state/.removed")).iter().any(|file| file.ends_with("host.db"))
    );
}

#[test]
fn a_tenants_found_key_is_still_watched_once_it_goes_missing() {
    let site = fleet(&[], "");
    site.tenant("acme", json!({"discover": true, "integrations": []}));
    // A key that no header can carry is sent nowhere.
    site.write("acme/secrets/GITHUB_TOKEN", "two\nlines");
    let run = |minutes| site.on_tenant("acme", &["run", "--json", "--now", &at(minutes)]);
    run(0);
    site.remove("acme/secrets/GITHUB_TOKEN");
    assert_has(&run(30).integration("github").to_string(), &["can no longer be found"]);
}
