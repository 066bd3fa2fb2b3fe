//! A root: the folder that holds one tenant's settings, secrets and state.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptionsExt as _};

use crate::files::{self, Keep};
use crate::input::{InputError, Source};
use crate::time::Time;

pub(crate) const SETTINGS: &str = "brain/integration-health/health-config.json";
/// Where `host init` lists routine sources, since it never edits settings that are there.
pub(crate) const SOURCES: &str = "brain/integration-health/routine-sources.json";
pub(crate) const INTEGRATIONS: &str = "brain/org/integrations/connected-integrations.json";
pub(crate) const ROUTINES: &str = "brain/org/routines.json";
pub(crate) const EXECUTIONS: &str = "brain/org/routine-executions";
pub(crate) const SKILLS: &str = ".agents/skills";
/// The first of these that exists names the admins.
pub(crate) const ADMIN: [&str; 2] = ["brain/admin/config.json", "brain/permissions/config.json"];
pub(crate) const USER_MAPS: [&str; 2] =
    ["brain/admin/user-map.json", "brain/admin/workspace-map.json"];
pub(crate) const SECRETS: &str = "secrets";
pub(crate) const PROBES: &str = "probes";
pub(crate) const APPROVALS: &str = "brain/integration-health/approved-probes.json";
pub(crate) const DATABASE: &str = "brain/integration-health/host.db";
pub(crate) const HEALTH_STATE: &str = "brain/integration-health/health-state.json";
pub(crate) const ROUTINE_STATE: &str = "brain/integration-health/routine-health-state.json";
pub(crate) const REGISTRY: &str = "brain/integration-health/known-routines-registry.json";

/// A path that someone wrote, where `/agent/` means the root.
pub(crate) fn resolve(written: &Path) -> &Path {
    written.strip_prefix("/agent").unwrap_or(written)
}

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

    /// What selects this root on a command line, such as ` --root /agent`.
    pub(crate) fn flag(&self) -> String {
        format!(" --root {}", crate::words::shell_word(&self.folder.to_string_lossy()))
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

    pub(crate) fn read_bytes(
        &self,
        relative: impl AsRef<Path>,
        limit: usize,
    ) -> io::Result<Option<Vec<u8>>> {
        files::read(&self.path(relative), limit)
    }

    /// What is in one of its folders. Nothing, if there is no such folder.
    pub(crate) fn names_in(&self, relative: &str) -> io::Result<Vec<String>> {
        self.confined(relative)?.map_or(Ok(Vec::new()), |folder| folder.names())
    }

    pub(crate) fn remove(&self, relative: impl AsRef<Path>) -> io::Result<()> {
        fs::remove_file(self.path(relative))
    }

    pub(crate) fn metadata(&self, relative: impl AsRef<Path>) -> io::Result<fs::Metadata> {
        self.path(relative).metadata()
    }

    pub(crate) fn replace(
        &self,
        relative: impl AsRef<Path>,
        keep: Keep,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        // The operator's link is kept, and the file that it leads to is replaced.
        let path = self.path(relative);
        files::replace(&if path.is_symlink() { path.canonicalize()? } else { path }, keep, write)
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

    /// One of the root's folders, if it exists, for use with names from outside.
    pub(crate) fn confined(&self, relative: &str) -> io::Result<Option<Confined>> {
        files::if_present(Confined::open(self.path(relative)))
    }

    pub(crate) fn make_confined(&self, relative: &str) -> io::Result<Confined> {
        fs::create_dir_all(self.path(relative))?;
        Confined::open(self.path(relative))
    }
}

/// A folder that no path leads out of, through `..` or a link.
#[derive(Debug)]
pub(crate) struct Confined {
    dir: Dir,
    path: PathBuf,
}

impl Confined {
    fn open(path: PathBuf) -> io::Result<Self> {
        Ok(Self { dir: Dir::open_ambient_dir(&path, cap_std::ambient_authority())?, path })
    }

    pub(crate) fn names(&self) -> io::Result<Vec<String>> {
        self.dir.entries()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    pub(crate) fn exists(&self, file: &Path) -> bool {
        self.dir.symlink_metadata(file).is_ok()
    }

    /// A file's bytes and when it was written, if there is one.
    pub(crate) fn read_bytes(
        &self,
        file: &Path,
        limit: usize,
    ) -> io::Result<Option<(Vec<u8>, Time)>> {
        let mut options = cap_std::fs::OpenOptions::new();
        let opened = self.dir.open_with(file, options.read(true).custom_flags(files::DO_NOT_WAIT));
        files::if_present(opened)?.map(|file| files::read_open(file.into_std(), limit)).transpose()
    }

    pub(crate) fn read(
        &self,
        file: &Path,
        limit: usize,
    ) -> Result<Option<(Source, Time)>, InputError> {
        let name = self.path.join(file);
        let read = self
            .read_bytes(file, limit)
            .map_err(|error| InputError::unreadable(name.display(), &error))?;
        Ok(read.map(|(bytes, written)| (Source::new(name.display(), bytes), written)))
    }

    pub(crate) fn replace(&self, file: &Path, keep: Keep, content: &[u8]) -> io::Result<()> {
        files::replace_in(&self.dir, file, keep, |out| out.write_all(content))
    }
}
