//! Crontab lines: those that `host fix` offers must run, and must give the job's true result.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::harness::*;
use crate::routine_site::*;

fn crontab(text: &str, system: bool) -> Site {
    let mut site = Site::new();
    site.set(json!({"routine_sources": [{"type": "crontab", "path": "tab", "system": system, "timezone": "UTC"}]}));
    site.write("tab", format!("{text}\n"));
    site
}

impl Site {
    fn only_job(&self) -> serde_json::Value {
        let routines = self.host(&["run", "--json"]).exits(0).json()["routines"].take();
        let all = Vec::from_iter(routines.as_object().unwrap().values());
        let [job] = all[..] else { panic!("{routines:#}") };
        job.clone()
    }

    /// What `host fix` says, and its last line.
    fn fix(&self) -> (String, String) {
        let said = self.host(&["fix", text(&self.only_job()["shortId"])]).exits(0).stdout;
        let line = said.lines().last().unwrap().to_owned();
        (said, line)
    }

    /// Runs a line's command as a cron with no rule about `%` does.
    fn cron(&self, line: &str, fields: usize) -> std::process::Command {
        let mut shell = self.command("/bin/sh");
        shell
            .env("PATH", "/usr/bin:/bin")
            .args(["-c", line.splitn(fields + 1, ' ').last().unwrap()]);
        shell
    }
}

#[test]
fn exec_runs_the_job_whatever_is_wrong_with_its_own_line() {
    let site = Site::new();
    site.program("maker", "printf 'echo ran \"$1\"\\n' >job; chmod +x job");
    assert!(site.command("maker").status().unwrap().success());
    for (flags, is_recorded) in [
        (&[][..], true),
        (&["--output", ""], true),
        (&["--output"], true),
        (&["--root", "", "--output="], true),
        (&["--no-such-flag"], false),
        (&["--now", "never"], false),
    ] {
        let ran = site.host(&[&["exec", "job"], flags, &["--", "./job", "a b"]].concat()).exits(0);
        assert_eq!((&*ran.stdout, ran.stderr.is_empty()), ("ran a b\n", is_recorded), "{flags:?}");
        assert_eq!(std::fs::remove_file(site.path(&record_path("job"))).is_ok(), is_recorded);
    }
    assert_eq!(site.host(&["exec", "--", "./job", "x"]).exits(0).stdout, "ran x\n");
}

#[test]
fn the_offered_line_gives_the_jobs_true_result() {
    for (command, status) in [
        ("false | gzip >/dev/null", "degraded"),
        ("echo dump | gzip >/dev/null", "healthy"),
        ("echo Done | grep -v Done >>/dev/null", "healthy"),
        ("cd / && ls /nowhere 2>&1 | grep -v Done >/dev/null # quietly", "degraded"),
        ("test -d /nowhere && false", "healthy"),
        ("cd / && [ -d /etc ] && false", "degraded"),
        ("cd /nowhere && true", "degraded"),
        ("ls /nowhere 2>&1 | cat && true", "healthy"),
        ("yes | true", "healthy"),
        ("seq 200000 | sed 1q", "healthy"),
        ("grep nothing /dev/null | cat", "healthy"),
        ("grep -q nothing /dev/null && false", "healthy"),
        ("true && { curl -s file:///ping/key/slug; true; }", "healthy"),
        ("echo \"Now: $(date +%H:%M)\" >/dev/null", "healthy"),
        ("date +%F >/dev/null", "healthy"),
    ] {
        let site = crontab(&format!("0 0 * * * {command}"), false);
        let (before, (_, line)) = (site.only_job(), site.fix());
        site.write("tab", format!("{line}\n"));
        site.cron(&line, 5).output().unwrap();
        let after = site.only_job();
        assert_eq!((text(&after["status"]), &after["name"]), (status, &before["name"]), "{line}");
    }
}

#[test]
fn where_no_line_can_give_the_true_result_fix_says_why() {
    for (command, why) in [
        ("backup &", "in the background"),
        ("dump | gzip >/x-%F", "Move the command into a script"),
        ("dump; upload", "can fail unseen"),
        ("dump || true", "can fail unseen"),
        ("dump | head -1", "can fail unseen"),
        ("dump | gzip >x && upload", "can fail unseen"),
        ("(dump | gzip >x) 2>&1", "can fail unseen"),
        ("if true; then dump | gzip >x; fi", "can fail unseen"),
        ("flock -n l -c 'dump | gzip >x'", "can fail unseen"),
        ("dump &>/dev/null", "which are bash's"),
        ("dump |& tee log", "which are bash's"),
        ("nohup dump >awaiting.log &", "in the background"),
    ] {
        assert_has(&crontab(&format!("0 0 * * * {command}"), false).fix().0, &[why]);
    }
    assert_eq!(crontab("0 0 * * * cd /etc; true", false).fix().0.lines().count(), 2);
}

#[test]
fn other_crons_fields_and_options_stay_before_the_command() {
    for (head, next) in
        [("0 0 3 * * * *", 3 * HOUR), ("0 2 * * * -n", 2 * HOUR), ("-0 2 * * *", 2 * HOUR)]
    {
        let site = crontab(&format!("{head} /opt/backup.sh"), false);
        let listed = site.host(&["routines", "--json", "--now", &at(0)]).stdout;
        assert_has(&listed, &["\"backup.sh\"", &at(next)]);
        assert!(site.fix().1.starts_with(&format!("{head} {HOST} exec ")));
    }
    let ambiguous = crontab("*/15 * * * * * /opt/backup.sh", false).only_job();
    assert_has(text(&ambiguous["statusReason"]), &["sixth field"]);
}

#[test]
fn a_daemon_that_starts_at_boot_is_never_stuck() {
    let site = crontab("@reboot host exec daemon -- /opt/daemon", false);
    let shutdown = json!({"last_run_status": "failed", "last_run_error": "ended by signal 15", "running_since": at(0)});
    site.record("daemon", shutdown);
    site.run(30 * DAY).says("daemon", "healthy", "running");
}

#[test]
fn another_users_line_comes_with_the_steps_that_make_it_work() {
    let site = crontab("0 0 * * * nobody true", true);
    let open = |path: &str, mode| {
        std::fs::set_permissions(site.path(path), PermissionsExt::from_mode(mode)).unwrap()
    };
    site.secret("KEY", "a-secret");
    open("../", 0o700);
    assert_has(
        &site.fix().0,
        &["chmod go= ", "setfacl -m u:nobody:x ", "install -d -m 755 -o nobody "],
    );

    open("../", 0o755);
    let (binary, id) = (site.path("../bin/host"), site.only_job()["shortId"].take());
    // Copied by a child, since a file that this process holds open cannot be executed.
    assert!(site.command("/bin/cp").arg(HOST).arg(&binary).status().unwrap().success());
    let fix = || {
        Ran::from(site.command(binary.to_str().unwrap()).args(["fix", text(&id)]).output().unwrap())
            .stdout
    };
    open("../bin", 0o700);
    assert_has(&fix(), &["install -D -m 755 ", "nobody /usr/local/libexec/probehost/host exec "]);
    open("../bin", 0o755);
    let said = fix();
    let [_, step, _, line] = Vec::from_iter(said.lines())[..] else { panic!("{said}") };
    assert!(step.starts_with("  install -d -m 755 -o nobody "), "{said}");

    // Only root can go on to follow them.
    if rustix::process::geteuid().is_root() {
        assert!(site.cron(step, 0).status().unwrap().success());
        assert!(site.cron(line, 6).uid(65534).gid(65534).status().unwrap().success());
        assert_eq!(site.only_job()["status"], "healthy");
    }
}

#[test]
fn the_slug_or_uuid_in_a_line_is_that_jobs() {
    const UUID: &str = "0f1e2d3c-4b5a-4978-8695-a4b3c2d1e0f9";
    let lines = format!(
        "BASE=http://localhost/ping/ping-key\n\
         0 0 * * * dump && curl -fsS http://localhost/ping/ping-key/backup\n\
         0 0 * * * report; curl $BASE/daily-report/$?\n\
         0 0 * * * runitor -api-url http://localhost/ping -slug sync -- sync.sh\n\
         0 0 * * * tidy && wget -qO- http://localhost/ping/{UUID}"
    );
    let site = crontab(&lines, false);
    site.secret("PING_KEY", "ping-key");
    let serving = site.serve(&[]);
    for address in ["ping-key/backup", "ping-key/daily-report/0", "ping-key/sync", UUID] {
        assert_eq!(serving.get(&format!("/ping/{address}")).status, 200, "{address}");
    }
    serving.stop();
    assert_has(&site.host(&["run"]).stdout, &["4/4 healthy"]);
}

#[test]
fn a_renamed_binary_knows_its_own_line() {
    let site = crontab("0 * * * * true", false);
    let id = text(&site.only_job()["shortId"]).to_owned();
    let renamed = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let renamed = renamed.path().join("probehost");
    std::fs::hard_link(HOST, &renamed).unwrap();
    let run = |arguments: &[&str]| {
        Ran::from(site.command(renamed.to_str().unwrap()).args(arguments).output().unwrap())
    };
    site.write("tab", run(&["fix", &id]).exits(0).stdout.lines().last().unwrap());
    let routines = run(&["run", "--json"]).json()["routines"].take();
    assert_eq!(Vec::from_iter(routines.as_object().unwrap().keys()), [&id]);
}

#[test]
fn a_folder_or_a_lock_that_is_called_host_hides_no_wrapper() {
    for start in ["cd /opt/probehost && ./host", "flock -n /tmp/host /usr/bin/probehost"] {
        let site = crontab(&format!("0 * * * * {start} exec backup -- true"), false);
        assert_eq!(site.only_job()["shortId"], "backup", "{start}");
    }
}

#[test]
fn such_a_job_keeps_the_history_that_it_had_under_its_lines_hash() {
    // Under another name the wrapper is not known, as it was not in the last release.
    let line = "0 * * * * flock /tmp/host /opt/other exec backup -- true";
    let site = crontab(line, false);
    site.run(0);
    let renamed = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let renamed = renamed.path().join("other");
    std::fs::hard_link(HOST, &renamed).unwrap();
    let mut run = site.command(renamed.to_str().unwrap());
    let ran = Ran::from(run.args(["run", "--json", "--now", &at(10)]).output().unwrap());
    assert_eq!(ran.alerts(), ["restored routine:backup"]);
}

#[test]
fn the_monitors_own_line_is_known_however_it_spells_its_root() {
    for (root, is_its_own) in [
        ("~/root", true),
        ("$HOME/root/", true),
        ("\"${HOME}/link\"", true),
        ("$MONITOR", true),
        ("~/another", false),
        ("$UNSET/root", false),
    ] {
        let mut site = Site::new();
        site.set(json!({"routine_sources": [{"type": "crontab"}]}));
        let (own, home) = (site.path(""), site.path(".."));
        site.crontab(&format!("MONITOR={}\n*/30 * * * * host run --root {root}\n", own.display()));
        std::os::unix::fs::symlink(own, home.join("link")).unwrap();
        site.variable("HOME", home);
        assert_eq!(site.only_job()["name"] == "Integration health check", is_its_own, "{root}");
    }
}

#[test]
fn a_slug_comes_only_from_an_address_and_goes_to_one_line() {
    let job = crontab("0 0 * * * /opt/ping/bin/report", false).only_job();
    assert!(text(&job["shortId"]).starts_with("cron-"));

    let line = |name| format!("0 0 * * * host exec {name} -- dump && curl h:1/ping/key/backup\n");
    let routines = crontab(&(line("a") + &line("b")), false).run(0).json()["routines"].take();
    assert_eq!(Vec::from_iter(routines.as_object().unwrap().keys()), ["b", "backup"]);
}
