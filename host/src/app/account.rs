//! What never changes about a tenant, and needs no settings: where it lives, and its store.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::app::settings::LastGood;
use crate::platform::Home;
use crate::platform::input::InputError;
use crate::store::keys::Keys;
use crate::store::{LocalStore, Store};

pub(crate) struct Account {
    pub(crate) home: Arc<Home>,
    pub(crate) store: Arc<dyn Store>,
    pub(super) last_good: Mutex<Option<LastGood>>,
}

impl Account {
    pub(crate) fn new(home: Arc<Home>, fallback_folder: PathBuf) -> Arc<Self> {
        let store = Arc::new(LocalStore::new(home.clone(), fallback_folder));
        Arc::new(Self { home, store, last_good: Mutex::default() })
    }

    pub(crate) fn keys(&self) -> Result<Keys, InputError> {
        Keys::of(&self.home, &*self.store)
    }
}
