//! A new component's project, which carries the SDK and the WIT so that it builds anywhere.

use std::path::Path;
use std::{fs, io};

macro_rules! template {
    ($($path:expr => $source:expr),* $(,)?) => {
        [$(($path, include_str!(concat!("../../template/", $source)))),*]
    };
}

macro_rules! sdk {
    ($($module:literal),*) => {
        template![$(concat!("sdk/src/", $module, ".rs") => concat!("sdk-src/", $module, ".rs")),*]
    };
}

/// These have the probe's names filled in.
const PROJECT: &[(&str, &str)] = &template![
    "Cargo.toml" => "manifest.toml",
    ".cargo/config.toml" => "cargo-config.toml",
    "README.md" => "README.md",

    "sdk/Cargo.toml" => "sdk-manifest.toml",
    "sdk/wit/probe.wit" => "../../wit/probe.wit",
];
const PROBE: &[(&str, &str)] =
    &template!["src/lib.rs" => "lib.rs", "replies.json" => "replies.json"];

const SOURCE: &[(&str, &str)] =
    &template!["src/lib.rs" => "source.rs", "replies.json" => "source-replies.json"];

const SDK: &[(&str, &str)] = &sdk![
    "check", "fake", "finding", "glue", "grant", "http", "json", "lib", "mcp", "routine",
    "services", "settings", "source"
];

/// Where a project's build leaves its component.
pub(crate) fn built_file(id: &str) -> String {
    format!("target/wasm32-unknown-unknown/release/probe_{}.wasm", id.replace('-', "_"))
}

/// Writes the project for a valid id into a folder that is empty or does not exist.
pub(crate) fn write(folder: &Path, id: &str, is_source: bool) -> io::Result<()> {
    let name = id[..1].to_uppercase() + &id[1..];
    let secret = format!("{}_TOKEN", id.to_uppercase().replace('-', "_"));
    let own = if is_source { SOURCE } else { PROBE };
    for (path, content) in
        PROJECT.iter().chain(own).chain(SDK).chain(&[(".gitignore", "/target\n")])
    {
        let content = content
            .replace("PROBE_ID", id)
            .replace("PROBE_NAME", &name)
            .replace("PROBE_FILE", &built_file(id))
            .replace("PROBE_SECRET", &secret);
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, content)?;
    }
    Ok(())
}
