//! The file of pings that are not yet in their routines' records. Many pings share one flush of it,
//! where each record would need a flush of its own.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;

use probehost_core::routines::ScrubbedPing;

use crate::platform::{Home, files};
use crate::store::Pings;

const FILE: &str = "pings.journal";

pub(super) fn append(home: &Home, pings: &[ScrubbedPing]) -> io::Result<u64> {
    let mut lines = Vec::new();
    for ping in pings {
        // The line break comes first, so that what a power cut left unfinished spoils no other.
        lines.push(b'\n');
        serde_json::to_writer(&mut lines, ping)?;
    }

    let mut journal = match files::if_present(open(home, false))? {
        Some(journal) => journal,
        None => std::fs::create_dir_all(home.state.folder()).and_then(|()| open(home, true))?,
    };
    let size = journal.metadata()?.len() + lines.len() as u64;
    if size > crate::store::MOST_PINGS_WAITING {
        return Err(crate::store::too_many_pings());
    }
    journal.write_all(&lines)?;
    journal.sync_data().map(|()| size)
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

pub(super) fn drain(
    home: &Home,
    settle: &mut dyn FnMut(Pings<'_>) -> io::Result<()>,
) -> io::Result<()> {
    if home.state.stamp(FILE).is_none_or(|(_, size)| size == 0) {
        return Ok(());
    }
    let journal = open(home, false)?;
    let parse =
        |line: io::Result<Vec<u8>>| line.map(|line| serde_json::from_slice(&line).ok()).transpose();
    settle(&mut BufReader::new(&journal).split(b'\n').filter_map(parse))?;
    journal.set_len(0)
}
