//! A way to the destinations that needs no file, for telling them that the root itself has gone.

use crate::alerts::{AlertBook, Audience, Courier, Gravity, Notice};
use crate::tenant::Tenant;
use crate::time::Time;

#[derive(Default)]
pub(super) struct Lifeline {
    /// With copies of the secrets that alerts are sent with.
    tenant: Option<Tenant>,
    book: AlertBook,
}

impl Lifeline {
    /// Called while the root is there.
    pub(super) fn renew(&mut self, tenant: &Tenant) {
        let secrets = tenant.secrets.copy_of(tenant.destination_secrets());
        let copy = Tenant::from_files(&tenant.home, &tenant.files).ok();
        self.tenant = copy.map(|copy| Tenant { secrets, network: tenant.network.clone(), ..copy });
    }

    /// Tells of a trouble, or of the end of one. Says whether a message is still undelivered.
    pub(super) async fn tell(&mut self, trouble: Option<&str>) -> bool {
        let (Some(tenant), now) = (&self.tenant, Time::now()) else { return false };
        let notice = trouble.map(|text| Notice::new(Gravity::Trouble, "root", text.into()));
        let audience = Audience::of(tenant, false);
        self.book.notify(notice.as_slice(), &tenant.settings.policy, &audience, now);
        if let Some(mut courier) = Courier::new(tenant, &mut self.book, now) {
            while courier.deliver_next(&mut self.book).await.is_some() {}
        }
        !self.book.outbox.queue.is_empty()
    }
}
