//! What the pages are made of.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use probehost_core::integrations::LayerStatus;
use probehost_core::subject::Status;
use probehost_core::time::Time;
use probehost_core::words;

pub(super) fn document(title: &str, body: Markup) -> String {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                noscript { meta http-equiv="refresh" content="60"; }
                script src="page.js" defer {}
                link rel="icon" href="data:,";
                title { (title) " · probehost" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { p #notice role="status" hidden {} main { (body) } }
        }
    }
    .into_string()
}

/// Each status has a shape and a word as well as a colour.
pub(super) fn symbol(status: Status) -> &'static str {
    match status {
        Status::Healthy => "✓",
        Status::Degraded => "▲",
        Status::Broken => "✕",
        Status::Unverifiable | Status::Unknown => "?",
        Status::Paused => "–",
    }
}

pub(super) fn mark(status: Status) -> Markup {
    labelled(status, status.as_str())
}

/// A word of its own, with the look of a status.
pub(super) fn labelled(status: Status, label: &str) -> Markup {
    html! { span.mark.(status) { span aria-hidden="true" { (symbol(status)) " " } (label) } }
}

/// A time as its distance from now, with the time itself on hover or after a tap.
pub(super) fn when(time: Option<Time>, now: Time) -> Markup {
    let distance = |time: Time| match time - now {
        -1..=1 => "just now".into(),
        ahead @ 0.. => format!("in {}", words::span(ahead)),
        behind => format!("{} ago", words::span(-behind)),
    };
    html! {
        @if let Some(time) = time { time datetime=(time) title=(time.readable()) tabindex="-1" { (distance(time)) } }
        @else { span.faint { "–" } }
    }
}

pub(super) fn exactly(time: Time) -> Markup {
    html! { time.exact datetime=(time) { (time.utc().format("%Y-%m-%d %H:%M:%S UTC")) } }
}

/// Nothing at all if it `is_empty`.
pub(super) fn section(title: &str, is_empty: bool, body: Markup) -> Markup {
    let id = title.split(' ').next().unwrap_or_default().to_lowercase();
    html! { @if !is_empty { section id=(id) { h2 { (title) } (body) } } }
}

/// A table whose first two columns are a name and a status. On a phone each row is a small card,
/// and a cell's `data-label` stands in for its column's head.
pub(super) fn table(first: &str, heads: Markup, rows: Markup) -> Markup {
    html! {
        div.scroll { table { thead { tr { th { (first) } th { "Status" } (heads) } } tbody { (rows) } } }
    }
}

/// The first `shown` of a list, the rest folded away, and beyond `most` only counted.
pub(super) fn folded<T>(
    all: &[T],
    shown: usize,
    most: usize,
    wrap: impl Fn(&[T]) -> Markup,
) -> Markup {
    let (first, rest) = all.split_at(all.len().min(shown));
    let beyond = all.len().saturating_sub(most);
    html! {
        (wrap(first))
        @if !rest.is_empty() {
            details {
                summary { (rest.len()) " more" }
                (wrap(&rest[..rest.len() - beyond]))
                @if beyond > 0 { p.faint { "The last " (beyond) " are not shown." } }
            }
        }
    }
}

/// The status whose look a layer's result borrows.
pub(super) fn like(result: LayerStatus) -> Status {
    match result {
        LayerStatus::Pass => Status::Healthy,
        LayerStatus::Warn => Status::Degraded,
        LayerStatus::Fail => Status::Broken,
        LayerStatus::Unknown => Status::Unknown,
        LayerStatus::Skipped => Status::Paused,
    }
}
