//! The summary that `host run` and `host status` print.

use std::io::{Result, Write};

use unicode_width::UnicodeWidthStr;

use super::{BOLD, DIM, padded, paint, safe, status};
use crate::alerts::Message;
use crate::store::State;
use crate::subject::Status;
use crate::time::Time;
use crate::words;

struct Row<'a> {
    name: &'a str,
    status: Status,
    reason: Option<&'a str>,
}

/// The heading and each subject's status.
pub(crate) fn subjects(out: &mut impl Write, state: &State, run_at: Time) -> Result<()> {
    writeln!(out, "{}", paint(BOLD, format!("Health check — {run_at}")))?;
    let integrations = state.integrations.values().map(|health| Row {
        name: &health.name,
        status: health.status,
        reason: health.degradation_summary.as_deref(),
    });
    section(out, "Integrations", integrations.collect())?;
    let routines = state.routines.values().map(|known| &known.health).map(|health| Row {
        name: &health.name,
        status: health.status,
        reason: health.status_reason.as_deref(),
    });
    section(out, "Routines", routines.collect())
}

fn section(out: &mut impl Write, title: &str, mut rows: Vec<Row<'_>>) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let with = |status| rows.iter().filter(|row| row.status == status).count();
    let (healthy, watched) = (with(Status::Healthy), rows.len() - with(Status::Paused));
    writeln!(out, "\n{} ({healthy}/{watched} healthy):", paint(BOLD, title))?;

    rows.sort_by_cached_key(|row| row.name.to_lowercase());
    let label = |row: &Row<'_>| format!("{}:", words::line(row.name, 48));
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
        for line in message.text.to_plain().lines() {
            writeln!(out, "  {}", words::line(line, 4000))?;
        }
        if let Some(hold) = &message.hold {
            let fate = if hold.parked { "Parked, and tried hourly" } else { "Queued" };
            writeln!(out, "  {}", paint(DIM, format!("{fate}: {}.", safe(&hold.why))))?;
        }
    }
    Ok(())
}
