//! Delivering what a cycle has queued. The lease is taken only to note each delivery.

use std::collections::BTreeSet;

use anyhow::Result;
use probehost_core::alerts::{Message, Outbox};
use probehost_core::state::State;

use super::saving::Saving;
use super::{Cycle, CycleReport, Scope};
use crate::deliver::{Dispatcher, Ledger, awaited};
use crate::platform::Work;
use crate::store::{Claim, Part, Upkeep};

impl Cycle {
    /// One round of deliveries, after which the report has the state as it then stands.
    pub(crate) async fn deliver(&self, report: &mut CycleReport) -> Result<()> {
        if self.has_deliveries(&report.state) {
            self.show("Sending alerts");
            let awaited = awaited(&std::mem::take(&mut report.state).alerts.outbox);
            report
                .alerts
                .extend(self.send(&awaited).await.into_iter().map(|message| (message.id, message)));
            report.state = self.publish().await?;
            // Each destination has seen only its own part of a message's way.
            for message in report.alerts.values_mut().filter(|message| !message.pending.is_empty())
            {
                match report.state.alerts.outbox.queue.iter().find(|queued| queued.id == message.id)
                {
                    Some(queued) => message.clone_from(queued),
                    None => {
                        message.sent = true;
                        message.pending.clear();
                    }
                }
            }
        }
        Ok(())
    }

    /// Gives the messages that were tried.
    pub(crate) async fn send(&self, awaited: &BTreeSet<String>) -> Vec<Message> {
        Box::pin(self.dispatcher().run(awaited)).await
    }

    pub(super) fn dispatcher(&self) -> Dispatcher<'_, Self> {
        let Self { tenant, pretend_time, .. } = self;
        let (context, settings, turnstiles) =
            (&*tenant.context, &tenant.settings.delivery, &tenant.account.turnstiles);
        Dispatcher { context, settings, ledger: self, turnstiles, pretend_time: *pretend_time }
    }

    /// Brings the JSON files up to date with what has been saved since, and gives the whole state.
    pub(crate) async fn publish(&self) -> Result<State> {
        self.on_its_own_thread(Work::Event, async |cycle| {
            let (mut saving, mut state) = Saving::open(cycle, &Part::Whole).await?;
            state.alerts.drop_finished_threads();
            cycle.note_backlog(&mut state);
            saving.commit(&mut state, Upkeep::None)?;
            saving.close(&mut state, true);
            Ok(state)
        })
        .await
    }

    pub(crate) fn has_deliveries(&self, state: &State) -> bool {
        !self.dry_run
            && self.tenant.settings.delivery.can_send()
            && !state.alerts.outbox.queue.is_empty()
    }

    pub(super) fn prepare_outbox(&self, scope: &Scope, state: &mut State) {
        let delivery = &self.tenant.settings.delivery;
        if delivery.can_send() {
            state.alerts.outbox.follow_routes(&delivery.routes);
        }
        if scope.part() == Part::Whole {
            state.alerts.drop_finished_threads();
        }
        if self.is_serving() || state.alerts.outbox.queue.is_empty() {
            self.note_backlog(state);
        }
    }

    /// Under `serve`, a queue that no destination has refused anything of is on its way.
    pub(super) fn is_stuck(&self, outbox: &Outbox) -> bool {
        !self.is_serving() || outbox.queue.iter().any(|message| message.holds().next().is_some())
    }

    fn note_backlog(&self, state: &mut State) {
        let outbox = &state.alerts.outbox;
        state.meta.note_backlog(
            outbox
                .backlog()
                .filter(|_| self.is_stuck(outbox) && self.tenant.settings.delivery.can_send()),
        );
    }
}

impl Ledger for Cycle {
    async fn amend<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> Option<T> {
        let _alone = self.tenant.account.noting.lock().await;
        let amend = async |cycle: &Self| {
            let (mut saving, mut state) = Saving::open(cycle, &Part::NO_ROUTINES).await?;
            let before = state.alerts.outbox.clone();
            let outcome = change(&mut state);
            if state.alerts.outbox != before {
                saving.commit(&mut state, Upkeep::None)?;
            }
            Ok(outcome)
        };
        let amended = self.on_its_own_thread(Work::Event, amend).await;
        amended.inspect_err(|error| tracing::warn!("deliveries are put off: {error}")).ok()
    }

    async fn claim(&self, position: usize) -> Option<Claim> {
        self.tenant.account.store.claim(&format!("sending-{position}")).await
    }
}
