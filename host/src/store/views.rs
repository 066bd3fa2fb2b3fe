//! The JSON state files, which other programs read and a lost database is rebuilt from.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;
use std::io::Write;

use probehost_core::alerts::{AlertState, AlertView, Lasting, Outbox, Silence};
use probehost_core::check::Checks;
use probehost_core::history::Change;
use probehost_core::integrations::IntegrationHealth;
use probehost_core::intents::{Intents, Tally};
use probehost_core::replies::Replies;
use probehost_core::routines::{Known, Registration};
use probehost_core::state::State;
use probehost_core::subject::{Kind, Status, SubjectId};
use probehost_core::system::SystemState;
use probehost_core::time::Time;
use serde::{Deserialize, Serialize, Serializer};

use crate::platform::root;
use crate::platform::root::{Rewriter, Root};

pub(super) fn write(root: &Root, state: &State) -> Result<(), String> {
    let paused = state.integrations.values().filter(|health| health.status == Status::Paused);
    let others = state
        .alerts
        .subjects
        .iter()
        .filter(|(subject, _)| !subject.is(Kind::Integration) && !subject.is(Kind::Routine));
    let health = HealthFile {
        meta: HealthMeta {
            run: RunMeta::new("2.0", state),
            routine_short_id: state.meta.own_routine.as_deref(),
            recovery: Recovery {
                revision: state.meta.revision,
                outbox: Cow::Borrowed(&state.alerts.outbox),
                notices: Cow::Borrowed(&state.alerts.notices),
                lasting: Cow::Borrowed(&state.alerts.lasting),
                silences: Cow::Borrowed(&state.alerts.silences),
                replies: Cow::Borrowed(&state.replies),
                intents: Cow::Borrowed(&state.intents),
                system: Cow::Borrowed(&state.system),
                checks: Cow::Borrowed(&state.checks),
                alerts: others.map(|(subject, alerts)| (subject.clone(), alerts.clone())).collect(),
                paused: paused.cloned().collect(),
                unsaved_changes: Cow::Borrowed(&state.unsaved.changes),
            },
        },
        integrations: IntegrationsView(state),
    };
    let Intents { scanned_at, skipped_at, error, tally, .. } = &state.intents;
    let meta = RoutineMeta {
        run: RunMeta::new("1.0", state),
        last_intent_scan_at: *scanned_at.max(skipped_at),
        last_intent_scan_error: error.as_deref(),
        last_intent_scan_summary: tally.as_ref(),
    };
    let routines = RoutineFile { meta, routines: RoutinesView(state) };
    let created = state.routines.values().map(|known| known.registration.first_seen).min();
    let registry = RegistryFile {
        meta: RegistryMeta {
            created: created.or(state.meta.last_run_at),
            last_updated: state.meta.last_run_at,
            note: "The routines that should exist. One that leaves its scheduler is reported.",
        },
        routines: RegistryView(state),
    };
    let failed = |path: &str, error| format!("{} could not be written: {error}.", root.shown(path));
    let folder = root.rewriter(root::STATE).map_err(|error| failed(root::HEALTH_STATE, error))?;
    // Each is tried, whatever became of the one before.
    [
        replace(&folder, root::HEALTH_STATE, &health),
        replace(&folder, root::ROUTINE_STATE, &routines),
        replace(&folder, root::REGISTRY, &registry),
    ]
    .into_iter()
    .try_for_each(|(file, written)| written.map_err(|error| failed(file, error)))
}

fn replace<'a>(
    folder: &Rewriter<'_>,
    file: &'a str,
    content: &impl Serialize,
) -> (&'a str, io::Result<()>) {
    let write = |out: &mut dyn io::Write| {
        // The serialiser makes many small writes, which should not each go through `dyn`.
        let mut out = io::BufWriter::new(out);
        serde_json::to_writer_pretty(&mut out, content)?;
        writeln!(out)?;
        out.into_inner().map(drop).map_err(Into::into)
    };
    (file, folder.replace(file, write))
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
struct RoutineFile<'a> {
    #[serde(rename = "_meta")]
    meta: RoutineMeta<'a>,
    routines: RoutinesView<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RoutineMeta<'a> {
    #[serde(flatten)]
    run: RunMeta,
    last_intent_scan_at: Option<Time>,
    last_intent_scan_error: Option<&'a str>,
    last_intent_scan_summary: Option<&'a Tally>,
}

#[derive(Serialize)]
struct RegistryFile<'a> {
    #[serde(rename = "_meta")]
    meta: RegistryMeta,
    routines: RegistryView<'a>,
}

#[derive(Serialize)]
struct RegistryMeta {
    created: Option<Time>,
    last_updated: Option<Time>,
    note: &'static str,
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
    pub(super) lasting: Cow<'a, BTreeMap<SubjectId, Lasting>>,
    pub(super) silences: Cow<'a, BTreeMap<SubjectId, Silence>>,
    pub(super) replies: Cow<'a, Replies>,
    pub(super) intents: Cow<'a, Intents>,
    pub(super) system: Cow<'a, SystemState>,
    #[serde(alias = "projects")]
    pub(super) checks: Cow<'a, Checks>,
    /// Of those checks.
    pub(super) alerts: BTreeMap<SubjectId, AlertState>,
    pub(super) paused: Vec<IntegrationHealth>,
    pub(super) unsaved_changes: Cow<'a, [Change]>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WithAlertState<'a, T> {
    #[serde(flatten)]
    health: &'a T,
    alert_state: AlertView,
}

/// The `integrations` map, of those that are monitored.
pub(crate) struct IntegrationsView<'a>(pub(crate) &'a State);

impl Serialize for IntegrationsView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let State { integrations, alerts, .. } = self.0;
        let monitored = integrations.iter().filter(|(_, health)| health.status != Status::Paused);
        serializer.collect_map(monitored.map(|(id, health)| {
            let mut alert_state = alerts.view(&SubjectId::integration(id));
            alert_state.routines_alerted.get_or_insert_default();
            (id, WithAlertState { health, alert_state })
        }))
    }
}

/// The `routines` map, of those that are not paused.
pub(crate) struct RoutinesView<'a>(pub(crate) &'a State);

impl Serialize for RoutinesView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let State { routines, alerts, .. } = self.0;
        let watched = routines.iter().filter(|(_, known)| known.health.status != Status::Paused);
        serializer.collect_map(watched.map(|(id, known)| {
            let mut alert_state = alerts.view(&SubjectId::routine(id));
            alert_state.routines_alerted = None;
            (id, WithAlertState { health: &known.health, alert_state })
        }))
    }
}

struct RegistryView<'a>(&'a State);

impl Serialize for RegistryView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Entry<'a> {
            #[serde(rename = "shortId")]
            id: &'a str,
            name: &'a str,
            cron: &'a str,
            #[serde(flatten)]
            registration: &'a Registration,
        }

        serializer.collect_map(self.0.routines.iter().map(|(id, known)| {
            let Known { health, registration, .. } = &**known;
            (id, Entry { id, name: &health.name, cron: &health.cron, registration })
        }))
    }
}
