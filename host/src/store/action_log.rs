//! Who changed what. It is kept whether or not the audit logs are on.

use std::io;

use probehost_core::subject::SubjectId;
use probehost_core::time::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Document, Store};

const KEPT: usize = 1000;

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Action)]
pub(crate) struct Entry {
    pub(crate) at: Time,
    /// Such as `the access key over HTTP, from 10.0.0.7`.
    pub(crate) actor: String,
    pub(crate) action: String,
    pub(crate) subject: Option<SubjectId>,
    pub(crate) message: String,
}

/// Newest first.
pub(crate) fn read(store: &dyn Store) -> io::Result<Vec<Entry>> {
    Ok(store.json(Document::ActionLog)?.unwrap_or_default())
}

/// For a caller that holds the lease.
pub(crate) fn add(store: &dyn Store, entry: Entry) -> io::Result<()> {
    let mut all = read(store)?;
    all.insert(0, entry);
    all.truncate(KEPT);
    store.write_json(Document::ActionLog, &all)
}
