//! Which hosts there are, which tenants each can see, and which it has the lease on.

use std::collections::BTreeSet;
use std::time::SystemTime;

use probehost_core::time::Seconds;

use super::database::{Database, Result, query};
use super::news::News;
use super::session::SessionId;

/// Those with a column `tenant`.
const TABLES: [&str; 7] = ["state", "documents", "journals", "pings", "history", "totals", "runs"];
const IS_SEEN: &str =
    "EXISTS (SELECT FROM sightings JOIN live_hosts ON id = host WHERE tenant = tenants.name)";

#[derive(Clone, PartialEq)]
pub(crate) struct Host {
    pub(crate) id: SessionId,
    pub(crate) name: String,
}

/// A tenant that has not left.
pub(crate) struct Member {
    pub(crate) name: String,
    /// Only live hosts are named.
    pub(crate) owner: Option<SessionId>,
    pub(crate) seen_by: Vec<SessionId>,
    /// Differs once its keys or its ping addresses have changed.
    pub(crate) listing: i64,
}

impl Database {
    /// Those that serve.
    pub(crate) fn hosts(&self) -> Result<Vec<Host>> {
        let rows = self.query("SELECT id, name FROM live_hosts WHERE serves ORDER BY id", &[])?;
        Ok(rows.iter().map(|row| Host { id: row.get(0), name: row.get(1) }).collect())
    }

    pub(crate) fn members(&self) -> Result<Vec<Member>> {
        // One host's mount may have been slower than another's to show that a folder is back.
        let is_back = format!(
            "UPDATE tenants SET left_at = NULL WHERE left_at < now() - interval '1 minute' AND {IS_SEEN}"
        );
        self.query(&is_back, &[])?;
        let select = "WITH live AS MATERIALIZED (SELECT id FROM live_hosts), seen AS (
                SELECT tenant, array_agg(host ORDER BY host) AS hosts FROM sightings JOIN live ON id = host GROUP BY tenant)
            SELECT name, live.id, coalesce(hosts, '{}'), listing
            FROM tenants LEFT JOIN live ON live.id = owner LEFT JOIN seen ON tenant = name
            WHERE left_at IS NULL OR hosts IS NOT NULL ORDER BY name";
        let member = |row: &tokio_postgres::Row| Member {
            name: row.get(0),
            owner: row.get(1),
            seen_by: row.get(2),
            listing: row.get(3),
        };
        Ok(self.query(select, &[])?.iter().map(member).collect())
    }

    /// The keys of all that have anything stored.
    pub(crate) fn stored(&self) -> Result<BTreeSet<String>> {
        let select = "SELECT tenant FROM state WHERE kind = 'documents' AND key = 'meta' UNION SELECT tenant FROM documents";
        Ok(self.query(select, &[])?.iter().map(|row| row.get(0)).collect())
    }

    /// Those that left so long ago that a folder of that name may be a newcomer's.
    pub(crate) fn long_gone(&self, seconds: Seconds) -> Result<Vec<String>> {
        let select = format!(
            "SELECT name FROM tenants WHERE left_at <= now() - make_interval(secs => $1) AND NOT {IS_SEEN}"
        );
        Ok(self.query(&select, &[&(seconds as f64)])?.iter().map(|row| row.get(0)).collect())
    }

    pub(crate) fn see(&self, host: SessionId, names: &[String]) -> Result<()> {
        let insert = "WITH known AS (
                INSERT INTO tenants (name) SELECT name FROM unnest($2::text[]) AS name ORDER BY name
                ON CONFLICT (name) DO UPDATE SET left_at = NULL WHERE tenants.left_at IS NOT NULL
            ) INSERT INTO sightings SELECT unnest($2), $1 ON CONFLICT DO NOTHING";
        self.change_fleet(insert, &[&host, &names]).map(drop)
    }

    /// `have_left` unless it is this host that has lost sight of them, as when its disk is unmounted.
    pub(crate) fn lose_sight(
        &self,
        host: SessionId,
        names: &[String],
        have_left: bool,
    ) -> Result<()> {
        let delete =
            "WITH gone AS (UPDATE tenants SET left_at = now() WHERE name = ANY ($2) AND $3)
            DELETE FROM sightings WHERE host = $1 AND tenant = ANY ($2)";
        self.change_fleet(delete, &[&host, &names, &have_left]).map(drop)
    }

    /// Gives those whose lease it got.
    pub(crate) fn take_leases(&self, host: SessionId, names: &[String]) -> Result<Vec<String>> {
        let take = "UPDATE tenants SET owner = $1 WHERE name = ANY ($2) AND EXISTS (SELECT FROM live_hosts WHERE id = $1)
            AND (owner = $1 OR NOT EXISTS (SELECT FROM live_hosts WHERE id = owner)) RETURNING name";
        Ok(self.change_fleet(take, &[&host, &names])?.iter().map(|row| row.get(0)).collect())
    }

    pub(crate) fn give_up_leases(&self, host: SessionId, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        self.change_fleet(
            "UPDATE tenants SET owner = NULL WHERE owner = $1 AND name = ANY ($2)",
            &[&host, &names],
        )
        .map(drop)
    }

    /// Keeps all that a tenant has under another key.
    pub(crate) fn set_aside(&self, name: &str, key: &str) -> Result<()> {
        self.run(async |client| {
            let transaction = client.transaction().await?;
            let delete = "WITH unseen AS (DELETE FROM sightings WHERE tenant = $1), unclaimed AS (DELETE FROM claims WHERE tenant = $1)
                DELETE FROM tenants WHERE name = $1 ";
            query(&transaction, delete, &[&name]).await?;
            for table in TABLES {
                query(&transaction, &format!("UPDATE {table} SET tenant = $2 WHERE tenant = $1"), &[&name, &key]).await?;
            }
            Ok(transaction.commit().await?)
        })?;
        self.forget_versions(Some(name));
        self.announce(&News::Listing(name.into()));
        self.announce(&News::Fleet);
        Ok(())
    }

    pub(crate) fn with_waiting_pings(&self, owner: SessionId) -> Result<Vec<String>> {
        let select =
            "SELECT name FROM journals JOIN tenants ON name = tenant WHERE size > 0 AND owner = $1";
        Ok(self.query(select, &[&owner])?.iter().map(|row| row.get(0)).collect())
    }

    /// How each of a host's tenants stands, for the other hosts to show.
    pub(crate) fn save_summaries(
        &self,
        owner: SessionId,
        names: &[String],
        summaries: &[String],
    ) -> Result<()> {
        let save = "UPDATE tenants SET summary = given.summary, summary_at = clock_timestamp()
            FROM unnest($2::text[], $3::text[]) AS given (name, summary) WHERE tenants.name = given.name AND owner = $1";
        self.query(save, &[&owner, &names, &summaries]).map(drop)
    }

    /// Each name and summary, and when that was saved.
    pub(crate) fn summaries(&self, since: SystemTime) -> Result<Vec<(String, String, SystemTime)>> {
        let rows = self.query(
            "SELECT name, summary, summary_at FROM tenants WHERE summary_at > $1",
            &[&since],
        )?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1), row.get(2))).collect())
    }

    /// One host at a time, so that none waits for rows that another locked in another order.
    fn change_fleet(
        &self,
        sql: &str,
        params: super::database::Params<'_>,
    ) -> Result<Vec<tokio_postgres::Row>> {
        let rows = self.run(async |client| {
            let transaction = client.transaction().await?;
            query(&transaction, "SELECT pg_advisory_xact_lock(hashtext('probehost fleet'))", &[])
                .await?;
            let rows = query(&transaction, sql, params).await?;
            transaction.commit().await?;
            Ok(rows)
        })?;
        self.announce(&News::Fleet);
        Ok(rows)
    }
}
