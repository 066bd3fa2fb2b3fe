//! The operator's page: every tenant, those in trouble first.

use std::cmp::Reverse;

use maud::{Markup, html};
use probehost_core::program::HOST;
use probehost_core::state::State;
use probehost_core::subject::{Kind, Status};
use probehost_core::time::Time;
use probehost_core::words;

use super::parts::{document, folded, mark, section, symbol, table, when};
use super::tenant::undelivered;
use super::view::View;
use crate::serve::served::CycleStatus;

/// `own` is the operator's state. `hosts` has each one's name, and how many tenants it has.
pub(super) fn page(
    view: &View,
    tenants: &[(String, CycleStatus)],
    own: &State,
    hosts: &[(String, usize)],
    away: Option<String>,
) -> String {
    let matches = view.matcher();
    let is_wanted = |(name, cycles): &&(String, CycleStatus)| {
        let problems = cycles.summary.problems.iter().flat_map(|(_, name, reason)| [name, reason]);
        let texts = [name]
            .into_iter()
            .chain(&cycles.host)
            .chain(problems)
            .map(String::as_str)
            .chain(cycles.trouble());
        matches(status(cycles), &Vec::from_iter(texts))
    };
    let mut all = Vec::from_iter(tenants.iter().filter(is_wanted));
    all.sort_by_key(|(_, cycles)| Reverse((cycles.stalled, status(cycles), problems(cycles))));
    let (shown, other_pages) = view.paged(&all);
    let rows = html! { @for (name, cycles) in shown { (row(name, cycles, view.now)) } };

    let title = words::count(tenants.len(), "tenant");
    let in_trouble = tenants.iter().filter(|(_, cycles)| status(cycles) > Status::Healthy).count();
    let all_problems: usize = tenants.iter().map(|(_, cycles)| problems(cycles)).sum();
    let outages =
        own.subjects().filter(|each| each.id.is(Kind::Vendor) && each.status > Status::Healthy);
    let queue = &own.alerts.outbox.queue;
    let body = html! {
            header { div {
                h1 { (title) }
                p.faint {
                    @if tenants.is_empty() { code { (HOST) " init --tenant NAME" } " makes one." }
                    @else if in_trouble == 0 { "None needs attention." }
                    @else { (words::count(all_problems, "problem")) ", among " (in_trouble) " of them." }
                }
            } }
            @if let Some(away) = away { p.card.broken { (away) } }
            @if !hosts.is_empty() {
                p #hosts {
                    (words::count(hosts.len(), "host")) ": "
                    @for (name, load) in hosts { span.tag { (name) " has " (load) } " " }
                }
            }
    @for vendor in outages {
                div.card.broken id=(vendor.id) {
                    p { strong { (vendor.name) " is failing for many tenants." } }
                    p { (vendor.reason.unwrap_or_default()) }
                }
            }
            (section("Your undelivered alerts", queue.is_empty(), folded(queue, 3, 100, |some| undelivered(some, view.now))))
            @if !tenants.is_empty() { (view.search_form()) }
            @if !shown.is_empty() {
                (table("Tenant", html! { th { "Problems" } th { "Last cycle" } th { "What is wrong" } }, rows))
            } @else if !tenants.is_empty() {
                p.faint { "Nothing matches." }
            }
            (other_pages)
        };
    document(&title, body)
}

fn status(cycles: &CycleStatus) -> Status {
    let worst = cycles.summary.census.worst();
    match (cycles.stalled, cycles.trouble()) {
        (true, _) => Status::Broken,
        (_, Some(_)) => worst.unwrap_or_default().max(Status::Degraded),
        _ => worst.unwrap_or(Status::Paused),
    }
}

/// The monitor's own trouble is one.
fn problems(cycles: &CycleStatus) -> usize {
    let census = cycles.summary.census;
    census.watched() - census.healthy() + usize::from(cycles.stalled || cycles.trouble().is_some())
}

fn row(name: &str, cycles: &CycleStatus, now: Time) -> Markup {
    let summary = &cycles.summary;
    let unnamed = summary.census.watched() - summary.census.healthy() - summary.problems.len();
    html! {
        tr id={ "tenant:" (name) } {
            th scope="row" {
                a href=(View::link_to_tenant(name)) { (name) }
                div.faint.small { (summary.census.watched()) " watched" @if let Some(host) = &cycles.host { ", by " (host) } }
            }
            td {
                @if summary.census.worst().is_none() && problems(cycles) == 0 { span.faint { "empty" } }
                @else { (mark(status(cycles))) }
            }
            td data-label="Problems" { (problems(cycles)) }
            td data-label="Last cycle" { (when(summary.last_cycle, now)) }
            td.text {
                @if cycles.stalled && cycles.obstacle.is_none() { p { "Its cycles have stalled." } }
                @if let Some(trouble) = cycles.trouble() { p { (words::line(trouble, 300)) } }
                @for (status, name, reason) in &summary.problems {
                    p { span.mark.(status) title=(status) { (symbol(*status)) } " " strong { (name) } ": " (reason) }
                }
                @if unnamed > 0 { p.faint { "And " (unnamed) " more." } }
                @if summary.undelivered > 0 { p.faint { (words::count(summary.undelivered, "alert")) " undelivered." } }
            }
        }
    }
}
