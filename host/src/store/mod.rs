//! Where state is kept: SQLite is the record, the JSON files are views of it, and a private
//! file in the temporary folder stands in when the root cannot be written.

mod conversations;
mod fallback;
mod import;
mod lock;
mod rows;
mod sqlite;
mod state;
mod views;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use self::conversations::{Conversation, Conversations};
use self::fallback::Fallback;
use self::lock::Lock;
use self::sqlite::{Access, Database, DatabaseError};
pub(crate) use self::state::{Change, Details, Meta, State, Subject};
pub(crate) use self::views::{IntegrationsView, RoutinesView};
use crate::files::Keep;
use crate::root::{self, Root};
use crate::subject::SubjectId;
use crate::tenant::Home;
use crate::time::{DAY, Seconds, Time};

/// There while the database has missed a commit.
const BEHIND: &str = "host.db.behind";
const HISTORY_KEPT: Seconds = 400 * DAY;

#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error("another cycle has been running on {} for too long", .0.display())]
    Busy(PathBuf),
    #[error("{} was written by a newer release of probehost", .0.display())]
    Newer(PathBuf),
    #[error("the state in {} could not be read: {}", .0.display(), .1)]
    Unread(PathBuf, io::Error),
}

/// The right to change one root's state. Only one exists at a time, across processes.
pub(crate) struct Store {
    home: Arc<Home>,
    database: Result<Database, String>,
    fallback: Fallback,
    /// What was set aside or could not be imported.
    pub(crate) warnings: Vec<String>,
    _lock: Option<Lock>,
}

impl Store {
    /// Waits for any other cycle on the root, then loads the newest copy of its state.
    pub(crate) async fn open(
        home: &Arc<Home>,
        waiting: impl Fn(),
    ) -> Result<(Self, State), OpenError> {
        let fallback = Fallback::new(home);
        let _lock = Lock::take(home, &fallback, waiting).await?;
        let mut store = Self {
            home: home.clone(),
            database: Err(String::new()),
            fallback,
            warnings: Vec::new(),
            _lock,
        };

        let recorded = store.connect()?.map(|recorded| caught_up(home, recorded));
        let recorded = recorded.unwrap_or_else(|| {
            let (state, unreadable) = import::from_views(&home.root);
            for (file, error) in unreadable {
                store.warnings.push(
                    set_aside(&home.root, file, &error.message).unwrap_or_else(|stuck| stuck),
                );
            }
            state
        });
        let state = store.fallback.or_newer(recorded)?;
        Ok((store, state))
    }

    /// The state as it stands, without taking the lock or changing anything.
    pub(crate) fn peek(home: &Home) -> Result<State, OpenError> {
        let path = home.state.path(root::DATABASE);
        let recorded = match Database::open(&path, Access::Read).and_then(|mut db| db.load()) {
            Ok(Some(state)) => caught_up(home, state),
            Err(DatabaseError::Newer) => return Err(OpenError::Newer(path)),
            Ok(None) | Err(_) => import::from_views(&home.root).0,
        };
        Fallback::new(home).or_newer(recorded)
    }

    /// The changes of one subject or of all, by subject and then oldest first.
    pub(crate) fn history(home: &Home, subject: Option<&SubjectId>) -> Vec<Change> {
        let database = Database::open(&home.state.path(root::DATABASE), Access::Read);
        database.and_then(|database| database.history(subject)).unwrap_or_default()
    }

    /// Saves the state and its changes in one transaction. With a `prune_at`, also forgets
    /// history that is old by then. The error says where the state went instead.
    pub(crate) fn commit(
        &mut self,
        state: &mut State,
        changes: &[Change],
        prune_at: Option<Time>,
    ) -> Result<(), String> {
        state.meta.revision = state.meta.revision.saturating_add(1);
        let oldest = prune_at.map(|now| now - HISTORY_KEPT);
        let mut saved = self.save(state, changes, oldest);
        if let Err(DatabaseError::Corrupt(why)) = &saved {
            self.start_afresh(why);
            saved = self.save(state, changes, oldest);
        }
        let Err(error) = saved else {
            self.fallback.remove();
            let _ = self.home.state.remove(BEHIND);
            return Ok(());
        };
        let _ = self.home.state.create(BEHIND, Keep::Shared, "");
        let instead = match self.fallback.write(state) {
            Ok(path) => format!("The next cycle will read it from {}", path.display()),
            Err(error) => format!(
                "The temporary folder failed too ({error}), \
                 so alerts may be repeated once this process ends"
            ),
        };
        let database = self.database_path();
        Err(format!("State could not be saved in {} ({error}). {instead}.", database.display()))
    }

    /// Commits a change that was made between cycles, and replaces the JSON files.
    pub(crate) fn save_all(&mut self, state: &mut State) -> io::Result<()> {
        self.commit(state, &[], None).and(self.write_views(state)).map_err(io::Error::other)
    }

    /// Replaces the JSON files.
    pub(crate) fn write_views(&self, state: &State) -> Result<(), String> {
        views::write(&self.home.root, state)
    }

    fn save(
        &mut self,
        state: &State,
        changes: &[Change],
        oldest: Option<Time>,
    ) -> Result<(), DatabaseError> {
        let database =
            self.database.as_mut().map_err(|why| DatabaseError::Unusable(why.clone()))?;
        database.save(state, changes, oldest)
    }

    /// Opens the database, and gives its state if it has any.
    fn connect(&mut self) -> Result<Option<State>, OpenError> {
        let path = self.database_path();
        match Database::open(&path, Access::Write).and_then(|mut db| Ok((db.load()?, db))) {
            Ok((state, database)) => {
                self.database = Ok(database);
                return Ok(state);
            }
            Err(DatabaseError::Newer) => return Err(OpenError::Newer(path)),
            Err(DatabaseError::Corrupt(why)) => self.start_afresh(&why),
            Err(DatabaseError::Unusable(why)) => self.database = Err(why),
        }
        Ok(None)
    }

    fn start_afresh(&mut self, why: &str) {
        self.database = Err(why.into());
        let moved = set_aside(&self.home.state, root::DATABASE, why);
        if moved.is_ok() {
            let fresh = Database::open(&self.database_path(), Access::Write);
            self.database = fresh.map_err(|error| error.to_string());
        }
        self.warnings.push(moved.unwrap_or_else(|stuck| stuck));
    }

    fn database_path(&self) -> PathBuf {
        self.home.state.path(root::DATABASE)
    }
}

/// Moves a damaged file out of the way under a name that is not taken, and says what happened.
fn set_aside(folder: &Root, file: &str, why: &str) -> Result<String, String> {
    let mut names = (1..).map(|n| format!("{file}.corrupt-{n}"));
    let aside = names.find(|name| !folder.exists(name)).expect("the names never run out");
    let corrupt = format!("{} is corrupt ({why})", folder.path(file).display());
    match folder.rename(file, &aside) {
        Ok(()) => Ok(format!("{corrupt}, and was set aside as {}.", folder.path(aside).display())),
        Err(error) => Err(format!("{corrupt}, and cannot be moved: {error}.")),
    }
}

/// A database that was locked or full is behind the JSON files, if those could be written.
fn caught_up(home: &Home, recorded: State) -> State {
    let views = home.state.exists(BEHIND).then(|| import::from_views(&home.root).0);
    views.filter(|views| views.meta.revision > recorded.meta.revision).unwrap_or(recorded)
}
