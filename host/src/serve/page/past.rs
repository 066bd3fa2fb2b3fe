//! What the pages show of the history. Only that of the subjects that are shown is read.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use maud::{Markup, html};
use probehost_core::history::{self, Incident, Spell, Timeline};
use probehost_core::subject::{Status, SubjectId};
use probehost_core::time::{DAY, Time};
use probehost_core::words;

use super::parts::{folded, mark, section, table, when};
use super::view::Page;

const DAYS: i64 = 30;
/// A subject's own page has all of its own.
const LATEST_INCIDENTS: u32 = 30;

/// The last 30 days of a tenant.
pub(super) struct Month<'a> {
    page: &'a Page<'a>,
    watching: Vec<Spell>,
    since: Time,
}

impl<'a> Month<'a> {
    pub(super) fn of(page: &'a Page<'a>) -> Self {
        let since = page.seen.state.meta.judged_at().unwrap_or(page.view.now) - DAYS * DAY;
        let watching =
            history::spells(&page.archive.past(&history::watching(), Time::default()).changes);
        Self { page, watching, since }
    }

    pub(super) fn heads() -> Markup {
        html! { th { (DAYS) " days" } th { "Uptime" } }
    }

    pub(super) fn cells(&self, subject: &SubjectId) -> Markup {
        let timeline = self.outline(subject);
        let uptime = timeline.uptime(self.since, self.since + DAYS * DAY);
        html! {
            td.days { (self.bars_of(&timeline)) }
            td data-label="Uptime" { (uptime.map_or("–".into(), history::percent)) }
        }
    }

    pub(super) fn bars(&self, subject: &SubjectId) -> Markup {
        self.bars_of(&self.outline(subject))
    }

    pub(super) fn incidents(&self) -> Markup {
        let Page { archive, seen, view, .. } = self.page;
        let troubles = archive.troubles(self.since, LATEST_INCIDENTS);
        let earliest = troubles.last().map_or(self.since, |&(_, at)| at);
        let subjects = BTreeSet::from_iter(troubles.into_iter().map(|(subject, _)| subject));
        let listed = seen.state.subjects().filter(|subject| subjects.contains(&subject.id));
        let timelines =
            Vec::from_iter(listed.map(|subject| (self.timeline(&subject.id, earliest), subject)));
        let mut all = Vec::new();
        for (timeline, subject) in &timelines {
            all.extend(timeline.incidents().into_iter().map(|incident| (subject, incident)));
        }
        all.sort_by_key(|(_, incident)| Reverse(incident.from));
        all.truncate(LATEST_INCIDENTS as usize);
        let list = folded(&all, 8, all.len(), |some| {
            let rows = html! {
                @for (subject, Incident { status, reason, from, until, unwatched }) in some {
                    @let lasted = until.map(|until| words::span(until - *from - unwatched));
                    tr id={ "incident:" (subject.id) ":" (from.epoch()) } {
                        th scope="row" { a href=(view.link_to(&subject.id)) { (subject.name) } }
                        td { (mark(*status)) }
                        td data-label="Began" { (when(Some(*from), view.now)) }
                        td data-label=[lasted.as_ref().map(|_| "Lasted")] {
                            (lasted.as_deref().unwrap_or("ongoing"))
                            @if *unwatched > 0 {
                                div.faint.small { "and a gap of " (words::span(*unwatched)) " with no checks" }
                            }
                        }
                        td.text { (reason.unwrap_or_default()) }
                    }
                }
            };
            table(
                "Name",
                html! { th { "Began" } th { "Lasted" } th { "What was seen then" } },
                rows,
            )
        });
        section("Incidents", all.is_empty(), list)
    }

    fn outline(&self, subject: &SubjectId) -> Timeline<'_> {
        Timeline::new(self.page.archive.statuses(subject, self.since), &self.watching)
    }

    fn timeline(&self, subject: &SubjectId, since: Time) -> Timeline<'_> {
        Timeline::new(self.page.archive.past(subject, since), &self.watching)
    }

    /// A bar for each day, taller the worse that it was.
    fn bars_of(&self, timeline: &Timeline<'_>) -> Markup {
        let days = (0..DAYS).map(|day| self.since + day * DAY);
        let days = Vec::from_iter(days.map(|from| timeline.worst(from, from + DAY)));
        let bad_days = days.iter().filter(|&&worst| worst >= Some(Status::Degraded)).count();
        html! {
            div.bars role="img" aria-label={ (words::count(bad_days, "day")) " with trouble" } {
                @for worst in days { i class=[worst] {} }
            }
        }
    }
}
