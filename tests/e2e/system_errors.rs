//! Errors in followed logs.

use std::io::Write;

use serde_json::json;
use stand_ins::Mood;

use crate::harness::*;
use crate::system_site::*;

fn log(machine: &Machine, line: &str) {
    let mut file =
        std::fs::File::options().create(true).append(true).open(machine.path("app.log")).unwrap();
    writeln!(file, "{line}").unwrap();
}

#[test]
fn each_line_is_classified_once_across_rotation_and_only_a_grave_one_alerts() {
    let rules = json!([{"pattern": "ERROR harmless", "recovery": "ignore"}, {"code": "STUCK", "pattern": "queue is stuck", "severity": "High"}]);
    let machine = Machine::new(json!({"logs": ["app.log"], "error_catalogue": rules}));
    ["all is well, no error here", "ERROR harmless", "WARN slow", "ERROR password=hunter2222"]
        .iter()
        .for_each(|line| log(&machine, line));
    assert_eq!(machine.run(0).alerts(), SILENCE);
    log(&machine, "The Queue is stuck");
    std::fs::rename(machine.path("app.log"), machine.path("app.log.1")).unwrap();
    machine.write("app-2.log", "CRITICAL in another program\n");
    log(&machine, "429 Too Many Requests");
    assert_eq!(machine.run(1).alerts(), ["first error:STUCK@app.log"]);
    machine.write("app.log", "database disk image is malformed\n");
    assert_eq!(machine.run(2).check("error:DATA_CORRUPTION@app.log")["status"], "broken");
    assert_eq!(machine.run(3).alerts(), SILENCE);

    let found = |severity| {
        machine
            .audited(&["--type", "errors", "--severity", severity])
            .iter()
            .filter(|action| *action != "escalated")
            .count()
    };
    assert_eq!(["low", "medium", "high", "critical"].map(found), [5, 3, 2, 1]);
    assert!(machine.audited(&["hunter2222"]).is_empty());
    assert_eq!(machine.run(3 * HOUR).alerts().len(), 2);
    assert_eq!(
        (machine.escalations().len(), &machine.run(4 * HOUR).check("error:STUCK@app.log")),
        (2, &json!(null))
    );
}

#[test]
fn an_operators_command_is_tried_three_times_and_gets_the_line_only_as_data() {
    let rule =
        json!({"code": "STUCK", "pattern": "stuck", "command": noted("cat >>told; [ -e works ]")});
    let machine = Machine::new(json!({"logs": "app.log", "error_catalogue": [rule]}));
    machine.write("works", "");
    log(&machine, "stuck $(touch owned) `touch owned` {line}");
    assert_eq!(machine.run(0).alerts(), SILENCE);
    assert_has(text(&machine.read_json("told")["line"]), &["$(touch owned)"]);
    assert!(!machine.path("owned").exists());

    machine.remove("works");
    log(&machine, "stuck");
    assert_has(
        text(&machine.run(DAY).json()["alerts"][0]["text"]),
        &["tried 3 times", "exit status 1"],
    );
    log(&machine, "stuck");
    assert_eq!(machine.run(DAY + 1).alerts(), SILENCE);
    assert_eq!((machine.starts().len(), machine.escalations().len()), (4, 1));
    assert_eq!(machine.host(&["audit", "report", "--json"]).json()["recoveryRate"], 0.5);
}

#[test]
fn an_error_that_comes_back_after_each_restart_is_escalated() {
    let machine = Machine::new(merged(
        worker("exec sleep 600", json!({})),
        json!({"logs": [{"path": "app.log", "process": "worker"}]}),
    ));
    machine.run(0);
    machine.run(1);
    let alerts = [3, 5, 7, 9].map(|minute| {
        machine.run(minute - 1);
        log(&machine, "fatal: out of memory");
        machine.run(minute).alerts().len()
    });
    assert_eq!((alerts, machine.starts().len(), machine.alive().len()), ([0, 0, 0, 1], 4, 1));
}

#[test]
fn a_sign_in_failure_asks_for_a_new_key_only_if_the_key_is_dead() {
    let mut machine = Machine::new(json!({"logs": [{"path": "app.log", "integration": "github"}]}));
    let github = machine.0.watch("github", json!({}));
    log(&machine, "HTTP 401 Unauthorized");
    assert_eq!(machine.run(0).alerts(), SILENCE);
    github.set(Mood::DeadKey);
    log(&machine, "HTTP 401 Unauthorized");
    assert_has(
        text(&machine.run(1).check("error:API_AUTH_FAILURE@app.log")["reason"]),
        &["GitHub needs a new key"],
    );
}

#[test]
fn a_sign_in_failure_is_checked_against_a_key_that_was_found_and_not_listed() {
    let mut machine = Machine::new(json!({"logs": [{"path": "app.log", "integration": "github"}]}));
    let github = stand_ins::Vendor::start("github");
    machine.0.variable("GITHUB_TOKEN", stand_ins::KEY);
    machine.0.variable("GITHUB_API_URL", github.url());
    log(&machine, "HTTP 401 Unauthorized");
    assert_eq!(machine.run(0).alerts(), SILENCE);
}

#[test]
fn a_crash_loops_last_words_and_old_lines_open_no_incident_of_their_own() {
    let script = "[ -e fails ] && echo FATAL boom >>app.log && exit 1; exec sleep 600";
    let mut machine = Machine::new(worker(script, json!({})));
    machine.run(0);
    log(&machine, "FATAL long ago");
    machine.system(merged(
        worker(script, json!({})),
        json!({"logs": [{"path": "app.log", "process": "worker"}]}),
    ));
    assert_eq!((machine.run(1).alerts().len(), machine.starts().len()), (0, 1));
    machine.write("fails", "");
    machine.kill_latest();
    assert_eq!(machine.run(2).alerts(), ["first process:worker"]);
    assert_eq!((machine.starts().len(), machine.escalations().len()), (4, 1));
}

#[test]
fn lines_are_read_once_through_a_copy_of_an_empty_log_a_late_writer_and_a_typo() {
    let mut machine = Machine::new(json!({"logs": "app.log"}));
    machine.write("app.log", "");
    machine.run(0);
    machine.write("app.log.1", "WARN copied\n");
    machine.write("app.log", "");
    machine.run(1);
    machine.write("app.log.1", "WARN copied\nWARN late\n");
    machine.run(2);
    log(&machine, "WARN usual");
    machine.run(3);
    machine.system(json!({"logs": [{"path": "app.log", "proces": "x"}]}));
    machine.try_run(4).exits(1);
    machine.system(json!({"logs": "app.log"}));
    machine.run(5);
    let times_read = |word| machine.audited(&["--type", "errors", word]).len();
    assert_eq!(["copied", "late", "usual"].map(times_read), [1, 1, 1]);
}

#[test]
fn a_line_about_a_full_disk_deletes_nothing_while_no_disk_is_low() {
    let machine =
        Machine::new(json!({"logs": "app.log", "clean": [{"path": "tmp", "older_than_days": 0}]}));
    machine.write("tmp/kept", "");
    log(&machine, "No space left on device");
    assert_eq!(machine.host(&["run", "--json"]).alerts(), ["first error:DISK_FULL@app.log"]);
    assert!(machine.path("tmp/kept").exists());
}
