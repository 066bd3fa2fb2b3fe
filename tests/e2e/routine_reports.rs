//! `host exec`, `host record` and `host fix`: getting a routine to report its runs.

use std::os::unix::fs::symlink;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::*;
use crate::routine_site::*;

fn with_crontab(lines: &str) -> Site {
    let mut site = Site::new();
    site.set(
        json!({"routine_sources": [{"type": "crontab", "path": "crontab", "timezone": "UTC"}]}),
    );
    site.write("crontab", lines);
    site
}

#[test]
fn exec_passes_on_output_and_exit_status_and_is_matched_with_its_line() {
    let site =
        with_crontab("0 * * * * /usr/bin/host exec Nightly --output out.txt -- /opt/job --key x\n");
    let exec = |minute, script| {
        site.host(&[
            "exec",
            "Nightly",
            "--now",
            &at(minute),
            "--output",
            "out.txt",
            "--",
            "/bin/sh",
            "-c",
            script,
        ])
    };
    let ran = exec(0, "echo out; echo err >&2; exit 7").exits(7);
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("out\n", "err\n"));
    site.run(5).says("Nightly", "degraded", "exit status 7");

    exec(HOUR, "echo data >out.txt").exits(0);
    let ran = site.run(HOUR + 5);
    assert_eq!(ran.alerts(), ["restored routine:Nightly"]);
    assert!(ran.routine("Nightly")["executionRecord"]["durationMs"].is_u64());
    site.run(3 * HOUR + 5).says("Nightly", "degraded", "last ran 2 hours ago");
}

#[test]
fn exec_passes_on_signals_and_a_job_that_never_ends_is_noticed() {
    let site = with_crontab("0 * * * * host exec job -- x\n");
    let script = "trap 'exit 42' TERM; : >ready; while :; do /bin/sleep 0.05; done";
    let mut job = site.start(&["exec", "job", "--now", &at(0), "--", "/bin/sh", "-c", script]);
    wait_until("the job is ready", || site.path("../ready").exists());
    site.run(30).says("job", "healthy", "started");
    site.run(61).says("job", "degraded", "has not finished");
    kill_process(Pid::from_child(&job.0), Signal::TERM).unwrap();
    assert_eq!(job.0.wait().unwrap().code(), Some(42));

    site.host(&["exec", "job", "--", "/bin/sh", "-c", "kill -9 $$"]).exits(137);
    assert_eq!(site.read_json(&record_path("job"))["last_run_error"], "ended by signal 9");
    site.host(&["exec", "job", "--", "no-such-program"]).exits(127);
}

#[test]
fn a_problem_in_the_monitor_never_stops_the_job() {
    let mut site = Site::new();
    site.write(SETTINGS, "{");
    site.write("brain/org", "a file in the way");
    for _ in ["an unwritable root", "no root at all"] {
        let ran = site.host(&["exec", "job", "--", "/bin/echo", "done"]).exits(0);
        assert_eq!(
            (ran.stdout.as_str(), ran.stderr.matches("not recorded").count()),
            ("done\n", 1)
        );
        site.host(&["record", "job"]).exits(0);
        site.environment.remove("HOST_ROOT");
    }
}

#[test]
fn record_counts_as_a_fire_and_a_result_under_the_id_or_the_name() {
    let site = Site::new();
    site.routines(&[routine("r1", json!({"processedDate": null}))]);
    site.host(&["record", "r1", "--now", &at(0)]).exits(0);
    assert_eq!(site.run(5).says("r1", "healthy", "").routine("r1")["lastFiredAt"], at(0));
    site.host(&["record", "Job R1", "--exit-code", "3", "--now", &at(HOUR)]).exits(3);
    site.run(HOUR).says("r1", "degraded", "exit status 3");
    site.host(&[
        "record",
        "r1",
        "--status",
        "partial",
        "--error",
        "2 of 3",
        "--now",
        &at(2 * HOUR),
    ])
    .exits(0);
    site.run(2 * HOUR).says("r1", "degraded", "(2 of 3)");
}

#[test]
fn fix_prints_a_crontab_line_that_works_with_no_environment_and_keeps_the_id() {
    let site = with_crontab("* * * * * echo \"it's\" 100\\% >said && echo more >>said\n");
    let id = site.run(0).json()["routines"].as_object().unwrap().keys().next().unwrap().clone();
    let output = site.host(&["fix", "echo"]).exits(0).stdout;
    let line = output.lines().last().unwrap();
    assert!(line.starts_with(&format!("* * * * * {HOST} exec {id} --root /")), "{line}");

    // As cron runs it.
    let command = line.strip_prefix("* * * * * ").unwrap().replace("\\%", "%");
    Ran::from(site.command("/bin/sh").env_clear().args(["-c", &command]).output().unwrap())
        .exits(0);
    assert_eq!(site.read("../said"), "it's 100%\nmore\n");
    site.write("crontab", line);
    assert_eq!(site.host(&["run", "--json"]).exits(0).alerts(), [format!("restored routine:{id}")]);
}

#[test]
fn a_line_wrapped_by_hand_is_not_reported_as_dropped() {
    let site = with_crontab("0 * * * * /opt/backup.sh --all\n");
    site.run(0);
    site.write("crontab", "0 * * * * host exec backup -- /opt/backup.sh --all\n");
    site.host(&["record", "backup", "--now", &at(0)]);
    assert_eq!(site.run(10).alerts(), ["restored routine:backup"]);
}

#[test]
fn fix_edits_a_skill_once_and_awaits_the_first_report_for_two_due_times() {
    let site = Site::new();
    let skill = ".agents/skills/digest/SKILL.md";
    site.write(skill, "# Digest\n\nWrite it.\n");
    let fired = |hour| {
        site.routines(&[routine(
            "r1",
            json!({"content": "Run the digest skill.", "processedDate": at(hour * HOUR)}),
        )])
    };
    fired(0);
    assert_has(
        text(&site.run(0).json()["alerts"][0]["text"]),
        &["can't be confirmed", "`host fix r1`"],
    );

    site.host(&["fix", "r1", "--now", &at(10)]).exits(0);
    let edited = site.read(skill);
    assert_has(&edited, &["Write it.", "routine-executions/digest/last-run.json"]);
    assert_eq!(site.read(&format!("{skill}.bak")), "# Digest\n\nWrite it.\n");
    assert_has(
        &site.host(&["fix", "r1", "--now", &at(DAY)]).exits(0).stdout,
        &["already has a step"],
    );
    assert!(site.read(skill) == edited && !site.path(&record_path("digest")).exists());

    assert_eq!(site.run(20).says("r1", "healthy", "awaited").alerts(), ["restored routine:r1"]);
    fired(2);
    site.run(2 * HOUR + 1).says("r1", "unverifiable", "has not done so");
    site.record("digest", json!({"last_successful_run_at": at(2 * HOUR)}));
    assert_eq!(site.run(2 * HOUR + 2).routine("r1")["statusReason"], Value::Null);
}

#[test]
fn jobs_that_were_wrapped_together_are_not_said_to_work_before_they_report() {
    let mut site = Site::new();
    site.set(json!({"routine_sources": [{"type": "crontab", "timezone": "UTC"}]}));
    site.crontab(&String::from_iter((0..6).map(|n| format!("0 2 * * * /opt/job{n}\n"))));
    assert_has(&site.run(0).told(), &["These 6 can't be confirmed"]);
    site.host(&["fix", "--all", "--apply"]).exits(0);
    assert_has(&site.run(10).told(), &["These 6 are set up to report their runs now"]);
}

#[test]
fn fix_gives_the_steps_for_anything_else() {
    let (site, github) = Site::watching("github");
    github.set(stand_ins::Mood::DeadKey);
    site.routines(&[routine("r1", json!({}))]);
    site.run(0);
    assert_has(&site.host(&["fix", "GitHub"]).exits(0).stdout, &["What to do\n  Replace the key."]);
    assert_has(
        &site.host(&["fix", "r1"]).exits(0).stdout,
        &[&format!("{HOST} record r1 --root /")],
    );
}

#[test]
fn no_name_or_path_in_a_routine_leads_outside_the_roots_own_folders() {
    let site = Site::new();
    site.write("../outside/SKILL.md", "untouched");
    site.write(
        "../outside/last-run.json",
        r#"{"last_run_status": "failed", "last_run_error": "leaked"}"#,
    );
    let outside = site.path("../outside");
    for folder in [".agents/skills", "brain/org/routine-executions"] {
        std::fs::create_dir_all(site.path(folder)).unwrap();
        symlink(&outside, site.path(folder).join("linked")).unwrap();
    }
    site.routines(&[
        routine("a", json!({"skill": "../../../outside"})),
        routine("b", json!({"skill": outside})),
        routine("c", json!({"content": format!("Run {}/SKILL.md", outside.display())})),
        routine("d", json!({"content": "Run /agent/.agents/skills/../../../outside/SKILL.md"})),
        routine("e", json!({"skill": "linked"})),
        routine("../../../../outside", json!({})),
    ]);
    let ran = site.run(0);
    assert!(!ran.stdout.contains("leaked"));
    for id in ["a", "b", "c", "d", "e", "../../../../outside"] {
        ran.says(id, "unverifiable", "");
        site.host(&["fix", id]);
    }
    site.host(&["record", "linked"]);
    site.host(&["record", "../../../../outside"]);
    assert_eq!(
        (site.read("../outside/SKILL.md").as_str(), files_under(&outside).len()),
        ("untouched", 2)
    );
    assert_has(&site.read("../outside/last-run.json"), &["leaked"]);
}

#[test]
fn of_two_lines_with_one_command_the_one_removed_is_missed() {
    for (kept, gone) in [("0 1", "0 13"), ("0 13", "0 1")] {
        let site = with_crontab("0 1 * * * /opt/sync.sh\n0 13 * * * /opt/sync.sh\n");
        site.run(0);
        site.write("crontab", format!("{kept} * * * /opt/sync.sh\n"));
        assert_has(
            text(&site.run(10).json()["alerts"][0]["text"]),
            &[&format!("sync.sh ({gone} * * *) has stopped")],
        );
        site.write("crontab", "0 1 *");
        assert_has(&site.try_run(20).exits(1).stderr, &["ends in the middle of a line"]);
    }
}

#[test]
fn a_crontab_job_may_record_under_its_name_or_from_its_line() {
    let site = with_crontab(
        "0 1 * * * /opt/backup.sh\n0 2 * * * /opt/n.sh; host record nightly --exit-code $?\n",
    );
    for name in ["backup.sh", "nightly"] {
        site.host(&["record", name, "--error", "no room", "--now", &at(0)]).exits(0);
    }
    assert_eq!(
        site.host(&["run", "--now", &at(5)])
            .stdout
            .matches("degraded (Its last run failed")
            .count(),
        2
    );
}

#[test]
fn a_wrapped_jobs_own_report_stands() {
    let site = Site::new();
    site.host(&[
        "exec", "job", "--", HOST, "record", "job", "--status", "partial", "--output", "/out",
    ])
    .exits(0);
    let record = site.read_json(&record_path("job"));
    assert_eq!([&record["last_run_status"], &record["output_path"]], ["partial", "/out"]);
}

#[test]
fn validate_warns_of_records_that_no_routine_reads() {
    let site = Site::new();
    let paused = routine("c", json!({"active": false, "skill": "digest"}));
    let by_text = routine("d", json!({"active": false, "content": "Run the recap skill."}));
    site.routines(&[routine("nightly", json!({})), routine("b", json!({})), paused, by_text]);
    for name in ["Nightly", "job B", "digest", "recap", "nihgtly"] {
        site.host(&["record", name]).exits(0);
    }
    site.write("brain/org/routine-executions/README.md", "");
    let strays = || {
        let said = site.host(&["validate"]).stderr;
        said.lines().filter(|line| line.contains("routine reads")).map(String::from).collect()
    };
    let found: Vec<_> = strays();
    assert_eq!(found.len(), 1, "{found:?}");
    assert_has(&found[0], &["warning", "routine-executions/nihgtly", "nearest is \"nightly\""]);

    (0..12).for_each(|n| site.record(&format!("old-{n}"), json!({})));
    assert_has(&strays()[10], &["3 more"]);
    site.write(ROUTINES, "[");
    assert!(strays().is_empty());
}
