//! A log by weeks: its days' files, the archive that they become, and how long each is kept.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::{fs, io};

use chrono::{Days, Months, NaiveDate, Weekday};
use clap::ValueEnum;
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use probehost_core::time::{DAY, Time};
use sha2::{Digest, Sha256};

use super::{Audit, Log, MAX_RECORD, Record};
use crate::platform::files;
use crate::platform::files::Keep;

const ARCHIVES: &str = "archives";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Haste {
    OnTime,
    /// Every week that is over is compressed, to make room. Nothing is deleted sooner.
    DiskIsFull,
}

impl Log {
    /// The last day on which a day's records are kept plain, and the last on which they are kept.
    fn kept_until(self, day: NaiveDate) -> (NaiveDate, Option<NaiveDate>) {
        let (plain, then_months) = match self {
            Self::Actions => (day + Days::new(90), Some(12)),
            Self::System => (day + Days::new(60), Some(6)),
            Self::Errors => (day + Days::new(180), Some(2 * 12)),
            Self::Security => (day + Days::new(365), Some(7 * 12)),
            Self::Financial => (day + Months::new(7 * 12), None),
        };
        (plain, then_months.map(|months| plain + Months::new(months)))
    }
}

/// The files of one week, Monday to Sunday.
#[derive(Default)]
struct Week {
    archive: Option<PathBuf>,
    days: Vec<PathBuf>,
}

impl Audit {
    /// Compresses and deletes what is due. A week goes as one, when its last day is due.
    pub(crate) fn tidy(&self, now: Time, haste: Haste) -> io::Result<()> {
        let today = now.utc().date_naive();
        // One damaged archive stops neither the other weeks nor the other logs.
        let mut outcome = Ok(());
        for &log in Log::value_variants() {
            let folder = self.folder(log);
            let Some(_alone) = files::if_present(files::lock(&folder))? else { continue };
            for (monday, week) in weeks(&folder) {
                let sunday = monday + Days::new(6);
                let (plain_until, until) = log.kept_until(sunday);
                let plain_until = if haste == Haste::OnTime { plain_until } else { sunday };
                if until.is_some_and(|until| today > until) {
                    outcome = outcome
                        .and(week.days.iter().chain(&week.archive).try_for_each(fs::remove_file));
                } else if today > plain_until && !week.days.is_empty() {
                    outcome = outcome.and(week.compress(&archive_of(&folder, monday)));
                }
            }
        }
        outcome
    }

    /// Gives `visit` the records of those times that it `wants`, oldest first, until it fails.
    /// Also says which files could not be read to their end.
    pub(crate) fn read(
        &self,
        logs: &[Log],
        times: RangeInclusive<Time>,
        wants: impl Fn(&Record) -> bool,
        mut visit: impl FnMut(Record) -> io::Result<()>,
    ) -> io::Result<Vec<String>> {
        let mut mondays: Vec<_> =
            logs.iter().flat_map(|&log| weeks(&self.folder(log)).into_keys()).collect();
        mondays.retain(|monday| {
            ((*times.start() - 6 * DAY).utc().date_naive()..=times.end().utc().date_naive())
                .contains(monday)
        });
        mondays.sort();
        mondays.dedup();
        let mut damaged = Vec::new();
        for monday in mondays {
            let mut found = Vec::new();
            for folder in logs.iter().map(|&log| self.folder(log)) {
                let Some(_alone) = files::if_present(files::lock(&folder))? else { continue };
                let mut strays = 0;
                let read = Week::starting(&folder, monday).lines(|line| {
                    match serde_json::from_slice::<Record>(line) {
                        Ok(record) if times.contains(&record.timestamp) && wants(&record) => {
                            found.push(record)
                        }
                        Ok(_) => {}
                        Err(_) => strays += 1,
                    }
                    Ok(())
                });
                damaged.extend(read.err().map(|error| error.to_string()));
                if strays > 0 {
                    damaged.push(format!(
                        "{}: {strays} of the lines for the week of {monday} are not records",
                        folder.display()
                    ));
                }
            }
            found.sort_by_key(|record| record.timestamp);
            found.into_iter().try_for_each(&mut visit)?;
        }
        Ok(damaged)
    }
}

impl Week {
    fn starting(folder: &Path, monday: NaiveDate) -> Self {
        let archive = archive_of(folder, monday);
        let days = monday.iter_days().take(7).map(|day| folder.join(format!("{day}.json")));
        Self {
            archive: archive.is_file().then_some(archive),
            days: days.filter(|day| day.is_file()).collect(),
        }
    }

    /// The days go only once the archive is whole and on the disk. Until then both have the
    /// records, and `lines` gives each once.
    fn compress(&self, archive: &Path) -> io::Result<()> {
        let folder = archive.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let unfinished =
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        unfinished
            .filter(|file| file.extension().is_some_and(|end| end == "tmp"))
            .for_each(|file| drop(fs::remove_file(file)));
        files::replace(archive, Keep::Flushed, |file| {
            let mut packed = GzEncoder::new(file, Compression::default());
            self.lines(|line| packed.write_all(line))?;
            packed.try_finish()
        })?;
        self.days.iter().try_for_each(fs::remove_file)
    }

    /// Each line with its ending. One that is too long to be a record comes in pieces.
    fn lines(&self, mut visit: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let (mut archived, mut line) = (HashSet::new(), Vec::new());
        let overlaps = self.archive.is_some() && !self.days.is_empty();
        for path in self.archive.iter().chain(&self.days) {
            let named = |error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
            let (file, is_archive) =
                (File::open(path).map_err(named)?, Some(path) == self.archive.as_ref());
            let source: Box<dyn Read> =
                if is_archive { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
            let mut source = BufReader::new(source);
            while let length @ 1.. = (&mut source)
                .take(MAX_RECORD as u64 + 1)
                .read_until(b'\n', &mut line)
                .map_err(named)?
            {
                if length <= MAX_RECORD && !line.ends_with(b"\n") {
                    line.push(b'\n');
                }
                if overlaps && is_archive {
                    archived.insert(Sha256::digest(&line));
                }
                let is_repeat =
                    overlaps && !is_archive && archived.contains(&Sha256::digest(&line));
                if !is_repeat {
                    visit(&line)?;
                }
                line.clear();
            }
        }
        Ok(())
    }
}

fn archive_of(folder: &Path, monday: NaiveDate) -> PathBuf {
    folder.join(ARCHIVES).join(monday.format("%G-W%V.json.gz").to_string())
}

/// By their Mondays. Files with other names are not ours, and are left alone.
fn weeks(folder: &Path) -> BTreeMap<NaiveDate, Week> {
    let names = |folder: &Path| {
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
    };
    let days =
        names(folder).filter_map(|name| NaiveDate::parse_from_str(&name, "%Y-%m-%d.json").ok());
    let archives = names(&folder.join(ARCHIVES))
        .filter_map(|name| NaiveDate::parse_from_str(&format!("{name}1"), "%G-W%V.json.gz%u").ok());
    let plausible = |day: &NaiveDate| (1969..=9999).contains(&chrono::Datelike::year(day));
    let mondays: HashSet<_> = days
        .chain(archives)
        .filter(plausible)
        .map(|day| day.week(Weekday::Mon).first_day())
        .collect();
    mondays.into_iter().map(|monday| (monday, Week::starting(folder, monday))).collect()
}
