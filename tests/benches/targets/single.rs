//! One root: a run, an idle server, pings, and large logs.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::rig::{
    Client, LIST, SETTINGS, Vendors, anonymous_peak, host, measure, median, own_share, serve, write,
};

pub(crate) fn one_run() -> Result<()> {
    const DELAY: Duration = Duration::from_millis(20);
    println!("  each time includes {:.1?} that an empty program takes here", own_share()?);
    for (what, tls) in [("plain", false), ("TLS", true)] {
        let (folder, vendors) = (tempfile::tempdir()?, Vendors::start(tls));
        vendors.watch_from(&folder.path().join("root"))?;
        write(&folder.path().join("ca.pem"), &vendors.certificates)?;
        rustix::fs::sync();
        let run = || {
            let used = measure(host(folder.path(), &["run"]).env("SSL_CERT_FILE", "ca.pem"))?;
            ensure!(used.stdout.contains("8/8 healthy"), "not every integration was healthy");
            Ok(used)
        };
        let cold = median(5, || {
            let _ = fs::remove_dir_all(folder.path().join("cache"));
            run()
        })?;
        println!("  {what}, cold cache: {cold}");
        println!("  {what}, warm cache: {}", median(21, run)?);
        let anonymous =
            anonymous_peak(host(folder.path(), &["run"]).env("SSL_CERT_FILE", "ca.pem"))?;
        println!("  {anonymous:.1} MB of it anonymous");

        // The probe with the most requests, each of which waits for the one before.
        let slowest =
            vendors.all.iter().max_by_key(|vendor| vendor.count()).context("no vendor")?;
        slowest.drain();
        run()?;
        let network = DELAY * slowest.count() as u32;
        slowest.delay(DELAY);
        let beyond = median(21, run)?.wall - network;
        println!("  {what}, one vendor that takes {network:?} in all: {beyond:.1?} more than that");
    }
    Ok(())
}

pub(crate) fn idle() -> Result<()> {
    const WATCHED: Duration = Duration::from_secs(10);
    let (folder, vendors) = (tempfile::tempdir()?, Vendors::start(false));
    vendors.watch_from(&folder.path().join("root"))?;
    for cache in ["cold", "warm"] {
        let (server, address) = serve(folder.path(), &[])?;
        // Long enough for the first cycle to end, and for its threads to be let go.
        std::thread::sleep(Duration::from_secs(13));
        let before = server.naps()?;
        std::thread::sleep(WATCHED);
        let (megabytes, wakings) =
            (server.megabytes("VmRSS")?, (server.naps()? - before) / WATCHED.as_secs_f64());
        ensure!(
            Client::connect(&address)?.get("/api/v1/status")?.matches("\"healthy\"").count() == 8,
            "no cycle ran"
        );
        println!(
            "  started with a {cache} cache: {megabytes:.1} MB ({:.0} MB at peak), of which {:.1} MB is not files' pages; {wakings:.1} wakings a second",
            server.megabytes("VmHWM")?,
            server.megabytes("RssAnon")?
        );
    }
    Ok(())
}

pub(crate) fn pings() -> Result<()> {
    const ROUTINES: usize = 1000;
    const CLIENTS: usize = 40;
    const ROUNDS: usize = 50;
    let folder = tempfile::tempdir()?;
    let root = folder.path().join("root");
    let routines = (0..ROUTINES).map(|n| json!({"shortId": format!("r{n}"), "trigger": "@daily"}));
    write(&root.join("brain/org/routines.json"), Value::from_iter(routines))?;
    write(&root.join(SETTINGS), "{}")?;
    write(&root.join("secrets/PING_KEY"), "key")?;
    measure(&mut host(folder.path(), &["run"]))?;
    rustix::fs::sync();

    // Each round reports its own number as the exit status, so the last can be told from the rest.
    let ((server, address), started) = (serve(folder.path(), &[])?, Instant::now());
    let ping = |client: usize| {
        let mut connection = Client::connect(&address)?;
        let mut all = (1..=ROUNDS).flat_map(|round| {
            (client..ROUTINES).step_by(CLIENTS).map(move |n| format!("/ping/key/r{n}/{round}"))
        });
        all.try_for_each(|path| connection.get(&path).map(drop))
    };
    std::thread::scope(|scope| {
        Vec::from_iter((0..CLIENTS).map(|client| scope.spawn(move || ping(client))))
            .into_iter()
            .try_for_each(|client| client.join().unwrap())
    })?;
    let rate = (ROUTINES * ROUNDS) as f64 / started.elapsed().as_secs_f64();
    drop(server);
    let after: Value =
        serde_json::from_str(&measure(&mut host(folder.path(), &["run", "--json"]))?.stdout)?;
    let is_the_last = |routine: &&Value| {
        routine["executionRecord"]["lastRunError"] == format!("exit status {ROUNDS}")
    };
    let seen =
        after["routines"].as_object().context("no routines")?.values().filter(is_the_last).count();
    let runs: Vec<Value> = serde_json::from_str(
        &measure(&mut host(folder.path(), &["runs", "r0", "--json"]))?.stdout,
    )?;
    println!(
        "  {rate:.0} a second; after kill -9, the last ping of {seen} of the {ROUTINES} routines was there"
    );
    println!("  the first routine has {} runs for its {ROUNDS} pings", runs.len());
    Ok(())
}

pub(crate) fn logs() -> Result<()> {
    let ordinary = "2026-05-21T09:00:00Z INFO worker: handled request 4f9a27c1 for /api/items in 12 ms, status 200, ok\n".repeat(1000);
    for (what, piece, pieces) in [
        ("a 1 GB log", &ordinary, 1_000_000_000 / ordinary.len()),
        ("a 100 MB line", &"x".repeat(100_000), 1000),
    ] {
        let folder = tempfile::tempdir()?;
        write(&folder.path().join("root").join(SETTINGS), json!({"system": {"logs": "app.log"}}))?;
        write(&folder.path().join("root").join(LIST), "[]")?;
        let mut log = BufWriter::new(File::create(folder.path().join("root/app.log"))?);
        (0..pieces).try_for_each(|_| log.write_all(piece.as_bytes()))?;
        log.write_all(b"\nCRITICAL the last line\n").and(log.flush())?;
        let used = measure(&mut host(folder.path(), &["run"]))?;
        ensure!(used.stdout.contains("the last line"), "it did not read to the end");
        println!("  {what}: {:.2?}, {:.0} MB at peak", used.wall, used.megabytes);
    }
    Ok(())
}
