//! Reading a vendor's JSON, where a missing field means that the reply is not the vendor's.

use crate::{Finding, Value};

/// A JSON value whose fields are read by JSON Pointer.
///
/// ```
/// # use probehost_sdk::{Json, json};
/// let reply = Json(json!({"items": [{"key": "web"}]}));
/// assert_eq!(reply.text("/items/0/key"), Ok("web"));
/// assert!(reply.list("/flags").is_err());
/// ```
#[derive(Clone, Debug, Default)]
pub struct Json(pub Value);

impl Json {
    /// A string that may be absent.
    pub fn find(&self, pointer: &str) -> Option<&str> {
        self.0.pointer(pointer)?.as_str()
    }

    /// A string that the vendor always sends.
    pub fn text(&self, pointer: &str) -> Result<&str, Finding> {
        self.find(pointer).ok_or_else(|| missing(pointer))
    }

    /// A list that the vendor always sends.
    pub fn list(&self, pointer: &str) -> Result<&[Value], Finding> {
        self.value(pointer)?.as_array().map(Vec::as_slice).ok_or_else(|| missing(pointer))
    }

    /// The items of such a list, each to be read in the same way.
    pub fn items(&self, pointer: &str) -> Result<impl Iterator<Item = Self> + use<'_>, Finding> {
        Ok(self.list(pointer)?.iter().cloned().map(Self))
    }

    /// An RFC 3339 time that may be absent, in seconds since 1970.
    pub fn time(&self, pointer: &str) -> Option<i64> {
        Some(chrono::DateTime::parse_from_rfc3339(self.find(pointer)?).ok()?.timestamp())
    }

    /// Any value that the vendor always sends.
    pub fn value(&self, pointer: &str) -> Result<&Value, Finding> {
        self.0.pointer(pointer).ok_or_else(|| missing(pointer))
    }

    /// A string in the first item of a list, or `None` if the list is empty.
    pub fn first(&self, list: &str, pointer: &str) -> Result<Option<&str>, Finding> {
        match self.list(list)?.is_empty() {
            true => Ok(None),
            false => self.text(&format!("{list}/0{pointer}")).map(Some),
        }
    }
}

fn missing(pointer: &str) -> Finding {
    Finding::not_understood().detail(format!("the reply lacks the expected value at \"{pointer}\""))
}
