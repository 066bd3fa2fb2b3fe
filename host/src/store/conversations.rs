//! An agent's conversations database, which is only ever read.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

pub(crate) struct Conversations(Connection);

impl Conversations {
    pub(crate) fn open(path: &Path) -> Result<Self, String> {
        let open = || {
            let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            // The agent may hold it locked, and must not hold up the cycle.
            connection.busy_timeout(Duration::ZERO)?;
            connection.prepare("SELECT conversation_id, conversation_json FROM conversations")?;
            Ok(Self(connection))
        };
        open().map_err(|error: rusqlite::Error| format!("cannot be read: {error}"))
    }

    /// The id of the user who had a conversation.
    pub(crate) fn user_of(&self, conversation: &str) -> Option<String> {
        let query = "SELECT CAST(json_extract(conversation_json, '$.mondrianUserId') AS TEXT)
                     FROM conversations WHERE conversation_id = ?";
        self.0.prepare_cached(query).ok()?.query_row([conversation], |row| row.get(0)).ok()
    }
}
