//! The tenants being served, and the keys and ping addresses that lead to each.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::resident::Resident;
use crate::names::fingerprint;
use crate::tenant::Keys;

/// Keys are looked up by their fingerprints, so the time that it takes tells nothing about them.
#[derive(Default)]
pub(super) struct Directory(RwLock<Index>);

#[derive(Default)]
struct Index {
    residents: BTreeMap<String, Listing>,
    /// From a door to the tenant behind it.
    doors: HashMap<Door, String>,
}

struct Listing {
    resident: Arc<Resident>,
    routines: HashSet<String>,
    /// With the routine that each UUID stands for.
    doors: HashMap<Door, Option<String>>,
    needs_key: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Door {
    Access(String),
    Ping(String),
    Uuid(String),
}

impl Directory {
    /// Lists a tenant afresh, with each routine's id and own UUID. With no `keys`, because they
    /// could not be read, nothing opens it.
    pub(super) fn list(
        &self,
        resident: &Arc<Resident>,
        keys: Option<&Keys>,
        routines: &[(String, Option<String>)],
    ) {
        let mut doors = HashMap::new();
        if let Some(keys) = keys {
            doors.extend(keys.access.iter().map(|key| (Door::Access(fingerprint(key)), None)));
            doors.extend(keys.ping.iter().map(|key| (Door::Ping(fingerprint(key)), None)));
            for (id, own) in routines {
                doors.extend(
                    keys.uuid(id, own.as_deref())
                        .map(|uuid| (Door::Uuid(fingerprint(uuid)), Some(id.clone()))),
                );
            }
        }
        let (name, mut index) = (&resident.home.name, self.write());
        index.remove(name);
        index.doors.extend(doors.keys().map(|door| (door.clone(), name.clone())));
        let routines = routines.iter().map(|(id, _)| id.clone()).collect();
        let needs_key = keys.is_none_or(|keys| keys.access.is_some());
        index.residents.insert(
            name.clone(),
            Listing { resident: resident.clone(), routines, doors, needs_key },
        );
    }

    pub(super) fn remove(&self, name: &str) {
        self.write().remove(name);
    }

    pub(super) fn len(&self) -> usize {
        self.read().residents.len()
    }

    pub(super) fn all(&self) -> Vec<Arc<Resident>> {
        self.read().residents.values().map(|listing| listing.resident.clone()).collect()
    }

    pub(super) fn named(&self, name: &str) -> Option<Arc<Resident>> {
        Some(self.read().residents.get(name)?.resident.clone())
    }

    /// The single root, if it has no access key.
    pub(super) fn keyless(&self) -> Option<Arc<Resident>> {
        self.read()
            .residents
            .get("")
            .filter(|listing| !listing.needs_key)
            .map(|listing| listing.resident.clone())
    }

    pub(super) fn by_access_key(&self, key: &str) -> Option<Arc<Resident>> {
        Some(self.read().behind(&Door::Access(fingerprint(key)))?.resident.clone())
    }

    pub(super) fn by_ping_key(&self, key: &str, routine: &str) -> Option<(Arc<Resident>, String)> {
        let index = self.read();
        let listing = index.behind(&Door::Ping(fingerprint(key)))?;
        Some((listing.resident.clone(), listing.routines.get(routine)?.clone()))
    }

    pub(super) fn by_uuid(&self, uuid: &str) -> Option<(Arc<Resident>, String)> {
        let (index, door) = (self.read(), Door::Uuid(fingerprint(uuid.to_ascii_lowercase())));
        let listing = index.behind(&door)?;
        Some((listing.resident.clone(), listing.doors.get(&door)?.clone()?))
    }

    fn read(&self) -> RwLockReadGuard<'_, Index> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Index> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Index {
    fn behind(&self, door: &Door) -> Option<&Listing> {
        self.residents.get(self.doors.get(door)?)
    }

    fn remove(&mut self, name: &str) {
        for door in
            self.residents.remove(name).into_iter().flat_map(|listing| listing.doors.into_keys())
        {
            self.doors.remove(&door);
        }
    }
}
