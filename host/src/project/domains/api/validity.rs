//! Whether an OpenAPI document holds together: its structure, parameters and references.

use std::collections::{BTreeSet, HashSet};

use regex::Regex;
use serde_json::Value;

use super::{METHODS, members, operations, pointed, resolved};
use crate::pattern::pattern;
use crate::project::check::Outcome;
use crate::words;

const BESIDE_METHODS: [&str; 6] =
    ["$ref", "summary", "description", "servers", "parameters", "additionalOperations"];
const PLACES: [&str; 7] = ["path", "query", "header", "cookie", "body", "formData", "querystring"];
const TYPES: [&str; 8] =
    ["array", "boolean", "integer", "null", "number", "object", "string", "file"];

/// `exists` tells whether a file that a reference names is there.
pub(super) fn examine(spec: &Value, exists: &dyn Fn(&str) -> bool) -> Outcome {
    let version = spec["openapi"].as_str().unwrap_or_default();
    let mut review = Review { spec, version, exists, problems: Vec::new() };
    review.header();
    review.paths();
    let mut ids = HashSet::new();
    for (method, route, item, operation) in operations(spec) {
        let place = &format!("{method} {route}");
        let is_unique = operation["operationId"].as_str().is_none_or(|id| ids.insert(id));
        review.require(is_unique, format!("{place} repeats an operationId"));
        review.responses(place, operation);
        review.parameters(place, route, [item, operation]);
    }
    review.inspect(spec, "");
    let count = words::count(operations(spec).count(), "operation");
    Outcome::unless(
        review.problems,
        format!("{count}; its structure, parameters and references hold"),
    )
}

struct Review<'a> {
    spec: &'a Value,
    version: &'a str,
    exists: &'a dyn Fn(&str) -> bool,
    problems: Vec<String>,
}

impl Review<'_> {
    fn require(&mut self, holds: bool, problem: String) {
        self.problems.extend((!holds).then_some(problem));
    }

    /// Before 3.1, which made paths and responses optional.
    fn is_older(&self) -> bool {
        self.version.is_empty() || self.version.starts_with("3.0")
    }

    fn header(&mut self) {
        let spec = self.spec;
        let is_known = pattern!(r"^3\.\d+\.\d+").is_match(self.version) || spec["swagger"] == "2.0";
        self.require(is_known, "openapi must be a version such as \"3.1.0\"".into());
        for key in ["title", "version"] {
            self.require(spec["info"][key].is_string(), format!("info.{key} must be text"));
        }
        let has = |key: &str| spec[key].is_object();
        let needs_none = !self.is_older() && (has("webhooks") || has("components"));
        self.require(has("paths") || needs_none, "paths is missing".into());
    }

    fn paths(&mut self) {
        let mut shapes = HashSet::new();
        for (route, item) in members(&self.spec["paths"]) {
            let is_a_path = route.starts_with('/') && item.is_object();
            self.require(is_a_path, format!("{route} must start with / and be an object"));
            let is_unique = shapes.insert(placeholder().replace_all(route, "{}"));
            self.require(is_unique, format!("{route} is the same as another path"));
            for (key, _) in members(item) {
                let is_known = METHODS.contains(&key) || BESIDE_METHODS.contains(&key);
                self.require(is_known, format!("{route} has \"{key}\", which is no method"));
            }
        }
    }

    fn responses(&mut self, place: &str, operation: &Value) {
        let has_enough = !self.is_older() || members(&operation["responses"]).next().is_some();
        self.require(operation.is_object() && has_enough, format!("{place} has no responses"));
        for (status, response) in members(&operation["responses"]) {
            let is_valid = pattern!(r"^(?:[1-5](?:\d\d|XX)|default)$").is_match(status);
            self.require(
                is_valid,
                format!("{place} answers with \"{status}\", which is no status"),
            );
            let is_described = self.version.starts_with("3.2")
                || resolved(self.spec, response).is_none_or(|own| own["description"].is_string());
            self.require(is_described, format!("{place} does not describe its {status}"));
        }
    }

    fn parameters(&mut self, place: &str, route: &str, owners: [&Value; 2]) {
        let listed = owners.into_iter().filter_map(|own| own["parameters"].as_array()).flatten();
        let parameters: Vec<_> = listed.map(|each| resolved(self.spec, each)).collect();
        let mut declared = BTreeSet::new();
        for each in parameters.iter().flatten() {
            let is_whole = each["name"].is_string() && PLACES.iter().any(|own| each["in"] == *own);
            self.require(
                is_whole,
                format!("{place} has a parameter with no name, or no valid \"in\""),
            );
            if each["in"] == "path" {
                let problem = format!("{place} has a path parameter that is not required");
                self.require(each["required"] == true, problem);
                declared.extend(each["name"].as_str());
            }
        }
        let named =
            placeholder().find_iter(route).map(|name| name.as_str().trim_matches(['{', '}']));
        self.require(
            declared == named.collect() || parameters.contains(&None),
            format!("{place} does not declare exactly the parameters in its path"),
        );
    }

    /// Looks everywhere for references that lead nowhere, and for types that are none.
    fn inspect(&mut self, value: &Value, key: &str) {
        if let Some(reference) = value["$ref"].as_str() {
            let is_there = match reference.split_once('#').map_or(reference, |(file, _)| file) {
                "" => !reference.starts_with("#/") || pointed(self.spec, reference).is_some(),
                file => file.contains("://") || (self.exists)(file),
            };
            self.require(is_there, format!("{reference} leads nowhere"));
        }
        let schemas = match key {
            "properties" | "schemas" | "definitions" => {
                members(value).map(|(_, own)| own).collect()
            }
            "schema" | "items" => vec![value],
            _ => Vec::new(),
        };
        for name in schemas.into_iter().filter_map(|schema| schema["type"].as_str()) {
            self.require(TYPES.contains(&name), format!("\"{name}\" is no type"));
        }
        let is_data = |own: &str| {
            ["example", "examples", "enum", "const", "default"].contains(&own)
                && !["properties", "responses"].contains(&key)
        };
        for (own, inner) in members(value).filter(|(own, _)| !is_data(own)) {
            self.inspect(inner, if key == "properties" { "" } else { own });
        }
        value.as_array().into_iter().flatten().for_each(|inner| self.inspect(inner, ""));
    }
}

fn placeholder() -> &'static Regex {
    pattern!(r"\{[^}]*\}")
}
