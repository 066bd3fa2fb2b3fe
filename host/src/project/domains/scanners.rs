//! Tools that look for outdated or vulnerable dependencies. Pure.
//!
//! Most use one exit status both for "found something" and for "could not look", and some exit
//! with 0 when offline. So a status counts only beside the words that go with it.

use std::ops::RangeInclusive;
use std::path::Path;

use crate::pattern::{self, pattern};
use crate::project::check::{Outcome, Status};
use crate::words;

struct Scanner {
    /// Words that its command has, in order.
    words: &'static [&'static str],
    /// The statuses with which it reports findings.
    statuses: RangeInclusive<i32>,
    /// Matches each line that is one.
    finding: &'static str,
    is_failure: bool,
}

const fn outdated(words: &'static [&'static str], finding: &'static str) -> Scanner {
    Scanner { words, statuses: 0..=1, finding, is_failure: false }
}

const fn audit(
    words: &'static [&'static str],
    statuses: RangeInclusive<i32>,
    finding: &'static str,
) -> Scanner {
    Scanner { words, statuses, finding, is_failure: true }
}

const VERSIONS: &str =
    r#"^[│ ]*\S+.*\s(?:\d+\.\d\S*|MISSING)[\s│]+.*\d+\.\d|"latest(?:_version)?": *""#;
const ADVISORIES: &str =
    r#"GHSA-|CVE-\d|npmjs\.com/advisories|[1-9]\d* (?:\w+ severity )?vulnerabilit|"severity": *""#;
const PIP_CHECK: &[&str] = &["pip", "check"];

const SCANNERS: [Scanner; 14] = [
    outdated(&["npm", "outdated"], VERSIONS),
    outdated(&["pnpm", "outdated"], VERSIONS),
    outdated(&["yarn", "outdated"], VERSIONS),
    outdated(&["cargo", "outdated"], r"^\S+\s+\d+\.\d\S*\s+\S+\s+\S+"),
    outdated(&["pip", "list", "--outdated"], VERSIONS),
    outdated(&["go", "list", "-u"], r"\[v\d"),
    audit(&["npm", "audit"], 1..=1, ADVISORIES),
    audit(&["pnpm", "audit"], 1..=1, ADVISORIES),
    audit(&["yarn", "audit"], 1..=31, ADVISORIES),
    audit(&["cargo", "audit"], 1..=1, r"RUSTSEC-\d"),
    audit(&["cargo", "deny"], 1..=15, r"^error\[\w"),
    audit(&["pip-audit"], 1..=1, r"PYSEC-|GHSA-|CVE-\d"),
    audit(&["govulncheck"], 3..=3, r"GO-\d{4}-\d"),
    audit(PIP_CHECK, 1..=1, r"requires|has requirement|is not supported"),
];

fn scanner(arguments: &[String]) -> Option<&'static Scanner> {
    let plain = |word: &String| {
        Path::new(word)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .trim_end_matches('3')
            .replace('_', "-")
    };
    let words: Vec<_> = arguments
        .iter()
        .flat_map(|word| {
            plain(word).replace("cargo-", "cargo ").split(' ').map(String::from).collect::<Vec<_>>()
        })
        .collect();
    SCANNERS.iter().filter(|_| words.get(1).is_none_or(|word| word != "run")).find(|scanner| {
        let mut rest = words.iter();
        scanner.words.iter().all(|wanted| rest.any(|word| word == wanted))
    })
}

pub(in crate::project) fn needs_network(arguments: &[String]) -> bool {
    scanner(arguments).is_some_and(|scanner| scanner.words != PIP_CHECK)
}

/// `None` unless the tool says that it could not reach its source.
pub(in crate::project) fn offline(output: &str) -> Option<Outcome> {
    let signs = pattern!(
        r"(?m)^.*(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|ENETUNREACH|ENOTCACHED|audit endpoint returned an error|META_FETCH_FAIL|RequestError|offline mode"
        r"|(?:couldn't|failed to) (?:fetch|download)|Retrying \(Retry|Max retries exceeded|Could not fetch URL|fetching vulnerabilities|dial tcp|(?i-u:could not resolve host|network is unreachable)).*"
    );
    let line = words::line(signs.find(output)?.as_str(), 160);
    Some(Outcome::unverified(format!("it could not reach its source: {line}")))
}

/// `None` for a tool that is not known.
pub(in crate::project) fn read(arguments: &[String], status: i32, output: &str) -> Option<Outcome> {
    let scanner = scanner(arguments)?;
    let finding = pattern::compile(scanner.finding);
    let observations: Vec<_> = output
        .lines()
        .filter(|line| finding.is_match(line))
        .map(|line| words::line(line, 200))
        .collect();
    let outcome = match (observations.len(), scanner.statuses.contains(&status)) {
        (1.., true) if scanner.is_failure => Outcome::new(
            Status::Fail,
            "it reports problems; how much they matter here is not judged",
        ),
        (count @ 1.., true) => {
            Outcome::new(Status::Pass, format!("{count} outdated, which is no failure"))
        }
        (0, _) if status == 0 => Outcome::new(Status::Pass, "it found nothing, as of now"),
        // As with `govulncheck -json`, or advisories below the level that the project has set.
        _ if status == 0 => Outcome {
            concern: true,
            ..Outcome::new(Status::Pass, "it passes, and names advisories")
        },
        _ => Outcome::unverified(format!("it ended with exit status {status}, and gave no report")),
    };
    Some(Outcome { observations, ..outcome })
}
