//! An agent's conversations database, which is only ever read.

use std::fs;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use probehost_core::size::MIB;
use probehost_core::time::Time;
use rusqlite::limits::Limit;
use rusqlite::{Connection, OpenFlags};
use tempfile::{Builder, TempDir};

/// For all queries together. A file can define a view that never ends.
const TIME_LIMIT: Duration = Duration::from_secs(2);

const MOST_CONVERSATIONS: u32 = 2000;
/// The latest, of each conversation.
const MOST_MESSAGES: u32 = 200;
const MOST_TEXT: usize = 16 * MIB;

pub(crate) struct Conversations {
    connection: Connection,
    /// Holds the files of a copy.
    _folder: Option<TempDir>,
}

pub(crate) struct Conversation {
    pub(crate) id: String,
    /// As JSON.
    pub(crate) details: String,
    pub(crate) created_at: Option<Time>,
    /// Each one's id and JSON, oldest first. Only a user's has its JSON.
    pub(crate) messages: Vec<(String, String)>,
}

impl Conversations {
    pub(crate) fn open(path: &Path) -> Result<Self, String> {
        Self::ready(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY), None)
    }

    /// Reads a private copy of a database and of its write-ahead log, so that SQLite opens no
    /// path that a tenant could have chosen.
    pub(crate) fn open_copy(database: &[u8], log: &[u8]) -> Result<Self, String> {
        let copy = || {
            let folder = Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
            fs::write(folder.path().join("copy"), database)?;
            fs::write(folder.path().join("copy-wal"), log).map(|()| folder)
        };
        let folder = copy().map_err(|error| format!("cannot be copied: {}", error.kind()))?;
        let path = folder.path().join("copy");
        Self::ready(
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY),
            Some(folder),
        )
    }

    fn ready(
        connection: rusqlite::Result<Connection>,
        _folder: Option<TempDir>,
    ) -> Result<Self, String> {
        let deadline = Instant::now() + TIME_LIMIT;
        let ready = connection.and_then(|mut connection| {
            // The agent may hold it locked, and must not hold up the cycle.
            connection.busy_timeout(Duration::ZERO)?;
            connection.progress_handler(100, Some(move || Instant::now() > deadline))?;
            connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, 4 * MIB as i32)?;
            connection.pragma_update(None, "trusted_schema", false)?;
            connection.prepare("SELECT conversation_id, conversation_json FROM conversations")?;
            Ok(Self { connection, _folder })
        });
        ready.map_err(|error| format!("cannot be read: {error}"))
    }

    /// Those that have changed since a time, oldest first. Past the limits, the newest.
    pub(crate) fn since(&self, time: Time) -> rusqlite::Result<Vec<Conversation>> {
        let mut conversations = self.connection.prepare(
            "SELECT CAST(conversation_id AS TEXT), CAST(conversation_json AS TEXT), CAST(created_at_ms AS INTEGER)
             FROM conversations WHERE CAST(updated_at_ms AS INTEGER) > ? ORDER BY updated_at_ms DESC LIMIT ?",
        )?;
        let mut messages = self.connection.prepare(
            "SELECT CAST(coalesce(message_id, sequence_number) AS TEXT),
                    iif(octet_length(message_json) < 65536 AND message_json LIKE '%\"user\"%', CAST(message_json AS TEXT), '')
             FROM messages WHERE conversation_id = ? ORDER BY sequence_number DESC LIMIT ?",
        )?;
        let (mut all, mut text) = (Vec::new(), 0);
        let mut rows = conversations.query((time.epoch() * 1000, MOST_CONVERSATIONS))?;
        while let Some(row) = rows.next()?.filter(|_| text < MOST_TEXT) {
            // A row that is not text is left out, and costs the others nothing.
            let Ok((id, details, created)) = <(String, Option<String>, Option<i64>)>::try_from(row)
            else {
                continue;
            };
            let read = messages.query_map((&id, MOST_MESSAGES), |row| {
                Ok(<(String, String)>::try_from(row).ok())
            })?;
            let mut messages: Vec<_> =
                read.filter_map(Result::transpose).collect::<Result<_, _>>()?;
            messages.reverse();
            let details = details.unwrap_or_default();
            text += details.len()
                + messages.iter().map(|(id, json)| id.len() + json.len()).sum::<usize>();
            all.push(Conversation {
                id,
                details,
                created_at: created.map(|ms| Time::from_epoch(ms / 1000)),
                messages,
            });
        }
        all.reverse();
        Ok(all)
    }

    /// The id of the user who had a conversation.
    pub(crate) fn user_of(&self, conversation: &str) -> Option<String> {
        let query = "SELECT CAST(json_extract(conversation_json, '$.mondrianUserId') AS TEXT)
                     FROM conversations WHERE conversation_id = ?";
        self.connection.prepare_cached(query).ok()?.query_row([conversation], |row| row.get(0)).ok()
    }
}
