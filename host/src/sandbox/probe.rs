//! An integration probe, from its component to its report.

use std::sync::{Arc, OnceLock};

use probehost_core::grant::Grant;
use probehost_core::integrations::Report;
use probehost_core::time::Time;
use tokio::time::Instant;
use wasmtime::component::Component;

use super::bindings::probe::{IntegrationProbe, IntegrationProbePre};
use super::component::{Description, checked_grant};
use super::engine::{Engine, Guests};
use super::gateway::Gateway;
use super::guest::{Guest, Run};
use super::limits::{Fault, Limits};
use super::memo::Memo;

/// A compiled probe, ready to start.
pub(crate) struct Probe {
    pub(crate) description: Description,
    engine: Arc<Engine>,
    linked: IntegrationProbePre<Guest>,
    /// What it asks for with no settings, kept only if it is known always to ask the same.
    plain_grant: OnceLock<Arc<Grant>>,
}

impl Probe {
    pub(super) async fn new(
        engine: &Arc<Engine>,
        component: &Component,
        limits: Limits,
    ) -> Result<Self, Fault> {
        let linked = engine.linker.instantiate_pre(component).and_then(IntegrationProbePre::new);
        let linked = linked.map_err(Fault::unloadable)?;
        let Instance { mut run, exports } =
            Instance::new(engine, &linked, limits, Time::default()).await?;
        let describe = exports.probehost_probe_metadata().call_describe(&mut run.store);
        let said = run.allowance.bound(describe).await?;
        let description =
            Description::new(said.id, &said.name, &said.version, said.icon, said.default_secret)?;
        Ok(Self { description, engine: engine.clone(), linked, plain_grant: OnceLock::new() })
    }

    /// The grant that one of its instances needs for these settings.
    pub(crate) async fn grant(
        &self,
        instance: &mut Instance,
        settings: &str,
    ) -> Result<Arc<Grant>, Fault> {
        let is_plain = self.engine.guests != Guests::DroppedIn && settings == "{}";
        if let Some(grant) = self.plain_grant.get().filter(|_| is_plain) {
            return Ok(grant.clone());
        }
        let grant = Arc::new(instance.ask(settings).await?);
        Ok(if is_plain { self.plain_grant.get_or_init(|| grant).clone() } else { grant })
    }

    /// Makes a fresh instance. Its wall time starts now.
    pub(crate) async fn start(&self, limits: Limits, now: Time) -> Result<Instance, Fault> {
        Instance::new(&self.engine, &self.linked, limits, now).await
    }
}

/// A probe that has been started, for one check.
pub(crate) struct Instance {
    run: Run,
    exports: IntegrationProbe,
}

impl Instance {
    async fn new(
        engine: &Arc<Engine>,
        linked: &IntegrationProbePre<Guest>,
        limits: Limits,
        now: Time,
    ) -> Result<Self, Fault> {
        let mut run = Run::new(engine, limits, now);
        let exports = run.allowance.bound(linked.instantiate_async(&mut run.store)).await?;
        Ok(Self { run, exports })
    }

    /// When requests must have ended, which leaves the probe time to say that one did not.
    pub(crate) fn network_deadline(&self) -> Instant {
        self.run.allowance.deadline - self.run.allowance.limits.wall / 10
    }

    /// The grant that the probe needs for these settings.
    pub(crate) async fn ask(&mut self, settings: &str) -> Result<Grant, Fault> {
        let exports = self.exports.probehost_probe_integration();
        let (grant, answer): (Grant, _) = self
            .run
            .fill(async |store, grant| exports.call_ask(store, settings, grant).await)
            .await?;
        checked_grant(grant, answer)
    }

    /// Runs the layers. A probe that was denied anything has its report thrown away.
    pub(crate) async fn check(
        mut self,
        settings: &str,
        gateway: Gateway,
        memo: &mut Memo,
    ) -> Result<Report, Fault> {
        std::mem::swap(memo, &mut self.run.store.data_mut().memo);
        self.run.store.data_mut().gateway = Some(gateway);
        let exports = self.exports.probehost_probe_integration();
        let outcome = self
            .run
            .fill(async |store, report| exports.call_check(store, settings, report).await)
            .await;
        std::mem::swap(memo, &mut self.run.store.data_mut().memo);
        self.run.close_gateway()?;
        outcome.map(|(report, ())| report)
    }
}
