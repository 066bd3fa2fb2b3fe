//! What the parts share: the vendors, a root, a measured process, and a small HTTP client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use stand_ins::{KEY, TYPES, Vendor};
use wait4::Wait4;

pub(crate) const SETTINGS: &str = "brain/integration-health/health-config.json";

pub(crate) const LIST: &str = "brain/org/integrations/connected-integrations.json";

pub(crate) struct Vendors {
    pub(crate) all: Vec<Vendor>,
    /// As PEM, if they speak TLS.
    pub(crate) certificates: String,
}

/// How many of the vendors each root watches.
const WATCHED: usize = 8;

impl Vendors {
    pub(crate) fn start(tls: bool) -> Self {
        let start = |&(kind, _): &(&'static str, _)| {
            if tls { Vendor::start_tls(kind) } else { (Vendor::start(kind), String::new()) }
        };
        let (all, certificates): (Vec<_>, _) = TYPES[..WATCHED].iter().map(start).unzip();
        all.iter().for_each(Vendor::end_streams);
        Self { all, certificates }
    }

    /// Writes a root that watches all eight.
    pub(crate) fn watch_from(&self, root: &Path) -> Result<()> {
        let entries = TYPES
            .iter()
            .zip(&self.all)
            .map(|((kind, _), vendor)| json!({"id": kind, "base_url": vendor.url()}));
        write(&root.join(LIST), Value::from_iter(entries))?;
        write(&root.join(SETTINGS), "{}")?;
        TYPES[..WATCHED]
            .iter()
            .try_for_each(|(_, secret)| write(&root.join("secrets").join(secret), KEY))
    }

    pub(crate) fn drain(&self) -> usize {
        self.all.iter().map(|vendor| vendor.drain()).sum()
    }
}

pub(crate) fn write(path: &Path, content: impl ToString) -> Result<()> {
    fs::create_dir_all(path.parent().context("no folder")?)?;
    Ok(fs::write(path, content.to_string())?)
}

/// `host`, with at most 1,024 open files. Its cache is in `folder`.
pub(crate) fn host(folder: &Path, arguments: &[&str]) -> Command {
    program(env!("CARGO_BIN_EXE_host"), folder, arguments)
}

/// The part of each wall time that goes to starting GNU time and a shell, and an empty program.
pub(crate) fn own_share() -> Result<Duration> {
    Ok(median(21, || measure(&mut program("/bin/true", Path::new("/"), &[])))?.wall)
}

fn program(path: &str, folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"ulimit -n 1024; exec "$0" "$@""#, path]).args(arguments);
    command
        .env_clear()
        .env("XDG_CACHE_HOME", folder.join("cache"))
        .env("HOST_ROOT", folder.join("root"))
        .env("PATH", folder);
    command.current_dir(folder).stdin(Stdio::null()).stdout(Stdio::piped());
    command
}

/// `command`, as the last arguments of a program that runs it.
pub(crate) fn under(mut runner: Command, command: &Command) -> Command {
    runner.arg(command.get_program()).args(command.get_args());
    runner.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    runner.current_dir(command.get_current_dir().unwrap_or(".".as_ref())).stdout(Stdio::piped());
    runner
}

pub(crate) struct Used {
    pub(crate) wall: Duration,
    /// User and system time together.
    pub(crate) cpu: Duration,
    pub(crate) megabytes: f64,
    /// From the disk, and not from the kernel's cache.
    pub(crate) megabytes_read: f64,
    pub(crate) stdout: String,
}

impl fmt::Display for Used {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { wall, cpu, megabytes, megabytes_read, .. } = self;
        write!(f, "{wall:.2?} of wall time, {cpu:.2?} of CPU, ")?;
        write!(f, "{megabytes:.1} MB at peak, {megabytes_read:.0} MB read from the disk")
    }
}

/// Runs a command that must succeed.
pub(crate) fn measure(command: &mut Command) -> Result<Used> {
    let (started, mut stdout) = (Instant::now(), String::new());
    // A child's peak counts its parent's memory at the fork, so a small program stands between.
    let peak = tempfile::NamedTempFile::new()?;
    let mut timed = Command::new("/usr/bin/time");
    timed.args(["--format=%M %I", "--output"]).arg(peak.path());
    let mut child = under(timed, command).spawn().context("GNU time is needed")?;
    child.stdout.take().context("no output")?.read_to_string(&mut stdout)?;
    let ended = child.wait4()?;
    let wall = started.elapsed();
    ensure!(ended.status.success(), "it failed: {stdout:.500}");
    let figures = fs::read_to_string(peak.path())?;
    let (kibibytes, blocks) = figures.trim().split_once(' ').context("no figures")?;
    Ok(Used {
        wall,
        cpu: ended.rusage.utime + ended.rusage.stime,
        megabytes: kibibytes.parse::<f64>()? * 1024e-6,
        megabytes_read: blocks.parse::<f64>()? * 512e-6,
        stdout,
    })
}

/// The most memory that a command had of its own, in megabytes: no pages of files, such as the
/// binary's. The kernel keeps no peak of that, so it is read every millisecond.
pub(crate) fn anonymous_peak(command: &mut Command) -> Result<f64> {
    let (mut running, mut peak) = (Running(command.stdout(Stdio::null()).spawn()?), 0.0_f64);
    while running.0.try_wait()?.is_none() {
        peak = peak.max(running.megabytes("RssAnon").unwrap_or_default());
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(peak)
}

/// The run of median wall time.
pub(crate) fn median(runs: usize, mut run: impl FnMut() -> Result<Used>) -> Result<Used> {
    let mut all: Vec<_> = (0..runs).map(|_| run()).collect::<Result<_>>()?;
    all.sort_by_key(|used| used.wall);
    Ok(all.swap_remove(runs / 2))
}

/// A server that is killed when this is dropped.
pub(crate) struct Running(pub(crate) Child);

impl Running {
    /// A figure of the whole process, such as `VmRSS`, in megabytes.
    pub(crate) fn megabytes(&self, figure: &str) -> Result<f64> {
        Ok(field(Path::new(&format!("/proc/{}/status", self.0.id())), figure)? * 1024e-6)
    }

    pub(crate) fn cpu(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        let ticks =
            stat.rsplit(')').next().context("no fields")?.split_whitespace().skip(11).take(2);
        Ok(Duration::from_millis(10) * ticks.map(str::parse::<u32>).sum::<Result<u32, _>>()?)
    }

    /// How often its threads have gone to sleep.
    pub(crate) fn naps(&self) -> Result<f64> {
        fs::read_dir(format!("/proc/{}/task", self.0.id()))?
            .map(|task| field(&task?.path().join("status"), "voluntary_ctxt_switches"))
            .sum()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn field(file: &Path, name: &str) -> Result<f64> {
    let text = fs::read_to_string(file)?;
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next());
    Ok(value.context("no such figure")?.parse()?)
}

/// One connection that is kept open.
pub(crate) struct Client(BufReader<TcpStream>);

impl Client {
    pub(crate) fn connect(address: &str) -> Result<Self> {
        Ok(Self(BufReader::new(TcpStream::connect(address)?)))
    }

    /// The body of an answer that must be a 200.
    pub(crate) fn get(&mut self, path: &str) -> Result<String> {
        self.0.get_mut().write_all(
            format!("GET {path} HTTP/1.0\r\nHost: localhost\r\nConnection: keep-alive\r\n\r\n")
                .as_bytes(),
        )?;
        let head: Vec<_> = (&mut self.0)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        ensure!(head.first().is_some_and(|status| status.contains(" 200")), "{path}: {head:?}");
        let length = head
            .iter()
            .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = String::new();
        (&mut self.0).take(length.unwrap_or(u64::MAX)).read_to_string(&mut body)?;
        if length.is_none() {
            *self = Self::connect(&self.0.get_ref().peer_addr()?.to_string())?;
        }
        Ok(body)
    }
}

/// Starts `host serve`, and gives its address.
pub(crate) fn serve(folder: &Path, arguments: &[&str]) -> Result<(Running, String)> {
    let mut command = host(folder, &[&["serve", "--listen", "127.0.0.1:0"], arguments].concat());
    let mut server = Running(command.stderr(Stdio::null()).spawn()?);
    let line = BufReader::new(server.0.stdout.take().context("no output")?)
        .lines()
        .next()
        .context("it did not start")??;
    Ok((server, line.rsplit('/').next().unwrap_or_default().into()))
}
