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
mod routine_check;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::OnceCell;

pub(crate) use self::cache::CacheUse;
use self::engine::Engine;
pub(crate) use self::gateway::{Credential, Gateway, Origin};
pub(crate) use self::limits::{Fault, Limits};
pub(crate) use self::probe::{Instance, Probe};
pub(crate) use self::routine_check::RoutineCheck;
use crate::secrets::SecretName;
use crate::words;

/// What a component says about itself.
#[derive(Clone, Debug)]
pub(crate) struct Description {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) icon: Option<String>,
    pub(crate) default_secret: Option<SecretName>,
}

impl Description {
    fn new(
        id: String,
        name: &str,
        version: &str,
        icon: Option<String>,
        secret: Option<String>,
    ) -> Result<Self, Fault> {
        let invalid = |what, text: &str| {
            Fault::Unloadable(format!("\"{}\" is not a valid {what}", words::line(text, 60)))
        };
        let allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
        if !(1..=64).contains(&id.len()) || !id.bytes().all(allowed) {
            return Err(invalid("id", &id));
        }
        let valid =
            |name: String| SecretName::new(&name).ok_or_else(|| invalid("secret's name", &name));
        Ok(Self {
            id,
            name: words::line(name, 60),
            version: words::line(version, 30),
            icon: icon.map(|icon| words::line(&icon, 8)),
            default_secret: secret.map(valid).transpose()?,
        })
    }
}

/// Shared by all tenants. A built-in component is compiled when it is first needed.
pub(crate) struct Sandbox {
    engine: Arc<Engine>,
    probes: [OnceCell<Result<Arc<Probe>, Fault>>; builtin::PROBES.len()],
    standard_check: OnceCell<Result<Arc<RoutineCheck>, Fault>>,
}

impl Sandbox {
    pub(crate) fn new(cache: Option<PathBuf>, cache_use: CacheUse) -> anyhow::Result<Self> {
        Ok(Self {
            engine: Arc::new(Engine::new(cache, cache_use)?),
            probes: Default::default(),
            standard_check: OnceCell::new(),
        })
    }

    /// The types that have a built-in probe.
    pub(crate) fn builtin_types() -> impl Iterator<Item = &'static str> {
        builtin::PROBES.iter().map(|(kind, _)| *kind)
    }

    /// The routine check that holds the standard rules.
    pub(crate) async fn standard_check(&self) -> Result<Arc<RoutineCheck>, Fault> {
        let load = async || {
            let component = self.engine.compile(builtin::ROUTINES.1).await?;
            RoutineCheck::new(&self.engine, &component).await.map(Arc::new)
        };
        self.standard_check.get_or_init(load).await.clone()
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
