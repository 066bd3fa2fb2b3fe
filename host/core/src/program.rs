//! The name that messages call the program by.

use std::fmt;
use std::sync::OnceLock;

/// Shown as the name that the program was started by, since `host` is also a DNS tool.
pub static HOST: Name = Name(OnceLock::new());

pub struct Name(OnceLock<String>);

impl Name {
    /// Only the first call counts, and only a name that a shell takes as one word.
    pub fn set(&self, name: &str) {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if name.starts_with(char::is_alphanumeric) && name.chars().all(is_plain) {
            self.0.get_or_init(|| name.into());
        }
    }

    pub fn as_str(&self) -> &str {
        self.0.get().map_or("host", String::as_str)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
