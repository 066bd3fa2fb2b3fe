//! Reading and writing files without surprises: bounded, atomic, and private where it matters.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use cap_std::fs::{Dir, OpenOptionsExt as _};
use probehost_core::size::KIB;
use probehost_core::time::Time;
use probehost_core::words;
use rustix::fs::OFlags;
use rustix::io::Errno;

use crate::platform::random;

/// Opening a FIFO would otherwise wait for a writer.
pub(crate) const DO_NOT_WAIT: i32 = OFlags::NONBLOCK.bits() as i32;

/// Reads a regular file of at most `limit` bytes, or gives `None` if there is no such file.
pub(crate) fn read(path: &Path, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let file = OpenOptions::new().read(true).custom_flags(DO_NOT_WAIT).open(path);
    if_present(file)?.map(|file| Ok(read_open(file, limit)?.0)).transpose()
}

/// A file's bytes, and when it was written.
pub(crate) fn read_open(file: File, limit: usize) -> io::Result<(Vec<u8>, Time)> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limit as u64 {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {}",
            words::size(limit)
        )));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(limit as u64).read_to_end(&mut bytes)?;
    Ok((bytes, metadata.modified()?.into()))
}

/// Turns "there is no such file" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// Takes a file that cannot be read for none, unless the cause is that we have run out of open files
/// or of memory. That says nothing about the file, which must not be replaced for it.
pub(crate) fn unless_damaged<T>(read: io::Result<Option<T>>) -> io::Result<Option<T>> {
    read.or_else(|error| match Errno::from_io_error(&error) {
        Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM) => Err(error),
        // It is in a database that cannot be reached.
        _ if error.kind() == io::ErrorKind::NotConnected => Err(error),
        _ => Ok(None),
    })
}

/// Fails during such a shortage. For work that cannot tell one from an answer.
pub(crate) fn some_to_spare() -> io::Result<()> {
    let held: io::Result<Vec<_>> = (0..4).map(|_| File::open("/dev/null")).collect();
    unless_damaged(held.map(Some)).map(drop)
}

/// How a new file is kept.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keep {
    /// Readable as the umask allows, and not flushed, since it can be made again.
    Shared,
    /// The same, but on the disk before it replaces the old one.
    Flushed,
    /// For this user alone, and on the disk before it replaces the old one.
    Private,
    PrivateUnflushed,
}

impl Keep {
    pub(crate) fn mode(self) -> u32 {
        match self {
            Self::Shared | Self::Flushed => 0o666,
            Self::Private | Self::PrivateUnflushed => 0o600,
        }
    }

    fn is_private(self) -> bool {
        matches!(self, Self::Private | Self::PrivateUnflushed)
    }

    pub(crate) fn is_flushed(self) -> bool {
        matches!(self, Self::Flushed | Self::Private)
    }
}

/// Replaces a file so that a reader sees either the old content or all of the new.
pub(crate) fn replace(
    path: &Path,
    keep: Keep,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    replace_in(
        &Dir::open_ambient_dir(folder, cap_std::ambient_authority())?,
        name.as_ref(),
        keep,
        write,
    )
}

/// The same, for a path that must stay inside `dir`. A shared file keeps its permissions.
pub(crate) fn replace_in(
    dir: &Dir,
    path: &Path,
    keep: Keep,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    dir.create_dir_all(path.parent().unwrap_or(path))?;
    replace_by_way_of(
        dir,
        &path.with_file_name(format!(".{}.tmp", random::name())),
        path,
        keep,
        write,
    )
}

/// Takes over a `temporary` file that a killed writer left, so no one else may be using that name.
pub(crate) fn replace_by_way_of(
    dir: &Dir,
    temporary: &Path,
    path: &Path,
    keep: Keep,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let create = || {
        dir.open_with(
            temporary,
            cap_std::fs::OpenOptions::new().write(true).create_new(true).mode(keep.mode()),
        )
    };
    let file = create()
        .or_else(|error| dir.remove_file(temporary).map_err(|_| error).and_then(|()| create()))?;
    let fill = || {
        if !keep.is_private()
            && let Ok(old) = dir.symlink_metadata(path)
            && old.is_file()
        {
            file.set_permissions(old.permissions())?;
        }
        let mut writer = BufWriter::with_capacity(16 * KIB, &file);
        write(&mut writer)?;
        writer.into_inner()?;
        if !keep.is_flushed() {
            return dir.rename(temporary, dir, path);
        }
        file.sync_all()?;
        dir.rename(temporary, dir, path)?;
        dir.open(Path::new(".").join(path).with_file_name("."))?.sync_all()
    };
    fill().inspect_err(|_| drop(dir.remove_file(temporary)))
}

/// Opens a file or folder and waits to be the only one who holds it, until the result is dropped.
pub(crate) fn lock(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    file.lock().map(|()| file)
}

/// Makes a folder and holds it alone, or gives `None` if someone else does.
pub(crate) fn try_lock(folder: &Path) -> io::Result<Option<File>> {
    fs::create_dir_all(folder)?;
    let file = File::open(folder)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(error)) => Err(error),
    }
}

/// The same, once whoever holds it has let go.
pub(crate) async fn wait_for_lock(folder: &Path) -> io::Result<File> {
    loop {
        match try_lock(folder)? {
            Some(lock) => return Ok(lock),
            None => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

/// Makes a folder that only this user can enter.
pub(crate) fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    check_private_folder(path)
}

/// Refuses a folder whose content another user could have chosen.
pub(crate) fn check_private_folder(path: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    let mine = metadata.uid() == rustix::process::geteuid().as_raw();
    match metadata.is_dir() && mine && metadata.mode() & 0o022 == 0 {
        true => Ok(()),
        false => Err(io::Error::other(format!("{} is not a private folder", path.display()))),
    }
}

/// The path itself, or the folder in which it would be made.
pub(crate) fn nearest_existing(path: &Path) -> &Path {
    path.ancestors().find(|folder| folder.exists()).unwrap_or(path)
}

/// A path with its links followed, as far as it exists.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let from = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(from).unwrap_or_else(|| path.into())
}
