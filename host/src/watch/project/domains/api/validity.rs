//! Whether an OpenAPI document holds together: by its official schema, and in what no schema can
//! express, which is its parameters, ids and references.

use std::collections::{BTreeSet, HashSet};

use probehost_core::{pattern, words};
use serde_json::Value;

use super::{members, operations, pointed, resolved, schema};
use crate::watch::project::check::CheckResult;

const TYPES: [&str; 8] =
    ["array", "boolean", "integer", "null", "number", "object", "string", "file"];

/// `exists` tells whether a file that a reference names is there.
pub(super) fn examine(spec: &Value, exists: &dyn Fn(&str) -> bool) -> CheckResult {
    let mut problems = match schema::violations(spec) {
        Ok(violations) => violations,
        Err(why) => return CheckResult::unverified(why),
    };
    let mut shapes = HashSet::new();
    for (route, _) in members(&spec["paths"]) {
        if !shapes.insert(placeholder().replace_all(route, "{}")) {
            problems.push(format!("{route} is the same as another path"));
        }
    }
    let mut ids = HashSet::new();
    for (method, route, item, operation) in operations(spec) {
        if operation["operationId"].as_str().is_some_and(|id| !ids.insert(id)) {
            problems.push(format!("{method} {route} repeats an operationId"));
        }
        if !declares_its_path(spec, route, [item, operation]) {
            problems.push(format!(
                "{method} {route} does not declare exactly the parameters in its path"
            ));
        }
    }
    visit(spec, "", &mut |value, key| {
        problems.extend(dangling(spec, value, exists));
        problems.extend(unknown_types(value, key));
    });
    let count = words::count(operations(spec).count(), "operation");
    CheckResult::unless(problems, format!("{count}; its structure, parameters and references hold"))
}

fn declares_its_path(spec: &Value, route: &str, owners: [&Value; 2]) -> bool {
    let listed = owners.into_iter().filter_map(|own| own["parameters"].as_array()).flatten();
    // One that is in another file may be any.
    let Some(parameters) = listed.map(|each| resolved(spec, each)).collect::<Option<Vec<_>>>()
    else {
        return true;
    };
    let in_path = parameters.iter().filter(|each| each["in"] == "path");
    let named = placeholder().find_iter(route).map(|name| name.as_str().trim_matches(['{', '}']));
    BTreeSet::from_iter(in_path.filter_map(|each| each["name"].as_str())) == named.collect()
}

fn dangling(spec: &Value, value: &Value, exists: &dyn Fn(&str) -> bool) -> Option<String> {
    let reference = value["$ref"].as_str()?;
    let is_there = match reference.split_once('#').map_or(reference, |(file, _)| file) {
        "" => !reference.starts_with("#/") || pointed(spec, reference).is_some(),
        file => file.contains("://") || exists(file),
    };
    (!is_there).then(|| format!("{reference} leads nowhere"))
}

/// From 3.1 on, the official schema does not look into the schemas in a document.
fn unknown_types(value: &Value, key: &str) -> Vec<String> {
    let schemas = match key {
        "properties" | "schemas" | "definitions" => members(value).map(|(_, own)| own).collect(),
        "schema" | "items" => vec![value],
        _ => Vec::new(),
    };
    let names = schemas.into_iter().filter_map(|schema| schema["type"].as_str());
    names
        .filter(|name| !TYPES.contains(name))
        .map(|name| format!("\"{name}\" is no type"))
        .collect()
}

/// Shows `look` every value with its key, apart from examples and other data.
fn visit(value: &Value, key: &str, look: &mut dyn FnMut(&Value, &str)) {
    look(value, key);
    let is_data = |own: &str| {
        ["example", "examples", "enum", "const", "default"].contains(&own)
            && !["properties", "responses"].contains(&key)
    };
    for (own, inner) in members(value).filter(|(own, _)| !is_data(own)) {
        visit(inner, if key == "properties" { "" } else { own }, look);
    }
    value.as_array().into_iter().flatten().for_each(|inner| visit(inner, "", look));
}

fn placeholder() -> &'static regex::Regex {
    pattern!(r"\{[^}]*\}")
}
