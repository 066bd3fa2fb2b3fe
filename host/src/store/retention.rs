//! How much of the history is kept, in any back end.

use probehost_core::history;
use probehost_core::history::{Change, Past, Timeline, Total};
use probehost_core::size::KIB;
use probehost_core::time::{DAY, Seconds, Time};

pub(super) const CHANGES_KEPT_FOR: Seconds = 400 * DAY;
/// For each subject. Earlier ones live on as totals, for as long as uptime looks back.
pub(super) const CHANGES_KEPT: u32 = 1000;
pub(super) const TOTALS_KEPT_FOR: Seconds = 32 * DAY;
/// For each routine: its last runs, its last failures, and their output in all.
pub(super) const RUNS_KEPT: u32 = 100;
pub(super) const FAILURES_KEPT: u32 = 20;
pub(super) const OUTPUT_KEPT: u32 = 512 * KIB as u32;

/// The totals that stand in for a subject's oldest changes. `oldest` is newest first, and starts with
/// the oldest that is kept, which tells when the spell before it ended.
pub(super) fn totals_of(mut oldest: Vec<Change>, watching: &[Change], since: Time) -> Vec<Total> {
    oldest.reverse();
    Timeline::new(Past { changes: oldest, totals: Vec::new() }, &history::spells(watching))
        .totals(since)
}
