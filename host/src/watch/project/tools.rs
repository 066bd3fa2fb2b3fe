//! The programs that checks run: the environment that they get, and their versions.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use probehost_core::size::MIB;
use probehost_core::{names, pattern, words};

use super::check::Command;
use super::domains::scanners;
use super::tree::Tree;
use crate::platform::process::Helper;
use crate::platform::{Environment, files};

/// They keep every tool plain, finite, and from fetching a toolchain or a package by itself.
const ALWAYS: [(&str, &str); 12] = [
    ("CI", "1"),
    ("NO_COLOR", "1"),
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("COREPACK_ENABLE_NETWORK", "0"),
    ("COREPACK_ENABLE_AUTO_PIN", "0"),
    ("GOTOOLCHAIN", "local"),
    ("UV_NO_SYNC", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("npm_config_yes", "false"),
    ("npm_config_update_notifier", "false"),
    ("npm_config_manage_package_manager_versions", "false"),
    ("pnpm_config_verify_deps_before_run", "false"),
];
const OFFLINE: [(&str, &str); 6] = [
    ("CARGO_NET_OFFLINE", "true"),
    ("npm_config_offline", "true"),
    ("YARN_ENABLE_NETWORK", "0"),
    ("GOPROXY", "off"),
    ("UV_OFFLINE", "1"),
    ("PIP_NO_INDEX", "1"),
];
/// Told to stay offline, or with a warm cache, a scanner reports that all is well.
const ONLINE: [(&str, &str); 5] = [
    ("npm_config_offline", "false"),
    ("npm_config_prefer_offline", "false"),
    ("npm_config_prefer_online", "true"),
    ("npm_config_fetch_retries", "0"),
    ("PIP_NO_INDEX", "0"),
];

pub(super) struct Tools<'a> {
    tree: &'a Tree,
    /// Where caches go that would otherwise be left in the project.
    caches: PathBuf,
    /// For a cache that must not outlast this run.
    scratch: PathBuf,
    /// By program and folder.
    versions: HashMap<(PathBuf, PathBuf), String>,
}

impl<'a> Tools<'a> {
    pub(super) fn new(tree: &'a Tree, caches: PathBuf) -> Self {
        let scratch = caches.join("scratch");
        let _ = std::fs::remove_dir_all(&scratch);
        Self { tree, caches, scratch, versions: HashMap::new() }
    }

    pub(super) fn environment(&self, command: &Command) -> Environment {
        let caches = [("PYTHONPYCACHEPREFIX", "python"), ("MYPY_CACHE_DIR", "mypy")];
        let go_flags = self.tree.environment.get("GOFLAGS").unwrap_or_default();
        let mode = if command.needs_network { &ONLINE[..] } else { &OFFLINE };
        self.tree
            .environment
            .with(ALWAYS.iter().chain(mode).copied())
            .with(caches.map(|(name, tool)| (name, self.caches.join(tool))))
            .with(scanners::variables(&command.arguments, go_flags, &self.scratch))
            .with(command.variables.iter().cloned())
    }

    /// The program's path, and what it says its version is, or else its fingerprint.
    pub(super) async fn version(&mut self, command: &Command, folder: &Path) -> String {
        let program = &command.arguments[0];
        let Some(path) = self.tree.program(program, folder) else {
            return format!("{program}, which was not found");
        };
        let key = (path, folder.to_owned());
        if !self.versions.contains_key(&key) {
            let content = || {
                let bytes = files::read(&key.0, 64 * MIB).ok()??;
                Some(format!("fingerprint {}", names::fingerprint(bytes)))
            };
            let version = self.ask(command, folder).await.or_else(content);
            let version = version.as_deref().unwrap_or("version unknown");
            self.versions.insert(key.clone(), format!("{}, {version}", key.0.display()));
        }
        self.versions[&key].clone()
    }

    /// Only well-known tools are asked, since a project's own script might take `--version` as leave to run.
    async fn ask(&self, command: &Command, folder: &Path) -> Option<String> {
        let known = pattern!(
            r"(?:^|/)(cargo|rustc|npm|pnpm|yarn|node|bun|deno|tsc|eslint|jest|vitest"
            r"|python|pytest|mypy|ruff|flake8|pip-audit|go|make|bash|shellcheck)[\d.]*$"
        );
        let program = &command.arguments[0];
        let flag = if &known.captures(program)?[1] == "go" { "version" } else { "--version" };
        let helper = Helper {
            arguments: &[program.clone(), flag.into()],
            input: &[],
            folder: &self.tree.top.join(folder),
            environment: &self.environment(command),
            time_limit: Duration::from_secs(20),
            output_limit: MIB,
        };
        let said = helper.output().await.ok()?;
        Some(words::line(String::from_utf8_lossy(&said).lines().next()?, 120))
    }
}
