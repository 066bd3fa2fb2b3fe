//! OpenClaw's jobs, in the shapes that its release 2026.9.6 gives them, and guessed dependencies.

use serde_json::{Value, json};

use crate::harness::*;
use crate::routine_site::*;

fn ms(minutes: i64) -> i64 {
    (1_777_852_800 + 60 * minutes) * 1000
}

/// An hourly job that ran well at minute 0, with other fields and other state.
fn job(id: &str, fields: Value, state: Value) -> Value {
    let state = merged(json!({"lastRunAtMs": ms(0), "lastRunStatus": "ok"}), state);
    let usual = json!({"id": id, "name": format!("Job {id}"), "schedule": {"kind": "cron", "expr": "0 * * * *", "tz": "UTC"}, "state": state});
    merged(usual, fields)
}

fn openclaw() -> Site {
    let mut site = Site::new();
    site.set(json!({"routine_sources": [{"type": "openclaw", "list": ["/bin/cat", "out.txt"]}]}));
    site
}

impl Site {
    fn run_jobs(&self, minutes: i64, jobs: &[Value]) -> Ran {
        self.write("out.txt", json!({"jobs": jobs}).to_string());
        self.run(minutes)
    }
}

#[test]
fn a_job_that_the_scheduler_gave_up_on_is_broken_and_not_paused() {
    let (site, off) = (openclaw(), || json!({"enabled": false}));
    let failed = || json!({"lastRunStatus": "error", "lastError": "the model is gone"});
    site.run_jobs(5, &[job("failing", json!({}), failed())]);

    let once = || json!({"enabled": false, "schedule": {"kind": "at", "at": at(0)}});
    let ran = site.run_jobs(
        10,
        &[
            job(
                "failing",
                off(),
                merged(failed(), json!({"autoDisabled": {"reason": "consecutive-failures"}})),
            ),
            job("unscheduled", off(), json!({"autoDisabled": {"reason": "schedule-errors"}})),
            job("once", once(), failed()),
            job("done", once(), json!({})),
            job("paused", off(), failed()),
        ],
    );
    ran.says("failing", "broken", "switched it off, because it kept failing (the model is gone)")
        .says("unscheduled", "broken", "its schedule")
        .says("once", "broken", "will not be tried again");
    assert_eq!(
        ran.alerts(),
        ["first routine:failing", "first routine:once", "first routine:unscheduled"]
    );
    assert!(ran.routine("done").is_null() && ran.routine("paused").is_null());
}

#[test]
fn a_run_with_nothing_to_do_or_to_deliver_is_healthy() {
    let lost = |more| merged(json!({"lastDeliveryStatus": "not-delivered"}), more);
    let skipped = |why: &str| json!({"lastRunStatus": "skipped", "lastError": format!("heartbeat skipped: {why}")});
    let sent = |error: &str| json!({"lastRunStatus": "error", "lastDeliveryStatus": "delivered", "lastError": error});
    openclaw()
        .run_jobs(
            5,
            &[
                job("nobody", json!({"delivery": {"mode": "none"}}), lost(json!({}))),
                job("silent", json!({}), lost(json!({"deliverySuppressionReason": "silent"}))),
                job("lost", json!({}), lost(json!({"lastDeliveryError": "chat not found"}))),
                job("night", json!({}), skipped("quiet-hours")),
                job("unrouted", json!({}), skipped("no-route")),
                job("retried", json!({}), sent("⚠️ ✉️ Message failed")),
                job("crashed", json!({}), sent("job execution timed out")),
            ],
        )
        .says("nobody", "healthy", "")
        .says("silent", "healthy", "")
        .says("lost", "degraded", "did not arrive (chat not found)")
        .says("night", "healthy", "")
        .says("unrouted", "degraded", "no-route")
        .says("retried", "healthy", "the result arrived")
        .says("crashed", "degraded", "timed out");
}

#[test]
fn a_job_that_waits_for_its_trigger_or_its_own_pace_is_not_overdue() {
    let (site, paced) = (openclaw(), || json!({"pacing": {"max": "12h"}}));
    let jobs = [
        job(
            "trigger",
            json!({"trigger": {"script": "x"}}),
            json!({"lastTriggerEvalAtMs": ms(10 * HOUR)}),
        ),
        job("paced", paced(), json!({})),
        job("chosen", paced(), json!({"nextRunAtMs": ms(4 * HOUR)})),
    ];
    site.run_jobs(1, &jobs);
    site.run_jobs(10 * HOUR + 5, &jobs)
        .says("trigger", "healthy", "")
        .says("paced", "healthy", "")
        .says("chosen", "degraded", "was due");
    site.run_jobs(14 * HOUR, &jobs)
        .says("trigger", "degraded", "was due")
        .says("paced", "degraded", "was due");
}

#[test]
fn a_job_whose_schedule_we_cannot_read_is_judged_by_its_last_run() {
    let site = openclaw();
    for schedule in [
        json!({"kind": "on-exit"}),
        json!({"kind": "stream"}),
        json!({"kind": "cron", "expr": "0 9 L * +1"}),
    ] {
        let fields = || json!({"schedule": schedule});
        site.run_jobs(
            DAY,
            &[
                job("good", fields(), json!({})),
                job("bad", fields(), json!({"lastRunStatus": "error"})),
            ],
        )
        .says("good", "healthy", "")
        .says("bad", "degraded", "failed");
    }
    let other = Site::new();
    other.routines(&[routine("a", json!({"trigger": "whenever"}))]);
    other.record("a", json!({"last_run_status": "failed"}));
    other.run(5).says("a", "degraded", "failed");
}

#[test]
fn log_lines_around_the_list_are_skipped_and_a_cut_list_drops_nothing() {
    let site = openclaw();
    let list = format!("{:#}", json!({"jobs": [job("a", json!({}), json!({}))]}));
    let noise = "[plugins] notes: registered {db: ready}\n│ Doctor warnings ──╮\n";
    site.write("out.txt", format!("{noise}{list}\ndone\n"));
    site.run(5).says("a", "healthy", "");
    site.write("out.txt", format!("{noise}{}", &list[..list.len() - 20]));
    site.try_run(6).exits(1).says("a", "unknown", "");
}

#[test]
fn a_dependency_guessed_from_an_everyday_word_gives_way_to_evidence() {
    let site = Site::new();
    let list = |active| {
        [
            routine("r", json!({"name": "Report", "active": active})),
            routine("b", json!({"name": "Backup", "content": "Back up, and report any errors."})),
        ]
    };
    site.healthy_routines(&list(true));
    site.run(0);
    site.routines(&list(false));
    let ran = site.run(10);
    ran.says("b", "broken", "Going by its text, it may depend on Report");
    assert_has(&ran.stdout, &["Backup may have stopped working"]);
    site.record("b", json!({"last_successful_run_at": at(15)}));
    site.run(20).says("b", "healthy", "");

    // One that was paused before we came has been paused since its last run.
    let first_seen = Site::new();
    first_seen.healthy_routines(&list(false));
    assert_eq!(first_seen.run(0).says("b", "healthy", "").alerts(), SILENCE);
}

#[test]
fn a_guess_about_an_openclaw_job_has_a_remedy_that_it_can_follow() {
    let mentions = json!({"payload": {"message": "Job board sees to that."}});
    let ran = openclaw().run_jobs(
        5,
        &[job("check", mentions, json!({})), job("board", json!({"enabled": false}), json!({}))],
    );
    assert_has(
        text(&ran.routine("check")["remediationHint"]),
        &["take its name out of this routine's text"],
    );
}

#[test]
fn a_job_that_was_late_before_it_was_watched_is_overdue_at_once() {
    let paced = || json!({"pacing": {"max": "4h"}});
    let jobs = [
        job("old", json!({}), json!({"scheduleActivatedAtMs": ms(-DAY)})),
        job("moved", json!({}), json!({"scheduleActivatedAtMs": ms(DAY)})),
        job("just-moved", json!({}), json!({"scheduleActivatedAtMs": ms(3 * DAY - 5)})),
        job("paced", paced(), json!({})),
        job("put-off", paced(), json!({"nextRunAtMs": ms(4 * DAY)})),
    ];
    let ran = openclaw().run_jobs(3 * DAY, &jobs);
    for late in ["old", "moved", "paced", "put-off"] {
        ran.says(late, "degraded", "was due");
    }
    ran.says("just-moved", "healthy", "");
}

#[test]
fn a_one_off_that_has_done_its_work_cuts_nothing_off() {
    let once =
        json!({"name": "Reminder", "enabled": false, "schedule": {"kind": "at", "at": at(5)}});
    let jobs = [
        job("once", once, json!({"lastRunAtMs": ms(5)})),
        job("other", json!({"payload": {"message": "Send a reminder of the agenda"}}), json!({})),
    ];
    openclaw().run_jobs(10, &jobs).says("other", "healthy", "");
}
