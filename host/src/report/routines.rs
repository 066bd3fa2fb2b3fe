//! The list of routines, and their dependencies as a diagram.

use std::collections::HashMap;
use std::io::{Result, Write};

use probehost_core::routines::{Routine, RoutineHealth, Routines};
use probehost_core::subject::Status;
use probehost_core::words;
use unicode_width::UnicodeWidthStr;

use super::{BOLD, padded, paint, status};

pub(crate) fn table(out: &mut impl Write, routines: &Routines) -> Result<()> {
    if routines.is_empty() {
        return writeln!(
            out,
            "No routines were found. The setting routine_sources says where to look."
        );
    }
    let mut all: Vec<_> = routines.values().map(|known| &known.health).collect();
    all.sort_by_cached_key(|health| health.name.to_lowercase());
    let cells = |health: &RoutineHealth| {
        [
            words::line(&health.name, 40),
            words::line(&health.short_id, 40),
            words::line(health.schedule_in_words.as_ref().unwrap_or(&health.cron), 70),
            health.next_due_at.map_or("-".into(), |due| due.to_string()),
            health.status.to_string(),
        ]
    };
    let titles = ["Name", "Id", "Schedule", "Next due", "Status"].map(String::from);
    let rows: Vec<_> = all.iter().map(|health| cells(health)).collect();
    let widths: [usize; 5] = std::array::from_fn(|n| {
        rows.iter().chain([&titles]).map(|row| row[n].width()).max().unwrap_or(0)
    });
    let line = |row: &[String]| {
        row.iter().zip(widths).map(|(cell, width)| padded(cell, width + 2)).collect::<String>()
    };

    writeln!(out, "{}", paint(BOLD, line(&titles) + "Defined in"))?;
    rows.iter().zip(all).try_for_each(|(row, health)| {
        let gap = " ".repeat(widths[4] + 2 - row[4].width());
        writeln!(out, "{}{}{gap}{}", line(&row[..4]), status(health.status), health.defined_in)
    })
}

/// What a source gave, before any of it is judged.
pub(crate) fn as_listed(out: &mut impl Write, routines: &[Routine]) -> Result<()> {
    for routine in routines {
        let schedule = routine.timetable.as_ref().map_or_else(Clone::clone, ToString::to_string);
        let runs = routine.listed_runs.as_ref().map_or("runs are not known".into(), |listed| {
            let failed = listed.runs.iter().filter(|report| report.run.has_failed()).count();
            format!("{}, {failed} failed", words::count(listed.runs.len(), "run"))
        });
        let state = match (&routine.halt, routine.active) {
            (Some(halt), _) => halt.what.as_str(),
            (None, true) => "active",
            (None, false) => "paused",
        };
        let line = format!("{} ({}): {schedule}; {state}; {runs}", routine.name, routine.id);
        writeln!(out, "{}", words::line(&line, 600))?;
    }
    writeln!(out, "It listed {}.", words::count(routines.len(), "routine"))
}

pub(crate) fn json(out: &mut impl Write, routines: &Routines) -> Result<()> {
    super::json::print(out, &Vec::from_iter(routines.values().map(|known| &known.health)))
}

pub(crate) fn mermaid(out: &mut impl Write, routines: &Routines) -> Result<()> {
    writeln!(out, "flowchart LR")?;
    let escape = |c: char| match c.is_alphanumeric() || " -_.,:/()".contains(c) {
        true => c.to_string(),
        false => format!("#{};", u32::from(c)),
    };
    for (n, label) in labels(routines) {
        writeln!(out, "  n{n}[\"{}\"]", label.chars().map(escape).collect::<String>())?;
    }
    edges(routines).into_iter().try_for_each(|(from, to)| writeln!(out, "  n{from} --> n{to}"))
}

pub(crate) fn dot(out: &mut impl Write, routines: &Routines) -> Result<()> {
    writeln!(out, "digraph routines {{\n  rankdir=LR;")?;
    for (n, label) in labels(routines) {
        writeln!(out, "  n{n} [label=\"{}\"];", label.replace('\\', "\\\\").replace('"', "\\\""))?;
    }
    edges(routines).into_iter().try_for_each(|(from, to)| writeln!(out, "  n{from} -> n{to};"))?;
    writeln!(out, "}}")
}

/// Nodes are numbered, so that no id can be mistaken for the diagram's own syntax.
fn labels(routines: &Routines) -> impl Iterator<Item = (usize, String)> {
    let label = |health: &RoutineHealth| match health.status {
        Status::Healthy => words::line(&health.name, 200),
        status => format!("{} ({status})", words::line(&health.name, 200)),
    };
    routines.values().map(move |known| label(&known.health)).enumerate()
}

/// From each routine to those that depend on it.
fn edges(routines: &Routines) -> Vec<(usize, usize)> {
    let numbers: HashMap<_, _> = routines.keys().zip(0..).collect();
    let upstream = routines
        .values()
        .enumerate()
        .flat_map(|(n, known)| known.health.dependencies.iter().map(move |id| (id, n)));
    upstream.filter_map(|(id, n)| Some((*numbers.get(id)?, n))).collect()
}
