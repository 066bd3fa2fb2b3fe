//! A way to the destinations that needs no store, for telling them that the root or the database has gone.

use std::sync::Arc;

use probehost_core::alerts::{Gravity, Notice};
use probehost_core::state::State;

use crate::app::Tenant;
use crate::deliver::{Dispatcher, Ledger, Turnstiles, awaited};
use crate::platform::clock;
use crate::store::Claim;

#[derive(Default)]
pub(super) struct RootLossAlert {
    /// With copies of the secrets that alerts are sent with.
    tenant: Option<Arc<Tenant>>,
    ledger: InMemory,
    turnstiles: Turnstiles,
}

#[derive(Default)]
struct InMemory(tokio::sync::Mutex<State>);

impl Ledger for InMemory {
    async fn amend<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> Option<T> {
        Some(change(&mut *self.0.lock().await))
    }

    async fn claim(&self, _: usize) -> Option<Claim> {
        Some(Box::new(()))
    }
}

impl RootLossAlert {
    /// For one whose secrets will still be there.
    pub(super) fn address_to(&mut self, tenant: Arc<Tenant>) {
        self.tenant = Some(tenant);
    }
    /// Called while the root is there.
    pub(super) fn renew(&mut self, tenant: &Tenant) {
        let secrets = tenant.context.secrets.copy_of(tenant.settings.delivery.secrets());
        let copy = Tenant::from_files(&tenant.account, &tenant.files).ok();
        let context = tenant.context.with(secrets, tenant.context.network.clone());
        self.tenant = copy.map(|copy| Arc::new(Tenant { context, ..copy }));
    }

    /// Tells of a trouble, or of the end of one. Says whether a message is still undelivered.
    pub(super) async fn tell(&mut self, trouble: Option<&str>) -> bool {
        let (Some(tenant), now) = (&self.tenant, clock::now()) else { return false };
        let notice = trouble.map(|text| Notice::new(Gravity::Trouble, "root", text.into()));
        let audience = tenant.audience(false);
        let (context, settings, book) =
            (&*tenant.context, &tenant.settings.delivery, &mut self.ledger.0.get_mut().alerts);
        book.notify(notice.as_slice(), &tenant.settings.policy, &audience, now);
        book.outbox.follow_routes(&settings.routes);
        let awaited = awaited(&book.outbox);
        if !awaited.is_empty() {
            Dispatcher {
                context,
                settings,
                ledger: &self.ledger,
                turnstiles: &self.turnstiles,
                pretend_time: None,
            }
            .run(&awaited)
            .await;
        }
        !self.ledger.0.get_mut().alerts.outbox.queue.is_empty()
    }
}
