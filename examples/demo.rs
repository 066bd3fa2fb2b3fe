//! An incident from start to end, with no account: `cargo run --example demo`.
//!
//! The eight vendors and Slack are stand-ins on loopback. Everything else is the real thing.
//! Set `HOST_BINARY` to show an installed `host` in place of this build.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use stand_ins::{KEY, Mood, TYPES, Vendor};

/// When, what happens, GitHub's state, and how many messages Slack should have by then.
const STORY: [(&str, &str, Mood, usize); 5] = [
    ("2026-05-04T09:00:00Z", "Everything is healthy.", Mood::Healthy, 0),
    ("2026-05-04T09:30:00Z", "Someone revokes the GitHub key.", Mood::DeadKey, 1),
    ("2026-05-04T10:00:00Z", "It is still revoked. That has been said.", Mood::DeadKey, 1),
    ("2026-05-05T09:30:00Z", "A day later, one reminder.", Mood::DeadKey, 2),
    ("2026-05-05T11:00:00Z", "The key is replaced.", Mood::Healthy, 3),
];

fn main() -> Result<ExitCode> {
    // The demo runs itself under the name `host`, so that it needs no other binary.
    if std::env::args_os().next().as_deref() == Some(OsStr::new("host")) {
        return Ok(probehost::main());
    }
    let host =
        std::env::var_os("HOST_BINARY").map_or_else(std::env::current_exe, std::path::absolute)?;
    let folder = tempfile::tempdir()?;
    let types = &TYPES[..8];
    let vendors = Vec::from_iter(types.iter().map(|&(kind, _)| (kind, Vendor::start(kind))));
    let slack = Vendor::start("slack");
    set_up(&folder.path().join("root"), &vendors, &slack)?;

    for (now, caption, mood, messages) in STORY {
        println!("\n━━━ {caption}\n");
        vendors
            .iter()
            .filter(|(kind, _)| *kind == "github")
            .for_each(|(_, github)| github.set(mood));
        let before = slack.posted().len();
        let status = Command::new(&host)
            .current_dir(folder.path())
            .arg0("host")
            .args(["run", "--now", now])
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "TERM" || name == "NO_COLOR"))
            .env("HOST_ROOT", folder.path().join("root"))
            // This machine's own jobs are no part of the story.
            .envs(["XDG_CACHE_HOME", "HOST_SYSROOT", "PATH"].map(|name| (name, folder.path())))
            .envs(types.iter().map(|(_, secret)| (secret, KEY)))
            .status()?;
        slack.posted()[before..].iter().for_each(show);
        ensure!(
            status.success() && slack.posted().len() == messages,
            "the demo did not go as told"
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn set_up(root: &Path, vendors: &[(&str, Vendor)], slack: &Vendor) -> Result<()> {
    let list = vendors.iter().map(|(kind, vendor)| json!({"id": kind, "base_url": vendor.url()}));
    for (file, content) in [
        ("org/integrations/connected-integrations.json", list.collect()),
        ("integration-health/health-config.json", json!({"slack": {"base_url": slack.url()}})),
        (
            "admin/config.json",
            json!({"admin_slack_channel": "#ops", "admin_slack_ids": ["U0ADMIN"]}),
        ),
    ] {
        let path = root.join("brain").join(file);
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        fs::write(path, content.to_string())?;
    }
    Ok(())
}

fn show(message: &Value) {
    let place = if message["thread_ts"].is_null() { "the channel" } else { "the alert's thread" };
    println!("\nSlack received, in {place}:");
    message["text"].as_str().unwrap_or_default().lines().for_each(|line| println!("  │ {line}"));
}
