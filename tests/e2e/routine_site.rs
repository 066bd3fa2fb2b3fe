//! What the routine tests share.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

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
