//! The sandbox: runs components with limits, and is the only module that knows wasmtime.

mod bindings;
mod builtin;
mod cache;

mod catalog;
mod compiler;
mod component;
mod credential;
mod engine;
mod gateway;
mod guest;

mod imports;
mod limits;
mod lister;
mod listing;
mod loader;
mod memo;
mod probe;
mod routine_check;
pub(crate) mod scaffold;

use std::path::PathBuf;
use std::sync::Arc;

use probehost_core::names;
use tokio::sync::OnceCell;

pub(crate) use self::builtin::DOUBTFUL_KEYS;
pub(crate) use self::cache::CacheUse;
pub(crate) use self::catalog::{Catalog, DroppedIn, MAX_FILES, Unusable, read_component};
pub(crate) use self::compiler::{COMPILE_COMMAND, compile_as_child};
pub(crate) use self::component::{Component, Description, Loaded, is_valid_id};
pub(crate) use self::credential::Credential;
use self::engine::{Engine, Guests};
pub(crate) use self::gateway::{Gateway, Origin, Trace};
pub(crate) use self::limits::{Fault, Limits};
pub(crate) use self::lister::Lister;
use self::loader::Loader;
pub(crate) use self::memo::Memo;
pub(crate) use self::probe::{Instance, Probe};
pub(crate) use self::routine_check::RoutineCheck;
use crate::platform::secrets::SecretName;

/// Shared by all tenants. A component is compiled when it is first needed, and cached.
pub(crate) struct Sandbox {
    built_in: OnceCell<Loader>,
    dropped_in: OnceCell<Loader>,
    pool: Option<u32>,
    cache: Option<PathBuf>,
    cache_use: CacheUse,
    probes: [OnceCell<Result<Arc<Probe>, Fault>>; builtin::PROBES.len()],
    listers: [OnceCell<Result<Arc<Lister>, Fault>>; builtin::SOURCES.len()],
    standard_check: OnceCell<Result<Arc<RoutineCheck>, Fault>>,
}

impl Sandbox {
    /// The id of the built-in routine check.
    pub(crate) const STANDARD_CHECK: &str = builtin::ROUTINES.id;

    pub(crate) fn new(cache: Option<PathBuf>, cache_use: CacheUse) -> Self {
        Self {
            built_in: OnceCell::new(),
            dropped_in: OnceCell::new(),
            pool: None,
            cache,
            cache_use,
            probes: Default::default(),
            listers: Default::default(),
            standard_check: OnceCell::new(),
        }
    }

    /// For a fleet, which admits so many checks at once.
    pub(crate) fn pooled(self, checks_at_once: usize) -> Self {
        // Describing a component takes an instance too, and is not admitted.
        let described = builtin::PROBES.len() + builtin::SOURCES.len() + 2;
        Self { pool: u32::try_from(checks_at_once + described).ok(), ..self }
    }

    pub(crate) fn builtin_name(kind: &str) -> &'static str {
        builtin::PROBES.iter().find(|probe| probe.id == kind).map_or("", |probe| probe.name)
    }

    /// The key that a built-in probe uses unless an entry names another.
    pub(crate) fn default_secret(kind: &str) -> Option<SecretName> {
        builtin::PROBES.iter().find(|probe| probe.id == kind)?.default_secret.map(SecretName::known)
    }

    /// That key, if finding it is reason enough to check it.
    pub(crate) fn sure_secret(kind: &str) -> Option<SecretName> {
        let is_sure = |name: &SecretName| {
            DOUBTFUL_KEYS.iter().all(|key| SecretName::known(key.secret) != *name)
        };
        Self::default_secret(kind).filter(is_sure)
    }

    /// The types that have a built-in probe.
    pub(crate) fn builtin_types() -> impl Iterator<Item = &'static str> {
        builtin::PROBES.iter().map(|probe| probe.id)
    }

    /// The types that have a built-in routine source.
    pub(crate) fn source_types() -> impl Iterator<Item = &'static str> {
        builtin::SOURCES.iter().map(|source| source.id)
    }

    /// Of a probe or a routine check. Sources have types of their own.
    pub(crate) fn is_builtin(id: &str) -> bool {
        id == Self::STANDARD_CHECK || Self::builtin_types().any(|kind| kind == id)
    }

    /// The routine check that holds the standard rules.
    pub(crate) async fn standard_check(&self) -> Result<Arc<RoutineCheck>, Fault> {
        let load = async || {
            let (engine, component) = self.compile_built_in(builtin::ROUTINES.wasm).await?;
            RoutineCheck::new(engine, &component, Limits::default()).await.map(Arc::new)
        };
        self.standard_check.get_or_init(load).await.clone()
    }

    /// The built-in probe for a type, if there is one.
    pub(crate) async fn probe(&self, kind: &str) -> Option<Result<Arc<Probe>, Fault>> {
        let index = Self::builtin_types().position(|builtin| builtin == kind)?;
        let load = async || {
            let (engine, component) = self.compile_built_in(builtin::PROBES[index].wasm).await?;
            Probe::new(engine, &component, Limits::default()).await.map(Arc::new)
        };
        Some(self.probes[index].get_or_init(load).await.clone())
    }

    /// The built-in routine source of a type, if there is one.
    pub(crate) async fn lister(&self, kind: &str) -> Option<Result<Arc<Lister>, Fault>> {
        let index = Self::source_types().position(|builtin| builtin == kind)?;
        let load = async || {
            let (engine, component) = self.compile_built_in(builtin::SOURCES[index].wasm).await?;
            Lister::new(engine, &component, Limits::default()).await.map(Arc::new)
        };
        Some(self.listers[index].get_or_init(load).await.clone())
    }

    /// Waits for the built-in components that are being compiled.
    pub(crate) async fn catch_up(&self) {
        if let Some(loader) = self.built_in.get() {
            loader.catch_up().await;
        }
    }

    /// Loads a stranger's component, of any world.
    pub(crate) async fn load(&self, wasm: Vec<u8>, limits: Limits) -> Result<Loaded, Fault> {
        compiler::check_shape(&wasm)?;
        let fingerprint = names::fingerprint(&wasm);
        let loader = self.loader(Guests::DroppedIn).await?;
        let compiled = loader.dropped_in(&wasm, &fingerprint).await?;
        drop(wasm);
        let component = Component::new(&loader.engine, &compiled, limits).await?;
        Ok(Loaded { fingerprint, component })
    }

    async fn compile_built_in(
        &self,
        wasm: &'static [u8],
    ) -> Result<(&Arc<Engine>, wasmtime::component::Component), Fault> {
        let loader = self.loader(Guests::BuiltIn { pool: self.pool }).await?;
        let component = loader.built_in(wasm).await?;
        Ok((&loader.engine, component))
    }

    async fn loader(&self, guests: Guests) -> Result<&Loader, Fault> {
        let cell = if guests == Guests::DroppedIn { &self.dropped_in } else { &self.built_in };
        cell.get_or_try_init(async || Loader::new(guests, self.cache.clone(), self.cache_use)).await
    }
}
