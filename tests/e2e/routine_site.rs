//! What the routine tests share.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use stand_ins::{Reply, Server};

use crate::harness::*;

pub(crate) const ROUTINES: &str = "brain/org/routines.json";
pub(crate) const ROUTINE_STATE: &str = "brain/integration-health/routine-health-state.json";
pub(crate) const REGISTRY: &str = "brain/integration-health/known-routines-registry.json";

/// An hourly routine that last fired at minute 0, with any extra fields.
pub(crate) fn routine(id: &str, extra: Value) -> Value {
    let usual = json!({
        "shortId": id,
        "name": format!("Job {id}"),
        "trigger": {"expression": "0 * * * *"},
        "processedDate": at(0),
    });
    merged(usual, extra)
}

/// A routine whose scheduler, like cron, says nothing of its runs.
pub(crate) fn job(id: &str, schedule: &str, extra: Value) -> Value {
    merged(json!({"shortId": id, "name": format!("Job {id}"), "trigger": schedule}), extra)
}

/// The text of each message that a webhook has been sent.
pub(crate) fn heard(hook: &Server) -> Vec<String> {
    hook.requests().iter().map(|request| text(&request.json()["text"]).into()).collect()
}

impl Site {
    pub(crate) fn routines(&self, routines: &[Value]) {
        self.write(ROUTINES, json!(routines).to_string());
    }

    /// Lists routines that each have a good record from minute 0.
    pub(crate) fn healthy_routines(&self, routines: &[Value]) {
        self.routines(routines);
        routines.iter().for_each(|routine| self.record(text(&routine["shortId"]), json!({})));
    }

    /// Writes the record of a success at minute 0, with any other fields.
    pub(crate) fn record(&self, name: &str, extra: Value) {
        let record =
            merged(json!({"last_successful_run_at": at(0), "last_run_status": "ok"}), extra);
        self.write(&record_path(name), record.to_string());
    }

    /// Runs a shell script under `host exec` at a time, as [`at`] counts it.
    pub(crate) fn job(&self, name: &str, minutes: i64, flags: &[&str], script: &str) -> Ran {
        let script = format!("PATH=/usr/bin:/bin; {script}");
        self.host(
            &[&["exec", name, "--now", &at(minutes)], flags, &["--", "/bin/sh", "-c", &script]]
                .concat(),
        )
    }

    /// What `host runs` lists.
    pub(crate) fn runs(&self, name: &str) -> Vec<Value> {
        serde_json::from_value(self.host(&["runs", name, "--json"]).exits(0).json()).unwrap()
    }

    /// Leaves pings as `host serve` stores them: each a routine, its signal, a run's id and a time.
    pub(crate) fn stored_pings(
        &self,
        pings: impl IntoIterator<Item = (String, Value, String, i64)>,
    ) {
        let line = |(routine, signal, run, minutes)| {
            format!(
                "\n{}",
                json!({"routine": routine, "signal": signal, "run": run, "at": at(minutes)})
            )
        };
        self.write(
            "brain/integration-health/pings.journal",
            String::from_iter(pings.into_iter().map(line)),
        );
    }

    /// Starts a webhook that alerts are sent to.
    pub(crate) fn webhook(&mut self) -> Server {
        let hook = Server::start(|_| Reply::text(200, ""));
        self.set(json!({"notifiers": [{"type": "webhook", "url": hook.url()}]}));
        hook
    }

    /// Gives the user a crontab, which the `crontab` command prints and replaces. It is `../crontab`.
    pub(crate) fn crontab(&self, text: &str) {
        self.write("../crontab", text);
        let file = self.path("../crontab").display().to_string();
        self.program(
            "crontab",
            &format!(r#"if [ "$1" = -l ]; then cat {file}; else cat >{file}; fi"#),
        );
    }

    /// Puts a shell script on the site's `PATH`.
    pub(crate) fn program(&self, name: &str, script: &str) {
        // Written by a child, since a file that this process holds open cannot be executed.
        let path = self.path(&format!("../bin/{name}"));
        let mut write = self.command("/bin/sh");
        write
            .args(["-c", r#"printf '#!/bin/sh\nPATH=/usr/bin:/bin\n%s\n' "$1" >"$0""#])
            .arg(&path)
            .arg(script);
        assert!(write.status().unwrap().success());
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
}

pub(crate) fn record_path(name: &str) -> String {
    format!("brain/org/routine-executions/{name}/last-run.json")
}

impl Ran {
    pub(crate) fn routine(&self, id: &str) -> Value {
        self.json()["routines"][id].take()
    }

    pub(crate) fn named(&self, name: &str) -> Value {
        let all = self.json()["routines"].take();
        let found = all.as_object().unwrap().values().find(|routine| routine["name"] == name);
        found.unwrap_or_else(|| panic!("{name} is not in {all:#}")).clone()
    }

    /// The text of all of its messages.
    pub(crate) fn told(&self) -> String {
        Vec::from_iter(
            self.json()["alerts"].as_array().unwrap().iter().map(|alert| text(&alert["text"])),
        )
        .join("\n")
    }

    /// Checks a routine's status, and that its reason says something, in plain words.
    #[track_caller]
    pub(crate) fn says(&self, id: &str, status: &str, reason: &str) -> &Self {
        let routine = self.routine(id);
        assert_eq!(routine["status"], status, "{routine:#}");
        let said = routine["statusReason"].as_str().unwrap_or_default();
        assert_has(said, &[reason]);
        assert_plain_words(said);
        self
    }
}
