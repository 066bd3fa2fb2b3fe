//! The machine and the network.

mod admission;
pub(crate) mod audit;
pub(crate) mod clock;
mod context;
pub(crate) mod env_files;
mod environment;
pub(crate) mod files;
pub(crate) mod folder_watch;
mod home;
pub(crate) mod input;
pub(crate) mod net;
pub(crate) mod process;
pub(crate) mod random;
pub(crate) mod root;
pub(crate) mod secrets;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use self::admission::{
    Admission, Admitted, STARTING_FOR, Share, Work, cores, starting_at_once,
};
pub(crate) use self::context::{Context, Program, own_binary};
pub(crate) use self::environment::Environment;
pub(crate) use self::home::{Fence, Home, Quotas};

/// A panic in one holder does not stop the others.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
