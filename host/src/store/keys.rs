//! The keys that open `host serve`. A trusted root chooses its own; a tenant's are issued.

use std::io;

use probehost_core::names;

use super::{Document, Store};
use crate::platform::input::InputError;
use crate::platform::secrets::SecretName;
use crate::platform::{Environment, Home};

const ADMIN_KEY: &str = "ADMIN_KEY";
const PING_KEY: &str = "PING_KEY";
const ISSUED: [Document<'_>; 2] = [Document::AccessKey, Document::PingKey];

#[derive(Clone, Default)]
pub(crate) struct Keys {
    /// Opens the status page and the API.
    pub(crate) access: Option<String>,
    pub(crate) ping: Option<String>,
    issued: bool,
}

impl Keys {
    /// Differs once the keys have changed.
    pub(crate) fn version(home: &Home, store: &dyn Store) -> impl std::hash::Hash + use<> {
        let chosen = [ADMIN_KEY, PING_KEY].map(|name| SecretName::known(name).file());
        match home.is_trusted() {
            true => (chosen.map(|file| home.root.stamp(file)), [None; 2]),
            false => ([None; 2], ISSUED.map(|key| store.version_of(key))),
        }
    }

    /// Issues an untrusted tenant's keys if it has none yet.
    pub(crate) fn of(home: &Home, store: &dyn Store) -> Result<Self, InputError> {
        if !home.is_trusted() {
            let [access, ping] = ISSUED.map(|key| issued(store, key));
            return Ok(Self { access: Some(access?), ping: Some(ping?), issued: true });
        }
        let secrets = home.secrets();
        let chosen =
            |name| Ok(secrets.get(&SecretName::known(name))?.map(|key| key.expose().to_owned()));
        Ok(Self { access: chosen(ADMIN_KEY)?, ping: chosen(PING_KEY)?, issued: false })
    }

    /// Replaces an untrusted tenant's keys.
    pub(crate) fn rotate(store: &dyn Store) -> io::Result<()> {
        ISSUED.into_iter().try_for_each(|key| store.write(key, &random_key()?))
    }

    /// A routine's ping UUID: the one in its entry or, for a tenant, one that only the host can make.
    pub(crate) fn uuid(&self, routine: &str, own: Option<&str>) -> Option<String> {
        let Some(ping) = self.ping.as_ref().filter(|_| self.issued) else {
            return own.map(str::to_ascii_lowercase);
        };
        let hex = names::fingerprint(format!("{ping}\n{routine}"));
        Some(format!(
            "{}-{}-4{}-a{}-{}",
            &hex[..8],
            &hex[8..12],
            &hex[13..16],
            &hex[17..20],
            &hex[20..]
        ))
    }
}

/// The key that opens every tenant: `ADMIN_KEY` from the environment, or else an issued one.
pub(crate) fn operator_key(
    store: &dyn Store,
    environment: &Environment,
) -> Result<String, InputError> {
    match environment.get(ADMIN_KEY) {
        Some(key) => Ok(key.trim().into()),
        None => issued(store, Document::OperatorKey),
    }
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
