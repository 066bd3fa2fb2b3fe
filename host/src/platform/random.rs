//! Names that are made at random.

use std::hash::{BuildHasher, RandomState};

/// A name that nothing else has.
pub(crate) fn name() -> String {
    format!("{:016x}", RandomState::new().hash_one(0))
}
