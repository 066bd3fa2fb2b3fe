//! The sandbox: runs components with limits, and is the only module that knows wasmtime.

mod bindings;
mod builtin;
mod cache;
mod compiler;
mod component;
mod engine;
mod gateway;
mod guest;
mod heap;
mod imports;
mod limits;
mod probe;
mod routine_check;
mod stacks;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::OnceCell;

pub(crate) use self::cache::CacheUse;
pub(crate) use self::compiler::{COMPILE_COMMAND, compile_as_child};
pub(crate) use self::component::{Component, Description, Loaded, is_valid_id};
use self::engine::{Author, Engine};
pub(crate) use self::gateway::{Credential, Gateway, Origin, Trace};
pub(crate) use self::limits::{Fault, Limits};
pub(crate) use self::probe::{Instance, Probe};
pub(crate) use self::routine_check::RoutineCheck;
use crate::names;

/// Shared by all tenants. A built-in component is compiled when it is first needed.
pub(crate) struct Sandbox {
    engine: Arc<Engine>,
    /// Made when the first dropped-in component is met.
    for_strangers: OnceCell<Arc<Engine>>,
    cache: (Option<PathBuf>, CacheUse),
    compiles_apart: bool,
    probes: [OnceCell<Result<Arc<Probe>, Fault>>; builtin::PROBES.len()],
    standard_check: OnceCell<Result<Arc<RoutineCheck>, Fault>>,
}

impl Sandbox {
    /// The id of the built-in routine check.
    pub(crate) const STANDARD_CHECK: &str = builtin::ROUTINES.id;

    pub(crate) fn new(cache: Option<PathBuf>, cache_use: CacheUse) -> anyhow::Result<Self> {
        let engine = Arc::new(Engine::new(Author::Us, cache.clone(), cache_use)?);
        Ok(Self {
            engine,
            for_strangers: OnceCell::new(),
            cache: (cache, cache_use),
            compiles_apart: false,
            probes: Default::default(),
            standard_check: OnceCell::new(),
        })
    }

    /// For a process that runs long. Compiling in a child is slower, but gives the memory back.
    pub(crate) fn compiling_apart(self) -> Self {
        Self { compiles_apart: true, ..self }
    }

    /// The types that have a built-in probe.
    pub(crate) fn builtin_types() -> impl Iterator<Item = &'static str> {
        builtin::PROBES.iter().map(|probe| probe.id)
    }

    pub(crate) fn is_builtin(id: &str) -> bool {
        id == Self::STANDARD_CHECK || Self::builtin_types().any(|kind| kind == id)
    }

    /// The routine check that holds the standard rules.
    pub(crate) async fn standard_check(&self) -> Result<Arc<RoutineCheck>, Fault> {
        let load = async || {
            let component = self.engine.compile(&builtin::ROUTINES, self.compiles_apart).await?;
            RoutineCheck::new(&self.engine, &component, Limits::default()).await.map(Arc::new)
        };
        self.standard_check.get_or_init(load).await.clone()
    }

    /// The built-in probe for a type, if there is one.
    pub(crate) async fn probe(&self, kind: &str) -> Option<Result<Arc<Probe>, Fault>> {
        let index = Self::builtin_types().position(|builtin| builtin == kind)?;
        let load = async || {
            let component =
                self.engine.compile(&builtin::PROBES[index], self.compiles_apart).await?;
            Probe::new(&self.engine, &component, Limits::default()).await.map(Arc::new)
        };
        Some(self.probes[index].get_or_init(load).await.clone())
    }

    /// Loads a stranger's component, of either world.
    pub(crate) async fn load(&self, wasm: Vec<u8>, limits: Limits) -> Result<Loaded, Fault> {
        compiler::check_shape(&wasm)?;
        let fingerprint = names::fingerprint(&wasm);
        let (cache, cache_use) = self.cache.clone();
        let make = async || Engine::new(Author::Stranger, cache, cache_use).map(Arc::new);
        let engine = self.for_strangers.get_or_try_init(make).await.map_err(Fault::unloadable)?;
        let compiled = engine.compile_untrusted(&wasm, &fingerprint).await?;
        drop(wasm);
        Ok(Loaded { fingerprint, component: Component::new(engine, &compiled, limits).await? })
    }
}
