//! The keys that open `host serve`. The host issues them, and a trusted root may choose its own.

use std::io;

use probehost_core::names;
use probehost_core::routines::Definition;

use super::{Document, Store};
use crate::platform::input::InputError;
use crate::platform::secrets::{SecretName, Secrets};
use crate::platform::{Environment, Home};

/// What the operator's keys are stored under, where that is not the state folder itself.
pub(crate) const OPERATORS_KEYS: &str = ".keys";
const ADMIN_KEY: &str = "ADMIN_KEY";
const PING_KEY: &str = "PING_KEY";
const ISSUED: [Document<'_>; 2] = [Document::AccessKey, Document::PingKey];

/// One is `None` where a trusted root has not chosen it, and has no room to keep an issued one.
#[derive(Clone, Default)]
pub(crate) struct Keys {
    /// Opens the page and the API, and allows changes.
    pub(crate) access: Option<String>,
    /// Opens the same, and allows none.
    pub(crate) read: Option<String>,
    pub(crate) ping: Option<String>,
    /// A trusted root's `ADMIN_KEY` and `PING_KEY` stand in for the issued ones.
    pub(crate) access_is_chosen: bool,
    pub(crate) ping_is_chosen: bool,
    /// The issued ping key, whether or not it is in use.
    uuid_seed: Option<String>,
    is_trusted: bool,
}

/// The keys that open every tenant.
pub(crate) struct OperatorKeys {
    pub(crate) access: String,
    pub(crate) read: String,
}

impl Keys {
    /// Differs once the keys have changed.
    pub(crate) fn version(home: &Home, store: &dyn Store) -> impl std::hash::Hash + use<> {
        let stamp = |name| home.root.stamp(SecretName::known(name).file());
        let chosen = home.is_trusted().then(|| [ADMIN_KEY, PING_KEY].map(stamp));
        (chosen, ISSUED.map(|key| store.version_of(key)))
    }

    /// Issues those that there are none of yet.
    pub(crate) fn of(home: &Home, store: &dyn Store) -> Result<Self, InputError> {
        let is_trusted = home.is_trusted();
        let [access, ping] = ISSUED.map(|key| match issued(store, key) {
            Err(_) if is_trusted => Ok(None),
            issued => issued.map(Some),
        });
        let (access, ping, secrets) = (access?, ping?, home.secrets());
        let chosen = |name| match is_trusted {
            true => Ok(secrets.get(&SecretName::known(name))?.map(|key| key.expose().to_owned())),
            false => Ok::<_, InputError>(None),
        };
        let (own_access, own_ping) = (chosen(ADMIN_KEY)?, chosen(PING_KEY)?);
        Ok(Self {
            read: access.as_ref().map(|issued| read_key(issued, own_access.as_deref())),
            access_is_chosen: own_access.is_some(),
            ping_is_chosen: own_ping.is_some(),
            access: own_access.or(access),
            ping: own_ping.or(ping.clone()),
            uuid_seed: ping,
            is_trusted,
        })
    }

    /// Has those that were issued taken out of outside text, which a reader may see.
    pub(crate) fn hide_from_readers(store: &dyn Store, secrets: &Secrets) {
        for key in ISSUED.into_iter().filter_map(|key| store.text(key).ok()?) {
            secrets.adopt(key.text());
        }
    }

    /// Whether anyone on the machine may read, with no key.
    pub(crate) fn is_open(&self) -> bool {
        self.is_trusted && !self.access_is_chosen
    }

    /// Replaces the issued keys, and so all that is made from them.
    pub(crate) fn rotate(store: &dyn Store) -> io::Result<()> {
        ISSUED.into_iter().try_for_each(|key| store.write(key, &random_key()?))
    }

    /// A routine's ping UUID: a trusted root's `own`, or else one that only the host can make.
    pub(crate) fn uuid(&self, routine: &str, own: Option<&str>) -> Option<String> {
        match own.filter(|_| self.is_trusted) {
            Some(own) => Some(own.to_ascii_lowercase()),
            None => Some(names::uuid_of(format!("{}\n{routine}", self.uuid_seed.as_ref()?))),
        }
    }

    pub(crate) fn uuid_of_registered(&self, id: &str, definition: &Definition) -> Option<String> {
        self.uuid(&format!("{id}\n{}", definition.salt), None)
    }

    /// Tells whose a badge is, and opens nothing.
    pub(crate) fn badge_owner(&self) -> Option<String> {
        Some(format!("{:.12}", names::fingerprint(format!("badges\n{}", self.read.as_ref()?))))
    }

    /// Opens one badge.
    pub(crate) fn badge_signature(&self, badge: &str) -> Option<String> {
        Some(format!("{:.20}", names::fingerprint(format!("{}\n{badge}", self.read.as_ref()?))))
    }
}

impl OperatorKeys {
    /// `ADMIN_KEY` from the environment, or else an issued one.
    pub(crate) fn of(store: &dyn Store, environment: &Environment) -> Result<Self, InputError> {
        let issued = issued(store, Document::OperatorKey)?;
        let chosen = environment.get(ADMIN_KEY).map(str::trim);
        Ok(Self { read: read_key(&issued, chosen), access: chosen.map_or(issued, Into::into) })
    }
}

/// It changes with either. The issued one keeps a chosen one from being guessed from it.
fn read_key(issued: &str, chosen: Option<&str>) -> String {
    names::fingerprint(format!("read\n{issued}\n{}", chosen.unwrap_or_default()))
}

fn issued(store: &dyn Store, document: Document<'_>) -> Result<String, InputError> {
    let read = || {
        Ok(store
            .text(document)?
            .map(|key| key.text().trim().to_owned())
            .filter(|key| !key.is_empty()))
    };
    if let Some(key) = read()? {
        return Ok(key);
    }
    // If another process issues one first, that one stands.
    let error = |why: String| InputError::new(store.place_of(document), why);
    random_key()
        .and_then(|key| store.create(document, &key))
        .map_err(|why| error(format!("cannot be written: {why}")))?;
    read()?.ok_or_else(|| error("it is empty; delete it to have a new key issued".into()))
}

fn random_key() -> io::Result<String> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(names::fingerprint(seed))
}
