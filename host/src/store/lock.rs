//! Keeps two cycles on one root apart.

use std::fs::{self, File, TryLockError};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::OpenError;
use super::fallback::Fallback;
use crate::files;
use crate::tenant::Home;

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
        home: &Home,
        fallback: &Fallback,
        waiting: impl Fn(),
    ) -> Result<Option<Self>, OpenError> {
        let (root, made) = match home.is_trusted() {
            true => (&home.root, fs::create_dir_all(home.root.folder())),
            // A tenant could hold a lock on its own folder for ever.
            false => (&home.state, files::make_private_folder(home.state.folder())),
        };
        let folder = made.and_then(|()| File::open(root.folder()));
        let files = std::iter::once(folder).chain(std::iter::once_with(|| fallback.lock_file()));
        let deadline = Instant::now() + PATIENCE;
        for file in files.flatten() {
            loop {
                match file.try_lock() {
                    Ok(()) => return Ok(Some(Self { _file: file })),
                    Err(TryLockError::Error(_)) => break,
                    Err(TryLockError::WouldBlock) if Instant::now() > deadline => {
                        return Err(OpenError::Busy(match home.is_trusted() {
                            true => root.folder().display().to_string(),
                            false => "this tenant".into(),
                        }));
                    }
                    Err(TryLockError::WouldBlock) => waiting(),
                }
                sleep(Duration::from_millis(50)).await;
            }
        }
        Ok(None)
    }
}
