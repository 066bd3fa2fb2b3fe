//! A tenant's secrets: where they come from, and keeping them out of everything else.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex, Once, PoisonError, RwLock, RwLockReadGuard};

use hmac::{Hmac, Mac};
use probehost_core::names;
use probehost_core::scrub::{Redactor, Unscrubbed, holds_a_secret, looks_like_a_key};
use probehost_core::size::{KIB, MIB};
use secrecy::{ExposeSecret, SecretString};

use crate::platform::env_files::EnvFiles;
use crate::platform::environment::Environment;
use crate::platform::input::{FromNode, InputError, Node};
use crate::platform::root::Root;
use crate::platform::{locked, root};

const MAX_SIZE: usize = 64 * KIB;
/// How much of `secrets/` is read only so that it can be masked.
const MOST_MASKED_FILES: usize = 1000;
const MOST_MASKED_BYTES: usize = MIB;

/// The name of an environment variable, and of a file in `secrets/`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SecretName(String);

impl SecretName {
    pub(crate) fn new(name: &str) -> Option<Self> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        let valid = (1..=128).contains(&name.len()) && !name.starts_with('.');
        (valid && name.bytes().all(allowed)).then(|| Self(name.into()))
    }

    pub(crate) fn known(name: &'static str) -> Self {
        Self(name.into())
    }

    /// A companion of this secret: `DROPBOX_TOKEN` and `CLIENT_ID` give `DROPBOX_CLIENT_ID`.
    pub(crate) fn sibling(&self, suffix: &str) -> Self {
        Self(format!("{}_{suffix}", self.0.strip_suffix("_TOKEN").unwrap_or(&self.0)))
    }

    /// Its file, under the root.
    pub(crate) fn file(&self) -> String {
        format!("{}/{}", root::SECRETS, self.0)
    }
}

impl fmt::Display for SecretName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromNode for SecretName {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        Self::new(node.text()?).filter(|name| !looks_like_a_key(&name.0)).ok_or_else(|| {
            let key = node.key();
            node.error(format!(
                "{key} must be the name of a secret, not its value or a path. \
                 Example: \"{key}\": \"ACME_API_KEY\""
            ))
        })
    }
}

/// A key. It does not print, and is wiped when dropped.
#[derive(Clone, Debug)]
pub(crate) struct Secret(SecretString);

impl Secret {
    pub(crate) fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    pub(crate) fn fingerprint(&self) -> String {
        names::fingerprint(self.expose())
    }

    /// The HMAC-SHA256 of the pieces together, in hexadecimal.
    pub(crate) fn sign(&self, pieces: &[&[u8]]) -> String {
        let mut mac = Hmac::<sha2::Sha256>::new_from_slice(self.expose().as_bytes())
            .expect("a key may have any length");
        pieces.iter().for_each(|piece| mac.update(piece));
        format!("{:x}", mac.finalize().into_bytes())
    }
}

pub(crate) struct Secrets {
    root: Option<Root>,
    /// These come before the environment.
    pub(crate) env_files: EnvFiles,
    environment: Environment,
    /// Every secret that has been handed out.
    seen: RwLock<Redactor>,
    all_read: Once,
    /// The files that those came from.
    files_read: Mutex<HashSet<String>>,
    /// By each refresh token's fingerprint.
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

impl Secrets {
    pub(crate) fn new(root: Root, environment: Environment) -> Self {
        Self::in_places(Some(root), environment)
    }

    fn in_places(root: Option<Root>, environment: Environment) -> Self {
        let (seen, files_read, turns) = Default::default();
        Self {
            root,
            env_files: EnvFiles::default(),
            environment,
            seen,
            files_read,
            all_read: Once::new(),
            turns,
        }
    }

    pub(crate) fn none() -> Self {
        Self::in_places(None, Environment::default())
    }

    /// From the same places, with none read yet.
    pub(crate) fn afresh(&self) -> Self {
        Self::in_places(self.root.clone(), self.environment.clone())
            .with_env_files(self.env_files.clone())
    }

    pub(crate) fn with_env_files(self, env_files: EnvFiles) -> Self {
        Self { env_files, ..self }
    }

    /// One secret, and no way to any other.
    pub(crate) fn only(name: &str, secret: &Secret) -> Self {
        Self::in_places(None, Environment::of(name, secret.expose()))
    }

    /// These secrets as they are now, in a form that needs no files.
    pub(crate) fn copy_of<'a>(&self, names: impl Iterator<Item = &'a SecretName>) -> Self {
        let values = names
            .filter_map(|name| Some((name.to_string(), self.get(name).ok()??.expose().to_owned())));
        Self::in_places(None, self.environment.with(values)).with_env_files(self.env_files.clone())
    }

    /// The environment's value, else the file's. A blank one counts as absent.
    pub(crate) fn get(&self, name: &SecretName) -> Result<Option<Secret>, InputError> {
        match self.in_environment(name) {
            Some(secret) => Ok(Some(secret)),
            None => self.read(&name.file()),
        }
    }

    /// The same, for one that is needed. The error says why there is none.
    pub(crate) fn require(&self, name: &SecretName) -> Result<Secret, String> {
        self.get(name)
            .map_err(|error| error.to_string())?
            .ok_or_else(|| format!("{name} is not set"))
    }

    /// Text with each `${NAME}` replaced by that secret, or `${NAME:-default}` by its default.
    pub(crate) fn expand(&self, text: &str) -> Result<String, String> {
        self.expand_with(text, |_| None)
    }

    /// The same, where `own` is asked first about what is between the braces.
    pub(crate) fn expand_with(
        &self,
        text: &str,
        own: impl Fn(&str) -> Option<Result<String, String>>,
    ) -> Result<String, String> {
        let mut pieces = text.split("${");
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.try_fold(start, |done, piece| {
            let Some((inside, rest)) = piece.split_once('}') else {
                return Ok(done + "${" + piece);
            };
            if let Some(value) = own(inside) {
                return Ok(done + &value? + rest);
            }
            let (name, default) = match inside.split_once(":-") {
                Some((name, default)) => (name, Some(default)),
                None => (inside, None),
            };
            let Some(name) = SecretName::new(name.trim_start_matches("env:")) else {
                return Ok(done + "${" + piece);
            };
            match (self.require(&name), default) {
                (Ok(secret), _) => Ok(done + secret.expose() + rest),
                (Err(_), Some(default)) => Ok(done + default + rest),
                (Err(why), None) => Err(why),
            }
        })
    }

    /// A variable that the tools which use a key would see with it.
    pub(crate) fn variable_beside(&self, key: &SecretName, name: &str) -> Option<&str> {
        self.env_files.beside(&key.0, name).or(self.environment.get(name))
    }

    pub(crate) fn in_environment(&self, name: &SecretName) -> Option<Secret> {
        self.env_files.get(&name.0).or(self.environment.get(&name.0)).map(|value| self.adopt(value))
    }

    /// Takes in a secret that came from elsewhere, such as a renewed access token.
    pub(crate) fn adopt(&self, value: &str) -> Secret {
        self.seen.write().unwrap_or_else(PoisonError::into_inner).add(value.trim());
        Secret(value.trim().into())
    }

    /// Waits until nothing else is using this refresh token, since some work only once.
    pub(crate) async fn take_turn(&self, original: &Secret) -> tokio::sync::OwnedMutexGuard<()> {
        let fingerprint = original.fingerprint();
        let turn = locked(&self.turns).entry(fingerprint).or_default().clone();
        turn.lock_owned().await
    }

    /// Takes in the variables whose names say that they are secret.
    pub(crate) fn adopt_from(&self, environment: &Environment) {
        for (name, value) in environment.all() {
            if let Some(value) = value.to_str()
                && holds_a_secret(&name.to_string_lossy(), value)
            {
                self.adopt(value);
            }
        }
    }

    /// Outside text without terminal codes, the root's secrets, or anything shaped like one.
    pub(crate) fn scrub(&self, text: impl Into<Unscrubbed>) -> String {
        self.redactor().scrub(text)
    }

    pub(crate) fn redactor(&self) -> RwLockReadGuard<'_, Redactor> {
        self.read_all();
        self.seen.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes in the secrets that the monitor has no use for, since a job may print those too.
    pub(crate) fn read_all(&self) {
        self.all_read.call_once(|| {
            self.adopt_from(&self.environment);
            self.env_files.files.iter().for_each(|file| self.adopt_from(file));
            let Some(root) = &self.root else { return };
            let names = root.names_in(root::SECRETS).unwrap_or_default();
            let mut bytes_left = MOST_MASKED_BYTES;
            let read = std::mem::take(&mut *locked(&self.files_read));
            let names =
                names.iter().filter_map(|name| SecretName::new(name)).take(MOST_MASKED_FILES);
            for name in names.filter(|name| !read.contains(&name.file())) {
                let Ok(Some(secret)) = self.read(&name.file()) else { continue };
                match bytes_left.checked_sub(secret.expose().len()) {
                    Some(left) => bytes_left = left,
                    None => break,
                }
            }
        });
    }

    fn read(&self, file: &str) -> Result<Option<Secret>, InputError> {
        let Some(root) = &self.root else { return Ok(None) };
        let source = root.read(file, MAX_SIZE)?.filter(|source| !source.is_blank());
        if source.is_some() && !self.all_read.is_completed() {
            locked(&self.files_read).insert(file.into());
        }
        Ok(source.map(|source| self.adopt(source.text())))
    }
}
