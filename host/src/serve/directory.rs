//! The tenants being served, and the keys and ping addresses that lead to each.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use probehost_core::names::fingerprint;
use probehost_core::routines::{Definition, Definitions};

use super::served::ServedTenant;
use crate::app::action::Role;
use crate::platform::{clock, locked};
use crate::store::Document;
use crate::store::keys::Keys;

/// The UUID in each routine's entry, by the routine's id.
pub(super) type Addresses = HashMap<String, Option<String>>;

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
    /// `None` if they could not be read, and nothing opens it.
    keys: Option<Keys>,
    /// Those that a scheduler lists.
    routines: Arc<Addresses>,
    registered: HashMap<String, PingRules>,
    /// The registered routines that have each slug.
    slugs: HashMap<String, Vec<String>>,
    /// With the routine that each UUID stands for.
    credentials: HashMap<Credential, Option<String>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Credential {
    Access(String),
    Read(String),
    Ping(String),
    Uuid(String),
    Badges(String),
}

/// What a registered routine does with a ping.
#[derive(Clone, Copy, Default)]
pub(super) struct PingRules {
    pub(super) paused: bool,
    pub(super) manual_resume: bool,
    pub(super) post_only: bool,
}

/// What a ping's address leads to, within a tenant.
pub(super) enum Pinged {
    Routine(String, PingRules),
    /// No routine has this slug.
    Unknown(String),
    Ambiguous,
}

impl Directory {
    /// Lists a tenant with its keys and its register as they are now. With no `routines`, it keeps
    /// those that it had. Says whether the store could be read. It blocks.
    pub(super) fn list(&self, served: &Arc<ServedTenant>, routines: Option<Addresses>) -> bool {
        // What was read first must not be listed last.
        let _alone = locked(&served.listing);
        let (name, store, began) = (&served.account.home.name, &served.account.store, clock::now());
        let listed = self.read().tenants.get(name).map(|listing| listing.routines.clone());
        let is_shared = served.account.database().is_some();
        let stored =
            || Arc::new(store.json(Document::Addresses).ok().flatten().unwrap_or_default());
        let before = if is_shared && (served.is_standby || listed.is_none()) {
            Some(stored())
        } else {
            listed
        };
        let Some(routines) = routines.map(Arc::new).or(before.clone()) else { return true };
        if is_shared && Some(&routines) != before.as_ref() {
            let _ = store.write_json(Document::Addresses, &routines);
        }
        let (keys, registered) = (served.account.keys(), store.registered().unwrap_or_default());
        if store.check_reached_since(began).is_err() {
            return false;
        }
        let keys = keys.inspect_err(|error| tracing::warn!("no key opens it: {error}"));
        let listing = Listing::new(served, keys.ok(), routines, registered);

        let mut index = self.write();
        let other =
            index.tenants.get(name).map(|old| &old.served).filter(|old| !Arc::ptr_eq(old, served));
        if served.stopping.is_cancelled() || (served.is_standby && other.is_some()) {
            return true;
        }
        if let Some(old) = other {
            old.stopping.cancel();
        }
        index.remove(name);
        index
            .credentials
            .extend(listing.credentials.keys().map(|each| (each.clone(), name.clone())));
        index.tenants.insert(name.clone(), listing);
        true
    }

    /// Has its keys and addresses lead to one on standby.
    pub(super) fn stand_by(&self, standby: Arc<ServedTenant>) {
        if let Some(listing) = self.write().tenants.get_mut(&standby.account.home.name) {
            std::mem::replace(&mut listing.served, standby).stopping.cancel();
        }
    }

    pub(super) fn remove(&self, name: &str) {
        let mut index = self.write();
        if let Some(listing) = index.tenants.get(name) {
            listing.served.stopping.cancel();
        }
        index.remove(name);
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

    pub(super) fn keys_of(&self, name: &str) -> Keys {
        self.read().tenants.get(name).and_then(|listing| listing.keys.clone()).unwrap_or_default()
    }

    /// The single root, if it may be read with no key.
    pub(super) fn keyless(&self) -> Option<Arc<ServedTenant>> {
        let index = self.read();
        let listing = index.tenants.get("")?;
        listing.keys.as_ref()?.is_open().then(|| listing.served.clone())
    }

    pub(super) fn by_key(&self, key: &str) -> Option<(Arc<ServedTenant>, Role)> {
        let (index, key) = (self.read(), fingerprint(key));
        let all =
            [(Credential::Access(key.clone()), Role::Owner), (Credential::Read(key), Role::Reader)];
        all.iter()
            .find_map(|(credential, role)| Some((index.behind(credential)?.served.clone(), *role)))
    }

    pub(super) fn by_badge_owner(&self, owner: &str) -> Option<Arc<ServedTenant>> {
        Some(self.read().behind(&Credential::Badges(fingerprint(owner)))?.served.clone())
    }

    pub(super) fn by_ping_key(&self, key: &str, slug: &str) -> Option<(Arc<ServedTenant>, Pinged)> {
        let index = self.read();
        let listing = index.behind(&Credential::Ping(fingerprint(key)))?;
        let pinged = match listing.slugs.get(slug).map(Vec::as_slice) {
            None if listing.routines.contains_key(slug) => listing.pinged(slug),
            Some([id]) if !listing.routines.contains_key(slug) => listing.pinged(id),
            Some(_) => Pinged::Ambiguous,
            None if listing.registered.contains_key(slug) => listing.pinged(slug),
            None => Pinged::Unknown(slug.into()),
        };
        Some((listing.served.clone(), pinged))
    }

    pub(super) fn by_uuid(&self, uuid: &str) -> Option<(Arc<ServedTenant>, Pinged)> {
        let (index, credential) =
            (self.read(), Credential::Uuid(fingerprint(uuid.to_ascii_lowercase())));
        let listing = index.behind(&credential)?;
        Some((
            listing.served.clone(),
            listing.pinged(listing.credentials.get(&credential)?.as_ref()?),
        ))
    }

    fn read(&self) -> RwLockReadGuard<'_, Index> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Index> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Listing {
    fn new(
        served: &Arc<ServedTenant>,
        keys: Option<Keys>,
        routines: Arc<Addresses>,
        definitions: Definitions,
    ) -> Self {
        let mut credentials = HashMap::new();
        if let Some(keys) = &keys {
            let whole_tenant = [
                keys.access.as_ref().map(fingerprint).map(Credential::Access),
                keys.read.as_ref().map(fingerprint).map(Credential::Read),
                keys.ping.as_ref().map(fingerprint).map(Credential::Ping),
                keys.badge_owner().map(fingerprint).map(Credential::Badges),
            ];
            credentials
                .extend(whole_tenant.into_iter().flatten().map(|credential| (credential, None)));
            let listed = routines.iter().map(|(id, own)| (id, keys.uuid(id, own.as_deref())));
            for (id, uuid) in listed
                .chain(definitions.iter().map(|(id, each)| (id, keys.uuid_of_registered(id, each))))
            {
                let uuid = uuid.map(fingerprint).map(Credential::Uuid);
                credentials.extend(uuid.map(|uuid| (uuid, Some(id.clone()))));
            }
        }
        let (mut registered, mut slugs) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (id, definition) in definitions {
            if !definition.slug.is_empty() {
                slugs.entry(definition.slug.clone()).or_default().push(id.clone());
            }
            registered.insert(id, PingRules::from(&definition));
        }
        Self { served: served.clone(), keys, routines, registered, slugs, credentials }
    }

    fn pinged(&self, id: &str) -> Pinged {
        Pinged::Routine(id.into(), self.registered.get(id).copied().unwrap_or_default())
    }
}

impl From<&Definition> for PingRules {
    fn from(&Definition { paused, manual_resume, post_only, .. }: &Definition) -> Self {
        Self { paused, manual_resume, post_only }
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
