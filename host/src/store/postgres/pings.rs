//! Storing pings. All that arrive during one commit share the next, whichever tenants they are for.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use probehost_core::routines::ScrubbedPing;
use tokio::sync::oneshot;

use super::database::{Database, Result, query};
use super::news::News;
use crate::platform::locked;
use crate::store::{MANY_PINGS_WAITING, MOST_PINGS_WAITING, too_many_pings};

/// The journals' rows are locked in order, so that two hosts cannot wait for each other.
const INSERT: &str = "WITH given AS (
        SELECT * FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS given (tenant, body, place)
    ), journal AS (
        INSERT INTO journals SELECT tenant, sum(octet_length(body)) FROM given GROUP BY tenant ORDER BY tenant
        ON CONFLICT (tenant) DO UPDATE SET size = journals.size + excluded.size
        WHERE journals.size + excluded.size <= $3 RETURNING tenant, size
    ), added AS (
        INSERT INTO pings (tenant, body) SELECT tenant, body FROM given JOIN journal USING (tenant) ORDER BY place
    ) SELECT tenant, size FROM journal";

pub(super) struct WaitingPings {
    tenant: String,
    bodies: Vec<String>,
    has_failure: bool,
    stored: oneshot::Sender<io::Result<u64>>,
}

impl Database {
    /// Returns once they are committed, with the size of all that wait for that tenant.
    /// Its owner is told of them.
    pub(crate) async fn add_pings(&self, tenant: &str, pings: &[ScrubbedPing]) -> io::Result<u64> {
        let bodies = pings.iter().map(serde_json::to_string).collect::<Result<_, _>>()?;
        let has_failure = pings.iter().any(|each| each.ping.signal.is_failure());
        let (stored, outcome) = oneshot::channel();
        locked(&self.pings).push(WaitingPings {
            tenant: tenant.into(),
            bodies,
            has_failure,
            stored,
        });
        self.pings_are_waiting.notify_one();
        outcome.await.map_err(io::Error::other)?
    }

    /// Never returns.
    pub(super) async fn keep_storing_pings(self: Arc<Self>) {
        loop {
            self.pings_are_waiting.notified().await;
            let batch = std::mem::take(&mut *locked(&self.pings));
            if batch.is_empty() {
                continue;
            }
            let sizes =
                self.insert_pings(&batch).await.inspect(|sizes| self.announce_pings(&batch, sizes));
            for WaitingPings { tenant, stored, .. } in batch {
                let _ = stored.send(match &sizes {
                    Ok(sizes) => sizes.get(&tenant).copied().ok_or_else(too_many_pings),
                    Err(error) => Err(io::Error::other(error.to_string())),
                });
            }
        }
    }

    /// Pings that join others need no news of their own, since they will be taken with those.
    fn announce_pings(&self, batch: &[WaitingPings], sizes: &HashMap<String, u64>) {
        let mut added = HashMap::<_, (u64, bool)>::new();
        for waiting in batch {
            let (size, has_failure) = added.entry(&waiting.tenant).or_default();
            *size += waiting.bodies.iter().map(|body| body.len() as u64).sum::<u64>();
            *has_failure |= waiting.has_failure;
        }
        for (tenant, &size) in sizes {
            let (added, has_failure) = added[tenant];
            let is_urgent = has_failure || size > MANY_PINGS_WAITING;
            if is_urgent || size == added {
                self.announce(&News::Pings { tenant: tenant.clone(), is_urgent });
            }
        }
    }

    /// Gives the size of each journal that had room.
    async fn insert_pings(&self, batch: &[WaitingPings]) -> Result<HashMap<String, u64>> {
        let (mut tenants, mut bodies) = (Vec::new(), Vec::new());
        for waiting in batch {
            tenants.extend(std::iter::repeat_n(&waiting.tenant, waiting.bodies.len()));
            bodies.extend(&waiting.bodies);
        }
        let most = MOST_PINGS_WAITING.cast_signed();
        let rows = self
            .with_connection(async |client| {
                query(client, INSERT, &[&tenants, &bodies, &most]).await
            })
            .await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get::<_, i64>(1).cast_unsigned())).collect())
    }
}
