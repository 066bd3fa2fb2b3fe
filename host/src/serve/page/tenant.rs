//! One tenant's page: problems first, then the evidence and the history.

use std::cmp::Reverse;
use std::collections::HashMap;

use maud::{Markup, html};

use super::{diagram, document, folded, mark, symbol, when};
use crate::history::{self, Spell, Timeline};
use crate::integrations::LayerStatus;
use crate::serve::directory::Pulse;
use crate::store::{State, Store, Subject};
use crate::subject::{Status, SubjectId};
use crate::tenant::Home;
use crate::time::{DAY, Time};
use crate::words;

const DAYS: i64 = 30;
const LAYERS: [&str; 5] = ["Key", "Accepted", "Allowed", "Finds", "Reads"];

struct Page<'a> {
    state: &'a State,
    timelines: HashMap<SubjectId, Timeline<'a>>,
    now: Time,
}

pub(in crate::serve) fn status(home: &Home, state: &State, pulse: &Pulse) -> String {
    let changes = Store::history(home, None);
    let by_subject = changes.chunk_by(|a, b| a.subject == b.subject);
    let mut spells: HashMap<_, _> =
        by_subject.map(|own| (own[0].subject.clone(), history::spells(own))).collect();
    let watching = spells.remove(&history::watching()).unwrap_or_default();
    let timelines = spells
        .into_iter()
        .map(|(id, spells)| (id, Timeline { spells, watching: &watching }))
        .collect();
    let page = Page { state, timelines, now: Time::now() };

    let mut problems: Vec<_> =
        state.subjects().filter(|subject| subject.status > Status::Healthy).collect();
    problems.sort_by_key(|subject| Reverse(subject.status));
    let watched = state.statuses().filter(|&status| status != Status::Paused).count();
    let stalled =
        pulse.stalled().then_some("Cycles have stalled, so everything below may be out of date.");
    let troubles: Vec<_> = stalled.into_iter().chain(pulse.trouble.as_deref()).collect();
    let (worst, title) = match (problems.first(), watched) {
        (Some(worst), _) => (
            worst.status,
            format!(
                "{} of {watched} {} attention",
                problems.len(),
                if problems.len() == 1 { "needs" } else { "need" }
            ),
        ),
        _ if !troubles.is_empty() => (Status::Unknown, "The monitor needs attention".into()),
        (None, 0) => (Status::Paused, "Nothing is being watched yet".into()),
        (None, _) => (Status::Healthy, "Everything is working".into()),
    };
    let body = html! {
        header.(worst) {
            h1 { span aria-hidden="true" { (symbol(worst)) " " } (title) }
            p.faint {
                @if !home.name.is_empty() { (home.name) " · " }
                "Checked " (when(state.meta.last_run_at, page.now)) " · next " (when(state.meta.next_run_at, page.now))
            }
        }
        @for trouble in troubles { p.card.degraded { (trouble) } }
        @if watched == 0 { p { "Add a key or a routine to the root, and it will appear here. " code { "host init" } " shows how." } }
        (section("Problems", &problems, 6, |some| page.problems(some)))
        (section("Undelivered alerts", &state.alerts.outbox.queue, 3, |some| html! { @for message in some {
            div.card.degraded {
                p.message { (message.text.to_plain()) }
                p.faint { "Raised " (when(Some(message.raised_at), page.now)) ". " @if let Some(hold) = &message.hold { (hold.why) "." } }
            }
        } }))
        (page.integrations())
        (page.routines())
        (diagram::dependencies(&state.routines))
        (page.incidents())
    };
    document(&title, body)
}

/// Nothing at all for an empty list.
fn section<T>(title: &str, all: &[T], shown: usize, wrap: impl Fn(&[T]) -> Markup) -> Markup {
    html! { @if !all.is_empty() { section { h2 { (title) } (folded(all, shown, wrap)) } } }
}

impl Page<'_> {
    fn problems(&self, some: &[Subject<'_>]) -> Markup {
        html! { @for subject in some {
            div.card.(subject.status) {
                p {
                    strong { (subject.name) } " " (mark(subject.status))
                    @if let Some(spell) = self.spells(&subject.id).last() { span.faint { " · began " (when(Some(spell.from), self.now)) } }
                }
                p { (subject.reason.unwrap_or_default()) }
                @if let Some(remedy) = subject.remedy { p.faint { (remedy) } }
            }
        } }
    }

    fn integrations(&self) -> Markup {
        let mut all: Vec<_> = self.state.integrations.values().collect();
        all.sort_by_key(|health| Reverse(health.status));
        section("Integrations", &all, 15, |some| {
            html! { div.scroll { table {
                thead { tr { th { "Name" } th { "Status" } @for name in LAYERS { th.layer { (name) } } th.wide { "30 days" } th { "Uptime" } } }
                tbody { @for health in some { tr {
                    th scope="row" { (health.name) }
                    td { (mark(health.status)) }
                    @for layer in (0..LAYERS.len()).map(|index| health.layers.get(index)) {
                        @let result = layer.map(|layer| layer.status).unwrap_or_default();
                        @let detail = layer.and_then(|layer| layer.detail.as_deref()).unwrap_or("not tried");
                        td.layer.mark.(like(result)) title={ (result.as_str()) ": " (detail) } {
                            span role="img" aria-label=(result.as_str()) { (symbol(like(result))) }
                        }
                    }
                    (self.history(&SubjectId::integration(&health.id)))
                } } }
            } } }
        })
    }

    fn routines(&self) -> Markup {
        let mut all: Vec<_> = self.state.routines.values().map(|known| &known.health).collect();
        all.sort_by_key(|health| Reverse(health.status));
        section("Routines", &all, 15, |some| {
            html! { div.scroll { table {
                thead { tr { th { "Name" } th { "Status" } th { "Last run" } th { "Next run" } th.wide { "30 days" } th { "Uptime" } } }
                tbody { @for health in some { tr {
                    th scope="row" { (health.name) div.faint.small { (health.schedule_in_words.as_ref().unwrap_or(&health.cron)) } }
                    td { (mark(health.status)) }
                    td { (when(health.last_fired_at, self.now)) }
                    td { (when(health.next_due_at, self.now)) }
                    (self.history(&SubjectId::routine(&health.short_id)))
                } } }
            } } }
        })
    }

    /// A bar for each day, taller the worse that it was, and the uptime.
    fn history(&self, subject: &SubjectId) -> Markup {
        let (timeline, until) =
            (self.timelines.get(subject), self.state.meta.last_run_at.unwrap_or(self.now));
        let bars = (0..DAYS)
            .map(|day| until + (day - DAYS) * DAY)
            .map(|from| timeline.and_then(|t| t.worst(from, from + DAY)));
        let bad_days = bars.clone().filter(|&worst| worst >= Some(Status::Degraded)).count();
        html! {
            td.wide { div.bars role="img" aria-label={ (words::count(bad_days, "day")) " with trouble" } {
                @for worst in bars { i class=[worst] {} }
            } }
            td { (timeline.and_then(|t| t.uptime(until + -DAYS * DAY, until)).map_or("–".into(), history::percent)) }
        }
    }

    fn incidents(&self) -> Markup {
        let of = |subject: Subject<'_>| {
            let bad =
                self.spells(&subject.id).iter().filter(|spell| spell.status >= Status::Degraded);
            bad.map(|spell| (subject.name.to_owned(), spell)).collect::<Vec<_>>()
        };
        let mut all: Vec<_> = self.state.subjects().flat_map(of).collect();
        all.sort_by_key(|(_, spell)| Reverse(spell.from));
        all.truncate(200);
        section("Incidents", &all, 8, |some| {
            html! { div.scroll { table {
                thead { tr { th { "Name" } th { "Status" } th { "Began" } th { "Lasted" } th.wide { "What happened" } } }
                tbody { @for (name, spell) in some { tr {
                    th scope="row" { (name) }
                    td { (mark(spell.status)) }
                    td { (when(Some(spell.from), self.now)) }
                    td { (spell.until.map_or("ongoing".into(), |until| words::span(until - spell.from))) }
                    td.text.wide { (spell.reason.as_deref().unwrap_or_default()) }
                } } }
            } } }
        })
    }

    fn spells(&self, subject: &SubjectId) -> &[Spell] {
        self.timelines.get(subject).map_or(&[], |timeline| &timeline.spells)
    }
}

/// The status whose look a layer's result borrows.
fn like(result: LayerStatus) -> Status {
    match result {
        LayerStatus::Pass => Status::Healthy,
        LayerStatus::Warn => Status::Degraded,
        LayerStatus::Fail => Status::Broken,
        LayerStatus::Unknown => Status::Unknown,
        LayerStatus::Skipped => Status::Paused,
    }
}
