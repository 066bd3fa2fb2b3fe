//! The summary that `host run` and `host status` print.

use std::io::{Result, Write};

use probehost_core::alerts::{Message, Silence};
use probehost_core::state::{State, Subject};
use probehost_core::subject::{Census, Section};
use probehost_core::system::Band;
use probehost_core::time::Time;
use probehost_core::words;
use unicode_width::UnicodeWidthStr;

use super::{BOLD, DIM, padded, paint, safe, status};

/// The heading and each subject's status.
pub(crate) fn subjects(out: &mut impl Write, state: &State, run_at: Time) -> Result<()> {
    writeln!(out, "{}", paint(BOLD, format!("Health check — {run_at}")))?;
    Section::ALL.into_iter().try_for_each(|each| section(out, state, each))
}

pub(crate) fn section(out: &mut impl Write, state: &State, section: Section) -> Result<()> {
    let mut rows: Vec<_> = state.subjects().filter(|each| each.id.is_in(section)).collect();
    if rows.is_empty() {
        return Ok(());
    }
    let census: Census = rows.iter().map(|row| row.status).collect();
    writeln!(out, "\n{} ({census}):", paint(BOLD, format!("{section:?}")))?;
    rows.sort_by_cached_key(|row| row.name.to_lowercase());
    let label = |row: &Subject<'_>| format!("{}:", words::line(row.name, 48));
    let width = rows.iter().map(|row| label(row).width()).max().unwrap_or(0);
    for row in &rows {
        write!(out, "  {}  {}", padded(&label(row), width), status(row.status))?;
        match row.reason {
            Some(reason) => writeln!(out, " ({})", safe(reason).trim_end_matches('.'))?,
            None => writeln!(out)?,
        }
    }
    if let Some(score) = state.system.score.filter(|_| section == Section::System) {
        writeln!(out, "  Health score: {score}/100, {}", Band::of(score))?;
    }
    Ok(())
}

/// Messages in full, under a title.
pub(crate) fn messages<'a>(
    out: &mut impl Write,
    title: &str,
    messages: impl Iterator<Item = &'a Message>,
) -> Result<()> {
    for (index, message) in messages.enumerate() {
        if index == 0 {
            writeln!(out, "\n{}", paint(BOLD, title))?;
        }
        for line in message.content.text.to_plain().lines() {
            writeln!(out, "  {}", words::line(line, 4000))?;
        }
        if !message.pending.is_empty() {
            let names = Vec::from_iter(message.pending.keys());
            writeln!(
                out,
                "  {}",
                paint(
                    DIM,
                    format!("Raised at {}, for {}.", message.raised_at, words::list(&names, 10))
                )
            )?;
        }
        for (_, hold) in message.holds() {
            let fate = if hold.parked { "Parked, and tried hourly" } else { "Queued" };
            writeln!(out, "  {}", paint(DIM, format!("{fate}: {}.", safe(&hold.why))))?;
        }
    }
    Ok(())
}

pub(crate) fn silences<'a>(
    out: &mut impl Write,
    silences: impl Iterator<Item = &'a Silence>,
) -> Result<()> {
    for Silence { name, until, reason } in silences {
        let reason = reason.as_ref().map_or(String::new(), |reason| format!(" ({reason})"));
        let line = format!("{name}: silenced until {}{reason}", until.readable());
        writeln!(out, "{}", words::line(&line, 400))?;
    }
    Ok(())
}
