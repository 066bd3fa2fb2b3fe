//! Names that are made at random.

use std::hash::{BuildHasher, RandomState};

/// A name that nothing else has.
pub(crate) fn name() -> String {
    format!("{:016x}", RandomState::new().hash_one(0))
}

/// The same, and it sorts after those that were made before it.
pub(crate) fn ordered_name() -> String {
    format!("{:016x}{:.6}", super::clock::since_epoch().as_nanos(), name())
}
