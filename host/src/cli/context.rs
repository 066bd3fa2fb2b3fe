//! What every command starts from: the root that was chosen, and the environment.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::{Usage, complain};
use crate::components::Catalog;
use crate::environment::Environment;
use crate::root::Root;
use crate::routines::{Survey, Surveyor};
use crate::sandbox::{CacheUse, Sandbox};
use crate::store::Store;
use crate::tenant::Tenant;
use crate::time::Time;

pub(super) struct Context {
    pub(super) root: Root,
    pub(super) environment: Environment,
    /// Another shell finds the same root only if it is given `--root` too.
    needs_flag: bool,
}

impl Context {
    pub(super) fn new(flag: Option<PathBuf>, environment: Environment) -> Result<Self> {
        let implied = environment.path("HOST_ROOT").or_else(|| environment.default_root());
        let folder = flag.as_ref().or(implied.as_ref());
        let folder = folder
            .ok_or_else(|| Usage("there is no HOME to keep state in; pass --root DIR".into()))?;
        let folder = std::path::absolute(folder)?;
        if folder.exists() && !folder.is_dir() {
            return Err(Usage(format!("the root {} is not a folder", folder.display())).into());
        }
        let needs_flag = flag.is_some() && implied.as_ref() != Some(&folder);
        Ok(Self { root: Root::new(folder), environment, needs_flag })
    }

    pub(super) fn tenant(&self) -> Result<Arc<Tenant>> {
        self.own_tenant().map(Arc::new)
    }

    /// Loads the settings, and warns of those that were ignored.
    pub(super) fn own_tenant(&self) -> Result<Tenant> {
        let flags = if self.needs_flag { self.root.flag() } else { String::new() };
        let tenant = Tenant::trusted(self.root.clone(), &self.environment, flags)?;
        tenant.settings.warnings.iter().for_each(|warning| complain("warning", warning));
        Ok(tenant)
    }

    pub(super) fn sandbox(&self, cache_use: CacheUse) -> Result<Arc<Sandbox>> {
        Sandbox::new(self.environment.cache_folder(), cache_use).map(Arc::new)
    }

    /// The tenant, and the components that it has.
    pub(super) async fn catalog(&self) -> Result<(Arc<Tenant>, Arc<Catalog>)> {
        let tenant = self.tenant()?;
        let catalog = Catalog::load(&tenant, &self.sandbox(CacheUse::ReadWrite)?).await;
        Ok((tenant, catalog))
    }
}

/// Looks at the routines as they are now, and changes nothing.
pub(super) async fn survey(tenant: &Tenant, catalog: &Catalog, now: Time) -> Result<Survey> {
    Ok(Surveyor { tenant, catalog, now, read_only: true }
        .survey(Store::peek(tenant)?.routines)
        .await)
}
