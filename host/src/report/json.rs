//! The result of a cycle, for programs.

use std::collections::BTreeMap;
use std::io;
use std::io::Write;

use probehost_core::alerts::{Kind, Message};
use probehost_core::check::Check;
use probehost_core::integrations::IntegrationHealth;
use probehost_core::routines::RoutineHealth;
use probehost_core::state::State;
use probehost_core::subject::{Section, SubjectId};
use probehost_core::system::SystemView;
use probehost_core::time::Time;
use serde::Serialize;
use utoipa::ToSchema;

use crate::store::{IntegrationsView, RoutinesView};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Result<'a> {
    run_at: Option<Time>,
    next_run_at: Option<Time>,
    #[schema(value_type = BTreeMap<String, IntegrationHealth>)]
    integrations: IntegrationsView<'a>,
    #[schema(value_type = BTreeMap<String, RoutineHealth>)]
    routines: RoutinesView<'a>,
    system: SystemView,
    projects: BTreeMap<SubjectId, Check>,
    alerts: Vec<Alert<'a>>,
    failures: &'a [String],
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Alert<'a> {
    kind: Kind,
    subjects: Vec<&'a SubjectId>,
    text: String,
    delivered: bool,
    /// The destinations that it has yet to reach.
    pending: Vec<&'a String>,
}

impl<'a> Result<'a> {
    pub(crate) fn new(state: &'a State, alerts: impl Iterator<Item = &'a Message>) -> Self {
        Self {
            run_at: state.meta.last_run_at,
            next_run_at: state.meta.next_run_at,
            integrations: IntegrationsView(state),
            routines: RoutinesView(state),
            system: state.system_view(),
            projects: state.checks_in(Section::Projects),
            alerts: alerts.map(Alert::from).collect(),
            failures: &state.meta.failures,
        }
    }

    pub(crate) fn print(&self, out: &mut impl Write) -> io::Result<()> {
        print(out, self)
    }
}

impl<'a> From<&'a Message> for Alert<'a> {
    fn from(message: &'a Message) -> Self {
        Self {
            kind: message.kind,
            subjects: message.subjects().collect(),
            text: message.content.text.to_plain(),
            delivered: message.sent,
            pending: message.pending.keys().collect(),
        }
    }
}

pub(crate) fn print(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}
