//! What is wrong now: a card for each problem, shared by all the subjects that have it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};
use probehost_core::history::Timeline;
use probehost_core::state::Subject;
use probehost_core::subject::SubjectId;
use probehost_core::time::Time;

use super::parts::{folded, mark, section, when};
use super::quiet::Quiet;
use super::view::Page;

const MOST_NAMED: usize = 5;

struct Problem<'a> {
    subject: &'a Subject<'a>,
    began: Option<Time>,
    quiet: Option<Quiet>,
}

impl Problem<'_> {
    /// Subjects share a card only if all that it says is true of each. The worst sorts first.
    fn card(&self) -> impl Ord {
        let Subject { status, reason, remedy, .. } = self.subject;
        (Reverse(status), self.quiet, reason, remedy, self.began)
    }
}

impl Page<'_> {
    pub(super) fn problems(&self, subjects: &[&Subject<'_>]) -> Markup {
        let problem =
            |&subject| Problem { subject, began: self.began(subject), quiet: self.quiet(subject) };
        let mut all = Vec::from_iter(subjects.iter().map(problem));
        all.sort_by(|a, b| a.card().cmp(&b.card()));
        let alike = Vec::from_iter(all.chunk_by(|a, b| a.card() == b.card()));
        let cards =
            folded(&alike, 5, 100, |some| html! { @for alike in some { (self.card(alike)) } });
        section("Problems", all.is_empty(), cards)
    }

    pub(super) fn began(&self, subject: &Subject<'_>) -> Option<Time> {
        Timeline::new(self.archive.statuses(&subject.id, self.view.now), &[]).trouble_began()
    }

    fn card(&self, alike: &[Problem<'_>]) -> Markup {
        let Problem { subject: first, began, quiet } = &alike[0];
        let names = alike.iter().map(|each| (each.subject.id.clone(), each.subject.name));
        html! {
            div.card.(first.status) id={ "problem:" (first.id) } {
                p {
                    strong { (self.links(names, alike.len())) } " " (mark(first.status))
                    @if began.is_some() { span.faint { " · began " (when(*began, self.view.now)) } }
                    @if let Some(quiet) = quiet { " " (quiet.tag()) }
                }
                p { (first.reason.unwrap_or_default()) }
                (self.affects(alike.iter().map(|each| each.subject)))
                @if let Some(remedy) = first.remedy { p.faint { (remedy) } }
                @if alike.len() == 1 { (self.view.buttons(Some(&first.id), self.silence(&first.id).is_some())) }
            }
        }
    }

    fn affects<'a>(&self, subjects: impl Iterator<Item = &'a Subject<'a>>) -> Markup {
        let (mut routines, mut count, mut is_guessed) = (BTreeMap::new(), 0, false);
        for affects in subjects.map(|subject| self.seen.state.affected_by(subject)) {
            (count, is_guessed) = (count.max(affects.count), is_guessed || affects.is_guessed);
            routines.extend(affects.routines);
        }
        let names = routines.iter().map(|(id, name)| (SubjectId::routine(id), *name));
        html! {
            @if !routines.is_empty() {
                p { (if is_guessed { "May affect " } else { "Affects " }) (self.links(names, count.max(routines.len()))) "." }
            }
        }
    }

    /// The first few of `count` subjects.
    fn links<'a>(
        &self,
        subjects: impl Iterator<Item = (SubjectId, &'a str)>,
        count: usize,
    ) -> Markup {
        html! {
            @for (position, (subject, name)) in subjects.take(MOST_NAMED).enumerate() {
                @if position > 0 { (if position + 1 == count { " and " } else { ", " }) }
                a href=(self.view.link_to(&subject)) { (name) }
            }
            @if count > MOST_NAMED { " and " (count - MOST_NAMED) " more" }
        }
    }
}
