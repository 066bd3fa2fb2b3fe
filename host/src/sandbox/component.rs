//! A component of any world, and what it says about itself.

use std::sync::Arc;
use std::time::Duration;

use probehost_core::grant::{Approval, Approvals, Grant, Waiting};
use probehost_core::routines::is_slug;
use probehost_core::time::Time;
use probehost_core::words;

use super::Sandbox;
use super::engine::Engine;
use super::limits::{Fault, Limits};
use super::lister::Lister;
use super::probe::Probe;
use super::routine_check::RoutineCheck;
use crate::platform::secrets::SecretName;

/// A cycle waits for every dropped-in component to describe itself, so that must be brief.
const DESCRIBE_WITHIN: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct Description {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) icon: Option<String>,
    pub(crate) default_secret: Option<SecretName>,
}

impl Description {
    pub(super) fn new(
        id: String,
        name: &str,
        version: &str,
        icon: Option<String>,
        secret: Option<String>,
    ) -> Result<Self, Fault> {
        let invalid = |what, text: &str| {
            Fault::Unloadable(format!("\"{}\" is not a valid {what}", words::line(text, 60)))
        };
        if !is_valid_id(&id) {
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

/// An id is safe as a file's name, and as an argument in a command.
pub(crate) fn is_valid_id(id: &str) -> bool {
    (1..=64).contains(&id.len()) && !id.starts_with('-') && is_slug(id)
}

/// The grant that a component filled in, unless it refused its settings or asked for too much.
pub(super) fn checked_grant(grant: Grant, answer: Result<(), String>) -> Result<Grant, Fault> {
    answer.map_err(|why| Fault::Settings(words::line(&why, 300)))?;
    grant.validate().map_err(Fault::Grant)?;
    Ok(grant)
}

#[derive(Clone)]
pub(crate) enum Component {
    Probe(Arc<Probe>),
    Source(Arc<Lister>),
    Check(Arc<RoutineCheck>),
}

impl Component {
    pub(super) async fn new(
        engine: &Arc<Engine>,
        compiled: &wasmtime::component::Component,
        limits: Limits,
    ) -> Result<Self, Fault> {
        let limits = Limits { wall: limits.wall.min(DESCRIBE_WITHIN), ..limits };
        let exports = |name| {
            compiled.get_export_index(None, format!("probehost:probe/{name}@1.0.0")).is_some()
        };
        let component = if exports("integration") {
            Probe::new(engine, compiled, limits).await.map(|probe| Self::Probe(probe.into()))
        } else if exports("source") {
            Lister::new(engine, compiled, limits).await.map(|lister| Self::Source(lister.into()))
        } else if exports("routines") {
            RoutineCheck::new(engine, compiled, limits).await.map(|check| Self::Check(check.into()))
        } else {
            let why = "it is a component for another world, not integration-probe, routine-source or routine-check of probehost:probe@1.0.0";
            Err(Fault::Unloadable(why.into()))
        };
        component.map_err(|fault| match fault {
            Fault::Unloadable(_) => fault,
            fault => Fault::Unloadable(format!("while starting and describing itself, it {fault}")),
        })
    }
}

/// A dropped-in component, with the fingerprint of its file.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub(crate) fingerprint: String,
    pub(crate) component: Component,
}

impl Loaded {
    /// What approving it under this file name, with these grants, would record.
    pub(crate) fn approval(&self, file: &str, grants: Vec<Grant>) -> Approval {
        Approval {
            file: file.into(),
            fingerprint: self.fingerprint.clone(),
            is_probe: matches!(self.component, Component::Probe(_)),
            is_source: matches!(self.component, Component::Source(_)),
            default_secret: self.description().default_secret.as_ref().map(ToString::to_string),
            grants,
        }
    }

    /// Whether it may run, and have `grant` if one is given.
    pub(crate) fn permitted(
        &self,
        approvals: &Approvals,
        grant: Option<&Grant>,
    ) -> Result<(), Waiting> {
        let id = &self.description().id;
        approvals.permit(id, &self.approval("", Vec::new()), self.replaces_builtin(), grant)
    }

    /// The grant that it needs for these settings. A routine check needs none.
    pub(crate) async fn ask(
        &self,
        settings: &str,
        limits: Limits,
        now: Time,
    ) -> Result<Grant, Fault> {
        match &self.component {
            Component::Probe(probe) => probe.start(limits, now).await?.ask(settings).await,
            Component::Source(lister) => lister.ask(settings, limits, now).await,
            Component::Check(_) => Ok(Grant::default()),
        }
    }

    pub(crate) fn replaces_builtin(&self) -> bool {
        let id = &self.description().id;
        match self.component {
            Component::Source(_) => Sandbox::source_types().any(|kind| kind == id),
            Component::Probe(_) | Component::Check(_) => Sandbox::is_builtin(id),
        }
    }

    pub(crate) fn description(&self) -> &Description {
        match &self.component {
            Component::Probe(probe) => &probe.description,
            Component::Source(lister) => &lister.description,
            Component::Check(check) => &check.description,
        }
    }
}
