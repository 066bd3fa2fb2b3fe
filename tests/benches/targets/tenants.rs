//! Whole cycles of many tenants with eight integrations each.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::peer;
use crate::rig::{Used, Vendors, anonymous_peak, host, measure, median, write};

pub(crate) fn against_the_peer(tls: bool) -> Result<()> {
    let mut peers = (0..3).map(|_| peer::measure(tls)).collect::<Result<Vec<_>>>()?;
    peers.sort_by_key(|&(cpu, _)| cpu);
    let (peer_cpu, peer_megabytes) = peers[1];
    println!(
        "  the peer: {} µs of CPU a probe, {peer_megabytes:.1} MB at peak",
        peer_cpu.as_micros()
    );
    let mut fleet = Fleet::new(1000, tls)?;
    let later = median(3, || fleet.cycle())?;
    println!("  1000 tenants, later cycles: {later}");
    println!("  {:.1} MB of it anonymous", anonymous_peak(&mut fleet.command())?);
    let each = later.cpu / fleet.requests as u32;
    println!(
        "  host: {each:.0?} of CPU for each of {} requests, which is 1/{:.1} of the peer's",
        fleet.requests,
        peer_cpu.div_duration_f64(each)
    );
    Ok(())
}

/// The large fleet is run in the midst of ten small ones. Both sides then do the same work in the
/// same minutes, and their files have had as long to leave the kernel's cache.
pub(crate) fn ten_times_as_many() -> Result<()> {
    let mut small = (0..10).map(|_| Fleet::new(1000, false)).collect::<Result<Vec<_>>>()?;
    let mut large = Fleet::new(10_000, false)?;
    let in_turn = |fleets: &mut [Fleet]| -> Result<Duration> {
        fleets.iter_mut().map(|fleet| Ok(fleet.cycle()?.wall)).sum()
    };
    for _ in 0..3 {
        let (before, many) = (in_turn(&mut small[..5])?, large.cycle()?);
        let few = (before + in_turn(&mut small[5..])?) / 10;
        let cached = small[9].cycle()?.wall;
        println!("  10000 tenants: {many}");
        println!(
            "    {:.1} times the mean of 1000 ({few:.2?}); \
             {:.1} times 1000 that have just run ({cached:.2?})",
            many.wall.div_duration_f64(few),
            many.wall.div_duration_f64(cached)
        );
    }
    Ok(())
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
        let first = fleet.cycle()?;
        println!("  {tenants} tenants, first cycle: {first}");
        Ok(fleet)
    }

    fn command(&self) -> Command {
        let mut command =
            host(self.folder.path(), &["run", "--tenants", "tenants", "--policy", "policy.toml"]);
        command.env("SSL_CERT_FILE", "ca.pem");
        command
    }

    fn cycle(&mut self) -> Result<Used> {
        rustix::fs::sync();
        let used = measure(&mut self.command())?;
        let healthy = used.stdout.matches("8/8 healthy").count();
        ensure!(healthy == self.tenants, "not every integration was healthy");
        self.requests = self.vendors.drain();
        Ok(used)
    }
}
