//! Which subject a reply means, going by its words and by the thread that it is in. Pure.

use std::cmp::Reverse;

use super::command::Verb;
use super::report::name_of;
use crate::alerts::Text;
use crate::slack::Thread;
use crate::state::State;
use crate::subject::SubjectId;
use crate::words;

const MOST_CHOICES: usize = 5;

pub enum Meant {
    One(SubjectId),
    /// The name is ambiguous, or is only part of these subjects' names.
    Perhaps(Vec<SubjectId>),
    Nothing,
}

pub fn meant(verb: Verb, name: &str, thread: Option<&Thread>, state: &State) -> Meant {
    let here = thread.map(|thread| subjects_in(thread, verb, state)).unwrap_or_default();
    let mut fitting = match name {
        "" => here.clone(),
        name => state.called(name).into_iter().map(|each| each.id).collect(),
    };
    if fitting.len() > 1 && fitting.iter().any(|each| here.contains(each)) {
        fitting.retain(|each| here.contains(each));
    }
    if let [only] = &fitting[..] {
        return Meant::One(only.clone());
    }
    if fitting.is_empty() && !name.is_empty() {
        let folded = name.to_lowercase();
        let has_it = |text: &str| text.to_lowercase().contains(&folded);
        let partly = state.subjects().filter(|each| has_it(each.name) || has_it(each.id.local()));
        fitting.extend(partly.map(|each| each.id));
    }
    if fitting.is_empty() { Meant::Nothing } else { Meant::Perhaps(fitting) }
}

/// The few subjects whose names are most like one that fits nothing, the worse off first.
pub fn nearest(name: &str, state: &State) -> Vec<SubjectId> {
    let mut all: Vec<_> = state.subjects().collect();
    all.sort_by_cached_key(|each| {
        Reverse(((words::likeness(name, each.name) * 1e3) as u32, each.status))
    });
    all.into_iter().take(3).map(|each| each.id).collect()
}

/// Asks which is meant, with the reply that picks each.
pub fn offer(verb: Verb, choices: &[SubjectId], state: &State) -> Text {
    if choices.is_empty() {
        return Text::default().plain("Nothing is being watched yet.");
    }
    let mut text = Text::default().plain("Which one do you mean?");
    for each in choices.iter().take(MOST_CHOICES) {
        let id = if state.called(each.local()).len() == 1 { each.local() } else { each.as_str() };
        text =
            text.plain("\n• ").code(&verb.with(id)).plain(format!(" for {}", name_of(state, each)));
    }
    match choices.len().saturating_sub(MOST_CHOICES) {
        0 => text,
        more => text.plain(format!("\n…or one of {more} more.")),
    }
}

/// What a thread is about: its alert's causes, or the routines that were created in it.
fn subjects_in(thread: &Thread, verb: Verb, state: &State) -> Vec<SubjectId> {
    let alerted: Vec<_> = state.alerts.open_threads().filter(|(own, ..)| own.is(thread)).collect();
    let any_lead = alerted.iter().any(|(.., is_lead)| *is_lead);
    let alerted = alerted
        .into_iter()
        .filter(|(.., is_lead)| *is_lead || !any_lead)
        .map(|(_, subject, _)| subject.clone());
    let requests =
        state.intents.requests.iter().filter(|request| request.is_in(thread) && verb == Verb::Stop);
    let mut all: Vec<_> = alerted
        .chain(
            requests.filter_map(|request| Some(SubjectId::routine(&request.created.as_ref()?.id))),
        )
        .collect();
    all.dedup();
    all
}
