//! The summary that `host run` and `host status` print.

use std::io::{Result, Write};

use unicode_width::UnicodeWidthStr;

use super::{BOLD, DIM, padded, paint, safe, status};
use crate::alerts::{Message, Silence};
use crate::store::{Details, State, Subject};
use crate::subject::Census;
use crate::system::Band;
use crate::time::Time;
use crate::words;

/// The heading and each subject's status.
pub(crate) fn subjects(out: &mut impl Write, state: &State, run_at: Time) -> Result<()> {
    writeln!(out, "{}", paint(BOLD, format!("Health check — {run_at}")))?;
    let of = |wanted: fn(&Details<'_>) -> bool| {
        state.subjects().filter(|each| wanted(&each.details)).collect()
    };
    section(out, "Integrations", of(|details| matches!(details, Details::Integration(_))))?;
    section(out, "Routines", of(|details| matches!(details, Details::Routine(_))))?;
    section(out, "Projects", of(|details| matches!(details, Details::Project)))?;
    system(out, state)
}

pub(crate) fn system(out: &mut impl Write, state: &State) -> Result<()> {
    section(
        out,
        "System",
        state.subjects().filter(|each| matches!(each.details, Details::System)).collect(),
    )?;
    state
        .system
        .score
        .iter()
        .try_for_each(|&score| writeln!(out, "  Health score: {score}/100, {}", Band::of(score)))
}

fn section(out: &mut impl Write, title: &str, mut rows: Vec<Subject<'_>>) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let census: Census = rows.iter().map(|row| row.status).collect();
    writeln!(out, "\n{} ({census}):", paint(BOLD, title))?;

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
