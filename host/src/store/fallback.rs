//! The copy of the state that is kept outside a root that cannot be written.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::State;
use crate::files::{self, Keep, MIB};
use crate::tenant::Tenant;

pub(super) struct Fallback {
    folder: PathBuf,
    file: PathBuf,
}

impl Fallback {
    pub(super) fn new(tenant: &Tenant) -> Self {
        let root = tenant.root.folder();
        let name = files::fingerprint(
            root.canonicalize().as_deref().unwrap_or(root).as_os_str().as_bytes(),
        );
        let folder = tenant.fallback_folder.clone();
        Self { file: folder.join(name).with_extension("json"), folder }
    }

    pub(super) fn newer_than(&self, recorded: &State) -> Option<State> {
        // Anyone can make a folder of this name in /tmp.
        files::check_private_folder(&self.folder).ok()?;
        let state: State =
            serde_json::from_slice(&files::read(&self.file, 512 * MIB).ok()??).ok()?;
        (state.meta.revision > recorded.meta.revision).then_some(state)
    }

    pub(super) fn write(&self, state: &State) -> io::Result<&Path> {
        files::make_private_folder(&self.folder)?;
        files::replace(&self.file, Keep::Private, |file| Ok(serde_json::to_writer(file, state)?))?;
        Ok(&self.file)
    }

    /// One that stays behind does no harm, since its revision is now the older.
    pub(super) fn remove(&self) {
        let _ = fs::remove_file(&self.file);
    }

    pub(super) fn lock_file(&self) -> io::Result<File> {
        files::make_private_folder(&self.folder)?;
        File::create(self.file.with_extension("lock"))
    }
}
