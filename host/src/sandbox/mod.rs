//! The sandbox: runs components with limits, and is the only module that knows wasmtime.

mod bindings;
mod builtin;
mod cache;
mod codegen;
mod compiler;
mod component;
mod credential;
mod engine;
mod gateway;
mod guest;
mod heap;
mod imports;
mod intake;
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
pub(crate) use self::credential::Credential;
use self::engine::{Author, Engine};
pub(crate) use self::gateway::{Gateway, Origin, Trace};
use self::intake::Intake;
pub(crate) use self::limits::{Fault, Limits};
pub(crate) use self::probe::{Instance, Probe};
pub(crate) use self::routine_check::RoutineCheck;
use crate::names;

/// Shared by all tenants. A built-in component is loaded when it is first needed.
pub(crate) struct Sandbox {
    engine: Arc<Engine>,
    /// Made when the first dropped-in component is met.
    intake: OnceCell<Intake>,
    cache: (Option<PathBuf>, CacheUse),
    probes: [OnceCell<Result<Arc<Probe>, Fault>>; builtin::PROBES.len()],
    standard_check: OnceCell<Result<Arc<RoutineCheck>, Fault>>,
}

impl Sandbox {
    /// The id of the built-in routine check.
    pub(crate) const STANDARD_CHECK: &str = builtin::ROUTINES.id;

    pub(crate) fn new(cache: Option<PathBuf>, cache_use: CacheUse) -> anyhow::Result<Self> {
        Ok(Self {
            engine: Arc::new(Engine::new(Author::Us)?),
            intake: OnceCell::new(),
            cache: (cache, cache_use),
            probes: Default::default(),
            standard_check: OnceCell::new(),
        })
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
            let component = builtin::ROUTINES.load(&self.engine)?;
            RoutineCheck::new(&self.engine, &component, Limits::default()).await.map(Arc::new)
        };
        self.standard_check.get_or_init(load).await.clone()
    }

    /// The built-in probe for a type, if there is one.
    pub(crate) async fn probe(&self, kind: &str) -> Option<Result<Arc<Probe>, Fault>> {
        let index = Self::builtin_types().position(|builtin| builtin == kind)?;
        let load = async || {
            let component = builtin::PROBES[index].load(&self.engine)?;
            Probe::new(&self.engine, &component, Limits::default()).await.map(Arc::new)
        };
        Some(self.probes[index].get_or_init(load).await.clone())
    }

    /// Loads a stranger's component, of either world.
    pub(crate) async fn load(&self, wasm: Vec<u8>, limits: Limits) -> Result<Loaded, Fault> {
        compiler::check_shape(&wasm)?;
        let fingerprint = names::fingerprint(&wasm);
        let (cache, cache_use) = self.cache.clone();
        let make = async || Intake::new(cache, cache_use);
        let intake = self.intake.get_or_try_init(make).await.map_err(Fault::unloadable)?;
        let compiled = intake.compile(&wasm, &fingerprint).await?;
        drop(wasm);
        let component = Component::new(&intake.engine, &compiled, limits).await?;
        Ok(Loaded { fingerprint, component })
    }
}
