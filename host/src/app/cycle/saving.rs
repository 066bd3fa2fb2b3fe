//! The store as a cycle uses it: absent in a dry run, and a reason to stop only if hosts share it.

use probehost_core::state::State;

use super::Cycle;
use crate::store::{CommitError, Lease, OpenError, Part, Upkeep};

pub(super) struct Saving {
    lease: Option<Box<dyn Lease>>,
    /// Why the latest commit failed.
    unsaved: Option<String>,
}

impl Saving {
    pub(super) async fn open(cycle: &Cycle, part: &Part) -> Result<(Self, State), OpenError> {
        let waiting = || cycle.show("Waiting for another cycle on this root");
        let store = &cycle.tenant.account.store;
        if cycle.dry_run {
            return Ok((Self { lease: None, unsaved: None }, store.state()?));
        }
        let (lease, state) = store.lease(part, waiting).await?;
        Ok((Self { lease: Some(lease), unsaved: None }, state))
    }

    pub(super) fn commit(
        &mut self,
        state: &mut State,
        upkeep: Upkeep<'_>,
    ) -> Result<(), OpenError> {
        self.unsaved = match self.lease.as_mut().map(|lease| lease.commit(state, upkeep)) {
            Some(Err(CommitError::Refused(why))) => return Err(why),
            Some(Err(CommitError::KeptElsewhere(why))) => Some(why),
            Some(Ok(())) | None => None,
        };
        Ok(())
    }

    pub(super) fn is_saved(&self) -> bool {
        self.lease.is_some() && self.unsaved.is_none()
    }

    /// Writes the JSON files if it `publishes`, and gives the store's warnings.
    pub(super) fn close(self, state: &mut State, publishes: bool) -> Vec<String> {
        let Some(lease) = self.lease else { return Vec::new() };
        state.meta.failures.extend(self.unsaved);
        if publishes {
            let written = lease.publish(state);
            state.meta.failures.extend(written.err());
        }
        lease.warnings().to_vec()
    }
}
