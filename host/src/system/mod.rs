//! The system monitor: processes, MCP servers, the machine and its logs, scored and looked after.

mod errors;
mod machine;
mod mcp;
mod monitor;
pub(crate) mod queue;
mod score;
mod settings;
mod vault;
pub(crate) mod watchdog;

use serde::{Deserialize, Serialize};

use self::errors::Errors;
pub(crate) use self::monitor::{Monitor, Pass, Role};
pub(crate) use self::score::Band;
pub(crate) use self::settings::SystemSettings;
pub(crate) use self::vault::Vault;
use crate::check::Checks;
use crate::subject::Status;
use crate::time::Time;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SystemState {
    checked_at: Option<Time>,
    pub(crate) score: Option<u8>,
    pub(crate) checks: Checks,
    errors: Errors,
    /// When the audit logs were last compressed and cleared.
    tidied_at: Option<Time>,
}

/// What other programs are shown.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SystemView<'a> {
    checked_at: Option<Time>,
    score: Option<u8>,
    band: Option<Band>,
    checks: &'a Checks,
}

impl SystemState {
    pub(crate) fn view(&self) -> SystemView<'_> {
        SystemView {
            checked_at: self.checked_at,
            score: self.score,
            band: self.score.map(Band::of),
            checks: &self.checks,
        }
    }

    /// None of the operator's targets could be reached.
    pub(crate) fn is_offline(&self) -> bool {
        self.checks
            .get(&machine::network_subject())
            .is_some_and(|network| network.status == Status::Broken)
    }
}
