//! Adding a routine to a source, and removing one.

use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::json;

use super::list::{ID_KEYS, WRAPPERS};
use super::settings::{Format, Place};
use super::{MAX_SIZE, RoutineSource};
use crate::files::{self, Keep};
use crate::input::{self, InputError};
use crate::root;
use crate::tenant::Tenant;
use crate::time::Time;

pub(crate) struct NewRoutine<'a> {
    pub(crate) name: &'a str,
    pub(crate) content: &'a str,
    pub(crate) cron: &'a str,
    pub(crate) timezone: &'a str,
    pub(crate) now: Time,
}

impl RoutineSource {
    pub(crate) fn can_add(&self) -> bool {
        self.add.is_some() || self.is_list_file()
    }

    pub(crate) fn can_remove(&self) -> bool {
        self.remove.is_some() || self.is_list_file()
    }

    pub(crate) async fn add(&self, tenant: &Tenant, new: NewRoutine<'_>) -> Result<(), InputError> {
        let NewRoutine { name, content, cron, timezone, now } = new;
        let id = format!("{:.8}", files::fingerprint(format!("{name} {now}")));
        if let Some(command) = &self.add {
            let values = [
                ("id", &*id),
                ("name", name),
                ("content", content),
                ("cron", cron),
                ("timezone", timezone),
            ];
            return self.run_with(tenant, command, &values).await;
        }
        let created = now.to_string();
        let entry: CstInputValue = json!({
            "shortId": id,
            "name": name,
            "content": content,
            "trigger": {"expression": cron, "timezone": timezone},
            "active": true,
            "createdAt": created,
        });
        self.edit_file(tenant, |list| drop(list.append(entry)))
    }

    pub(crate) async fn remove(&self, tenant: &Tenant, id: &str) -> Result<(), InputError> {
        if let Some(command) = &self.remove {
            return self.run_with(tenant, command, &[("id", id)]).await;
        }
        let has_id = |entry: &CstNode| {
            let found = entry.as_object().and_then(|entry| member(&entry, &ID_KEYS));
            found.is_some_and(|found| found.to_string().trim_matches('"').trim() == id)
        };
        self.edit_file(tenant, |list| {
            list.elements().into_iter().find(has_id).into_iter().for_each(CstNode::remove)
        })
    }

    fn is_list_file(&self) -> bool {
        self.format == Format::List && matches!(self.place, Place::File(_))
    }

    async fn run_with(
        &self,
        tenant: &Tenant,
        command: &[String],
        values: &[(&str, &str)],
    ) -> Result<(), InputError> {
        let arguments: Vec<_> = command.iter().map(|argument| fill_in(argument, values)).collect();
        self.run(tenant, &arguments).await.map(drop).map_err(|error| self.failure(tenant, &error))
    }

    /// Edits the syntax tree, so that unknown fields, comments and layout all stay.
    fn edit_file(&self, tenant: &Tenant, edit: impl FnOnce(&CstArray)) -> Result<(), InputError> {
        let error = |why: &dyn std::fmt::Display| {
            InputError::new(self.label(tenant), format!("cannot be written: {why}"))
        };
        let Place::File(path) = &self.place else { return Err(error(&"it is not a file")) };
        let path = root::resolve(path);
        let source = tenant.root.read(path, MAX_SIZE)?;
        let text = source.as_ref().map_or("[]\n", |source| source.text());
        let tree = CstRootNode::parse(text, &input::SYNTAX).map_err(|why| error(&why))?;
        let list =
            tree.array_value().or_else(|| member(&tree.object_value()?, &WRAPPERS)?.as_array());
        edit(&list.ok_or_else(|| error(&"it has no list of routines"))?);
        tenant
            .root
            .replace(path, Keep::Shared, |file| write!(file, "{tree}"))
            .map_err(|why| error(&why))
    }
}

fn member(object: &CstObject, keys: &[&str]) -> Option<CstNode> {
    keys.iter().find_map(|key| {
        let named = |written: String| input::same_key(&written, key);
        let mut members = object.properties().into_iter();
        members
            .find(|member| {
                member.name().and_then(|name| name.decoded_value().ok()).is_some_and(named)
            })?
            .value()
    })
}

/// Replaces each `{name}` in one pass, so that a value is never read for placeholders itself.
fn fill_in(argument: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = argument.split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| {
        let known = piece.split_once('}').and_then(|(name, rest)| {
            values.iter().find(|(known, _)| *known == name).map(|(_, value)| (value, rest))
        });
        match known {
            Some((value, rest)) => text + value + rest,
            None => text + "{" + piece,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_looks_like_a_placeholder_stays_text() {
        let values = [("name", "{id}"), ("id", "7")];
        assert_eq!(fill_in(r#"{"n":"{name}","i":{id},{x}}"#, &values), r#"{"n":"{id}","i":7,{x}}"#);
    }
}
