//! The settings that a new root starts with, and adding to a root's own.

use anyhow::{Context as _, Result};
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use probehost_core::size::MIB;
use serde_json::Value;

use crate::platform::files::Keep;
use crate::platform::input;
use crate::platform::root::{self, Root};

pub(crate) const STARTER: &str = r#"{
  "_about": "Every setting is optional. Keys that start with _ are comments.",
  "discover": true,
  "check_interval_minutes": 30,
  "silence_hours": 24,
  "expiry_warning_days": 30
}
"#;

/// Adds an item to the setting that is called `key` and is a list. Comments and layout stay.
pub(crate) fn append(root: &Root, key: &str, item: Value) -> Result<()> {
    let item = from_json(item);
    let source = root.read(root::SETTINGS, MIB)?.filter(|source| !source.is_blank());
    let tree = CstRootNode::parse(
        source.as_ref().map_or(STARTER, |source| source.text()),
        &input::SYNTAX,
    )?;
    let top = tree.object_value().context("the settings are not an object")?;
    let is_it = |written: String| input::same_key(&written, key);
    let mut members = top.properties().into_iter();
    let member = members
        .find(|member| member.name().and_then(|name| name.decoded_value().ok()).is_some_and(is_it));
    match (&member, member.as_ref().and_then(|member| member.value())) {
        (_, Some(value)) if let Some(list) = value.as_array() => _ = list.append(item),
        // A single value counts as a list of one, and an empty one as none.
        (Some(member), value) => {
            let single = value.and_then(|value| value.to_serde_value());
            let single = single.filter(|value| !value.is_null() && value != "");
            member.set_value(CstInputValue::Array(
                single.map(from_json).into_iter().chain([item]).collect(),
            ));
        }
        (None, _) => _ = top.append(key, CstInputValue::Array(vec![item])),
    }
    let written = root.replace(root::SETTINGS, Keep::Flushed, |file| write!(file, "{tree}"));
    written.with_context(|| format!("cannot write {}", root.shown(root::SETTINGS)))
}

fn from_json(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => value.into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(from_json).collect()),
        Value::Object(members) => CstInputValue::Object(
            members.into_iter().map(|(key, value)| (key, from_json(value))).collect(),
        ),
    }
}
