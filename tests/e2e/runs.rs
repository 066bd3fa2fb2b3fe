//! Every run is kept, and every failed one is told.

use serde_json::{Value, json};

use crate::harness::{DAY, HOST, HOUR, SILENCE, Site, assert_has, at, last_post, text, wait_until};
use crate::routine_site::{job, record_path, routine};

fn outcomes(site: &Site, name: &str) -> Vec<String> {
    site.runs(name).iter().map(|run| run["outcome"].as_str().unwrap_or("running").into()).collect()
}

/// Starts a job that runs until the file `go` is there.
fn start_long_job(site: &Site, minutes: i64) -> crate::harness::Running {
    let script = "PATH=/usr/bin:/bin; touch began; for _ in $(seq 2400); do [ -e go ] && break; sleep 0.05; done";
    let running = site.start(&["exec", "a", "--now", &at(minutes), "--", "/bin/sh", "-c", script]);
    wait_until("the job has begun", || site.path("../began").exists());
    running
}

#[test]
fn failures_between_cycles_are_told_once_and_count_against_uptime() {
    let mut site = Site::new();
    let slack = site.slack();
    site.routines(&[job("a", "*/5 * * * *", json!({}))]);
    site.job("a", 0, &[], "true");
    assert_eq!(site.run(0).alerts(), SILENCE);
    for minute in (5..=30).step_by(5) {
        site.job("a", minute, &[], if minute < 30 { "exit 3" } else { "true" });
    }
    assert_eq!(site.run(30).says("a", "healthy", "").alerts(), ["notice routine:a"]);
    assert_has(
        &last_post(&slack),
        &["had 5 failed runs (exit status 3), and has since worked", "host runs a", "<@U0ADMIN>"],
    );
    assert_eq!(site.run(31).alerts(), SILENCE);
    assert_eq!(site.host(&["history", "a", "--json"]).json()["uptimeDay"], 6.0 / 31.0);
    assert_eq!(
        outcomes(&site, "a"),
        ["ok", "failed", "failed", "failed", "failed", "failed", "ok"]
    );
    assert_eq!(std::fs::read_dir(site.path("brain/org/routine-executions/a")).unwrap().count(), 1);
}

#[test]
fn a_failure_counts_before_it_has_replaced_the_jobs_own_good_record() {
    let mut site = Site::new();
    let _slack = site.slack();
    site.healthy_routines(&[job("a", "@daily", json!({}))]);
    assert_eq!(site.run(0).alerts(), SILENCE);
    site.job("a", 5, &[], "exit 3");
    let replacement = std::fs::read_to_string(site.path(&record_path("a"))).unwrap();

    // As a cycle finds it that reads the record just before the run's report comes.
    site.record("a", json!({}));
    let first = site.run(6);
    assert_eq!(first.says("a", "degraded", "exit status 3").alerts(), ["first routine:a"]);
    // And as every later one does, if `host exec` was killed at that moment.
    assert_eq!(site.run(7).says("a", "degraded", "").alerts(), SILENCE);
    site.write(&record_path("a"), replacement);
    assert_eq!(site.run(8).says("a", "degraded", "exit status 3").alerts(), SILENCE);
    assert_eq!(outcomes(&site, "a"), ["failed", "ok"]);
}

#[test]
fn a_job_that_notes_its_own_start_and_reports_its_end_is_seen_to_be_stuck() {
    let site = Site::new();
    site.healthy_routines(&[job("a", "@daily", json!({"max_run_minutes": 10}))]);
    site.run(0).says("a", "healthy", "");
    site.host(&["record", "a", "--now", &at(1)]).exits(0);

    site.record("a", json!({"last_fired_at": at(5), "running_since": at(5)}));
    site.run(6).says("a", "healthy", "");
    site.run(30).says("a", "degraded", "not finished");
}

#[test]
fn a_run_is_listed_before_any_cycle_and_the_same_after_one() {
    let site = Site::new();
    site.routines(&[job("a", "@daily", json!({}))]);
    site.job("a", 0, &[], "echo copying; echo no room >&2; exit 2").exits(2);
    let before = site.runs("a");
    let [run] = &before[..] else { panic!("{before:?}") };
    assert_eq!([&run["startedAt"], &run["endedAt"]], [&at(0), &at(0)]);
    assert_eq!((&run["exitCode"], run["durationMs"].is_u64()), (&json!(2), true));
    assert_has(text(&run["output"]), &["copying\n", "no room\n"]);

    site.run(1);
    assert_eq!(site.runs("Job a"), before);
    assert_has(
        &site.host(&["runs", "a", "--output"]).stdout,
        &["failed", "exit status 2", "| no room"],
    );
    assert_has(
        &site.host(&["explain", "a"]).stdout,
        &["Recent runs", "Output of the last failed run", "| no room"],
    );
    let explained = site.host(&["explain", "a", "--json"]).exits(0).json();
    assert_eq!((&explained["status"], &explained["runs"]), (&json!("degraded"), &json!(before)));
    assert_has(&site.host(&["runs", "b"]).exits(2).stderr, &["nothing is called"]);
}

#[test]
fn a_run_that_fails_on_anothers_lock_hides_neither_its_success_nor_that_it_is_stuck() {
    let mut site = Site::new();
    let slack = site.slack();
    site.routines(&[job("a", "0 * * * *", json!({"max_run_minutes": 90}))]);
    let mut first = start_long_job(&site, 0);
    site.job("a", HOUR, &[], "exit 1");
    site.run(100).says("a", "degraded", "It started 100 minutes ago and has not finished.");
    assert_eq!(outcomes(&site, "a"), ["failed", "running"]);

    site.write("../go", "");
    assert!(first.0.wait().unwrap().success());
    assert_eq!(site.read_json(&record_path("a"))["last_successful_run_at"], at(0));
    assert_eq!(site.run(101).alerts(), ["restored routine:a"]);
    assert_eq!(
        (outcomes(&site, "a"), slack.posted().len()),
        (vec!["failed".into(), "ok".into()], 2)
    );
}

#[test]
fn a_run_that_was_killed_is_told_as_failed_by_the_next() {
    let mut site = Site::new();
    let slack = site.slack();
    site.routines(&[job("a", "*/10 * * * *", json!({}))]);
    drop(start_long_job(&site, 0));
    site.write("../go", "");
    site.job("a", 10, &[], "true");
    site.run(11).says("a", "healthy", "");
    assert_has(&last_post(&slack), &["1 failed run (it was killed, or its machine went down)"]);
    assert_eq!(outcomes(&site, "a"), ["ok", "failed"]);
}

#[test]
fn a_job_that_also_reports_for_itself_makes_one_run() {
    let site = Site::new();
    site.routines(&[job("a", "@daily", json!({}))]);
    site.job(
        "a",
        0,
        &[],
        &format!("{HOST} record a --now {} --status partial --error 'two were left'", at(0)),
    );
    let own = json!({"last_run_status": "failed", "last_run_error": "no rows"});
    site.job("a", 1, &[], &format!("echo '{own}' > root/{}", record_path("a")));
    site.run(2).says("a", "degraded", "no rows");
    assert_eq!(outcomes(&site, "a"), ["failed", "partial"]);
}

#[test]
fn records_that_jobs_write_and_schedulers_reports_become_runs() {
    let mut site = Site::new();
    site.set(
        json!({"routine_sources": [{"type": "file"}, {"type": "openclaw", "path": "jobs.json"}]}),
    );
    site.routines(&[job("own", "0 * * * *", json!({}))]);
    for (hour, status) in [(0, "ok"), (1, "error"), (2, "ok")] {
        let now = hour * HOUR;
        site.record("own", json!({"last_fired_at": at(now), "last_run_status": status, "last_successful_run_at": at(now - now % 120)}));
        let state =
            json!({"lastRunAtMs": at(now), "lastRunStatus": status, "lastDurationMs": 1500});
        site.write("jobs.json", json!({"jobs": [{"id": "claw", "schedule": {"kind": "cron", "expr": "0 * * * *"}, "state": state}]}).to_string());
        site.run(now + 1);
        site.run(now + 2);
    }
    assert_eq!([outcomes(&site, "own"), outcomes(&site, "claw")], [["ok", "failed", "ok"]; 2]);
    assert_eq!(site.runs("claw")[0]["durationMs"], 1500);
}

#[test]
fn exit_statuses_can_be_allowed_on_the_line_or_on_the_routine() {
    let site = Site::new();
    site.routines(&[
        job("flag", "@daily", json!({})),
        job("key", "@daily", json!({"ok_exit_codes": ["24", 3]})),
    ]);
    for (minute, code, status) in [(0, 24, "healthy"), (1, 23, "degraded"), (2, 3, "healthy")] {
        site.job("flag", minute, &["--ok-exit", "3,24"], &format!("exit {code}")).exits(code);
        site.job("key", minute, &[], &format!("exit {code}")).exits(code);
        site.run(minute).says("flag", status, "").says("key", status, "");
    }
    assert_eq!(site.run(3).routine("key")["executionRecord"]["lastSuccessfulRunAt"], at(2));
}

#[test]
fn some_failed_runs_can_be_borne_but_no_missed_one() {
    let site = Site::new();
    let patient = json!({"failed_runs_before_alert": 2, "overdue_grace_minutes": 10});
    site.routines(&["flaky", "absent"].map(|id| job(id, "0 0 * * *", patient.clone())));
    site.job("absent", 0, &[], "true");
    let day = |n: i64, script| {
        site.job("flaky", n * DAY, &[], script);
        [30, 60]
            .map(|minutes| site.run(n * DAY + minutes).alerts())
            .concat()
            .into_iter()
            .filter(|each| !each.starts_with("reminder"))
            .collect::<Vec<_>>()
    };
    assert_eq!(day(0, "true"), SILENCE);
    assert_eq!(day(1, "false"), ["first routine:absent"]);
    assert_eq!([day(2, "true"), day(3, "false")], [SILENCE; 2]);
    assert_eq!(day(4, "false"), ["first routine:flaky"]);
}

#[test]
fn the_last_100_runs_and_20_failures_are_kept() {
    let site = Site::new();
    site.routines(&[job("a", "* * * * *", json!({}))]);
    site.stored_pings(
        (0..300).map(|n| ("a".into(), json!({"exit": u8::from(n < 30)}), n.to_string(), n)),
    );
    site.run(299);
    let kept = Vec::from_iter(site.runs("a").iter().map(|run| run["endedAt"].clone()));
    assert_eq!(kept, Vec::from_iter((200..300).rev().chain((10..30).rev()).map(at)));
}

#[test]
fn output_is_kept_within_a_size_and_failures_keep_theirs_longest() {
    let site = Site::new();
    site.routines(&[job("a", "* * * * *", json!({}))]);
    for minute in 0..40 {
        site.job("a", minute, &[], &format!("seq 9000; exit {}", u8::from(minute == 0)));
    }
    site.run(39);
    let sizes =
        Vec::from_iter(site.runs("a").iter().map(|run| run["output"].as_str().map_or(0, str::len)));
    assert_eq!(sizes, [vec![16 * 1024; 31], vec![0; 8], vec![16 * 1024]].concat());
}

#[test]
fn overrides_reach_a_routine_from_any_source() {
    let mut site = Site::new();
    site.write("crontab", "0 0 * * * host exec backup -- /opt/backup\n0 0 * * * /opt/noise.sh\n0 1 * * * host exec upload -- up\n");
    site.set(json!({
        "routine_sources": [{"type": "crontab", "path": "crontab", "timezone": "UTC"}],
        "routine_overrides": {
            "BACKUP": {"name": "Nightly backup", "ok_exit_codes": 24, "overdue_grace_minutes": "5"},
            "noise.sh": {"ignore": true},
            "upload": {"dependsOn": "backup"},
            "uplaod": {"ignore": true},
            "other": {"max_run": 5},
        },
    }));
    site.job("backup", 0, &[], "exit 24");
    let ran = site.run(1);
    ran.says("backup", "healthy", "");
    assert_eq!((ran.alerts(), ran.json()["routines"].as_object().unwrap().len()), (Vec::new(), 2));
    assert_eq!(ran.routine("backup")["name"], "Nightly backup");
    assert_eq!(ran.routine("upload")["dependencies"], json!(["backup"]));
    site.run(DAY + 6).says("backup", "degraded", "It was due");
    assert_has(
        &site.host(&["validate"]).stderr,
        &["\"uplaod\", which is no routine; the nearest is \"upload\"", "max_run"],
    );
}

#[test]
fn an_alert_has_the_last_lines_of_output_only_if_asked() {
    let mut site = Site::new();
    let slack = site.slack();
    site.routines(&["a", "b"].map(|id| job(id, "@daily", json!({}))));
    let fail = |site: &Site, id| {
        site.job(id, 0, &[], "echo one; echo '<!channel> ```'; echo; echo three; false");
        site.job("b", -1, &[], "true");
    };
    fail(&site, "a");
    site.run(1);
    assert!(!last_post(&slack).contains("three"));
    site.set(json!({"alert_output_lines": 2}));
    fail(&site, "b");
    site.run(2);
    assert_has(&last_post(&slack), &["\n```\n&lt;!channel&gt; '''\nthree\n```\n"]);
}

#[test]
fn an_output_file_that_has_become_empty_is_a_problem_for_as_long_as_it_is() {
    let site = Site::new();
    site.routines(&[job("a", "@yearly", json!({}))]);
    for (minute, content, status) in [
        (0, "", "healthy"),
        (1, "rows", "healthy"),
        (2, "", "degraded"),
        (3, "", "degraded"),
        (4, "x", "healthy"),
    ] {
        site.job(
            "a",
            minute,
            &["--output", "out"],
            &format!("printf '{content}' > out; touch -d '{}' out", at(minute)),
        );
        site.run(minute).says("a", status, if status == "healthy" { "" } else { "is now empty" });
    }
}

#[test]
fn one_subject_can_be_checked_alone() {
    let (mut site, github) = Site::watching("github");
    let (notion, slack) = (site.watch("notion", json!({})), site.slack());
    site.routines(&[job("a", "@daily", json!({}))]);
    site.job("a", 0, &[], "true");
    site.run(0);
    _ = (github.drain(), notion.drain());
    let check = |name| site.host(&["check", name, "--now", &at(1)]);

    site.job("a", 1, &[], "exit 7");
    assert_has(&check("a").exits(3).stdout, &["Job a: degraded", "exit status 7"]);
    assert_eq!((github.count(), notion.count(), slack.posted().len()), (0, 0, 1));
    assert_eq!(check("notion").exits(0).stdout, "Notion: healthy\n");
    github.set(stand_ins::Mood::DeadKey);
    notion.drain();
    assert_has(&check("github").exits(3).stdout, &["GitHub: broken", "What to do"]);
    assert_eq!((notion.count(), slack.posted().len()), (0, 2));
    assert_eq!(site.host(&["status", "--json"]).json()["runAt"], Value::from(at(0)));
}

#[test]
fn a_run_that_hangs_stays_stuck_while_later_ones_step_aside_and_exit_well() {
    let site = Site::new();
    site.routines(&[job("a", "0 * * * *", json!({}))]);
    let mut hanging = start_long_job(&site, 0);
    for hour in 1..4 {
        site.job("a", hour * HOUR, &[], "true");
        site.run(hour * HOUR + 1).says("a", "degraded", "has not finished");
    }
    site.write("../go", "");
    assert!(hanging.0.wait().unwrap().success());
    site.run(3 * HOUR + 2).says("a", "healthy", "");
    assert_eq!(outcomes(&site, "a"), ["ok"; 4]);
}

#[test]
fn a_run_that_has_just_begun_is_not_blamed_for_the_times_before_it() {
    let site = Site::new();
    site.routines(&[job("a", "0 * * * *", json!({}))]);
    site.job("a", 0, &["--output", "out"], &format!("echo rows > out; touch -d {} out", at(0)));
    site.run(1);
    let look = format!("{HOST} run --json --now {}", at(3 * HOUR));
    site.job("a", 3 * HOUR, &["--output", "out"], &look).says("a", "healthy", "");
}

#[test]
fn a_failure_that_is_pinged_from_inside_a_job_stands_though_the_job_exits_well() {
    let site = Site::new();
    site.routines(&[job("a", "@daily", json!({}))]);
    let mut running = start_long_job(&site, 0);
    site.write(
        "brain/integration-health/pings.journal",
        json!({"routine": "a", "signal": {"exit": 2}, "at": at(0)}).to_string(),
    );
    site.run(0);
    site.write("../go", "");
    assert!(running.0.wait().unwrap().success());
    assert_eq!(site.run(1).says("a", "degraded", "exit status 2").alerts(), SILENCE);
    assert_eq!(outcomes(&site, "a"), ["failed"]);
}

#[test]
fn many_jobs_that_failed_and_have_since_worked_share_one_message() {
    let mut site = Site::new();
    let slack = site.slack();
    let ids = ["a", "b", "c", "d", "e", "f"];
    site.routines(&ids.map(|id| job(id, "@daily", json!({}))));
    site.stored_pings(
        ids.iter().flat_map(|&id| {
            [1, 1, 0].map(|code| (id.into(), json!({"exit": code}), "run".into(), 0))
        }),
    );
    site.run(1);
    assert_eq!(slack.posted().len(), 1);
    assert_has(
        &last_post(&slack),
        &["These 6 had 12 failed runs between them, and have since worked"],
    );
}

#[test]
fn a_run_that_a_cycle_saves_while_another_command_looks_is_still_seen() {
    let mut site = Site::new();
    site.set(json!({"routine_sources": [{"type": "command", "list": ["scheduler"]}]}));
    let (list, now) = (json!([job("copy", "@reboot", json!({}))]), at(6));
    let cycle = format!("{HOST} run --now {now} >/dev/null");
    site.program(
        "scheduler",
        &format!("rm once 2>/dev/null && PATH=${{0%/*}} {cycle}; echo '{list}'"),
    );
    site.job("copy", 0, &[], "true");
    site.run(1);

    site.job("copy", 5, &[], "exit 1");
    site.write("once", "");
    site.host(&["run", "--json", "--dry-run", "--now", &now]).says("copy", "degraded", "");
    assert!(!site.path("once").exists());
    assert_eq!(site.host(&["status", "--json"]).routine("copy")["status"], "degraded");
}

#[test]
fn a_first_failure_that_is_read_before_its_record_is_not_said_to_have_worked() {
    let site = Site::new();
    site.routines(&[routine("r1", json!({}))]);
    site.run(0);
    site.host(&["exec", "r1", "--now", &at(5), "--", "/bin/false"]).exits(1);
    site.remove(&record_path("r1"));
    site.run(10).says("r1", "degraded", "Its last run failed");
}
