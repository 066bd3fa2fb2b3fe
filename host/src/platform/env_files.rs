//! The `.env` files that jobs take their keys from.

use std::path::{Path, PathBuf};

use probehost_core::size::MIB;

use super::environment::Environment;
use super::home::Home;
use super::input::InputError;
use super::root;

#[derive(Default)]
pub(crate) struct EnvFiles {
    /// Where two files set one, the later has it.
    pub(crate) variables: Environment,
    pub(crate) unread: Vec<InputError>,
}

impl EnvFiles {
    pub(crate) fn read(home: &Home, files: &[PathBuf]) -> Self {
        let mut all = Self::default();
        for file in files.iter().map(|file| locate(home, file)) {
            let missing = || InputError::new(home.root.shown(&file), "there is no such file");
            match home.root.read(&file, MIB).and_then(|source| source.ok_or_else(missing)) {
                Ok(source) => {
                    all.variables =
                        all.variables.with(Environment::from_dotenv(source.text()).all());
                }
                Err(error) => all.unread.push(error),
            }
        }
        all
    }
}

/// Where one that the settings name is: under the root, unless the result is absolute.
pub(crate) fn locate(home: &Home, written: &Path) -> PathBuf {
    match written.strip_prefix("~").ok().zip(home.environment.path("HOME")) {
        Some((rest, own)) => own.join(rest),
        None => root::resolve(written).into(),
    }
}
