//! Pings that are on the disk, and not yet in their routines' records.
//!
//! Many pings share one flush of this file, where each record would need a flush of its own.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;

use serde::{Deserialize, Serialize};

use super::record::{self, Outcome, Record};
use crate::files::{self, Keep, MIB};
use crate::root::Root;
use crate::secrets::{Secrets, Unscrubbed};
use crate::tenant::Home;
use crate::time::Time;

const FILE: &str = "pings.journal";
/// Past this, its records cannot be written, and no more pings are taken.
const MAX_SIZE: u64 = 256 * MIB as u64;
/// More records than this are flushed together, with their whole file system.
const FEW: usize = 8;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Signal {
    Start,
    Log,
    Fail,
    Exit(u8),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ping {
    pub(crate) routine: String,
    pub(crate) signal: Signal,
    pub(crate) run: Option<String>,
    pub(crate) at: Time,
    #[serde(skip)]
    pub(crate) body: Option<Unscrubbed>,
}

/// A ping as the journal has it.
#[derive(Serialize, Deserialize)]
struct Line {
    #[serde(flatten)]
    ping: Ping,
    body: Option<String>,
}

/// Gives the journal's size, once the pings are on the disk.
pub(crate) fn append(home: &Home, pings: Vec<Ping>) -> io::Result<u64> {
    let (mut lines, secrets) = (Vec::new(), home.secrets());
    for mut ping in pings {
        let body = ping.body.take().map(|body| secrets.scrub(body));
        // The line break comes first, so that what a power cut left unfinished spoils no other.
        lines.push(b'\n');
        serde_json::to_writer(&mut lines, &Line { ping, body })?;
    }
    let mut journal = match files::if_present(open(home, false))? {
        Some(journal) => journal,
        None => std::fs::create_dir_all(home.state.folder()).and_then(|()| open(home, true))?,
    };
    let size = journal.metadata()?.len() + lines.len() as u64;
    if size > MAX_SIZE {
        return Err(io::Error::other("too many pings are waiting for their records to be written"));
    }
    journal.write_all(&lines)?;
    journal.sync_data().map(|()| size)
}

/// Moves the pings into their records, and says whether any run's outcome changed. Doing so twice,
/// as after a crash, leaves the same outcomes.
pub(crate) fn settle(home: &Home) -> io::Result<bool> {
    if home.state.stamp(FILE).is_none_or(|(_, size)| size == 0) {
        return Ok(false);
    }
    let journal = open(home, false)?;
    let mut touched = BTreeMap::new();
    for line in BufReader::new(&journal).split(b'\n') {
        let Ok(Line { ping, body: latest }) = serde_json::from_slice(&line?) else { continue };
        let Touched { record, body, .. } = match touched.entry(ping.routine.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Touched::new(Record::load(&home.root, &ping.routine)?))
            }
        };
        *body = latest.or(body.take());
        ping.apply(record);
    }

    let keep = if touched.len() > FEW { Keep::Shared } else { Keep::Flushed };
    let secrets = home.secrets();
    for (routine, touched) in &touched {
        match touched.save(&home.root, &secrets, routine, keep) {
            // One folder that will never take a record must not hold up every other routine's pings.
            Err(error) if is_lasting(&error) => {
                tracing::warn!("a ping for {routine} could not be recorded: {error}");
            }
            saved => saved?,
        }
    }
    if keep == Keep::Shared {
        rustix::fs::syncfs(File::open(home.root.folder())?)?;
    }
    journal.set_len(0)?;
    Ok(touched.values().any(|touched| has_failed(&touched.record) != touched.had_failed))
}

/// A routine that the journal has pings for.
struct Touched {
    record: Record,
    had_failed: bool,
    body: Option<String>,
}

impl Touched {
    fn new(record: Record) -> Self {
        Self { had_failed: has_failed(&record), record, body: None }
    }

    fn save(&self, root: &Root, secrets: &Secrets, routine: &str, keep: Keep) -> io::Result<()> {
        if self.record.last_run_status.is_some() || self.record.running_since.is_some() {
            self.record.save(root, secrets, routine, keep)?;
        }
        self.body.iter().try_for_each(|body| record::keep_ping_body(root, routine, body.as_bytes()))
    }
}

fn has_failed(record: &Record) -> bool {
    record.last_run_status == Some(Outcome::Failed)
}

fn is_lasting(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(
        error.kind(),
        AlreadyExists | InvalidFilename | IsADirectory | NotADirectory | PermissionDenied
    )
}

/// Holds it alone, until the file is dropped.
fn open(home: &Home, create: bool) -> io::Result<File> {
    let journal = OpenOptions::new()
        .read(true)
        .append(true)
        .create(create)
        .mode(0o600)
        .open(home.state.path(FILE))?;
    if create {
        File::open(home.state.folder())?.sync_all()?;
    }
    journal.lock().map(|()| journal)
}

impl Ping {
    fn apply(self, record: &mut Record) {
        let Self { signal, run, at, .. } = self;
        let (outcome, error) = match signal {
            Signal::Log => return,
            Signal::Start => {
                record.run_id = run;
                return record.start(at);
            }
            Signal::Exit(0) => (Outcome::Ok, None),
            Signal::Exit(status) => (Outcome::Failed, Some(format!("exit status {status}").into())),
            Signal::Fail => (Outcome::Failed, None),
        };
        let started = record.running_since;
        // The end of an earlier run does not end the one that started since.
        let another_run = run.is_some() && record.run_id.is_some() && run != record.run_id;
        record.finish(outcome, error, at);
        record.duration_ms = None;
        match started {
            Some(_) if another_run => record.running_since = started,
            Some(started) => record.duration_ms = u64::try_from(1000 * (at - started)).ok(),
            None => record.last_fired_at = Some(at),
        }
    }
}
