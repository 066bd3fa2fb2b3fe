//! The copy of the state that is kept outside a root that cannot be written.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::State;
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

    pub(super) fn newer_than(&self, recorded: &State) -> Option<State> {
        let on_disk = || {
            // Anyone can make a folder of this name in /tmp.
            files::check_private_folder(&self.folder).ok()?;
            files::read(&self.file, 512 * MIB).ok()?
        };
        let json = self.memory().clone().or_else(on_disk)?;
        // `from_slice` would compile every deserialiser of the state a second time.
        let state: State = serde_json::from_str(str::from_utf8(&json).ok()?).ok()?;
        (state.meta.revision > recorded.meta.revision).then_some(state)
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
