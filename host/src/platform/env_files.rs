//! The `.env` files that jobs take their keys from.

use std::path::{Path, PathBuf};

use probehost_core::pattern;
use probehost_core::size::MIB;
use regex::Captures;

use super::environment::Environment;
use super::home::Home;
use super::input::InputError;
use super::root;

/// Where two set a variable, the earlier has it.
#[derive(Clone, Default)]
pub(crate) struct EnvFiles {
    pub(super) files: Vec<Environment>,
    pub(crate) unread: Vec<InputError>,
}

impl EnvFiles {
    pub(crate) fn read(home: &Home, files: &[PathBuf]) -> Self {
        let mut all = Self::default();
        for file in files.iter().map(|file| locate(home, file)) {
            let missing = || InputError::new(home.root.shown(&file), "there is no such file");
            match home.root.read(&file, MIB).and_then(|source| source.ok_or_else(missing)) {
                Ok(source) => all
                    .files
                    .push(expanded(&Environment::from_dotenv(source.text()), &home.environment)),
                Err(error) => all.unread.push(error),
            }
        }
        all
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.files.iter().find_map(|file| file.get(name))
    }

    /// A variable that goes with a key, such as its server's address. One beside another value of
    /// that key is for the other.
    pub(super) fn beside(&self, key: &str, name: &str) -> Option<&str> {
        let value = self.get(key);
        let mut kin =
            self.files.iter().filter(|file| file.get(key).is_none_or(|own| Some(own) == value));
        let own = self.files.iter().find(|file| file.get(key).is_some());
        own.and_then(|file| file.get(name)).or_else(|| kin.find_map(|file| file.get(name)))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().flat_map(Environment::all).filter_map(|(name, _)| name.to_str())
    }
}

/// Fills in each `${NAME}`, and a `$NAME` that starts a value. What only a shell could work out is left out.
fn expanded(file: &Environment, outer: &Environment) -> Environment {
    let reference = pattern!(r"\$\{(\w+)\}|^\$(\w+)");
    let value_of = |found: &Captures<'_>| {
        let (whole, [name]) = found.extract();
        let known = file.get(name).or(outer.get(name)).filter(|value| value.len() <= 1000);
        known.unwrap_or(whole).to_owned()
    };
    Environment::default().with(file.all().filter_map(|(name, value)| {
        let value = reference.replacen(value.to_str()?, 4, value_of);
        let needs_a_shell =
            value.starts_with(['$', '`']) || value.contains("${") || value.contains("$(");
        (!needs_a_shell).then(|| (name, value.into_owned()))
    }))
}

/// Where one that the settings name is: under the root, unless the result is absolute.
pub(crate) fn locate(home: &Home, written: &Path) -> PathBuf {
    match written.strip_prefix("~").ok().zip(home.environment.path("HOME")) {
        Some((rest, own)) => own.join(rest),
        None => root::resolve(written).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_file_gives_no_value_that_only_a_shell_could_work_out() {
        let samples = [
            "export A=one # why\nB=\"${A}/two\"\nC='it''s'\r\nD=$A",
            "KEY=\"line\nbreak\"\nE = $(cat key)\nF=`date`\nG=${MISSING:-x}",
        ];
        crate::testing::fuzz(&samples, |text| {
            let file = expanded(&Environment::from_dotenv(text), &Environment::default());
            let values = Vec::from_iter(file.all().map(|(_, value)| value.to_string_lossy()));
            assert!(values.iter().all(|value| !value.contains("${") && !value.contains("$(")));
            !values.is_empty()
        });
    }
}
