//! The sole right to some work on one tenant. It is a row, and so holds no connection.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::database::{Database, Result};
use super::{PostgresStore, SessionId, lost};
use crate::platform::locked;
use crate::store::Hold;

/// True while session `$2` is live and, if `$3`, has the lease on tenant `$1`.
pub(super) const MAY_ACT: &str = "EXISTS (SELECT FROM live_hosts WHERE id = $2)
    AND (NOT $3 OR EXISTS (SELECT FROM tenants WHERE name = $1 AND owner = $2))";

pub(super) struct RowClaim {
    database: Arc<Database>,
    tenant: String,
    work: String,
    pub(super) session: SessionId,
    pub(super) token: i64,
}

impl RowClaim {
    /// `None` if another has it.
    pub(super) fn take(store: &PostgresStore, work: &str) -> Result<Option<Self>> {
        let (database, session) = (store.database.clone(), store.session()?);
        // Within this process that is known without asking, and a row that is left over is ours.
        if !locked(&database.claims).insert((store.tenant.clone(), work.into())) {
            return Ok(None);
        }
        let token = database.last_token.fetch_add(1, Relaxed);
        let claim =
            Self { database, tenant: store.tenant.clone(), work: work.into(), session, token };
        let take = format!(
            "WITH allowed AS (SELECT WHERE {MAY_ACT}), taken AS (
                INSERT INTO claims SELECT $1, $4, $2, $5 FROM allowed
                ON CONFLICT (tenant, work) DO UPDATE SET host = $2, token = $5
                WHERE claims.host = $2 OR NOT EXISTS (SELECT FROM live_hosts WHERE id = claims.host)
                RETURNING 1)
            SELECT EXISTS (SELECT FROM taken) FROM allowed"
        );
        let rows = store
            .query(&take, &[&store.tenant, &session, &store.owner.is_some(), &work, &token])?;
        Ok(rows.first().ok_or_else(lost)?.get::<_, bool>(0).then_some(claim))
    }
}

impl Hold for RowClaim {
    fn is_held(&self) -> bool {
        self.database.session() == Some(self.session)
    }
}

impl Drop for RowClaim {
    fn drop(&mut self) {
        let key = (std::mem::take(&mut self.tenant), std::mem::take(&mut self.work));
        locked(&self.database.claims).remove(&key);
        self.database.add_chore(|chores| chores.released.push((key.0, self.token)));
    }
}
