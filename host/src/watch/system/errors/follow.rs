//! Reading each line of a log once, through rotation and truncation, in constant memory.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};
use std::{fs, io};

use probehost_core::size::KIB;
use probehost_core::system::Cursor;
use probehost_core::{names, pattern};

use crate::platform::files;

/// Only this much of a line is looked at.
const MAX_LINE: usize = 16 * KIB;
const SAMPLED: u64 = 256;

/// Gives `visit` the new lines, until the deadline. A file that is missing has none.
pub(super) fn advance(
    cursor: &mut Cursor,
    path: &Path,
    deadline: Instant,
    visit: &mut impl FnMut(&[u8]),
) -> io::Result<()> {
    let current = files::if_present(Log::open(path))?;
    let continues = current.as_ref().is_some_and(|log| is_in(cursor, log));
    let was_written = current.as_ref().map(Log::written) != Some(cursor.written);
    // A file that is empty again looks the same, though lines may have come and been copied away.
    let may_be_emptied = cursor.offset == 0 && was_written;
    let has_moved = !cursor.sample.is_empty() && (!continues || may_be_emptied);

    let mut rotations =
        if has_moved || cursor.previous.is_some() { rotations(path)? } else { Vec::new() };
    read_previous(cursor, &mut rotations, deadline, visit)?;
    let rotated = if has_moved { rotated(cursor, rotations) } else { Vec::new() };
    for (at, log) in rotated.iter().enumerate() {
        enter(cursor, log, at == 0);
        if !read(cursor, log, true, deadline, visit)? {
            return Ok(());
        }
    }

    let Some(current) = current else { return Ok(()) };
    if !rotated.is_empty() {
        cursor.previous = Some(Box::new(Cursor { previous: None, ..cursor.clone() }));
    }
    enter(cursor, &current, continues && rotated.is_empty());
    read(cursor, &current, false, deadline, visit).map(drop)
}

/// Reads on in the file that was rotated out last, and takes it from `rotations`.
fn read_previous(
    cursor: &mut Cursor,
    rotations: &mut Vec<Log>,
    deadline: Instant,
    visit: &mut impl FnMut(&[u8]),
) -> io::Result<()> {
    if let Some(mut previous) = cursor.previous.take()
        && let Some(at) = rotations.iter().position(|log| is_in(&previous, log))
    {
        read(&mut previous, &rotations.remove(at), false, deadline, visit)?;
        cursor.previous = Some(previous);
    }
    Ok(())
}

/// The file that was being read, under its new name, and any that were rotated out after it.
fn rotated(cursor: &Cursor, mut rotations: Vec<Log>) -> Vec<Log> {
    let moved = rotations.iter().position(|log| is_in(cursor, log));
    let copied = || match cursor.offset {
        0 => rotations
            .iter()
            .position(|log| cursor.written.is_some() && log.written() > cursor.written),
        _ => rotations.iter().rposition(|log| fits(cursor, log)),
    };
    moved.or_else(copied).map_or(Vec::new(), |at| rotations.split_off(at))
}

/// Moves to the start of a file, or to the same place in it if it `continues` what was read.
fn enter(cursor: &mut Cursor, log: &Log, continues: bool) {
    cursor.inode = log.inode;
    if !continues {
        cursor.offset = 0;
    }
}

fn is_in(cursor: &Cursor, log: &Log) -> bool {
    log.inode == cursor.inode && fits(cursor, log)
}

fn fits(cursor: &Cursor, log: &Log) -> bool {
    log.sample(cursor.offset).is_ok_and(|sample| sample == cursor.sample)
}

/// Says whether it reached the end. A last line with no ending waits, unless the file is `finished`.
fn read(
    cursor: &mut Cursor,
    log: &Log,
    finished: bool,
    deadline: Instant,
    visit: &mut impl FnMut(&[u8]),
) -> io::Result<bool> {
    let mut reader = BufReader::with_capacity(256 * KIB, &log.file);
    reader.seek(SeekFrom::Start(cursor.offset))?;
    let (mut line, mut in_time) = (Vec::new(), true);
    for count in 1_u64.. {
        line.clear();
        let mut length = (&mut reader).take(MAX_LINE as u64).read_until(b'\n', &mut line)?;
        let mut last = [line.last().copied().unwrap_or(0)];
        if length == MAX_LINE && last != [b'\n'] {
            length += reader.skip_until(b'\n')?;
            log.file.read_at(&mut last, cursor.offset + length as u64 - 1)?;
        }
        if length == 0 || (last != [b'\n'] && !finished) {
            break;
        }
        cursor.offset += length as u64;
        visit(&line);
        if count % 1024 == 0 && Instant::now() > deadline {
            in_time = false;
            break;
        }
    }
    (cursor.sample, cursor.written) = (log.sample(cursor.offset)?, log.written());
    Ok(in_time)
}

/// The files that a log has been rotated to, oldest first.
fn rotations(path: &Path) -> io::Result<Vec<Log>> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let ending =
        path.extension().map_or(String::new(), |end| format!(".{}", end.to_string_lossy()));
    // `worker-2.log` is another program's log, and not a rotation of `worker.log`.
    let marks = pattern!(r"^(?:\.\d+|\.old|\.bak|[._-]\d{4}[._-]?\d\d[\d._T:-]*)$");
    let is_rotation = |name: &str| {
        name.strip_prefix(&*stem).is_some_and(|rest| marks.is_match(&rest.replacen(&ending, "", 1)))
    };
    let folder = files::unless_damaged(path.parent().map(fs::read_dir).transpose())?;
    let entries = folder.into_iter().flatten().flatten();
    let rotations = entries
        .filter(|entry| entry.path() != path && is_rotation(&entry.file_name().to_string_lossy()));
    let mut rotations: Vec<(SystemTime, _)> = rotations
        .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
        .collect();
    rotations.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.cmp(&a.1)));
    let open =
        |(_, path): (_, PathBuf)| files::unless_damaged(Log::open(&path).map(Some)).transpose();
    rotations.into_iter().rev().take(50).rev().filter_map(open).collect()
}

/// An open log file.
struct Log {
    file: File,
    inode: u64,
}

impl Log {
    fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).custom_flags(files::DO_NOT_WAIT).open(path)?;
        let metadata = file.metadata()?;
        match metadata.is_file() {
            true => Ok(Self { file, inode: metadata.ino() }),
            false => Err(io::Error::other("it is not a regular file")),
        }
    }

    fn written(&self) -> Option<SystemTime> {
        self.file.metadata().ok()?.modified().ok()
    }

    fn sample(&self, offset: u64) -> io::Result<String> {
        let length = offset.min(SAMPLED);
        let mut bytes = vec![0; 2 * length as usize];
        let (head, tail) = bytes.split_at_mut(length as usize);
        self.file.read_exact_at(head, 0)?;
        self.file.read_exact_at(tail, offset - length)?;
        Ok(names::fingerprint(bytes))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 60, ..crate::testing::seeded() })]

        #[test]
        fn each_line_is_read_once_however_the_log_is_rotated(steps in prop::collection::vec(0..8_usize, 1..30)) {
            let folder = tempfile::tempdir().unwrap();
            let log = folder.path().join("app.log");
            let (mut cursor, mut written, mut read, mut open_line) = (Cursor::default(), 0, Vec::new(), false);
            let append = |text: &str| File::options().create(true).append(true).open(&log).unwrap().write_all(text.as_bytes()).unwrap();
            let mut look = |cursor: &mut Cursor| {
                let mut note = |line: &[u8]| read.push(String::from_utf8_lossy(line).trim().parse::<i32>().unwrap());
                advance(cursor, &log, Instant::now() + Duration::from_secs(60), &mut note).unwrap();
            };
            for (n, step) in [0, 3].into_iter().chain(steps).enumerate() {
                if step != 3 && std::mem::take(&mut open_line) {
                    append("\n");
                }
                let rotated = folder.path().join(format!("app.log.{n}"));
                match step {
                    0..=2 => {
                        append(&format!("{written}{}", ["\n", &(" ".repeat(2 * MAX_LINE) + "\n"), ""][step]));
                        (written, open_line) = (written + 1, step == 2);
                    }
                    3 | 4 => look(&mut cursor),
                    5 => fs::rename(&log, &rotated).unwrap(),
                    6 => drop(fs::copy(&log, &rotated).and_then(|_| File::create(&log)).unwrap()),
                    // What is emptied with no copy can only have been read before.
                    _ => {
                        look(&mut cursor);
                        File::create(&log).unwrap();
                    }
                }
                if let Ok(file) = File::open(&rotated) {
                    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(n as u64)).unwrap();
                }
                if step >= 5 {
                    append(&format!("{written}\n"));
                    written += 1;
                }
                if step == 7 {
                    look(&mut cursor);
                }
            }
            append(if open_line { "\n" } else { "" });
            look(&mut cursor);
            prop_assert_eq!(read, Vec::from_iter(0..written));
        }
    }
}
