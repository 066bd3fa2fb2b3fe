//! 10,000 tenants with eight integrations each, on three hosts and one PostgreSQL.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use stand_ins::Postgres;

use crate::rig::*;

const TENANTS: usize = 10_000;
const PINGED: usize = 500;
/// The routines' first runs, and then for longer than good news may wait, so that judging has to keep up.
const PINGS_EACH: [usize; 2] = [60, 240];
const CLIENTS: usize = 60;
const LAST_CYCLES: &str = "SELECT tenant, body::json->>'lastRunAt' AS at FROM probehost.state
    WHERE key = 'meta' AND tenant LIKE 't%' AND body::json->>'lastRunAt' IS NOT NULL";
const OWNED: &str = "SELECT FROM probehost.tenants JOIN probehost.live_hosts ON id = owner WHERE tenants.name LIKE 't%'";

struct Bench {
    database: Postgres,
    vendors: Vendors,
}

pub(crate) fn three_on_one_database() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let bench = Bench { database: Postgres::start(), vendors: Vendors::start(false) };
    bench.database.sql("CREATE EXTENSION pg_stat_statements");
    for n in 0..TENANTS {
        let root = folder.path().join(format!("tenants/t{n}"));
        bench.vendors.watch_from(&root)?;
        write(&root.join(SETTINGS), json!({"check_interval_minutes": 5}))?;
        write(
            &root.join("brain/org/routines.json"),
            json!([{"shortId": "job", "trigger": "@yearly"}]),
        )?;
    }
    let origins = Value::from_iter(bench.vendors.all.iter().map(|vendor| vendor.url()));
    write(&folder.path().join("policy.toml"), format!("allow_origins = {origins}"))?;
    rustix::fs::sync();

    let url = bench.database.url();
    let flags = ["--tenants", "tenants", "--policy", "policy.toml", "--database", &url];
    let mut hosts = (0..3).map(|_| serve(folder.path(), &flags)).collect::<Result<Vec<_>>>()?;
    println!("  each had its first cycle after {:.0?}", bench.until(LAST_CYCLES, TENANTS)?);
    bench.later_cycles(&hosts)?;
    for (host, _) in &hosts {
        println!(
            "  a host: {:.0} MB at peak, {:.0} MB anonymous now",
            host.megabytes("VmHWM")?,
            host.megabytes("RssAnon")?
        );
    }

    let keys = bench.database.sql(&format!(
        "SELECT convert_from(body, 'UTF8') FROM probehost.documents
        WHERE name = 'ping-key' AND tenant LIKE 't%' LIMIT {PINGED}"
    ));
    let keys = Vec::from_iter(keys.split_whitespace().map(String::from));
    ensure!(keys.len() == PINGED, "not every tenant has a key");
    let addresses = Vec::from_iter(hosts.iter().map(|(_, address)| address.as_str()));
    for (round, each) in PINGS_EACH.into_iter().enumerate() {
        bench.pings(&keys, &addresses, each, &keys[round])?;
    }
    let sent = PINGS_EACH.iter().map(|each| each * PINGED + 1).sum::<usize>();
    ensure!(pings_in_records(folder.path()) == sent as u64, "some pings were lost");

    for (how, signal) in [("kill -9", Signal::KILL), ("a clean stop", Signal::TERM)] {
        let (gone, _) = hosts.pop().context("no host")?;
        kill_process(Pid::from_child(&gone.0), signal)?;
        let moved = bench
            .until(&format!("{OWNED} AND live_hosts.name NOT LIKE '%-{}'", gone.0.id()), TENANTS)?;
        println!("  after {how}, the other hosts had every lease in {moved:.1?}");
        bench.wait(30);
    }
    Ok(())
}

fn pings_in_records(folder: &Path) -> u64 {
    let count = |n| {
        let file = format!("tenants/t{n}/brain/org/routine-executions/job/last-run.json");
        serde_json::from_slice::<Value>(&fs::read(folder.join(file)).ok()?).ok()?["pings"].as_u64()
    };
    (0..TENANTS).filter_map(count).sum()
}

impl Bench {
    fn number(&self, query: &str) -> Result<f64> {
        Ok(self.database.sql(query).parse()?)
    }

    fn count(&self, query: &str) -> Result<usize> {
        Ok(self.number(&format!("SELECT count(*) FROM ({query}) AS found"))? as usize)
    }

    /// The vendors remember each request until they are drained.
    fn wait(&self, seconds: u32) {
        for _ in 0..seconds {
            self.vendors.drain();
            sleep(Duration::from_secs(1));
        }
    }

    /// How long it takes until a query gives that many rows.
    fn until(&self, query: &str, rows: usize) -> Result<Duration> {
        let started = Instant::now();
        loop {
            let found = self.count(query)?;
            if found >= rows {
                return Ok(started.elapsed());
            }
            ensure!(started.elapsed().as_secs() < 900, "only {found} of {rows}: {query}");
            self.vendors.drain();
            sleep(
                (started.elapsed() / 4)
                    .clamp(Duration::from_millis(100), Duration::from_millis(500)),
            );
        }
    }

    /// All that the database does in a minute, the leases' upkeep too, is shared among its cycles.
    fn later_cycles(&self, hosts: &[(Running, String)]) -> Result<()> {
        self.database.sql(&format!(
            "CREATE TABLE before AS {LAST_CYCLES}; SELECT pg_stat_statements_reset()"
        ));
        let cpu = || hosts.iter().map(|(host, _)| host.cpu()).sum::<Result<Duration>>();
        let cpu_before = cpu()?;
        self.wait(60);
        let cpu = cpu()? - cpu_before;
        let sum =
            |column: &str| self.number(&format!("SELECT sum({column}) FROM pg_stat_statements"));
        let (statements, time, log) = (sum("calls")?, sum("total_exec_time")?, sum("wal_bytes")?);
        let cycles = self
            .number(&format!("SELECT count(*) FROM ({LAST_CYCLES} EXCEPT TABLE before) AS new"))?;
        println!(
            "  {cycles} later cycles in a minute; for each, {:.0} statements, {:.1} ms in them, and {:.1} kB of log",
            statements / cycles,
            time / cycles,
            log / cycles / 1e3
        );
        println!("  and {:.1?} of the hosts' CPU", cpu.div_f64(cycles));
        let size = self.number("SELECT pg_database_size(current_database())")?;
        println!("  the database has {:.1} kB for each tenant", size / TENANTS as f64 / 1e3);
        Ok(())
    }

    /// Two in three go to a host that does not have the tenant. The cycles go on meanwhile.
    fn pings(&self, keys: &[String], addresses: &[&str], each: usize, failing: &str) -> Result<()> {
        let failures = "SELECT FROM probehost.runs WHERE outcome = 'failed'";
        let failures_before = self.count(failures)?;
        let started = Instant::now();
        let ping = |client: usize| {
            let mut connection = Client::connect(addresses[client % addresses.len()])?;
            let mut all = (0..each).flat_map(|_| keys.iter().skip(client).step_by(CLIENTS));
            all.try_for_each(|key| connection.get(&format!("/ping/{key}/job")).map(drop))
        };
        std::thread::scope(|scope| {
            let clients =
                Vec::from_iter((0..CLIENTS).map(|client| scope.spawn(move || ping(client))));
            sleep(Duration::from_secs(3));
            Client::connect(addresses[0])?.get(&format!("/ping/{failing}/job/fail"))?;
            let judged = self.until(failures, failures_before + 1)?;
            println!("  a failure among the pings was judged within {judged:.1?}");
            clients.into_iter().try_for_each(|client| client.join().expect("it does not panic"))
        })?;
        let sent = keys.len() * each;
        println!("  {sent} pings, {:.0} a second", sent as f64 / started.elapsed().as_secs_f64());
        let none_waits = "SELECT WHERE NOT EXISTS (SELECT FROM probehost.journals WHERE size > 0)";
        println!("  all were in their records {:.1?} after the last", self.until(none_waits, 1)?);
        Ok(())
    }
}
