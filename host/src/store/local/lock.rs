//! Keeps two cycles on one root apart.

use std::fs::{
    File, TryLockError, {self},
};

use super::fallback::Fallback;
use crate::platform::{Home, files};
use crate::store::OpenError;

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
        std::iter::once(folder).chain(std::iter::once_with(|| fallback.lock_file())).flatten()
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
