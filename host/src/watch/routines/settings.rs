//! The settings that apply to every routine.

use std::path::PathBuf;

use chrono_tz::Tz;
use probehost_core::time::{MINUTE, Seconds};

use super::sources::RoutineSource;
use crate::platform::input::{InputError, Node};
use crate::watch::routines::overrides::Overrides;

#[derive(Debug)]
pub(crate) struct RoutineSettings {
    /// `None` leaves the choice to the defaults.
    pub(crate) sources: Option<Vec<RoutineSource>>,
    /// The schedulers that are found on the machine are watched too.
    pub(crate) discovers: bool,
    pub(crate) timezone: Tz,
    pub(crate) overdue_grace: Option<Seconds>,
    pub(crate) overrides: Overrides,
    /// How often the monitor's own routine runs, if it is to be kept in being.
    pub(crate) self_heal: Option<Seconds>,
    /// Where routines' creators are looked up.
    pub(crate) conversations_db: Option<PathBuf>,
}

impl RoutineSettings {
    pub(crate) fn read(
        top: Node<'_>,
        timezone: Tz,
        check_interval: Seconds,
        mistakes: &mut Vec<InputError>,
    ) -> Result<Self, InputError> {
        Ok(Self {
            sources: Self::read_sources(top)?,
            discovers: false,
            timezone,
            overdue_grace: overdue_grace(top)?,
            overrides: Overrides::read(top, mistakes)?,
            self_heal: top.field("self_heal_routine")?.unwrap_or(false).then_some(check_interval),
            conversations_db: top.field("conversations_db")?,
        })
    }

    pub(crate) fn read_sources(top: Node<'_>) -> Result<Option<Vec<RoutineSource>>, InputError> {
        match top.field::<Vec<_>>("routine_sources")? {
            Some(all) if all.len() > 50 => {
                Err(top.error("routine_sources may have at most 50 entries"))
            }
            sources => Ok(sources),
        }
    }
}

/// Read from the settings, and from each routine's entry.
pub(crate) fn overdue_grace(node: Node<'_>) -> Result<Option<Seconds>, InputError> {
    node.span("overdue_grace_minutes", MINUTE, 0.0..=5_256_000.0)
}
