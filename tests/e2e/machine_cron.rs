//! The machine's own cron: its dialect, its system crontabs and its log.

use serde_json::json;

use crate::harness::*;

const DAILY: &str = "25 6 * * * root test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }\n";

impl Site {
    /// A Debian machine, and a root that finds what is on it.
    fn on_debian() -> Self {
        let mut site = Self::new();
        site.set(json!({"discover": true, "system": {"min_free_percent": 0}}));
        site.variable("TZ", "UTC");
        for file in ["usr/sbin/cron", "etc/debian_version"] {
            site.machine(file, "");
        }
        site.machine(
            "var/lib/dpkg/status",
            "Package: sysstat\nConffiles:\n /etc/cron.d/sysstat 0123\n",
        );
        site
    }

    fn machine(&self, file: &str, content: &str) {
        self.write(&format!("../machine/{file}"), content);
    }

    /// Writes a log that starts the day before, with these commands of root's at these times.
    fn log(&self, file: &str, fires: &[(i64, &str)]) {
        let line = |(minutes, command): &(i64, &str)| {
            format!("{} web CRON[7]: (root) CMD ({command})\n", at(*minutes))
        };
        let start = format!("{} web kernel: up\n", at(-2 * DAY));
        self.machine(file, &(start + &String::from_iter(fires.iter().map(line))));
    }
}

#[test]
fn each_cron_reads_a_crontab_in_its_own_way() {
    let crontab =
        "CRON_TZ=Asia/Tokyo\n0 9 * * * /opt/zoned\n0 0 */2 * * /opt/stepped\n0 0 L * * /opt/last\n";
    for (daemon, zoned, stepped) in
        [("cron", 9 * HOUR, DAY), ("crond", DAY, 15 * HOUR), ("busybox", 9 * HOUR, 2 * DAY)]
    {
        let site = Site::on_debian();
        site.remove("../machine/usr/sbin/cron");
        site.machine(&format!("usr/sbin/{daemon}"), "");
        if daemon == "busybox" {
            std::os::unix::fs::symlink("busybox", site.path("../machine/usr/sbin/crond")).unwrap();
        }
        site.crontab(crontab);
        let ran = site.run(1);
        assert_eq!(ran.named("zoned")["nextDueAt"], at(zoned), "{daemon}");
        assert_eq!(ran.named("stepped")["nextDueAt"], at(stepped), "{daemon}");
        assert_has(text(&ran.named("last")["statusReason"]), &["has L, W or #"]);
    }

    let mut site = Site::on_debian();
    site.crontab("0 0 L * * * /opt/last +%F\n");
    site.set(json!({"routine_sources": [{"type": "crontab", "dialect": "Supercronic"}]}));
    assert_eq!(site.run(1).named("last")["nextDueAt"], "2026-05-31T00:00:00Z");
}

#[test]
fn system_crontabs_are_found_and_the_distributions_jobs_come_and_go_quietly() {
    let site = Site::on_debian();
    site.machine("etc/crontab", DAILY);
    site.machine("etc/cron.d/sysstat", "5 * * * * root sa1\n");
    site.machine("etc/cron.d/old.disabled", "5 * * * * root /opt/old\n");
    assert_eq!(site.run(0).alerts(), SILENCE);

    site.crontab("0 2 * * * /opt/backup\n");
    site.machine("etc/cron.d/mine", "# Mine\n0 3 * * * root /srv/backup\n");
    let ran = site.run(1);
    assert_eq!(ran.alerts().len(), 2);
    assert_eq!(ran.json()["routines"].as_object().unwrap().len(), 4);
    let twin = ran.json()["routines"]
        .as_object()
        .unwrap()
        .values()
        .find(|job| job["cron"] == "0 3 * * *")
        .cloned()
        .unwrap();
    assert_eq!(twin["name"], format!("backup ({})", text(&twin["shortId"])));
    assert_has(
        &site.host(&["routines"]).stdout,
        &["this user's crontab, line 1", "/etc/cron.d/mine, line 2"],
    );

    site.remove("../machine/etc/cron.d/sysstat");
    site.remove("../machine/etc/cron.d/mine");
    let ran = site.run(2);
    assert_eq!(ran.alerts(), [format!("first routine:{}", text(&twin["shortId"]))]);
    assert_has(&ran.told(), &["has disappeared", "host routines forget"]);
}

#[test]
fn the_log_shows_a_bare_job_to_fire_or_to_be_overdue() {
    let site = Site::on_debian();
    site.machine("etc/cron.d/mine", "0 * * * * root /opt/sync\n");
    site.machine("etc/cron.d/sysstat", "0 * * * * root sa1\n");
    site.log("var/log/syslog", &[(0, "/opt/sync"), (0, "sa1")]);
    let ran = site.run(10);
    assert_eq!((ran.named("sync")["lastFiredAt"].clone(), ran.alerts().len()), (json!(at(0)), 1));

    // It has been rotated, with the last fires in the old file.
    site.log("var/log/syslog.1", &[(HOUR, "/opt/sync"), (HOUR, "sa1")]);
    site.machine("var/log/syslog", "May  4 01:30:00 web kernel: rotated\n");
    assert_eq!(site.run(2 * HOUR + 50).alerts(), SILENCE);
    let ran = site.run(3 * HOUR + 1);
    assert_eq!(ran.alerts().len(), 2);
    assert_has(
        &ran.told(),
        &["sync needs attention", "sa1 needs attention", "it last ran 2 hours ago"],
    );

    site.log("var/log/syslog", &[(4 * HOUR, "sa1")]);
    assert_has(&site.run(4 * HOUR + 1).alerts()[0], &["restored"]);
}

#[test]
fn a_log_that_cannot_be_read_or_has_a_gap_is_no_evidence() {
    let site = Site::on_debian();
    site.machine("etc/cron.d/mine", "0 * * * * root /opt/sync\n");
    site.log("var/log/cron", &[(0, "/opt/sync")]);
    site.run(10);
    site.machine("var/log/cron", "May  4 09:00:00 web CROND[1]: (root) CMD (other)\n");
    assert_eq!(site.run(9 * HOUR + 10).alerts(), SILENCE);

    site.remove("../machine/var/log/cron");
    let ran = site.run(3 * DAY);
    assert_eq!(
        (ran.named("sync")["status"].clone(), ran.alerts()),
        (json!("unverifiable"), vec![])
    );
}

/// The files are from a real cron, which ran this line at about 08:00.
#[test]
fn a_command_is_known_in_the_journal_and_in_syslog_however_it_is_escaped() {
    let recorded = |name| {
        std::fs::read_to_string(format!(
            "{}/tests/cases/systemd/cron-{name}.txt",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    };
    let last_fire = |prepare: &dyn Fn(&Site)| {
        let site = Site::on_debian();
        site.machine("etc/cron.d/mine", "* * * * * root /bin/echo \"é\ta\" 100\\% %input\n");
        site.program("journalctl", "cat journal");
        prepare(&site);
        site.run(8 * HOUR + 10).named("echo")["lastFiredAt"].clone()
    };
    assert_has(
        text(&last_fire(&|site| site.write("journal", recorded("journal")))),
        &["2026-05-04T08:0"],
    );
    assert_has(
        text(&last_fire(&|site| site.machine("var/log/syslog", &recorded("syslog")))),
        &["2026-05-04T08:0"],
    );

    let from_another_user = recorded("journal").replace(r#""_UID":"0""#, r#""_UID":"1000""#);
    assert!(last_fire(&|site| site.write("journal", &from_another_user)).is_null());
}
