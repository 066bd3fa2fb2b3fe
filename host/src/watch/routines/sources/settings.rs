//! An entry of `routine_sources`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use chrono_tz::Tz;
use probehost_core::names;
use probehost_core::routines::Definition;
use probehost_core::schedule::Dialect;

use super::api::Api;
use crate::platform::input::{FromNode, InputError, Node};
use crate::platform::root;

const KEYS: &[&str] = &[
    "type",
    "path",
    "list",
    "add",
    "remove",
    "system",
    "user",
    "dialect",
    "timezone",
    "timeout_seconds",
];
pub(super) const NATIVE_TYPES: [&str; 6] =
    ["file", "command", "crontab", "openclaw", "hermes", "systemd"];

#[derive(Clone, Debug)]
pub(crate) struct RoutineSource {
    pub(super) format: Format,
    pub(super) place: Place,
    /// Argument lists with placeholders, for a scheduler's own command.
    pub(super) add: Option<Vec<String>>,
    pub(super) remove: Option<Vec<String>>,
    /// For routines that name no zone.
    pub(super) timezone: Option<Tz>,
    pub(super) dialect: Option<Dialect>,
    pub(super) time_limit: Duration,
    /// No setting names it, so it may be absent until it has been seen.
    pub(super) is_found: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    List,
    /// A system crontab has a user's name before each command.
    Crontab {
        system: bool,
    },
    OpenClaw,
    Hermes,
    Systemd,
    Component,
    Registered,
}

#[derive(Clone, Debug)]
pub(super) enum Place {
    File(PathBuf),
    /// Never empty.
    Command(Vec<String>),
    OwnCrontab,
    /// systemd's own, or this user's.
    Manager {
        user: bool,
    },
    Api(Arc<Api>),
    Store,
}

impl RoutineSource {
    pub(super) fn default_file() -> Self {
        Self::new(Format::List, Place::File(root::ROUTINES.into()))
    }

    /// Those that were registered with the host.
    pub(super) fn registered() -> Self {
        Self { is_found: true, ..Self::new(Format::Registered, Place::Store) }
    }

    pub(crate) fn own_crontab() -> Self {
        Self::new(Format::Crontab { system: false }, Place::OwnCrontab)
    }

    pub(super) fn new(format: Format, place: Place) -> Self {
        Self {
            format,
            place,
            add: None,
            remove: None,
            timezone: None,
            dialect: None,
            time_limit: Duration::from_secs(if format == Format::Component { 60 } else { 30 }),
            is_found: false,
        }
    }

    /// The file that it reads, if it reads one.
    pub(crate) fn file(&self) -> Option<&Path> {
        if let Place::File(path) = &self.place { Some(root::resolve(path)) } else { None }
    }

    /// The file in which some releases of OpenClaw keep the state of the jobs in another.
    pub(super) fn state_file(&self) -> Option<PathBuf> {
        Some(
            self.file()
                .filter(|_| self.format == Format::OpenClaw)?
                .with_file_name("jobs-state.json"),
        )
    }

    pub(crate) fn is_command(&self) -> bool {
        self.format == Format::List && matches!(self.place, Place::Command(_))
    }

    /// It changes with no sign in a file that the settings name.
    pub(crate) fn needs_polling(&self) -> bool {
        match self.place {
            Place::File(_) => self.is_found && self.format != Format::List,
            Place::Command(_) | Place::OwnCrontab | Place::Manager { .. } => true,
            Place::Api(_) | Place::Store => false,
        }
    }

    /// Ties a routine in the registry to the source that lists it.
    pub(crate) fn key(&self) -> String {
        match &self.place {
            Place::File(path) if self.format == Format::Hermes => {
                format!("hermes:{}", root::resolve(path).display())
            }
            Place::File(path) => format!("file:{}", root::resolve(path).display()),
            Place::Command(arguments) => {
                format!("command:{:.8}", names::fingerprint(arguments.join("\0")))
            }
            Place::OwnCrontab => "crontab".into(),
            Place::Manager { user: false } => "systemd".into(),
            Place::Manager { user: true } => "systemd-user".into(),
            Place::Api(api) => api.key(),
            Place::Store => Definition::SOURCE.into(),
        }
    }

    fn native(kind: &str, node: Node<'_>) -> Result<Self, InputError> {
        // A misspelt `path` would otherwise mean the default, which is another list altogether.
        node.only_keys(KEYS)?;
        let (path, list) = (node.field::<PathBuf>("path")?, command(node, "list")?);
        let mut source = match (kind, path, list) {
            ("file", None, None) => Self::default_file(),
            ("file", Some(path), None) => Self::new(Format::List, Place::File(path)),
            ("command", None, Some(list)) => Self::new(Format::List, Place::Command(list)),
            ("crontab", None, None) => Self::own_crontab(),
            ("crontab", Some(path), None) => {
                let by_place = path.ends_with("etc/crontab")
                    || path.ancestors().take(2).any(|folder| folder.ends_with("cron.d"));
                let system = node.field("system")?.unwrap_or(by_place);
                Self::new(Format::Crontab { system }, Place::File(path))
            }
            ("openclaw", Some(path), None) => Self::new(Format::OpenClaw, Place::File(path)),
            ("openclaw", None, Some(list)) => Self::new(Format::OpenClaw, Place::Command(list)),
            ("hermes", Some(path), None) => Self::new(Format::Hermes, Place::File(path)),
            ("systemd", None, None) => {
                let user = node.field("user")?.unwrap_or(false);
                Self::new(Format::Systemd, Place::Manager { user })
            }
            _ => {
                return Err(node.error(
                    "each of routine_sources must have the type file or crontab (with an optional path), \
                     command (with list), openclaw (with path or list), hermes (with path), \
                     or systemd or a component's (with neither). \
                     Example: {\"type\": \"command\", \"list\": [\"reminder\", \"list\"]}",
                ));
            }
        };
        (source.add, source.remove) = (command(node, "add")?, command(node, "remove")?);
        source.dialect = node.field("dialect")?;
        Ok(source)
    }
}

impl FromNode for RoutineSource {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        let kind = node.field::<String>("type")?.unwrap_or_else(|| "file".into()).to_lowercase();
        let mut source =
            match NATIVE_TYPES.contains(&&*kind) || node.has("path") || node.has("list") {
                true => Self::native(&kind, node)?,
                false => Self::new(Format::Component, Place::Api(Api::read(kind, node)?.into())),
            };
        source.timezone = node.field("timezone")?;
        source.time_limit = node.duration("timeout_seconds")?.unwrap_or(source.time_limit);
        Ok(source)
    }
}

impl FromNode for Dialect {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        let is_a_crons = |dialect: &Self| {
            use Dialect::{Busybox, Common, Cronie, Debian, Supercronic};
            matches!(dialect, Common | Debian | Cronie | Busybox | Supercronic)
        };
        let expected =
            || node.expected("debian, cronie, busybox, supercronic or common", "\"debian\"");
        node.text()?.parse().ok().filter(is_a_crons).ok_or_else(expected)
    }
}

fn command(node: Node<'_>, key: &str) -> Result<Option<Vec<String>>, InputError> {
    node.get(key)?.map(Node::arguments).transpose()
}
