//! Whole cycles of many tenants with eight integrations each.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Result, ensure};
use rustix::fs::{Advice, fadvise};
use serde_json::Value;
use tempfile::TempDir;

use crate::peer;
use crate::rig::{Used, Vendors, host, measure, median, write};

pub(crate) fn against_the_peer(tls: bool) -> Result<()> {
    let mut peers = (0..3).map(|_| peer::measure(tls)).collect::<Result<Vec<_>>>()?;
    peers.sort_by_key(|&(cpu, _)| cpu);
    let (peer_cpu, peer_megabytes) = peers[1];
    println!(
        "  the peer: {} µs of CPU a probe, {peer_megabytes:.1} MB at peak",
        peer_cpu.as_micros()
    );
    let mut fleet = Fleet::new(1000, tls)?;
    let each = fleet.later_cycles(Files::AsLeft)?.cpu / fleet.requests as u32;
    println!(
        "  host: {each:.0?} of CPU for each of {} requests, which is 1/{:.1} of the peer's",
        fleet.requests,
        peer_cpu.div_duration_f64(each)
    );
    Ok(())
}

pub(crate) fn ten_times_as_many() -> Result<()> {
    let both_ways = |tenants| -> Result<_> {
        let mut fleet = Fleet::new(tenants, false)?;
        Ok([fleet.later_cycles(Files::AsLeft)?, fleet.later_cycles(Files::OnDisk)?])
    };
    let (few, many) = (both_ways(1000)?, both_ways(10_000)?);
    for (files, (few, many)) in [Files::AsLeft, Files::OnDisk].iter().zip(few.iter().zip(many)) {
        println!(
            "  {files:?}: {:.1} times the wall time, {:.1} times the CPU",
            many.wall.div_duration_f64(few.wall),
            many.cpu.div_duration_f64(few.cpu)
        );
    }
    Ok(())
}

/// Where the tenants' files are when a cycle starts.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Files {
    /// A machine may keep a small fleet's in its cache from the last cycle, and not a large one's.
    AsLeft,
    OnDisk,
}

struct Fleet {
    folder: TempDir,
    vendors: Vendors,
    tenants: usize,
    /// In the last cycle.
    requests: usize,
}

impl Fleet {
    /// Also runs the first cycle, which makes the databases.
    fn new(tenants: usize, tls: bool) -> Result<Self> {
        let (folder, vendors) = (tempfile::tempdir()?, Vendors::start(tls));
        (0..tenants)
            .try_for_each(|n| vendors.watch_from(&folder.path().join(format!("tenants/t{n}"))))?;
        let origins = Value::from_iter(vendors.all.iter().map(|vendor| vendor.url()));
        write(&folder.path().join("policy.toml"), format!("allow_origins = {origins}"))?;
        write(&folder.path().join("ca.pem"), &vendors.certificates)?;
        let mut fleet = Self { folder, vendors, tenants, requests: 0 };
        let first = fleet.cycle(Files::AsLeft)?;
        println!("  {tenants} tenants, first cycle: {first}");
        Ok(fleet)
    }

    /// The median of three.
    fn later_cycles(&mut self, files: Files) -> Result<Used> {
        let used = median(3, || self.cycle(files))?;
        println!("  {} tenants, {files:?}: {used}", self.tenants);
        Ok(used)
    }

    fn cycle(&mut self, files: Files) -> Result<Used> {
        rustix::fs::sync();
        if files == Files::OnDisk {
            evict(&self.folder.path().join("tenants"))?;
        }
        let arguments = ["run", "--tenants", "tenants", "--policy", "policy.toml"];
        let used = measure(host(self.folder.path(), &arguments).env("SSL_CERT_FILE", "ca.pem"))?;
        let healthy = used.stdout.matches("8/8 healthy").count();
        ensure!(healthy == self.tenants, "not every integration was healthy");
        self.requests = self.vendors.drain();
        Ok(used)
    }
}

/// Takes a folder's files out of the kernel's cache.
fn evict(path: &Path) -> Result<()> {
    match path.is_dir() {
        true => fs::read_dir(path)?.try_for_each(|entry| evict(&entry?.path())),
        false => Ok(fadvise(File::open(path)?, 0, None, Advice::DontNeed)?),
    }
}
