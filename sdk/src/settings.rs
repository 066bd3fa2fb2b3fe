//! An integration's settings, read as forgivingly as the host reads its own.

use crate::Value;

/// The `settings` object of an integration. Letter case, `_` and `-` in keys do not matter.
///
/// ```
/// # use probehost_sdk::Settings;
/// let settings = Settings::parse(r#"{"workspaceId": 42, "required_scopes": "repo, gist"}"#);
/// assert_eq!(settings.text("workspace_id").as_deref(), Some("42"));
/// assert_eq!(settings.list("required_scopes"), ["repo", "gist"]);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Settings(Value);

impl Settings {
    /// Reads settings from JSON text.
    pub fn parse(json: &str) -> Self {
        Self(serde_json::from_str(json).unwrap_or_default())
    }

    /// A setting as it was written. An empty one counts as absent.
    pub fn value(&self, key: &str) -> Option<&Value> {
        let (_, value) = self.0.as_object()?.iter().find(|(name, _)| same_key(name, key))?;
        let empty = value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
        (!empty).then_some(value)
    }

    /// A setting as text.
    pub fn text(&self, key: &str) -> Option<String> {
        self.value(key).map(as_text)
    }

    /// A setting that is a number, in quotes or not.
    pub fn number(&self, key: &str) -> Result<Option<f64>, String> {
        let parse = |text: String| {
            let number = text.parse().ok().filter(|number: &f64| number.is_finite());
            number.ok_or(format!("{key} must be a number, not \"{text}\""))
        };
        self.text(key).map(parse).transpose()
    }

    /// A setting that is a list, or one string of items between commas or spaces.
    pub fn list(&self, key: &str) -> Vec<String> {
        let mut items: Vec<String> = match self.value(key) {
            Some(Value::Array(items)) => items.iter().map(as_text).collect(),
            Some(value) => as_text(value).split([',', ' ']).map(Into::into).collect(),
            None => Vec::new(),
        };
        items.retain(|item| !item.is_empty());
        items
    }

    /// A setting that is itself an object of settings.
    pub fn section(&self, key: &str) -> Result<Option<Self>, String> {
        match self.value(key) {
            Some(value) if !value.is_object() => Err(format!("{key} must be an object")),
            value => Ok(value.cloned().map(Self)),
        }
    }

    /// The keys as they were written, less comments: those that start with `_`.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let all = self.0.as_object().into_iter().flat_map(|object| object.keys());
        all.map(String::as_str).filter(|key| !key.starts_with('_'))
    }

    /// Refuses a key that is not `known`, so that a misspelt setting is not ignored.
    pub fn only(&self, known: &[&str]) -> Result<(), String> {
        match self.keys().find(|key| !known.iter().any(|known| same_key(key, known))) {
            Some(key) => Err(format!("\"{key}\" is not one of {}", known.join(", "))),
            None => Ok(()),
        }
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn same_key(written: &str, key: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = u8> {
        key.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase())
    }
    !written.starts_with('_') && letters(written).eq(letters(key))
}
