//! The copy of the state that is kept outside a root that cannot be written.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use probehost_core::names;
use probehost_core::size::MIB;
use probehost_core::state::State;

use crate::platform::files::Keep;
use crate::platform::{Home, files};
use crate::store::OpenError;

#[derive(Clone)]
pub(super) struct Fallback {
    folder: PathBuf,
    /// The folder whose state it is.
    owner: PathBuf,
    /// Stands in for the file when that cannot be written either.
    memory: Arc<Mutex<Option<Vec<u8>>>>,
}

impl Fallback {
    pub(super) fn new(home: &Home, folder: PathBuf) -> Self {
        let owner = if home.is_trusted() { &home.root } else { &home.state };
        Self { folder, owner: owner.folder().into(), memory: Arc::default() }
    }

    fn file(&self) -> PathBuf {
        let owner = self.owner.canonicalize().unwrap_or_else(|_| self.owner.clone());
        self.folder.join(names::fingerprint(owner.as_os_str().as_bytes())).with_extension("json")
    }

    /// Whichever is newer, of this copy and the one that is `recorded`.
    pub(super) fn or_newer(&self, recorded: State) -> Result<State, OpenError> {
        let remembered = self.memory().clone();
        let json = remembered.map_or_else(|| self.read(), |json| Ok(Some(json)))?;
        let parse = |json: Vec<u8>| serde_json::from_slice(&json).ok();
        let is_newer = |state: &State| state.meta.revision > recorded.meta.revision;
        Ok(json.and_then(parse).filter(is_newer).unwrap_or(recorded))
    }

    /// It may be the only copy, so a cycle that is short of open files must not go on without it.
    fn read(&self) -> Result<Option<Vec<u8>>, OpenError> {
        // Anyone can make a folder of this name in /tmp.
        if files::check_private_folder(&self.folder).is_err() || !self.file().exists() {
            return Ok(None);
        }
        files::unless_damaged(files::read(&self.file(), 512 * MIB))
            .map_err(|error| OpenError::Unread("the temporary folder".into(), error))
    }

    pub(super) fn write(&self, state: &State) -> io::Result<PathBuf> {
        let json = serde_json::to_vec(state)?;
        let written = files::make_private_folder(&self.folder).and_then(|()| {
            files::replace(&self.file(), Keep::Private, |file| file.write_all(&json))
        });
        *self.memory() = written.is_err().then_some(json);
        written.map(|()| self.file())
    }

    fn memory(&self) -> MutexGuard<'_, Option<Vec<u8>>> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One that stays behind does no harm, since its revision is now the older.
    pub(super) fn remove(&self) {
        *self.memory() = None;
        let _ = fs::remove_file(self.file());
    }

    pub(super) fn lock_file(&self) -> io::Result<File> {
        files::make_private_folder(&self.folder)?;
        File::create(self.file().with_extension("lock"))
    }
}
