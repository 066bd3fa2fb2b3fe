//! The database. Each subject is one row of JSON, and a commit is one transaction.

use std::path::Path;
use std::time::Duration;

use probehost_core::alerts::Message;
use probehost_core::state::State;
use probehost_core::subject::SubjectId;
use probehost_core::time::Time;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::archive;
use crate::store::rows::{Rows, TABLES};
use crate::store::{Part, Upkeep};

/// `user_version` counts how many have been applied. A released one never changes.
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE documents (key TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE integrations (key TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE routines (key TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE alerts (key TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE history (subject TEXT NOT NULL, at INTEGER NOT NULL, status TEXT NOT NULL, reason TEXT);
    CREATE INDEX history_by_subject ON history (subject, at);
    CREATE INDEX history_by_time ON history (at);
    ",
    "-- From this version on, a row may have `true` for the last cycle's time.",
    "-- From this version on, none has: see `body_of`. All checks are in the document `checks`.",
"
DROP INDEX history_by_subject;
    CREATE INDEX history_by_subject ON history (subject, at, status);
CREATE TABLE outbox (key TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE runs (
        routine TEXT NOT NULL, number INTEGER NOT NULL, started INTEGER, ended INTEGER, outcome TEXT,
        exit_code INTEGER, duration_ms INTEGER, error TEXT, output TEXT, PRIMARY KEY (routine, number)
    ) WITHOUT ROWID;
    CREATE TABLE totals (
        subject TEXT NOT NULL, hour INTEGER NOT NULL, status TEXT NOT NULL, up INTEGER NOT NULL,
        down INTEGER NOT NULL, PRIMARY KEY (subject, hour, status)
    ) WITHOUT ROWID;
    ",
];

#[derive(Debug, thiserror::Error)]
pub(super) enum DatabaseError {
    #[error("{0}")]
    Corrupt(String),
    #[error("{0}")]
    Unusable(String),
    #[error("it is from a newer release")]
    Newer,
}

pub(super) type Result<T, E = DatabaseError> = std::result::Result<T, E>;

impl From<rusqlite::Error> for DatabaseError {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::{CannotOpen, DatabaseCorrupt, NotADatabase, Unknown};
        // A missing table, or a column of the wrong type, has no code of its own.
        match error.sqlite_error_code() {
            Some(DatabaseCorrupt | NotADatabase | Unknown) | None => {
                Self::Corrupt(error.to_string())
            }
            // Its own message has the whole path, which a tenant is not to see.
            Some(CannotOpen) => Self::Unusable("it cannot be opened".into()),
            Some(_) => Self::Unusable(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for DatabaseError {
    fn from(error: serde_json::Error) -> Self {
        Self::Corrupt(format!("a row is not valid: {error}"))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
}

/// The state, less any rows that could not be read.
pub(super) struct Loaded {
    pub(super) state: State,
    pub(super) damaged: Vec<String>,
    pub(super) is_part: bool,
}

pub(super) struct Database {
    pub(super) connection: Connection,
    /// How many migrations it was found to have had.
    version: usize,
    rows: Rows,
}

impl Database {
    pub(super) fn open(path: &Path, access: Access) -> Result<Self> {
        let flags = match access {
            Access::Read => OpenFlags::SQLITE_OPEN_READ_ONLY,
            Access::Write => {
                let made = path.parent().map(std::fs::create_dir_all).transpose();
                made.map_err(|error| DatabaseError::Unusable(error.to_string()))?;
                OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE
            }
        };
        let connection =
            Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_timeout(Duration::from_secs(2))?;
        Ok(Self { connection, version: 0, rows: Rows::default() })
    }

    /// Reads any earlier version as it is, so that a full disk does not stop an upgrade. `None` if
    /// nothing has been saved yet.
    pub(super) fn load(&mut self, part: &Part) -> Result<Option<Loaded>> {
        match self.load_rows(part)? {
            // What a damaged row held is taken from the JSON files, which are whole.
            Some(loaded) if loaded.is_part && !loaded.damaged.is_empty() => {
                self.load_rows(&Part::Whole)
            }
            loaded => Ok(loaded),
        }
    }

    fn load_rows(&mut self, part: &Part) -> Result<Option<Loaded>> {
        let (transaction, rows) = (&self.connection.transaction()?, &mut self.rows);
        let version: u32 =
            transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
        self.version = version as usize;
        match self.version {
            0 => return Ok(None),
            newer if newer > MIGRATIONS.len() => return Err(DatabaseError::Newer),
            _ => {}
        }
        let mut state = State::default();
        let mut read = |state: &mut State, table, body: &str, only: Option<&[String]>| {
            select(transaction, table, body, only, |key, json| {
                rows.take_in(state, table, key, json)
            })
        };
        if read(&mut state, "documents", "body", None)? == 0 {
            return Ok(None);
        }
        if self.version >= 4 {
            read(&mut state, "outbox", "body", None)?;
        }
        let routines = match part {
            Part::Routines(ids) if self.version == MIGRATIONS.len() => Some(ids.as_slice()),
            _ => None,
        };
        let subjects = routines.map(|ids| {
            let queued = state.alerts.outbox.queue.iter().flat_map(Message::subjects).cloned();
            Vec::from_iter(
                ids.iter().map(|id| SubjectId::routine(id)).chain(queued).map(|id| id.to_string()),
            )
        });
        let last_run = state.meta.last_run_at;
        let body = |member| body_of(self.version, member, last_run);
        read(&mut state, "integrations", &body("$.lastChecked"), None)?;
        read(&mut state, "routines", &body("$.registration.last_seen"), routines)?;
        read(&mut state, "alerts", "body", subjects.as_deref())?;
        Ok(Some(Loaded {
            state,
            damaged: std::mem::take(&mut rows.damaged),
            is_part: routines.is_some(),
        }))
    }

    pub(super) fn save(&mut self, state: &mut State, upkeep: Upkeep<'_>) -> Result<()> {
        // After a failure nothing is known about the rows, and all are written again.
        let mut rows = std::mem::take(&mut self.rows);
        // Making and deleting a journal for each commit costs more than the commit.
        self.connection
            .execute_batch("PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 262144")?;
        let path = self.connection.path().map(std::path::PathBuf::from);
        let transaction = self.connection.transaction()?;
        if self.version < MIGRATIONS.len() {
            // It holds what jobs print. Its journal takes its permissions only when that is made.
            for file in
                path.iter().flat_map(|path| [path.clone(), path.with_extension("db-journal")])
            {
                let _ = std::fs::set_permissions(
                    file,
                    std::os::unix::fs::PermissionsExt::from_mode(0o600),
                );
            }
            MIGRATIONS[self.version..].iter().try_for_each(|sql| transaction.execute_batch(sql))?;
            transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
            // Each row is written again, in today's form.
            rows = Rows::default();
        }
        if rows.is_empty() {
            TABLES
                .iter()
                .try_for_each(|table| transaction.execute_batch(&format!("DELETE FROM {table}")))?;
        }
        rows.save(state, &mut |table, key, body| {
            match body {
                Some(body) => {
                    let upsert = format!("INSERT INTO {table} VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET body = excluded.body");
                    transaction.prepare_cached(&upsert)?.execute([key, &body])?
                }
                None => transaction.prepare_cached(&format!("DELETE FROM {table} WHERE key = ?"))?.execute([key])?,
            };
            Ok::<_, DatabaseError>(())
        })?;
        if let Upkeep::StartOver(totals) = upkeep {
            archive::start_over(&transaction, totals)?;
        }
        archive::add(&transaction, &state.unsaved)?;
        if let Upkeep::Prune(now) = upkeep {
            archive::prune(&transaction, now)?;
        }
        transaction.commit()?;
        (self.version, self.rows) = (MIGRATIONS.len(), rows);
        Ok(())
    }
}

/// Hands over each row, and counts them. `body` is the SQL that gives a row's JSON. With `only`, the
/// rows of routines are left out unless their keys are among those.
fn select(
    connection: &Connection,
    table: &str,
    body: &str,
    only: Option<&[String]>,
    mut take: impl FnMut(&str, &str),
) -> Result<usize> {
    let listed = "key IN (SELECT value FROM json_each(?))";
    let condition = match (only, table) {
        (None, _) => "key NOT NULL",
        (Some(_), "routines") => listed,
        (Some(_), _) => &format!("{listed} OR key < 'routine:' OR key >= 'routine;'"),
    };
    let query =
        format!("SELECT CAST(key AS BLOB), CAST({body} AS BLOB) FROM {table} WHERE {condition}");
    let mut select = connection.prepare(&query)?;
    let keys = only.map(serde_json::to_string).transpose()?;
    let (mut rows, mut count) = (select.query(rusqlite::params_from_iter(keys))?, 0);
    while let Some(row) = rows.next()? {
        let (key, body): (Vec<u8>, Vec<u8>) = row.try_into()?;
        take(&String::from_utf8_lossy(&key), &String::from_utf8_lossy(&body));
        count += 1;
    }
    Ok(count)
}

/// The SQL that gives a row's JSON. Version 2 stored `true` for a `member` that held the time of the
/// last run.
fn body_of(version: usize, member: &str, last_run: Option<Time>) -> String {
    match (version, last_run) {
        (2, Some(time)) => format!(
            "CASE WHEN NOT json_valid(body) THEN body
                  WHEN json_type(body, '{member}') = 'true' THEN json_set(body, '{member}', '{time}')
                  ELSE body END"
        ),
        _ => "body".into(),
    }
}
