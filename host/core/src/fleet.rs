//! When one vendor's trouble is the operator's concern, because many tenants have it at once.

use crate::alerts::AlertState;
use crate::state::State;
use crate::subject::{Status, SubjectId};
use crate::time::{HOUR, Seconds, Time};

/// Failures that begin within this time of each other may have one cause.
const AT_ONCE: Seconds = HOUR;
/// An outage takes at least so many tenants, and one in so many of the vendor's.
const LEAST_TENANTS: usize = 3;
const LEAST_SHARE: usize = 50;
/// The types that stand for no one vendor.
const GENERIC: [&str; 2] = ["http", "mcp"];

/// One integration's last result.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct VendorResult {
    pub vendor: String,
    pub status: Status,
    pub checked_at: Time,
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Failure {
    pub since: Time,
    pub reason: String,
}

impl VendorResult {
    /// A type with no probe is left out, since a tenant could make up any number.
    pub fn all_of(state: &State) -> Vec<Self> {
        let mut all = Vec::new();
        for health in state.integrations.values().filter(|health| health.had_probe) {
            let checked_at = health.last_checked.unwrap_or_default();
            let alerts = state.alerts.subjects.get(&SubjectId::integration(&health.id));
            let has_failed = match health.status {
                Status::Broken | Status::Unknown => health.has_called_vendor(),
                // The rest, such as a key that will expire, is the tenant's own affair.
                Status::Degraded => alerts.is_some_and(AlertState::has_passing_fault),
                _ => false,
            };
            let failure = has_failed.then(|| Failure {
                since: alerts.and_then(AlertState::trouble_began).unwrap_or(checked_at),
                reason: health.degradation_summary.clone().unwrap_or_default(),
            });
            all.push(Self {
                vendor: health.kind.clone(),
                status: health.status,
                checked_at,
                failure,
            });
        }
        all
    }
}

/// The tenants that a vendor is failing, each with its failure. Empty unless they are many.
///
/// `results` has one for each of the vendor's tenants, and `open_since` is when the outage was first
/// seen, if it has been.
pub fn outage<'a>(
    mut results: Vec<(&'a str, &'a VendorResult)>,
    open_since: Option<Time>,
    now: Time,
) -> Vec<(&'a str, &'a Failure)> {
    let least = LEAST_TENANTS.max(results.len() / LEAST_SHARE);
    // A key that has long been dead says nothing about the vendor.
    let earliest = open_since.unwrap_or(now) - AT_ONCE;
    results.retain(|(_, result)| {
        let is_old = result.failure.as_ref().is_some_and(|failure| failure.since < earliest);
        !is_old && !GENERIC.contains(&result.vendor.as_str())
    });
    // Tenants' checks are spread over the interval, so it is the latest that tell.
    results.sort_by_key(|(_, result)| std::cmp::Reverse(result.checked_at));
    let (mut failing, mut checked, mut is_widespread) = (Vec::new(), 0, open_since.is_some());
    for together in results.chunk_by(|a, b| a.1.checked_at == b.1.checked_at) {
        checked += together.len();
        failing.extend(
            together.iter().filter_map(|(name, each)| Some((*name, each.failure.as_ref()?))),
        );
        is_widespread |= failing.len() >= least && 2 * failing.len() >= checked;
    }
    // Tenants that drop out of sight are no sign of a recovery.
    let is_disproved = |since| passed_since(&results, since) > failing.len();
    let is_outage = (is_widespread && failing.len() >= least)
        || open_since.is_some_and(|since| !is_disproved(since));
    if is_outage { failing } else { Vec::new() }
}

/// How many tenants' last checks were made since then, and worked.
pub fn passed_since(results: &[(&str, &VendorResult)], since: Time) -> usize {
    results
        .iter()
        .filter(|(_, each)| each.status == Status::Healthy && each.checked_at >= since)
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 100 * HOUR;

    /// Newest first, a second apart: `.` works, `x` has just failed, and `o` failed a day ago.
    fn failing(results: &str, is_open: bool) -> usize {
        let result = |(age, mark): (i64, char)| {
            let checked_at = Time::from_epoch(NOW - age);
            let since = if mark == 'o' { checked_at - 24 * HOUR } else { checked_at };
            let failure = (mark != '.').then(|| Failure { since, reason: String::new() });
            let status = if failure.is_some() { Status::Unknown } else { Status::Healthy };
            VendorResult { vendor: "github".into(), status, checked_at, failure }
        };
        let all = Vec::from_iter((0..).zip(results.chars()).map(result));
        let now = Time::from_epoch(NOW);
        outage(all.iter().map(|each| ("", each)).collect(), is_open.then_some(now - HOUR), now)
            .len()
    }

    #[test]
    fn an_outage_shows_in_the_latest_checks_before_the_rest_have_been_made() {
        assert_eq!(failing("xx.x................", false), 3);
        assert_eq!(failing(&format!("{:.<1000}", "x".repeat(20)), false), 20);
    }

    #[test]
    fn scattered_and_old_failures_are_no_outage() {
        for results in ["xx", "x...x...x...", "oooo.x", &format!("{:.<1000}", "xxxx")] {
            assert_eq!(failing(results, false), 0, "{results}");
        }
    }

    #[test]
    fn an_outage_lasts_until_few_still_fail() {
        assert_eq!([failing("........xxx", true), failing(".........xx", true)], [3, 0]);
        assert_eq!(failing("xx", true), 2);
    }
}
