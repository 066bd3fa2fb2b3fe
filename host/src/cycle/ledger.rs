//! The store as a cycle uses it: absent in a dry run, and never a reason to stop.

use super::Cycle;
use crate::store::{Change, OpenError, State, Store};
use crate::time::Time;

pub(super) struct Ledger {
    store: Option<Store>,
    /// Why the latest commit failed.
    unsaved: Option<String>,
}

impl Ledger {
    pub(super) async fn open(cycle: &Cycle<'_>) -> Result<(Self, State), OpenError> {
        let waiting = || cycle.show("Waiting for another cycle on this root");
        let (store, state) = match cycle.dry_run {
            true => (None, Store::peek(&cycle.tenant.home)?),
            false => Store::open(&cycle.tenant.home, waiting)
                .await
                .map(|(store, state)| (Some(store), state))?,
        };
        Ok((Self { store, unsaved: None }, state))
    }

    pub(super) fn commit(&mut self, state: &mut State, changes: &[Change], prune_at: Option<Time>) {
        self.unsaved =
            self.store.as_mut().and_then(|store| store.commit(state, changes, prune_at).err());
    }

    pub(super) fn is_saved(&self) -> bool {
        self.unsaved.is_none()
    }

    /// Writes the JSON files, and gives the store's warnings.
    pub(super) fn close(self, state: &mut State) -> Vec<String> {
        let Some(store) = self.store else { return Vec::new() };
        state.meta.failures.extend(self.unsaved);
        let written = store.write_views(state);
        state.meta.failures.extend(written.err());
        store.warnings
    }
}
