//! An entry of `routine_sources`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono_tz::Tz;
use probehost_core::names;

use crate::platform::input::{FromNode, InputError, Node};
use crate::platform::root;

const KEYS: &[&str] =
    &["type", "path", "list", "add", "remove", "system", "timezone", "timeout_seconds"];

#[derive(Clone, Debug)]
pub(crate) struct RoutineSource {
    pub(super) format: Format,
    pub(super) place: Place,
    /// Argument lists with placeholders, for a scheduler's own command.
    pub(super) add: Option<Vec<String>>,
    pub(super) remove: Option<Vec<String>>,
    /// For routines that name no zone.
    pub(super) timezone: Option<Tz>,
    pub(super) time_limit: Duration,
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
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Place {
    File(PathBuf),
    /// Never empty.
    Command(Vec<String>),
    OwnCrontab,
}

impl RoutineSource {
    pub(super) fn default_file() -> Self {
        Self::new(Format::List, Place::File(root::ROUTINES.into()))
    }

    pub(super) fn own_crontab() -> Self {
        Self::new(Format::Crontab { system: false }, Place::OwnCrontab)
    }

    fn new(format: Format, place: Place) -> Self {
        Self {
            format,
            place,
            add: None,
            remove: None,
            timezone: None,
            time_limit: Duration::from_secs(30),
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

    /// Ties a routine in the registry to the source that lists it.
    pub(crate) fn key(&self) -> String {
        match &self.place {
            Place::File(path) => format!("file:{}", root::resolve(path).display()),
            Place::Command(arguments) => {
                format!("command:{:.8}", names::fingerprint(arguments.join("\0")))
            }
            Place::OwnCrontab => "crontab".into(),
        }
    }
}

impl FromNode for RoutineSource {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        // A misspelt `path` would otherwise mean the default, which is another list altogether.
        node.only_keys(KEYS)?;
        let (path, list) = (node.field::<PathBuf>("path")?, command(node, "list")?);
        let kind = node.field::<String>("type")?.unwrap_or_else(|| "file".into()).to_lowercase();
        let mut source = match (kind.as_str(), path, list) {
            ("file", None, None) => Self::default_file(),
            ("file", Some(path), None) => Self::new(Format::List, Place::File(path)),
            ("command", None, Some(list)) => Self::new(Format::List, Place::Command(list)),
            ("crontab", None, None) => Self::own_crontab(),
            ("crontab", Some(path), None) => {
                let by_place = path.ends_with("etc/crontab")
                    || path.parent().is_some_and(|p| p.ends_with("cron.d"));
                let system = node.field("system")?.unwrap_or(by_place);
                Self::new(Format::Crontab { system }, Place::File(path))
            }
            ("openclaw", Some(path), None) => Self::new(Format::OpenClaw, Place::File(path)),
            ("openclaw", None, Some(list)) => Self::new(Format::OpenClaw, Place::Command(list)),
            ("hermes", Some(path), None) => Self::new(Format::Hermes, Place::File(path)),
            _ => {
                return Err(node.error(
                    "each of routine_sources must have the type file or crontab (with an optional path), \
                     command (with list), openclaw (with path or list), or hermes (with path). \
                     Example: {\"type\": \"command\", \"list\": [\"reminder\", \"list\"]}",
                ));
            }
        };
        (source.add, source.remove) = (command(node, "add")?, command(node, "remove")?);
        source.timezone = node.field("timezone")?;
        source.time_limit = node.duration("timeout_seconds")?.unwrap_or(source.time_limit);
        Ok(source)
    }
}

fn command(node: Node<'_>, key: &str) -> Result<Option<Vec<String>>, InputError> {
    node.get(key)?.map(Node::arguments).transpose()
}
