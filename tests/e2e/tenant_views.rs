//! What the operator and a tenant are shown, and what one tenant cannot do to the host's health.

use serde_json::{Value, json};
use stand_ins::{KEY, Mood, Vendor};

use crate::harness::*;
use crate::routine_site::ROUTINES;
use crate::serve_site::Serving;

const FLEET: [&str; 4] = ["--tenants", "root", "--policy", "policy.toml"];
const OPERATOR: &str = "operator-key";

/// The tenant `acme` watches GitHub.
fn fleet(policy: &str) -> (Site, Vendor) {
    let (mut site, github) = (Site::new(), Vendor::start("github"));
    site.variable("ADMIN_KEY", OPERATOR);
    site.write("../policy.toml", format!("allow_origins = [{:?}]\n{policy}", github.url()));
    site.write(
        &format!("acme/{LIST}"),
        json!([{"id": "github", "base_url": github.url()}]).to_string(),
    );
    site.write("acme/secrets/GITHUB_TOKEN", KEY);
    (site, github)
}

fn on_acme(site: &Site, arguments: &[&str]) -> Ran {
    site.host(&[arguments, &FLEET, &["--tenant", "acme"]].concat())
}

fn first_tenant(serving: &Serving) -> Value {
    std::thread::sleep(std::time::Duration::from_millis(60));
    serde_json::from_str::<Value>(&serving.get_with(OPERATOR, "/api/v1/tenants").body).unwrap()[0]
        .take()
}

#[test]
fn a_tenants_folder_is_refused_as_a_root() {
    for state in [&[][..], &["--state", "elsewhere"]] {
        let (site, _github) = fleet("");
        on_acme(&site, &[&["run"], state].concat()).exits(0);
        let refused =
            site.host(&["silence", "github", "--for", "1h", "--root", "root/acme"]).exits(2);
        assert_has(&refused.stderr, &["--tenants ", "--tenant acme"]);
        assert!(!site.path(&format!("acme/{DATABASE}")).exists());
        site.host(&["validate", "--root", "root/acme"]).exits(0);
    }
}

#[test]
fn a_tenant_is_never_shown_the_hosts_paths() {
    let (site, _github) = fleet("");
    on_acme(&site, &["run"]).exits(0);
    for file in [SETTINGS, LIST, ROUTINES] {
        site.write(&format!("acme/{file}"), "{");
    }
    site.remove(".state/acme/host.db");
    std::fs::create_dir(site.path(".state/acme/host.db")).unwrap();
    let ran = on_acme(&site, &["run", "--json"]).exits(1).stdout;
    assert_has(&ran, &[SETTINGS, LIST, ROUTINES, "State could not be saved"]);

    site.write(&format!("bad/{SETTINGS}"), "{");
    let serving = site.serve(&FLEET);
    wait_until("it is refused", || {
        serving.get_with(OPERATOR, "/?tenant=bad").body.contains(SETTINGS)
    });
    let pages =
        ["acme", "bad"].map(|name| serving.get_with(OPERATOR, &format!("/?tenant={name}")).body);
    let (shown, hosts) = (ran + &pages.concat(), site.path("../"));
    assert_eq!(shown.lines().find(|line| line.contains(hosts.to_str().unwrap())), None);
}

#[test]
fn the_api_and_the_metrics_agree_on_a_tenant_that_cannot_start() {
    let (site, _github) = fleet("");
    site.write(&format!("acme/{SETTINGS}"), "{");
    let serving = site.serve(&FLEET);
    assert_eq!(first_tenant(&serving)["stalled"], true);
    assert_has(
        &serving.get_with(OPERATOR, "/metrics").body,
        &["probehost_stalled{tenant=\"acme\"} 1"],
    );
    assert_eq!(serving.get("/healthz").status, 200);
}

#[test]
fn the_operators_list_follows_a_run_from_the_terminal() {
    // No cycle of its own comes meanwhile.
    let (site, github) = fleet("min_check_interval_seconds = 3600");
    let serving = site.serve(&FLEET);
    wait_until("it has had a cycle", || first_tenant(&serving)["statuses"]["healthy"] == 1);
    github.set(Mood::DeadKey);
    on_acme(&site, &["run"]).exits(0);
    assert_eq!(first_tenant(&serving)["statuses"], json!({"broken": 1}));
}

#[test]
fn a_tenant_whose_vendor_hangs_does_not_fail_healthz() {
    let (site, github) = fleet("min_check_interval_seconds = 1");
    github.set(Mood::Silent);
    let entries =
        (0..24).map(|n| json!({"id": format!("g{n}"), "type": "github", "base_url": github.url()}));
    site.write(&format!("acme/{LIST}"), Value::from_iter(entries).to_string());
    site.write(
        &format!("acme/{SETTINGS}"),
        r#"{"check_interval_minutes": 0.02, "probe_timeout_seconds": 1}"#,
    );
    let serving = site.serve(&FLEET);
    wait_until("its cycle has ended", || {
        assert_eq!(serving.get("/healthz").status, 200);
        first_tenant(&serving)["lastRunAt"].is_string()
    });
}

#[test]
fn a_crontab_line_keeps_its_id_when_it_is_given_its_issued_uuid() {
    let (site, _github) = fleet("");
    site.write(
        &format!("acme/{SETTINGS}"),
        r#"{"routine_sources": [{"type": "crontab", "path": "tab"}]}"#,
    );
    site.write("acme/tab", "0 0 * * * dump\n");
    let routines = || on_acme(&site, &["run", "--json"]).json()["routines"].take();
    let id = routines().as_object().unwrap().keys().next().unwrap().clone();
    let keys = on_acme(&site, &["keys"]).json();
    let uuid = text(&keys["uuids"][&id]);
    site.write("acme/tab", format!("0 0 * * * dump && curl https://host.example/ping/{uuid}\n"));
    assert_eq!(site.serve(&FLEET).get(&format!("/ping/{uuid}")).status, 200);
    assert_eq!(routines()[id]["status"], "healthy");
}

#[test]
fn tenants_whose_folder_has_gone_show_as_stalled_until_it_is_back() {
    let (site, _github) = fleet("min_check_interval_seconds = 1");
    let serving = site.serve(&FLEET);
    wait_until("it is checked", || first_tenant(&serving)["lastRunAt"].is_string());
    std::fs::rename(site.path("../root"), site.path("../away")).unwrap();
    wait_until("it has stalled", || first_tenant(&serving)["stalled"] == true);
    assert!(!site.path("acme").exists());

    // A cycle that is saving at that moment makes the folder for state again.
    for entry in site.path("../away").read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.starts_with('.') {
            std::fs::create_dir_all(site.path(&name)).unwrap();
        }
    }
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(first_tenant(&serving)["stalled"], true);
    std::fs::remove_dir_all(site.path("../root")).unwrap();
    std::fs::rename(site.path("../away"), site.path("../root")).unwrap();
    wait_until("it goes on", || first_tenant(&serving)["stalled"] == false);
}
