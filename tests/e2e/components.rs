//! The committed components match their sources.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::harness::files_under;

#[test]
fn built_components_are_not_older_than_their_sources() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let is_source = |path: &Path| {
        path.ends_with("Cargo.toml")
            || path.extension().is_some_and(|end| end == "rs" || end == "wit")
    };
    let line = |path: &Path| {
        let digest = Sha256::digest(fs::read(path).unwrap());
        format!("{digest:x}  {}", path.strip_prefix(top).unwrap().display())
    };
    let files =
        ["wit", "sdk/Cargo.toml", "sdk/src", "probes"].map(|part| files_under(&top.join(part)));
    let now: BTreeSet<_> =
        files.iter().flatten().filter(|path| is_source(path)).map(|path| line(path)).collect();
    let built =
        include_str!("../../host/builtin/sources.sha256").lines().map(String::from).collect();
    let changed: BTreeSet<_> = now.symmetric_difference(&built).map(|line| &line[66..]).collect();
    assert!(
        changed.is_empty(),
        "{changed:?} changed since the components were built. Run probes/build.sh."
    );
}
