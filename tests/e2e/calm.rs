//! Faults that pass, subjects that flap, and what a message says of where it is from.

use serde_json::json;
use stand_ins::{Mood, Reply};

use crate::harness::{DAY, HOUR, LIST, SETTINGS, SILENCE, Site, assert_has, last_post, text};
use crate::routine_site::{heard, job};

#[test]
fn a_fault_that_may_pass_is_told_only_if_the_next_check_sees_it_too() {
    let (site, github) = Site::watching("github");
    let down = || github.answer("/", Reply::text(502, "").header("retry-after", "600"));
    site.run(0);
    down();
    let ran = site.run(30);
    assert_eq!(
        (ran.integration("github")["status"].take(), ran.alerts()),
        (json!("degraded"), Vec::new())
    );
    assert_has(&site.host(&["explain", "github"]).stdout, &["the fault may pass"]);
    github.set(Mood::Healthy);
    assert_eq!(site.run(60).alerts(), SILENCE);
    down();
    assert_eq!([90, 120].map(|minutes| site.run(minutes).alerts().len()), [0, 1]);
}

#[test]
fn a_key_that_flaps_is_one_incident_from_its_third_time_until_it_has_settled() {
    let (mut site, github) = Site::watching("github");
    let hook = site.webhook();
    let hours = |range: std::ops::Range<i64>, mood: fn(i64) -> Mood| {
        for hour in range {
            github.set(mood(hour));
            site.run(hour * HOUR);
        }
        let said = heard(&hook);
        hook.drain();
        said
    };
    let said = hours(0..30, |hour| if hour % 2 == 0 { Mood::DeadKey } else { Mood::Healthy });
    assert_eq!(said.len(), 6, "{said:#?}");
    assert_has(&said[4], &["GitHub keeps failing.", "3 times"]);
    assert_has(&said[5], &["still keeps failing", "15 times"]);

    assert_has(&hours(30..31, |_| Mood::MissingPermission)[0], &["keeps failing", "16 times"]);
    assert_eq!(
        hours(31..38, |hour| if hour == 31 { Mood::DeadKey } else { Mood::Healthy }),
        SILENCE
    );
    assert_has(&site.host(&["explain", "github"]).stdout, &["must stay healthy until"]);
    assert_has(&hours(38..39, |_| Mood::Healthy)[0], &["working normally again"]);
}

#[test]
fn a_job_that_keeps_failing_must_also_work_three_times() {
    let mut site = Site::new();
    let hook = site.webhook();
    site.routines(&[job("a", "0 0 * * *", json!({}))]);
    for minute in 0..5 {
        site.job("a", minute, &[], "false");
        site.job("a", minute, &[], "true");
        site.run(minute);
    }
    let said = heard(&hook);
    assert_eq!(said.len(), 3, "{said:#?}");
    assert_has(&said[2], &["keeps failing. It is working at the moment."]);
    let day = |n: i64| {
        site.job("a", n * DAY, &[], "true");
        site.run(n * DAY + 10).alerts()
    };
    assert_eq!([day(1), day(2)], [["reminder routine:a"], ["restored routine:a"]]);
    assert_has(&heard(&hook)[3], &["In all, 3 runs failed."]);
}

#[test]
fn a_disk_that_hovers_at_its_limit_is_not_said_to_fail() {
    let mut site = Site::new();
    let hook = site.webhook();
    for hour in 0..6 {
        site.set(json!({"system": {"min_free_percent": if hour % 2 == 0 { 100 } else { 0 }}}));
        site.run(hour * HOUR);
    }
    site.set(json!({"system": {"min_free_percent": 100}}));
    site.run(30 * HOUR);
    let said = heard(&hook);
    assert_has(&said[4], &["Disk is low on room on and off.", "It has gone wrong 3 times."]);
    assert_has(&said[5], &["Disk is low on room on and off, and has been so for"]);
}

#[test]
fn nor_are_many_disks_that_hover_together() {
    let mut site = Site::new();
    let hook = site.webhook();
    let disks = ["a", "b", "c", "d", "e", "f"];
    for disk in disks {
        site.write(&format!("{disk}/file"), "");
    }
    for (hour, least) in (0..).zip([100, 0, 100, 0, 100]) {
        site.set(json!({"system": {"disks": disks, "min_free_percent": least}}));
        site.run(hour * HOUR);
    }
    assert_has(&heard(&hook)[4], &["These 6 keep going wrong: Disk at a", "free"]);
}

#[test]
fn a_message_names_its_machine_unless_it_is_in_a_thread() {
    let (mut site, github) = Site::watching("github");
    let slack = site.slack();
    github.set(Mood::DeadKey);
    site.run(0);
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    assert!(last_post(&slack).ends_with(&format!("\n(From {machine}.)")));
    github.set(Mood::Healthy);
    site.run(1);
    assert!(!last_post(&slack).contains("(From"));
    site.set(json!({"instance_name": "billing"}));
    github.set(Mood::DeadKey);
    site.run(2);
    assert!(last_post(&slack).ends_with("\n(From billing.)"));
}

#[test]
fn a_tenant_is_named_and_is_told_what_to_do_in_place_of_a_command_that_it_cannot_run() {
    let (mut site, github) = Site::watching("github");
    let hook = site.webhook();
    for file in [SETTINGS, LIST, "secrets/GITHUB_TOKEN"] {
        site.write(&format!("../tenants/acme/{file}"), site.read(file));
    }
    site.write("../policy.toml", format!("allow_origins = {:?}", [github.url(), hook.url()]));
    github.set(Mood::DeadKey);
    let ran = site
        .host(&["run", "--json", "--tenants", "tenants", "--policy", "policy.toml"])
        .exits(0)
        .json();
    let remedy =
        text(&ran["tenants"]["acme"]["integrations"]["github"]["layers"][1]["remediationHint"]);
    assert_has(&heard(&hook)[0], &[remedy, "(From acme.)"]);
    assert!(!heard(&hook)[0].contains("`host"));
}
