//! One tenant's page: problems first, then the evidence and the history.

use std::cmp::Reverse;

use maud::{Markup, html};
use probehost_core::alerts::Message;
use probehost_core::check::{Check, Checks};
use probehost_core::integrations::{IntegrationHealth, Layer, LayerStatus};
use probehost_core::routines::RoutineHealth;
use probehost_core::state::{State, Subject};
use probehost_core::subject::{Section, Status, SubjectId};
use probehost_core::system::Band;
use probehost_core::time::Time;
use probehost_core::{history, words};

use super::past::{DAYS, Listed, Month, Overview};
use super::{diagram, document, folded, mark, symbol, table, when};
use crate::app::Account;
use crate::platform::clock;
use crate::serve::served::CycleStatus;
const LAYERS: [&str; 5] = ["Key", "Accepted", "Allowed", "Finds", "Reads"];

struct Page<'a> {
    state: &'a State,
    past: Overview<'a>,
    now: Time,
}

struct Problem<'a> {
    subject: Subject<'a>,
    began: Option<Time>,
}

impl Problem<'_> {
    /// Subjects share a card only if all that it says is true of each. The worst sorts first.
    fn card(&self) -> impl Ord {
        let Subject { status, reason, remedy, .. } = self.subject;
        (Reverse(status), reason, remedy, self.began)
    }
}

pub(in crate::serve) fn status(account: &Account, state: &State, cycles: &CycleStatus) -> String {
    let (home, now) = (&account.home, clock::now());
    let past =
        Overview::of(state, &*account.store.archive(), state.meta.judged_at().unwrap_or(now));
    let page = Page { state, past, now };

    let problems = state.subjects().filter(|subject| subject.status > Status::Healthy);
    let mut problems: Vec<_> = problems.map(|subject| page.problem(subject)).collect();
    problems.sort_by(|a, b| a.card().cmp(&b.card()));
    let alike: Vec<_> = problems.chunk_by(|a, b| a.card() == b.card()).collect();
    let watched = state.census().watched();
    let stalled = (cycles.stalled && cycles.obstacle.is_none())
        .then_some("Cycles have stalled, so everything below may be out of date.");
    let troubles: Vec<_> = stalled.into_iter().chain(cycles.trouble()).collect();
    let (worst, title) = match (problems.first(), watched) {
        (Some(worst), _) => (
            worst.subject.status,
            format!(
                "{} of {watched} {} attention",
                problems.len(),
                if problems.len() == 1 { "needs" } else { "need" }
            ),
        ),
        _ if !troubles.is_empty() => (Status::Unknown, "The monitor needs attention".into()),
        (None, 0) => (Status::Paused, "Nothing is being watched yet".into()),
        _ if !state.watches_something() => {
            (Status::Paused, "Only the disk is being watched".into())
        }
        (None, _) => (Status::Healthy, "Everything is working".into()),
    };

    let queue = &state.alerts.outbox.queue;
    let body = html! {
        header.(worst) {
            h1 {
                @if worst != Status::Paused { span aria-hidden="true" { (symbol(worst)) " " } }
                (title)
            }
            p.faint {
                @if !home.name.is_empty() { (home.name) " · " }
                "Checked " (when(state.meta.last_run_at, page.now))
                " · next " (when(state.meta.next_run_at, page.now))
            }
        }
        @for trouble in troubles { p.card.degraded { (trouble) } }
        @if !state.watches_something() && cycles.trouble().is_none() {
            p { "Add a key or a routine to the root, and it will appear here." }
            p { code { "host init" } " shows how." }
        }
        (section("Problems", &alike, 6, |some| page.problems(some)))
        (section("Undelivered alerts", queue, 3, |some| undelivered(some, page.now)))
        @for section in Section::ALL { (page.subjects(section)) }
        (diagram::dependencies(&state.routines))
        (page.incidents())
    };
    document(&title, body)
}

/// Nothing at all for an empty list.
fn section<T>(title: &str, all: &[T], shown: usize, wrap: impl Fn(&[T]) -> Markup) -> Markup {
    html! { @if !all.is_empty() { section { h2 { (title) } (folded(all, all.len(), shown, wrap)) } } }
}

impl Page<'_> {
    fn problem<'a>(&self, subject: Subject<'a>) -> Problem<'a> {
        let began = self.past.subjects.get(&subject.id).and_then(|month| month.trouble_began);
        Problem { subject, began }
    }

    /// A card for each problem, shared by all the subjects that have it.
    fn problems(&self, some: &[&[Problem<'_>]]) -> Markup {
        html! { @for alike in some {
            @let Problem { subject: first, began } = &alike[0];
            @let names = Vec::from_iter(alike.iter().map(|each| each.subject.name));
            div.card.(first.status) {
                p {
                    strong { (words::list(&names, 5)) } " " (mark(first.status))
                    @if began.is_some() { span.faint { " · began " (when(*began, self.now)) } }
                }
                p { (first.reason.unwrap_or_default()) }
                @if let Some(remedy) = first.remedy { p.faint { (remedy) } }
            }
        } }
    }

    fn integrations(&self) -> Markup {
        let mut all: Vec<_> = self.state.integrations.values().collect();
        all.sort_by_key(|health| Reverse(health.status));
        let heads = html! { @for name in LAYERS { th.layer { (name) } } (history_heads()) };
        let cells = |health: &&IntegrationHealth| {
            html! {
                th scope="row" { (health.name) }
                td { (mark(health.status)) }
                @for (index, name) in LAYERS.iter().enumerate() {
                    (layer_cell(name, health.layers.get(index)))
                }
                (self.history(&SubjectId::integration(&health.id)))
            }
        };
        section("Integrations", &all, 15, |some| table("Name", &heads, some, cells))
    }

    fn routines(&self) -> Markup {
        let mut all: Vec<_> = self.state.routines.values().map(|known| &known.health).collect();
        all.sort_by_key(|health| Reverse(health.status));
        let heads = html! { th { "Last run" } th { "Next run" } (history_heads()) };
        let cells = |health: &&RoutineHealth| {
            let schedule = health.schedule_in_words.as_ref().unwrap_or(&health.cron);
            html! {
                th scope="row" { (health.name) div.faint.small { (schedule) } }
                td { (mark(health.status)) }
                td data-label="Last run" { (when(health.last_fired_at, self.now)) }
                td data-label="Next" { (when(health.next_due_at, self.now)) }
                (self.history(&SubjectId::routine(&health.short_id)))
            }
        };
        section("Routines", &all, 15, |some| table("Name", &heads, some, cells))
    }

    fn subjects(&self, section: Section) -> Markup {
        let title = match (section, self.state.system.score) {
            (Section::Integrations, _) => return self.integrations(),
            (Section::Routines, _) => return self.routines(),
            (Section::System, Some(score)) => format!("System · {score}/100, {}", Band::of(score)),
            _ => format!("{section:?}"),
        };
        self.checks(&title, &self.state.checks_in(section))
    }

    fn checks(&self, title: &str, checks: &Checks) -> Markup {
        let mut all: Vec<_> = checks.iter().collect();
        all.sort_by_key(|(_, check)| Reverse(check.status));
        let cells = |&(subject, check): &(&SubjectId, &Check)| {
            let note = check.reason.as_ref().filter(|_| check.status == Status::Healthy);
            html! {
                th scope="row" { (check.name) @if let Some(note) = note { div.faint.small { (note) } } }
                td { (mark(check.status)) }
                (self.history(subject))
            }
        };
        section(title, &all, 15, |some| table("Name", &history_heads(), some, cells))
    }

    /// A bar for each day, taller the worse that it was, and the uptime.
    fn history(&self, subject: &SubjectId) -> Markup {
        let Some(Month { days: bars, uptime, .. }) = self.past.subjects.get(subject) else {
            return html! {};
        };
        let bad_days = bars.iter().filter(|&&worst| worst >= Some(Status::Degraded)).count();

        html! {
            td.days {
                div.bars role="img" aria-label={ (words::count(bad_days, "day")) " with trouble" } {
                    @for worst in bars { i class=[worst] {} }
                }
            }
            td data-label="Uptime" { (uptime.map_or("–".into(), history::percent)) }
        }
    }

    fn incidents(&self) -> Markup {
        let heads = html! { th { "Began" } th { "Lasted" } th { "What was seen then" } };
        let cells = |incident: &Listed<'_>| {
            let Listed { name, status, from, until, unwatched, ref reason } = *incident;
            let lasted = until.map(|until| words::span(until - from - unwatched));
            html! {
                th scope="row" { (name) }
                td { (mark(status)) }
                td data-label="Began" { (when(Some(from), self.now)) }
                td data-label=[lasted.as_ref().map(|_| "Lasted")] {
                    (lasted.as_deref().unwrap_or("ongoing"))
                    @if unwatched > 0 {
                        div.faint.small { "and a gap of " (words::span(unwatched)) " with no checks" }
                    }
                }
                td.text { (reason.as_deref().unwrap_or_default()) }
            }
        };
        let Overview { incidents, incident_count, .. } = &self.past;
        let list = folded(incidents, *incident_count, 8, |some| table("Name", &heads, some, cells));
        html! { @if !incidents.is_empty() { section { h2 { "Incidents" } (list) } } }
    }
}

fn history_heads() -> Markup {
    html! { th { (DAYS) " days" } th { "Uptime" } }
}

fn layer_cell(name: &str, layer: Option<&Layer>) -> Markup {
    let result = layer.map(|layer| layer.status).unwrap_or_default();
    let detail = layer.and_then(|layer| layer.detail.as_deref()).unwrap_or("not tried");
    html! {
        td.layer.mark.(like(result)) data-label=(name) title={ (result.as_str()) ": " (detail) } {
            span role="img" aria-label=(result.as_str()) { (symbol(like(result))) }
        }
    }
}

fn undelivered(some: &[Message], now: Time) -> Markup {
    html! { @for message in some {
        div.card.degraded {
            p.message { (message.content.text.to_plain()) }
            p.faint {
                "Raised " (when(Some(message.raised_at), now)) ". "
                @for (_, hold) in message.holds() { (hold.why) ". " }
            }
        }
    } }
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
