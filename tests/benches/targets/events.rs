//! How soon `serve` tells of a run or a deadline, and what `host exec` costs a job.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use stand_ins::{KEY, Mood, Reply, Server, Vendor};

use crate::rig::{Client, LIST, SETTINGS, host, measure, serve, write};

const ROUTINES: &str = "brain/org/routines.json";

fn webhook(root: &Path) -> Result<Server> {
    let hook = Server::start(|_| Reply::text(200, ""));
    write(&root.join(SETTINGS), json!({"notifiers": [{"type": "webhook", "url": hook.url()}]}))?;
    Ok(hook)
}

/// When the webhook first heard of each subject, once it has heard of so many.
fn heard(hook: &Server, count: usize) -> Result<HashMap<String, Instant>> {
    for _ in 0..6000 {
        let mut first = HashMap::new();
        for request in hook.requests() {
            for subject in request.json()["subjects"].as_array().context("no subjects")? {
                first.entry(subject.as_str().unwrap_or_default().into()).or_insert(request.at);
            }
        }
        if first.len() >= count {
            return Ok(first);
        }
        sleep(Duration::from_millis(20));
    }
    anyhow::bail!("not every alert came")
}

fn spread(mut times: Vec<Duration>) -> String {
    times.sort();
    let at = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1];
    format!(
        "median {:.0?}, 99th percentile {:.0?}, worst {:.0?}, of {}",
        at(50),
        at(99),
        at(100),
        times.len()
    )
}

/// Of 10,000 routines, 200 fail and 100 miss their time, at uneven moments over 100 s.
pub(crate) fn runs_and_deadlines() -> Result<()> {
    const ALL: usize = 10_000;
    const FAILING: usize = 200;
    const MISSING: usize = 100;
    let folder = tempfile::tempdir()?;
    let root = folder.path().join("root");
    let hook = webhook(&root)?;
    write(&root.join("secrets/PING_KEY"), "key")?;
    let now = UNIX_EPOCH.elapsed()?.as_secs();
    for n in 0..ALL {
        let record = json!({"last_run_status": "ok", "last_successful_run_at": now - 3600});
        write(&root.join(format!("brain/org/routine-executions/r{n}/last-run.json")), record)?;
    }
    rustix::fs::sync();
    let (since_epoch, origin) = (UNIX_EPOCH.elapsed()?, Instant::now());
    let first_due = since_epoch.as_secs() + 15;
    let entry = |n: usize| match n.checked_sub(FAILING).filter(|&nth| nth < MISSING) {
        Some(nth) => {
            json!({"shortId": format!("r{n}"), "trigger": (first_due + nth as u64).to_string(), "overdue_grace_minutes": 0})
        }
        None => json!({"shortId": format!("r{n}"), "trigger": "@yearly"}),
    };
    write(&root.join(ROUTINES), Value::from_iter((0..ALL).map(entry)))?;
    let (server, address) = serve(folder.path(), &[])?;
    // A routine is late once its last second has passed.
    let late_at =
        |nth: usize| origin + Duration::from_secs(first_due + nth as u64 + 1) - since_epoch;
    sleep(late_at(0).saturating_duration_since(Instant::now()));
    ensure!(hook.count() <= 1, "something was wrong from the start");

    let (mut dice, mut failed_at, cpu) = (fastrand::Rng::with_seed(1), Vec::new(), server.cpu()?);
    for n in 0..FAILING {
        sleep(Duration::from_millis(dice.u64(..1000)));
        failed_at.push(Instant::now());
        match n % 2 {
            0 => drop(Client::connect(&address)?.get(&format!("/ping/key/r{n}/1"))?),
            _ => drop(
                host(folder.path(), &["exec", &format!("r{n}"), "--", "/bin/false"]).status()?,
            ),
        }
    }
    let told = heard(&hook, FAILING + MISSING)?;
    let delay =
        |n: usize, since: Instant| told[&format!("routine:r{n}")].saturating_duration_since(since);
    println!(
        "  from a failed run to the webhook: {}",
        spread(failed_at.iter().enumerate().map(|(n, &at)| delay(n, at)).collect())
    );
    println!(
        "  from a deadline: {}",
        spread((0..MISSING).map(|nth| delay(FAILING + nth, late_at(nth))).collect())
    );
    println!(
        "  {:.1?} of CPU meanwhile; {:.0} MB at peak",
        server.cpu()? - cpu,
        server.megabytes("VmHWM")?
    );
    Ok(())
}

/// 2,000 new tenants whose vendor never answers, and one, last by its name, whose key is dead.
pub(crate) fn among_hanging_tenants() -> Result<()> {
    let (folder, hanging, dead) =
        (tempfile::tempdir()?, Server::start(|_| Reply::never()), Vendor::start("github"));
    dead.set(Mood::DeadKey);
    let tenant = |name: &str, vendor: &str| {
        let root = folder.path().join("tenants").join(name);
        write(&root.join("secrets/GITHUB_TOKEN"), KEY)?;
        write(&root.join(LIST), json!([{"id": "github", "base_url": vendor}])).map(|()| root)
    };
    let last = tenant("zz", dead.url())?;
    let hook = webhook(&last)?;
    write(
        &folder.path().join("policy.toml"),
        format!("allow_origins = {:?}", [hanging.url(), dead.url(), hook.url()]),
    )?;
    const PINGS: usize = 30;
    let routines = (0..=PINGS).map(|n| json!({"shortId": format!("r{n}"), "trigger": "@yearly"}));
    write(&last.join(ROUTINES), Value::from_iter(routines))?;
    for n in 0..=PINGS {
        host(folder.path(), &["record", &format!("r{n}"), "--root", "tenants/zz"]).status()?;
    }
    let fleet = ["--tenants", "tenants", "--policy", "policy.toml"];
    let on_last = |command: &[&str]| {
        measure(&mut host(folder.path(), &[command, &fleet, &["--tenant", "zz"]].concat()))
    };
    // The probes are compiled by then, as on any host that has run before.
    on_last(&["run", "--dry-run"]).and_then(|_| on_last(&["validate"]))?;
    let keys: Value = serde_json::from_str(&on_last(&["keys"])?.stdout)?;
    (0..2000).try_for_each(|n| tenant(&format!("t{n}"), hanging.url()).map(drop))?;
    rustix::fs::sync();

    let started = Instant::now();
    let (server, address) = serve(folder.path(), &fleet)?;
    let key = keys["pingKey"].as_str().context("no ping key")?;
    let ping = |path: String| Client::connect(&address)?.get(&format!("/ping/{key}/{path}"));
    ping("r0".into())?;
    println!(
        "  the last tenant's first ping was answered {:.1?} after the start",
        started.elapsed()
    );
    println!(
        "  its dead key was told after {:.1?}",
        heard(&hook, 1)?["integration:github"] - started
    );

    let mut failed_at = Vec::new();
    for n in 1..=PINGS {
        sleep(Duration::from_secs(1));
        failed_at.push(Instant::now());
        ping(format!("r{n}/1"))?;
    }
    let told = heard(&hook, PINGS + 1)?;
    let delays = (1..).zip(failed_at).map(|(n, at)| told[&format!("routine:r{n}")] - at);
    println!("  its failed runs, one a second from then on: {}", spread(delays.collect()));
    println!("  {:.0} MB at peak", server.megabytes("VmHWM")?);
    Ok(())
}

pub(crate) fn cost_of_exec() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let median = |mut command: Command| -> Result<Duration> {
        let mut time = || {
            let started = Instant::now();
            ensure!(command.output()?.status.success(), "it failed");
            Ok(started.elapsed())
        };
        let mut times = (0..101).map(|_| time()).collect::<Result<Vec<_>>>()?;
        times.sort();
        Ok(times[50])
    };
    for (what, job) in
        [("prints nothing", &["/bin/true"][..]), ("prints 24 kB", &["/usr/bin/seq", "5000"])]
    {
        let (mut alone, mut wrapped) =
            (Command::new(job[0]), Command::new(env!("CARGO_BIN_EXE_host")));
        alone.args(&job[1..]);
        wrapped.env_clear().args(["exec", "job", "--root"]).arg(folder.path()).arg("--").args(job);
        println!("  a job that {what} takes {:.1?} longer", median(wrapped)? - median(alone)?);
    }
    Ok(())
}
