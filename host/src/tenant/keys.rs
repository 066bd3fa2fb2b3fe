//! The keys that open `host serve`. A trusted root chooses its own; a tenant's are issued.

use std::io;
use std::path::Path;

use super::Home;
use crate::environment::Environment;
use crate::files::{self, KIB, Keep};
use crate::input::InputError;
use crate::names;
use crate::root::Root;
use crate::secrets::SecretName;

const ADMIN_KEY: &str = "ADMIN_KEY";
const PING_KEY: &str = "PING_KEY";
const ACCESS_FILE: &str = "access-key";
const PING_FILE: &str = "ping-key";

#[derive(Clone, Default)]
pub(crate) struct Keys {
    /// Opens the status page and the API.
    pub(crate) access: Option<String>,
    pub(crate) ping: Option<String>,
    issued: bool,
}

impl Keys {
    /// Where a change of keys shows, under the root and under the state folder.
    pub(crate) const CHOSEN_FILES: [&str; 2] = ["secrets/ADMIN_KEY", "secrets/PING_KEY"];
    pub(crate) const ISSUED_FILES: [&str; 2] = [ACCESS_FILE, PING_FILE];

    /// Issues an untrusted tenant's keys if it has none yet.
    pub(crate) fn of(home: &Home) -> Result<Self, InputError> {
        if !home.is_trusted() {
            let [access, ping] = Self::ISSUED_FILES.map(|file| issued(&home.state, file));
            return Ok(Self { access: Some(access?), ping: Some(ping?), issued: true });
        }
        let secrets = home.secrets();
        let chosen =
            |name| Ok(secrets.get(&SecretName::known(name))?.map(|key| key.expose().to_owned()));
        Ok(Self { access: chosen(ADMIN_KEY)?, ping: chosen(PING_KEY)?, issued: false })
    }

    /// Replaces an untrusted tenant's keys.
    pub(crate) fn rotate(home: &Home) -> io::Result<()> {
        Self::ISSUED_FILES.into_iter().try_for_each(|file| {
            let key = random_key()?;
            home.state.replace(file, Keep::Private, |out| out.write_all(key.as_bytes()))
        })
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
pub(crate) fn operator_key(state: &Path, environment: &Environment) -> Result<String, InputError> {
    match environment.get(ADMIN_KEY) {
        Some(key) => Ok(key.trim().into()),
        None => issued(&Root::new(state.into()), ".admin-key"),
    }
}

fn issued(state: &Root, file: &str) -> Result<String, InputError> {
    let read = || {
        Ok(state
            .read(file, KIB)?
            .map(|key| key.text().trim().to_owned())
            .filter(|key| !key.is_empty()))
    };
    if let Some(key) = read()? {
        return Ok(key);
    }
    // If another process issues one first, that one stands.
    let error = |why: String| InputError::new(state.path(file).display(), why);
    let issue = || {
        files::make_private_folder(state.folder())
            .and_then(|()| state.create(file, Keep::Private, &random_key()?))
    };
    issue().map_err(|why| error(format!("cannot be written: {why}")))?;
    read()?.ok_or_else(|| error("it is empty; delete it to have a new key issued".into()))
}

fn random_key() -> io::Result<String> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(names::fingerprint(seed))
}
