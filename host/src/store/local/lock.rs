//! Keeps two processes on one root apart.

use std::fs::{self, File, TryLockError};

use super::fallback::Fallback;
use crate::platform::{Home, files};
use crate::store::{Claim, OpenError};

impl crate::store::Hold for Option<File> {}

/// Locks the root's folder itself, which works on a full or read-only disk too, until the result is
/// dropped or the process dies. `None` if nothing can be locked, which must not stop the cycle.
pub(super) fn take(home: &Home, fallback: &Fallback) -> Result<Option<File>, OpenError> {
    let (root, made) = match home.is_trusted() {
        true => (&home.root, fs::create_dir_all(home.root.folder())),
        // A tenant could hold a lock on its own folder for ever.
        false => (&home.state, files::make_private_folder(home.state.folder())),
    };
    let folder = made.and_then(|()| File::open(root.folder()));
    for file in
        std::iter::once(folder).chain(std::iter::once_with(|| fallback.lock_file("lock"))).flatten()
    {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::Error(_)) => {}
            Err(TryLockError::WouldBlock) if home.is_trusted() => {
                return Err(OpenError::Busy(root.folder().display().to_string()));
            }
            Err(TryLockError::WouldBlock) => return Err(OpenError::Busy("this tenant".into())),
        }
    }
    Ok(None)
}

/// `None` only if another has it. As above, work goes ahead if nothing can be locked.
pub(super) fn claim(home: &Home, fallback: &Fallback, work: &str) -> Option<Claim> {
    let folder = home.state.path("claims");
    let open = || File::create(folder.join(work));
    // The state's own folder is not made again if it has gone.
    let file = open().or_else(|_| fs::create_dir(&folder).and_then(|()| open()));
    let file = file.or_else(|_| fallback.lock_file(work)).ok();
    let is_taken =
        file.as_ref().is_some_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)));
    if is_taken { None } else { Some(Box::new(file)) }
}
