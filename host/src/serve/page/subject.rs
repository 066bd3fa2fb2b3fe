//! One subject's page: what is so, the evidence, what it affects, and its past.

use maud::{Markup, html};
use probehost_core::history::{self, Spell};
use probehost_core::integrations::IntegrationHealth;
use probehost_core::routines::Known;
use probehost_core::state::{Details, Subject};
use probehost_core::subject::{Status, SubjectId};
use probehost_core::time::Time;
use probehost_core::words;

use super::parts::{document, exactly, folded, labelled, like, mark, section, symbol, table, when};
use super::past::Month;
use super::view::Page;
use super::{runs, tenant};
use crate::report::history::History;
use crate::serve::badge;
use crate::store::action_log;
use crate::store::keys::Keys;

pub(super) fn page(page: &Page<'_>, subject: &Subject<'_>, keys: &Keys) -> String {
    let (view, state, store) = (page.view, page.seen.state, &*page.seen.account.store);
    let history = History::of(store, state, subject.id.clone());
    let is_problem = subject.status > Status::Healthy;
    let affects = state.affected_by(subject);
    let body = html! {
        nav.faint { a href=(view.home().link()) { "← Everything" } }
        header.(subject.status) {
            div {
                h1 { (subject.name) }
                p {
                    (mark(subject.status))
                    @if is_problem { span.faint { " · began " (when(page.began(subject), view.now)) } }
                    @if let Some(quiet) = page.quiet(subject) { " " (quiet.tag()) }
                }
            }
            (view.buttons(Some(&subject.id), page.silence(&subject.id).is_some()))
        }
        (tenant::troubles(page))
        @if let Some(reason) = subject.reason {
            div.card.(subject.status) { p { (reason) } @if let Some(remedy) = subject.remedy { p.faint { (remedy) } } }
        }
        dl {
            @match subject.details {
                Details::Integration(health) => (integration_facts(health, view.now)),
                Details::Routine(known) => (routine_facts(page, known)),
                Details::Check => {},
            }
            @if subject.status != Status::Paused { (fact("Alerts", Some(state.alerts.reason_for(&subject.id).to_string()))) }
            (fact("Silenced for", page.silence(&subject.id).and_then(|silence| silence.reason.as_ref())))
            (fact("Id", Some(html! { code { (subject.id) } })))
            (fact("Badge", badge::address(&view.own_address, keys, subject.id.as_str()).map(|address| {
                html! { a href={ (address) ".svg" } { "An address that opens nothing else" } }
            })))
        }
        @match subject.details {
            Details::Integration(health) => (layers(health)),
            Details::Routine(known) => {
                (runs::all(&page.archive.runs(&known.health.short_id)))
                (related(page, "Depends on", known.health.dependencies.iter().map(String::as_str), 0))
            },
            Details::Check => {},
        }
        (related(page, if affects.is_guessed { "May affect" } else { "Affects" }, affects.routines.iter().map(|&(id, _)| id), affects.count))
        (past(page, &subject.id, &history))
        (changes(page, &subject.id))
    };
    document(&format!("{} {}", symbol(subject.status), subject.name), body)
}

fn fact(label: &str, value: Option<impl maud::Render>) -> Markup {
    html! { @if let Some(value) = value { dt { (label) } dd { (value) } } }
}

fn dated(label: &str, time: Option<Time>, now: Time) -> Markup {
    fact(label, time.map(|time| html! { (time.readable()) span.faint { (when(Some(time), now)) } }))
}

fn integration_facts(health: &IntegrationHealth, now: Time) -> Markup {
    let can = &health.available_capabilities;
    html! {
        (dated("Checked", health.last_checked, now))
        (dated("Key expires", health.expires_at, now))
        (fact("Left to use", health.balance.as_ref().map(ToString::to_string)))
        (fact("Seen to work", (!can.is_empty()).then(|| can.join(", "))))
        (fact("Probe", health.probe_version.as_ref().map(|version| format!("{} {version}", health.kind))))
    }
}

fn routine_facts(page: &Page<'_>, known: &Known) -> Markup {
    let (health, now) = (&known.health, page.view.now);
    let registered = known
        .is_registered()
        .then(|| page.seen.account.store.registered().ok()?.remove(&health.short_id));
    let definition = registered.flatten().unwrap_or_default();
    let deadline = health.deadline.as_ref().filter(|deadline| deadline.at > now);
    let label = if deadline.is_some_and(|deadline| deadline.is_for_end) {
        "Stuck from"
    } else {
        "Late from"
    };
    html! {
        (fact("About", Some(&definition.description).filter(|text| !text.is_empty())))
        (fact("Schedule", Some(health.schedule_in_words.as_ref().unwrap_or(&health.cron))))
        (dated("Last run", health.last_fired_at, now))
        (dated("Last success", health.execution_record.last_successful_run_at, now))
        (dated("Next due", health.next_due_at, now))
        (fact(label, deadline.map(|deadline| html! { (deadline.at.readable()) span.faint { (deadline.why) } })))
        (fact("Defined in", Some(&health.defined_in)))
        (fact("Alerts go to", definition.destinations.map(|names| if names.is_empty() { "nobody".into() } else { names.join(", ") })))
    }
}

fn layers(health: &IntegrationHealth) -> Markup {
    let rows = html! {
        @for layer in &health.layers {
            tr {
                th scope="row" { (layer.id) ". " (layer.name) }
                td { (labelled(like(layer.status), layer.status.as_str())) }
                td.text { (layer.detail.as_deref().unwrap_or_default()) }
            }
        }
    };
    section("Layers", health.layers.is_empty(), table("Layer", html! { th { "Evidence" } }, rows))
}

/// `count` may be more than are named.
fn related<'a>(
    page: &Page<'_>,
    title: &str,
    ids: impl Iterator<Item = &'a str>,
    count: usize,
) -> Markup {
    let all = Vec::from_iter(ids.filter_map(|id| Some(&page.seen.state.routines.get(id)?.health)));
    let list = folded(&all, 10, 500, |some| {
        let rows = html! {
            @for health in some {
                tr {
                    th scope="row" { a href=(page.view.link_to(&SubjectId::routine(&health.short_id))) { (health.name) } }
                    td { (mark(health.status)) }
                    td data-label="Next" { (when(health.next_due_at, page.view.now)) }
                }
            }
        };
        table("Routine", html! { th { "Next run" } }, rows)
    });
    section(
        title,
        all.is_empty(),
        html! { (list) @if count > all.len() { p.faint { "And " (count - all.len()) " further on." } } },
    )
}

fn past(page: &Page<'_>, subject: &SubjectId, history: &History) -> Markup {
    let [day, month] = [history.uptime_day, history.uptime_month]
        .map(|share| share.map_or("unknown".into(), history::percent));
    let list = |some: &[Spell]| {
        let rows = html! {
            @for Spell { status, from, until, reason } in some {
                tr {
                    th.plain scope="row" { (exactly(*from)) }
                    td { (mark(*status)) }
                    td { (until.map_or("until now".into(), |until| words::span(until - *from))) }
                    td.text { (reason.as_deref().unwrap_or_default()) }
                }
            }
        };
        table("From", html! { th { "Lasted" } th { "What was seen then" } }, rows)
    };
    let body = html! {
        div.wide { (Month::of(page).bars(subject)) }
        p.faint { "Uptime: " (day) " over 24 hours, " (month) " over 30 days." }
        (folded(&history.spells, 10, 1000, list))
    };
    section("History", history.spells.is_empty(), body)
}

fn changes(page: &Page<'_>, subject: &SubjectId) -> Markup {
    let mut all = action_log::read(&*page.seen.account.store).unwrap_or_default();
    all.retain(|entry| entry.subject.as_ref() == Some(subject));
    let list = |some: &[action_log::Entry]| {
        html! {
            @for entry in some { p.line { (entry.message) " " span.faint { "By " (entry.actor) ", at " (entry.at.readable()) "." } } }
        }
    };
    section("Changes", all.is_empty(), folded(&all, 5, 100, list))
}
