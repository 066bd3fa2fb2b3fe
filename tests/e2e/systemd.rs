//! systemd's timers, from what a real systemd said at about 08:00. `tests/peers/systemd.sh` records it.

use serde_json::json;

use crate::harness::*;

const RECORDED: i64 = 8 * HOUR + 10;

impl Site {
    fn with_systemd() -> Self {
        let mut site = Self::new();
        site.set(json!({"routine_sources": [{"type": "systemd", "timezone": "UTC"}]}));
        for name in ["units", "unit-files", "timers", "services", "failures"] {
            let file = format!("{}/tests/cases/systemd/{name}.txt", env!("CARGO_MANIFEST_DIR"));
            site.write(name, std::fs::read(file).unwrap());
        }
        site.program(
            "systemctl",
            r#"case "$*" in *list-units*) cat units;; *list-unit-files*) cat unit-files;;
               *TimersCalendar*) cat timers;; *) cat services;; esac"#,
        );
        site.program("journalctl", "cat failures");
        site
    }

    /// Changes what is shown of one unit, or with `None` takes it out.
    fn edit_unit(&self, file: &str, unit: &str, edit: impl Fn(&str) -> Option<String>) {
        let all = self.read(file);
        let each = |shown: &str| match shown.lines().any(|line| line == format!("Id={unit}")) {
            true => edit(shown),
            false => Some(shown.into()),
        };
        self.write(file, Vec::from_iter(all.split("\n\n").filter_map(each)).join("\n\n"));
    }

    /// As after a boot.
    fn forget_run(&self, name: &str) {
        let blank = |shown: &str| {
            let is_kept = |line: &&str| !line.contains(" UTC") || line.starts_with("Timers");
            Some(Vec::from_iter(shown.lines().filter(is_kept)).join("\n"))
        };
        self.edit_unit("timers", &format!("{name}.timer"), blank);
        self.edit_unit("services", &format!("{name}.service"), blank);
    }
}

#[test]
fn timers_are_judged_by_their_services_results() {
    let site = Site::with_systemd();
    let ran = site.run(RECORDED);
    ran.says("good.timer", "healthy", "")
        .says("skipped.timer", "healthy", "")
        .says("hanging.timer", "healthy", "has started")
        .says("failing.timer", "degraded", "failed (exit status 3)")
        .says("slow.timer", "degraded", "ran out of time")
        .says("stopped.timer", "broken", "is not running");
    assert_eq!(
        ran.alerts(),
        ["failing", "slow", "stopped"].map(|name| format!("first routine:{name}.timer"))
    );
    let words = |id| ran.routine(id)["scheduleInWords"].clone();
    assert_eq!(
        words("good.timer"),
        "every day at 00:00 UTC, and every weekday at 12:30 Europe/Berlin"
    );
    assert_eq!(words("slow.timer"), "every 150 minutes");
    assert_has(&site.host(&["routines"]).stdout, &["paused    /etc/systemd/system/disabled.timer"]);

    site.run(RECORDED + HOUR).says("hanging.timer", "degraded", "has not finished");
    assert_eq!(site.runs("failing").len(), 1);
}

#[test]
fn a_failure_between_two_cycles_is_found_in_the_journal() {
    let site = Site::with_systemd();
    let recorded = ["services", "failures"].map(|file| (file, site.read(file)));
    site.forget_run("flaky");
    site.write("failures", "");
    site.run(RECORDED - 30);
    recorded.into_iter().for_each(|(file, text)| site.write(file, text));
    let ran = site.run(RECORDED);
    assert_has(&ran.says("flaky.timer", "healthy", "").told(), &["flaky"]);
    assert_eq!(
        Vec::from_iter(site.runs("flaky").iter().map(|run| run["outcome"].clone())),
        ["ok", "failed"]
    );
    assert!(!site.run(RECORDED + 1).told().contains("flaky"));
}

#[test]
fn what_systemd_forgets_at_a_boot_is_remembered() {
    let site = Site::with_systemd();
    let before = site.run(RECORDED).routine("good.timer");
    ["good", "failing"].into_iter().for_each(|name| site.forget_run(name));
    let ran = site.run(RECORDED + 10);
    ran.says("good.timer", "healthy", "").says("failing.timer", "degraded", "exit status 3");
    assert_eq!(ran.routine("good.timer")["lastFiredAt"], before["lastFiredAt"]);

    // It is due at 10:30 and at midnight, and may be 90 minutes late for either.
    site.run(DAY + 85).says("good.timer", "healthy", "");
    site.run(DAY + 95).says("good.timer", "degraded", "It was due");
}

#[test]
fn a_packages_timer_may_go_and_the_operators_may_not() {
    let site = Site::with_systemd();
    site.run(RECORDED).says("fstrim.timer", "healthy", "");
    ["fstrim.timer", "good.timer"]
        .into_iter()
        .for_each(|unit| site.edit_unit("timers", unit, |_| None));
    let ran = site.run(RECORDED + 1);
    assert_eq!(ran.alerts(), ["first routine:good.timer"]);
    assert!(ran.routine("fstrim.timer").is_null());

    site.program("systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
    site.try_run(RECORDED + 2).exits(1).says("flaky.timer", "unknown", "");
}

#[test]
fn a_run_that_failed_just_before_a_boot_is_told() {
    let site = Site::with_systemd();
    site.forget_run("failing");
    site.run(RECORDED).says("failing.timer", "degraded", "it ended with an error");
}

#[test]
fn a_timer_that_counts_from_the_end_of_a_run_gives_it_time() {
    let site = Site::with_systemd();
    site.edit_unit("timers", "hanging.timer", |shown| {
        Some(shown.replace("OnCalendar=*-*-* *:00:00", "OnUnitInactiveUSec=10min"))
    });
    site.run(RECORDED + 30).says("hanging.timer", "healthy", "has started");
    site.run(RECORDED + HOUR).says("hanging.timer", "degraded", "has not finished");
}

#[test]
fn a_users_manager_may_stop_unless_it_had_timers_of_theirs() {
    for (folder, code) in [("/usr/lib/systemd/user", 0), ("/home/ann/.config/systemd/user", 1)] {
        let mut site = Site::with_systemd();
        site.set(json!({"routine_sources": null, "discover": true}));
        site.write("../machine/run/systemd/system/here", "");
        site.write("timers", site.read("timers").replace("/etc/systemd/system", folder));
        site.run(RECORDED).says("user-good.timer", "healthy", "");
        site.program("systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
        assert_eq!(
            site.try_run(RECORDED + 1).exits(code).stderr.contains("enable-linger"),
            code == 1
        );
    }
}
