//! The copy of the state that is kept outside a root that cannot be written.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{OpenError, State};
use crate::files::{self, Keep, MIB};
use crate::names;
use crate::tenant::Home;

pub(super) struct Fallback {
    folder: PathBuf,
    file: PathBuf,
    /// Stands in for the file when that cannot be written either.
    memory: Arc<Mutex<Option<Vec<u8>>>>,
}

impl Fallback {
    pub(super) fn new(home: &Home) -> Self {
        let root = if home.is_trusted() { home.root.folder() } else { home.state.folder() };
        let name = names::fingerprint(
            root.canonicalize().as_deref().unwrap_or(root).as_os_str().as_bytes(),
        );
        let folder = home.fallback_folder.clone();
        Self {
            file: folder.join(name).with_extension("json"),
            folder,
            memory: home.remembered.clone(),
        }
    }

    /// Whichever is newer, of this copy and the one that is `recorded`.
    pub(super) fn or_newer(&self, recorded: State) -> Result<State, OpenError> {
        let remembered = self.memory().clone();
        let json = remembered.map_or_else(|| self.read(), |json| Ok(Some(json)))?;
        // `from_slice` would compile every deserialiser of the state a second time.
        let parse = |json: Vec<u8>| serde_json::from_str(str::from_utf8(&json).ok()?).ok();
        let is_newer = |state: &State| state.meta.revision > recorded.meta.revision;
        Ok(json.and_then(parse).filter(is_newer).unwrap_or(recorded))
    }

    /// It may be the only copy, so a cycle that is short of open files must not go on without it.
    fn read(&self) -> Result<Option<Vec<u8>>, OpenError> {
        // Anyone can make a folder of this name in /tmp.
        if files::check_private_folder(&self.folder).is_err() || !self.file.exists() {
            return Ok(None);
        }
        files::unless_damaged(files::read(&self.file, 512 * MIB))
            .map_err(|error| OpenError::Unread("the temporary folder".into(), error))
    }

    pub(super) fn write(&self, state: &State) -> io::Result<&Path> {
        let json = serde_json::to_vec(state)?;
        let written = files::make_private_folder(&self.folder)
            .and_then(|()| files::replace(&self.file, Keep::Private, |file| file.write_all(&json)));
        *self.memory() = written.is_err().then_some(json);
        written.map(|()| self.file.as_path())
    }

    fn memory(&self) -> MutexGuard<'_, Option<Vec<u8>>> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One that stays behind does no harm, since its revision is now the older.
    pub(super) fn remove(&self) {
        *self.memory() = None;
        let _ = fs::remove_file(&self.file);
    }

    pub(super) fn lock_file(&self) -> io::Result<File> {
        files::make_private_folder(&self.folder)?;
        File::create(self.file.with_extension("lock"))
    }
}
