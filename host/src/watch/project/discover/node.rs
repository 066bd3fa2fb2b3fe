//! The checks that a `package.json` configures.

use std::collections::BTreeSet;

use probehost_core::pattern;
use serde_json::Value;

use super::Found;
use crate::watch::project::check::Domain::{Api, Build, Bundle, Dependencies, Security, Tests};
use crate::watch::project::check::{Command, Method, Status};
use crate::watch::project::domains::bundle::{Budget, USUAL_FOLDERS};

pub(super) fn scripts(found: &mut Found<'_>) {
    let path = found.folder.join("package.json");
    let package =
        match found.tree.require(&path).and_then(|source| source.json(|top| Ok(top.to_json()))) {
            Ok(package) => package,
            Err(error) => {
                return found.add(
                    Build,
                    "package.json",
                    true,
                    Method::Settled(Status::Fail, error.to_string()),
                );
            }
        };
    let named = package["packageManager"].as_str().unwrap_or_default();
    let uses = |&(manager, lock): &(&str, &str)| {
        named.starts_with(manager) || (named.is_empty() && found.has(lock))
    };
    let manager = [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")]
        .into_iter()
        .find(uses)
        .map_or("npm", |(manager, _)| manager);
    let scripts = &package["scripts"];
    let script = |names: &[&str]| {
        let name = names.iter().find(|&&name| {
            scripts[name].as_str().is_some_and(|text| !text.contains("no test specified"))
        })?;
        Some(match objection(scripts, name, &mut BTreeSet::new()) {
            Some(why) => Method::Settled(Status::Skipped, why),
            None => Method::Run(Command::new([manager, "run", name].map(Into::into).into())),
        })
    };

    let types = script(&["typecheck", "type-check", "check-types", "check:types", "types", "tsc"]);
    let compilations = if types.is_none() { compilations(found) } else { Vec::new() };
    let no_tests = Method::Settled(Status::Unverified, "package.json has no test script".into());
    for (domain, name, method) in [
        (Build, "compile", script(&["build", "compile"])),
        (Build, "types", types),
        (Build, "lint", script(&["lint", "eslint"])),
        (Tests, "tests", script(&["test"]).or(Some(no_tests))),
        (Api, "contract", script(&["test:contract", "contract", "api:check"])),
    ] {
        if let Some(method) = method {
            found.add(domain, &format!("{manager} {name}"), true, method);
        }
    }
    for (name, method) in compilations {
        found.add(Build, &format!("{manager} types{name}"), true, method);
    }
    scanners(found, manager, named);
    sizes(found, &package);
}

/// `named` is the package's `packageManager`.
fn scanners(found: &mut Found<'_>, manager: &str, named: &str) {
    let (outdated, advisories) = (format!("{manager} outdated"), format!("{manager} advisories"));
    let is_modern_yarn = manager == "yarn"
        && !named.starts_with("yarn@1.")
        && (!named.is_empty()
            || found.has(".yarnrc.yml")
            || found.text("yarn.lock").contains("\n__metadata:"));
    if is_modern_yarn {
        let why = "Yarn has had no `outdated` since its version 2".into();
        found.add(Dependencies, &outdated, false, Method::Settled(Status::NotApplicable, why));
        // Without these it looks only at what the top package itself depends on.
        return found.run(Security, &advisories, false, "yarn npm audit --all --recursive");
    }
    let members =
        if manager == "pnpm" && found.has("pnpm-workspace.yaml") { " --recursive" } else { "" };
    found.run(Dependencies, &outdated, false, &format!("{manager} outdated{members}"));
    found.run(Security, &advisories, false, &format!("{manager} audit"));
}

/// A run of the TypeScript compiler for each project, with the end of its name.
fn compilations(found: &Found<'_>) -> Vec<(String, Method)> {
    let Ok(Some(source)) = found.tree.read(found.folder.join("tsconfig.json")) else {
        return Vec::new();
    };
    let config = source.json(|top| Ok(top.to_json())).unwrap_or_default();
    let run = |more: &[&str]| {
        let words = ["node_modules/.bin/tsc", "--noEmit"].iter().chain(more);
        Method::Run(Command::new(words.map(|&word| word.into()).collect()))
    };
    // By itself, a file that only refers to others checks nothing and passes.
    let others = config["references"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|each| each["path"].as_str());
    let has_own = config["references"].is_null()
        || config["files"] != Value::Array(Vec::new())
        || !config["include"].is_null();
    let own = has_own.then(|| (String::new(), run(&[])));
    own.into_iter().chain(others.map(|path| (format!(" of {path}"), run(&["-p", path])))).collect()
}

fn sizes(found: &mut Found<'_>, package: &Value) {
    let Some(build) = found.checks.first().filter(|first| first.name.contains(" compile")).cloned()
    else {
        return;
    };
    let bundle = |paths, budget| Method::Bundle { builds: vec![build.clone()], paths, budget };
    let count = found.checks.len();
    for (tool, key, usual) in [("size-limit", "limit", "brotli"), ("bundlesize", "maxSize", "gzip")]
    {
        for entry in
            package[tool].as_array().into_iter().flatten().filter(|entry| !entry[key].is_null())
        {
            let kind = entry["compression"]
                .as_str()
                .or((entry["gzip"] == true).then_some("gzip"))
                .or((entry["brotli"] == false).then_some("none"));
            let listed = entry["path"]
                .as_array()
                .map_or(std::slice::from_ref(&entry["path"]), Vec::as_slice);
            let paths: Vec<String> =
                listed.iter().filter_map(Value::as_str).map(Into::into).collect();
            let name = format!("size of {}", paths.first().map_or(tool, String::as_str));
            let method = match entry[key]
                .as_str()
                .and_then(|limit| Budget::of(kind.unwrap_or(usual), limit))
            {
                Some(budget) if !paths.is_empty() => bundle(paths, budget),
                _ => Method::Settled(
                    Status::Unverified,
                    format!("an entry of {tool} is not a path with a size"),
                ),
            };
            found.add(Bundle, &name, !matches!(method, Method::Settled(..)), method);
        }
    }
    if found.checks.len() == count {
        found.add(
            Bundle,
            "size",
            false,
            bundle(USUAL_FOLDERS.map(Into::into).into(), Budget::default()),
        );
    }
}

/// Why a script may not be run, if it or one that it calls would install something or edit files.
fn objection(scripts: &Value, name: &str, seen: &mut BTreeSet<String>) -> Option<String> {
    let installs = pattern!(
        r"\b(?:npx|pnpx|bunx|uvx|pipx run|(?:pnpm|yarn) dlx|npm (?:exec|x)|(?:npm|pnpm|yarn|bun|pip3?|cargo|go)(?: +-\S+(?: +[^\s&;|-]\S*)?)* +(?:install|i|ci|add|get|update))\b"
        r"|\byarn(?: +(?:--cwd +\S+|--\S+))* *(?:$|[&;|)])"
    );
    let edits = pattern!(
        r"(?:--fix|--write|--update-?[sS]napshots?|(?:jest|vitest)\b.* -u|prettier\b.* -w)(?:[\s&;|)]|$)"
    );
    [format!("pre{name}"), name.into(), format!("post{name}")].into_iter().find_map(|name| {
        if !seen.insert(name.clone()) {
            return None;
        }
        let text = scripts[&name].as_str()?;
        let own = match (installs.find(&text.replace("npx --no", "")), edits.find(text)) {
            (Some(found), _) => {
                Some(format!("the script {name} uses `{}`, which may install", found.as_str()))
            }
            (_, Some(found)) => Some(format!(
                "the script {name} uses `{}`, which edits files",
                found.as_str().trim()
            )),
            _ => None,
        };
        // After a runner, any word may name another script, as in `npm run lint:js` or `run-s lint:*`.
        let runs = pattern!(r"\b(?:npm|pnpm|yarn|bun|run-[sp]|concurrently|node --run)\b[^&;|]*");
        let calls = |other: &&String| {
            let words = runs.find_iter(text).flat_map(|run| run.as_str().split([' ', '"', '\'']));
            words.map(|word| word.trim_start_matches("npm:")).any(|word| {
                word == *other
                    || word
                        .strip_suffix('*')
                        .is_some_and(|start| start.ends_with(':') && other.starts_with(start))
            })
        };
        own.or_else(|| {
            scripts
                .as_object()?
                .keys()
                .filter(calls)
                .find_map(|other| objection(scripts, other, seen))
        })
    })
}
