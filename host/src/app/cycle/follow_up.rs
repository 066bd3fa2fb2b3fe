//! What comes after a cycle's deliveries, with no lease: a job may take long, or run `host` itself.

use std::collections::BTreeMap;

use probehost_core::alerts::{Message, Route};
use probehost_core::state::{State, Subject};
use probehost_core::time::Time;

use super::{Cycle, CycleReport, Scope, heartbeat, settings};
use crate::deliver::Destination;
use crate::platform::Work;
use crate::platform::clock::Clock;
use crate::watch::system::queue::Queue;

impl Cycle {
    /// Sends the heartbeat and runs the queue. Adds a warning for each that failed.
    pub(crate) async fn follow_up(&self, report: &mut CycleReport) {
        let Self { tenant, .. } = self;
        if self.dry_run || !matches!(report.scope, Scope::All | Scope::Integrations(_)) {
            return;
        }
        if report.has_lost_destinations {
            settings::adopt_after_telling(tenant, report.now).await;
        }
        if report.scope.is_all() {
            self.renew_incidents(&report.state, report.now).await;
            // With no destination and no slip, whatever is left in the queue was given up on purpose.
            let wants_to_send =
                tenant.settings.delivery.can_send() || !tenant.settings.warnings.is_empty();
            let outbox = &report.state.alerts.outbox;
            let is_stuck = self.is_stuck(outbox) || !tenant.settings.delivery.can_send();
            let is_unheard =
                wants_to_send && is_stuck && outbox.queue.iter().any(|message| !message.sent);
            let unfit = report.unfit.or(is_unheard.then_some(heartbeat::UNDELIVERED));
            let unsent = heartbeat::send(tenant, unfit).await.err();
            report.warnings.extend(unsent.map(|why| format!("The heartbeat was not sent: {why}.")));
        }
        if let Some(queue) = Queue::of(&tenant.context) {
            let is_healthy = |id: &str| report.healthy.iter().any(|healthy| healthy == id);
            let failure = queue.run(is_healthy, Clock::new(self.pretend_time)).await.err();
            report
                .warnings
                .extend(failure.map(|error| format!("The queue could not be run: {error}.")));
        }
    }

    pub(super) async fn renew_incidents(&self, state: &State, now: Time) {
        for (position, destination) in self.tenant.destinations().into_iter().enumerate() {
            let Destination::Notifier(notifier) = destination else { continue };
            if !notifier.route.pages || open_at(&notifier.route, state, now).is_empty() {
                continue;
            }
            // Read again, since renewing an incident that has just been closed there would reopen it.
            let renew = async {
                let route = notifier.route.clone();
                let read =
                    async move |cycle: &Self| Ok(open_at(&route, &cycle.tenant.state()?, now));
                let open = self.on_its_own_thread(Work::Event, read).await.unwrap_or_default();
                notifier.renew(&self.tenant.context, &open).await;
            };
            self.dispatcher().alone_with(position, renew).await;
        }
    }
}

fn open_at(route: &Route, state: &State, now: Time) -> Vec<Message> {
    let subjects: BTreeMap<_, _> = state.subjects().map(|each| (each.id.clone(), each)).collect();
    let describe = |id: &_| {
        let subject: &Subject<'_> = subjects.get(id)?;
        Some((subject.name.into(), subject.reason.unwrap_or_default().into()))
    };
    state.alerts.open_at(route, describe, now)
}
