//! Getting a component's machine code: from the cache, or else from the compiler.

use std::path::PathBuf;
use std::sync::Arc;

use probehost_core::names;
use rayon::ThreadPoolBuilder;
use tokio::sync::Mutex;
use wasmtime::component::Component;

use super::cache::{Cache, CacheUse};
use super::compiler;
use super::compiler::Failure;
use super::engine::{Engine, Guests};
use super::limits::Fault;

pub(super) struct Loader {
    pub(super) engine: Arc<Engine>,
    cache: Cache,
    /// Held during a compilation. Each uses every core, so more at once would only take more memory.
    compiling: Mutex<()>,
}

impl Loader {
    pub(super) fn new(
        guests: Guests,
        cache: Option<PathBuf>,
        usage: CacheUse,
    ) -> Result<Self, Fault> {
        let engine = Arc::new(Engine::new(guests).map_err(Fault::unloadable)?);
        let cache = Cache::new(&engine.inner, cache, usage);
        Ok(Self { engine, cache, compiling: Default::default() })
    }

    /// Compiles in this process, so that it never waits for a stranger's component.
    pub(super) async fn built_in(&self, wasm: &'static [u8]) -> Result<Component, Fault> {
        let (fingerprint, engine) = (names::fingerprint(wasm), self.engine.inner.clone());
        if let Some(cached) = self.cache.load(&engine, &fingerprint) {
            return Ok(cached);
        }
        let _turn = self.compiling.lock().await;
        // Threads that lasted would keep the compiler's memory, which is more than all else needs.
        let compile =
            move || ThreadPoolBuilder::new().build()?.install(|| engine.precompile_component(wasm));
        let compiled = tokio::task::spawn_blocking(compile).await;
        self.adopt(&fingerprint, &compiled.map_err(Fault::unloadable)?.map_err(Fault::unloadable)?)
    }

    /// Waits for the compilations that have been asked for so far.
    pub(super) async fn catch_up(&self) {
        drop(self.compiling.lock().await);
    }

    /// Compiles in a child process, one at a time.
    pub(super) async fn dropped_in(
        &self,
        wasm: &[u8],
        fingerprint: &str,
    ) -> Result<Component, Fault> {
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
        self.cache.adopt(&self.engine.inner, fingerprint, code).map_err(Fault::unloadable)
    }
}
