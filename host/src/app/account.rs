//! What never changes about a tenant, and needs no settings: where it lives, and its store.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::app::settings::LastGood;
use crate::app::shared_components::SharedComponents;
use crate::deliver::Turnstiles;
use crate::platform::Home;
use crate::platform::input::InputError;
use crate::store::keys::Keys;
use crate::store::{LocalStore, Store};
use crate::watch::routines::sources::Answers;

pub(crate) struct Account {
    pub(crate) home: Arc<Home>,
    pub(crate) store: Arc<dyn Store>,
    pub(super) last_good: Mutex<Option<LastGood>>,
    pub(super) turnstiles: Turnstiles,
    pub(crate) answers: Answers,
    /// For one of many tenants.
    pub(super) shared: Option<Arc<SharedComponents>>,
    /// Held while a delivery is noted, so that many destinations take one thread between them.
    pub(super) noting: tokio::sync::Mutex<()>,
}

impl Account {
    pub(crate) fn new(home: Arc<Home>, fallback_folders: [PathBuf; 2]) -> Arc<Self> {
        Self::sharing(home, fallback_folders, None)
    }

    pub(super) fn sharing(
        home: Arc<Home>,
        fallback_folders: [PathBuf; 2],
        shared: Option<Arc<SharedComponents>>,
    ) -> Arc<Self> {
        let store = Arc::new(LocalStore::new(home.clone(), fallback_folders));
        Arc::new(Self {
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
