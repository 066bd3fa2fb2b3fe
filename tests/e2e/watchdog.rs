//! The watchdog, with real child processes.

use std::time::{Duration, Instant};

use serde_json::json;
use stand_ins::{Reply, Server};

use crate::harness::*;
use crate::system_site::*;

const STAYS: &str = "exec sleep 600";
const WORKER: &str = "process:worker";

#[test]
fn a_killed_process_is_restarted_after_its_back_off_and_outlives_the_run() {
    let mut machine = Machine::new(json!({}));
    let extra = json!({"env": {"WORD": " a ${HIDDEN}"}, "folder": "/agent/"});
    machine.system(merged(
        worker(&format!("echo \"[$WORD]\"; {STAYS}"), extra),
        json!({"restart_backoff_seconds": 2}),
    ));
    machine.secret("HIDDEN", "b");
    assert_eq!(machine.host(&["run", "--json", "--dry-run"]).check(WORKER)["status"], "degraded");
    assert!(!machine.path("Vault").exists() && machine.starts().is_empty());

    assert_eq!(machine.run(0).check(WORKER)["status"], "healthy");
    machine.run(1);
    assert_eq!(machine.starts().len(), 1);
    machine.kill_latest();
    let began = Instant::now();
    let ran = machine.run(2);
    assert!(began.elapsed() >= Duration::from_secs(3));
    assert_eq!((machine.starts().len(), machine.alive().len(), ran.alerts().len()), (2, 1, 0));
    assert_eq!(machine.read("Vault/Logs/processes/worker.log"), "[ a b]\n[ a b]\n");
    assert_eq!(machine.audited(&["worker", "--type", "actions"]), ["start", "restart"]);
    let report = machine.host(&["audit", "report", "--json"]).json();
    assert_eq!((&report["recovered"], &report["recoveryRate"]), (&json!(1), &json!(1.0)));
}

#[test]
fn a_crash_loop_is_escalated_once_and_a_restart_by_hand_clears_it() {
    let machine = Machine::new(worker(&format!("[ -e mended ] || exit 3; {STAYS}"), json!({})));
    let ran = machine.run(0);
    assert_eq!(
        (ran.alerts(), &ran.json()["system"]["score"]),
        (vec!["first process:worker".into()], &json!(50))
    );
    assert_plain_words(text(&ran.json()["alerts"][0]["text"]));
    machine.remove(DATABASE);
    assert_eq!(machine.run(30).alerts(), SILENCE);
    assert_eq!(machine.starts().len(), 3);
    let [note] = &machine.escalations()[..] else { panic!() };
    assert_has(note, &["exit status: 3", "`host system restart worker`"]);
    assert_has(
        &machine.read("Vault/System_Status.md"),
        &["50/100, degraded", "| worker | broken |"],
    );

    machine.write("mended", "");
    machine.host(&["system", "restart", "nobody"]).exits(2);
    assert_has(
        &machine.host(&["system", "restart", "Worker"]).exits(0).stdout,
        &["worker is running"],
    );
    assert_eq!(machine.run(60).alerts(), ["restored process:worker"]);
    assert_eq!(machine.alive().len(), 1);
}

#[test]
fn the_count_survives_our_restarts_and_starts_afresh_after_a_stable_period() {
    let machine = Machine::new(worker(STAYS, json!({})));
    machine.run(0);
    let crash = |minutes| {
        machine.kill_latest();
        machine.run(minutes).alerts()
    };
    assert_eq!([crash(1), crash(2)].concat(), SILENCE);
    machine.run(13);
    assert_eq!([crash(14), crash(15), crash(16)].concat(), SILENCE);
    assert_eq!(crash(17), ["first process:worker"]);
    assert_eq!((machine.starts().len(), machine.alive().len()), (6, 0));
}

#[test]
fn a_hung_process_is_replaced_with_all_that_it_started() {
    let script = "sleep 600 & echo $! >>starts; while [ ! -e hang-$$ ]; do touch beat; sleep 0.1; done; wait";
    let machine =
        Machine::new(worker(script, json!({"heartbeat_file": "beat", "heartbeat_seconds": 2})));
    machine.run(0);
    let first = machine.starts();
    machine.write(&format!("hang-{}", first[0]), "");
    wait_until("it is replaced", || {
        machine.run(1).check(WORKER)["status"] == "healthy" && machine.starts().len() > 2
    });
    assert_eq!(machine.alive(), machine.starts()[2..]);
    assert_has(
        &machine.host(&["audit", "search", "--type", "errors"]).stdout,
        &["has not touched beat"],
    );
}

#[test]
fn a_process_whose_address_never_answers_has_not_recovered() {
    let server = Server::start(|_| Reply::text(404, ""));
    let machine = Machine::new(merged(
        worker(STAYS, json!({"url": server.url()})),
        json!({"verify_seconds": 1.2}),
    ));
    assert_has(text(&machine.run(0).check(WORKER)["reason"]), &["started 3 times", "answers 404"]);
    assert_eq!((machine.starts().len(), machine.alive().len()), (3, 1));
}

#[test]
fn a_pid_file_is_believed_only_of_the_right_process() {
    let machine = Machine::new(worker(STAYS, json!({"pid_file": "worker.pid"})));
    let stranger = Running(machine.command("/bin/sleep").arg("600").spawn().unwrap());
    machine.write("worker.pid", format!("{}\n", stranger.0.id()));
    machine.run(0);
    machine.host(&["system", "restart", "worker"]).exits(0);
    assert!(is_alive(stranger.0.id() as i32));
    assert_eq!((machine.starts().len(), machine.alive().len()), (2, 1));
}

#[test]
fn a_copy_that_someone_else_started_is_adopted_and_its_zombie_is_not_alive() {
    let command = [
        "/bin/sh",
        "-c",
        "echo $$ >>root/starts; echo $$ >root/pid; while :; do /bin/sleep 0.1; done",
    ];
    let machine = Machine::new(
        json!({"processes": [{"name": "worker", "command": command, "folder": "..", "pid_file": "pid"}]}),
    );
    let _by_hand = Running(machine.command(command[0]).args(&command[1..]).spawn().unwrap());
    wait_until("it has started", || machine.path("pid").exists());
    machine.run(0);
    assert_eq!(machine.starts().len(), 1);
    machine.kill_latest();
    machine.run(1);
    assert_eq!((machine.starts().len(), machine.alive().len()), (2, 1));
}

#[test]
fn a_program_that_forks_is_followed_by_its_pid_file() {
    let machine = Machine::new(worker(
        "sleep 600 & echo $! >>starts; echo $! >pid",
        json!({"pid_file": "pid"}),
    ));
    machine.run(0);
    let ran = machine.run(1);
    assert_eq!(ran.check(WORKER)["reason"], format!("process {}", machine.starts()[1]));
}

#[test]
fn there_are_never_two_copies_whoever_tends_it_and_whatever_is_lost() {
    let machine = Machine::new(worker(STAYS, json!({})));
    let (server, mut runs) =
        (machine.serve(&[]), [machine.start(&["run"]), machine.start(&["run"])]);
    assert!(runs.iter_mut().all(|run| run.0.wait().unwrap().success()));
    server.stop();
    std::fs::remove_dir_all(machine.path("brain/integration-health/processes")).unwrap();
    machine.host(&["run"]).exits(0);
    assert_eq!((machine.starts().len(), machine.alive().len()), (1, 1));
}

#[test]
fn serve_notices_an_exit_at_once_even_of_a_process_from_before_its_own_restart() {
    let machine =
        Machine::new(merged(worker(STAYS, json!({})), json!({"check_interval_minutes": 1000})));
    let says = |server: &crate::serve_site::Serving, words: &str| {
        server.status_when("", words, |status| {
            status["system"]["checks"][WORKER]["reason"]
                .as_str()
                .is_some_and(|reason| reason.contains(words))
        })
    };
    let server = machine.serve(&[]);
    says(&server, "process ");
    drop(server);
    let server = machine.serve(&[]);
    for starts in 2..=4 {
        machine.kill_latest();
        wait_until("it is restarted", || machine.starts().len() == starts);
        says(&server, &format!("process {}", machine.starts()[starts - 1]));
    }
    machine.kill_latest();
    says(&server, "tried only every 6 hours");
    assert_has(
        &machine.host(&["audit", "search", "ended"]).stdout,
        &["worker ended, with signal: 9"],
    );
    assert_has(&server.get("/metrics").body, &["probehost_system_health_score 50"]);
    assert_has(&server.get("/").body, &["System · 50/100", "worker"]);
    machine.host(&["system", "restart", "worker"]).exits(0);
    says(&server, "process ");
    assert_eq!((machine.starts().len(), machine.escalations().len()), (5, 1));
}

#[test]
fn two_entries_with_one_command_are_two_processes() {
    let entry = |name| json!({"name": name, "command": noted("while :; do sleep 0.1; done")});
    let mut machine = Machine::new(json!({"processes": [entry("mail")]}));
    machine.run(0);
    machine.system(json!({"processes": [entry("mail"), entry("chat")]}));
    machine.run(1);
    assert_eq!(machine.alive().len(), 2);
}

#[test]
fn a_restart_also_ends_what_has_left_the_session() {
    let machine = Machine::new(worker("setsid sleep 600 & echo $! >>starts; wait", json!({})));
    machine.run(0);
    machine.host(&["system", "restart", "worker"]).exits(0);
    assert_eq!(machine.alive(), machine.starts()[2..]);
}

#[test]
fn the_same_command_in_another_folder_is_not_ours_whatever_the_pid_file_says() {
    let command = ["/bin/sh", "-c", "echo $$ >>starts; while :; do /bin/sleep 0.1; done"];
    let machine = Machine::new(
        json!({"processes": [{"name": "worker", "command": command, "pid_file": "pid"}]}),
    );
    let stranger = Running(machine.command(command[0]).args(&command[1..]).spawn().unwrap());
    machine.write("pid", stranger.0.id().to_string());
    machine.host(&["system", "restart", "worker"]).exits(0);
    assert!(is_alive(stranger.0.id() as i32));
}

#[test]
fn a_process_that_was_given_up_on_is_tried_every_six_hours_until_it_lasts() {
    let mut machine = Machine::new(worker(&format!("[ -e mended ] || exit 3; {STAYS}"), json!({})));
    machine.0.set(json!({"silence_hours": 48}));
    assert_eq!(machine.run(0).alerts(), ["first process:worker"]);
    let quietly = |minutes| {
        assert_eq!(machine.run(minutes).alerts(), SILENCE, "{minutes}");
        machine.starts().len()
    };
    assert_eq!([quietly(5 * HOUR), quietly(6 * HOUR + 1), quietly(7 * HOUR)], [3, 4, 4]);

    machine.write("mended", "");
    assert_eq!([quietly(12 * HOUR + 2), quietly(12 * HOUR + 5)], [5, 5]);
    assert_eq!(machine.run(12 * HOUR + 30).alerts(), ["restored process:worker"]);
    assert_eq!((machine.alive().len(), machine.escalations().len()), (1, 1));
}

#[test]
fn a_changed_command_replaces_the_copy_that_runs() {
    let mut machine = Machine::new(worker(STAYS, json!({})));
    machine.run(0);
    machine.system(worker(&format!("touch changed; {STAYS}"), json!({})));
    assert_eq!([machine.run(1).alerts(), machine.run(2).alerts()].concat(), SILENCE);
    assert!(machine.path("changed").exists());
    assert_eq!(machine.alive(), machine.starts()[1..]);
    assert_eq!(machine.starts().len(), 2);
}
