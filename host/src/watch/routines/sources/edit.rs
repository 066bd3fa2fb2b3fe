//! Adding a routine to a source, and removing one.

use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::json;
use probehost_core::time::Time;

use super::MAX_SIZE;
use super::list::{ID_KEYS, WRAPPERS};
use super::settings::{Format, Place, RoutineSource};
use crate::platform::files::Keep;
use crate::platform::input::InputError;
use crate::platform::{Context, input, process, root};

pub(crate) struct NewRoutine<'a> {
    pub(crate) id: &'a str,
    pub(crate) name: &'a str,
    pub(crate) content: &'a str,
    pub(crate) cron: &'a str,
    pub(crate) timezone: &'a str,
    /// Who asked for it, and in which conversation.
    pub(crate) creator: Option<&'a str>,
    pub(crate) conversation: Option<&'a str>,
    pub(crate) now: Time,
}

impl RoutineSource {
    pub(crate) fn can_add(&self) -> bool {
        self.add.is_some() || self.is_list_file()
    }

    /// Whether a routine that is added keeps the id that it is given.
    pub(crate) fn takes_ids(&self) -> bool {
        self.add
            .as_ref()
            .is_none_or(|command| command.iter().any(|argument| argument.contains("{id}")))
    }

    pub(crate) fn can_remove(&self) -> bool {
        self.remove.is_some() || self.is_list_file()
    }

    pub(crate) async fn add(
        &self,
        context: &Context,
        new: NewRoutine<'_>,
    ) -> Result<(), InputError> {
        let NewRoutine { id, name, content, cron, timezone, creator, conversation, now } = new;
        if let Some(command) = &self.add {
            let values = [
                ("id", id),
                ("name", name),
                ("content", content),
                ("cron", cron),
                ("timezone", timezone),
                ("creator", creator.unwrap_or_default()),
                ("conversation", conversation.unwrap_or_default()),
            ];
            return self.run_with(context, command, &values).await;
        }
        let created = now.to_string();
        let mut entry: CstInputValue = json!({
            "shortId": id,
            "name": name,
            "content": content,
            "trigger": {"expression": cron, "timezone": timezone},
            "active": true,
            "createdAt": created,
        });
        if let CstInputValue::Object(members) = &mut entry {
            let origin = [("creatorSlackId", creator), ("conversationId", conversation)];
            members.extend(
                origin.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))),
            );
        }
        self.edit_file(context, |list| drop(list.append(entry)))
    }

    pub(crate) async fn remove(&self, context: &Context, id: &str) -> Result<(), InputError> {
        if let Some(command) = &self.remove {
            return self.run_with(context, command, &[("id", id)]).await;
        }
        let has_id = |entry: &CstNode| {
            let found = entry.as_object().and_then(|entry| member(&entry, &ID_KEYS));
            found.is_some_and(|found| found.to_string().trim_matches('"').trim() == id)
        };
        self.edit_file(context, |list| {
            if let Some(entry) = list.elements().into_iter().find(has_id) {
                entry.remove();
            }
        })
    }

    pub(super) fn is_list_file(&self) -> bool {
        self.format == Format::List && matches!(self.place, Place::File(_))
    }

    async fn run_with(
        &self,
        context: &Context,
        command: &[String],
        values: &[(&str, &str)],
    ) -> Result<(), InputError> {
        let arguments = process::fill_in(command, values);
        self.run(context, &arguments).await.map(drop).map_err(|error| self.failure(context, &error))
    }

    /// Edits the syntax tree, so that unknown fields, comments and layout all stay.
    fn edit_file(&self, context: &Context, edit: impl FnOnce(&CstArray)) -> Result<(), InputError> {
        let error = |why: &dyn std::fmt::Display| {
            InputError::new(self.label(context), format!("cannot be written: {why}"))
        };
        let Place::File(path) = &self.place else { return Err(error(&"it is not a file")) };
        let path = root::resolve(path);
        let source = context.root.read(path, MAX_SIZE)?;
        let text = source.as_ref().map_or("[]\n", |source| source.text());
        let tree = CstRootNode::parse(text, &input::SYNTAX).map_err(|why| error(&why))?;
        let list =
            tree.array_value().or_else(|| member(&tree.object_value()?, &WRAPPERS)?.as_array());
        edit(&list.ok_or_else(|| error(&"it has no list of routines"))?);
        context
            .root
            .replace(path, Keep::Flushed, |file| write!(file, "{tree}"))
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
