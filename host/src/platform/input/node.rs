//! A value in a JSON or TOML file, read forgivingly where its meaning is plain.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use chrono_tz::Tz;
use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use probehost_core::scrub::{looks_like_a_key, mask_shapes};
use probehost_core::time::{Seconds, Time};
use probehost_core::words;

use super::{InputError, Source};
use crate::platform::net::web_address;

type Result<T, E = InputError> = std::result::Result<T, E>;

/// A value that knows its file, its line and its key.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    source: &'a Source,
    key: &'a str,
    value: &'a Value<'a>,
}

impl<'a> Node<'a> {
    pub(super) fn top(source: &'a Source, value: &'a Value<'a>) -> Self {
        Self { source, key: "", value }
    }

    pub(crate) fn key(self) -> &'a str {
        self.key
    }

    pub(crate) fn is_list(self) -> bool {
        matches!(self.value, Value::Array(_))
    }

    pub(crate) fn is_object(self) -> bool {
        matches!(self.value, Value::Object(_))
    }

    /// The members of an object, less `$schema` and comments: keys that start with `_`.
    pub(crate) fn members(self) -> Result<impl Iterator<Item = Self>> {
        Ok(self
            .all_members()?
            .filter(|member| !member.key.starts_with('_') && member.key != "$schema"))
    }

    /// The member called `key`, whatever its letter case and separators. An empty one is absent.
    pub(crate) fn get(self, key: &str) -> Result<Option<Self>> {
        let mut found =
            self.all_members()?.filter(|member| same_key(member.key, key) && !member.is_empty());
        let Some(first) = found.next() else { return Ok(None) };
        match found.find(|other| other.written() != first.written()) {
            Some(other) => Err(other.error(format!("{key} is given twice, with different values"))),
            None => Ok(Some(first)),
        }
    }

    /// The first of these members that is there.
    pub(crate) fn first_of(self, keys: &[&str]) -> Result<Option<Self>> {
        keys.iter().find_map(|key| self.get(key).transpose()).transpose()
    }

    /// Whether an object has the key at all, even with an empty value.
    pub(crate) fn has(self, key: &str) -> bool {
        self.all_members().is_ok_and(|mut all| all.any(|member| same_key(member.key, key)))
    }

    /// The member called `key`, as a `T`.
    pub(crate) fn field<T: FromNode>(self, key: &str) -> Result<Option<T>> {
        self.get(key)?.map(T::from_node).transpose()
    }

    /// The same, for a member that must be there.
    pub(crate) fn required<T: FromNode>(self, key: &str, example: &str) -> Result<T> {
        self.field(key)?.ok_or_else(|| self.missing(key, example))
    }

    /// The member called `key`, which must be there, as a program and its arguments.
    pub(crate) fn command(self, key: &str) -> Result<Vec<String>> {
        self.get(key)?.ok_or_else(|| self.missing(key, r#"["program", "argument"]"#))?.arguments()
    }

    fn missing(self, key: &str, example: &str) -> InputError {
        self.error(format!("{key} is missing. Example: \"{key}\": {example}"))
    }

    /// The member called `key`, as a number of `unit`s within `range`.
    pub(crate) fn span(
        self,
        key: &str,
        unit: Seconds,
        range: RangeInclusive<f64>,
    ) -> Result<Option<Seconds>> {
        let seconds = |node: Self| Ok((node.number(range)? * unit as f64).round() as Seconds);
        self.get(key)?.map(seconds).transpose()
    }

    /// The member called `key`, as a time limit in seconds.
    pub(crate) fn duration(self, key: &str) -> Result<Option<Duration>> {
        self.get(key)?.map(|node| node.number(0.1..=300.0).map(Duration::from_secs_f64)).transpose()
    }

    /// A program and its arguments, each exactly as it was written.
    pub(crate) fn arguments(self) -> Result<Vec<String>> {
        let argument = |value: &'a Value<'a>| match value {
            Value::StringLit(text) => Some(text.value.to_string()),
            value => Self { value, ..self }.text().ok().map(Into::into),
        };
        let list = self.value.as_array().filter(|list| !list.elements.is_empty());
        list.and_then(|list| list.elements.iter().map(argument).collect()).ok_or_else(|| {
            let key = self.key;
            self.error(format!("{key} must be a list of a program and its arguments. Example: \"{key}\": [\"jobs\", \"list\"]"))
        })
    }

    /// The member called `env`: variables, each exactly as it was written.
    pub(crate) fn variables(self) -> Result<Vec<(String, String)>> {
        let Some(all) = self.first_of(&["env", "environment"])? else { return Ok(Vec::new()) };
        let variable = |each: Self| match each.value {
            Value::StringLit(text) => Ok((each.key.into(), text.value.to_string())),
            Value::NumberLit(number) => Ok((each.key.into(), number.value.into())),
            Value::BooleanLit(_) => Ok((each.key.into(), each.written().into())),
            _ => Err(each.expected("text", "\"…\"")),
        };
        all.all_members()?.map(variable).collect()
    }

    /// The member called `key`, as a whole number that is at least `least`.
    pub(crate) fn count(self, key: &str, least: u32) -> Result<Option<u32>> {
        let whole = |node: Self| match node.number(least.into()..=1e6) {
            Ok(number) if number.fract() == 0.0 => Ok(number as u32),
            _ => Err(node.expected(&format!("a whole number from {least} to 1000000"), "3")),
        };
        self.get(key)?.map(whole).transpose()
    }

    /// The items of a list, less empty ones.
    pub(crate) fn items(self) -> Result<impl Iterator<Item = Self>> {
        let Value::Array(list) = self.value else { return Err(self.expected("a list", "[…]")) };
        let items = list.elements.iter().map(move |value| Self { value, ..self });
        Ok(items.filter(|item| !item.is_empty()))
    }

    /// The items of the list called `key`, of which there may be `most`. A single value is one.
    pub(crate) fn entries(self, key: &str, most: usize) -> Result<Vec<Self>> {
        let Some(list) = self.get(key)? else { return Ok(Vec::new()) };
        let all: Vec<_> = if list.is_list() { list.items()?.collect() } else { vec![list] };
        if all.len() > most {
            return Err(list.error(format!("{key} may have at most {most} entries")));
        }
        Ok(all)
    }

    /// A string without its surrounding space, or a number as it was written.
    pub(crate) fn text(self) -> Result<&'a str> {
        match self.value {
            Value::StringLit(text) => Ok(text.value.trim()),
            Value::NumberLit(number) => Ok(number.value),
            _ => Err(self.expected("text", "\"…\"")),
        }
    }

    /// A number, in quotes or not.
    pub(crate) fn number(self, range: RangeInclusive<f64>) -> Result<f64> {
        let number = self.text().ok().and_then(|text| text.parse().ok());
        number.filter(|number| range.contains(number)).ok_or_else(|| {
            let what = format!("a number from {} to {}", range.start(), range.end());
            self.expected(&what, &10_f64.clamp(*range.start(), *range.end()).to_string())
        })
    }

    /// The value as strict JSON.
    pub(crate) fn to_json(self) -> serde_json::Value {
        self.value.clone().into()
    }

    /// A warning for each key that is not `known`, naming the nearest one that is.
    pub(crate) fn unknown_keys(self, known: &[&str]) -> Vec<InputError> {
        self.strangers(known).take(50).map(|member| member.unknown(known, "is ignored")).collect()
    }

    /// The same, only for keys that are one slip away from a known one.
    pub(crate) fn misspelt_keys(self, known: &[&str]) -> Vec<InputError> {
        let near = |written: &str, key: &str| {
            written.len().abs_diff(key.len()) <= 1
                && written.get(..2) == key.get(..2)
                && strsim::osa_distance(written, key) == 1
        };
        let misspelt =
            self.strangers(known).filter(|member| known.iter().any(|key| near(member.key, key)));
        misspelt.take(50).map(|member| member.unknown(known, "is ignored")).collect()
    }

    /// Refuses a key that is not `known`.
    pub(crate) fn only_keys(self, known: &[&str]) -> Result<()> {
        match self.strangers(known).next() {
            Some(member) => Err(member.unknown(known, "is not known")),
            None => Ok(()),
        }
    }

    fn strangers(self, known: &[&str]) -> impl Iterator<Item = Self> {
        let members = self.members().into_iter().flatten();
        members.filter(|member| !known.iter().any(|key| same_key(member.key, key)))
    }

    fn unknown(self, known: &[&str], fate: &str) -> InputError {
        let nearest = words::nearest(self.key, known.iter().copied()).unwrap_or_default();
        let key = words::line(&mask_shapes(self.key), 60);
        self.error(format!("\"{key}\" {fate}; the nearest known key is \"{nearest}\""))
    }

    pub(crate) fn error(self, message: impl Into<String>) -> InputError {
        self.source.error_at(self.value.start(), message.into())
    }

    /// An error that names the key, the value, what it should be and a value that works.
    pub(crate) fn expected(self, what: &str, example: &str) -> InputError {
        // Whatever could be a secret in the wrong place, or hold one, is not quoted.
        let found = match self.value {
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "an object".to_owned(),
            Value::StringLit(_)
                if example.starts_with(['{', '[']) || looks_like_a_key(self.written()) =>
            {
                "that text".to_owned()
            }
            _ => words::line(&mask_shapes(self.written()), 60),
        };
        self.error(match words::line(self.key, 60).as_str() {
            "" => format!("expected {what}, not {found}"),
            key => format!("{key} must be {what}, not {found}. Example: \"{key}\": {example}"),
        })
    }

    /// Every member, for a map whose keys are ids.
    pub(crate) fn all_members(self) -> Result<impl Iterator<Item = Self>> {
        let Value::Object(object) = self.value else {
            return Err(self.expected("an object", "{…}"));
        };
        let members = object.properties.iter();
        Ok(members.map(move |member| Self {
            key: member.name.as_str(),
            value: &member.value,
            ..self
        }))
    }

    fn written(self) -> &'a str {
        &self.source.text[self.value.start()..self.value.end()]
    }

    fn is_empty(self) -> bool {
        matches!(self.value, Value::NullKeyword(_)) || self.text_is("")
    }

    fn text_is(self, text: &str) -> bool {
        matches!(self.value, Value::StringLit(string) if string.value.trim() == text)
    }
}

/// Whether a key as it was written is `key`, apart from letter case and separators.
pub(crate) fn same_key(written: &str, key: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = u8> {
        key.bytes().filter(|byte| !b"_- ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    written.starts_with('_') == key.starts_with('_') && letters(written).eq(letters(key))
}

/// A type that one JSON value can be read as.
pub(crate) trait FromNode: Sized {
    fn from_node(node: Node<'_>) -> Result<Self>;
}

impl FromNode for String {
    fn from_node(node: Node<'_>) -> Result<Self> {
        node.text().map(Into::into)
    }
}

impl FromNode for PathBuf {
    fn from_node(node: Node<'_>) -> Result<Self> {
        node.text().map(Into::into)
    }
}

impl FromNode for bool {
    fn from_node(node: Node<'_>) -> Result<Self> {
        match node.text().unwrap_or(node.written()).to_ascii_lowercase().as_str() {
            "true" | "yes" | "y" | "on" | "1" => Ok(true),
            "false" | "no" | "n" | "off" | "0" => Ok(false),
            _ => Err(node.expected("true or false", "true")),
        }
    }
}

impl FromNode for Time {
    fn from_node(node: Node<'_>) -> Result<Self> {
        let time = node.text().ok().and_then(|text| text.parse().ok());
        time.ok_or_else(|| node.expected("a date and time", "\"2026-05-21T09:00:00Z\""))
    }
}

impl FromNode for Tz {
    fn from_node(node: Node<'_>) -> Result<Self> {
        let zone = node.text().ok().and_then(|name| Tz::from_str_insensitive(name).ok());
        zone.ok_or_else(|| node.expected("the name of a time zone", "\"Europe/Paris\""))
    }
}

/// An address that may hold a secret, and so is never quoted.
impl FromNode for url::Url {
    fn from_node(node: Node<'_>) -> Result<Self> {
        web_address(node.text()?)
            .ok_or_else(|| node.error(format!("{} must be an http or https address", node.key)))
    }
}

/// A single value counts as a list of one.
impl<T: FromNode> FromNode for Vec<T> {
    fn from_node(node: Node<'_>) -> Result<Self> {
        match node.is_list() {
            true => node.items()?.map(T::from_node).collect(),
            false => Ok(vec![T::from_node(node)?]),
        }
    }
}
