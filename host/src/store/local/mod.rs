//! The back end that needs no set-up. SQLite holds the state. Documents are files, so that keys,
//! approvals and tokens outlive a corrupt database.

mod archive;
mod fallback;
mod journal;
mod lease;
mod lock;

mod sqlite;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use probehost_core::routines::ScrubbedPing;
use probehost_core::size::{KIB, MIB};
use probehost_core::state::State;

use self::fallback::Fallback;
use self::lease::LocalLease;
use self::sqlite::{Access, Database};
use super::{Document, Family, Lease, OpenError, Pings, Store, Version};
use crate::platform::files::Keep;
use crate::platform::root::Root;
use crate::platform::{Home, files, root};
use crate::store::{Archive, Claim, Part};

const MAX_DOCUMENT: usize = 32 * MIB;

pub(crate) struct LocalStore {
    home: Arc<Home>,
    fallback: Fallback,
}

impl LocalStore {
    /// State that cannot be saved goes to the first of `fallback_folders` that takes it.
    pub(crate) fn new(home: Arc<Home>, fallback_folders: [PathBuf; 2]) -> Self {
        Self { fallback: Fallback::new(&home, fallback_folders), home }
    }

    fn file(&self, document: Document<'_>) -> (&Root, String) {
        let Home { root, state, .. } = &*self.home;
        let rotated = |key, ending| (root, format!("{}/.rotated/{key}{ending}", root::SECRETS));
        // A trusted root's state folder may be shared with others, as its secrets are not.
        let key = |name: &str| match self.home.is_trusted() {
            true => (root, format!("{}/.issued/{name}", root::SECRETS)),
            false => (state, name.into()),
        };
        match document {
            Document::Approvals => (state, "approved-probes.json".into()),
            Document::AccessKey => key("access-key"),
            Document::PingKey => key("ping-key"),
            Document::Registered => (state, "registered-routines.json".into()),
            Document::ActionLog => (state, "actions.json".into()),
            Document::FolderMark | Document::Addresses | Document::SigningSecret => {
                (state, document.name())
            }
            Document::OperatorKey => (state, ".admin-key".into()),
            Document::LastGoodSettings => (state, "last-good-settings.json".into()),
            Document::Memo(key) => (state, format!("memos/{key}.json")),
            Document::Reply(key) => (state, format!("inbox/{key}.json")),
            Document::RotatedToken(key) => rotated(key, ""),
            Document::SentToken(key) => rotated(key, ".sent"),
            Document::ReusableToken(key) => rotated(key, ".reusable"),
        }
    }
}

impl Store for LocalStore {
    fn peek(&self, part: &Part) -> Result<State, OpenError> {
        lease::peek(&self.home, &self.fallback, part)
    }

    fn version(&self) -> Version {
        version(&self.home.state, root::DATABASE)
    }

    fn archive(&self) -> Box<dyn Archive> {
        Box::new(Database::open(&self.home.state.path(root::DATABASE), Access::Read).ok())
    }

    fn try_lease(&self, part: &Part) -> Result<(Box<dyn Lease>, State), OpenError> {
        let (lease, state) = LocalLease::take(&self.home, &self.fallback, part)?;
        Ok((Box::new(lease), state))
    }

    fn try_claim(&self, work: &str) -> Result<Option<Claim>, OpenError> {
        Ok(lock::claim(&self.home, &self.fallback, work))
    }

    fn add_pings(&self, pings: &[ScrubbedPing]) -> io::Result<u64> {
        journal::append(&self.home, pings)
    }

    fn take_pings(&self, settle: &mut dyn FnMut(Pings<'_>) -> io::Result<()>) -> io::Result<()> {
        journal::drain(&self.home, settle)
    }

    fn read(&self, document: Document<'_>) -> io::Result<Option<Vec<u8>>> {
        let (folder, file) = self.file(document);
        let is_the_tenants = file.starts_with(root::SECRETS);
        folder.read_bytes(file, if is_the_tenants { 64 * KIB } else { MAX_DOCUMENT })
    }

    fn write(&self, document: Document<'_>, content: &str) -> io::Result<()> {
        let (folder, file) = self.file(document);
        folder.replace(file, Keep::Private, |out| out.write_all(content.as_bytes()))
    }

    fn create(&self, document: Document<'_>, content: &str) -> io::Result<()> {
        let (folder, file) = self.file(document);
        if !self.home.is_trusted() && !file.starts_with(root::SECRETS) {
            files::make_private_folder(folder.folder())?;
        }
        folder.create(&file, Keep::Private, content).map(drop)
    }

    fn remove(&self, document: Document<'_>) -> io::Result<()> {
        let (folder, file) = self.file(document);
        folder.remove(file)
    }

    fn version_of(&self, document: Document<'_>) -> Version {
        let (folder, file) = self.file(document);
        version(folder, &file)
    }

    fn place_of(&self, document: Document<'_>) -> String {
        let (folder, file) = self.file(document);
        folder.shown(file)
    }

    fn keys(&self, family: Family) -> io::Result<Vec<String>> {
        let (root, pattern) = self.file(family("*"));
        let (folder, ending) = pattern.split_once("/*").unwrap_or_default();
        let names = root.names_in(folder)?;
        let keys = names.iter().filter_map(|name| name.strip_suffix(ending));
        Ok(keys.filter(|key| super::document::is_key(key)).map(Into::into).collect())
    }
}

fn version(folder: &Root, file: &str) -> Version {
    Some(BuildHasherDefault::<DefaultHasher>::new().hash_one(folder.stamp(file)?))
}
