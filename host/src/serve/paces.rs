//! When the integrations that want checking more often than a whole cycle comes are due.

use std::collections::BTreeMap;
use std::time::Duration;

use probehost_core::integrations::Integrations;
use tokio::time::Instant;

use super::seconds;

#[derive(Default)]
pub(super) struct Paces(BTreeMap<String, Instant>);

impl Paces {
    /// Sets a time for each that has none, no sooner than `least_gap` from now.
    pub(super) fn follow(
        &mut self,
        all: &Integrations,
        between_cycles: Duration,
        least_gap: Duration,
    ) {
        let mut before = std::mem::take(&mut self.0);
        for health in all.values() {
            let Some(own) = &health.own_interval else { continue };
            let interval = seconds(own.seconds).max(least_gap);
            if interval < between_cycles {
                let latest = Instant::now() + interval;
                let due = before.remove(&health.id).map_or(latest, |due| due.min(latest));
                self.0.insert(health.id.clone(), due);
            }
        }
    }

    pub(super) fn next(&self) -> Option<Instant> {
        self.0.values().min().copied()
    }

    pub(super) fn take_due(&mut self, now: Instant) -> Vec<String> {
        self.0.extract_if(.., |_, due| *due <= now).map(|(id, _)| id).collect()
    }
}
