//! When a routine counts as late or stuck: by its limits, or else by its habits.

use serde_json::json;

use crate::harness::{DAY, HOUR, Site, assert_has, at};
use crate::routine_site::job;

/// Checks that it is healthy at `minutes`, that it says so beforehand, and that a minute later it is not.
#[track_caller]
fn assert_last_good_minute(site: &Site, minutes: i64, why: &str) {
    let deadline = site.run(minutes).says("a", "healthy", "").routine("a")["deadline"].take();
    assert_eq!(deadline["at"], at(minutes).replace(":00Z", ":01Z"));
    assert_has(&site.host(&["explain", "a"]).stdout, &[why]);
    site.run(minutes + 1).says("a", "degraded", "");
}

fn having_run(schedule: &str, extra: serde_json::Value, runs: &[i64]) -> Site {
    let site = Site::new();
    site.routines(&[job("a", schedule, extra)]);
    site.run(runs[0] - runs[0].rem_euclid(DAY) - HOUR);
    for &minutes in runs {
        site.job("a", minutes, &[], "true");
        site.run(minutes);
    }
    site
}

#[test]
fn a_punctual_job_is_missed_after_an_hour_whatever_its_schedule() {
    let why = "has 1 hour to begin, since its recent runs were at most 0 seconds late";
    assert_last_good_minute(&having_run("0 0 * * *", json!({}), &[0, DAY]), 2 * DAY + HOUR, why);
    assert_last_good_minute(
        &having_run("0 0 4 * *", json!({}), &[0, 31 * DAY]),
        61 * DAY + HOUR,
        why,
    );
}

#[test]
fn a_job_that_has_been_seen_once_has_a_day_or_until_it_is_due_again() {
    assert_last_good_minute(
        &having_run("0 0 * * 1", json!({}), &[0]),
        8 * DAY,
        "until two of its scheduled runs",
    );
    assert_last_good_minute(
        &having_run("*/10 * * * *", json!({}), &[0]),
        20,
        "by then it is due again",
    );
}

#[test]
fn a_job_that_is_often_late_has_twice_that_and_a_run_by_hand_teaches_nothing() {
    let site = having_run("0 0 * * *", json!({}), &[90, DAY + 20, DAY + 10 * HOUR]);
    assert_last_good_minute(&site, 2 * DAY + 3 * HOUR, "at most 90 minutes late");
}

#[test]
fn a_job_can_give_its_own_limits_on_its_line() {
    let site = having_run("0 0 * * *", json!({}), &[0]);
    site.job("a", DAY, &["--grace", "5m", "--max-run", "2h"], "true");
    assert_last_good_minute(&site, 2 * DAY + 5, "has 5 minutes to begin, as is set");

    let inner = format!("{} run --json --now {}", crate::harness::HOST, at(2 * DAY + 30));
    let during = site.job("a", 2 * DAY + 10, &["--grace", "5m", "--max-run", "2h"], &inner);
    assert_has(
        during.routine("a")["deadline"]["why"].as_str().unwrap(),
        &["has 2 hours, as is set"],
    );
    assert_has(
        &site.job("a", 0, &["--grace", "soon"], "echo ran").stderr,
        &["not recorded", "such as 90s"],
    );
}

#[test]
fn how_long_a_run_may_take_is_apart_from_how_late_it_may_begin() {
    let site =
        having_run("0 0 * * *", json!({"overdue_grace_minutes": 5, "max_run_minutes": 360}), &[0]);
    assert_last_good_minute(&site, DAY + 5, "Late from");
    site.record("a", json!({"last_fired_at": at(DAY + 11), "running_since": at(DAY + 11)}));
    assert_last_good_minute(&site, DAY + 11 + 360, "Stuck from");
}

#[test]
fn a_run_is_stuck_after_three_times_its_longest_and_is_then_not_called_late() {
    let site = Site::new();
    site.routines(&[job("a", "0 0 * * *", json!({}))]);
    let ping =
        |signal, day: i64, minutes| ("a".into(), signal, day.to_string(), day * DAY + minutes);
    let runs = [(0, 30), (1, 40), (2, 35)]
        .map(|(day, took)| [ping(json!("start"), day, 0), ping(json!({"exit": 0}), day, took)]);
    site.stored_pings(runs.concat().into_iter().chain([ping(json!("start"), 3, 0)]));
    assert_last_good_minute(
        &site,
        3 * DAY + 120,
        "has 2 hours, since its recent runs took at most 40 minutes",
    );
    assert_eq!(
        site.run(5 * DAY).routine("a")["statusReason"],
        "It started 2 days ago and has not finished."
    );
}

#[test]
fn due_times_that_fall_during_a_run_are_not_missed() {
    let site = Site::new();
    site.routines(&[job("a", "0 * * * *", json!({"max_run_minutes": 300}))]);
    site.stored_pings([("a".into(), json!("start"), "1".into(), 0)]);
    site.run(200).says("a", "healthy", "");
    site.stored_pings([("a".into(), json!({"exit": 0}), "1".into(), 210)]);
    assert_last_good_minute(&site, 300, "Late from");
}

#[test]
fn a_wrapped_line_that_never_reports_is_overdue() {
    let mut site = Site::new();
    site.set(
        json!({"routine_sources": [{"type": "crontab", "path": "crontab", "timezone": "UTC"}]}),
    );
    site.write("crontab", "0 * * * * host exec a -- /opt/job\n");
    site.run(10).says("a", "healthy", "Its first report is awaited.");
    assert_last_good_minute(&site, 2 * HOUR, "Late from");
    site.run(3 * HOUR).says("a", "degraded", "it has never reported a run");
}

#[test]
fn a_scheduler_that_catches_up_is_not_blamed_for_a_machine_that_was_off() {
    let booted = procfs::boot_time_secs().unwrap() as i64;
    let time = |minutes: i64| (booted + 60 * minutes).to_string();
    let mut site = Site::new();
    site.set(json!({"overdue_grace_minutes": 30, "routine_sources": [{"type": "openclaw", "path": "jobs.json"}]}));
    let state = json!({"lastRunAtMs": time(-30 * HOUR), "lastRunStatus": "ok"});
    let daily =
        json!({"id": "a", "schedule": {"kind": "every", "everyMs": 86_400_000}, "state": state});
    site.write("jobs.json", json!({"jobs": [daily]}).to_string());
    for (minutes, status) in [(-29 * HOUR, "healthy"), (29, "healthy"), (31, "degraded")] {
        site.host(&["run", "--json", "--now", &time(minutes)]).says("a", status, "");
    }
}

#[test]
fn a_line_that_reports_to_another_monitor_is_not_expected_to_report_here() {
    let mut site = Site::new();
    site.set(json!({"routine_sources": [{"type": "crontab", "path": "crontab"}]}));
    site.write(
        "crontab",
        "0 * * * * host exec a --root /srv/other -- job\n0 * * * * runitor -slug b -- job\n",
    );
    site.run(0);
    site.run(DAY).says("a", "unverifiable", "").says("b", "unverifiable", "");
}

#[test]
fn a_long_grace_does_not_let_a_run_hang_past_its_second_due_time() {
    let site = Site::new();
    site.routines(&[job("a", "0 * * * *", json!({"overdue_grace_minutes": 100_000}))]);
    site.stored_pings([("a".into(), json!("start"), "1".into(), 0)]);
    assert_last_good_minute(&site, 2 * HOUR, "until it has been due twice more");
}

#[test]
fn habits_outlast_a_cycle_that_could_not_read_the_database() {
    let site = having_run("0 0 * * *", json!({}), &[0, DAY]);
    let other = rusqlite::Connection::open(site.path(crate::harness::DATABASE)).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    site.try_run(DAY + 30).exits(1);
    drop(other);
    assert_last_good_minute(&site, 2 * DAY + HOUR, "since its recent runs");
}

#[test]
fn after_a_long_run_the_due_time_that_is_named_is_the_first_since_its_end() {
    let site = Site::new();
    site.routines(&[job("a", "0 * * * *", json!({"processedDate": at(0)}))]);
    site.record("a", json!({"last_successful_run_at": at(140), "duration_ms": 140 * 60_000}));
    site.run(150);
    assert_has(&site.host(&["explain", "a"]).stdout, &["it is due at 2026-05-04 03:00 UTC"]);
}

#[test]
fn a_listed_routine_learns_from_every_run_since_the_last_cycle() {
    let site = Site::new();
    site.routines(&[job("a", "0 2 * * *", json!({}))]);
    for day in 0..3 {
        site.job("a", day * DAY + 2 * HOUR, &[], "true");
    }
    site.run(2 * DAY + 3 * HOUR);
    assert_has(&site.host(&["explain", "a"]).stdout, &["has 1 hour to begin"]);
}
