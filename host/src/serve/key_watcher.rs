//! Keeps a tenant's keys and ping addresses current, whatever its cycles are busy with.

use std::sync::{Arc, Mutex};

use probehost_core::routines::Routines;

use super::Server;
use super::directory::Addresses;
use super::served::ServedTenant;
use super::watcher::hash;
use crate::app::{Account, Tenant};
use crate::platform::{locked, root};
use crate::store::keys::Keys;

pub(super) struct KeyWatcher {
    pub(super) server: Arc<Server>,
    pub(super) served: Arc<ServedTenant>,
    /// The routines in the sources when they were last read here, which may be after a cycle did.
    listed: Mutex<Addresses>,
}

impl KeyWatcher {
    pub(super) fn new(server: Arc<Server>, served: Arc<ServedTenant>) -> Arc<Self> {
        Arc::new(Self { server, served, listed: Mutex::default() })
    }

    /// Never returns. `stamp` is what the last refresh gave.
    pub(super) async fn follow(self: Arc<Self>, mut stamp: u64) {
        loop {
            tokio::time::sleep(self.server.look_every()).await;
            // A root that has gone has not given up its keys.
            if self.stamp() != stamp && !self.served.root_is_gone() {
                stamp = self.refresh().await;
                self.served.agenda.wake();
            }
        }
    }

    /// Reads the keys, and the routines as they are now, so that a new one can ping at once.
    pub(super) async fn refresh(self: &Arc<Self>) -> u64 {
        let (own, runtime) = (self.clone(), tokio::runtime::Handle::current());
        let refresh = move || {
            let account = &own.served.account;
            let fresh = Tenant::load(account).ok().map(Arc::new);
            // At the start, these are the settings that the tenant begins with.
            if own.served.tenant().is_none() {
                own.served.tenant.send_replace(fresh.clone());
            }
            let (stamp, known) = (own.stamp(), account.store.state().unwrap_or_default().routines);
            let listed = fresh
                .map(|tenant| runtime.block_on(tenant.sources().readable(&known)))
                .unwrap_or_default();
            let listed = listed
                .into_iter()
                .filter(|routine| !routine.is_registered)
                .map(|routine| (routine.id, routine.uuid))
                .collect();
            *locked(&own.listed) = listed;
            own.open(&known);
            stamp
        };
        tokio::task::spawn_blocking(refresh).await.unwrap_or_default()
    }

    /// Lists the tenant with these routines, and those last read from its sources.
    pub(super) fn open(&self, known: &Routines) {
        let listed = locked(&self.listed);
        let known = known.iter().filter(|(_, known)| !known.is_registered());
        let known = known.map(|(id, known)| (id.clone(), known.registration.uuid.clone()));
        self.server.directory.list(&self.served, Some(known.chain(listed.clone()).collect()));
    }

    fn stamp(&self) -> u64 {
        let Account { home, store, .. } = &*self.served.account;
        let (root, keys) = (&home.root, Keys::version(home, &**store));
        let lists = self.served.tenant().map(|tenant| tenant.sources().stamp());
        hash((keys, lists, root.exists(root::EXECUTIONS)))
    }
}
