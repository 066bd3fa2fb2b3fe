//! Taking in a stranger's component: from the cache, or else through the compiler.

use std::path::PathBuf;
use std::sync::Arc;

use wasmtime::component::Component;

use super::cache::{Cache, CacheUse};
use super::compiler::{self, Failure};
use super::engine::{Author, Engine};
use super::limits::Fault;

pub(super) struct Intake {
    pub(super) engine: Arc<Engine>,
    cache: Cache,
    /// Held while a child process compiles.
    compiling: tokio::sync::Mutex<()>,
}

impl Intake {
    pub(super) fn new(cache: Option<PathBuf>, usage: CacheUse) -> anyhow::Result<Self> {
        let engine = Arc::new(Engine::new(Author::Stranger)?);
        let cache = Cache::new(&engine.inner, cache, usage);
        Ok(Self { engine, cache, compiling: Default::default() })
    }

    /// Compiles in a child process, one at a time.
    pub(super) async fn compile(&self, wasm: &[u8], fingerprint: &str) -> Result<Component, Fault> {
        if let Some(known) = self.known(fingerprint) {
            return known;
        }
        let _turn = self.compiling.lock().await;
        if let Some(known) = self.known(fingerprint) {
            return known;
        }
        match compiler::compile(wasm).await {
            Ok(code) => self.adopt(fingerprint, &code),
            Err(Failure::Refused(fault)) => Err(fault),
            Err(Failure::Exhausted(why)) => {
                self.cache.store_failure(fingerprint, &why);
                Err(Fault::Unloadable(why))
            }
        }
    }

    fn known(&self, fingerprint: &str) -> Option<Result<Component, Fault>> {
        let failure = || self.cache.recent_failure(fingerprint).map(Fault::Unloadable).map(Err);
        self.cache.load(&self.engine.inner, fingerprint).map(Ok).or_else(failure)
    }

    fn adopt(&self, fingerprint: &str, code: &[u8]) -> Result<Component, Fault> {
        self.cache.store(fingerprint, code);
        let engine = &self.engine.inner;
        // SAFETY: the code is what this binary's wasmtime has just made, in a child.
        let in_memory =
            || unsafe { Component::deserialize(engine, code) }.map_err(Fault::unloadable);
        self.cache.load(engine, fingerprint).map_or_else(in_memory, Ok)
    }
}
