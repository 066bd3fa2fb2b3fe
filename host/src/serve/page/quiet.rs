//! Silences and maintenance, each with its end.

use maud::{Markup, html};
use probehost_core::alerts::Silence;
use probehost_core::state::Subject;
use probehost_core::subject::SubjectId;
use probehost_core::time::Time;
use probehost_core::words;

use super::parts::{folded, section, when};
use super::view::Page;

/// Why a subject raises no alerts, and until when.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Quiet {
    until: Time,
    why: &'static str,
}

impl Quiet {
    pub(super) fn tag(self) -> Markup {
        html! { span.tag { (self.why) " until " time datetime=(self.until) { (self.until.readable()) } } }
    }
}

impl Page<'_> {
    pub(super) fn silence(&self, subject: &SubjectId) -> Option<&Silence> {
        self.seen.state.alerts.silence_of(subject, self.view.now)
    }

    pub(super) fn quiet(&self, subject: &Subject<'_>) -> Option<Quiet> {
        let windows = self
            .windows
            .iter()
            .filter_map(|window| window.shields(&subject.id, subject.name, self.view.now));
        let silenced = self
            .silence(&subject.id)
            .map(|silence| Quiet { until: silence.until, why: "Silenced" });
        windows.map(|until| Quiet { until, why: "Maintenance" }).chain(silenced).max()
    }

    pub(super) fn silences_and_maintenance(&self) -> Markup {
        let now = self.view.now;
        let silences = Vec::from_iter(self.seen.state.alerts.silences_at(now));
        let list = |some: &[(&SubjectId, &Silence)]| {
            html! {
                @for (subject, Silence { name, until, reason }) in some {
                    p.line {
                        a href=(self.view.link_to(subject)) { strong { (name) } } " "
                        (Quiet { until: *until, why: "Silenced" }.tag())
                        @if let Some(reason) = reason { " " span.faint { (reason) } }
                    }
                }
            }
        };
        let body = html! {
            (folded(&silences, 5, 200, list))
            @for window in self.windows {
                p.line {
                    strong { "Maintenance of " (words::line(&window.subjects.to_string(), 200)) } " "
                    @if let Some(until) = window.open_until(now) { (Quiet { until, why: "Open" }.tag()) " " }
                    span.faint {
                        (window.starts) ", for " (words::span(window.lasts)) "; next "
                        (when(window.starts.next_after(now), now))
                    }
                }
            }
        };
        section("Silences and maintenance", silences.is_empty() && self.windows.is_empty(), body)
    }
}
