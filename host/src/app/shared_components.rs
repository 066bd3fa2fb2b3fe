//! The components that the operator gives to every tenant. They are loaded once, for all.

use std::sync::Arc;
use std::time::SystemTime;

use tokio::sync::Mutex;

use super::{Account, Tenant};
use crate::platform::root;
use crate::sandbox::{Catalog, MAX_FILES, Sandbox};
use crate::store::{Document, Version};

type Stamp = (Version, Vec<Option<(SystemTime, u64)>>);

pub(crate) struct SharedComponents {
    /// A root of the operator's own, which holds their files and approvals and nothing else.
    pub(crate) owner: Arc<Account>,
    loaded: Mutex<Option<(Stamp, Arc<Catalog>)>>,
}

impl SharedComponents {
    pub(super) fn new(owner: Arc<Account>) -> Arc<Self> {
        Arc::new(Self { owner, loaded: Mutex::default() })
    }

    /// As they are now. `None` if none was ever approved.
    pub(super) async fn catalog(&self, sandbox: &Arc<Sandbox>) -> Option<Arc<Catalog>> {
        let Account { home, store, .. } = &*self.owner;
        let approvals = store.version_of(Document::Approvals)?;
        let stamp = (Some(approvals), home.root.stamps_in(root::PROBES, MAX_FILES));
        let mut loaded = self.loaded.lock().await;
        if loaded.as_ref().is_none_or(|(earlier, _)| *earlier != stamp) {
            let owner =
                Tenant::load(&self.owner).inspect_err(|error| tracing::warn!("{error}")).ok()?;
            let catalog =
                Catalog::load(&owner.context, sandbox, store.approvals(), None, false).await;
            for warning in &catalog.warnings {
                tracing::warn!("for every tenant: {warning}");
            }
            *loaded = Some((stamp, catalog));
        }
        loaded.as_ref().map(|(_, catalog)| catalog.clone())
    }
}
