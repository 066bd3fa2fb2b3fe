//! The JSON state files, which other programs read and a lost database is rebuilt from.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

use super::State;
use crate::alerts::{AlertView, Outbox};
use crate::files::Keep;
use crate::integrations::IntegrationHealth;
use crate::root::{self, Root};
use crate::subject::{Status, SubjectId};
use crate::time::Time;

pub(super) fn write(root: &Root, state: &State) -> Result<(), String> {
    let paused = state.integrations.values().filter(|health| health.status == Status::Paused);
    let health = HealthFile {
        meta: HealthMeta {
            run: RunMeta::new("2.0", state),
            routine_short_id: None,
            recovery: Recovery {
                revision: state.meta.revision,
                outbox: Cow::Borrowed(&state.alerts.outbox),
                notices: Cow::Borrowed(&state.alerts.notices),
                paused: paused.cloned().collect(),
            },
        },
        integrations: IntegrationsView(state),
    };
    replace(root, root::HEALTH_STATE, &health)
}

fn replace(root: &Root, file: &str, content: &impl Serialize) -> Result<(), String> {
    let written = root.replace(file, Keep::Shared, |out| {
        serde_json::to_writer_pretty(&mut *out, content)?;
        writeln!(out)
    });
    written.map_err(|error| format!("{} could not be written: {error}.", root.path(file).display()))
}

#[derive(Serialize)]
struct HealthFile<'a> {
    #[serde(rename = "_meta")]
    meta: HealthMeta<'a>,
    integrations: IntegrationsView<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HealthMeta<'a> {
    #[serde(flatten)]
    run: RunMeta,
    routine_short_id: Option<&'a str>,
    recovery: Recovery<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RunMeta {
    schema_version: &'static str,
    last_run_at: Option<Time>,
    last_run_status: &'static str,
    last_run_error: Option<String>,
    next_run_at: Option<Time>,
}

impl RunMeta {
    fn new(schema_version: &'static str, state: &State) -> Self {
        let failed = !state.meta.failures.is_empty();
        Self {
            schema_version,
            last_run_at: state.meta.last_run_at,
            last_run_status: match state.meta.last_run_at {
                None => "never",
                Some(_) if failed => "failed",
                Some(_) => "ok",
            },
            last_run_error: failed.then(|| state.meta.failures.join(" ")),
            next_run_at: state.meta.next_run_at,
        }
    }
}

/// The part of the state that belongs to no listed subject.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Recovery<'a> {
    pub(super) revision: u64,
    pub(super) outbox: Cow<'a, Outbox>,
    pub(super) notices: Cow<'a, BTreeMap<SubjectId, bool>>,
    pub(super) paused: Vec<IntegrationHealth>,
}

/// The `integrations` map, of those that are monitored.
pub(crate) struct IntegrationsView<'a>(pub(crate) &'a State);

impl Serialize for IntegrationsView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct View<'a> {
            #[serde(flatten)]
            health: &'a IntegrationHealth,
            alert_state: AlertView,
        }

        let State { integrations, alerts, .. } = self.0;
        let monitored = integrations.iter().filter(|(_, health)| health.status != Status::Paused);
        serializer.collect_map(monitored.map(|(id, health)| {
            (id, View { health, alert_state: alerts.view(&SubjectId::integration(id)) })
        }))
    }
}
