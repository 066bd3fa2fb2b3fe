//! An agent's conversations database, which is only ever read.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::limits::Limit;
use rusqlite::{Connection, MAIN_DB, OpenFlags};

use crate::files::MIB;

/// For all queries together. A file can define a view that never ends.
const TIME_LIMIT: Duration = Duration::from_secs(2);

pub(crate) struct Conversations(Connection);

impl Conversations {
    pub(crate) fn open(path: &Path) -> Result<Self, String> {
        Self::ready(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY))
    }

    /// Reads a copy in memory, so that SQLite opens no file that a tenant could have chosen.
    pub(crate) fn open_copy(bytes: &[u8]) -> Result<Self, String> {
        // These two bytes of the header ask for a write-ahead log, which a copy does not have.
        let (start, rest) = bytes.split_at_checked(20).ok_or("it is not a database")?;
        let patched =
            std::io::Read::chain(&start[..18], std::io::Read::chain(&[1_u8, 1][..], rest));
        Self::ready(Connection::open_in_memory().and_then(|mut connection| {
            connection.deserialize_read_exact(MAIN_DB, patched, bytes.len(), true)?;
            Ok(connection)
        }))
    }

    fn ready(connection: rusqlite::Result<Connection>) -> Result<Self, String> {
        let deadline = Instant::now() + TIME_LIMIT;
        let ready = connection.and_then(|mut connection| {
            // The agent may hold it locked, and must not hold up the cycle.
            connection.busy_timeout(Duration::ZERO)?;
            connection.progress_handler(100, Some(move || Instant::now() > deadline))?;
            connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, 4 * MIB as i32)?;
            connection.pragma_update(None, "trusted_schema", false)?;
            connection.prepare("SELECT conversation_id, conversation_json FROM conversations")?;
            Ok(Self(connection))
        });
        ready.map_err(|error| format!("cannot be read: {error}"))
    }

    /// The id of the user who had a conversation.
    pub(crate) fn user_of(&self, conversation: &str) -> Option<String> {
        let query = "SELECT CAST(json_extract(conversation_json, '$.mondrianUserId') AS TEXT)
                     FROM conversations WHERE conversation_id = ?";
        self.0.prepare_cached(query).ok()?.query_row([conversation], |row| row.get(0)).ok()
    }
}
