//! What the page costs, with 1,000 routines that each have all the history that is kept.

use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::rig::*;

const ROUTINES: usize = 1000;
/// 1,000 changes for each, within the 30 days that the page shows, and 100 runs with output.
const HISTORY: [&str; 2] = [
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
     INSERT INTO history SELECT 'routine:' || key, ?1 - 2500 * i - routines.rowid,
         iif(i % 2, 'degraded', 'healthy'), iif(i % 2, 'Its last run failed (exit status 1).', NULL)
     FROM n, routines ORDER BY 2",
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 80)
     INSERT INTO runs SELECT key, -i, ?1 - 2500 * i, ?1 - 2500 * i + 9, 'ok', 0, 9000, NULL,
         hex(zeroblob(1000)) FROM routines, n",
];

pub(crate) fn with_full_history() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let root = folder.path().join("root");
    write(&root.join(SETTINGS), "{}")?;
    write(&root.join("secrets/PING_KEY"), "key")?;
    let entry = |n| json!({"shortId": format!("r{n}"), "trigger": "@yearly"});
    write(&root.join("brain/org/routines.json"), Value::from_iter((0..ROUTINES).map(entry)))?;

    // Each has the twenty runs that its habits are learned from, and one in ten ends in failure.
    let (server, address) = serve(folder.path(), &[])?;
    for n in 0..ROUTINES {
        let mut client = Client::connect(&address)?;
        for run in 1..=20 {
            client.get(&format!("/ping/key/r{n}/{}", u8::from(run == 20 && n % 10 == 0)))?;
        }
    }
    drop(server);
    measure(&mut host(folder.path(), &["run", "--quiet"]))?;
    let database = rusqlite::Connection::open(root.join("brain/integration-health/host.db"))?;
    let before = UNIX_EPOCH.elapsed()?.as_secs().cast_signed() - 3600;
    HISTORY.iter().try_for_each(|sql| database.execute(sql, [before]).map(drop))?;

    let (server, address) = serve(folder.path(), &[])?;
    std::thread::sleep(Duration::from_secs(5));
    let time = |path: &str| -> Result<Duration> {
        let started = Instant::now();
        ensure!(Client::connect(&address)?.get(path)?.contains("r10"), "it is not the page");
        Ok(started.elapsed())
    };
    for path in ["/", "/?section=routines", "/?subject=r10"] {
        let mut times = (0..21).map(|_| time(path)).collect::<Result<Vec<_>>>()?;
        times.sort();
        println!("  {path}: median {:.0?}, worst {:.0?}, of 21", times[10], times[20]);
        // To stay within the rate.
        std::thread::sleep(Duration::from_secs(1));
    }
    let slowest = std::thread::scope(|scope| {
        let all = [(); 30].map(|()| scope.spawn(|| time("/")));
        all.into_iter()
            .map(|each| each.join().expect("it does not panic"))
            .collect::<Result<Vec<_>>>()
    })?;
    println!(
        "  30 at once: the last after {:.0?}; {:.0} MB at peak, {:.0} MB anonymous afterwards",
        slowest.iter().max().unwrap_or(&Duration::ZERO),
        server.megabytes("VmHWM")?,
        server.megabytes("RssAnon")?
    );
    Ok(())
}
