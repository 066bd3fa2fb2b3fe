//! Validating a document against the OpenAPI Initiative's schema for its version.

use boon::{Compiler, ErrorKind, Schemas, ValidationError};
use serde_json::Value;

/// The validator is recursive.
const MOST_LEVELS: usize = 64;

/// The error is why the document cannot be validated.
pub(super) fn violations(spec: &Value) -> Result<Vec<String>, String> {
    let text = match spec["openapi"].as_str().unwrap_or_default().get(..4) {
        _ if spec["swagger"] == "2.0" => include_str!("../../../../../openapi/2.0.json"),
        Some("3.0.") => include_str!("../../../../../openapi/3.0.json"),
        Some("3.1.") => include_str!("../../../../../openapi/3.1.json"),
        Some("3.2.") => include_str!("../../../../../openapi/3.2.json"),
        Some(newer) if newer.starts_with("3.") && newer.ends_with('.') => {
            return Err("its version of OpenAPI is newer than 3.2".into());
        }
        _ => return Ok(vec!["openapi must be a version such as \"3.1.0\"".into()]),
    };
    if depth(spec) > MOST_LEVELS {
        return Err(format!("it is nested more than {MOST_LEVELS} levels deep"));
    }
    let mut official = serde_json::from_str(text).expect("it is built in");
    drop_formats(&mut official);
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.add_resource("urn:openapi", official).expect("the name is an address");
    let index = compiler.compile("urn:openapi", &mut schemas).expect("it is built in");
    let error = schemas.validate(spec, index).err();
    let mut found = Vec::from_iter(error.iter().flat_map(causes).map(describe));
    found.dedup();
    Ok(found)
}

/// The validator's idea of an address or a regular expression is stricter than OpenAPI's.
fn drop_formats(schema: &mut Value) {
    match schema {
        Value::Object(members) => {
            members.retain(|key, value| key != "format" || !value.is_string());
            // Version 2.0 borrows this one from JSON Schema, where it has a format.
            if members.get("$ref").is_some_and(|to| {
                to == "http://json-schema.org/draft-04/schema#/properties/pattern"
            }) {
                *members = serde_json::Map::from_iter([("type".into(), "string".into())]);
            }
            members.values_mut().for_each(drop_formats);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_formats),
        _ => {}
    }
}

fn depth(value: &Value) -> usize {
    let members = value.as_object().into_iter().flat_map(|members| members.values());
    members
        .chain(value.as_array().into_iter().flatten())
        .map(|inner| 1 + depth(inner))
        .max()
        .unwrap_or(0)
}

/// The innermost causes. Of alternatives, the one that was meant is taken to be the one that got
/// furthest into the document, and failing that the first.
fn causes<'e, 's, 'v>(error: &'e ValidationError<'s, 'v>) -> Vec<&'e ValidationError<'s, 'v>> {
    let reach = |found: &Vec<&ValidationError<'_, '_>>| {
        found.iter().map(|each| each.instance_location.tokens.len()).max()
    };
    let branches = error.causes.iter().map(causes);
    match error.kind {
        _ if error.causes.is_empty() => vec![error],
        ErrorKind::OneOf(_) | ErrorKind::AnyOf => {
            branches.rev().max_by_key(reach).unwrap_or_default()
        }
        _ => branches.flatten().collect(),
    }
}

fn describe(error: &ValidationError<'_, '_>) -> String {
    let pointer = error.instance_location.to_string();
    let steps = Vec::from_iter(
        pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")),
    );
    let within = |key: &str| [&steps[..], &[key.into()]].concat().join(".");
    match (&error.kind, &steps[..]) {
        (ErrorKind::Required { want }, _) => format!("{} is missing", within(want[0])),
        (ErrorKind::AdditionalProperties { got }, [top, route]) if top == "paths" => {
            format!("{route} has \"{}\", which is no method", got[0])
        }
        (ErrorKind::FalseSchema, _) => format!("{} is not allowed there", steps.join(".")),
        (kind, []) => kind.to_string(),
        (kind, _) => format!("{}: {kind}", steps.join(".")),
    }
}
