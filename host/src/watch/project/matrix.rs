//! The check matrix as a project writes it, in `health.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use probehost_core::words;

use super::check::{Check, Command, Domain, Fault, Meaning, Method, Routes, Status};
use super::discover;
use super::tree::Tree;
use crate::platform::input::{FromNode, InputError, Node, Source};

pub(super) const FILE: &str = "health.toml";
const MOST_CHECKS: usize = 200;
const KEYS: &[&str] = &[
    "name",
    "domain",
    "command",
    "mandatory",
    "timeout_seconds",
    "folder",
    "cwd",
    "env",
    "network",
    "exit_statuses",
    "skip",
    "not_applicable",
    "junit",
    "reuse",
    "spec",
    "routes",
    "routes_command",
    "path",
    "budget",
];

/// An entry that is wrong becomes a mandatory check with no result, and stops no other.
pub(super) fn read(source: &Source, tree: &Tree) -> Result<Vec<Check>, InputError> {
    let read_one = |(number, node): (usize, Node<'_>)| {
        entry(node, tree).unwrap_or_else(|error| {
            vec![Check {
                name: node.field("name").ok().flatten().unwrap_or(format!("check {number}")),
                domain: node.field("domain").ok().flatten().unwrap_or_default(),
                mandatory: true,
                folder: PathBuf::new(),
                method: Method::Settled(Status::Unverified, error.in_toml().to_string()),
            }]
        })
    };
    let mut checks: Vec<_> = source.toml(|top| {
        top.only_keys(&["check", "checks"])?;
        let entries =
            [top.entries("check", MOST_CHECKS)?, top.entries("checks", MOST_CHECKS)?].concat();
        Ok((1..).zip(entries).flat_map(read_one).collect())
    })?;

    let builds: Vec<_> =
        checks.iter().filter(|check| check.domain == Domain::Build).cloned().collect();
    let has_contract = checks
        .iter()
        .any(|check| check.domain == Domain::Api && matches!(check.method, Method::Run(_)));
    checks.retain(|check| {
        !(has_contract
            && check.name.ends_with(discover::AGREEMENT)
            && matches!(check.method, Method::Settled(..)))
    });
    for check in &mut checks {
        check.name = words::line(&check.name, 80);
        if let Method::Bundle { builds: own, .. } = &mut check.method
            && own.is_empty()
        {
            let is_near = |build: &&Check| {
                check.folder.starts_with(&build.folder) || build.folder.starts_with(&check.folder)
            };
            own.extend(builds.iter().filter(is_near).cloned());
            // Beside a mandatory build, an optional one is usually a linter.
            let has_mandatory = own.iter().any(|build| build.mandatory);
            own.retain(|build| build.mandatory || !has_mandatory);
        }
    }
    Ok(checks)
}

fn entry(node: Node<'_>, tree: &Tree) -> Result<Vec<Check>, InputError> {
    node.only_keys(KEYS)?;
    let (name, domain): (String, Domain) =
        (node.required("name", "\"unit tests\"")?, node.required("domain", "\"tests\"")?);
    let folder =
        node.first_of(&["folder", "cwd"])?.map(PathBuf::from_node).transpose()?.unwrap_or_default();
    let folder: PathBuf =
        folder.components().filter(|part| *part != std::path::Component::CurDir).collect();
    let mandatory = node.field("mandatory")?.unwrap_or(true);
    let check =
        |method| Check { name: name.clone(), domain, mandatory, folder: folder.clone(), method };
    for (key, status) in [("not_applicable", Status::NotApplicable), ("skip", Status::Skipped)] {
        if let Some(why) = node.get(key)?.filter(|why| bool::from_node(*why) != Ok(false)) {
            let why =
                why.text().map_err(|_| why.expected("the reason", "\"there is no database\""))?;
            return Ok(vec![check(Method::Settled(status, why.into()))]);
        }
    }

    let run = command(node, "command")?.map(Method::Run);
    let paths: Option<Vec<String>> = node.field("path")?;
    let unfound =
        |what: &str| Method::Settled(Status::Unverified, format!("no {what} was found; name it"));
    Ok(match (domain, run) {
        (Domain::Bundle, run) if paths.is_some() || run.is_none() || node.has("budget") => {
            let builds =
                Vec::from_iter(run.map(|run| Check { domain: Domain::Build, ..check(run) }));
            let budget = node.field("budget")?.unwrap_or_default();
            vec![check(Method::Bundle {
                builds,
                paths: paths.unwrap_or_else(|| vec!["dist".into()]),
                budget,
            })]
        }
        (_, Some(run)) => vec![check(run)],
        (Domain::Debt, None) => vec![check(Method::Markers)],
        (Domain::Docs, None) => vec![check(Method::Docs)],
        (Domain::Migrations, None) => {
            let found = || {
                discover::migration_folders(tree)
                    .into_iter()
                    .filter_map(|path| Some(path.strip_prefix(&folder).ok()?.into()))
                    .collect()
            };
            let folders: Vec<PathBuf> =
                paths.map_or_else(found, |paths| paths.into_iter().map(Into::into).collect());
            match folders.is_empty() {
                true => vec![check(unfound("path of migrations"))],
                false => folders.into_iter().map(|path| check(Method::Migrations(path))).collect(),
            }
        }
        (Domain::Api, None) => {
            let found = || {
                discover::specs(tree)
                    .into_iter()
                    .find_map(|path| Some(path.strip_prefix(&folder).ok()?.into()))
            };
            let Some(spec) = node.field::<PathBuf>("spec")?.or_else(found) else {
                return Ok(vec![check(unfound("spec"))]);
            };
            let routes = command(node, "routes_command")?
                .map(Routes::Command)
                .or(node.field("routes")?.map(Routes::File));
            discover::api(check(Method::ValidSpec(spec.clone())), spec, routes)
        }
        _ => {
            return Err(node.error(format!(
                "a {domain} check needs a command. Example: command = [\"make\", \"check\"]"
            )));
        }
    })
}

fn command(node: Node<'_>, key: &str) -> Result<Option<Command>, InputError> {
    let Some(arguments) = node.get(key)? else { return Ok(None) };
    let usual = Command::new(arguments.arguments()?);
    let seconds =
        node.get("timeout_seconds")?.map(|seconds| seconds.number(0.1..=86_400.0)).transpose()?;
    Ok(Some(Command {
        variables: node.variables()?,
        time_limit: seconds.map_or(usual.time_limit, Duration::from_secs_f64),
        needs_network: node.field("network")?.unwrap_or(usual.needs_network),
        meanings: node.get("exit_statuses")?.map(meanings).transpose()?.unwrap_or_default(),
        junit: node.field("junit")?,
        reusable: node.field("reuse")?.unwrap_or(true),
        ..usual
    }))
}

fn meanings(table: Node<'_>) -> Result<BTreeMap<i32, Meaning>, InputError> {
    let wrong = || {
        table.error("exit_statuses must give each status pass, warn, fail, set-up or unverified. Example: exit_statuses = { 1 = \"warn\" }")
    };
    let meaning = |each: Node<'_>| {
        let meaning = match each.text().ok()?.to_ascii_lowercase().as_str() {
            "pass" => Meaning::Pass,
            "warn" => Meaning::Warn,
            "fail" => Meaning::Fail(Fault::Product),
            "set-up" | "setup" => Meaning::Fail(Fault::SetUp),
            "unverified" => Meaning::Unverified,
            _ => return None,
        };
        Some((each.key().parse().ok()?, meaning))
    };
    table.members().map_err(|_| wrong())?.map(|each| meaning(each).ok_or_else(wrong)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::Environment;

    #[test]
    fn a_fuzzed_matrix_has_checks_with_names_of_one_line() {
        let samples = [
            "[[check]]\nname = \"unit\"\ndomain = \"tests\"\ncommand = [\"python\", 3.10]\n",
            "[[check]]\nname = 'size'\ndomain = 'bundle'\npath = ['dist']\nbudget = { total = '1 MB' }\n",
            "check = [{name = 2026-05-21, domain = \"migrations\", folder = \"./a\", mandatory = false}]",
        ];
        let folder = tempfile::tempdir().unwrap();
        let tree = Tree::open(folder.path(), &Environment::default()).unwrap();
        crate::testing::fuzz(&samples, |text| {
            let checks = read(&Source::new("health.toml", text.into()), &tree).unwrap_or_default();
            assert!(checks.iter().all(|check| !check.name.contains('\n')));
            !checks.is_empty()
        });
    }
}
