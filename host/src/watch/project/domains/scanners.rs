//! Tools that look for outdated or vulnerable dependencies. Pure.
//!
//! Most use one exit status both for "found something" and for "could not look", and some exit
//! with 0 when offline. So a status counts only beside the words that go with it.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::Path;

use probehost_core::{pattern, words};

use crate::watch::project::check::{CheckResult, Status};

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
    r#"^[│ ]*\S+.*\s(?:\d+\.\d\S*|MISSING)[\s│]+.*(?:\d+\.\d|Deprecated)|"latest": *""#;
const PIP_VERSIONS: &str = r#"^\S+ +\d\S* +\d\S* +(?:wheel|sdist)\b|"latest_version": *""#;
const NPM_OUTDATED: &[&str] = &["npm", "outdated"];
const GO_OUTDATED: &[&str] = &["go", "list", "-u"];
const PIP_OUTDATED: &[&str] = &["pip", "list", "--outdated"];
const ADVISORIES: &str =
    r#"GHSA-|CVE-\d|npmjs\.com/advisories|[1-9]\d* (?:\w+ severity )?vulnerabilit|"severity": *""#;
const PIP_CHECK: &[&str] = &["pip", "check"];

const SCANNERS: [Scanner; 14] = [
    outdated(NPM_OUTDATED, VERSIONS),
    outdated(&["pnpm", "outdated"], VERSIONS),
    outdated(&["yarn", "outdated"], VERSIONS),
    outdated(&["cargo", "outdated"], r"^\S+\s+\d+\.\d\S*\s+\S+\s+\S+"),
    outdated(PIP_OUTDATED, PIP_VERSIONS),
    outdated(GO_OUTDATED, r"\[v\d"),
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
        let is = |word: &str, wanted| word == wanted || (word, wanted) == ("-o", "--outdated");
        scanner.words.iter().all(|&wanted| rest.any(|word| is(word, wanted)))
    })
}

pub(in crate::watch::project) fn needs_network(arguments: &[String]) -> bool {
    scanner(arguments).is_some_and(|scanner| scanner.words != PIP_CHECK)
}

/// Without these, the tool passes over a registry that refuses it in silence. `go_flags` is the
/// user's `GOFLAGS`, and `empty_folder` is one that holds no earlier answer.
pub(in crate::watch::project) fn variables(
    arguments: &[String],
    go_flags: &str,
    empty_folder: &Path,
) -> Vec<(&'static str, OsString)> {
    match scanner(arguments).map(|scanner| scanner.words) {
        Some(PIP_OUTDATED) => vec![("PIP_VERBOSE", "2".into())],
        Some(NPM_OUTDATED) => vec![("npm_config_loglevel", "http".into())],
        Some(GO_OUTDATED) => vec![("GOFLAGS", format!("{go_flags} -x").into())],
        Some(["pnpm", ..]) => vec![
            ("npm_config_cache_dir", empty_folder.into()),
            ("pnpm_config_cache_dir", empty_folder.into()),
        ],
        _ => Vec::new(),
    }
}

/// `None` unless the tool says that it could not reach its source.
pub(in crate::watch::project) fn offline(output: &str) -> Option<CheckResult> {
    let signs = pattern!(
        r"ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|ENETUNREACH|ENOTCACHED|audit endpoint returned an error|RequestError|offline mode"
        r"|META_FETCH_FAIL|ERR_PNPM_(?:FETCH_|AUDIT_BAD_RESPONSE|OUTDATED_REGISTRY)|npm error code E[45]\d\d|npm http fetch GET [45]\d\d|YN0035|returned a [45]\d\d"
        r"|(?:couldn't|failed to) (?:fetch|download)|Retrying \(Retry|Max retries exceeded|Could not fetch URL|fetching vulnerabilities|dial tcp|reading \S+: [45]\d\d|^# get \S+: 4(?:04|10) "
        r"|(?i-u:could not resolve host|network is unreachable)"
    );
    // A source that answers may lack a private package, and may have needed a second try.
    let has_answered = pattern!(
        r"(?m)^Fetched page |^npm http (?:fetch GET [23]|cache )|^# get \S+/@v/list: 200 "
    )
    .is_match(output);
    let is_excused = |line: &str| {
        has_answered
            && pattern!(r": 404 Client Error|GET 404|^# get |Retrying \(Retry").is_match(line)
    };
    let line = output.lines().find(|line| signs.is_match(line) && !is_excused(line))?;
    Some(CheckResult::unverified(format!(
        "it could not reach its source: {}",
        words::line(line, 160)
    )))
}

/// `None` for a tool that is not known.
pub(in crate::watch::project) fn read(
    arguments: &[String],
    status: i32,
    output: &str,
) -> Option<CheckResult> {
    let scanner = scanner(arguments)?;
    let finding = pattern::compile(scanner.finding);
    let observations: Vec<_> = output
        .lines()
        .filter(|line| finding.is_match(line))
        .map(|line| words::line(line, 200))
        .collect();
    // An advisory stands whatever else went wrong, and its title may sound like a network's error.
    let has_advisories = scanner.is_failure && !observations.is_empty();
    if let Some(offline) = offline(output).filter(|_| !has_advisories) {
        return Some(offline);
    }
    let outcome = match (observations.len(), scanner.statuses.contains(&status)) {
        (0, _)
            if scanner.words == PIP_OUTDATED && status == 0 && !output.contains("Fetched page") =>
        {
            CheckResult::unverified("it does not show that it asked any index")
        }
        (0, true) if output.contains(" (deprecation)") => CheckResult {
            concern: true,
            ..CheckResult::new(
                Status::Pass,
                "it names no advisory, but a package that is deprecated",
            )
        },
        (1.., true) if scanner.is_failure => CheckResult::new(
            Status::Fail,
            "it reports problems; how much they matter here is not judged",
        ),
        (count @ 1.., true) => {
            CheckResult::new(Status::Pass, format!("{count} outdated, which is no failure"))
        }
        (0, _) if status == 0 => CheckResult::new(Status::Pass, "it found nothing, as of now"),
        // As with `govulncheck -json`, or advisories below the level that the project has set.
        _ if status == 0 => CheckResult {
            concern: true,
            ..CheckResult::new(Status::Pass, "it passes, and names advisories")
        },
        _ => CheckResult::unverified(format!(
            "it ended with exit status {status}, and gave no report"
        )),
    };
    Some(CheckResult { observations, ..outcome })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pnpm_gets_no_cache_and_go_shows_its_requests() {
        let set = |command: &str| {
            let arguments = Vec::from_iter(command.split(' ').map(String::from));
            variables(&arguments, "-mod=mod", Path::new("/empty"))
        };
        assert!(set("pnpm outdated").contains(&("pnpm_config_cache_dir", "/empty".into())));
        assert_eq!(set("go list -m -u all"), [("GOFLAGS", "-mod=mod -x".into())]);
        assert_eq!(set("pnpm test"), []);
    }

    #[test]
    fn fuzzed_output_neither_hides_an_advisory_nor_passes_a_scanner_that_crashed() {
        let samples = [
            "found 0 vulnerabilities\n",
            "npm http fetch GET 200 https://example.com/a\nnpm http fetch GET 404 https://example.com/b\n",
            "npm error code ENOTFOUND\n",
            "left-pad (deprecation)\n2 high severity vulnerabilities\n",
        ];
        let audit = ["npm".into(), "audit".into()];
        crate::testing::fuzz(&samples, |output| {
            let status = |code, output: &str| read(&audit, code, output).unwrap().status;
            assert_eq!(status(1, &format!("{output}\nCVE-2026-1")), Status::Fail);
            assert_eq!(status(137, output), Status::Unverified);
            status(0, output) == Status::Pass
        });
    }

    #[test]
    fn each_scanners_real_output_gives_its_verdict() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/scanner-output");
        let mut tried = 0;
        for entry in std::fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            let [tool, verb, case] = name.splitn(3, '-').collect::<Vec<_>>()[..] else {
                panic!("{name}")
            };
            let command = match (tool.trim_end_matches(char::is_numeric), verb) {
                ("pip", _) => "python -m pip list --outdated".into(),
                ("go", _) => "go list -m -u all".into(),
                ("yarn", "audit") => "yarn npm audit --all --recursive".into(),
                (tool, verb) => format!("{tool} {verb}"),
            };
            let (expected, says) = match case.trim_start_matches("vv-").trim_start_matches("http-")
            {
                "clean" | "one-404" => (Status::Pass, "found nothing"),
                "deprecated" if verb == "audit" => (Status::Pass, "deprecated"),
                "found" | "deprecated" | "workspace-recursive" => (Status::Pass, "1 outdated"),
                "critical" | "title-requesterror" | "title-enotfound" => (Status::Fail, "problems"),
                _ => (Status::Unverified, "could not reach its source"),
            };
            let exits_with_0 = tool == "pip"
                || says == "found nothing"
                || name.starts_with("go-outdated-http")
                || ["go-outdated-found", "npm-outdated-http-403", "npm-outdated-http-404"]
                    .contains(&name);
            let arguments = Vec::from_iter(command.split(' ').map(String::from));
            let output = std::fs::read_to_string(&path).unwrap();
            let outcome = read(&arguments, i32::from(!exits_with_0), &output).unwrap();
            assert!(
                outcome.status == expected && outcome.summary.contains(says),
                "{name}: {}",
                outcome.summary
            );
            tried += 1;
        }
        assert!(tried > 40);
    }
}
