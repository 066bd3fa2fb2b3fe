//! The operator's page: every tenant, those in trouble first.

use std::cmp::Reverse;

use maud::html;
use probehost_core::words;

use super::{document, folded, mark, table, when};
use crate::platform::clock;
use crate::serve::served::CycleStatus;

pub(in crate::serve) fn tenants(tenants: &[(String, CycleStatus)]) -> String {
    let now = clock::now();
    let mut all = Vec::from_iter(tenants);
    all.sort_by_key(|(_, cycles)| {
        Reverse((cycles.stalled || cycles.trouble().is_some(), cycles.census.worst()))
    });
    let link = |name: &str| {
        format!(
            "?tenant={}",
            url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>()
        )
    };
    let title = words::count(all.len(), "tenant");
    let heads =
        html! { th { "Healthy" } th { "Last cycle" } th { "Undelivered" } th { "Trouble" } };
    let cells = |(name, cycles): &&(String, CycleStatus)| {
        html! {
            th scope="row" { a href=(link(name)) { (name) } }
            td { (mark(cycles.census.worst().unwrap_or_default())) }
            td data-label="Healthy" { (cycles.census.healthy()) " of " (cycles.census.watched()) }
            td data-label="Last cycle" { (when(cycles.last_cycle, now)) }
            td data-label="Undelivered" { (cycles.undelivered) }
            td.text {
                @if cycles.stalled && cycles.obstacle.is_none() { "Its cycles have stalled. " }
                (words::line(cycles.trouble().unwrap_or_default(), 300))
            }
        }
    };
    let body = html! {
        header { h1 { (title) } }
        (folded(&all, all.len(), 100, |some| table("Tenant", &heads, some, cells)))
    };
    document(&title, body)
}
