//! Overdue, execution records and output, through the real routine check.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::harness::*;
use crate::routine_site::*;

fn one(extra: Value) -> Site {
    let site = Site::new();
    site.healthy_routines(&[routine("r1", extra)]);
    site
}

fn on(expression: &str) -> Value {
    json!({"trigger": {"expression": expression}})
}

#[test]
fn a_routine_is_overdue_once_its_second_due_time_has_passed() {
    let mut site = one(json!({"creatorSlackId": "U0MAKER", "nextDueDate": at(9 * DAY)}));
    let slack = site.slack();
    site.set(json!({"instance_name": "agent"}));
    assert_eq!(
        site.run(2 * HOUR).says("r1", "healthy", "").routine("r1")["nextDueAt"],
        at(3 * HOUR)
    );
    assert_eq!(site.run(2 * HOUR + 1).routine("r1")["overdueBy"], 61 * 60);
    assert_eq!(
        slack.posted()[0]["text"],
        "⚠️ *Job r1* needs attention. It was due 61 minutes ago, but it last ran 2 hours ago. \
         It is set to run every hour.\n<@U0ADMIN> <@U0MAKER> Run `host explain r1` to see what to do. Or reply `fix`, `check` or `snooze 4h`.\n(From agent.)"
    );
    assert_has(
        &site.host(&["explain", "job", "R1"]).stdout,
        &["every hour (0 * * * *)", "Check that its scheduler"],
    );
    assert_has(
        &site.host(&["status"]).stdout,
        &["Routines (0/1 healthy):\n  Job r1:  degraded (It was due"],
    );
}

#[test]
fn weekday_routine_is_not_overdue_on_monday_morning() {
    let friday = at(-3 * DAY + 9 * HOUR);
    let site = one(merged(on("0 9 * * 1-5"), json!({"processedDate": friday})));
    site.run(10 * HOUR).says("r1", "healthy", "");
    site.run(DAY + 10 * HOUR).says("r1", "degraded", "was due 25 hours ago");
}

#[test]
fn a_scheduler_that_moves_on_without_running_the_job_is_caught_within_the_grace() {
    let trigger = json!({"expression": "0 7 * * *", "timezone": "Europe/Paris"});
    let mut site = one(
        json!({"trigger": trigger, "processedDate": at(-19 * HOUR), "nextDueDate": at(29 * HOUR)}),
    );
    site.set(json!({"overdue_grace_minutes": 60}));
    assert_eq!(site.run(7 * HOUR).routine("r1")["overdueBy"], 7200);
}

#[test]
fn restarts_do_not_reset_the_clock() {
    let site = one(merged(on("every 24h"), json!({"overdue_grace_minutes": "60"})));
    assert_eq!([20 * HOUR, 25 * HOUR].map(|minute| site.run(minute).alerts().len()), [0, 0]);
    assert_eq!(site.run(25 * HOUR + 1).alerts(), ["first routine:r1"]);
}

#[test]
fn a_success_just_before_the_due_time_counts_for_it() {
    let early = "2026-05-04T00:59:30Z";
    let site =
        one(merged(on("0 1 * * *"), json!({"processedDate": early, "overdue_grace_minutes": 5})));
    site.record("r1", json!({"last_successful_run_at": early}));
    site.run(3 * HOUR).says("r1", "healthy", "");
}

#[test]
fn runs_that_keep_coming_whole_hours_off_suggest_the_time_zone() {
    let site = Site::new();
    for day in [0, 1] {
        site.healthy_routines(&[routine(
            "r1",
            merged(on("0 9 * * *"), json!({"processedDate": at(day * DAY + 7 * HOUR)})),
        )]);
        let hinted = site.run(day * DAY + 8 * HOUR).stdout.contains("time zone");
        assert_eq!(hinted, day == 1);
    }
    assert_has(
        &site.host(&["explain", "r1"]).stdout,
        &["2 hours early, so its time zone may be set wrongly"],
    );
}

#[test]
fn a_new_resumed_or_rescheduled_routine_counts_from_then() {
    let site = one(json!({"processedDate": null}));
    site.run(DAY).says("r1", "healthy", "");
    site.run(DAY + 2 * HOUR + 1).says("r1", "degraded", "never run");
    site.routines(&[routine("r1", json!({"active": "false"}))]);
    assert_eq!(site.run(2 * DAY).routine("r1"), Value::Null);
    site.routines(&[routine("r1", json!({}))]);
    site.run(3 * DAY).says("r1", "healthy", "");
    site.routines(&[routine("r1", on("30 * * * *"))]);
    site.run(4 * DAY).says("r1", "healthy", "");
    site.run(4 * DAY + 2 * HOUR).says("r1", "degraded", "was due 90 minutes ago");
}

#[test]
fn a_record_that_failed_is_stale_or_is_unreadable_says_so() {
    let site = one(json!({"processedDate": at(5 * HOUR)}));
    for (record, status, reason) in [
        (json!({"lastRunStatus": "OK", "lastSuccessfulRunAt": at(4 * HOUR)}), "healthy", ""),
        (
            json!({"last_run_status": "ok", "last_successful_run_at": at(3 * HOUR)}),
            "degraded",
            "does not finish",
        ),
        (
            json!({"last_run_status": "failed", "last_run_error": "disk full"}),
            "degraded",
            "failed (disk full)",
        ),
        (json!({"last_run_status": "partial"}), "degraded", "not do all of its work"),
        (json!({"last_run_status": "fine"}), "unverifiable", "cannot be read"),
        (json!({"last_run_status": "ok"}), "unverifiable", "no last_successful_run_at"),
    ] {
        site.write(&record_path("r1"), record.to_string());
        site.run(5 * HOUR).says("r1", status, reason);
    }
    site.remove(&record_path("r1"));
    site.run(5 * HOUR).says("r1", "unverifiable", "does not report");
    site.run(8 * HOUR).says("r1", "degraded", "was due");
}

#[test]
fn a_job_that_keeps_failing_is_one_incident() {
    let site = Site::new();
    site.record("r1", json!({"last_run_status": "failed"}));
    let alerts = (1..6).flat_map(|hour| {
        site.routines(&[routine("r1", json!({"processedDate": at(hour * HOUR)}))]);
        site.run(hour * HOUR).alerts()
    });
    assert_eq!(alerts.collect::<Vec<_>>(), ["first routine:r1"]);
}

#[test]
fn output_that_is_missing_or_stale_is_degraded() {
    let site = one(
        json!({"processedDate": at(5 * HOUR), "content": "Run /agent/.agents/skills/digest/SKILL.md"}),
    );
    site.record(
        "digest",
        json!({"last_successful_run_at": at(5 * HOUR), "output_path": "/agent/out/digest.md"}),
    );
    assert_eq!(
        site.run(5 * HOUR).says("r1", "degraded", "output file is missing").routine("r1")["skillName"],
        "digest"
    );
    site.write("out/digest.md", "text");
    for (hour, status) in [(3, "degraded"), (4, "healthy")] {
        let written = SystemTime::UNIX_EPOCH + Duration::from_secs(1_777_852_800 + 3600 * hour);
        File::open(site.path("out/digest.md")).unwrap().set_modified(written).unwrap();
        site.run(5 * HOUR).says("r1", status, "");
    }
}

#[test]
fn timestamps_work_in_every_clear_spelling() {
    let spellings = [
        json!("2026-05-04T02:00:00+02:00"),
        json!("2026-05-04T00:00:00.123456Z"),
        json!("2026-05-04 00:00:00"),
        json!(1_777_852_800),
        json!(1_777_852_800_000_i64),
        json!("1777852800"),
    ];
    for time in spellings {
        let site = one(json!({"processedDate": time}));
        site.record("r1", json!({"last_successful_run_at": time}));
        let seen = site.run(30).routine("r1");
        assert_eq!(
            [&seen["lastFiredAt"], &seen["executionRecord"]["lastSuccessfulRunAt"]],
            [&at(0); 2],
            "{time}"
        );
    }
}

#[test]
fn an_entry_that_cannot_be_read_is_unverifiable_and_harms_no_other() {
    let site = Site::new();
    site.healthy_routines(&[
        routine("good", json!({})),
        routine("never", on("0 0 31 2 *")),
        routine("typo", on("0 25 * * *")),
        routine("zone", json!({"trigger": {"expression": "@daily", "timezone": "Paris"}})),
        routine("date", json!({"processedDate": "05/04/2026"})),
        routine("none", json!({"trigger": null, "processedDat": 1})),
    ]);
    let ran = site.run(10);
    ran.says("good", "healthy", "")
        .says("never", "unverifiable", "never fires")
        .says("typo", "unverifiable", "not valid in its hour field")
        .says("zone", "unverifiable", "time zone \"Paris\"")
        .says("date", "unverifiable", "processedDate must be a date")
        .says("none", "unverifiable", "no schedule");
    assert_has(&ran.stderr, &["the nearest known key is \"processedDate\""]);
    assert_has(&site.host(&["validate"]).exits(2).stdout, &["6 routines listed, 5 errors"]);
}

#[test]
fn a_one_off_may_finish_and_vanish_but_not_be_missed() {
    let site = Site::new();
    let once =
        |id, fired: Value| routine(id, merged(on(&at(HOUR)), json!({"processedDate": fired})));
    site.routines(&[once("ran", json!(at(HOUR))), once("missed", Value::Null)]);
    site.run(DAY).says("ran", "healthy", "one-off").says("missed", "degraded", "never run");
    site.routines(&[once("missed", Value::Null)]);
    assert_eq!(site.run(DAY + 10).alerts(), SILENCE);
}

#[test]
fn the_routine_state_files_have_the_documented_shape() {
    let site = one(json!({"skill": "r1"}));
    site.run(10);
    let state = site.read_json(ROUTINE_STATE);
    let meta = json!({"schemaVersion": "1.0", "lastRunAt": at(10), "lastRunStatus": "ok", "lastRunError": null, "nextRunAt": at(40)});
    let meta = merged(
        meta,
        json!({"lastIntentScanAt": at(10), "lastIntentScanError": null, "lastIntentScanSummary": null}),
    );
    assert_eq!(state["_meta"], meta);
    let fields = json!({
        "shortId": "r1", "name": "Job r1", "cron": "0 * * * *", "timezone": "UTC",
        "status": "healthy", "statusReason": null, "skillName": "r1",
        "lastFiredAt": at(0), "nextDueAt": at(HOUR), "overdueBy": null,
        "executionRecord": {
            "found": true, "lastSuccessfulRunAt": at(0), "lastRunStatus": "ok",
            "lastRunError": null, "lagSeconds": 0, "durationMs": null,
        },
        "dependencies": [], "downstreamImpact": [],
        "alertState": {"alertedForStatus": null, "firstAlertSentAt": null, "lastAlertSentAt": null, "restoredAlertSentAt": null},
    });
    assert_eq!(merged(state["routines"]["r1"].clone(), fields), state["routines"]["r1"]);
    let registered = &site.read_json(REGISTRY)["routines"]["r1"];
    let fields = json!({"shortId": "r1", "name": "Job r1", "cron": "0 * * * *", "first_seen": at(10), "last_seen": at(10), "active": true});
    assert_eq!(&merged(registered.clone(), fields), registered);
}

#[test]
fn a_run_under_way_changes_no_finding_and_outlasts_the_general_grace() {
    let mut site = one(json!({}));
    site.set(json!({"overdue_grace_minutes": 5}));
    site.record("r1", json!({"output_path": "nowhere"}));
    site.run(0).says("r1", "degraded", "missing");
    site.record(
        "r1",
        json!({"output_path": "nowhere", "running_since": at(HOUR), "last_fired_at": at(HOUR)}),
    );
    assert_eq!(site.run(HOUR + 20).alerts(), SILENCE);
}

#[test]
fn an_interval_that_drifts_is_not_stale() {
    let site = one(merged(on("every 1h"), json!({"processedDate": at(HOUR + 5)})));
    site.run(HOUR + 5).says("r1", "healthy", "");
}
