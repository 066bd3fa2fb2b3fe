//! How each tenant's cycles are going, passed from its owner to the other hosts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::Cluster;
use crate::serve::Server;
use crate::serve::served::{CycleStatus, ServedTenant};
use crate::store::OpenError;
use crate::store::postgres::SessionId;

/// One that was saved earlier may be committed later.
const OVERLAP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Summaries {
    saved: HashMap<String, CycleStatus>,
    /// By the database's clock.
    latest_read: Option<SystemTime>,
}

impl Summaries {
    pub(super) fn exchange<'a>(
        &mut self,
        server: &Server,
        session: SessionId,
        own: impl Iterator<Item = &'a Arc<ServedTenant>>,
    ) -> Result<(), OpenError> {
        let database = &Cluster::of(server).database;
        let now = HashMap::from_iter(
            own.map(|served| (served.account.home.name.clone(), served.status())),
        );
        let (mut names, mut summaries) = (Vec::new(), Vec::new());
        for (name, status) in &now {
            if self.saved.get(name).is_none_or(|before| !is_same(before, status)) {
                names.push(String::clone(name));
                summaries.push(serde_json::to_string(status)?);
            }
        }
        if !names.is_empty() {
            database.save_summaries(session, &names, &summaries)?;
        }
        self.saved = now;

        for (name, summary, at) in database
            .summaries(self.latest_read.map_or(SystemTime::UNIX_EPOCH, |at| at - OVERLAP))?
        {
            self.latest_read = self.latest_read.max(Some(at));
            let standby = server.directory.named(&name).filter(|served| served.is_standby);
            if let (Some(served), Ok(theirs)) =
                (standby, serde_json::from_str::<CycleStatus>(&summary))
            {
                served.cycles().adopt(theirs);
            }
        }
        Ok(())
    }
}

fn is_same(before: &CycleStatus, now: &CycleStatus) -> bool {
    Arc::ptr_eq(&before.summary, &now.summary)
        && before.obstacle == now.obstacle
        && before.stalled == now.stalled
}
