//! One subject's history, for people and for programs.

use std::io::{Result, Write};

use probehost_core::history::{Spell, Timeline};
use probehost_core::state::State;
use probehost_core::subject::SubjectId;
use probehost_core::time::{DAY, Time};
use probehost_core::{history, words};
use serde::Serialize;
use utoipa::ToSchema;

use super::{BOLD, padded, paint, safe, status};
use crate::store::Store;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct History {
    subject: SubjectId,
    /// When anything was last judged, which the periods end at.
    until: Time,
    pub(crate) uptime_day: Option<f64>,
    pub(crate) uptime_month: Option<f64>,
    /// Newest first.
    pub(crate) spells: Vec<Spell>,
}

impl History {
    pub(crate) fn of(store: &dyn Store, state: &State, subject: SubjectId) -> Self {
        let (archive, start) = (store.archive(), Time::default());
        let watching = history::spells(&archive.past(&history::watching(), start).changes);
        let timeline = Timeline::new(archive.past(&subject, start), &watching);
        let until = state.meta.judged_at().unwrap_or_default();
        let [uptime_day, uptime_month] =
            [1, 30].map(|days| timeline.uptime(until - days * DAY, until));
        Self {
            subject,
            until,
            uptime_day,
            uptime_month,
            spells: timeline.with_gaps().into_iter().rev().collect(),
        }
    }

    pub(crate) fn print(&self, out: &mut impl Write, name: &str) -> Result<()> {
        let [day, month] = [self.uptime_day, self.uptime_month]
            .map(|share| share.map_or("unknown".into(), history::percent));
        writeln!(
            out,
            "{}: uptime {day} over 24 hours, {month} over 30 days",
            paint(BOLD, safe(name))
        )?;
        self.print_spells(out, usize::MAX)
    }

    pub(super) fn print_spells(&self, out: &mut impl Write, most: usize) -> Result<()> {
        self.spells.iter().take(most).try_for_each(|spell| {
            let lasted = spell.until.map_or("until now".into(), |until| {
                format!("for {}", words::span(until - spell.from))
            });
            let gap = padded("", 12 - spell.status.as_str().len());
            let line = format!(
                "  {}  {}{gap}  {lasted:<15}  {}",
                spell.from,
                status(spell.status),
                safe(spell.reason.as_deref().unwrap_or_default())
            );
            writeln!(out, "{}", line.trim_end())
        })
    }
}
