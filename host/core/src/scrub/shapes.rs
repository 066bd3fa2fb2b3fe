//! Secrets that nobody named, known by what they look like.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

const NAMES: &str = "(?i:token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key|private[_-]?key|credential|_(?:key|pass|pwd)\\b)";

/// Whether a variable's name and value say that it is secret.
pub fn holds_a_secret(name: &str, value: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| ascii_pattern(NAMES));
    value.len() >= 8 && !value.starts_with('/') && SECRET.is_match(name.as_bytes())
}

/// People paste a key where something else belongs, and it must not be shown back. Keys have a
/// long run of letters and digits together, which names and settings do not.
pub fn looks_like_a_key(text: &str) -> bool {
    let mixed = |run: &str| run.contains(char::is_numeric) && run.contains(char::is_alphabetic);
    text.split(|c: char| !c.is_alphanumeric()).any(|run| run.len() >= 16 && mixed(run))
}

/// Whether a header's or a parameter's name says that it carries a secret.
pub fn names_a_secret(name: &str) -> bool {
    static SECRET: LazyLock<Regex> =
        LazyLock::new(|| ascii_pattern(&format!("{NAMES}|(?i:auth|access|cookie|key$|sig)")));
    SECRET.is_match(name.as_bytes())
}

pub fn mask(text: &str) -> String {
    static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
        let shapes = [
            r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\z)",
            // A key starts a word, or follows an escape in text that is quoted.
            r"(?<escape>\\[nrt]|\[[0-9;]*m|%[0-9A-F]{2}|\b)(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|sk-|[sr]k_live_|ntn_|lin_api_|lin_oauth_|npm_|pypi-|AKIA|AIza)[A-Za-z0-9_-]{16,}",
            r"\b(?:(?:hf_|sl\.|sl\.u\.|ya29\.|SG\.)[A-Za-z0-9._-]{30,}|(?:api|sdk)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})",
            // Telegram's keys, and webhooks whose address is their key.
            r"[0-9]{8,10}:AA[A-Za-z0-9_-]{30,}",
            r"(?<hook>hooks\.slack\.com/[a-z]+/|discord(?:app)?\.com/api/webhooks/)[A-Za-z0-9/_-]{16,}",
            r"(?<ping>/ping/)(?:[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})",
            r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]+",
            r"(?<bearer>(?i:bearer|authorization: basic) )[A-Za-z0-9._~+/=-]{8,}",
            // A password may hold @ or /, but what starts as a port and a path is not one.
            r#"(?<login>://[^\s/:\[]*:)(?:[^\s/0-9][^\s"']*|[^\s/]+)(?<at>@)"#,
            r"(?<syntax>[Uu]nexpected token)",
            &format!(r"(?<flag>--[a-z-]*{NAMES} )[^\s-]\S{{5,}}"),
            &format!(r#"(?<name>{NAMES}["']? ?[=:] ?["']?)[^\s"',;&:][^\s"',;&]{{5,}}"#),
        ];
        ascii_pattern(&shapes.join("|"))
    });
    let masked = |found: &Captures<'_>| {
        let mut text = Vec::new();
        let form = if found.name("syntax").is_some() {
            "$0"
        } else {
            "${escape}${hook}${ping}${bearer}${login}${flag}${name}[redacted]${at}"
        };
        found.expand(form.as_bytes(), &mut text);
        text
    };
    String::from_utf8_lossy(&SHAPES.replace_all(text.as_bytes(), masked)).into()
}

/// Keys and what ends them are ASCII, and Unicode's classes take far longer to compile.
fn ascii_pattern(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("it is written in this file")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_masked_whatever_fuzzed_text_is_around_it() {
        const KEY: &str = "ghp_Zq7Zq7Zq7Zq7Zq7Zq7Zq7";
        let samples = [
            "curl -H 'Authorization: Bearer abcdefgh12' https://me:pw@example.com/",
            r#"{"password": "hunter22"} --api-key abcdefg Unexpected token"#,
        ];
        crate::testing::fuzz(&samples, |text| {
            let masked = mask(&format!("{text} {KEY} {text}"));
            assert!(!masked.contains(KEY) || text.contains(KEY));
            true
        });
    }

    #[test]
    fn what_looks_like_a_secret_is_masked_and_the_rest_is_kept() {
        for (text, masked) in [
            ("key ghp_0123456789abcdefghij!", "key [redacted]!"),
            (r"b'denied\nsk-0123456789abcdefghij'", r"b'denied\n[redacted]'"),
            (r"\u001b[31mghp_0123456789abcdefghij", r"\u001b[31m[redacted]"),
            ("task-0123456789abcdefghij", "task-0123456789abcdefghij"),
            ("Authorization: Bearer abc.def-123", "Authorization: Bearer [redacted]"),
            ("postgres://app:hunter2@db/x", "postgres://app:[redacted]@db/x"),
            ("amqp://me@corp:p@ss/word@mq", "amqp://me@corp:[redacted]@mq"),
            ("http://db:8080/users/me@corp", "http://db:8080/users/me@corp"),
            (
                "https://hooks.slack.com/services/T0000/B0000/abcdefgh12345678",
                "https://hooks.slack.com/services/[redacted]",
            ),
            (
                r#"{"api_key": "hunter22"} DB_PASSWORD=hunter22"#,
                r#"{"api_key": "[redacted]"} DB_PASSWORD=[redacted]"#,
            ),
            ("deploy --db-password hunter22 -v", "deploy --db-password [redacted] -v"),
            ("Unexpected token: identifier", "Unexpected token: identifier"),
            ("test token::tests::parses ... ok", "test token::tests::parses ... ok"),
        ] {
            assert_eq!(mask(text), masked);
        }
    }
}
