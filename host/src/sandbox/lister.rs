//! A routine source, from its component to its routines.

use std::sync::Arc;

use probehost_core::grant::Grant;
use probehost_core::integrations::Finding;
use probehost_core::routines::Routine;
use probehost_core::time::Time;
use wasmtime::component::Component;

use super::bindings::source::{RoutineSource, RoutineSourcePre};
use super::component::{Description, checked_grant};
use super::engine::Engine;
use super::gateway::Gateway;
use super::guest::{Guest, Run};
use super::limits::{Fault, Limits};
use super::listing::Listing;

/// A compiled routine source. Each call has a fresh instance.
pub(crate) struct Lister {
    pub(crate) description: Description,
    engine: Arc<Engine>,
    linked: RoutineSourcePre<Guest>,
}

impl Lister {
    pub(super) async fn new(
        engine: &Arc<Engine>,
        component: &Component,
        limits: Limits,
    ) -> Result<Self, Fault> {
        let linked = engine.linker.instantiate_pre(component).and_then(RoutineSourcePre::new);
        let linked = linked.map_err(Fault::unloadable)?;
        let (mut run, exports) = start(engine, &linked, limits, Time::default()).await?;
        let describe = exports.probehost_probe_metadata().call_describe(&mut run.store);
        let said = run.allowance.bound(describe).await?;
        let description =
            Description::new(said.id, &said.name, &said.version, said.icon, said.default_secret)?;
        Ok(Self { description, engine: engine.clone(), linked })
    }

    /// The grant that it needs for these settings.
    pub(crate) async fn ask(
        &self,
        settings: &str,
        limits: Limits,
        now: Time,
    ) -> Result<Grant, Fault> {
        let (mut run, exports) = start(&self.engine, &self.linked, limits, now).await?;
        let exports = exports.probehost_probe_source();
        let (grant, answer): (Grant, _) =
            run.fill(async |store, grant| exports.call_ask(store, settings, grant).await).await?;
        checked_grant(grant, answer)
    }

    /// All of its routines, or its own reason for none. `zone` is for schedules that name none.
    pub(crate) async fn list(
        &self,
        settings: &str,
        gateway: Gateway,
        zone: &str,
        limits: Limits,
        now: Time,
    ) -> Result<Result<Vec<Routine>, Finding>, Fault> {
        let (mut run, exports) = start(&self.engine, &self.linked, limits, now).await?;
        run.store.data_mut().gateway = Some(gateway);
        let exports = exports.probehost_probe_source();
        let outcome: Result<(Listing, _), _> = run
            .fill(async |store, listing| exports.call_list(store, settings, listing).await)
            .await;
        run.close_gateway()?;
        let (listing, answer) = outcome?;
        Ok(answer.map(|()| listing.into_routines(zone)).map_err(|said| Finding::from(&said)))
    }
}

async fn start(
    engine: &Arc<Engine>,
    linked: &RoutineSourcePre<Guest>,
    limits: Limits,
    now: Time,
) -> Result<(Run, RoutineSource), Fault> {
    let mut run = Run::new(engine, limits, now);
    let exports = run.allowance.bound(linked.instantiate_async(&mut run.store)).await?;
    Ok((run, exports))
}
