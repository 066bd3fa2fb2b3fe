//! The back end that several hosts share. PostgreSQL does all the coordinating, and nothing stands
//! in for it while it is away, since that would split the state.

mod address;
mod archive;
mod chores;
mod claim;
mod database;
mod lease;
mod news;
mod pings;
mod roster;
mod session;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use probehost_core::routines::ScrubbedPing;
use probehost_core::state::State;
use probehost_core::time::Time;
use tokio_postgres::Row;

use self::chores::Unwritten;
use self::claim::{MAY_ACT, RowClaim};
pub(crate) use self::database::Database;
use self::database::{Params, Result};
use self::lease::PostgresLease;
pub(crate) use self::news::{Asked, News};
pub(crate) use self::roster::{Host, Member};
pub(crate) use self::session::SessionId;
use super::{
    Archive, Claim, Document, Family, Hold, Lease, OpenError, Part, Pings, Store, Version,
};
use crate::platform::{Home, clock, locked, random};

const WRITE_DOCUMENT: &str = "INSERT INTO documents (tenant, name, body) VALUES ($1, $2, $3)
    ON CONFLICT (tenant, name) DO UPDATE SET body = excluded.body, version = excluded.version";
/// Longer than a dead host's claim lasts.
const WAIT_FOR_PINGS: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(super) struct PostgresStore {
    database: Arc<Database>,
    home: Arc<Home>,
    tenant: String,
    /// The session that has the tenant's lease, for the store that runs its cycles under `serve`.
    owner: Option<SessionId>,
    last_failure: Arc<Mutex<Option<(Time, String)>>>,
}

impl PostgresStore {
    pub(super) fn new(
        database: &Arc<Database>,
        home: &Arc<Home>,
        key: &str,
        owner: Option<SessionId>,
    ) -> Self {
        Self {
            database: database.clone(),
            home: home.clone(),
            tenant: key.into(),
            owner,
            last_failure: Arc::default(),
        }
    }

    fn session(&self) -> Result<SessionId> {
        self.database
            .session()
            .filter(|&now| self.owner.is_none_or(|owner| owner == now))
            .ok_or_else(lost)
    }

    fn run<T>(
        &self,
        work: impl AsyncFnOnce(&mut deadpool_postgres::Object) -> Result<T>,
    ) -> Result<T> {
        self.database.run(work).inspect_err(|error| self.note_failure(error))
    }

    fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        self.run(async |client| database::query(client, sql, params).await)
    }

    fn note_failure(&self, error: &OpenError) {
        if let OpenError::Away(why) = error {
            *locked(&self.last_failure) = Some((clock::now(), why.clone()));
        }
    }

    /// Runs a statement on one document, and in the same transaction tells whoever must know.
    fn change(&self, sql: &str, document: Document<'_>, content: Option<&str>) -> io::Result<()> {
        let (name, body) = (document.name(), content.map(str::as_bytes));
        let news = match document {
            _ if is_listed(document) => Some(News::Listing(self.tenant.clone())),
            Document::Reply(_) if content.is_some() => Some(News::Reply(self.tenant.clone())),
            _ => None,
        };
        let sql = format!(
            "WITH changed AS ({sql} RETURNING 1), listed AS (
                UPDATE tenants SET listing = listing + 1 WHERE name = $1 AND $6 AND EXISTS (SELECT FROM changed)
            ) SELECT pg_notify($4, $5) FROM changed WHERE $5::text IS NOT NULL"
        );
        let payload = news.as_ref().map(News::payload);
        let changed = self.query(
            &sql,
            &[&self.tenant, &name, &body, &news::CHANNEL, &payload, &is_listed(document)],
        );
        self.database.forget_version(&self.tenant, &name);
        changed.map(drop).map_err(io::Error::other)
    }

    /// It is refused if another has made it, or if this host may since have been taken for dead.
    fn mark_as_sent(&self, name: String) -> Result<()> {
        let (session, own) = (self.session()?, random::name().into_bytes());
        let insert = format!(
            "INSERT INTO documents (tenant, name, body) SELECT $1, $4, $5 WHERE {MAY_ACT} RETURNING 1"
        );
        let marked =
            self.query(&insert, &[&self.tenant, &session, &self.owner.is_some(), &name, &own]);
        if marked.is_err() {
            self.database
                .add_chore(|chores| chores.unwanted.push((self.tenant.clone(), name, own)));
        }
        marked?.first().map(drop).ok_or_else(lost)
    }

    fn claim_pings(&self) -> Result<RowClaim> {
        let started = Instant::now();
        loop {
            match RowClaim::take(self, "pings")? {
                Some(claim) => return Ok(claim),
                None if started.elapsed() > WAIT_FOR_PINGS => {
                    return Err(OpenError::Busy("its pings".into()));
                }
                None => std::thread::sleep(
                    (started.elapsed() / 4)
                        .clamp(Duration::from_millis(1), Duration::from_millis(100)),
                ),
            }
        }
    }
}

impl Store for PostgresStore {
    fn peek(&self, part: &Part) -> Result<State> {
        Ok(lease::load(self, part)?.0)
    }

    fn version(&self) -> Version {
        let select = "SELECT hashtextextended(body, 0) FROM state WHERE tenant = $1 AND kind = 'documents' AND key = 'meta'";
        self.database.version(&self.tenant, lease::WORK, || {
            self.query(select, &[&self.tenant]).map(first_version)
        })
    }

    fn archive(&self) -> Box<dyn Archive> {
        Box::new(self.clone())
    }

    fn try_lease(&self, part: &Part) -> Result<(Box<dyn Lease>, State)> {
        let busy = || OpenError::Busy("this tenant".into());
        // An owner waits out a short absence, since it may have a delivery to note.
        if self.owner.is_some() && self.session().is_ok() && self.database.is_settling() {
            return Err(busy());
        }
        let (lease, state) =
            PostgresLease::new(self, RowClaim::take(self, lease::WORK)?.ok_or_else(busy)?, part)?;
        Ok((Box::new(lease), state))
    }

    fn try_claim(&self, work: &str) -> Result<Option<Claim>> {
        let claim = RowClaim::take(self, work).inspect_err(|error| self.note_failure(error))?;
        Ok(claim.map(|claim| Box::new(claim) as Claim))
    }

    fn add_pings(&self, pings: &[ScrubbedPing]) -> io::Result<u64> {
        database::wait_for(self.database.add_pings(&self.tenant, pings))
    }

    fn take_pings(&self, settle: &mut dyn FnMut(Pings<'_>) -> io::Result<()>) -> io::Result<()> {
        let query = |sql, params| self.query(sql, params).map_err(io::Error::other);
        let tenant: Params<'_> = &[&self.tenant];
        if query("SELECT FROM journals WHERE tenant = $1 AND size > 0", tenant)?.is_empty() {
            return Ok(());
        }
        let claim = self.claim_pings().map_err(io::Error::other)?;
        let rows = query("SELECT id, body FROM pings WHERE tenant = $1 ORDER BY id", tenant)?;
        let Some(last) = rows.last().map(|row| row.get::<_, i64>(0)) else { return Ok(()) };
        if !claim.is_held() {
            return Err(io::Error::other(lost()));
        }
        settle(&mut rows.iter().filter_map(|row| serde_json::from_str(row.get(1)).ok()).map(Ok))?;
        let delete = "WITH gone AS (DELETE FROM pings WHERE tenant = $1 AND id <= $2 RETURNING octet_length(body) AS size)
            UPDATE journals SET size = size - (SELECT coalesce(sum(size), 0) FROM gone) WHERE tenant = $1 RETURNING size";
        let left = self.query(delete, &[&self.tenant, &last]).map_err(io::Error::other)?;
        // Those that came meanwhile found others waiting, and so were not announced.
        if left.iter().any(|row| row.get::<_, i64>(0) > 0) {
            self.database.announce(&News::Pings { tenant: self.tenant.clone(), is_urgent: false });
        }
        Ok(())
    }

    fn read(&self, document: Document<'_>) -> io::Result<Option<Vec<u8>>> {
        let rows = self.query(
            "SELECT body FROM documents WHERE tenant = $1 AND name = $2",
            &[&self.tenant, &document.name()],
        );
        // The kind says that the document itself may be sound.
        let rows = rows.map_err(|error| io::Error::new(io::ErrorKind::NotConnected, error))?;
        Ok(rows.first().map(|row| row.get(0)))
    }

    fn write(&self, document: Document<'_>, content: &str) -> io::Result<()> {
        self.change(WRITE_DOCUMENT, document, Some(content))
    }

    fn write_irreplaceable(
        &self,
        document: Document<'_>,
        before: Option<&str>,
        content: &str,
    ) -> io::Result<()> {
        let written = self.write(document, content);
        if written.is_err() {
            let unwritten = Unwritten {
                tenant: self.tenant.clone(),
                name: document.name(),
                before: before.map(Into::into),
                body: content.into(),
            };
            self.database.add_chore(|chores| chores.unwritten.push(unwritten));
        }
        written
    }

    fn create(&self, document: Document<'_>, content: &str) -> io::Result<()> {
        if let Document::SentToken(_) = document {
            return self
                .mark_as_sent(document.name())
                .inspect_err(|error| self.note_failure(error))
                .map_err(io::Error::other);
        }
        let insert =
            "INSERT INTO documents (tenant, name, body) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.change(insert, document, Some(content))
    }

    fn remove(&self, document: Document<'_>) -> io::Result<()> {
        self.change(
            "DELETE FROM documents WHERE tenant = $1 AND name = $2 AND $3::bytea IS NULL",
            document,
            None,
        )
    }

    fn version_of(&self, document: Document<'_>) -> Version {
        let name = document.name();
        let ask = || {
            self.query(
                "SELECT version FROM documents WHERE tenant = $1 AND name = $2",
                &[&self.tenant, &name],
            )
            .map(first_version)
        };
        if is_listed(document) {
            self.database.version(&self.tenant, &name, ask)
        } else {
            ask().ok()?
        }
    }

    fn place_of(&self, document: Document<'_>) -> String {
        format!("the row \"{}\" of the table probehost.documents", document.name())
    }

    fn keys(&self, family: Family) -> io::Result<Vec<String>> {
        let select = "SELECT substr(name, length($2) + 1) FROM documents WHERE tenant = $1 AND starts_with(name, $2) ORDER BY name";
        let rows =
            self.query(select, &[&self.tenant, &family("").name()]).map_err(io::Error::other)?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    fn check_reached_since(&self, began: Time) -> Result<()> {
        let failure = locked(&self.last_failure).clone().filter(|(at, _)| *at >= began);
        match self.database.away().map(|(_, why)| why).or(failure.map(|(_, why)| why)) {
            Some(why) => Err(OpenError::Away(why)),
            None => self.session().map(drop),
        }
    }
}

/// Whether every host must hear when it changes.
fn is_listed(document: Document<'_>) -> bool {
    use Document::{AccessKey, Addresses, Approvals, PingKey, Registered};
    matches!(document, AccessKey | PingKey | Registered | Addresses | Approvals)
}

fn first_version(rows: Vec<Row>) -> Version {
    rows.first().map(|row| row.get::<_, i64>(0).cast_unsigned())
}

fn lost() -> OpenError {
    OpenError::Away(
        "has not heard from this host in time, or has given the tenant to another".into(),
    )
}

/// PostgreSQL's text cannot hold a NUL.
fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
