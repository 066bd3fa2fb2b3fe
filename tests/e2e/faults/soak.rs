//! Many cycles under `serve`, each with a change of status and a message.

use std::collections::HashMap;
use std::fs;
use std::sync::Mutex;

use serde_json::json;
use stand_ins::{Reply, Server};

use super::size;
use crate::harness::*;

const TENANTS: usize = 20;
const FLEET: [&str; 4] = ["--tenants", "root", "--policy", "policy.toml"];

#[derive(Clone, Copy, Debug)]
struct Use {
    kibibytes: u64,
    open_files: u64,
    stored_bytes: u64,
}

#[test]
fn memory_open_files_and_the_databases_level_off() {
    let calls = Mutex::new(HashMap::<String, usize>::new());
    let vendor = Server::start(move |request| {
        let mut calls = calls.lock().unwrap();
        let count = calls.entry(request.path.clone()).and_modify(|count| *count += 1).or_default();
        Reply::json([403, 401][*count % 2], json!({}))
    });
    let (site, hook) = (Site::new(), Server::start(|_| Reply::text(200, "")));
    let origins = [vendor.url(), hook.url()];
    site.write(
        "../policy.toml",
        format!("allow_origins = {origins:?}\nmin_check_interval_seconds = 1"),
    );
    for n in 0..TENANTS {
        let entry = json!({"id": "api", "type": "http", "base_url": vendor.url(), "settings": {"read": {"path": format!("/{n}")}}});
        let settings = json!({"check_interval_minutes": 0.01, "notifiers": [{"type": "webhook", "url": hook.url()}]});
        site.write(&format!("t{n}/{LIST}"), json!([entry]).to_string());
        site.write(&format!("t{n}/{SETTINGS}"), settings.to_string());
    }
    site.host(&[&["run"], &FLEET[..]].concat()).exits(0);
    (0..TENANTS).for_each(|n| fill_history(&site, n));

    let (server, mut cycles, total) = (site.serve(&FLEET), 0, size(200, 10_000));
    let mut readings = Vec::new();
    for tenth in 1..=10 {
        // The least of many readings leaves out what the cycles under way are holding.
        let mut least = use_of(&site, server.id());
        wait_until("another tenth of the cycles have run", || {
            let now = use_of(&site, server.id());
            least = Use { open_files: least.open_files.min(now.open_files), ..now };
            cycles += vendor.drain();
            cycles >= total * tenth / 10
        });
        println!("after {cycles} cycles: {least:?}");
        readings.push(least);
    }
    server.stop();

    assert!(hook.drain() >= total - TENANTS, "not every cycle had something to say");
    let (middle, end) = (readings[4], readings[9]);
    assert!(end.open_files <= middle.open_files + 2 * TENANTS as u64, "{readings:?}");
    assert!(end.kibibytes <= middle.kibibytes * size(130, 110) / 100, "{readings:?}");
    assert!(end.stored_bytes <= middle.stored_bytes * 110 / 100, "{readings:?}");
}

/// As if it had already flapped for as long as is remembered.
fn fill_history(site: &Site, tenant: usize) {
    let database =
        rusqlite::Connection::open(site.path(&format!(".state/t{tenant}/host.db"))).unwrap();
    let fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
        INSERT INTO history SELECT 'integration:api', ? + i, 'broken', printf('%.40c', 'x') FROM n";
    database.execute(fill, [epoch(-2000)]).unwrap();
}

fn use_of(site: &Site, process: u32) -> Use {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let resident = status.split("VmRSS:").nth(1).and_then(|rest| rest.split_whitespace().next());
    let stored = |n| site.path(&format!(".state/t{n}/host.db")).metadata().unwrap().len();
    Use {
        kibibytes: resident.unwrap().parse().unwrap(),
        open_files: fs::read_dir(format!("/proc/{process}/fd")).unwrap().count() as u64,
        stored_bytes: (0..TENANTS).map(stored).sum(),
    }
}
