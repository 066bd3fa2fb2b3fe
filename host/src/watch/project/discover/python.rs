//! The checks that a Python project configures, or has by convention.

use std::path::Path;

use probehost_core::pattern;

use super::Found;
use crate::watch::project::check::Domain::{Build, Dependencies, Security, Tests};

pub(super) fn checks(found: &mut Found<'_>) {
    // A manual has a requirements.txt and a conf.py too.
    if sources(found).all(|file| file.ends_with("conf.py")) {
        return;
    }
    let own = [".venv/bin", "venv/bin"].into_iter().find(|bin| found.has(&format!("{bin}/python")));
    let is_installed = |name: &str| found.tree.program(name, found.folder).is_some();
    let python = own.map_or(
        if is_installed("python3") || !is_installed("python") { "python3" } else { "python" }
            .into(),
        |bin| format!("{bin}/python"),
    );
    // Outside the project's own environment, a tool would not see the project's dependencies.
    let tool = |name: &str| match own {
        Some(bin) if is_installed(&format!("{bin}/{name}")) => format!("{bin}/{name}"),
        _ if is_installed(name) && (own.is_none() || name != "pytest") => name.into(),
        _ => format!("{python} -m {}", name.replace('-', "_")),
    };
    let [mypy, ruff, flake8, pytest, audit] =
        ["mypy", "ruff", "flake8", "pytest", "pip-audit"].map(tool);
    let settings =
        ["pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"]
            .map(|file| found.text(file))
            .concat();
    let configures =
        |signs: &[&str]| signs.iter().any(|sign| settings.contains(sign) || found.has(sign));
    let linters = [
        (
            configures(&["[tool.mypy", "[mypy", "mypy.ini", ".mypy.ini"]),
            "python types",
            format!("{mypy} {}", if settings.contains("\nfiles") { "" } else { "." }),
        ),
        (
            configures(&["[tool.ruff", "ruff.toml", ".ruff.toml"]),
            "python lint",
            format!("{ruff} check --no-fix --no-cache"),
        ),
        (configures(&["[flake8", ".flake8"]), "python style", flake8),
    ];
    let has_pytest =
        !pytest.contains(" -m ") || configures(&["pytest", "pytest.ini", "conftest.py"]);
    let tests = match unittest_start(found).filter(|_| !has_pytest) {
        Some("") => format!("{python} -m unittest discover"),
        Some(start) => format!("{python} -m unittest discover -s {start}"),
        None => format!("{pytest} -p no:cacheprovider"),
    };

    found.run(
        Build,
        "python compile",
        true,
        &format!(
            r"{python} -m compileall -q -f -x /(\.[^/]+|venv|node_modules|target{})/ .",
            environments(found)
        ),
    );
    for (_, name, line) in linters.iter().filter(|(configured, ..)| *configured) {
        found.run(Build, name, true, line);
    }
    found.run(Tests, "python tests", true, &tests);
    if own.is_some() {
        found.run(Dependencies, "python requirements", false, &format!("{python} -m pip check"));
    }
    found.run(Dependencies, "python outdated", false, &format!("{python} -m pip list --outdated"));
    // Without these flags, pip-audit would install the requirements in order to resolve them.
    let listed = if found.has("requirements.txt") {
        "--no-deps --disable-pip -r requirements.txt"
    } else {
        "--locked ."
    };
    found.run(
        Security,
        "python advisories",
        false,
        &format!("{audit} {}", if audit.contains("venv/") { "" } else { listed }),
    );
}

fn sources<'a>(found: &Found<'a>) -> impl Iterator<Item = &'a Path> {
    let inside = found.tree.files.iter().filter_map(|file| file.strip_prefix(found.folder).ok());
    inside.filter(|file| file.extension().is_some_and(|end| end == "py"))
}

/// Where `unittest discover` should start, if there are tests and it would find every one.
fn unittest_start(found: &Found<'_>) -> Option<&'static str> {
    let start = if found.has("tests") && !found.has("tests/__init__.py") { "tests" } else { "" };
    let is_test =
        |file: &&Path| pattern!(r"(?:^|/)test[^/]*$|_test\.py$").is_match(&file.to_string_lossy());
    let is_found = |file: &Path| {
        let mut packages =
            file.ancestors().skip(1).take_while(|folder| *folder != Path::new(start));
        file.starts_with(start)
            && file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"test"))
            && packages.all(|folder| found.tree.has(found.folder.join(folder).join("__init__.py")))
    };
    let mut has_cases = false;
    for file in sources(found).filter(is_test) {
        let text = found.tree.text(found.folder.join(file));
        let is_a_case = text.contains("TestCase");
        if (is_a_case && !is_found(file)) || pattern!(r"(?m)^(?:async )?def test").is_match(&text) {
            return None;
        }
        has_cases |= is_a_case;
    }
    has_cases.then_some(start)
}

/// The virtual environments beside the manifest, whatever they are called, as alternatives in a pattern.
fn environments(found: &Found<'_>) -> String {
    let entries = found.tree.top.join(found.folder).read_dir().into_iter().flatten().flatten();
    let own = entries.filter(|entry| entry.path().join("pyvenv.cfg").exists());
    let mut names: Vec<_> = own
        .map(|entry| regex::escape(&entry.file_name().to_string_lossy()).replace(' ', "."))
        .collect();
    names.sort();
    names.iter().map(|name| format!("|{name}")).collect()
}
