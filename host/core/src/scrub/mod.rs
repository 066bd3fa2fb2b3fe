//! Keeping secrets out of text: those that are known, and those that only look like one.

mod redact;
mod shapes;
mod unscrubbed;

pub use self::redact::{Redactor, StreamRedactor};
pub use self::shapes::{holds_a_secret, looks_like_a_key, mask as mask_shapes, names_a_secret};
pub use self::unscrubbed::Unscrubbed;
