//! A tenant's issued keys, for whoever may have them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use crate::app::{Account, Tenant};
use crate::store::OpenError;
use crate::store::keys::Keys;

#[derive(Serialize, ToSchema)]
#[schema(as = Keys)]
#[serde(rename_all = "camelCase")]
pub(crate) struct KeysView {
    access_key: Option<String>,
    read_key: Option<String>,
    ping_key: Option<String>,
    /// Each routine's ping UUID, by its id.
    uuids: BTreeMap<String, Option<String>>,
}

impl KeysView {
    /// A key that a root chose is left out.
    pub(crate) async fn of(account: &Arc<Account>, keys: &Keys) -> Result<Self, OpenError> {
        let known = account.store.state()?.routines;
        // Nothing that a tenant writes may keep its keys from being shown.
        let listed = match Tenant::load(account) {
            Ok(tenant) => tenant.sources().readable(&known).await,
            Err(_) => Vec::new(),
        };
        let known = known.into_iter().map(|(id, known)| (id, known.registration.uuid));
        let all = known.chain(listed.into_iter().map(|routine| (routine.id, routine.uuid)));
        let mut uuids =
            BTreeMap::from_iter(all.map(|(id, own)| (id.clone(), keys.uuid(&id, own.as_deref()))));
        let registered = account.store.registered().unwrap_or_default();
        uuids.extend(
            registered.iter().map(|(id, each)| (id.clone(), keys.uuid_of_registered(id, each))),
        );
        Ok(Self {
            access_key: keys.access.clone().filter(|_| !keys.access_is_chosen),
            read_key: keys.read.clone(),
            ping_key: keys.ping.clone().filter(|_| !keys.ping_is_chosen),
            uuids,
        })
    }
}
