//! A root: the folder that holds one tenant's settings, secrets and state.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::files::{self, Keep};
use crate::input::{InputError, Source};

pub(crate) const SETTINGS: &str = "brain/integration-health/health-config.json";
pub(crate) const INTEGRATIONS: &str = "brain/org/integrations/connected-integrations.json";
/// The first of these that exists names the admins.
pub(crate) const ADMIN: [&str; 2] = ["brain/admin/config.json", "brain/permissions/config.json"];
pub(crate) const SECRETS: &str = "secrets";
pub(crate) const DATABASE: &str = "brain/integration-health/host.db";
pub(crate) const HEALTH_STATE: &str = "brain/integration-health/health-state.json";

#[derive(Clone, Debug)]
pub(crate) struct Root {
    folder: PathBuf,
}

impl Root {
    /// `folder` is absolute, and need not exist yet.
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.folder.join(relative)
    }

    /// A text file of at most `limit` bytes, if there is one.
    pub(crate) fn read(
        &self,
        relative: impl AsRef<Path>,
        limit: usize,
    ) -> Result<Option<Source>, InputError> {
        let path = self.path(relative);
        Source::from_read(path.display(), files::read(&path, limit))
    }

    pub(crate) fn replace(
        &self,
        relative: impl AsRef<Path>,
        keep: Keep,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        files::replace(&self.path(relative), keep, write)
    }

    /// Writes a file unless there is one, and says whether it did.
    pub(crate) fn create(&self, relative: &str, keep: Keep, content: &str) -> io::Result<bool> {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        match OpenOptions::new().write(true).create_new(true).mode(keep.mode()).open(&path) {
            Ok(mut file) => file.write_all(content.as_bytes()).map(|()| true),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            Err(error) => Err(error),
        }
    }
}
