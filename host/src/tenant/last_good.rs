//! The last settings that were valid, which stand in for ones that are not.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::PoisonError;

use serde::{Deserialize, Serialize};

use super::Home;
use crate::files::{self, Keep, MIB};
use crate::input::{InputError, Source};

const FILE: &str = "last-good-settings.json";

/// The text of each file that some settings were read from, by its path under the root.
pub(crate) type SettingsFiles = BTreeMap<String, String>;

/// It is private, since settings may hold a webhook's address.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LastGood {
    pub(crate) files: SettingsFiles,
    /// The destinations that newer settings have lost, and that have been told so.
    pub(crate) told_of_loss: BTreeSet<String>,
    /// How many cycles have tried to tell them.
    pub(crate) tries: u32,
}

impl LastGood {
    pub(crate) fn load(home: &Home) -> Result<Option<Self>, InputError> {
        let bytes = files::unless_damaged(home.state.read_bytes(FILE, 32 * MIB))
            .map_err(|error| InputError::unreadable(FILE, &error))?;
        let saved = bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let remembered = || home.last_good.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Ok(saved.or_else(remembered))
    }

    /// Keeps it for as long as this process lasts, in case its file goes with the settings.
    pub(crate) fn remember(&self, home: &Home) {
        *home.last_good.lock().unwrap_or_else(PoisonError::into_inner) = Some(self.clone());
    }

    pub(crate) fn save(&self, home: &Home) -> io::Result<()> {
        self.remember(home);
        home.state.write_json(FILE, Keep::Private, self)
    }
}

pub(super) fn source(files: &SettingsFiles, home: &Home, path: &str) -> Option<Source> {
    Some(Source::new(home.root.shown(path), files.get(path)?.clone().into()))
}
