//! Time and peak memory of `host run` over many routines: `cargo bench --bench routines`.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use wait4::Wait4;

const FIRED: &str = "2026-05-04T00:00:00Z";
const ZONES: [&str; 3] = ["UTC", "Europe/Paris", "America/New_York"];
const CYCLES: usize = 3;

fn main() -> Result<()> {
    // In a tree each routine needs one with half its number; in a chain, the one before it.
    let tree: fn(usize) -> usize = |n| n / 2;

    println!("routines  shape  first cycle  later cycles (median)  peak memory");
    for (count, shape, upstream) in [
        (10_000, "tree", tree),
        (10_000, "chain", |n| n - 1),
        (100_000, "tree", tree),
        (100_000, "chain", |n| n - 1),
    ] {
        let root = tempfile::tempdir()?;
        write_routines(root.path(), count, upstream)?;
        // Otherwise the first commit waits for all those files to reach the disk.
        rustix::fs::sync();
        let (first, mut peak) = cycle(root.path(), count, 0)?;
        let mut later = Vec::new();
        for minute in 1..=CYCLES {
            let (time, memory) = cycle(root.path(), count, minute)?;
            later.push(time);
            peak = peak.max(memory);
        }
        later.sort();
        let (first, median) = (first.as_secs_f64(), later[CYCLES / 2].as_secs_f64());
        println!(
            "{count:>8}  {shape:<5}  {first:>9.2} s  {median:>19.2} s  {:>8} MB",
            peak / 1_000_000
        );
    }
    Ok(())
}

fn write_routines(root: &Path, count: usize, upstream: fn(usize) -> usize) -> Result<()> {
    let org = root.join("brain/org");
    fs::create_dir_all(&org)?;
    let mut list = BufWriter::new(File::create(org.join("routines.json"))?);
    for n in 1..=count {
        let content = format!(
            "Once Report {} is done, run /agent/.agents/skills/skill-{n}/SKILL.md and post the result.",
            upstream(n)
        );
        let routine = json!({
            "shortId": format!("r{n}"),
            "name": format!("Report {n}"),
            "content": content,
            "trigger": {"expression": format!("{} {} * * *", n % 60, n / 60 % 24), "timezone": ZONES[n % 3]},
            "processedDate": FIRED,
        });
        writeln!(list, "{}{routine}", if n == 1 { '[' } else { ',' })?;

        let folder = org.join(format!("routine-executions/skill-{n}"));
        fs::create_dir_all(&folder)?;
        let record = json!({"last_successful_run_at": FIRED, "last_run_status": "ok"});
        fs::write(folder.join("last-run.json"), record.to_string())?;
    }
    writeln!(list, "]")?;
    Ok(list.flush()?)
}

/// One cycle's wall time, and its peak memory in bytes.
fn cycle(root: &Path, count: usize, minute: usize) -> Result<(Duration, u64)> {
    let (summary, started) = (root.join("summary"), Instant::now());
    let used = Command::new(env!("CARGO_BIN_EXE_host"))
        .args(["run", "--now", &format!("2026-05-04T00:{minute:02}:00Z"), "--root"])
        .arg(root)
        .env_clear()
        .env("PATH", root)
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
        .stdin(Stdio::null())
        .stdout(File::create(&summary)?)
        .spawn()?
        .wait4()?;
    let elapsed = started.elapsed();
    let all_healthy = fs::read_to_string(summary)?.contains(&format!("({count}/{count} healthy)"));
    ensure!(used.status.success() && all_healthy, "the cycle did not find every routine healthy");
    Ok((elapsed, used.rusage.maxrss))
}
