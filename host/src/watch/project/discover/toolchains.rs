//! The checks that Cargo and Go projects have by convention.

use super::Found;
use crate::watch::project::check::Domain::{Build, Dependencies, Security, Tests};

pub(super) fn cargo(found: &mut Found<'_>) {
    let manifest = found.text("Cargo.toml");
    let all = if manifest.contains("[workspace") && !manifest.contains("default-members") {
        " --workspace"
    } else {
        ""
    };
    // A workspace's member has its lock file further up.
    let is_locked = found
        .tree
        .top
        .join(found.folder)
        .ancestors()
        .any(|folder| folder.join("Cargo.lock").exists());
    let flags = format!("--offline{}{all}", if is_locked { " --locked" } else { "" });
    found.run(Build, "cargo compile", true, &format!("cargo build {flags}"));
    found.run(Build, "cargo lint", false, &format!("cargo clippy --all-targets {flags}"));
    let runner = if found.has(".config/nextest.toml") { "nextest run" } else { "test" };
    found.run(Tests, "cargo tests", true, &format!("cargo {runner} --no-fail-fast {flags}"));
    found.run(Dependencies, "cargo outdated", false, "cargo outdated --exit-code 1");
    let scanner =
        if found.has("deny.toml") { "cargo deny check advisories" } else { "cargo audit" };
    found.run(Security, "cargo advisories", false, scanner);
}

pub(super) fn go(found: &mut Found<'_>) {
    found.run(Build, "go compile", true, "go build -o /dev/null ./...");
    found.run(Build, "go lint", false, "go vet ./...");
    found.run(Tests, "go tests", true, "go test -v -count=1 ./...");
    found.run(Dependencies, "go outdated", false, "go list -m -u all");
    found.run(Security, "go advisories", false, "govulncheck ./...");
}
