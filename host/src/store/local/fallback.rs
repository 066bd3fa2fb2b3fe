//! The copy of the state that is kept outside a root that cannot be written.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use probehost_core::names;
use probehost_core::size::MIB;
use probehost_core::state::State;

use crate::platform::files::{self, Keep};
use crate::platform::{Home, locked};
use crate::store::OpenError;

#[derive(Clone)]
pub(super) struct Fallback {
    folders: [PathBuf; 2],
    /// The folder whose state it is.
    owner: PathBuf,
    /// Stands in for the files when those cannot be written either.
    memory: Arc<Mutex<Option<Vec<u8>>>>,
}

impl Fallback {
    pub(super) fn new(home: &Home, folders: [PathBuf; 2]) -> Self {
        let owner = if home.is_trusted() { &home.root } else { &home.state };
        Self { folders, owner: owner.folder().into(), memory: Arc::default() }
    }

    fn file_in(&self, folder: &Path) -> PathBuf {
        let owner = self.owner.canonicalize().unwrap_or_else(|_| self.owner.clone());
        folder.join(names::fingerprint(owner.as_os_str().as_bytes())).with_extension("json")
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        // Anyone can make a folder of this name in /tmp.
        let own = self.folders.iter().filter(|folder| files::check_private_folder(folder).is_ok());
        own.map(|folder| self.file_in(folder)).filter(|file| file.exists())
    }

    /// The newest copy, if there is one.
    pub(super) fn read(&self) -> Result<Option<State>, OpenError> {
        let mut copies = Vec::from_iter(locked(&self.memory).clone());
        for file in self.files() {
            // It may be the only copy, so a cycle that is short of open files must not go on without it.
            let read = files::unless_damaged(files::read(&file, 512 * MIB));
            copies.extend(
                read.map_err(|error| OpenError::Unread("the temporary folder".into(), error))?,
            );
        }
        let states = copies.iter().filter_map(|json| serde_json::from_slice::<State>(json).ok());
        Ok(states.max_by_key(|state| state.meta.revision))
    }

    pub(super) fn write(&self, state: &State) -> io::Result<PathBuf> {
        let json = serde_json::to_vec(state)?;
        let write = |folder: &Path| {
            let file = self.file_in(folder);
            files::make_private_folder(folder)?;
            files::replace(&file, Keep::Private, |out| out.write_all(&json)).map(|()| file)
        };
        let written =
            write(&self.folders[0]).or_else(|error| write(&self.folders[1]).map_err(|_| error));
        *locked(&self.memory) = written.is_err().then_some(json);
        written
    }

    /// One that stays behind does no harm, since its revision is now the older.
    pub(super) fn remove(&self) {
        *locked(&self.memory) = None;
        self.files().for_each(|file| drop(fs::remove_file(file)));
    }

    pub(super) fn lock_file(&self, ending: &str) -> io::Result<File> {
        files::make_private_folder(&self.folders[0])?;
        File::create(self.file_in(&self.folders[0]).with_extension(ending))
    }
}
