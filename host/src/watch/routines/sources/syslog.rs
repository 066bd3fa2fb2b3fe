//! Reading the machine's log, from the journal or from syslog's files.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use chrono::{Datelike, NaiveDateTime, TimeZone};
use chrono_tz::Tz;
use probehost_core::size::{KIB, MIB};
use probehost_core::time::{DAY, MINUTE, Seconds, Time};

use crate::platform::{Context, Program};

/// No more of a file's end than this is read.
const MOST_READ: u64 = 64 * MIB as u64;

/// A message may reach its log so long after its time.
const DELAY: Seconds = 5 * MINUTE;

/// A log's messages, with none missing since `from`.
pub(super) struct Excerpt {
    pub(super) from: Time,
    pub(super) messages: Vec<Message>,
}

pub(super) struct Message {
    pub(super) at: Time,
    pub(super) text: String,
    /// Who wrote it, where the log knows.
    pub(super) uid: Option<u32>,
}

/// An entry of the journal, with the fields that are text.
pub(super) struct Entry(serde_json::Map<String, serde_json::Value>);

impl Entry {
    pub(super) fn get(&self, field: &str) -> Option<&str> {
        self.0.get(field)?.as_str()
    }

    pub(super) fn at(&self) -> Option<Time> {
        Some(Time::from_epoch(self.get("__REALTIME_TIMESTAMP")?.parse::<i64>().ok()? / 1_000_000))
    }
}

/// What `journalctl` finds. `None` if it cannot be asked.
pub(super) async fn journal(context: &Context, query: &[&str]) -> Option<Vec<Entry>> {
    let arguments = [&["journalctl", "--quiet", "--no-pager", "--output=json"], query].concat();
    let output = context.output_of(Program::new(&arguments)).await.ok()?;
    let lines = output.split(|&byte| byte == b'\n');
    Some(lines.filter_map(|line| serde_json::from_slice(line).ok()).map(Entry).collect())
}

/// The messages under these tags. `None` unless this user may read the system's journal.
pub(super) async fn from_journal(
    context: &Context,
    tags: &[&str],
    since: Time,
    now: Time,
) -> Option<Excerpt> {
    let has_entry_by = async |time: Time| {
        let until = format!("--until=@{}", time.epoch());
        let found = journal(context, &["--system", "--reverse", "--lines=1", &until]).await;
        found.is_some_and(|entries| !entries.is_empty())
    };
    let from = match has_entry_by(since).await {
        true => since,
        false => has_entry_by(now).await.then_some(now)?,
    };
    let mut query = vec![
        format!("--since=@{}", (since - DELAY).epoch()),
        "--output-fields=MESSAGE,_UID".into(),
    ];
    query.extend(tags.iter().map(|tag| format!("--identifier={tag}")));
    let entries = journal(context, &Vec::from_iter(query.iter().map(String::as_str))).await?;
    let message = |entry: &Entry| {
        let uid = Some(entry.get("_UID")?.parse().ok()?);
        Some(Message { at: entry.at()?, text: entry.get("MESSAGE")?.into(), uid })
    };
    Some(Excerpt { from, messages: entries.iter().filter_map(message).collect() })
}

/// The same from a file, and from the one that it was rotated to. `zone` is the machine's.
pub(super) fn from_file(
    path: &Path,
    tags: &[&str],
    since: Time,
    now: Time,
    zone: Tz,
) -> Option<Excerpt> {
    let (mut from, mut messages) = (None, Vec::new());
    let time_of = |line: &str| stamp(line, now, zone);
    for file in [path.into(), path.with_added_extension("1")] {
        let reaches_back =
            |text: &str| text.lines().find_map(time_of).is_some_and(|first| first <= since - DELAY);
        let Ok((text, is_whole)) = end_of(&file, reaches_back) else { break };
        from = text.lines().find_map(time_of).or(from);
        let message = |line: &str| {
            let (head, text) = line.split_once(": ")?;
            let tag = head.rsplit(' ').next()?.split('[').next()?;
            tags.contains(&tag).then_some(Message {
                at: time_of(head)?,
                text: text.into(),
                uid: None,
            })
        };
        messages.extend(
            text.lines()
                .filter(|line| tags.iter().any(|tag| line.contains(tag)))
                .filter_map(message),
        );
        if !is_whole || from.is_some_and(|from| from <= since - DELAY) {
            break;
        }
    }
    messages.retain(|message| message.at >= since - DELAY);
    Some(Excerpt { from: from?.max(since), messages })
}

/// As much of a file's end as is enough, and whether that is all of it.
fn end_of(path: &Path, is_enough: impl Fn(&str) -> bool) -> io::Result<(String, bool)> {
    let mut file = File::open(path)?;
    let (size, mut length) = (file.metadata()?.len(), 64 * KIB as u64);
    loop {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(size.saturating_sub(length)))?;
        (&file).take(length).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        if length >= size.min(MOST_READ) || is_enough(&text) {
            return Ok((text, length >= size));
        }
        length *= 4;
    }
}

/// The time that a line starts with: RFC 3339, or a local one with no year, such as `May  4 09:00:01`.
fn stamp(line: &str, now: Time, zone: Tz) -> Option<Time> {
    if let Ok(time) = chrono::DateTime::parse_from_rfc3339(line.split(' ').next()?) {
        return Some(time.to_utc().into());
    }
    let in_year = |year: i32| {
        let wall =
            NaiveDateTime::parse_from_str(&format!("{year} {}", line.get(..15)?), "%Y %b %e %T");
        Some(Time::from(zone.from_local_datetime(&wall.ok()?).latest()?.to_utc()))
    };
    let year = (now + DAY).utc().year();
    in_year(year).filter(|&time| time <= now + DAY).or_else(|| in_year(year - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_line_with_no_year_is_never_from_the_far_future() {
        let now: Time = "2026-01-01T00:30:00Z".parse().unwrap();
        let samples =
            ["Dec 31 23:59:01 box CRON[7]", "Mar 29 02:30:00 box crond", "Feb 29 00:00:00 a"];
        crate::testing::fuzz(&samples, |line| {
            let Some(time) = stamp(line, now, Tz::Europe__Paris) else { return false };
            assert!(time <= now + DAY || line.starts_with(|c: char| c.is_ascii_digit()));
            true
        });
    }
}
