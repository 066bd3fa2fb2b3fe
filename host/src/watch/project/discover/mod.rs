//! The check matrix of a project that has written none: its configured scripts and installed tools.

mod node;
mod python;
mod toolchains;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use probehost_core::pattern;

use super::check::{Check, Command, Domain, Method, Routes, Status};
use super::tree::Tree;

pub(super) const AGREEMENT: &str = ": routes agree";

/// Folders whose manifests and files belong to something other than the project itself.
const FOREIGN_FOLDERS: [&str; 10] = [
    "examples",
    "example",
    "fixtures",
    "testdata",
    "tests",
    "test",
    "vendor",
    "third_party",
    "template",
    "templates",
];

type Finder = fn(&mut Found<'_>);

/// Whether the checks of a folder also cover the manifests inside it.
type Covers = fn(&Tree, &Path) -> bool;

const ECOSYSTEMS: [(&[&str], Finder, Covers); 4] = [
    (&["Cargo.toml"], toolchains::cargo, |tree, folder| {
        tree.text(folder.join("Cargo.toml")).contains("[workspace")
    }),
    (&["package.json"], node::scripts, |tree, folder| {
        // Scripts at the top are what run a workspace's members.
        let package = tree.text(folder.join("package.json"));
        (package.contains("\"workspaces\"") || tree.has(folder.join("pnpm-workspace.yaml")))
            && package.contains("\"test\"")
    }),
    (&["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"], python::checks, |_, _| true),
    (&["go.mod"], toolchains::go, |_, _| false),
];

/// The checks for one manifest.
struct Found<'a> {
    tree: &'a Tree,
    folder: &'a Path,
    checks: Vec<Check>,
}

impl Found<'_> {
    fn add(&mut self, domain: Domain, name: &str, mandatory: bool, method: Method) {
        let name = if self.folder.as_os_str().is_empty() {
            name.into()
        } else {
            format!("{name} ({})", self.folder.display())
        };
        self.checks.push(Check { name, domain, mandatory, folder: self.folder.into(), method });
    }

    /// `line` is written here, and has no argument with a space in it.
    fn run(&mut self, domain: Domain, name: &str, mandatory: bool, line: &str) {
        self.add(
            domain,
            name,
            mandatory,
            Method::Run(Command::new(line.split_whitespace().map(Into::into).collect())),
        );
    }

    fn has(&self, file: &str) -> bool {
        self.tree.has(self.folder.join(file))
    }

    fn text(&self, file: &str) -> String {
        self.tree.text(self.folder.join(file))
    }
}

pub(super) fn checks(tree: &Tree) -> Vec<Check> {
    let mut checks = Vec::new();
    for (manifests, find, covers) in ECOSYSTEMS {
        let is_manifest = |path: &&PathBuf| {
            path.components().count() <= 3 && manifests.iter().any(|name| path.ends_with(name))
        };
        let folders: BTreeSet<_> =
            own_files(tree).filter(is_manifest).filter_map(|path| path.parent()).collect();
        for folder in folders.iter().filter(|folder| {
            !folder.ancestors().skip(1).any(|outer| folders.contains(outer) && covers(tree, outer))
        }) {
            let mut found = Found { tree, folder, checks: Vec::new() };
            find(&mut found);
            checks.extend(found.checks);
        }
    }

    let mut found = Found { tree, folder: Path::new(""), checks };
    if found.checks.is_empty() {
        let why = "there is no health.toml, and no Cargo, npm, Python or Go manifest";
        found.add(Domain::Build, "build", true, Method::Settled(Status::Unverified, why.into()));
    }
    found.add(Domain::Debt, "markers", false, Method::Markers);
    found.add(Domain::Docs, "references", false, Method::Docs);
    for folder in migration_folders(tree) {
        found.add(
            Domain::Migrations,
            &folder.display().to_string(),
            true,
            Method::Migrations(folder),
        );
    }
    let has_contract = found.checks.iter().any(|check| check.domain == Domain::Api);
    for spec in specs(tree) {
        let mut lists = ["routes.txt", "routes.json"]
            .into_iter()
            .flat_map(|name| [spec.with_file_name(name), name.into()]);
        let routes = lists.find(|list| tree.has(list)).map(Routes::File);
        let valid = Check {
            name: spec.display().to_string(),
            domain: Domain::Api,
            mandatory: true,
            folder: PathBuf::new(),
            method: Method::ValidSpec(spec.clone()),
        };
        if has_contract && routes.is_none() {
            found.checks.push(valid);
        } else {
            found.checks.extend(api(valid, spec, routes));
        }
    }
    for &domain in Domain::value_variants() {
        if found.checks.iter().all(|check| check.domain != domain) {
            let (status, why) = match domain {
                Domain::Api => (Status::NotApplicable, "there is no OpenAPI file"),
                Domain::Migrations => (Status::NotApplicable, "there is no folder of migrations"),
                Domain::Bundle => (Status::NotApplicable, "no script builds a bundle"),
                Domain::Build => {
                    (Status::NotApplicable, "no build, type check or lint is configured")
                }
                _ => (Status::Unverified, "no tool is known for it here"),
            };
            found.add(domain, &domain.to_string(), false, Method::Settled(status, why.into()));
        }
    }
    found.checks.sort_by_key(|check| check.domain);
    found.checks
}

/// A spec's check, and the check that the routes agree with it.
pub(super) fn api(valid: Check, spec: PathBuf, routes: Option<Routes>) -> Vec<Check> {
    let unknown = Method::Settled(
        Status::Unverified,
        "there is no route list or contract command to compare it with".into(),
    );
    let (name, mandatory) =
        (format!("{}{AGREEMENT}", valid.name), valid.mandatory && routes.is_some());
    let agreement = Check {
        name,
        mandatory,
        method: routes.map_or(unknown, |routes| Method::Routes { spec, routes }),
        ..valid.clone()
    };
    vec![valid, agreement]
}

pub(super) fn specs(tree: &Tree) -> Vec<PathBuf> {
    let is_spec = |path: &&PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        matches!(
            name.split('.').collect::<Vec<_>>()[..],
            [.., "openapi" | "swagger", "json" | "yaml" | "yml"]
        )
    };
    own_files(tree).filter(is_spec).take(20).cloned().collect()
}

pub(super) fn migration_folders(tree: &Tree) -> Vec<PathBuf> {
    let holds_them = |folder: &&Path| {
        ["migrations", "db/migrate", "db/migration", "alembic/versions"]
            .iter()
            .any(|name| folder.ends_with(name))
            || (folder.ends_with("drizzle") && tree.has(folder.join("meta/_journal.json")))
    };
    let folders = own_files(tree).filter_map(|path| {
        let folder = path.ancestors().skip(1).take(2).find(holds_them)?;
        // One set for each database, as in `migrations/postgres/001_users.sql`.
        let is_a_set = folder.ends_with("migrations")
            && pattern!(r"^[a-z]+\d?/\d+_[^/]*\.sql$")
                .is_match(&path.strip_prefix(folder).ok()?.to_string_lossy());
        if is_a_set { path.parent() } else { Some(folder) }
    });
    folders.collect::<BTreeSet<_>>().into_iter().map(Into::into).collect()
}

fn own_files(tree: &Tree) -> impl Iterator<Item = &PathBuf> {
    tree.files.iter().filter(|path| {
        !path.iter().any(|part| FOREIGN_FOLDERS.iter().any(|foreign| part == *foreign))
    })
}
