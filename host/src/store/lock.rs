//! Keeps two cycles on one root apart.

use std::fs::{self, File, TryLockError};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::OpenError;
use super::fallback::Fallback;
use crate::root::Root;

/// Longer than a cycle whose probes and deliveries all run to their limits.
const PATIENCE: Duration = Duration::from_secs(180);

/// Released when it is dropped, or when the process dies.
pub(super) struct Lock {
    _file: File,
}

impl Lock {
    /// Locks the root's folder itself, which works on a full or read-only disk too. `None` if
    /// nothing can be locked, which must not stop the cycle.
    pub(super) async fn take(
        root: &Root,
        fallback: &Fallback,
        waiting: impl Fn(),
    ) -> Result<Option<Self>, OpenError> {
        let folder = fs::create_dir_all(root.folder()).and_then(|()| File::open(root.folder()));
        let files = std::iter::once(folder).chain(std::iter::once_with(|| fallback.lock_file()));
        let deadline = Instant::now() + PATIENCE;
        for file in files.flatten() {
            loop {
                match file.try_lock() {
                    Ok(()) => return Ok(Some(Self { _file: file })),
                    Err(TryLockError::Error(_)) => break,
                    Err(TryLockError::WouldBlock) if Instant::now() > deadline => {
                        return Err(OpenError::Busy(root.folder().into()));
                    }
                    Err(TryLockError::WouldBlock) => waiting(),
                }
                sleep(Duration::from_millis(50)).await;
            }
        }
        Ok(None)
    }
}
