//! What never changes about a tenant, and needs no settings: where it lives, and its store.

use std::sync::{Arc, Mutex};

use crate::app::settings::LastGood;
use crate::app::shared_components::SharedComponents;
use crate::deliver::Turnstiles;
use crate::platform::Home;
use crate::platform::input::InputError;
use crate::store::keys::Keys;
use crate::store::postgres::{Database, SessionId};
use crate::store::{Backend, Store};
use crate::watch::routines::sources::Answers;

pub(crate) struct Account {
    pub(crate) home: Arc<Home>,
    pub(crate) store: Arc<dyn Store>,
    backend: Backend,
    pub(super) last_good: Mutex<Option<LastGood>>,
    pub(super) turnstiles: Turnstiles,
    pub(crate) answers: Answers,
    /// For one of many tenants.
    pub(super) shared: Option<Arc<SharedComponents>>,
    /// Held while a delivery is noted, so that many destinations take one thread between them.
    pub(super) noting: tokio::sync::Mutex<()>,
}

impl Account {
    pub(crate) fn new(home: Arc<Home>, backend: &Backend, key: &str) -> Arc<Self> {
        Self::sharing(home, backend, key, None)
    }

    /// The same tenant, for the host whose session has its lease.
    pub(crate) fn leased_to(&self, session: SessionId) -> Arc<Self> {
        let backend = match &self.backend {
            Backend::Postgres(database, _) => Backend::Postgres(database.clone(), Some(session)),
            local => local.clone(),
        };
        Self::sharing(self.home.clone(), &backend, &self.home.name, self.shared.clone())
    }

    pub(crate) fn database(&self) -> Option<&Arc<Database>> {
        self.backend.database()
    }

    /// Whether this host can see its folder. Without a database, no other could.
    pub(crate) fn is_here(&self) -> bool {
        self.database().is_none() || self.home.is_trusted() || self.home.root.folder().exists()
    }

    pub(super) fn sharing(
        home: Arc<Home>,
        backend: &Backend,
        key: &str,
        shared: Option<Arc<SharedComponents>>,
    ) -> Arc<Self> {
        let store = backend.store(&home, key);
        Arc::new(Self {
            backend: backend.clone(),
            home,
            store,
            last_good: Mutex::default(),
            turnstiles: Turnstiles::default(),
            answers: Answers::default(),
            shared,
            noting: Default::default(),
        })
    }

    pub(crate) fn keys(&self) -> Result<Keys, InputError> {
        Keys::of(&self.home, &*self.store)
    }
}
