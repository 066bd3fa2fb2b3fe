//! The last settings that were valid, which stand in for ones that are not.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use serde::{Deserialize, Serialize};

use crate::app::Tenant;
use crate::app::account::Account;
use crate::platform::input::{InputError, Node, Source, same_key};
use crate::platform::{Home, locked, root};
use crate::store::Document;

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
    pub(crate) fn load(account: &Account) -> Result<Option<Self>, InputError> {
        let (store, document) = (&account.store, Document::LastGoodSettings);
        let saved = store
            .json(document)
            .map_err(|error| InputError::unreadable(store.place_of(document), &error))?;
        Ok(saved.or_else(|| locked(&account.last_good).clone()))
    }

    /// Keeps it for as long as this process lasts, in case its file goes with the settings.
    pub(crate) fn remember(&self, account: &Account) {
        *locked(&account.last_good) = Some(self.clone());
    }

    pub(crate) fn save(&self, account: &Account) -> io::Result<()> {
        self.remember(account);
        account.store.write_json(Document::LastGoodSettings, self)
    }
}

pub(crate) fn source(files: &SettingsFiles, home: &Home, path: &str) -> Option<Source> {
    Some(Source::new(home.root.shown(path), files.get(path)?.clone().into()))
}

/// A setting that was in use and is now misspelt. Ignoring it would drop all that it listed.
pub(crate) fn newly_misspelt(before: &SettingsFiles, now: &Tenant) -> Option<InputError> {
    let warnings = &now.settings.warnings;
    if warnings.is_empty() {
        return None;
    }
    let [before, now] =
        [before, &now.files].map(|files| source(files, &now.account.home, root::SETTINGS));
    let (before, now) = (before?, now?);
    let slips = before.json(|before| now.json(|now| Ok(slips(before, now)))).ok()?;
    slips.into_iter().find(|slip| warnings.contains(slip))
}

/// The keys that are one slip away from one that has gone.
fn slips(before: Node<'_>, now: Node<'_>) -> Vec<InputError> {
    let (mut gone, mut found) = (Vec::new(), Vec::new());
    for member in before.members().into_iter().flatten().take(100) {
        match now.get(member.key()) {
            Ok(Some(kept)) => found.extend(slips(member, kept)),
            // Destinations that are lost are told so, once.
            _ if same_key(member.key(), "notifiers") => {}
            _ => gone.push(member.key()),
        }
    }
    found.extend(now.misspelt_keys(&gone));
    found
}
