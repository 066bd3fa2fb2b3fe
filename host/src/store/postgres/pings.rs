//! Storing pings. All that arrive during one commit share the next, whichever tenants they are for.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use tokio::sync::oneshot;

use super::database::{Database, Result, query, wait_for};
use crate::platform::locked;
use crate::store::{MOST_PINGS_WAITING, too_many_pings};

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
    stored: oneshot::Sender<io::Result<u64>>,
}

impl Database {
    /// Returns once they are committed, with the size of all that wait for that tenant.
    pub(super) fn add_pings(&self, tenant: &str, bodies: Vec<String>) -> io::Result<u64> {
        let (stored, outcome) = oneshot::channel();
        locked(&self.pings).push(WaitingPings { tenant: tenant.into(), bodies, stored });
        self.pings_are_waiting.notify_one();
        wait_for(outcome).map_err(io::Error::other)?
    }

    /// Never returns.
    pub(super) async fn keep_storing_pings(self: Arc<Self>) {
        loop {
            self.pings_are_waiting.notified().await;
            let batch = std::mem::take(&mut *locked(&self.pings));
            if batch.is_empty() {
                continue;
            }
            let sizes = self.insert_pings(&batch).await;
            for WaitingPings { tenant, stored, .. } in batch {
                let _ = stored.send(match &sizes {
                    Ok(sizes) => sizes.get(&tenant).copied().ok_or_else(too_many_pings),
                    Err(error) => Err(io::Error::other(error.to_string())),
                });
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
