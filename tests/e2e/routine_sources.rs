//! Crontabs, commands and OpenClaw as sources, and repairing the monitor's own routine.

use serde_json::{Value, json};

use crate::harness::*;
use crate::routine_site::*;

/// Each routine as its name, schedule and zone.
fn listed(ran: &Ran) -> Vec<String> {
    let routines = ran.json()["routines"].take();
    let describe =
        |r: &Value| format!("{}: {} {}", text(&r["name"]), text(&r["cron"]), text(&r["timezone"]));
    let mut all: Vec<_> = routines.as_object().unwrap().values().map(describe).collect();
    all.sort();
    all
}

#[test]
fn with_no_settings_the_users_crontab_is_read_and_its_commands_stay_private() {
    let mut site = Site::new();
    site.variable("TZ", "Asia/Tokyo");
    site.program("crontab", "echo 'no crontab for you' >&2; exit 1");
    site.run(0);
    let crontab = "# m h dom\r\nAPI_KEY = hunter2\n\n 0 2 * * *\t/opt/backup.sh --key hunter2 %input\n\
        CRON_TZ=\"Europe/Paris\"\n@daily curl https://example.com/hunter2\n@reboot /opt/start\nhunter2\n";
    site.write("../crontab", crontab);
    site.program("crontab", &format!("cat {}", site.path("../crontab").display()));
    let ran = site.run(0);
    let expected = [
        "Crontab line 8:  ",
        "backup.sh: 0 2 * * * Asia/Tokyo",
        "curl: @daily Europe/Paris",
        "start: @reboot Europe/Paris",
    ];
    assert_eq!(listed(&ran), expected);

    // They are never overdue, and get one alert with no reminders, even once there are settings.
    site.set(json!({"silence_hours": 1}));
    let later = site.run(9 * DAY);
    assert_eq!((listed(&later), later.alerts().len()), (expected.map(String::from).into(), 0));
    site.remove("../crontab");
    let mut seen = ran.stdout + &ran.stderr;
    seen.extend(site.files().values().map(|content| String::from_utf8_lossy(content)));
    assert!(!seen.contains("hunter2"));
}

#[test]
fn a_system_crontab_has_a_user_column() {
    let mut site = Site::new();
    site.write("etc/cron.d/jobs", "17 * * * * root cd / && run-parts /etc/cron.hourly\n");
    site.set(json!({"routine_sources": [{"type": "crontab", "path": "etc/cron.d/jobs", "timezone": "UTC"}]}));
    assert_eq!(listed(&site.run(0)), ["cron.hourly: 17 * * * * UTC"]);
}

#[test]
fn a_source_that_fails_affects_only_its_own_routines() {
    let mut site = Site::new();
    let command =
        json!({"type": "command", "list": ["reminder", "list; $x"], "timeout_seconds": 2});
    site.set(json!({"routine_sources": [{"type": "file"}, command]}));
    site.healthy_routines(&[routine("filed", json!({}))]);
    site.record("asked", json!({}));
    let answer = json!({"routines": [routine("asked", json!({}))]});
    site.program("reminder", &format!("[ \"$1\" = 'list; $x' ] && echo '{answer}'"));
    site.run(0).says("asked", "healthy", "");

    site.routines(&[]);
    site.program("reminder", "echo '[]'; echo 'not signed in' >&2; exit 3");
    let ran = site.try_run(10).exits(1);
    ran.says("asked", "unknown", "").says("filed", "broken", "disappeared");
    assert_has(&ran.stderr, &["the command reminder: it ended with exit status: 3: not signed in"]);

    site.program("reminder", "sleep 600 & echo $! >sleeper; wait");
    assert_has(&site.try_run(20).exits(1).stderr, &["did not finish within 2 s"]);
    let stat = format!("/proc/{}/stat", site.read("sleeper").trim());
    wait_until("its child is gone", || {
        std::fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z"))
    });
}

#[test]
fn a_wrong_source_is_a_settings_error() {
    for (source, said) in [
        (json!({"type": "command", "list": "reminder list"}), "list must be a list of a program"),
        (json!({"type": "crontab", "pth": "x"}), "the nearest known key is \"path\""),
        (json!({"type": "systemd", "path": "x"}), "must have the type"),
        (json!({"type": "crontab", "dialect": "vixie"}), "debian, cronie, busybox"),
        (json!({"type": "n8n", "url": "https://n8n.example"}), "url"),
    ] {
        let mut site = Site::new();
        site.set(json!({"routine_sources": [source]}));
        assert_has(&site.try_run(0).exits(2).stderr, &[said]);
    }
}

#[test]
fn openclaw_jobs_are_judged_by_their_own_run_and_delivery_status() {
    let mut site = Site::new();
    site.set(json!({"routine_sources": [{"type": "openclaw", "path": "cron/jobs.json"}]}));
    let ms = |minutes: i64| (1_777_852_800 + 60 * minutes) * 1000;
    let job = |id: &str, state: Value| {
        let ran = merged(json!({"lastRunAtMs": ms(0), "lastRunStatus": "ok"}), state);
        json!({"id": id, "schedule": {"kind": "cron", "expr": "0 * * * *", "tz": "UTC"}, "state": ran})
    };
    let jobs = json!([
        job("fine", json!({"lastDeliveryStatus": "delivered"})),
        job("lost", json!({"lastDeliveryStatus": "not-delivered"})),
        job("failed", json!({"lastRunStatus": null, "lastStatus": "error", "lastError": "no model"})),
        job("moved", json!({})),
        {"id": "new", "schedule": {"kind": "every", "everyMs": 1_800_000, "anchorMs": ms(7)}},
        {"id": "once", "schedule": {"kind": "at", "at": at(20)}, "deleteAfterRun": true},
        {"id": "off", "enabled": false},
    ]);
    site.write("cron/jobs.json", json!({"jobs": jobs}).to_string());
    let state =
        json!({"lastRunAtMs": ms(-5 * HOUR), "lastRunStatus": "ok", "nextRunAtMs": ms(HOUR)});
    site.write("cron/jobs-state.json", json!({"jobs": {"moved": {"state": state}}}).to_string());
    let ran = site.run(10);
    ran.says("fine", "healthy", "")
        .says("lost", "degraded", "its result did not arrive")
        .says("failed", "degraded", "no model")
        .says("moved", "degraded", "was due 4 hours ago")
        .says("new", "healthy", "awaited")
        .says("once", "healthy", "awaited");
    assert_eq!(
        (&ran.routine("new")["nextDueAt"], ran.routine("off")),
        (&json!(at(37)), Value::Null)
    );

    site.write("cron/jobs.json", json!({"jobs": jobs.as_array().unwrap()[..5]}).to_string());
    assert_eq!(site.run(30).alerts(), SILENCE);
}

#[test]
fn the_monitors_routine_is_recreated_in_a_file_whose_other_content_is_kept() {
    let mut site = Site::new();
    site.set(json!({"self_heal_routine": true, "check_interval_minutes": 15}));
    site.write(ROUTINES, "{\n  // ours\n  \"version\": 1.50,\n  \"routines\": [\n    {\"shortId\": \"r1\", \"active\": false, \"x\": [1]}\n  ]\n}\n");
    let before = site.read(ROUTINES);
    site.host(&["run", "--dry-run"]).exits(0);
    assert_eq!(site.read(ROUTINES), before);

    let ran = site.run(0);
    assert_eq!(ran.alerts(), ["notice monitor:self-heal"]);
    assert_eq!(listed(&ran), ["Integration health check: */15 * * * * UTC"]);
    assert_has(
        &site.read(ROUTINES),
        &["// ours", "1.50", "\"x\": [1]", &format!("{HOST} run --root /")],
    );
    let id = site.read_json(HEALTH)["_meta"]["routineShortId"].take();
    ran.says(text(&id), "healthy", "");
    assert_eq!(
        site.read_json(&record_path("integration-health-check"))["last_successful_run_at"],
        at(0)
    );
    assert_eq!(site.run(10).alerts(), SILENCE);
}

#[test]
fn duplicates_of_the_monitors_routine_are_removed_but_for_the_newest() {
    let mut site = Site::new();
    let copy =
        |id, made| routine(id, json!({"name": "Integration health check", "createdAt": at(made)}));
    site.routines(&[copy("older", -9), copy("newest", -1), copy("old", -5)]);
    site.run(0);
    site.set(json!({"self_heal_routine": true}));
    assert_eq!(site.run(10).alerts(), ["notice monitor:self-heal"]);
    assert_eq!(site.read_json(ROUTINES), json!([copy("newest", -1)]));
}

#[test]
fn a_schedulers_own_command_is_given_each_value_as_one_argument() {
    let mut site = Site::new();
    let add = ["reminder", "add", "--name={name}", "{cron}", "{timezone}"];
    let source = json!({"type": "command", "list": ["reminder", "list"], "add": add, "remove": ["reminder", "rm", "{id}"]});
    site.set(json!({"self_heal_routine": true, "routine_sources": [source]}));
    site.program(
        "reminder",
        r#"if [ "$1" = list ]; then cat list; else printf '%s|' "$@" >>calls; fi"#,
    );
    site.write("list", "[]");
    site.run(0);
    let copy = |id| routine(id, json!({"name": "Integration health check"}));
    site.write("list", json!([copy("a b"), copy("c")]).to_string());
    site.run(10);
    assert_eq!(site.read("calls"), "add|--name=Integration health check|*/30 * * * *|UTC|rm|a b|");
}

#[test]
fn init_sets_up_the_scheduler_of_an_adopted_root_without_touching_its_settings() {
    let mut site = Site::new();
    site.set(json!({"silence_hours": 12}));
    site.program("reminder", &format!("echo '{}'", json!([routine("r1", json!({}))])));
    assert_has(&site.host(&["init"]).exits(0).stdout, &["found 1 routine in the command reminder"]);
    assert_eq!(site.read_json(SETTINGS), json!({"silence_hours": 12}));
    site.run(0).says("r1", "unverifiable", "");
}

#[test]
fn editing_a_sources_arguments_forgets_no_routine() {
    let mut site = Site::new();
    site.program("jobs", "cat \"$1\"");
    site.write("full", json!([routine("a", json!({})), routine("b", json!({}))]).to_string());
    site.write("short", json!([routine("a", json!({}))]).to_string());
    let mut run = |file| {
        site.set(json!({"routine_sources": [{"type": "command", "list": ["jobs", file]}]}));
        site.try_run(0)
    };
    run("full").exits(0);
    run("mistyped").exits(1).says("b", "unknown", "");
    run("short").exits(0).says("b", "broken", "disappeared");
}

#[test]
fn openclaw_jobs_can_come_from_its_command() {
    let mut site = Site::new();
    site.set(json!({"routine_sources": [{"type": "openclaw", "list": ["openclaw", "cron"]}]}));
    let job = json!({"id": "j1", "schedule": {"kind": "cron", "expr": "0 7 * * *", "tz": "UTC"}});
    site.program("openclaw", &format!("echo '{}'", json!({"jobs": [job]})));
    assert_eq!(listed(&site.run(0)), ["j1: 0 7 * * * UTC"]);
}

fn crontab_site(path: &str, lines: &str) -> Site {
    let mut site = Site::new();
    site.write(path, lines);
    site.set(json!({"routine_sources": [{"type": "crontab", "path": path, "timezone": "UTC"}]}));
    site
}

#[test]
fn jobs_with_one_program_and_schedule_have_their_own_names_and_keep_them_when_edited() {
    let site = crontab_site("tab", "0 2 * * * php /srv/shop a\n0 2 * * * php /srv/shop b\n");
    let names = ["shop (0 2 * * *) #2: 0 2 * * * UTC", "shop (0 2 * * *): 0 2 * * * UTC"];
    assert_eq!(listed(&site.run(0)), names);
    site.write("tab", "0 2 * * * php /srv/shop a\n0 2 * * * php /srv/shop b --all\n");
    assert_eq!(listed(&site.run(1)), names);
}

#[test]
fn a_random_time_is_late_only_after_its_whole_range() {
    let site = crontab_site("tab", "0~30 1~4 * * * host exec copy --grace 10m -- /opt/copy\n");
    site.job("copy", 0, &["--grace", "10m"], "true");
    let words = site.run(0).routine("copy")["scheduleInWords"].take();
    assert_has(text(&words), &["at 01:00 UTC, or up to "]);
    site.run(4 * 60 + 39).says("copy", "healthy", "");
    assert_eq!(site.run(4 * 60 + 42).alerts(), ["first routine:copy"]);
}

#[test]
fn the_last_day_of_the_month_is_a_schedule_except_in_a_system_crontab() {
    let ran = crontab_site("tab", "0 18 L * * host exec close -- /opt/close\n").run(0);
    assert_eq!(ran.routine("close")["nextDueAt"], "2026-05-31T18:00:00Z");
    crontab_site("cron.d/tab", "0 18 L * * root host exec close -- /opt/close\n").run(0).says(
        "close",
        "unverifiable",
        "which its scheduler does not take",
    );
}

#[test]
fn a_hermes_job_is_judged_by_its_state_and_shows_no_part_of_a_secret() {
    let mut site = Site::new();
    site.set(json!({"routine_sources": [{"type": "hermes", "path": "hermes/cron/jobs.json"}]}));
    site.write("hermes/.env", "HERMES_TIMEZONE=Asia/Tokyo\n");
    let job = |id: &str, more| {
        let schedule = json!({"kind": "cron", "expr": "0 9 * * *"});
        let usual =
            json!({"id": id, "schedule": schedule, "last_run_at": at(0), "last_status": "ok"});
        merged(usual, more)
    };
    let prompt = "Read the day's orders from https://shop:hunter2hunter2@example.com and sum them.";
    let jobs = [
        job("stuck", json!({"state": "error", "last_error": "no croniter"})),
        job("reader", json!({"context_from": ["stuck"]})),
        job("unnamed", json!({"name": &prompt[..50], "prompt": "It has been edited."})),
    ];
    site.write("hermes/cron/jobs.json", json!({"jobs": jobs}).to_string());
    let ran = site.run(5);
    ran.says("stuck", "broken", "when to run it next (no croniter)").says(
        "reader",
        "broken",
        "It depends on stuck",
    );
    assert_eq!(ran.routine("unnamed")["name"], "Read the day's orders from…");
    assert_eq!(ran.routine("unnamed")["nextDueAt"], "2026-05-05T00:00:00Z");
}
