//! What hosts tell one another through PostgreSQL's notifications. Each only wakes its hearer, who
//! finds the facts in the tables.

use probehost_core::subject::SubjectId;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

pub(super) const CHANNEL: &str = "probehost";

/// Each name is a tenant's.
#[derive(Serialize, Deserialize)]
pub(crate) enum News {
    /// Hosts, sightings or leases have changed.
    Fleet,
    /// Its keys, its register, its addresses or its approvals have.
    Listing(String),
    /// One that does not have its lease has committed.
    State(String),
    Pings {
        tenant: String,
        is_urgent: bool,
    },
    Reply(String),
    /// Its owner is to do this, and then answer with the id.
    Asked {
        tenant: String,
        id: String,
        work: Asked,
    },
    Answered(String),
    /// Not sent: all that was announced before this was made has been heard.
    #[serde(skip)]
    Barrier(oneshot::Sender<()>),
    /// Not sent: some may have been missed.
    #[serde(skip)]
    Reconnected,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Asked {
    /// To judge every run that has been reported.
    CatchUp,
    Check(Option<SubjectId>),
}

impl News {
    pub(super) fn payload(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}
