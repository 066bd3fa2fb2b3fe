//! The result of a cycle, for programs.

use std::io::{self, Write};

use serde::Serialize;

use crate::alerts::{Kind, Message};
use crate::store::{IntegrationsView, RoutinesView, State};
use crate::subject::SubjectId;
use crate::time::Time;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Result<'a> {
    run_at: Option<Time>,
    next_run_at: Option<Time>,
    integrations: IntegrationsView<'a>,
    routines: RoutinesView<'a>,
    alerts: Vec<Alert<'a>>,
    failures: &'a [String],
}

#[derive(Serialize)]
struct Alert<'a> {
    kind: Kind,
    subjects: &'a [SubjectId],
    text: String,
    delivered: bool,
}

impl<'a> Result<'a> {
    pub(crate) fn new(state: &'a State, alerts: impl Iterator<Item = (&'a Message, bool)>) -> Self {
        let alert = |(message, delivered): (&'a Message, bool)| Alert {
            kind: message.kind,
            subjects: &message.subjects,
            text: message.text.to_plain(),
            delivered,
        };
        Self {
            run_at: state.meta.last_run_at,
            next_run_at: state.meta.next_run_at,
            integrations: IntegrationsView(state),
            routines: RoutinesView(state),
            alerts: alerts.map(alert).collect(),
            failures: &state.meta.failures,
        }
    }

    pub(crate) fn print(&self, out: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, self)?;
        writeln!(out)
    }
}
