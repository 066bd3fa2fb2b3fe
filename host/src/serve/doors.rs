//! Keeps a tenant's keys and ping addresses current, whatever its cycles are busy with.

use std::sync::{Arc, Mutex, PoisonError};

use super::Server;
use super::resident::Resident;
use super::watcher::hash;
use crate::root;
use crate::routines::Routines;
use crate::routines::sources::{self, RoutineSource};
use crate::store::Store;
use crate::tenant::{Home, Keys, Tenant};

/// Each routine's id, and the UUID in its entry.
type Addresses = Vec<(String, Option<String>)>;

pub(super) struct Doors {
    pub(super) server: Arc<Server>,
    pub(super) resident: Arc<Resident>,
    /// The routines in the sources when they were last read here, which may be after a cycle did.
    listed: Mutex<Addresses>,
}

impl Doors {
    pub(super) fn new(server: Arc<Server>, resident: Arc<Resident>) -> Arc<Self> {
        Arc::new(Self { server, resident, listed: Mutex::default() })
    }

    /// Never returns. `stamp` is what the last refresh gave.
    pub(super) async fn follow(self: Arc<Self>, mut stamp: u64) {
        loop {
            tokio::time::sleep(self.server.look_every()).await;
            // A root that has gone has not given up its keys.
            if self.stamp() != stamp && !self.resident.root_is_gone() {
                stamp = self.refresh().await;
            }
        }
    }

    /// Reads the keys, and the routines as they are now, so that a new one can ping at once.
    pub(super) async fn refresh(&self) -> u64 {
        let (stamp, home) = (self.stamp(), self.resident.home.clone());
        let runtime = tokio::runtime::Handle::current();
        let read = tokio::task::spawn_blocking(move || {
            let known = Store::peek(&home).unwrap_or_default().routines;
            let read = |tenant| runtime.block_on(sources::readable(&tenant, &known));
            let listed = Tenant::load(&home).map(read).unwrap_or_default().into_iter();
            (listed.map(|routine| (routine.id, routine.uuid)).collect(), known)
        });
        let (listed, known) = read.await.unwrap_or_default();
        *self.listed.lock().unwrap_or_else(PoisonError::into_inner) = listed;
        self.open(&known);
        stamp
    }

    /// Lists the tenant with these routines, and those last read from its sources.
    pub(super) fn open(&self, known: &Routines) {
        let listed = self.listed.lock().unwrap_or_else(PoisonError::into_inner);
        let known = known.iter().map(|(id, known)| (id.clone(), known.registration.uuid.clone()));
        let all: Addresses = known.chain(listed.iter().cloned()).collect();
        let keys = Keys::of(&self.resident.home)
            .inspect_err(|error| tracing::warn!("no key opens it: {error}"));
        self.server.directory.list(&self.resident, keys.ok().as_ref(), &all);
    }

    fn stamp(&self) -> u64 {
        let Home { root, state, .. } = &*self.resident.home;
        let keys = match self.resident.home.is_trusted() {
            true => Keys::CHOSEN_FILES.map(|file| root.stamp(file)),
            false => Keys::ISSUED_FILES.map(|file| state.stamp(file)),
        };
        let tenant = self.resident.tenant();
        let sources = tenant.iter().flat_map(|tenant| &tenant.settings.routine_sources).flatten();
        let lists: Vec<_> =
            sources.filter_map(RoutineSource::file).map(|file| root.stamp(file)).collect();
        hash((keys, lists, root.stamp(root::ROUTINES)))
    }
}
