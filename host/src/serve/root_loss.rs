//! A way to the destinations that needs no file, for telling them that the root itself has gone.

use probehost_core::alerts::{AlertBook, Gravity, Notice};

use crate::app::Tenant;
use crate::deliver::Dispatcher;
use crate::platform::clock;

#[derive(Default)]
pub(super) struct RootLossAlert {
    /// With copies of the secrets that alerts are sent with.
    tenant: Option<Tenant>,
    book: AlertBook,
}

impl RootLossAlert {
    /// Called while the root is there.
    pub(super) fn renew(&mut self, tenant: &Tenant) {
        let secrets = tenant.context.secrets.copy_of(tenant.settings.delivery.secrets());
        let copy = Tenant::from_files(&tenant.account, &tenant.files).ok();
        let context = tenant.context.with(secrets, tenant.context.network.clone());
        self.tenant = copy.map(|copy| Tenant { context, ..copy });
    }

    /// Tells of a trouble, or of the end of one. Says whether a message is still undelivered.
    pub(super) async fn tell(&mut self, trouble: Option<&str>) -> bool {
        let (Some(tenant), now) = (&self.tenant, clock::now()) else { return false };
        let notice = trouble.map(|text| Notice::new(Gravity::Trouble, "root", text.into()));
        let audience = tenant.audience(false);
        self.book.notify(notice.as_slice(), &tenant.settings.policy, &audience, now);
        if let Some(mut dispatcher) =
            Dispatcher::new(&tenant.context, &tenant.settings.delivery, &mut self.book, now)
        {
            while dispatcher.deliver_next(&mut self.book).await.is_some() {}
        }
        !self.book.outbox.queue.is_empty()
    }
}
