//! Compiled components, kept between runs in a folder that only this user can write.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use wasmtime::Engine;
use wasmtime::component::Component;

use crate::platform::files;
use crate::platform::files::Keep;

const CODE: &str = "cwasm";
const FAILURE: &str = "failed";

/// Older entries are removed whenever a new one is written. One still in use is compiled again.
const MAX_AGE: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CacheUse {
    ReadWrite,
    ReadOnly,
}

pub(super) struct Cache {
    folder: Option<PathBuf>,
    usage: CacheUse,
    engine_hash: u64,
}

impl Cache {
    /// A folder that cannot be used costs only time.
    pub(super) fn new(engine: &Engine, folder: Option<PathBuf>, usage: CacheUse) -> Self {
        let usable = |folder: &PathBuf| {
            let checked = match usage {
                CacheUse::ReadWrite => files::make_private_folder(folder),
                CacheUse::ReadOnly => files::check_private_folder(folder),
            };
            checked.inspect_err(|error| tracing::debug!("no cache of components: {error}")).is_ok()
        };
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self { folder: folder.filter(usable), usage, engine_hash: hasher.finish() }
    }

    pub(super) fn load(&self, engine: &Engine, fingerprint: &str) -> Option<Component> {
        let entry = self.entry(fingerprint, CODE)?;
        // SAFETY: the file is trusted to be wasmtime's own output. Its folder is writable by this
        // user alone, and entries are flushed, renamed into place and never changed afterwards.
        unsafe { Component::deserialize_file(engine, entry) }.ok()
    }

    /// Keeps what this binary's wasmtime has just compiled, and loads it.
    pub(super) fn adopt(
        &self,
        engine: &Engine,
        fingerprint: &str,
        code: &[u8],
    ) -> wasmtime::Result<Component> {
        self.write(fingerprint, CODE, code);
        match self.load(engine, fingerprint) {
            Some(mapped) => Ok(mapped),
            // SAFETY: the code is wasmtime's own output, and has been nowhere but in memory.
            None => unsafe { Component::deserialize(engine, code) },
        }
    }

    /// Why compiling ran into a limit, if it did so within the hour.
    pub(super) fn recent_failure(&self, fingerprint: &str) -> Option<String> {
        let entry = self
            .entry(fingerprint, FAILURE)
            .filter(|entry| age(entry) < Some(Duration::from_hours(1)))?;
        fs::read_to_string(entry).ok()
    }

    pub(super) fn store_failure(&self, fingerprint: &str, why: &str) {
        self.write(fingerprint, FAILURE, why.as_bytes());
    }

    fn entry(&self, fingerprint: &str, extension: &str) -> Option<PathBuf> {
        let name = format!("{fingerprint}-{:016x}.{extension}", self.engine_hash);
        Some(self.folder.as_ref()?.join(name))
    }

    fn write(&self, fingerprint: &str, extension: &str, content: &[u8]) {
        if self.usage == CacheUse::ReadOnly {
            return;
        }
        let Some(entry) = self.entry(fingerprint, extension) else { return };
        if let Err(error) = files::replace(&entry, Keep::Private, |file| file.write_all(content))
            .and_then(|()| self.prune())
        {
            tracing::debug!("{} was not cached: {error}", entry.display());
        }
    }

    fn prune(&self) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|end| end == CODE || end == FAILURE)
                && age(&path) > Some(MAX_AGE)
            {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

fn age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}
