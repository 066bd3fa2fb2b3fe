//! Where state is kept: SQLite is the record, the JSON files are views of it, and a private
//! file in the temporary folder stands in when the root cannot be written.

mod conversations;
mod fallback;
mod import;
mod lock;
mod sqlite;
mod views;

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use self::conversations::Conversations;
use self::fallback::Fallback;
use self::lock::Lock;
use self::sqlite::{Access, Database, DatabaseError};
pub(crate) use self::views::{IntegrationsView, RoutinesView};
use crate::alerts::AlertBook;
use crate::files::Keep;
use crate::integrations::Integrations;
use crate::root::{self, Root};
use crate::routines::Routines;
use crate::subject::{Status, SubjectId};
use crate::tenant::Tenant;
use crate::time::{DAY, Seconds, Time};

/// There while the database has missed a commit.
const BEHIND: &str = "brain/integration-health/host.db.behind";
const HISTORY_KEPT: Seconds = 400 * DAY;

/// Everything that one cycle leaves for the next.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub(crate) meta: Meta,
    pub(crate) integrations: Integrations,
    pub(crate) routines: Routines,
    pub(crate) alerts: AlertBook,
}

impl State {
    pub(crate) fn statuses(&self) -> impl Iterator<Item = Status> {
        let routines = self.routines.values().map(|known| known.health.status);
        self.integrations.values().map(|health| health.status).chain(routines)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Meta {
    /// Counts commits, to tell which of two copies is the newer.
    revision: u64,
    pub(crate) last_run_at: Option<Time>,
    pub(crate) next_run_at: Option<Time>,
    /// The id of the routine that runs the monitor.
    pub(crate) own_routine: Option<String>,
    /// The parts of the last cycle that failed.
    pub(crate) failures: Vec<String>,
}

/// A subject's status became something else.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub(crate) subject: SubjectId,
    pub(crate) at: Time,
    pub(crate) status: Status,
    pub(crate) reason: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error("another cycle has been running on {} for too long", .0.display())]
    Busy(PathBuf),
    #[error("{} was written by a newer release of probehost", .0.display())]
    Newer(PathBuf),
}

/// The right to change one root's state. Only one exists at a time, across processes.
pub(crate) struct Store {
    root: Root,
    database: Result<Database, String>,
    fallback: Fallback,
    /// What was set aside or could not be imported.
    pub(crate) warnings: Vec<String>,
    _lock: Option<Lock>,
}

impl Store {
    /// Waits for any other cycle on the root, then loads the newest copy of its state.
    pub(crate) async fn open(
        tenant: &Tenant,
        waiting: impl Fn(),
    ) -> Result<(Self, State), OpenError> {
        let fallback = Fallback::new(tenant);
        let _lock = Lock::take(&tenant.root, &fallback, waiting).await?;
        let (root, database) = (tenant.root.clone(), Err(String::new()));
        let mut store = Self { root, database, fallback, warnings: Vec::new(), _lock };

        let recorded = store.connect()?.map(|recorded| caught_up(&store.root, recorded));
        let recorded = recorded.unwrap_or_else(|| {
            let (state, unreadable) = import::from_views(&store.root);
            for (file, error) in unreadable {
                store.set_aside(file, &error.message);
            }
            state
        });
        let state = store.fallback.newer_than(&recorded).unwrap_or(recorded);
        Ok((store, state))
    }

    /// The state as it stands, without taking the lock or changing anything.
    pub(crate) fn peek(tenant: &Tenant) -> Result<State, OpenError> {
        let path = tenant.root.path(root::DATABASE);
        let recorded = match Database::open(&path, Access::Read).and_then(|mut db| db.load()) {
            Ok(Some(state)) => caught_up(&tenant.root, state),
            Err(DatabaseError::Newer) => return Err(OpenError::Newer(path)),
            Ok(None) | Err(_) => import::from_views(&tenant.root).0,
        };
        Ok(Fallback::new(tenant).newer_than(&recorded).unwrap_or(recorded))
    }

    /// A subject's latest changes, newest first.
    pub(crate) fn history(tenant: &Tenant, subject: &SubjectId, most: u32) -> Vec<Change> {
        let database = Database::open(&tenant.root.path(root::DATABASE), Access::Read);
        database.and_then(|database| database.history(subject, most)).unwrap_or_default()
    }

    /// Saves the state and its changes in one transaction. With a `prune_at`, also forgets
    /// history that is old by then. The error says where the state went instead.
    pub(crate) fn commit(
        &mut self,
        state: &mut State,
        changes: &[Change],
        prune_at: Option<Time>,
    ) -> Result<(), String> {
        state.meta.revision += 1;
        let oldest = prune_at.map(|now| now + -HISTORY_KEPT);
        let mut saved = self.save(state, changes, oldest);
        if let Err(DatabaseError::Corrupt(why)) = &saved {
            self.start_afresh(why);
            saved = self.save(state, changes, oldest);
        }
        let Err(error) = saved else {
            self.fallback.remove();
            let _ = fs::remove_file(self.root.path(BEHIND));
            return Ok(());
        };
        let _ = self.root.create(BEHIND, Keep::Shared, "");
        let unsaved =
            format!("State could not be saved in {} ({error})", self.database_path().display());
        Err(match self.fallback.write(state) {
            Ok(path) => format!("{unsaved}. The next cycle will read it from {}.", path.display()),
            Err(error) => format!(
                "{unsaved}, nor in the temporary folder ({error}), so alerts may be repeated."
            ),
        })
    }

    /// Commits a change that was made between cycles, and replaces the JSON files.
    pub(crate) fn save_all(&mut self, state: &mut State) -> Result<(), String> {
        self.commit(state, &[], None).and(self.write_views(state))
    }

    /// Replaces the JSON files.
    pub(crate) fn write_views(&self, state: &State) -> Result<(), String> {
        views::write(&self.root, state)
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
        if self.set_aside(root::DATABASE, why) {
            let fresh = Database::open(&self.database_path(), Access::Write);
            self.database = fresh.map_err(|error| error.to_string());
        }
    }

    /// Moves a damaged file out of the way under a name that is not taken.
    fn set_aside(&mut self, file: &str, why: &str) -> bool {
        let path = self.root.path(file);
        let mut names = (1..).map(|n| PathBuf::from(format!("{}.corrupt-{n}", path.display())));
        let aside = names.find(|name| !Path::exists(name)).expect("the names never run out");
        let moved = fs::rename(&path, &aside);
        self.warnings.push(match &moved {
            Ok(()) => format!(
                "{} is corrupt ({why}), and was set aside as {}.",
                path.display(),
                aside.display()
            ),
            Err(error) => {
                format!("{} is corrupt ({why}), and cannot be moved: {error}.", path.display())
            }
        });
        moved.is_ok()
    }

    fn database_path(&self) -> PathBuf {
        self.root.path(root::DATABASE)
    }
}

/// A database that was locked or full is behind the JSON files, if those could be written.
fn caught_up(root: &Root, recorded: State) -> State {
    let views = root.path(BEHIND).exists().then(|| import::from_views(root).0);
    views.filter(|views| views.meta.revision > recorded.meta.revision).unwrap_or(recorded)
}
