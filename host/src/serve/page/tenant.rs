//! One tenant's page: problems first, then the evidence and the history.

use std::cmp::Reverse;

use maud::{Markup, html};
use probehost_core::alerts::Message;
use probehost_core::integrations::Layer;
use probehost_core::program::HOST;
use probehost_core::routines::{Known, RunOutcome};
use probehost_core::state::{Details, Subject};
use probehost_core::subject::{Section, Status};
use probehost_core::system::Band;
use probehost_core::time::Time;

use super::diagram;
use super::parts::{document, folded, like, mark, section, symbol, table, when};
use super::past::Month;
use super::view::Page;

const LAYERS: [&str; 5] = ["Key", "Accepted", "Allowed", "Finds", "Reads"];
/// Of each section, until that is opened.
const FIRST_ROWS: usize = 15;

pub(super) fn page(page: &Page<'_>) -> String {
    let (view, state, month) = (page.view, page.seen.state, Month::of(page));
    let matches = view.matcher();
    let is_wanted = |each: &Subject<'_>| {
        matches(each.status, &[each.name, each.id.as_str(), each.reason.unwrap_or_default()])
    };
    let mut subjects = Vec::from_iter(state.subjects().filter(is_wanted));
    subjects.sort_by_cached_key(|each| (Reverse(each.status), each.name.to_lowercase()));
    let problems = Vec::from_iter(subjects.iter().filter(|each| each.status > Status::Healthy));
    let (worst, title) = headline(page);
    let (name, queue) = (&page.seen.account.home.name, &state.alerts.outbox.queue);

    let body = html! {
        @if view.tenant.is_some() { nav.faint { a href="./" { "← All tenants" } } }
        header.(worst) {
            div {
                h1 { @if worst != Status::Paused { span aria-hidden="true" { (symbol(worst)) " " } } (title) }
                p.faint {
                    @if !name.is_empty() { (name) " · " }
                    "Checked " (when(state.meta.last_run_at, view.now))
                    " · next " (when(state.meta.next_run_at, view.now))
                }
            }
            (view.buttons(None, false))
        }
        (troubles(page))
        @if state.watches_something() || view.is_narrowed() {
            (view.search_form())
        } @else if page.seen.cycles.trouble().is_none() {
            p { "Add a key or a routine to the root, and it will appear here. " code { (HOST) " init" } " shows how." }
        }
        @if view.is_narrowed() {
            p.faint #narrowed {
                @if subjects.is_empty() { "Nothing matches. " }
                a href=(view.home().link()) { "Show everything" }
            }
        } @else {
            (page.problems(&problems))
            (section("Undelivered alerts", queue.is_empty(), folded(queue, 3, 100, |some| undelivered(some, view.now))))
            (page.silences_and_maintenance())
        }
        @for each in Section::ALL { (listing(page, &month, each, &subjects)) }
        @if !view.is_narrowed() {
            (diagram::dependencies(&state.routines))
            (month.incidents())
        }
    };
    document(&title, body)
}

fn headline(page: &Page<'_>) -> (Status, String) {
    let (state, cycles) = (page.seen.state, page.seen.cycles);
    let census = state.census();
    let (watched, problems) = (census.watched(), census.watched() - census.healthy());
    let need = if problems == 1 { "needs" } else { "need" };
    match census.worst() {
        Some(worst) if problems > 0 => (worst, format!("{problems} of {watched} {need} attention")),
        _ if cycles.stalled || cycles.trouble().is_some() => {
            (Status::Unknown, "The monitor needs attention".into())
        }
        _ if watched == 0 => (Status::Paused, "Nothing is being watched yet".into()),
        _ if !state.watches_something() => {
            (Status::Paused, "Only the disk is being watched".into())
        }
        _ => (Status::Healthy, "Everything is working".into()),
    }
}

/// The monitor's own.
pub(super) fn troubles(page: &Page<'_>) -> Markup {
    let cycles = page.seen.cycles;
    html! {
        @if cycles.stalled && cycles.obstacle.is_none() {
            p.card.degraded { "Cycles have stalled, so everything below may be out of date." }
        }
        @if let Some(trouble) = cycles.trouble() { p.card.degraded { (trouble) } }
    }
}

fn listing(page: &Page<'_>, month: &Month<'_>, which: Section, subjects: &[Subject<'_>]) -> Markup {
    let (view, name) = (page.view, format!("{which:?}"));
    let all = Vec::from_iter(subjects.iter().filter(|each| each.id.is_in(which)));
    let (shown, others) = match &view.section {
        Some(only) if only.eq_ignore_ascii_case(&name) => view.paged(&all),
        Some(_) => return html! {},
        None if all.len() > FIRST_ROWS => {
            let link = view.link_to_section(&name.to_lowercase());
            (&all[..FIRST_ROWS], html! { nav.pages { a href=(link) { "All " (all.len()) " →" } } })
        }
        None => (&all[..], html! {}),
    };
    let heads = html! {
        @match which {
            Section::Integrations => @for name in LAYERS { th.layer { (name) } },
            Section::Routines => { th { "Last run" } th { "Next run" } },
            _ => {},
        }
        (Month::heads())
    };
    let rows = html! { @for subject in shown { (row(page, month, subject)) } };
    let title = match (which, page.seen.state.system.score) {
        (Section::System, Some(score)) => format!("System · {score}/100, {}", Band::of(score)),
        _ => name,
    };
    section(&title, all.is_empty(), html! { (table("Name", heads, rows)) (others) })
}

fn row(page: &Page<'_>, month: &Month<'_>, subject: &Subject<'_>) -> Markup {
    let now = page.view.now;
    let note = match subject.details {
        Details::Routine(known) => {
            Some(known.health.schedule_in_words.as_deref().unwrap_or(&known.health.cron))
        }
        Details::Check => subject.reason.filter(|_| subject.status == Status::Healthy),
        Details::Integration(_) => None,
    };
    html! {
        tr id=(subject.id) {
            th scope="row" {
                a href=(page.view.link_to(&subject.id)) { (subject.name) }
                @if let Some(note) = note { div.faint.small { (note) } }
                @if let Some(quiet) = page.quiet(subject) { div { (quiet.tag()) } }
            }
            td { (mark(subject.status)) }
            @match subject.details {
                Details::Integration(health) => @for (index, name) in LAYERS.iter().enumerate() {
                    (layer_cell(name, health.layers.get(index)))
                },
                Details::Routine(known) => {
                    td data-label="Last run" { (when(last_run(known), now)) }
                    td data-label="Next" { (when(known.health.next_due_at, now)) }
                },
                Details::Check => {},
            }
            (month.cells(&subject.id))
        }
    }
}

/// Where no fire was seen, a success that nothing has followed stands in.
fn last_run(Known { health, .. }: &Known) -> Option<Time> {
    let record = &health.execution_record;
    let is_last = record.last_run_status == Some(RunOutcome::Ok);
    health.last_fired_at.or(record.last_successful_run_at.filter(|_| is_last))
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

pub(super) fn undelivered(some: &[Message], now: Time) -> Markup {
    html! {
        @for message in some {
            div.card.degraded {
                p.message { (message.content.text.to_plain()) }
                p.faint {
                    "Raised " (when(Some(message.raised_at), now)) ". "
                    @for (_, hold) in message.holds() { (hold.why) ". " }
                }
            }
        }
    }
}
