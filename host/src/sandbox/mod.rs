//! The sandbox: runs components with limits, and is the only module that knows wasmtime.

mod bindings;
mod builtin;
mod cache;
mod engine;
mod gateway;
mod guest;
mod imports;
mod limits;
mod probe;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::OnceCell;

pub(crate) use self::cache::CacheUse;
use self::engine::Engine;
pub(crate) use self::gateway::{Credential, Gateway, Origin};
pub(crate) use self::limits::{Fault, Limits};
pub(crate) use self::probe::{Instance, Probe};
use crate::secrets::SecretName;

/// What a component says about itself.
#[derive(Clone, Debug)]
pub(crate) struct Description {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) icon: Option<String>,
    pub(crate) default_secret: Option<SecretName>,
}

/// Shared by all tenants. A built-in component is compiled when it is first needed.
pub(crate) struct Sandbox {
    engine: Arc<Engine>,
    probes: [OnceCell<Result<Arc<Probe>, Fault>>; builtin::PROBES.len()],
}

impl Sandbox {
    pub(crate) fn new(cache: Option<PathBuf>, cache_use: CacheUse) -> anyhow::Result<Self> {
        Ok(Self { engine: Arc::new(Engine::new(cache, cache_use)?), probes: Default::default() })
    }

    /// The types that have a built-in probe.
    pub(crate) fn builtin_types() -> impl Iterator<Item = &'static str> {
        builtin::PROBES.iter().map(|(kind, _)| *kind)
    }

    /// The built-in probe for a type, if there is one.
    pub(crate) async fn probe(&self, kind: &str) -> Option<Result<Arc<Probe>, Fault>> {
        let index = Self::builtin_types().position(|builtin| builtin == kind)?;
        let load = async || {
            let component = self.engine.compile(builtin::PROBES[index].1).await?;
            Probe::new(&self.engine, &component).await.map(Arc::new)
        };
        Some(self.probes[index].get_or_init(load).await.clone())
    }
}
