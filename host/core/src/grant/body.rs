//! What a request's body may be. Pinning it tells a GraphQL query from a mutation.

use std::cell::OnceCell;
use std::collections::HashSet;

use jsonc_parser::{CollectOptions, ast};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// In a template, a member with this value may hold anything, or be absent.
const ANYTHING: &str = "*";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BodyRule {
    Empty,
    Any,
    Exact(Vec<u8>),
    Json(Value),
}

impl BodyRule {
    /// Whether this allows every body that `other` does.
    pub(super) fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            // A wildcard in the narrower template fits only a wildcard in the wider.
            (Self::Json(wide), Self::Json(narrow)) => fits(wide, narrow),
            _ => *self == Self::Any || self == other,
        }
    }

    /// The bytes to send, if the rule allows this body.
    pub(super) fn admit(&self, body: &Body<'_>) -> Option<Vec<u8>> {
        let bytes = body.bytes;
        match self {
            Self::Empty => bytes.is_empty().then(Vec::new),
            Self::Any => Some(bytes.to_vec()),
            Self::Exact(exact) => (exact == bytes).then(|| bytes.to_vec()),
            Self::Json(template) => {
                // Written afresh, so that the server's parser sees what ours saw.
                let afresh = serde_json::to_vec(body.json().filter(|json| fits(template, json))?);
                // Had a key been there twice, writing it afresh would have left one out.
                afresh.ok().filter(|afresh| afresh == bytes || has_distinct_keys(bytes))
            }
        }
    }
}

/// A request's body. It is parsed once, however many rules look at it.
pub(super) struct Body<'a> {
    bytes: &'a [u8],
    json: OnceCell<Option<Value>>,
}

impl<'a> Body<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, json: OnceCell::new() }
    }

    fn json(&self) -> Option<&Value> {
        self.json.get_or_init(|| serde_json::from_slice(self.bytes).ok()).as_ref()
    }
}

fn fits(template: &Value, value: &Value) -> bool {
    let (Value::Object(template), Value::Object(value)) = (template, value) else {
        return template == value;
    };
    let member_fits = |(key, wanted): (&String, &Value)| {
        wanted == ANYTHING || value.get(key).is_some_and(|member| fits(wanted, member))
    };
    value.keys().all(|key| template.contains_key(key)) && template.iter().all(member_fits)
}

fn has_distinct_keys(body: &[u8]) -> bool {
    fn distinct(value: &ast::Value<'_>) -> bool {
        let mut seen = HashSet::new();
        match value {
            ast::Value::Object(object) => {
                object.properties.iter().all(|p| seen.insert(p.name.as_str()) && distinct(&p.value))
            }
            ast::Value::Array(list) => list.elements.iter().all(distinct),
            _ => true,
        }
    }
    let text = String::from_utf8_lossy(body);
    jsonc_parser::parse_to_ast(&text, &CollectOptions::default(), &Default::default())
        .is_ok_and(|parsed| parsed.value.as_ref().is_some_and(distinct))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn admit(body: &str) -> Option<String> {
        let rule = BodyRule::Json(json!({"query": "{ viewer }", "variables": "*"}));
        rule.admit(&Body::new(body.as_bytes())).map(|sent| String::from_utf8(sent).unwrap())
    }

    #[test]
    fn a_pinned_body_is_sent_rewritten() {
        assert_eq!(
            admit(r#" {"\u0071uery" : "{ viewer }"} "#).unwrap(),
            r#"{"query":"{ viewer }"}"#
        );
        assert!(admit(r#"{"query": "{ viewer }", "variables": {"n": 1}}"#).is_some());
    }

    #[test]
    fn a_fuzzed_body_that_is_admitted_holds_the_pinned_query_alone() {
        crate::testing::fuzz(
            &[r#"{"query": "{ viewer }", "variables": {"n": [1, "query"], "m": "a long text"}}"#],
            |body| {
                let Some(sent) = admit(body) else { return false };
                let mut sent: serde_json::Map<_, _> = serde_json::from_str(&sent).unwrap();
                sent.remove("variables");
                assert_eq!(Value::from(sent), json!({"query": "{ viewer }"}));
                true
            },
        );
    }

    #[test]
    fn nothing_can_be_slipped_past_a_pin() {
        for body in [
            r#"{"query": "mutation { x }"}"#,
            r#"{"query": "mutation { x }", "query": "{ viewer }"}"#,
            r#"{"query":"mutation { x }","query":"{ viewer }"}"#,
            r#"{"query":"{ viewer }","variables":{"n":1,"n":1}}"#,
            r#"{"query": "{ viewer }", "Query": "mutation { x }"}"#,
            r#"[{"query": "{ viewer }"}, {"query": "mutation { x }"}]"#,
            r#"{"query": "{ viewer }"} {"query": "mutation { x }"}"#,
            r#"{"variables": {}}"#,
            "",
        ] {
            assert_eq!(admit(body), None, "{body}");
        }
    }
}
