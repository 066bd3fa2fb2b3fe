//! Reading what test runners print. Pure.

use std::collections::{BTreeMap, HashMap, HashSet};

use probehost_core::pattern;

use super::counts::Counts;

impl Counts {
    /// Adds up every summary in the output, since one command may start several runners.
    pub(in crate::watch::project) fn in_output(output: &str) -> Option<Self> {
        let readers = [summaries, node, go_text, go_events, unittest];
        let packages = by_package(output).into_values();
        packages.flat_map(|lines| readers.map(|read| read(&lines))).flatten().reduce(Self::plus)
    }
}

/// Each package's own lines, without the name that pnpm, Yarn or Turborepo put before them.
fn by_package(output: &str) -> BTreeMap<&str, Vec<&str>> {
    let opening = pattern!(r"^(\S+ \S+)\$ |^(\S+:\S+): cache (?:miss|hit|bypass)|^(\[\S+\]): ");
    let mut packages = BTreeMap::<_, Vec<_>>::new();
    for line in output.lines().filter(|line| line.len() < 2000).map(str::trim_end) {
        if let Some(found) = opening.captures(line) {
            packages.entry(found.extract::<1>().1[0]).or_default();
        }
        let named = line.split_once(": ").filter(|(name, _)| packages.contains_key(name));
        let (name, line) = named.unwrap_or(("", line));
        packages.entry(name).or_default().push(line);
    }
    packages
}

fn number(text: &str) -> u64 {
    text.parse().unwrap_or(0)
}

/// Of cargo, nextest, pytest, jest, vitest and mocha, and the ways of saying that there is no test.
fn summaries(lines: &[&str]) -> Option<Counts> {
    // nextest shows a failing test's own summary, indented, and then counts it in its own.
    let summary = pattern!(
        r"^test result: \w+\. (.*)"
        r"|^\s*Summary \[.*\] \S+ tests? run: (.*)"
        r"|^(?:=+ )?((?:\d+ \w+(?: \w+)?, )*\d+ \w+(?: \w+)?|no tests ran) in \d[\d.]*s"
        r"|^\s*Tests:? +(\d+ [a-z].*|no tests)"
        r"|^\s*(\d+ (?:passing|failing|pending))(?: \(\w+\))?$"
        r"|^(?:No test(?:s| files) found|\?\s+\S+\s+\[no test files\]|\{.*\[no test files\])()"
    );
    let read = |line: &&str| {
        let (_, [list]) = summary.captures(line)?.extract();
        // nextest breaks some counts down in brackets.
        let each = pattern!(r"\([^)]*\)|(\d+) ([a-z]+)").captures_iter(list);
        let mut counts = Counts::default();
        for each in each.filter(|each| each.get(1).is_some()) {
            counts.add(&each[2], number(&each[1]));
        }
        Some(counts)
    };
    lines.iter().filter_map(read).reduce(Counts::plus)
}

/// Node counts a file that holds no test as one that passed. A suite or a test may be named like a file.
fn node(lines: &[&str]) -> Option<Counts> {
    let total = pattern!(r"^(?:#|ℹ) (pass|fail|cancelled|skipped|todo) (\d+)$");
    let like_a_file = pattern!(r"^ok \d+ - (\S+\.[cm]?[jt]s)$|^✔ (\S+\.[cm]?[jt]s) \(");
    let (mut counts, mut suites, mut empty_files, mut previous) =
        (None::<Counts>, HashSet::new(), 0, "");
    let mut command = None;
    for &line in lines {
        suites.extend(line.strip_prefix("▶ "));
        if pattern!(r"\bnode\b.* --test\b").is_match(line) {
            command = Some(line);
        }
        if let Some(found) = total.captures(line) {
            counts.get_or_insert_default().add(&found[1], number(&found[2]));
        } else if let Some(found) = like_a_file.captures(line) {
            let [name] = found.extract().1;
            let is_a_suite = suites.contains(name) || previous.starts_with("    1..");
            empty_files += u64::from(!is_a_suite && may_have_run(name, command));
        }
        previous = line;
    }
    counts.map(|counts| {
        let empty = counts.passed.min(empty_files);
        Counts { passed: counts.passed - empty, discovered: counts.discovered - empty, ..counts }
    })
}

/// Whether Node could have run a file of this name, given its command line where that is known.
fn may_have_run(file: &str, command: Option<&str>) -> bool {
    let found_by_default = pattern!(r"/|^test[.-]|[._-]test\.");
    let is_named = |command: &str| command.contains(file) || command.contains(['*', '$', '`']);
    found_by_default.is_match(file) || command.is_none_or(is_named)
}

/// A Go test with subtests counts only if it failed and none of them did. `below` is whether any
/// of them failed, if it has any.
fn count_go_test(counts: &mut Option<Counts>, result: &str, below: Option<bool>) {
    let counts = counts.get_or_insert_default();
    if below.is_none_or(|any_failed| result == "fail" && !any_failed) {
        counts.add(result, 1);
    }
}

/// `go test -v` indents a test's subtests under it.
fn go_text(lines: &[&str]) -> Option<Counts> {
    let ending = pattern!(r"^(\s*)--- (PASS|FAIL|SKIP): \S+ \(");
    let (mut counts, mut later) = (None, Vec::<(usize, bool)>::new());
    for found in lines.iter().rev().filter_map(|line| ending.captures(line)) {
        let (depth, result) = (found[1].len(), found[2].to_lowercase());
        let subtests = std::iter::from_fn(|| later.pop_if(|(own_depth, _)| *own_depth > depth));
        count_go_test(&mut counts, &result, subtests.map(|(_, failed)| failed).max());
        later.push((depth, result == "fail"));
    }
    counts
}

/// With `-json`, a test ends after its subtests.
fn go_events(lines: &[&str]) -> Option<Counts> {
    let ending = pattern!(
        r#"^\{.*"Action":"(pass|fail|skip)",(?:"Package":)?(.*?)"Test":"((?:[^"\\]|\\.)*)""#
    );
    let (mut counts, mut parents) = (None, HashMap::new());
    for found in lines.iter().filter_map(|line| ending.captures(line)) {
        let (_, [result, package, name]) = found.extract();
        count_go_test(&mut counts, result, parents.remove(&(package, name)));
        for (end, _) in name.match_indices('/') {
            *parents.entry((package, &name[..end])).or_default() |= result == "fail";
        }
    }
    counts
}

/// Its summary counts skipped classes and subtests, which are not among the tests that "ran". So
/// the passes are also counted from its progress, where that can be read.
fn unittest(lines: &[&str]) -> Option<Counts> {
    let verdict = pattern!(r"^(?:OK|FAILED|NO TESTS RAN)(?: \(([a-z]+[ =].*)\))?$");
    let (mut counts, mut start, mut ran) = (None::<Counts>, 0, None);
    for (at, line) in lines.iter().enumerate() {
        if let Some(found) = pattern!(r"^Ran (\d+) tests? in ").captures(line) {
            ran = Some(number(&found[1]));
        } else if let Some(found) = verdict.captures(line)
            && let Some(total) = ran.take()
        {
            let mut own = Counts::default();
            let others = found.get(1).map_or("", |others| others.as_str());
            for each in pattern!(r"([a-z][a-z ]*)=(\d+)").captures_iter(others) {
                own.add(&each[1], number(&each[2]));
            }
            let shown = shown_passing(&lines[start..at], own.discovered).min(total);
            own.add("passed", total.saturating_sub(own.discovered).max(shown));
            (counts, start) = (Some(counts.unwrap_or_default().plus(own)), at);
        }
    }
    counts
}

/// A line of dots is believed only if it also has a mark for each of the `others`.
fn shown_passing(lines: &[&str], others: u64) -> u64 {
    // A warning is printed in the middle of the progress, with the line of code that gave it.
    let warning = pattern!(r"(?m)[/<]\S*:\d+: \w*Warning: .*\n(?:(?:  |\w*Warning: ).*\n)*");
    let text = lines.join("\n");
    let text = warning.replace_all(&text, "");
    let dots = |line: &str| line.matches('.').count();
    let is_progress = |line: &&str| {
        line.bytes().all(|mark| b".sFExu".contains(&mark))
            && (line.len() - dots(line)) as u64 == others
    };
    let in_words = text.lines().filter(|line| line.ends_with(" ... ok")).count();
    text.lines().filter(is_progress).map(dots).fold(in_words, usize::max) as u64
}
