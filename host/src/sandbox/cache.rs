//! Compiled components, kept between runs in a folder that only this user can write.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wasmtime::Engine;
use wasmtime::component::Component;

use crate::files::{self, Keep};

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

    pub(super) fn entry(&self, wasm: &[u8]) -> Option<PathBuf> {
        let name = format!("{}-{:016x}.cwasm", files::fingerprint(wasm), self.engine_hash);
        Some(self.folder.as_ref()?.join(name))
    }

    pub(super) fn load(&self, engine: &Engine, entry: &Path) -> Option<Component> {
        // SAFETY: the file is trusted to be wasmtime's own output. Its folder is writable by this
        // user alone, and entries are flushed, renamed into place and never changed afterwards.
        unsafe { Component::deserialize_file(engine, entry) }.ok()
    }

    pub(super) fn store(&self, entry: &Path, component: &Component) {
        if self.usage == CacheUse::ReadOnly {
            return;
        }
        let write = |file: &mut dyn io::Write| {
            file.write_all(&component.serialize().map_err(io::Error::other)?)
        };
        if let Err(error) = files::replace(entry, Keep::Private, write).and_then(|()| self.prune())
        {
            tracing::debug!("{} was not cached: {error}", entry.display());
        }
    }

    fn prune(&self) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let old = || path.metadata().ok()?.modified().ok()?.elapsed().ok();
            if path.extension().is_some_and(|end| end == "cwasm") && old() > Some(MAX_AGE) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}
