//! The manual's shell scripts, run as they are written but for their addresses.

use std::os::unix::fs::symlink;

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::json;
use stand_ins::{Reply, Server};

use crate::harness::*;
use crate::manual::shipped;
use crate::manual_examples::{matches, offline_site, rest_of_block};
use crate::routine_site::*;
use crate::serve_site::Serving;

const TOPIC: &str = "https://ntfy.sh/a-topic-that-nobody-would-guess";

/// Someone who follows one page.
struct Reader {
    site: Site,
    page: String,
    hook: Server,
    /// An address in the manual, and the one that stands in for it.
    addresses: Vec<(&'static str, String)>,
}

impl Reader {
    fn of(page: &str) -> Self {
        let (mut site, hook) = (offline_site(), Server::start(|_| Reply::text(200, "")));
        site.variable("NO_PROXY", "127.0.0.1");
        let addresses = vec![(TOPIC, hook.url().into())];
        Self { site, page: shipped(&format!("docs/{page}.md")), hook, addresses }
    }

    /// The first block that has these words.
    fn block(&self, words: &str) -> String {
        let mut events = Parser::new(&self.page);
        while events.any(|event| matches!(event, Event::Start(Tag::CodeBlock(_)))) {
            let block = rest_of_block(&mut events);
            if block.contains(words) {
                return block;
            }
        }
        panic!("no block has {words}");
    }

    /// Runs that block, and gives what it prints.
    #[track_caller]
    fn run(&self, words: &str) -> String {
        let mut script = self.block(words);
        for (written, own) in &self.addresses {
            script = script.replace(written, own);
        }
        let mut shell = self.site.command("/bin/sh");
        shell.current_dir(self.site.path("..")).args(["-ec", &script]);
        Ran::from(shell.output().unwrap()).exits(0).stdout
    }

    /// Starts `host serve`, and lends the site its clients.
    fn serve(&mut self) -> Serving {
        for tool in ["curl", "jq"] {
            let path = std::env::var_os("PATH").unwrap();
            let found = std::env::split_paths(&path)
                .map(|folder| folder.join(tool))
                .find(|file| file.exists());
            symlink(found.expect(tool), self.site.path(&format!("../bin/{tool}"))).unwrap();
        }
        let serving = self.site.serve(&[]);
        serving.after_a_cycle("");
        self.addresses.push(("127.0.0.1:8787", serving.address.clone()));
        serving
    }

    #[track_caller]
    fn hears(&self, words: &str) -> String {
        let told = || heard(&self.hook).into_iter().find(|message| message.contains(words));
        wait_until(words, || told().is_some());
        told().unwrap()
    }

    /// Expects the alert that the page shows.
    #[track_caller]
    fn hears_as_shown(&self, words: &str) {
        let told = self.hears(words);
        assert!(matches(&format!("{}…", self.block(words)), &told), "{told}");
    }
}

#[test]
fn watching_a_server_ends_in_an_alert_and_a_recovery() {
    let reader = Reader::of("watch-a-server");
    reader.site.crontab("0 2 * * * /opt/backup.sh\n");
    assert_has(&reader.run("host init"), &["found 1 routine in this user's crontab"]);
    reader.run("host fix --all");
    assert_has(&reader.site.read("../crontab"), &[" exec "]);
    reader.run("host notifiers add");

    reader.run("only a test\"");
    reader.hears_as_shown("backup.sh needs attention");
    reader.run("host record backup.sh\n");
    reader.hears("backup.sh is working normally again");
}

#[test]
#[ignore = "needs curl and jq: tests/peers/postgres.sh runs it"]
fn coming_from_healthchecks_copies_only_what_would_be_judged_the_same() {
    let mut reader = Reader::of("from-healthchecks");
    reader.site.secret("PING_KEY", "your-ping-key");
    reader.site.crontab(&reader.block("/opt/backup.sh"));
    reader.run("host init");
    let serving = reader.serve();

    let check = |name: &str, more| {
        let usual = json!({
            "name": name, "slug": name, "desc": "", "tags": "prod", "timeout": 3600, "grace": 60,
            "status": "up", "n_pings": 7, "methods": "", "manual_resume": false, "channels": "c0ffee",
            "start_kw": "", "success_kw": "", "failure_kw": "",
            "filter_subject": false, "filter_body": false, "filter_http_body": false,
        });
        merged(usual, more)
    };
    let checks = json!({"checks": [
        check("hourly", json!({})),
        check("nightly", json!({"timeout": null, "schedule": "0 3 * * *", "tz": "Europe/Paris"})),
        check("paused", json!({"status": "paused"})),
        check("filtered", json!({"failure_kw": "ERROR", "filter_http_body": true})),
    ]});
    let healthchecks = Server::start(move |_| Reply::json(200, checks.clone()));
    reader.addresses.push(("https://healthchecks.io", healthchecks.url().into()));
    reader.run("> checks.json");
    assert_has(&reader.run("while read"), &[r#""filtered","ping_url":null,"error":"failure_kw"#]);
    let copied = serving.ask(&reader.site.issued("accessKey"), "GET /api/v3/checks/").is(200);
    let mut slugs = Vec::from_iter(
        copied["checks"].as_array().unwrap().iter().map(|check| text(&check["slug"])),
    );
    slugs.sort_unstable();
    assert_eq!(slugs, ["backup", "hourly", "nightly"]);

    reader.run("backup/fail");
    reader.hears_as_shown("backup needs attention");
}

#[test]
#[ignore = "needs curl and jq: tests/peers/postgres.sh runs it"]
fn a_routine_is_registered_and_pinged_with_curl() {
    let mut reader = Reader::of("api");
    let _serving = reader.serve();
    assert_has(&reader.run("curl -X PUT"), &["pingUrl"]);

    reader.page = shipped("docs/serve.md");
    reader.site.variable("PING_KEY", reader.site.issued("pingKey"));
    reader.addresses.extend([("/opt/backup", "true".into()), ("nightly", "backup".into())]);
    assert_eq!(reader.run("/start"), "OKOK");
    wait_until("it is a run", || {
        reader.site.runs("backup").iter().any(|run| run["outcome"] == "ok")
    });
}
