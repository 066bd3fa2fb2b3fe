//! A root: the folder that holds one tenant's settings, secrets and state.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use cap_std::fs::{Dir, Metadata, OpenOptions, OpenOptionsExt as _};
use probehost_core::size::MIB;
use probehost_core::time::Time;
use probehost_core::words;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::platform::files::Keep;
use crate::platform::input::{InputError, Source};
use crate::platform::{files, random};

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
/// A trusted root's state folder, and the database in any tenant's.
pub(crate) const STATE: &str = "brain/integration-health";

pub(crate) const DATABASE: &str = "host.db";
/// Says that a root is one of a host's tenants, so that its state is elsewhere.
pub(crate) const TENANT_MARK: &str = "brain/integration-health/.tenant";
pub(crate) const HEALTH_STATE: &str = "brain/integration-health/health-state.json";
pub(crate) const ROUTINE_STATE: &str = "brain/integration-health/routine-health-state.json";
pub(crate) const REGISTRY: &str = "brain/integration-health/known-routines-registry.json";

/// More of a folder than this is not listed.
const MOST_NAMES: usize = 250_000;

/// A path that someone wrote, where `/agent/` means the root.
pub(crate) fn resolve(written: &Path) -> &Path {
    written.strip_prefix("/agent").unwrap_or(written)
}

/// Every use of a tenant's files goes through here. In a fenced root, no path leads outside.
#[derive(Clone, Debug)]
pub(crate) struct Root {
    folder: PathBuf,
    /// For a fenced root, the size of the largest text file that is read.
    fence: Option<usize>,
    /// Messages may say where it is. Where a tenant is on the host is not that tenant's business.
    is_named: bool,
}

impl Root {
    /// `folder` is absolute, and need not exist yet.
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, fence: None, is_named: true }
    }

    /// One of the host's own folders, which messages do not name.
    pub(crate) fn unnamed(folder: PathBuf) -> Self {
        Self { folder, fence: None, is_named: false }
    }

    pub(crate) fn fenced(folder: PathBuf, max_text: usize) -> Self {
        Self { folder, fence: Some(max_text), is_named: false }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// What selects this root on a command line, such as ` --root /agent`.
    pub(crate) fn flag(&self) -> String {
        format!(" --root {}", words::shell_word(&self.folder.to_string_lossy()))
    }

    /// A file's name in a message.
    pub(crate) fn shown(&self, relative: impl AsRef<Path>) -> String {
        match self.is_named {
            false => relative.as_ref().display().to_string(),
            true => self.path(relative).display().to_string(),
        }
    }

    /// For files in a root that is not fenced, and for commands that run on this machine.
    pub(crate) fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.folder.join(relative)
    }

    /// Where a path in a trusted root's settings leads.
    pub(crate) fn locate(&self, written: &Path) -> PathBuf {
        self.path(resolve(written))
    }

    /// A text file of at most `limit` bytes, if there is one.
    pub(crate) fn read(
        &self,
        relative: impl AsRef<Path>,
        limit: usize,
    ) -> Result<Option<Source>, InputError> {
        let limit = self.fence.map_or(limit, |most| most.min(limit));
        Source::from_read(self.shown(&relative), self.read_bytes(relative, limit))
    }

    pub(crate) fn read_bytes(
        &self,
        relative: impl AsRef<Path>,
        limit: usize,
    ) -> io::Result<Option<Vec<u8>>> {
        match self.inside()? {
            Some(inside) => {
                Ok(inside.read_bytes(relative.as_ref(), limit)?.map(|(bytes, _)| bytes))
            }
            None => files::read(&self.path(relative), limit),
        }
    }

    /// What is in one of its folders. Nothing, if there is no such folder.
    pub(crate) fn names_in(&self, relative: &str) -> io::Result<Vec<String>> {
        self.confined(relative)?.map_or(Ok(Vec::new()), |folder| folder.names())
    }

    /// When a file was last written, and its size.
    pub(crate) fn metadata(&self, relative: impl AsRef<Path>) -> io::Result<(SystemTime, u64)> {
        let metadata = match self.inside()? {
            Some(inside) => inside.dir.metadata(relative)?,
            None => Metadata::from_just_metadata(self.path(relative).metadata()?),
        };
        Ok((metadata.modified()?.into_std(), metadata.len()))
    }

    /// Differs once a file has been written, made or removed.
    pub(crate) fn stamp(&self, relative: impl AsRef<Path>) -> Option<(SystemTime, u64)> {
        self.metadata(relative).ok()
    }

    /// The stamps of the first files in one of its folders, hidden ones aside.
    pub(crate) fn stamps_in(&self, folder: &str, most: usize) -> Vec<Option<(SystemTime, u64)>> {
        let entries = self.open_folder(folder).and_then(|folder| folder.dir.entries());
        let names = entries.into_iter().flatten().flatten().map(|entry| entry.file_name());
        let shown = names.take(most).filter(|name| !name.as_encoded_bytes().starts_with(b"."));
        shown.map(|name| self.stamp(Path::new(folder).join(name))).collect()
    }

    pub(crate) fn exists(&self, relative: impl AsRef<Path>) -> bool {
        self.metadata(relative).is_ok()
    }

    pub(crate) fn replace(
        &self,
        relative: impl AsRef<Path>,
        keep: Keep,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let path = self.path(&relative);
        match self.inside()? {
            Some(inside) => files::replace_in(&inside.dir, relative.as_ref(), keep, write),
            // The operator's link is kept, and the file that it leads to is replaced.
            None if path.is_symlink() => files::replace(&path.canonicalize()?, keep, write),
            None => files::replace(&path, keep, write),
        }
    }

    /// Replaces files in one of its folders, for a caller that holds the root's lock.
    pub(crate) fn rewriter(&self, folder: &str) -> io::Result<Rewriter<'_>> {
        let folder = self.open_folder(folder).or_else(|_| self.make_confined(folder))?;
        Ok(Rewriter { root: self, folder })
    }

    /// Writes a file unless there is one, and says whether it did. It appears whole or not at all.
    pub(crate) fn create(&self, relative: &str, keep: Keep, content: &str) -> io::Result<bool> {
        let (folder, name) = relative.rsplit_once('/').unwrap_or((".", relative));
        let (folder, draft) = (self.make_confined(folder)?, format!(".{}.new", random::name()));
        if folder.exists(name.as_ref()) {
            return Ok(false);
        }
        folder.replace(draft.as_ref(), keep, content.as_bytes())?;
        let placed = match folder.dir.hard_link(&draft, &folder.dir, name) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            // Some file systems have no links.
            Err(_) => folder.dir.rename(&draft, &folder.dir, name).map(|()| true),
            Ok(()) => Ok(true),
        };
        let _ = folder.dir.remove_file(&draft);
        let is_new = placed?;
        if is_new && keep.is_flushed() {
            folder.dir.open(".")?.sync_all()?;
        }
        Ok(is_new)
    }

    /// One of the monitor's own small files, if it is there and whole. The error is a shortage.
    pub(crate) fn read_json<T: DeserializeOwned>(
        &self,
        relative: impl AsRef<Path>,
    ) -> io::Result<Option<T>> {
        let bytes = files::unless_damaged(self.read_bytes(relative, MIB))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub(crate) fn write_json(
        &self,
        relative: impl AsRef<Path>,
        keep: Keep,
        value: &impl Serialize,
    ) -> io::Result<()> {
        self.replace(relative, keep, |file| Ok(serde_json::to_writer(file, value)?))
    }

    pub(crate) fn remove(&self, relative: impl AsRef<Path>) -> io::Result<()> {
        match self.inside()? {
            Some(inside) => inside.dir.remove_file(relative),
            None => fs::remove_file(self.path(relative)),
        }
    }

    pub(crate) fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        match self.inside()? {
            Some(Confined { dir, .. }) => dir.rename(from, &dir, to),
            None => fs::rename(self.path(from), self.path(to)),
        }
    }

    /// Whether there is no room to write in the first of these folders that exists.
    pub(crate) fn is_full(&self, folders: &[&str]) -> bool {
        let Some(Confined { dir, .. }) =
            folders.iter().find_map(|folder| self.open_folder(folder).ok())
        else {
            return false;
        };
        let name = format!(".{}.tmp", random::name());
        let written = dir
            .open_with(&name, OpenOptions::new().write(true).create_new(true))
            .and_then(|mut file| file.write_all(b"room"));
        let _ = dir.remove_file(&name);
        written.is_err_and(|error| {
            matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
        })
    }

    /// One of the root's folders, if it exists, for use with names from outside.
    pub(crate) fn confined(&self, relative: &str) -> io::Result<Option<Confined>> {
        files::if_present(self.open_folder(relative))
    }

    pub(crate) fn make_confined(&self, relative: &str) -> io::Result<Confined> {
        match self.inside()? {
            Some(inside) => inside.dir.create_dir_all(relative)?,
            None => fs::create_dir_all(self.path(relative).components().as_path())?,
        }
        self.open_folder(relative)
    }

    fn open_folder(&self, relative: &str) -> io::Result<Confined> {
        match self.inside()? {
            Some(inside) => {
                Ok(Confined { dir: inside.dir.open_dir(relative)?, path: relative.into() })
            }
            None => Confined::open(self.path(relative)),
        }
    }

    /// A fenced root's folder. It is opened for each use, as there may be thousands, and a deploy
    /// may replace it at any moment.
    fn inside(&self) -> io::Result<Option<Confined>> {
        self.fence.map(|_| Confined::open(self.folder.clone())).transpose()
    }
}

/// Unlike [`Root::replace`], it leaves at most one temporary file however often it is killed.
pub(crate) struct Rewriter<'a> {
    root: &'a Root,
    folder: Confined,
}

impl Rewriter<'_> {
    /// `file` is relative to the root, and in the folder.
    pub(crate) fn replace(
        &self,
        file: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.root.fence.is_none() && self.root.path(file).is_symlink() {
            return self.root.replace(file, Keep::Shared, write);
        }
        let name = Path::new(file).file_name().unwrap_or_default();
        files::replace_by_way_of(
            &self.folder.dir,
            ".next.tmp".as_ref(),
            name.as_ref(),
            Keep::Shared,
            write,
        )
    }
}

/// A folder that no path leads out of, through `..` or a link.
#[derive(Debug)]
pub(crate) struct Confined {
    dir: Dir,
    /// As it is shown.
    path: PathBuf,
}

impl Confined {
    fn open(path: PathBuf) -> io::Result<Self> {
        Ok(Self { dir: Dir::open_ambient_dir(&path, cap_std::ambient_authority())?, path })
    }

    pub(crate) fn names(&self) -> io::Result<Vec<String>> {
        self.dir
            .entries()?
            .take(MOST_NAMES)
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into()))
            .collect()
    }

    /// One of its own folders.
    pub(crate) fn folder(&self, name: &str) -> io::Result<Self> {
        Ok(Self { dir: self.dir.open_dir(name)?, path: self.path.join(name) })
    }

    pub(crate) fn make_folder(&self, name: &str) -> io::Result<Self> {
        match files::if_present(self.folder(name))? {
            Some(folder) => Ok(folder),
            None => self.dir.create_dir_all(name).and_then(|()| self.folder(name)),
        }
    }

    /// Differs for a folder that has taken this one's place.
    pub(crate) fn identity(&self) -> Option<u64> {
        Some(cap_std::fs::MetadataExt::ino(&self.dir.dir_metadata().ok()?))
    }

    /// A path that leads to this very folder for as long as it is open.
    pub(super) fn own_path(&self) -> String {
        format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&self.dir))
    }

    pub(crate) fn remove(&self, file: &Path) -> io::Result<()> {
        self.dir.remove_file(file)
    }

    pub(crate) fn remove_folder(&self, name: &str) -> io::Result<()> {
        self.dir.remove_dir_all(name)
    }

    /// Makes an empty file that is locked from when it appears until the result is dropped.
    pub(crate) fn hold(&self, name: &str) -> io::Result<fs::File> {
        let draft = format!(".{}.tmp", random::name());
        let file =
            self.dir.open_with(&draft, OpenOptions::new().write(true).create_new(true))?.into_std();
        let placed = file.lock().and_then(|()| self.dir.rename(&draft, &self.dir, name));
        placed.inspect_err(|_| drop(self.dir.remove_file(&draft))).map(|()| file)
    }

    /// Removes such a file if its holder has gone without doing so, and says whether it did.
    pub(crate) fn remove_abandoned(&self, name: &str) -> bool {
        let opened = self
            .dir
            .open_with(name, OpenOptions::new().read(true).custom_flags(files::DO_NOT_WAIT));
        opened.is_ok_and(|file| {
            file.into_std().try_lock_shared().is_ok() && self.dir.remove_file(name).is_ok()
        })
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
        let mut options = OpenOptions::new();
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
