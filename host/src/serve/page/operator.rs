//! The operator's page: every tenant, those in trouble first.

use std::cmp::Reverse;

use maud::html;

use super::{document, folded, mark, table, when};
use crate::serve::resident::Pulse;
use crate::time::Time;
use crate::words;

pub(in crate::serve) fn tenants(tenants: &[(String, Pulse)]) -> String {
    let now = Time::now();
    let mut all = Vec::from_iter(tenants);
    all.sort_by_key(|(_, pulse)| {
        Reverse((pulse.stalled || pulse.trouble().is_some(), pulse.census.worst()))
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
    let cells = |(name, pulse): &&(String, Pulse)| {
        html! {
            th scope="row" { a href=(link(name)) { (name) } }
            td { (mark(pulse.census.worst().unwrap_or_default())) }
            td data-label="Healthy" { (pulse.census.healthy()) " of " (pulse.census.watched()) }
            td data-label="Last cycle" { (when(pulse.last_cycle, now)) }
            td data-label="Undelivered" { (pulse.undelivered) }
            td.text {
                @if pulse.stalled && pulse.obstacle.is_none() { "Its cycles have stalled. " }
                (words::line(pulse.trouble().unwrap_or_default(), 300))
            }
        }
    };
    let body = html! {
        header { h1 { (title) } }
        (folded(&all, 100, |some| table("Tenant", &heads, some, cells)))
    };
    document(&title, body)
}
