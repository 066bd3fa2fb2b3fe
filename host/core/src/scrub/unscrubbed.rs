//! Text that another program wrote, which may hold a secret.

use std::fmt;

/// It cannot be printed or stored. The only way to its text is [`Redactor::scrub`].
///
/// [`Redactor::scrub`]: super::Redactor::scrub
#[derive(Clone, Default)]
pub struct Unscrubbed(pub(super) String);

impl Unscrubbed {
    /// The start of a longer text. Its last word goes, since half of a key would not be recognised.
    pub fn cut_short(start: &[u8]) -> Self {
        let whole_words = start.iter().rposition(u8::is_ascii_whitespace).unwrap_or(start.len());
        start[..whole_words].into()
    }

    /// The end of a longer text, less its first word for the same reason.
    pub fn cut_from_front(end: &[u8]) -> Self {
        end[end.iter().position(u8::is_ascii_whitespace).unwrap_or(0)..].into()
    }

    pub fn contains(&self, words: &str) -> bool {
        self.0.contains(words)
    }
}

impl From<String> for Unscrubbed {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<&str> for Unscrubbed {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<&[u8]> for Unscrubbed {
    fn from(bytes: &[u8]) -> Self {
        Self(String::from_utf8_lossy(bytes).into())
    }
}

impl fmt::Debug for Unscrubbed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Unscrubbed({} bytes)", self.0.len())
    }
}
