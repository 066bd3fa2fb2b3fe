//! How a tenant stands, in as little as its operator needs: there may be thousands.

use std::cmp::Reverse;

use probehost_core::fleet::VendorResult;
use probehost_core::state::State;
use probehost_core::subject::{Census, Status};
use probehost_core::time::Time;
use probehost_core::words;

const PROBLEMS_KEPT: usize = 3;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub(crate) struct TenantSummary {
    pub(crate) last_cycle: Option<Time>,
    pub(crate) census: Census,
    pub(crate) undelivered: usize,
    /// What failed in the last cycle.
    pub(crate) failures: Option<String>,
    /// The worst few, each with its name and reason.
    pub(crate) problems: Vec<(Status, String, String)>,
    pub(crate) vendors: Vec<VendorResult>,
}

impl TenantSummary {
    pub(crate) fn of(state: &State) -> Self {
        let mut problems =
            Vec::from_iter(state.subjects().filter(|each| each.status > Status::Healthy));
        problems.sort_by_key(|each| Reverse(each.status));
        let worst = problems.iter().take(PROBLEMS_KEPT).map(|each| {
            (
                each.status,
                words::line(each.name, 60),
                words::line(each.reason.unwrap_or_default(), 200),
            )
        });
        let failures = &state.meta.failures;
        Self {
            last_cycle: state.meta.last_run_at,
            census: state.census(),
            undelivered: state.alerts.outbox.queue.len(),
            failures: (!failures.is_empty()).then(|| failures.join(" ")),
            problems: worst.collect(),
            vendors: VendorResult::all_of(state),
        }
    }
}

/// One tenant, as its operator is told of it.
pub(crate) struct Overseen {
    pub(crate) name: String,
    pub(crate) summary: std::sync::Arc<TenantSummary>,
    /// Why no cycle is running for it.
    pub(crate) stall: Option<String>,
}
