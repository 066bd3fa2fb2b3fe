//! How many tests passed, failed and were skipped, from a runner's output or from JUnit XML. Pure.

use std::fmt;

use probehost_core::pattern;
use serde::{Deserialize, Serialize};

const DEEPEST: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub(crate) passed: u64,
    pub(crate) failed: u64,
    pub(crate) skipped: u64,
    pub(crate) discovered: u64,
}

impl Counts {
    pub(super) fn plus(mut self, more: Self) -> Self {
        self.add("passed", more.passed);
        self.add("failed", more.failed);
        self.add("skipped", more.skipped);
        self
    }

    /// Counts the cases themselves, since the totals that a file states are often left out or wrong.
    pub(in crate::watch::project) fn in_junit(xml: &str) -> Result<Self, String> {
        if is_too_deep(xml) {
            return Err(format!("it is nested more than {DEEPEST} levels deep"));
        }
        let options = roxmltree::ParsingOptions { nodes_limit: 2_000_000, ..Default::default() };
        let document = roxmltree::Document::parse_with_options(xml, options)
            .map_err(|error| format!("it is not valid XML: {error}"))?;
        if !["testsuites", "testsuite"].contains(&document.root_element().tag_name().name()) {
            return Err("it is not JUnit XML".into());
        }
        let mut counts = Self::default();
        for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
            let has = |name: &&str| case.children().any(|child| child.has_tag_name(*name));
            counts
                .add(["failure", "error", "skipped"].into_iter().find(has).unwrap_or("passed"), 1);
        }
        let is_of_a_suite = |node: &roxmltree::Node<'_, '_>| {
            ["error", "failure"].contains(&node.tag_name().name())
                && node.parent().is_some_and(|parent| parent.has_tag_name("testsuite"))
        };
        counts.add("error", document.descendants().filter(is_of_a_suite).count() as u64);
        Ok(counts)
    }

    pub(super) fn add(&mut self, word: &str, count: u64) {
        let kind = match word {
            "pass" | "passed" | "passing" | "xpassed" => &mut self.passed,
            "fail"
            | "failed"
            | "failing"
            | "failure"
            | "failures"
            | "error"
            | "errors"
            | "cancelled"
            | "timed"
            | "exec"
            | "unexpected successes" => &mut self.failed,
            "skip" | "skipped" | "ignored" | "pending" | "todo" | "xfailed" | "expected"
            | "expected failures" => &mut self.skipped,
            _ => return,
        };
        *kind = kind.saturating_add(count);
        self.discovered = self.discovered.saturating_add(count);
    }
}

/// The parser takes stack for each level.
fn is_too_deep(xml: &str) -> bool {
    let markup = pattern!(r#"(?s)<!--.*?-->|<!\[CDATA\[.*?\]\]>|<(?:[^>"']|"[^"]*"|'[^']*')*>"#);
    let mut depth = 0_usize;
    markup.find_iter(xml).any(|tag| {
        match tag.as_str().as_bytes() {
            [_, b'/', ..] => depth = depth.saturating_sub(1),
            [_, b'!' | b'?', ..] | [.., b'/', _] => {}
            _ => depth += 1,
        }
        depth > DEEPEST
    })
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { passed, failed, skipped, discovered } = self;
        write!(f, "{passed} passed, {failed} failed, {skipped} skipped, of {discovered}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/test-output");

    /// The reports in JUnit's XML, or else the rest.
    fn outputs(are_xml: bool) -> Vec<String> {
        let files = std::fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path());
        let mut outputs = Vec::from_iter(files.map(|file| std::fs::read_to_string(file).unwrap()));
        outputs.retain(|text| text.starts_with("<?xml") == are_xml);
        outputs.sort();
        outputs
    }

    fn adds_up(counts: Option<Counts>) -> bool {
        let Some(Counts { passed, failed, skipped, discovered }) = counts else { return false };
        assert_eq!(passed.saturating_add(failed).saturating_add(skipped), discovered);
        true
    }

    #[test]
    fn fuzzed_output_has_no_counts_or_ones_that_add_up() {
        let outputs = outputs(false);
        // Changes must land where the summaries are.
        let endings = outputs.iter().map(|output| probehost_core::words::tail(output, 200));
        crate::testing::fuzz(&Vec::from_iter(endings), |text| adds_up(Counts::in_output(text)));
    }

    #[test]
    fn a_fuzzed_junit_report_has_no_counts_or_ones_that_add_up() {
        crate::testing::fuzz(&outputs(true), |text| adds_up(Counts::in_junit(text).ok()));
    }

    #[test]
    fn each_runners_real_output_gives_its_counts() {
        let read = |name: String| std::fs::read_to_string(format!("{FOLDER}/{name}")).unwrap();
        let counts = |passed, failed, skipped| Counts {
            passed,
            failed,
            skipped,
            discovered: passed + failed + skipped,
        };
        for runner in [
            "cargo", "nextest", "pytest", "pytestq", "go", "gov", "jest", "vitest", "tap", "spec",
            "unittest",
        ] {
            for (case, expected) in [
                ("mixed", counts(2, 1, 1)),
                ("none", counts(0, 0, 0)),
                ("skipped", counts(0, 0, 2)),
            ] {
                assert_eq!(
                    Counts::in_output(&read(format!("{runner}-{case}.txt"))),
                    Some(expected),
                    "{runner} {case}"
                );
            }
        }
        let (go, node, python) =
            (&["gov", "gojson"][..], &["spec", "tap"][..], &["unittest", "unittestv"][..]);
        for (runners, case, expected) in [
            (go, "subtests-skipped", counts(0, 0, 2)),
            (go, "subtests-nested", counts(5, 1, 2)),
            (go, "parent-fails", counts(2, 1, 0)),
            (go, "same-name", counts(1, 0, 2)),
            (&["pnpm", "pnpm10", "yarn4", "turbo"], "workspace-passed", counts(5, 0, 1)),
            (&["pnpm"], "workspace-failed", counts(5, 1, 1)),
            (node, "names-like-files", counts(2, 0, 0)),
            (node, "suite-named-like-file", counts(2, 0, 0)),
            (node, "test-named-like-file", counts(1, 0, 0)),
            (python, "class-skipped", counts(2, 0, 1)),
            (python, "class-skipped-warnings", counts(2, 0, 1)),
            (python, "two-classes-skipped", counts(2, 0, 2)),
            (python, "only-class-skipped", counts(0, 0, 1)),
            (python, "class-error", counts(2, 1, 0)),
            (python, "subtests-failed", counts(2, 3, 0)),
            (python, "subtests-skipped", counts(2, 0, 3)),
            (python, "only-subtests-skipped", counts(0, 0, 4)),
        ] {
            for runner in runners {
                let output = read(format!("{runner}-{case}.txt"));
                assert_eq!(Counts::in_output(&output), Some(expected), "{runner} {case}");
            }
        }
        assert_eq!(Counts::in_junit(&read("pytest-mixed.xml".into())), Ok(counts(2, 1, 1)));
        assert_eq!(Counts::in_junit(&read("nextest-mixed.xml".into())), Ok(counts(2, 1, 0)));
        assert_eq!(
            Counts::in_junit("<testsuite><testcase/><error/></testsuite>"),
            Ok(counts(1, 1, 0))
        );
        assert_eq!(Counts::in_output("✔ a.test.js (41.2ms)\nℹ pass 1\n"), Some(counts(0, 0, 0)));
        let named = "node --test a.js\n✔ a.js (41.2ms)\nℹ pass 1\n";
        assert_eq!(Counts::in_output(named), Some(counts(0, 0, 0)));
        assert_eq!(Counts::in_output("OK\nall good\n"), None);
    }
}
