//! From an empty home to an alert: `host init`, `host fix --all` and `host notifiers add`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use stand_ins::{KEY, Reply, Server, Vendor};

use crate::harness::*;
use crate::routine_site::heard;

fn with_home() -> Site {
    let mut site = Site::new();
    site.variable("HOME", site.path("../home"));
    site
}

impl Site {
    /// Runs the crontab's line that has some text, as cron would.
    fn run_line(&self, wanted: &str) -> Ran {
        let crontab = self.read("../crontab");
        let line = crontab.lines().find(|line| line.contains(wanted)).unwrap();
        let mut shell = self.command("/bin/sh");
        shell
            .env_remove("HOST_ROOT")
            .args(["-c", line.splitn(6, ' ').last().unwrap()])
            .output()
            .unwrap()
            .into()
    }
}

#[test]
fn three_commands_lead_to_an_alert_for_a_failed_backup() {
    let (site, hook) = (with_home(), Server::start(|_| Reply::text(200, "")));
    let vendors = ["github", "openai", "slack"].map(Vendor::start);
    let [github, openai, slack] = vendors.each_ref().map(|vendor| vendor.url());
    site.write(
        "../home/.env",
        format!(
            "GITHUB_TOKEN={KEY}\nOPENAI_API_KEY={KEY}\nSLACK_BOT_TOKEN={KEY}\n\
         GITHUB_API_URL={github}\nOPENAI_BASE_URL={openai}/v1\nSLACK_API_URL={slack}/api/\n"
        ),
    );
    site.program("backup.sh", "exit 2");
    let others =
        String::from_iter((1..10).map(|number| format!("{number} 4 * * * /opt/job{number}\n")));
    site.crontab(&format!("0 2 * * * backup.sh >/dev/null 2>&1\n{others}"));

    let said = site.host(&["init", "--yes", "--install", "cron"]).exits(0).stdout;
    assert_has(
        &said,
        &["found 10 routines in this user's crontab", "host fix --all", "host notifiers add URL"],
    );
    site.host(&["fix", "--all", "--apply"]).exits(0);
    site.host(&["notifiers", "add", hook.url()]).exits(0);
    hook.drain();

    site.run_line("backup.sh").exits(2);
    site.run_line("run --quiet").exits(0);
    let about_jobs = Vec::from_iter(heard(&hook).into_iter().filter(|text| !text.contains("isk")));
    let [alert] = &about_jobs[..] else { panic!("{about_jobs:?}") };
    assert_has(alert, &["backup.sh needs attention", "exit status 2"]);
    let status = site.host(&["status", "--json"]).json();
    assert_eq!(
        status["integrations"]
            .as_object()
            .unwrap()
            .values()
            .filter(|key| key["status"] == "healthy")
            .count(),
        3
    );
    assert!(site.files().iter().all(
        |(path, bytes)| path.ends_with(".env") || !String::from_utf8_lossy(bytes).contains(KEY)
    ));
}

#[test]
fn without_a_yes_nothing_on_the_machine_changes() {
    let site = with_home();
    site.write("../home/app/.env", format!("NOTION_TOKEN={KEY}"));
    site.crontab("0 2 * * * cd ~/app && ./job\n");
    site.program("systemctl", "echo \"$*\" >>../asked");
    let said = site.host(&["init"]).exits(0).stdout;
    assert_has(&said, &["/home/app/.env: NOTION_TOKEN", "It is not being read", "crontab -e"]);
    assert_has(
        &site.host(&["fix", "--all"]).exits(0).stdout,
        &["-0 2 * * * cd ~/app", "+0 2 * * * /", "Nothing was changed"],
    );
    site.host(&["init", "--yes"]).exits(0);
    assert_eq!(site.read("../crontab"), "0 2 * * * cd ~/app && ./job\n");
    assert!(!site.path("../asked").exists() && !site.path("../home/.config").exists());
}

#[test]
fn init_installs_one_cron_line_or_a_unit_that_outlives_a_logout() {
    let site = with_home();
    site.crontab("0 2 * * * /opt/job");
    (0..2).for_each(|_| drop(site.host(&["init", "--install", "cron"]).exits(0)));
    assert_eq!(
        site.read("../crontab")
            .lines()
            .map(|line| line.contains("run --quiet"))
            .collect::<Vec<_>>(),
        [false, true]
    );

    let (site, unit) = (with_home(), "../home/.config/systemd/user/probehost.service");
    site.program("systemctl", "echo \"$*\" >>../asked");
    site.program("loginctl", "echo 'Access denied' >&2; exit 1");
    assert_has(
        &site.host(&["init", "--install", "systemd"]).exits(1).stderr,
        &["loginctl", "Access denied"],
    );
    assert!(!site.path(unit).exists());
    site.program("loginctl", "true");
    site.host(&["init", "--install", "systemd"]).exits(0);
    assert_has(
        &site.read(unit),
        &[&format!("ExecStart=\"{HOST}\" serve"), "WantedBy=default.target"],
    );
    assert_has(&site.read("../asked"), &["--user --no-pager enable --now probehost.service"]);
}

#[test]
fn a_root_made_by_init_goes_on_finding_things_and_an_explicit_one_says_what_it_saw() {
    let (mut site, vendors) = (with_home(), ["github", "openai"].map(Vendor::start));
    site.variable("GITHUB_API_URL", vendors[0].url());
    site.variable("GITHUB_TOKEN", KEY);
    site.host(&["init", "--yes"]).exits(0);
    site.variable("OPENAI_BASE_URL", vendors[1].url());
    site.variable("OPENAI_API_KEY", KEY);
    site.crontab("0 2 * * * /opt/job\n");
    site.write(
        "../home/.hermes/cron/jobs.json",
        json!({"jobs": [{"id": "h1", "name": "Digest"}]}).to_string(),
    );
    let ran = site.run(0);
    assert_eq!(ran.integration("openai")["status"], "healthy");
    assert_eq!(ran.json()["routines"].as_object().unwrap().len(), 2);
    assert_has(&ran.stdout, &["disk"]);

    site.write(LIST, json!([{"id": "github", "base_url": vendors[0].url()}]).to_string());
    site.set(json!({"routine_sources": []}));
    let ran = site.run(1);
    assert_eq!((ran.integration("openai"), &ran.json()["routines"]), (Value::Null, &json!({})));
    assert_has(
        &ran.stderr,
        &[
            "a key for OpenAI",
            r#"1 job in this user's crontab. Add {"type":"crontab"}"#,
            "\"hermes\"",
        ],
    );
    assert_eq!(site.host(&["run", "--quiet"]).stderr, "");
}

#[test]
fn the_key_that_is_checked_is_the_one_in_the_env_file_now() {
    let (mut site, _github) = Site::watching("github");
    site.variable("GITHUB_TOKEN", KEY);
    site.set(json!({"env_files": ["app.env", "base.env"]}));
    site.write("base.env", format!("GITHUB_TOKEN={KEY}\n"));
    site.write("app.env", "\u{feff}# Keys\r\nexport GITHUB_TOKEN=\"revoked-last-week\"\r\n");
    assert_eq!(site.run(0).integration("github")["status"], "broken");

    let serving = site.serve(&[]);
    serving.after_a_cycle("");
    site.write("app.env", format!("MAIN={KEY}\nGITHUB_TOKEN=${{MAIN}} # rotated\n"));
    serving.status_when("", "the new key is checked", |status| {
        status["integrations"]["github"]["status"] == "healthy"
    });
    serving.stop();

    site.remove("app.env");
    assert_has(
        &site.host(&["run", "--json"]).exits(1).told(),
        &["env_files cannot be read", "app.env"],
    );
    site.host(&["validate"]).exits(2);
}

#[test]
fn fix_all_changes_only_the_lines_that_it_can_wrap_and_keeps_a_copy() {
    let site = Site::new();
    let before = b"# caf\xe9\nMAILTO=me\n  0 1 * * *\t/opt/a\n0 2 * * * /opt/b &\n0 3 * * * host exec c -- /opt/c\n0 4 * * * /opt/a\n";
    site.crontab("");
    site.write("../crontab", before);
    let ids =
        |ran: Ran| Vec::from_iter(ran.json()["routines"].as_object().unwrap().keys().cloned());
    let known = ids(site.run(0));
    let said = site.host(&["fix", "--all", "--apply"]).exits(0).stdout;
    assert_has(
        &said,
        &["@@ -3 +3 @@", "@@ -6 +6 @@", "2 lines of this user's crontab", "b is left as it is"],
    );

    let after = std::fs::read(site.path("../crontab")).unwrap();
    let pairs = before.split(|&byte| byte == b'\n').zip(after.split(|&byte| byte == b'\n'));
    assert_eq!(
        Vec::from_iter(pairs.map(|(old, new)| old == new)),
        [true, true, false, true, true, false, true]
    );
    let [backup] = &files_under(&site.path("brain/integration-health/crontab-backups"))[..] else {
        panic!()
    };
    assert_eq!(std::fs::read(backup).unwrap(), before);
    assert_eq!(backup.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(ids(site.run(1)), known);
    assert_has(
        &site.host(&["fix", "--all", "--apply"]).exits(0).stdout,
        &["No crontab has a line"],
    );

    site.program(
        "crontab",
        r#"[ "$1" = -l ] && echo '0 5 * * * /opt/d' || { echo 'not allowed' >&2; exit 1; }"#,
    );
    assert_has(
        &site.host(&["fix", "--all", "--apply"]).exits(1).stderr,
        &["was not changed", "not allowed"],
    );
}

#[test]
fn an_address_becomes_a_notifier_only_if_its_test_arrives() {
    let (site, hook) = (
        Site::new(),
        Server::start(|request| {
            Reply::text(if request.path.contains("wrong") { 404 } else { 200 }, "")
        }),
    );
    site.write(
        SETTINGS,
        format!(
            "{{\n  // Mine\n  \"Notifiers\": {{\"type\": \"webhook\", \"url\": \"{}\"}}\n}}\n",
            hook.url()
        ),
    );
    let (before, address) = (site.files(), format!("{}/secret-topic", hook.url()));
    assert_has(
        &site.host(&["notifiers", "add", &format!("{}/wrong", hook.url())]).exits(1).stderr,
        &["answered 404"],
    );
    site.host(&["notifiers", "add", "my-topic"]).exits(2);
    assert_eq!(site.files(), before);

    (0..2)
        .for_each(|_| drop(site.host(&["notifiers", "add", &address, "--type", "ntfy"]).exits(0)));
    site.host(&["notifiers", "add", &format!("{address}-2")]).exits(0);
    assert_eq!(hook.requests()[1].json()["topic"], "secret-topic");
    assert_has(&site.host(&["alerts"]).stdout, &["Alerts go to webhook, ntfy and webhook-2."]);
    assert_eq!(site.read("secrets/NTFY_URL"), address);
    assert_eq!(
        site.path("secrets/NTFY_URL").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(
        site.read(SETTINGS).contains("// Mine") && !site.read(SETTINGS).contains("secret-topic")
    );
}

#[test]
fn a_key_in_an_env_file_goes_only_to_the_server_that_is_named_with_it() {
    let (mut site, [proxy, own, slack]) =
        (with_home(), ["openai", "openai", "slack"].map(Vendor::start));
    site.write(
        "../home/a/.env",
        format!(
            "OPENAI_API_KEY={KEY}\nSLACK_BOT_TOKEN={KEY}\nSLACK_API_URL={}/api/\n",
            slack.url()
        ),
    );
    site.write(
        "../home/.env",
        format!("OPENAI_API_KEY=the-proxys\nOPENAI_BASE_URL={}/v1\n", proxy.url()),
    );
    site.variable("OPENAI_BASE_URL", format!("{}/v1", own.url()));
    site.crontab("0 2 * * * cd ~/a && ./job\n");
    assert_has(
        &site.host(&["init", "--yes"]).exits(0).stdout,
        &["Not being watched: OPENAI_API_KEY in /"],
    );

    site.set(json!({"env_files": ["~/a/.env", "~/.env"]}));
    site.write(LIST, r#"[{"id": "openai"}]"#);
    site.write(ADMIN, r#"{"admin_slack_channel": "C1"}"#);
    assert_eq!(site.run(0).integration("openai")["status"], "healthy");
    site.host(&["alerts", "test"]).exits(0);
    assert_eq!((proxy.count(), slack.posted().len()), (0, 1));
}

#[test]
fn init_replaces_no_saved_key_and_trusts_no_cron_line_for_another_root() {
    let site = with_home();
    site.secret("SLACK_BOT_TOKEN", KEY);
    site.write("../home/.env", "SLACK_BOT_TOKEN=another-apps\n");
    site.crontab("*/30 * * * * host run --quiet\n");
    let said = site.host(&["init", "--yes", "--install", "cron"]).exits(0).stdout;
    assert_has(
        &said,
        &["take the place of what is saved as SLACK_BOT_TOKEN", "Added to your crontab"],
    );
    assert!(!site.read(SETTINGS).contains("env_files"));
}

#[test]
fn a_keep_alive_line_is_not_wrapped_and_a_copied_id_is_told() {
    let site = Site::new();
    site.crontab("* * * * * flock -n /tmp/lock bot.sh\n0 2 * * * flock -n /tmp/lock backup.sh\n");
    assert_has(
        &site.host(&["fix", "--all", "--apply"]).exits(0).stdout,
        &["bot.sh is left as it is", "1 line of"],
    );
    let wrapped = site.read("../crontab").lines().nth(1).unwrap().to_owned();
    site.crontab(&format!("{wrapped}\n{}\n", wrapped.replace("backup.sh", "upload.sh")));
    assert_has(text(&site.run(0).named("upload.sh")["statusReason"]), &["the same id as line 1"]);
}
