//! An OpenAPI file: whether it holds together, and whether it has the routes that the project has.

mod schema;
mod validity;

use std::collections::BTreeSet;
use std::path::Path;

use probehost_core::{pattern, words};
use serde_json::Value;

use crate::watch::project::check::{CheckResult, Status};
use crate::watch::project::tree::Tree;

const METHODS: [&str; 9] =
    ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];

fn load(tree: &Tree, path: &Path) -> Result<Value, (Status, String)> {
    let source = tree.require(path).map_err(|error| (Status::Unverified, error.to_string()))?;
    let parsed = match source.text().trim_start().starts_with('{') {
        true => source.json(|top| Ok(top.to_json())).map_err(|error| error.to_string()),
        false => serde_saphyr::from_str(source.text()).map_err(|error| {
            format!("{}: {}", path.display(), error.to_string().lines().next().unwrap_or_default())
        }),
    };
    parsed.map_err(|why| (Status::Fail, why))
}

pub(in crate::watch::project) fn validate(tree: &Tree, path: &Path) -> CheckResult {
    match load(tree, path) {
        Ok(spec) => validity::examine(&spec, &|file| tree.has(path.with_file_name(file))),
        Err((status, why)) => CheckResult::new(status, why),
    }
}

/// `listing` has a method and a path on each line, or in each entry of a JSON list. The error is why
/// they cannot be compared.
pub(in crate::watch::project) fn compare(
    tree: &Tree,
    path: &Path,
    listing: &str,
) -> Result<CheckResult, String> {
    let spec = &load(tree, path).map_err(|(_, why)| why)?;
    if members(&spec["paths"]).any(|(_, item)| resolved(spec, item).is_none()) {
        return Err("some of the spec's paths are in other files, which are not followed".into());
    }
    let entries = serde_json::from_str(listing)
        .ok()
        .and_then(|json: Value| json.get("routes").unwrap_or(&json).as_array().cloned());
    let line = |entry: &Value| {
        entry.as_str().map_or_else(
            || format!("{} {} {}\n", entry["method"], entry["methods"], entry["path"]),
            |line| format!("{line}\n"),
        )
    };
    let listing =
        entries.map_or(listing.into(), |entries| entries.iter().map(line).collect::<String>());
    let mut served = BTreeSet::new();
    for line in listing.lines().filter(|line| !line.trim_start().starts_with('#')) {
        let Some(route) =
            pattern!(r#"(?:^|[\s"])(/[^\s"]*)"#).captures(line).and_then(|found| found.get(1))
        else {
            continue;
        };
        let methods = line[..route.start()]
            .split(|c: char| !c.is_ascii_alphabetic())
            .filter(|word| METHODS.contains(&&*word.to_lowercase()));
        served.extend(methods.map(|method| shape(method, route.as_str())));
    }
    if served.is_empty() {
        return Err("the route list has no line such as \"GET /users/{id}\"".into());
    }
    let documented = |prefix: &str| {
        BTreeSet::from_iter(
            operations(spec).map(|(method, route, ..)| shape(&method, &format!("{prefix}{route}"))),
        )
    };
    let base = spec["basePath"].as_str().or(spec["servers"][0]["url"].as_str()).unwrap_or_default();
    let base = pattern!(r"^\w+://[^/]*").replace(base, "");
    let documented = [documented(base.trim_end_matches('/')), documented("")]
        .into_iter()
        .max_by_key(|all| all.intersection(&served).count())
        .unwrap_or_default();
    // Frameworks add these by themselves.
    let undocumented = served
        .difference(&documented)
        .filter(|route| !route.starts_with("HEAD") && !route.starts_with("OPTIONS"));
    let unserved = documented
        .difference(&served)
        .map(|route| format!("{route} is in the spec and not among the routes"));
    let problems = unserved
        .chain(undocumented.map(|route| format!("{route} is a route and not in the spec")))
        .collect();
    Ok(CheckResult::unless(
        problems,
        format!(
            "{} in agreement by method and path; schemas are not compared",
            words::count(documented.len(), "route")
        ),
    ))
}

/// A route without the names of its parameters, however its framework writes them.
fn shape(method: &str, route: &str) -> String {
    let route = pattern!(r"\{[^}]*\}|<[^>]*>|/[:*]\w+").replace_all(
        route.trim_end_matches("(.:format)"),
        |found: &regex::Captures<'_>| {
            if found[0].starts_with('/') { "/{}" } else { "{}" }
        },
    );
    format!("{} /{}", method.to_uppercase(), route.trim_matches('/'))
}

/// Each one's method, path, path item, and itself.
fn operations(spec: &Value) -> impl Iterator<Item = (String, &str, &Value, &Value)> {
    let items =
        members(&spec["paths"]).filter_map(|(route, item)| Some((route, resolved(spec, item)?)));
    items.flat_map(|(route, item)| {
        members(item)
            .filter(|(key, _)| METHODS.contains(key))
            .map(move |(method, operation)| (method.to_uppercase(), route, item, operation))
    })
}

fn members(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.as_str(), value))
        .filter(|(key, _)| !key.starts_with("x-"))
}

/// `None` if it is a reference that cannot be followed here.
fn resolved<'a>(spec: &'a Value, value: &'a Value) -> Option<&'a Value> {
    let chain = std::iter::successors(Some(value), |value| pointed(spec, value["$ref"].as_str()?));
    chain.take(20).find(|value| value["$ref"].is_null())
}

fn pointed<'a>(spec: &'a Value, reference: &str) -> Option<&'a Value> {
    spec.pointer(
        &percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8_lossy(),
    )
}
