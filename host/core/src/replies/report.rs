//! The answers that only tell how things stand. Pure.

use std::cmp::Reverse;

use crate::alerts::Text;
use crate::state::{State, Subject};
use crate::subject::{Status, SubjectId};
use crate::words;

const MOST_LISTED: usize = 12;

pub fn overview(state: &State) -> Text {
    let Some(checked) = state.meta.last_run_at else {
        return Text::default().plain("Nothing has been checked yet.");
    };
    let mut problems: Vec<_> =
        state.subjects().filter(|each| each.status > Status::Healthy).collect();
    problems.sort_by_key(|each| Reverse(each.status));
    let census = state.census();
    let icon = if problems.is_empty() && state.meta.failures.is_empty() { "✅" } else { "⚠️" };
    let (working, watched) = (census.healthy(), census.watched());
    let mut text = Text::default()
        .plain(format!("{icon} {working} of {watched} working, as of {}.", checked.readable()));
    for problem in problems.iter().take(MOST_LISTED) {
        text = text.plain("\n• ").then(standing(problem, 160));
    }
    if problems.len() > MOST_LISTED {
        text = text.plain(format!("\n…and {} more.", problems.len() - MOST_LISTED));
    }
    state
        .meta
        .failures
        .iter()
        .take(2)
        .fold(text, |text, failure| text.plain(format!("\n{}", words::line(failure, 300))))
}

/// How one subject stands, and what to do about it.
pub fn advice(state: &State, subject: &SubjectId) -> Text {
    let Some(subject) = &state.subject(subject) else {
        return Text::default().plain("It is no longer being watched.");
    };
    let remedy =
        subject.remedy.map(|remedy| format!("\nWhat to do: {}", words::line(remedy, 1000)));
    standing(subject, 1000).plain(remedy.unwrap_or_default())
}

pub fn name_of(state: &State, subject: &SubjectId) -> String {
    words::line(state.subject(subject).map_or(subject.local(), |each| each.name), 80)
}

fn standing(subject: &Subject<'_>, limit: usize) -> Text {
    let reason = words::line(subject.reason.unwrap_or_default(), limit);
    Text::default()
        .strong(&words::line(subject.name, 80))
        .plain(format!(" {}. {reason}", subject.status.in_words()).trim_end())
}
