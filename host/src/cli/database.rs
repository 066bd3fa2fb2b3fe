//! `--database`, and keeping a command from working on a second state by mistake.

use std::sync::Arc;

use anyhow::{Context, Result};
use probehost_core::words;
use tokio::sync::mpsc::UnboundedReceiver;

use super::Usage;
use super::session::Session;
use crate::platform::files::{self, Keep};
use crate::platform::root::{self, Root};
use crate::store::postgres::{Database, News};

/// In the state folder: the state is in a database, and whatever is here is out of date.
const MARK: &str = ".uses-database";

impl Session {
    pub(super) fn connect(&self, serves: bool) -> Result<()> {
        let Some(database) = self.backend.database() else { return Ok(()) };
        self.news.set(serves.then(|| database.listen()));
        database.open().with_context(|| format!("cannot use {}", database.shown()))
    }

    pub(super) fn take_news(&self) -> Option<(Arc<Database>, UnboundedReceiver<News>)> {
        self.backend.database().cloned().zip(self.news.take())
    }

    pub(super) fn close(&self) {
        self.backend.database().inspect(|database| database.close());
    }

    pub(super) fn refuse_other_back_end(&self) -> Result<()> {
        let state = Root::new(self.state_folder.clone());
        match (self.backend.database(), state.exists(MARK)) {
            (None, false) | (Some(_), true) => Ok(()),
            (None, true) => Err(Usage(format!(
                "its state is in a database, so give --database URL or set HOST_DATABASE_URL. \
                 To go back, use `host backup` and `host restore`; to start afresh, delete {}",
                state.path(MARK).display()
            ))
            .into()),
            (Some(database), false) => {
                let mut here = state.names_in(".")?;
                here.push(String::new());
                here.retain(|name| {
                    !name.starts_with('.') && state.path(name).join(root::DATABASE).exists()
                });
                let there = if here.is_empty() { Default::default() } else { database.stored()? };
                here.retain(|name| !there.contains(name));
                if here.is_empty() {
                    // It is only a safeguard, and the folder may be read-only.
                    let _ = self.note_back_end();
                    return Ok(());
                }
                let whose =
                    if here[0].is_empty() { "this root".into() } else { words::list(&here, 3) };
                Err(Usage(format!(
                    "the state of {whose} is here, and not in the database. Move it with \
                     `host backup FILE`, and then `host restore FILE --database URL`"
                ))
                .into())
            }
        }
    }

    pub(super) fn note_back_end(&self) -> std::io::Result<()> {
        let state = Root::new(self.state_folder.clone());
        match self.backend.database() {
            Some(_) => state.create(MARK, Keep::Flushed, "").map(drop),
            None => files::if_present(state.remove(MARK)).map(drop),
        }
    }
}
