//! The checks that have been started and have not ended. They hold no thread and no lease.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use probehost_core::integrations::Observed;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Checker, Entry};
use crate::platform::Work;

/// For a trusted root. A tenant's checks wait to be admitted.
const AT_ONCE: usize = 32;

#[derive(Default)]
pub(crate) struct Underway {
    /// Each gives `None` if it was called off.
    tasks: JoinSet<Option<Observed>>,
    called_off: CancellationToken,
    /// Each one's name, by its id.
    names: BTreeMap<String, String>,
    /// Those that were wanted again meanwhile, perhaps with another key.
    wanted_again: BTreeSet<String>,
}

impl Underway {
    /// A check is never cut off for a newer one, since it may be renewing a key.
    pub(crate) fn start(&mut self, checker: &Checker, entries: Vec<Entry>) {
        let at_once = if checker.context.home.is_trusted() { AT_ONCE } else { entries.len() };
        let (places, checker) = (Arc::new(Semaphore::new(at_once)), Arc::new(checker.clone()));
        for entry in entries {
            let name = entry.name.clone().unwrap_or_else(|| entry.id.clone());
            if self.names.insert(entry.id.clone(), name).is_some() {
                self.wanted_again.insert(entry.id);
                continue;
            }
            let (places, checker, span) =
                (places.clone(), checker.clone(), tracing::debug_span!("check", id = entry.id));
            let called_off = self.called_off.clone();
            let check = async move {
                // Its time limit starts only once it has been admitted.
                let turn = async {
                    let (place, home) = (places.acquire().await, &checker.context.home);
                    match entry.monitored {
                        true => (place, Some(home.admit(Work::Check(&entry.origin_key())).await)),
                        false => (place, None),
                    }
                };
                let _turn = tokio::select! {
                    biased;
                    () = called_off.cancelled() => return None,
                    turn = turn => turn,
                };
                Some(Box::pin(checker.check(entry)).await)
            };
            self.tasks.spawn(check.instrument(span));
        }
    }

    /// Drops the checks that are still waiting for their turn, and waits for the rest.
    pub(crate) async fn call_off(mut self) {
        self.called_off.cancel();
        self.finish(&mut Vec::new()).await;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub(crate) fn has(&self, id: &str) -> bool {
        self.names.contains_key(id)
    }

    pub(crate) fn names(&self) -> Vec<&String> {
        self.names.values().collect()
    }

    /// The next to end. It is safe to cancel.
    pub(crate) async fn next(&mut self) -> Option<Observed> {
        loop {
            let ended = self.tasks.join_next().await?;
            let ended = ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            if let Some(observed) = ended {
                self.names.remove(&observed.id);
                return Some(observed);
            }
        }
    }

    /// Adds each to `observed` as it ends. It is safe to cancel.
    pub(crate) async fn finish(&mut self, observed: &mut Vec<Observed>) {
        while let Some(next) = self.next().await {
            observed.push(next);
        }
    }

    /// Those that have ended, and were wanted again before they did.
    pub(crate) fn take_wanted_again(&mut self) -> impl Iterator<Item = String> {
        self.wanted_again.extract_if(.., |id| !self.names.contains_key(id))
    }
}
