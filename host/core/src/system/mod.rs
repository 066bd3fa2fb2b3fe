//! The system monitor's memory and rules: its score, errors in logs, and restarting processes.

mod errors;
mod restart;
mod score;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::errors::{Cursor, Errors, Spell};
pub use self::restart::{MOST_ATTEMPTS, RestartPolicy, Step, Supervision, TRIAL_EVERY};
pub use self::score::{Band, Group, score};
use crate::check::{Check, Checks};
use crate::state::State;
use crate::subject::{Kind, Section, Status, SubjectId};
use crate::time::Time;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SystemState {
    pub checked_at: Option<Time>,
    pub score: Option<u8>,
    pub errors: Errors,
    /// When the audit logs were last compressed and cleared.
    pub tidied_at: Option<Time>,
    /// Read only for [`State::upgraded`].
    #[serde(rename = "checks", skip_serializing)]
    pub(crate) own_checks: Checks,
}

/// What other programs are shown.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SystemView {
    checked_at: Option<Time>,
    pub score: Option<u8>,
    band: Option<Band>,
    pub checks: BTreeMap<SubjectId, Check>,
}

pub fn network_subject() -> SubjectId {
    SubjectId::new(Kind::System, "network")
}

impl State {
    pub fn system_view(&self) -> SystemView {
        let SystemState { checked_at, score, .. } = self.system;
        SystemView {
            checked_at,
            score,
            band: score.map(Band::of),
            checks: self.checks_in(Section::System),
        }
    }

    /// None of the operator's targets could be reached.
    pub fn is_offline(&self) -> bool {
        self.checks.get(&network_subject()).is_some_and(|network| network.status == Status::Broken)
    }
}
