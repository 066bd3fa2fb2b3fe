//! Tenants whose vendor or destination hangs hold no place that another needs.

use serde_json::json;
use stand_ins::{KEY, Mood, Reply, Server, Vendor};

use crate::harness::{LIST, SETTINGS, Site, wait_until};
use crate::routine_site::{ROUTINES, heard, job};

const FLEET: [&str; 4] = ["--tenants", "root", "--policy", "policy.toml"];

/// Twenty tenants that wait for a vendor, twenty that wait for their destination, and a last one
/// whose key is dead. Only two cycles run at once.
fn crowd() -> (Site, Server, [Server; 2], Vendor) {
    let (site, hook, dead) =
        (Site::new(), Server::start(|_| Reply::text(200, "")), Vendor::start("github"));
    let hanging = [(); 2].map(|()| Server::start(|_| Reply::never()));
    dead.set(Mood::DeadKey);
    let origins = [hook.url(), dead.url(), hanging[0].url(), hanging[1].url()];
    site.write("../policy.toml", format!("allow_origins = {origins:?}\ncycles_at_once = 2\nchecks_per_origin = 4\nmax_probe_seconds = 300"));
    let tenant = |name: &str, vendor: &str, destination: &str| {
        let settings = json!({"probe_timeout_seconds": 300, "notifiers": [{"type": "webhook", "url": destination}]});
        site.write(&format!("{name}/{SETTINGS}"), settings.to_string());
        site.write(
            &format!("{name}/{LIST}"),
            json!([{"id": "github", "base_url": vendor}]).to_string(),
        );
        site.write(&format!("{name}/secrets/GITHUB_TOKEN"), KEY);
    };
    for n in 0..20 {
        tenant(&format!("a{n:02}"), hanging[0].url(), hook.url());
        tenant(&format!("b{n:02}"), dead.url(), hanging[1].url());
    }
    tenant("last", dead.url(), hook.url());
    (site, hook, hanging, dead)
}

#[test]
fn under_serve_another_tenants_key_and_a_waiting_tenants_job_are_both_told() {
    let (site, hook, hanging, _dead) = crowd();
    site.write(&format!("a19/{ROUTINES}"), json!([job("a", "@yearly", json!({}))]).to_string());
    let record = |code| site.host(&["record", "a", "--root", "root/a19", "--exit-code", code]);
    record("0");
    let _serving = site.serve(&FLEET);
    wait_until("the last tenant is told", || hook.count() == 1 && hanging[1].count() == 20);
    record("1");
    wait_until("the job is told", || hook.count() == 2);
    assert!(heard(&hook)[0].contains("(From last.)") && heard(&hook)[1].contains("(From a19.)"));
    assert_eq!(hanging[0].count(), 4);
}

#[test]
fn in_a_run_over_all_tenants_the_last_is_told_while_the_others_wait() {
    let (site, hook, _hanging, _dead) = crowd();
    let mut running = site.start(&[&["run"], &FLEET[..]].concat());
    wait_until("the last tenant is told", || hook.count() == 1);
    assert!(running.0.try_wait().unwrap().is_none());
}
