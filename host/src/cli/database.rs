//! `--database`, and keeping a command from working on a second state by mistake.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use probehost_core::program::HOST;
use probehost_core::words;
use tokio::sync::mpsc::UnboundedReceiver;

use super::Usage;
use super::session::Session;
use crate::platform::files::{self, Keep};
use crate::platform::root::{self, Root};
use crate::store::postgres::{Database, News};

/// In a state folder, or a tenant's part of one: that state is in a database, and whatever is here
/// is out of date.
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
        if let Some(database) = self.backend.database() {
            database.close();
        }
    }

    pub(super) fn refuse_other_back_end(&self) -> Result<()> {
        let keys = match self.home() {
            Ok(home) if self.whole_fleet().is_none() => vec![home.name.clone()],
            _ => self.local_tenants()?,
        };
        if self.backend.database().is_none() {
            let mut marks = keys.iter().map(|key| self.mark(key)).chain([self.mark("")]);
            let Some(mark) = marks.find(|mark| mark.exists()) else { return Ok(()) };
            return Err(Usage(format!(
                "its state is in a database, so give --database URL or set HOST_DATABASE_URL. \
                 To go back, use `{HOST} backup` and `{HOST} restore`; to start afresh, delete {}",
                mark.display()
            ))
            .into());
        }
        let unmoved = Vec::from_iter(keys.into_iter().filter(|key| self.is_unmoved(key)));
        let Some(first) = unmoved.first() else {
            // It is only a safeguard, and the folder may be read-only.
            let _ = self.note_fleets_back_end();
            return Ok(());
        };
        let whose = if first.is_empty() { "this root".into() } else { words::list(&unmoved, 3) };
        Err(Usage(format!(
            "the state of {whose} is here, and not in the database. Move it with \
             `{HOST} backup FILE`, and then `{HOST} restore FILE --database URL`"
        ))
        .into())
    }

    /// For one tenant, or for a single root, whose key is empty.
    pub(super) fn note_back_end(&self, key: &str) -> io::Result<()> {
        let own = Root::new(self.state_folder.join(key));
        match self.backend.database() {
            Some(_) if key.is_empty() || self.is_unmoved(key) => {
                own.create(MARK, Keep::Flushed, "").map(drop)
            }
            Some(_) => Ok(()),
            None => files::if_present(std::fs::remove_file(self.mark(key))).map(drop),
        }
    }

    /// A tenant that has still to be moved must stay within reach of `host backup`.
    pub(super) fn note_fleets_back_end(&self) -> io::Result<()> {
        let must_wait = self.backend.database().is_some()
            && (self.mark("").exists()
                || self.local_tenants()?.iter().any(|key| self.is_unmoved(key)));
        if must_wait { Ok(()) } else { self.note_back_end("") }
    }

    fn local_tenants(&self) -> io::Result<Vec<String>> {
        let mut names = Root::new(self.state_folder.clone()).names_in(".")?;
        names.retain(|name| !name.starts_with('.'));
        Ok(names)
    }

    fn mark(&self, key: &str) -> PathBuf {
        self.state_folder.join(key).join(MARK)
    }

    fn is_unmoved(&self, key: &str) -> bool {
        self.state_folder.join(key).join(root::DATABASE).exists() && !self.mark(key).exists()
    }
}
