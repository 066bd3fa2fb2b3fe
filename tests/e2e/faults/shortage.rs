//! Running out of open files, which must never pass for a file or a process that is not there.

use std::fs;
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::json;
use stand_ins::Mood;

use super::run_under;
use crate::harness::*;
use crate::routine_site::{record_path, routine};
use crate::system_site::{Machine, worker};

#[test]
fn a_shortage_of_open_files_loses_nothing_and_blames_no_vendor() {
    let enough = (8..64).find(|&most| cycle_with_open_files(most).code == Some(0));
    assert!(enough.is_some_and(|enough| enough > 8), "{enough:?}");
}

/// Runs a cycle that has a dead key and a waiting ping to deal with, and then one with no limit.
fn cycle_with_open_files(most: u32) -> Ran {
    let (mut site, github) = Site::watching("github");
    let (_linear, slack) = (site.watch("linear", json!({})), site.slack());
    site.healthy_routines(&[routine("a", json!({}))]);
    site.run(0);
    github.set(Mood::DeadKey);
    let ping = json!({"routine": "a", "signal": "start", "at": at(1)});
    site.write("brain/integration-health/pings.journal", ping.to_string());

    let short = run_with_open_files(&site, most, 2);
    let next = site.run(3);

    assert!(matches!(short.code, Some(0..=2)), "{most}: {short:?}");
    assert!(!(next.stderr + &short.stderr).contains("corrupt"), "{most}: {short:?}");
    let record = site.read_json(&record_path("a"));
    assert_eq!(record["last_successful_run_at"], at(0), "{most}");
    assert_eq!(record["running_since"], at(1), "{most}");

    let posts = slack.posted();
    let about = |name| posts.iter().filter(|post| text(&post["text"]).contains(name)).count();
    let repeats = usize::from(short.stderr.contains("may be repeated"));
    assert!((1..=1 + repeats).contains(&about("GitHub")), "{most}: {posts:?}");
    assert_eq!(about("Linear"), 0, "{most}: {posts:?}");
    short
}

#[test]
fn a_cycle_does_not_go_on_without_the_only_copy_of_its_state() {
    let (site, github) = Site::watching("github");
    site.run(0);
    github.set(Mood::DeadKey);
    // The fallback alone then knows of the alert.
    for file in [DATABASE, HEALTH] {
        site.remove(file);
        fs::create_dir(site.path(file)).unwrap();
    }
    assert_eq!(site.try_run(1).alerts(), ["first integration:github"]);
    [DATABASE, HEALTH].iter().for_each(|file| fs::remove_dir(site.path(file)).unwrap());

    let refused = |most| {
        let said = run_with_open_files(&site, most, 2).stderr;
        said.contains("the state in") && said.contains("Too many open files")
    };
    assert!((8..32).any(refused));
    assert_eq!(site.run(3).alerts(), SILENCE);
}

#[test]
fn lines_in_a_rotated_log_wait_until_it_can_be_opened() {
    let machine = Machine::new(json!({"logs": ["app.log"]}));
    (2..50).for_each(|n| machine.write(&format!("app.log.{n}"), "old\n"));
    machine.write("app.log", "started\n");
    machine.run(0);
    machine.write("app.log", "started\ndatabase disk image is malformed\n");
    fs::rename(machine.path("app.log"), machine.path("app.log.1")).unwrap();
    machine.write("app.log", "started again\n");

    assert_has(&run_with_open_files(&machine, 40, 1).stdout, &["Too many open files"]);
    assert_eq!(machine.run(2).alerts(), ["first error:DATA_CORRUPTION@app.log"]);
}

#[test]
fn supervision_goes_on_after_a_shortage() {
    let often = json!({"check_interval_minutes": 0.02});
    let machine = Machine::new(merged(worker("exec sleep 600", json!({})), often));
    let server = machine.serve(&[]);
    let is_up = |status: &serde_json::Value| {
        status["system"]["checks"]["process:worker"]["status"] == "healthy"
    };
    server.status_when("", "it is up", is_up);

    let (host, usual) = (Pid::from_raw(server.id() as i32), getrlimit(Resource::Nofile));
    prlimit(host, Resource::Nofile, Rlimit { current: Some(0), ..usual }).unwrap();
    std::thread::sleep(Duration::from_secs(3));
    prlimit(host, Resource::Nofile, usual).unwrap();
    assert_eq!((machine.starts().len(), machine.alive().len()), (1, 1));

    machine.kill_latest();
    wait_until("it is restarted", || machine.audited(&["worker", "--type", "actions"]).len() == 2);
    assert_eq!(machine.audited(&["is down"]).len(), 1);
}

fn run_with_open_files(site: &Site, most: u32, now: i64) -> Ran {
    let script = format!("ulimit -n {most}; exec \"$@\"");
    run_under(site, &["/bin/sh", "-c", &script, "sh"], now)
}
