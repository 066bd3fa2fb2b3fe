//! Regular expressions that are written in the source, and compiled on first use.

use regex::Regex;

/// Words and digits are ASCII's, which keeps the fast engines usable on any text.
pub fn compile(pattern: &str) -> Regex {
    let ascii =
        pattern.replace(r"\b", r"(?-u:\b)").replace(r"\d", "[0-9]").replace(r"\w", "[0-9A-Za-z_]");
    Regex::new(&ascii).expect("the pattern is written in the source")
}

/// Joins its pieces. `with PREPARE;` first gives a function to compile them in place of [`compile`].
#[macro_export]
macro_rules! pattern {
    (with $compile:path; $($piece:literal)+) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $compile(concat!($($piece),+)));
        &*COMPILED
    }};
    ($($piece:literal)+) => {
        $crate::pattern!(with $crate::pattern::compile; $($piece)+)
    };
}
