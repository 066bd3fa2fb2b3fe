//! Three days in the life of a small server, with no account: `cargo run --example demo`.
//!
//! The eight vendors and Slack are stand-ins on loopback. Everything else is the real thing.
//! Set `HOST_BINARY` to show an installed `host` in place of this build.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use stand_ins::{KEY, Mood, TYPES, Vendor};
use tempfile::TempDir;

const VENDORS: usize = 8;
const GOOD_BACKUP: &str = "echo 'saved 12 tables'";
const BAD_BACKUP: &str = "echo 'pg_dump: No space left on device' >&2; exit 1";

fn main() -> Result<ExitCode> {
    // The demo runs itself under the name `host`, so that it needs no other binary.
    if std::env::args_os().next().as_deref() == Some(OsStr::new("host")) {
        return Ok(probehost::main());
    }
    let server = Server::set_up()?;

    scene("Monday. Eight keys work, and the backup ran at 02:00.");
    server.back_up("2026-05-04T02:00:00Z", GOOD_BACKUP)?;
    server.show(&["run", "--now", "2026-05-04T09:00:00Z"], "8/8 healthy")?;

    scene("09:30. Someone has revoked the GitHub key.");
    server.github()?.set(Mood::DeadKey);
    server.check("2026-05-04T09:30:00Z", Some("has stopped working"))?;

    scene("10:00. It is still revoked. That has been said.");
    server.check("2026-05-04T10:00:00Z", None)?;

    scene("11:00. The key has been replaced.");
    server.github()?.set(Mood::Healthy);
    server.check("2026-05-04T11:00:00Z", Some("working normally again"))?;

    scene("Tuesday. The backup fails.");
    server.back_up("2026-05-05T02:00:00Z", BAD_BACKUP)?;
    server.check("2026-05-05T02:30:00Z", Some("failed"))?;
    server.show(&["explain", "backup"], "No space left on device")?;

    scene("09:00. The disk has been cleared, and the backup run by hand.");
    server.back_up("2026-05-05T09:00:00Z", GOOD_BACKUP)?;
    server.check("2026-05-05T09:30:00Z", Some("working normally again"))?;

    scene("Wednesday. The backup never starts.");
    server.check("2026-05-06T03:30:00Z", Some("It was due 90 minutes ago"))?;
    Ok(ExitCode::SUCCESS)
}

fn scene(caption: &str) {
    println!("\n━━━ {caption}");
}

struct Server {
    binary: PathBuf,
    folder: TempDir,
    vendors: Vec<(&'static str, Vendor)>,
    slack: Vendor,
}

impl Server {
    fn set_up() -> Result<Self> {
        let binary = std::env::var_os("HOST_BINARY");
        let server = Self {
            binary: binary.map_or_else(std::env::current_exe, std::path::absolute)?,
            folder: tempfile::tempdir()?,
            vendors: TYPES[..VENDORS].iter().map(|&(id, _)| (id, Vendor::start(id))).collect(),
            slack: Vendor::start("slack"),
        };
        let listed = |(id, vendor): &(&str, Vendor)| json!({"id": id, "base_url": vendor.url()});
        let backup = json!({"shortId": "backup", "name": "Nightly backup", "trigger": "0 2 * * *"});
        let slack = json!({"slack": {"base_url": server.slack.url()}});
        let admins = json!({"admin_slack_channel": "#ops", "admin_slack_ids": ["U0ADMIN"]});
        for (file, content) in [
            (
                "org/integrations/connected-integrations.json",
                server.vendors.iter().map(listed).collect(),
            ),
            ("org/routines.json", json!([backup])),
            ("integration-health/health-config.json", slack),
            ("admin/config.json", admins),
        ] {
            let path = server.folder.path().join("root/brain").join(file);
            fs::create_dir_all(path.parent().context("no folder")?)?;
            fs::write(path, content.to_string())?;
        }
        Ok(server)
    }

    fn github(&self) -> Result<&Vendor> {
        Ok(&self.vendors.iter().find(|(id, _)| *id == "github").context("no GitHub")?.1)
    }

    fn host(&self, arguments: &[&str]) -> Command {
        let (folder, mut command) = (self.folder.path(), Command::new(&self.binary));
        command
            .current_dir(folder)
            .arg0("host")
            .args(arguments)
            .env_clear()
            .env("HOST_ROOT", folder.join("root"))
            // This machine's own jobs are no part of the story.
            .envs(["XDG_CACHE_HOME", "HOST_SYSROOT", "PATH"].map(|name| (name, folder)))
            .envs(TYPES[..VENDORS].iter().map(|(_, secret)| (secret, KEY)));
        command
    }

    /// As cron would, from a line under `host exec`.
    fn back_up(&self, now: &str, script: &str) -> Result<()> {
        self.host(&["exec", "backup", "--now", now, "--", "/bin/sh", "-c", script]).output()?;
        Ok(())
    }

    /// Shows what a command prints, which must have those words.
    fn show(&self, arguments: &[&str], words: &str) -> Result<()> {
        let printed = String::from_utf8(self.host(arguments).output()?.stdout)?;
        print!("\n$ host {}\n{printed}", arguments.join(" "));
        ensure!(printed.contains(words), "the demo did not go as told");
        Ok(())
    }

    /// Runs a cycle, and shows the one message that it must send, if any.
    fn check(&self, now: &str, expected: Option<&str>) -> Result<()> {
        let before = self.slack.posted().len();
        ensure!(self.host(&["run", "--now", now]).output()?.status.success(), "the cycle failed");
        let posted = self.slack.posted().split_off(before);
        posted.iter().for_each(show_message);
        if posted.is_empty() {
            println!("Slack received nothing.");
        }
        let went_as_told = match (&posted[..], expected) {
            ([], None) => true,
            ([message], Some(words)) => message["text"].to_string().contains(words),
            _ => false,
        };
        ensure!(went_as_told, "the demo did not go as told");
        Ok(())
    }
}

fn show_message(message: &Value) {
    let place = if message["thread_ts"].is_null() { "the channel" } else { "the alert's thread" };
    println!("Slack received, in {place}:");
    message["text"].as_str().unwrap_or_default().lines().for_each(|line| println!("  │ {line}"));
}
