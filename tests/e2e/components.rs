//! The committed components match their sources, and old ones keep working.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use sha2::{Digest, Sha256};
use stand_ins::{KEY, Reply, Server};

use crate::harness::*;
use crate::routine_site::routine;

#[test]
fn built_components_are_not_older_than_their_sources() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let is_source = |path: &&PathBuf| {
        let is_code = path.extension().is_some_and(|end| end == "rs" || end == "wit");
        is_code || path.ends_with("Cargo.toml")
    };
    let line = |path: &PathBuf| {
        let digest = Sha256::digest(fs::read(path).unwrap());
        format!("{digest:x}  {}", path.strip_prefix(top).unwrap().display())
    };
    let parts =
        ["wit", "sdk/Cargo.toml", "sdk/src", "probes", "examples/probes", "tests/components"];
    let files = parts.map(|part| files_under(&top.join(part)));
    let now: BTreeSet<_> = files.iter().flatten().filter(is_source).map(line).collect();
    for list in ["host/builtin", "tests/components/built"] {
        let built = fs::read_to_string(top.join(list).join("sources.sha256")).unwrap();
        let changed: Vec<_> = built.lines().filter(|line| !now.contains(*line)).collect();
        assert!(
            changed.is_empty(),
            "{changed:?} changed since {list} was built. Run probes/build.sh."
        );
    }
}

/// `frozen/` holds components built against the first WIT, which between them use every import.
/// They are never rebuilt.
#[test]
fn components_built_for_the_first_release_still_run() {
    let mut site = Site::new();
    let (server, certificate) = Server::start_tls(|_| Reply::text(200, "pong"));
    site.write("ca.pem", certificate);
    site.set(json!({"ca_file": "ca.pem"}));
    site.secret("ROGUE_KEY", KEY);
    site.list(json!({"id": "rogue", "base_url": server.url(), "settings": {"do": "everything"}}));
    site.healthy_routines(&[routine("r1", json!({}))]);
    site.add_component(include_bytes!("../components/frozen/probe.wasm"));
    site.add_component(include_bytes!("../components/frozen/routine-check.wasm"));

    let ran = site.run(0);
    let health = ran.says("r1", "degraded", "seen at 1777852800").integration("rogue");
    assert_eq!(health["layers"][1]["detail"], r#"200 true Some(3786912000) Some("stand-")"#);
    assert_eq!(health["expiresAt"], at(100 * DAY));
    assert_eq!(server.requests()[0].query, format!("key={KEY}"));
}
