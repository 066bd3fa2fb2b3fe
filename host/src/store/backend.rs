//! The choice of where tenants are kept.

use std::path::PathBuf;
use std::sync::Arc;

use super::Store;
use super::local::LocalStore;
use super::postgres::{Database, PostgresStore, SessionId};
use crate::platform::Home;

#[derive(Clone)]
pub(crate) enum Backend {
    /// State that cannot be saved goes to the first of these folders that takes it.
    Local([PathBuf; 2]),
    /// With a session, a store works only for as long as that has the tenant's lease.
    Postgres(Arc<Database>, Option<SessionId>),
}

impl Backend {
    /// `key` tells it from the others in a database: a tenant's name, or one that starts with a dot.
    pub(crate) fn store(&self, home: &Arc<Home>, key: &str) -> Arc<dyn Store> {
        match self {
            Self::Local(fallbacks) => Arc::new(LocalStore::new(home.clone(), fallbacks.clone())),
            Self::Postgres(database, owner) => {
                Arc::new(PostgresStore::new(database, home, key, *owner))
            }
        }
    }

    pub(crate) fn database(&self) -> Option<&Arc<Database>> {
        if let Self::Postgres(database, _) = self { Some(database) } else { None }
    }
}
