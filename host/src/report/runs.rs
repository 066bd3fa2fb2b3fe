//! A routine's runs, for people and for programs.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use probehost_core::routines::{KeptRun, Run, RunOutcome};
use probehost_core::state::State;
use probehost_core::words;
use serde::Serialize;
use utoipa::ToSchema;

use super::{BAD, BOLD, DIM, DOUBTFUL, GOOD, padded, paint, safe};
use crate::store::Store;

/// A run as programs get it.
#[derive(Serialize, ToSchema)]
#[schema(as = Run)]
pub(crate) struct RunView<'a> {
    #[serde(flatten)]
    run: Run,
    error: Option<&'a str>,
    output: Option<&'a str>,
}

impl<'a> From<&'a KeptRun> for RunView<'a> {
    fn from(kept: &'a KeptRun) -> Self {
        Self { run: kept.run, error: kept.error.as_deref(), output: kept.output.as_deref() }
    }
}

/// A routine's, newest first, with any that `state` has not saved.
pub(crate) fn of(store: &dyn Store, state: &State, routine: &str) -> Vec<KeptRun> {
    let unsaved =
        state.unsaved.runs.iter().filter(|(id, _)| id == routine).map(|(_, kept)| kept.clone());
    let all = store.archive().runs(routine).into_iter().chain(unsaved);
    let by_number: BTreeMap<_, _> = all.map(|kept| (kept.number, kept)).collect();
    by_number.into_values().rev().collect()
}

/// A line for each, and with `outputs` what each printed.
pub(crate) fn list(out: &mut impl Write, runs: &[KeptRun], outputs: bool) -> Result<()> {
    for KeptRun { run, error, output, .. } in runs {
        let style = match run.outcome {
            Some(RunOutcome::Ok) => GOOD,
            Some(RunOutcome::Failed) => BAD,
            Some(RunOutcome::Partial) | None => DOUBTFUL,
        };
        let outcome = padded(run.outcome.map_or("running", RunOutcome::as_str), 7);
        let time = run.time().map(|time| time.to_string()).unwrap_or_default();
        let took = run.duration_ms.map(duration).unwrap_or_default();
        let code =
            run.exit_code.filter(|&code| code != 0).map(|code| format!("exit status {code}"));
        let note = safe(error.as_ref().or(code.as_ref()).map_or("", String::as_str));
        let line = format!("  {time}  {}  {took:>11}  {note}", paint(style, outcome));
        writeln!(out, "{}", line.trim_end())?;
        if let Some(output) = output.as_ref().filter(|_| outputs) {
            quote(out, output)?;
        }
    }
    Ok(())
}

/// The latest few, and the end of what the last failed one printed.
pub(crate) fn recent(out: &mut impl Write, runs: &[KeptRun]) -> Result<()> {
    if runs.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{}", paint(BOLD, "Recent runs"))?;
    list(out, &runs[..runs.len().min(5)], false)?;
    if let Some(KeptRun { run, output: Some(output), .. }) =
        runs.iter().find(|kept| kept.run.has_failed())
    {
        let when = run.time().map(|time| format!(", at {time}")).unwrap_or_default();
        writeln!(out, "\n{}", paint(BOLD, format!("Output of the last failed run{when}")))?;
        quote(out, &words::last_lines(output, 20, usize::MAX))?;
    }
    Ok(())
}

fn quote(out: &mut impl Write, output: &str) -> Result<()> {
    output.lines().try_for_each(|line| {
        let indent = " ".repeat(line.len() - line.trim_start().len());
        writeln!(out, "    {} {indent}{}", paint(DIM, "|"), safe(line))
    })
}

pub(crate) fn duration(ms: u64) -> String {
    match ms {
        ..120_000 => format!("{:.1} s", ms as f64 / 1e3),
        _ => words::span((ms / 1000).cast_signed()),
    }
}
