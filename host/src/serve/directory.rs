//! The tenants being served, and the keys and ping addresses that lead to each.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::limiter::Limiter;
use super::recorder::Recorder;
use crate::names::fingerprint;
use crate::subject::Census;
use crate::tenant::{Home, Keys, Tenant};
use crate::time::Time;

/// One served tenant.
pub(super) struct Resident {
    pub(super) home: Arc<Home>,
    pub(super) pings: Limiter<()>,
    pub(super) recorder: Recorder,
    /// A ping has brought news, which should not wait for the interval.
    pub(super) hurry: AtomicBool,
    /// A reply is waiting in the inbox.
    pub(super) mail: Notify,
    /// A process or a project has changed its status.
    pub(super) local_news: Notify,
    /// For the audit log, which a stranger must not be able to fill.
    pub(super) denials: Limiter<()>,
    /// With the last settings that were valid.
    pub(super) tenant: watch::Sender<Option<Arc<Tenant>>>,
    pulse: Mutex<Pulse>,
}

/// How a tenant's cycles are going, kept in memory for the operator's views.
#[derive(Clone, Default)]
pub(super) struct Pulse {
    pub(super) last_cycle: Option<Time>,
    pub(super) took: Duration,
    pub(super) census: Census,
    pub(super) undelivered: usize,
    /// What failed in the last cycle, or kept one from running.
    pub(super) trouble: Option<String>,
    /// If no cycle has ended by then, cycles have stalled.
    pub(super) stalls_at: Option<Instant>,
}

impl Pulse {
    pub(super) fn stalled(&self) -> bool {
        self.stalls_at.is_some_and(|at| Instant::now() > at)
    }
}

impl Resident {
    pub(super) fn new(home: Arc<Home>) -> Arc<Self> {
        Arc::new(Self {
            home,
            pings: Limiter::default(),
            recorder: Recorder::default(),
            hurry: AtomicBool::default(),
            mail: Notify::new(),
            local_news: Notify::new(),
            denials: Limiter::default(),
            tenant: watch::Sender::default(),
            pulse: Mutex::default(),
        })
    }

    pub(super) fn tenant(&self) -> Option<Arc<Tenant>> {
        self.tenant.borrow().clone()
    }

    pub(super) fn adopt(&self, tenant: Option<Tenant>) {
        self.tenant.send_replace(tenant.map(Arc::new));
    }

    /// Whether its saved result is no longer being kept up to date.
    pub(super) fn is_stale(&self) -> bool {
        self.tenant().is_none() || self.pulse().stalled()
    }

    pub(super) fn pulse(&self) -> MutexGuard<'_, Pulse> {
        self.pulse.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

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
