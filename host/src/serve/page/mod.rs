//! The status pages. They are whole as they are sent: no script, and nothing to fetch.

mod diagram;
mod operator;
mod past;
mod tenant;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use probehost_core::subject::Status;
use probehost_core::time::Time;
use probehost_core::words;

pub(super) use self::operator::tenants;
pub(super) use self::tenant::status;

fn document(title: &str, body: Markup) -> String {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                meta http-equiv="refresh" content="60";
                link rel="icon" href="data:,";
                title { (title) " · probehost" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { main { (body) } }
        }
    }
    .into_string()
}

/// Each status has a shape and a word as well as a colour.
fn symbol(status: Status) -> &'static str {
    match status {
        Status::Healthy => "✓",
        Status::Degraded => "▲",
        Status::Broken => "✕",
        Status::Unverifiable | Status::Unknown => "?",
        Status::Paused => "–",
    }
}

fn mark(status: Status) -> Markup {
    html! { span.mark.(status) { span aria-hidden="true" { (symbol(status)) " " } (status) } }
}

/// A time as its distance from now, with the time itself on hover.
fn when(time: Option<Time>, now: Time) -> Markup {
    let distance = |time: Time| match time - now {
        -1..=1 => "just now".into(),
        ahead @ 0.. => format!("in {}", words::span(ahead)),
        behind => format!("{} ago", words::span(-behind)),
    };
    html! {
        @if let Some(time) = time { time datetime=(time) title=(time.readable()) { (distance(time)) } }
        @else { span.faint { "–" } }
    }
}

/// A table whose first two columns are a name and a status. On a phone each row is a small card,
/// and a cell's `data-label` stands in for its column's head.
fn table<T>(first: &str, heads: &Markup, rows: &[T], cells: impl Fn(&T) -> Markup) -> Markup {
    html! { div.scroll { table {
        thead { tr { th { (first) } th { "Status" } (heads) } }
        tbody { @for row in rows { tr { (cells(row)) } } }
    } } }
}

/// The first `shown` of a list, the rest folded away, and beyond 1,000 only counted.
/// `all` may be only the first of `count`.
fn folded<T>(all: &[T], count: usize, shown: usize, wrap: impl Fn(&[T]) -> Markup) -> Markup {
    let (first, rest) = all.split_at(all.len().min(shown));
    let rest = &rest[..rest.len().min(1000)];
    let beyond = count - first.len() - rest.len();
    html! {
        (wrap(first))
        @if !rest.is_empty() {
            details {
                summary { (rest.len() + beyond) " more" }
                (wrap(rest))
                @if beyond > 0 { p.faint { "The last " (beyond) " are only in the API." } }
            }
        }
    }
}
