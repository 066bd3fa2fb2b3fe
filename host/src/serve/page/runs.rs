//! A routine's runs: how long each took, and what it printed.

use maud::{Markup, html};
use probehost_core::routines::{KeptRun, Run, RunOutcome};
use probehost_core::subject::Status;

use super::parts::{exactly, folded, labelled, section};
use crate::report::runs::duration;

const CHARTED: usize = 50;

/// `runs` is newest first.
pub(super) fn all(runs: &[KeptRun]) -> Markup {
    let last_failure = runs.iter().find(|kept| kept.run.has_failed()).map(|kept| kept.number);
    let list = |some: &[KeptRun]| html! { @for kept in some { (one(kept, Some(kept.number) == last_failure)) } };
    section("Runs", runs.is_empty(), html! { (chart(runs)) (folded(runs, 10, runs.len(), list)) })
}

fn chart(runs: &[KeptRun]) -> Markup {
    let timed = Vec::from_iter(
        runs.iter().take(CHARTED).rev().filter_map(|kept| Some((kept.run, kept.run.duration_ms?))),
    );
    let ([(oldest, _), .., (newest, _)], Some(longest)) =
        (&timed[..], timed.iter().map(|&(_, ms)| ms).max())
    else {
        return html! {};
    };
    let time = |run: &Run| run.time().unwrap_or_default().readable();
    html! {
        figure {
            figcaption.faint.small { "How long the last " (timed.len()) " took. The longest: " (duration(longest)) }
            div.chart role="img" aria-label="Durations, from the oldest to the newest" {
                @for (run, ms) in &timed {
                    i.(look(run)) style={ "height:" (100 * ms / longest.max(1)) "%" } title={ (time(run)) ": " (duration(*ms)) } {}
                }
            }
            div.axis.faint.small { span { (time(oldest)) } span { (time(newest)) } }
        }
    }
}

fn one(KeptRun { number, run, error, output }: &KeptRun, is_open: bool) -> Markup {
    let line = html! {
        @if let Some(time) = run.time() { (exactly(time)) }
        (labelled(look(run), run.outcome.map_or("running", RunOutcome::as_str)))
        @if let Some(ms) = run.duration_ms { span { (duration(ms)) } }
        @if let Some(error) = error { span.faint { (error) } }
    };
    html! {
        @match output {
            Some(output) => details.run id={ "run:" (number) } open[is_open] { summary { (line) span.more { "Output" } } pre { (output) } },
            None => div.run id={ "run:" (number) } { div { (line) } },
        }
    }
}

fn look(run: &Run) -> Status {
    match run.outcome {
        Some(RunOutcome::Ok) => Status::Healthy,
        Some(RunOutcome::Partial) => Status::Degraded,
        Some(RunOutcome::Failed) => Status::Broken,
        None => Status::Unknown,
    }
}
