//! Writes `host/hot-code.txt`: the functions that a run executes, as callgrind sees them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::json;
use stand_ins::{KEY, Mood, Vendor};

use crate::rig::{SETTINGS, Vendors, host, under, write};

const HEADING: &str = "\
# How the names start of the functions that `host run` executes. host/build.rs links each group
# together. Generated: see docs/architecture.md.
";

/// Longer names are cut, and so match a few more functions.
const LONGEST: usize = 120;

/// What threads do differs a little from run to run.
const RUNS: usize = 5;

pub(crate) fn record() -> Result<()> {
    let aliases = aliases()?;
    let starts = |executed: HashSet<String>| -> BTreeSet<_> {
        executed.iter().filter_map(|name| aliases.get(name)).flatten().cloned().collect()
    };
    let (quiet, busy) = (starts(executed(false)?), starts(executed(true)?));
    let lines = |group: &BTreeSet<String>| {
        String::from_iter(group.iter().map(|start| format!("{start}\n")))
    };
    let list = format!(
        "{HEADING}{}\n# And with TLS, routines and an alert.\n{}",
        lines(&quiet),
        lines(&(&busy - &quiet))
    );
    Ok(fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join("host/hot-code.txt"), list)?)
}

/// The functions of warm runs over eight integrations.
fn executed(busy: bool) -> Result<HashSet<String>> {
    let (folder, vendors, slack) =
        (tempfile::tempdir()?, Vendors::start(busy), Vendor::start("slack"));
    let root = folder.path().join("root");
    vendors.watch_from(&root)?;
    write(&folder.path().join("ca.pem"), &vendors.certificates)?;
    if busy {
        let routine = json!({"shortId": "sync", "trigger": "0 9 * * *", "content": "Sync GitHub"});
        write(&root.join("brain/org/routines.json"), json!([routine]))?;
        write(&root.join("brain/admin/config.json"), json!({"admin_slack_channel": "#ops"}))?;
        write(&root.join(SETTINGS), json!({"slack": {"base_url": slack.url()}}))?;
        write(&root.join("secrets/SLACK_BOT_TOKEN"), KEY)?;
    }
    let (mut names, github) = (HashSet::new(), &vendors.all[1]);
    // The first run makes the database, and does not count.
    for run in 0..=RUNS {
        github.set(if busy && run % 2 == 1 { Mood::DeadKey } else { Mood::Healthy });
        let mut valgrind = Command::new("/usr/bin/valgrind");
        valgrind.args(["--tool=callgrind", "--callgrind-out-file=calls", "--trace-children=yes"]);
        valgrind.args(["--demangle=no", "--compress-strings=no", "--fair-sched=yes"]);
        let ran = under(valgrind, host(folder.path(), &["run"]).env("SSL_CERT_FILE", "ca.pem"))
            .output()
            .context("valgrind is needed")?;
        ensure!(ran.status.success(), "it failed: {}", String::from_utf8_lossy(&ran.stderr));
        let calls = fs::read_to_string(folder.path().join("calls"))?;
        let functions =
            calls.lines().filter_map(|line| line.strip_prefix("fn=")?.split('\'').next());
        names.extend(functions.filter(|_| run > 0).map(String::from));
    }
    Ok(names)
}

/// For each function in the binary, how each name that it goes by starts. The compiler merges
/// functions that are alike, and the hashes in names differ from build to build.
fn aliases() -> Result<HashMap<String, BTreeSet<String>>> {
    let symbols =
        Command::new("nm").arg(env!("CARGO_BIN_EXE_host")).output().context("nm is needed")?;
    let symbols = String::from_utf8(symbols.stdout)?;
    let mut by_address: HashMap<_, Vec<_>> = HashMap::new();
    for line in symbols.lines() {
        if let [address, "t" | "T", name] = line.split(' ').collect::<Vec<_>>()[..] {
            by_address.entry(address).or_default().push(name);
        }
    }
    ensure!(!by_address.is_empty(), "the binary is stripped; see docs/architecture.md");

    let (ending, crate_hash) =
        (Regex::new(r"(17h)[0-9a-f]{16}E.*|\.llvm\..*")?, Regex::new("Cs[[:alnum:]]{10,11}_")?);
    let start = |name: &&str| {
        format!("{:.LONGEST$}", crate_hash.replace_all(&ending.replace(name, "$1"), "Cs*_"))
    };
    let each = by_address.values().flat_map(|names| {
        names.iter().map(|name| (name.to_string(), names.iter().map(start).collect()))
    });
    Ok(each.collect())
}
