//! The tenants being served, and the keys and ping addresses that lead to each.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use probehost_core::names::fingerprint;

use super::served::ServedTenant;
use crate::store::keys::Keys;

/// Keys are looked up by their fingerprints, so the time that it takes tells nothing about them.
#[derive(Default)]
pub(super) struct Directory(RwLock<Index>);

#[derive(Default)]
struct Index {
    tenants: BTreeMap<String, Listing>,
    /// From a credential to the tenant behind it.
    credentials: HashMap<Credential, String>,
}

struct Listing {
    served: Arc<ServedTenant>,
    routines: HashSet<String>,
    /// With the routine that each UUID stands for.
    credentials: HashMap<Credential, Option<String>>,
    needs_key: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Credential {
    Access(String),
    Ping(String),
    Uuid(String),
}

impl Directory {
    /// Lists a tenant afresh, with each routine's id and own UUID. With no `keys`, because they
    /// could not be read, nothing opens it.
    pub(super) fn list(
        &self,
        served: &Arc<ServedTenant>,
        keys: Option<&Keys>,
        routines: &[(String, Option<String>)],
    ) {
        let mut credentials = HashMap::new();
        if let Some(keys) = keys {
            credentials
                .extend(keys.access.iter().map(|key| (Credential::Access(fingerprint(key)), None)));
            credentials
                .extend(keys.ping.iter().map(|key| (Credential::Ping(fingerprint(key)), None)));
            for (id, own) in routines {
                credentials.extend(
                    keys.uuid(id, own.as_deref())
                        .map(|uuid| (Credential::Uuid(fingerprint(uuid)), Some(id.clone()))),
                );
            }
        }
        let (name, mut index) = (&served.account.home.name, self.write());
        index.remove(name);
        index
            .credentials
            .extend(credentials.keys().map(|credential| (credential.clone(), name.clone())));
        let routines = routines.iter().map(|(id, _)| id.clone()).collect();
        let needs_key = keys.is_none_or(|keys| keys.access.is_some());
        index.tenants.insert(
            name.clone(),
            Listing { served: served.clone(), routines, credentials, needs_key },
        );
    }

    pub(super) fn remove(&self, name: &str) {
        self.write().remove(name);
    }

    pub(super) fn len(&self) -> usize {
        self.read().tenants.len()
    }

    pub(super) fn all(&self) -> Vec<Arc<ServedTenant>> {
        self.read().tenants.values().map(|listing| listing.served.clone()).collect()
    }

    pub(super) fn named(&self, name: &str) -> Option<Arc<ServedTenant>> {
        Some(self.read().tenants.get(name)?.served.clone())
    }

    /// The single root, if it has no access key.
    pub(super) fn keyless(&self) -> Option<Arc<ServedTenant>> {
        self.read()
            .tenants
            .get("")
            .filter(|listing| !listing.needs_key)
            .map(|listing| listing.served.clone())
    }

    pub(super) fn by_access_key(&self, key: &str) -> Option<Arc<ServedTenant>> {
        Some(self.read().behind(&Credential::Access(fingerprint(key)))?.served.clone())
    }

    pub(super) fn by_ping_key(
        &self,
        key: &str,
        routine: &str,
    ) -> Option<(Arc<ServedTenant>, String)> {
        let index = self.read();
        let listing = index.behind(&Credential::Ping(fingerprint(key)))?;
        Some((listing.served.clone(), listing.routines.get(routine)?.clone()))
    }

    pub(super) fn by_uuid(&self, uuid: &str) -> Option<(Arc<ServedTenant>, String)> {
        let (index, credential) =
            (self.read(), Credential::Uuid(fingerprint(uuid.to_ascii_lowercase())));
        let listing = index.behind(&credential)?;
        Some((listing.served.clone(), listing.credentials.get(&credential)?.clone()?))
    }

    fn read(&self) -> RwLockReadGuard<'_, Index> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Index> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Index {
    fn behind(&self, credential: &Credential) -> Option<&Listing> {
        self.tenants.get(self.credentials.get(credential)?)
    }

    fn remove(&mut self, name: &str) {
        for credential in self
            .tenants
            .remove(name)
            .into_iter()
            .flat_map(|listing| listing.credentials.into_keys())
        {
            self.credentials.remove(&credential);
        }
    }
}
