//! Loading and committing the state. SQLite is the record, the JSON files are views of it, and a
//! private file in the temporary folder stands in when the root cannot be written.

use std::path::PathBuf;
use std::sync::Arc;

use probehost_core::history::Unsaved;
use probehost_core::state::State;
use probehost_core::subject::SubjectId;

use super::fallback::Fallback;
use super::sqlite::{Access, Database, DatabaseError, Loaded};
use super::{LocalStore, lock};
use crate::platform::files::Keep;
use crate::platform::root::Root;
use crate::platform::{Home, root};
use crate::store::{Archived, CommitError, Lease, OpenError, Part, Store, Upkeep, import, views};

/// There while the database has missed a commit.
const BEHIND: &str = "host.db.behind";
const REPEATS: &str = "so alerts may be repeated once this process ends";

pub(super) struct LocalLease {
    home: Arc<Home>,
    database: Result<Database, String>,
    fallback: Fallback,
    warnings: Vec<String>,
    /// Where only a part was loaded, the subjects whose alert state was in it.
    part: Option<Vec<SubjectId>>,
    /// The database has missed a commit.
    is_behind: bool,
    _lock: Option<std::fs::File>,
}

/// The state as it stands, without taking the lock or changing anything.
pub(super) fn peek(home: &Home, fallback: &Fallback, part: &Part) -> Result<State, OpenError> {
    let (path, copy) = (home.state.path(root::DATABASE), fallback.read()?);
    let part = if copy.is_some() || home.state.exists(BEHIND) { &Part::Whole } else { part };
    let recorded = match Database::open(&path, Access::Read).and_then(|mut db| db.load(part)) {
        Ok(Some(loaded)) => caught_up(home, loaded),
        Err(DatabaseError::Newer) => return Err(newer(home)),
        Ok(None) | Err(_) => import::from_views(&home.root).0,
    };
    Ok(newest(recorded, copy))
}

/// At the same revision the fallback's copy is taken, since the JSON files leave some things out.
fn newest(recorded: State, copy: Option<State>) -> State {
    let Some(mut copy) = copy.filter(|copy| copy.meta.revision >= recorded.meta.revision) else {
        return recorded.upgraded();
    };
    copy.inherit_habits(recorded);
    copy.upgraded()
}

impl Lease for LocalLease {
    fn archived(&self) -> Result<Archived, String> {
        self.database.as_ref()?.archived().map_err(|error| error.to_string())
    }

    fn commit(&mut self, state: &mut State, upkeep: Upkeep<'_>) -> Result<(), CommitError> {
        state.meta.revision = state.meta.revision.saturating_add(1);
        let mut saved = self.save(state, upkeep);
        if saved.is_err() {
            self.make_whole(state);
        }
        if let Err(DatabaseError::Corrupt(why)) = &saved {
            self.start_afresh(why);
            saved = self.save(state, upkeep);
        }
        let Err(error) = saved else {
            state.unsaved = Unsaved::default();
            if std::mem::take(&mut self.is_behind) {
                self.fallback.remove();
                let _ = self.home.state.remove(BEHIND);
            }
            return Ok(());
        };
        self.is_behind = true;
        state.unsaved.drop_oldest();
        let _ = self.home.state.create(BEHIND, Keep::Shared, "");
        let instead = match (self.fallback.write(state), self.home.is_trusted()) {
            (Ok(path), true) => format!("The next cycle will read it from {}", path.display()),
            (Ok(_), false) => "The next cycle will read it from a temporary file".into(),
            (Err(error), true) => format!("The temporary folder failed too ({error}), {REPEATS}"),
            (Err(_), false) => format!("The temporary folder failed too, {REPEATS}"),
        };
        let database = self.home.state.shown(root::DATABASE);
        let why = format!("State could not be saved in {database} ({error}). {instead}.");
        Err(CommitError::KeptElsewhere(why))
    }

    fn publish(&self, state: &State) -> Result<(), String> {
        let store: &dyn Store =
            &LocalStore { home: self.home.clone(), fallback: self.fallback.clone() };
        if !self.home.name.is_empty() && !store.has_own_folder(&self.home) {
            let _ = store.mark_folder(&self.home);
        }
        views::write(&self.home.root, state)
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl LocalLease {
    pub(super) fn take(
        home: &Arc<Home>,
        fallback: &Fallback,
        part: &Part,
    ) -> Result<(Self, State), OpenError> {
        let _lock = lock::take(home, fallback)?;
        let mut lease = Self {
            home: home.clone(),
            database: Err(String::new()),
            fallback: fallback.clone(),
            warnings: Vec::new(),
            part: None,
            is_behind: false,
            _lock,
        };
        let copy = fallback.read()?;
        lease.is_behind = copy.is_some() || home.state.exists(BEHIND);
        let loaded = lease.connect(if lease.is_behind { &Part::Whole } else { part })?;
        let partial = loaded.as_ref().filter(|loaded| loaded.is_part);
        lease.part = partial.map(|loaded| loaded.state.alerts.subjects.keys().cloned().collect());
        let recorded = loaded.map(|recorded| caught_up(home, recorded));
        let recorded = recorded.unwrap_or_else(|| {
            let (state, unreadable) = import::from_views(&home.root);
            for (file, error) in unreadable {
                lease.warnings.push(
                    set_aside(&home.root, file, &error.message).unwrap_or_else(|stuck| stuck),
                );
            }
            state
        });
        Ok((lease, newest(recorded, copy)))
    }

    fn save(&mut self, state: &mut State, upkeep: Upkeep<'_>) -> Result<(), DatabaseError> {
        let database =
            self.database.as_mut().map_err(|why| DatabaseError::Unusable(why.clone()))?;
        database.save(state, upkeep)
    }

    /// Adds what was not loaded, since anything but the database can only keep the whole state.
    fn make_whole(&mut self, state: &mut State) {
        let Some(loaded) = self.part.take() else { return };
        let stored =
            self.database.as_mut().ok().and_then(|database| database.load(&Part::Whole).ok()?);
        let mut rest =
            stored.map_or_else(|| import::from_views(&self.home.root).0, |stored| stored.state);
        loaded.iter().for_each(|subject| drop(rest.alerts.subjects.remove(subject)));
        rest.routines.append(&mut state.routines);
        rest.alerts.subjects.append(&mut state.alerts.subjects);
        (state.routines, state.alerts.subjects) = (rest.routines, rest.alerts.subjects);
    }

    /// Opens the database, and gives its state if it has any.
    fn connect(&mut self, part: &Part) -> Result<Option<Loaded>, OpenError> {
        let path = self.database_path();
        match Database::open(&path, Access::Write).and_then(|mut db| Ok((db.load(part)?, db))) {
            Ok((loaded, database)) => {
                let file = self.home.state.shown(root::DATABASE);
                let damaged = loaded.iter().flat_map(|loaded| &loaded.damaged);
                self.warnings.extend(damaged.take(20).map(|row| format!("In {file}, {row}.")));
                self.database = Ok(database);
                return Ok(loaded);
            }
            Err(DatabaseError::Newer) => return Err(newer(&self.home)),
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
    let corrupt = format!("{} is corrupt ({why})", folder.shown(file));
    match folder.rename(file, &aside) {
        Ok(()) => Ok(format!("{corrupt}, and was set aside as {}.", folder.shown(aside))),
        Err(error) => Err(format!("{corrupt}, and cannot be moved: {error}.")),
    }
}

fn newer(home: &Home) -> OpenError {
    OpenError::Newer(home.state.shown(root::DATABASE))
}

/// The JSON files may have what the database lacks: a commit that it missed because it was locked
/// or full, or a row that is damaged.
fn caught_up(home: &Home, Loaded { state, damaged, .. }: Loaded) -> State {
    let least_revision = match damaged.is_empty() {
        true if !home.state.exists(BEHIND) => return state,
        true => state.meta.revision + 1,
        false => state.meta.revision.max(1),
    };
    match import::from_views(&home.root) {
        (mut views, _) if views.meta.revision >= least_revision => {
            views.inherit_habits(state);
            views
        }
        _ => state,
    }
}
