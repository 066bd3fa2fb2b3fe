//! The manual's commands for working on the project take too long to run from here. Each script,
//! example, benchmark and test that they name must exist.

use std::fs;
use std::path::Path;
use std::process::Command;

use regex::Regex;

use crate::harness::*;
use crate::manual::shipped;
use crate::manual_examples::pages;

fn missing_from(text: &str) -> Vec<&str> {
    let exists = |path: &str| Path::new(env!("CARGO_MANIFEST_DIR")).join(path).exists();
    let (manifest, parts) = (shipped("Cargo.toml"), shipped("tests/benches/targets/main.rs"));
    let listed = Command::new(std::env::current_exe().unwrap()).arg("--list").output().unwrap();
    let tests = Ran::from(listed).exits(0).stdout;

    let is_example = |name: &str| exists(&format!("examples/{name}.rs"));
    let is_bench = |name: &str| manifest.contains(&format!("[[bench]]\nname = \"{name}\""));
    let is_part = |name: &str| parts.contains(&format!("(\"{name}\","));
    let is_test = |filter: &str| tests.contains(filter);

    let mut missing = Vec::new();
    let mut check = |pattern: &str, is_there: &dyn Fn(&str) -> bool| {
        let pattern = Regex::new(pattern).unwrap();
        let names = pattern.captures_iter(text).map(|found| found.extract::<1>().1[0]);
        missing.extend(names.filter(|name| !is_there(name)));
    };
    check(r"(?m)(?:^|[ `])(\.ci/\w+|(?:tests|packaging|probes)/[\w/-]+\.sh)", &exists);
    check(r"--example (\w+)", &is_example);
    check(r"--bench (\w+)", &is_bench);
    check(r"--bench targets -- (\w+)", &is_part);
    // The fourth cell of a row of figures.
    check(r"(?m)^\|(?:[^|\n]*\|){3} `([a-z]+)`[^|\n]*\|[^|\n]*\|$", &is_part);
    check(r"(faults::\w+)", &is_test);
    check(r"(?:postgres\.sh|cargo test) (\w+)", &is_test);
    missing
}

#[test]
fn whatever_the_manual_says_to_run_in_the_project_exists() {
    let manual = String::from_iter(pages().iter().map(|page| fs::read_to_string(page).unwrap()));
    assert_eq!(missing_from(&manual), [""; 0]);
}

#[test]
fn a_script_example_benchmark_or_test_that_does_not_exist_is_found() {
    for (text, missing) in [
        ("`tests/peers/nowhere.sh`", "tests/peers/nowhere.sh"),
        ("cargo run --example nowhere", "nowhere"),
        ("cargo bench --bench nowhere", "nowhere"),
        ("cargo bench --bench targets -- nowhere", "nowhere"),
        ("| Pings | 1 | 2 | `nowhere` | Once |", "nowhere"),
        ("cargo test --release -- faults::nowhere", "faults::nowhere"),
        ("tests/peers/postgres.sh no_such_test", "no_such_test"),
    ] {
        assert_eq!(missing_from(text), [missing]);
    }
}
