//! The layout of the source, as `docs/architecture.md` gives it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::harness::files_under;

/// A part may import only from the rows above its own.
const LAYERS: [&[&str]; 7] = [
    &["platform"],
    &["sandbox", "store"],
    &["watch", "deliver"],
    &["app"],
    &["report"],
    &["serve"],
    &["cli"],
];

/// What only one folder may use.
const CONFINED: [(&str, &str); 5] = [
    (r"\b(?:tokio|deadpool)_postgres::", "store/postgres"),
    (r"\bwasmtime(?:_wasi)?::", "sandbox"),
    (r"\breqwest::", "platform/net"),
    (r"\brusqlite::", "store"),
    (r"\b(?:std|tokio)::process::(?:\{[^}]*)?\bCommand\b", "platform/process"),
];

/// None of these is for files, sockets, processes or the clock.
const CORE_MAY_USE: &str = "anstream base64 chrono chrono-tz cron http jsonc-parser memchr percent-encoding \
    petgraph regex serde serde_json sha2 shlex strsim thiserror url utoipa";

fn host() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("host")
}

/// Each Rust file's path under a folder, and its text.
fn sources(folder: &Path) -> Vec<(String, String)> {
    let is_rust = |file: &PathBuf| file.extension().is_some_and(|ending| ending == "rs");
    let read = |file: PathBuf| {
        (
            file.strip_prefix(folder).unwrap().display().to_string(),
            fs::read_to_string(&file).unwrap(),
        )
    };
    files_under(folder).into_iter().filter(is_rust).map(read).collect()
}

/// The top-level parts that a file names and may not.
fn forbidden_imports(path: &str, text: &str) -> BTreeSet<String> {
    let own = path.split('/').next().unwrap();
    let row = |part: &str| LAYERS.iter().position(|row| row.contains(&part));
    let own_row = row(own).unwrap_or_else(|| panic!("{path} is in no layer"));
    let depth = path.trim_end_matches("/mod.rs").split('/').count();
    // `crate::{…}` is refused too, since what it holds is not looked into.
    let from_the_top =
        Regex::new(&format!(r"\b(?:crate::|(?:super::){{{depth},}})(\w+|\{{|\*)")).unwrap();
    let named = from_the_top
        .captures_iter(text)
        .map(|found| (found[0].starts_with("crate"), found[1].to_owned()));
    let is_forbidden = |(is_absolute, part): &(bool, String)| match row(part) {
        Some(row) => part != own && row >= own_row,
        None => *is_absolute && part != "testing",
    };
    named.filter(is_forbidden).map(|(_, part)| part).collect()
}

#[test]
fn each_part_imports_only_from_the_layers_above_it() {
    let mut checked = 0;
    for (path, text) in sources(&host().join("src")) {
        if !["lib.rs", "main.rs"].contains(&path.as_str()) {
            assert_eq!(forbidden_imports(&path, &text), BTreeSet::new(), "in {path}");
            checked += 1;
        }
    }
    assert!(checked > 100);
}

#[test]
fn an_import_against_the_layers_is_found_however_it_is_written() {
    for (path, text, part) in [
        ("store/keys.rs", "use crate::app::Tenant;", "app"),
        ("watch/mod.rs", "super::deliver::send()", "deliver"),
        ("sandbox/probe.rs", "use super::super::store::Store;", "store"),
        ("platform/root.rs", "use crate::{cli, platform};", "{"),
    ] {
        assert_eq!(forbidden_imports(path, text), BTreeSet::from([part.into()]));
    }
    assert!(
        forbidden_imports("app/tenant.rs", "use crate::store::Store; use super::Account;")
            .is_empty()
    );
}

#[test]
fn one_folder_has_the_sandbox_one_the_network_one_the_database_and_one_starts_programs() {
    let all = sources(&host().join("src"));
    for (pattern, folder) in CONFINED {
        let pattern = Regex::new(pattern).unwrap();
        let users = all.iter().filter(|(_, text)| pattern.is_match(text)).map(|(path, _)| path);
        let (inside, outside): (Vec<_>, Vec<_>) = users.partition(|path| path.starts_with(folder));
        assert!(!inside.is_empty() && outside.is_empty(), "{pattern} is in {outside:?}");
    }
}

#[test]
fn the_core_depends_on_nothing_that_reaches_outside() {
    let manifest: toml::Table =
        fs::read_to_string(host().join("core/Cargo.toml")).unwrap().parse().unwrap();
    for name in manifest["dependencies"].as_table().unwrap().keys() {
        assert!(CORE_MAY_USE.split(' ').any(|allowed| allowed == name), "{name}");
    }
}

#[test]
fn there_are_at_most_six_unsafe_blocks() {
    let block = Regex::new(r"\bunsafe\s*(?:\{|\(|impl|fn)").unwrap();
    let all = ["src", "core/src"].into_iter().flat_map(|folder| sources(&host().join(folder)));
    assert!((1..=6).contains(&all.map(|(_, text)| block.find_iter(&text).count()).sum::<usize>()));
}
