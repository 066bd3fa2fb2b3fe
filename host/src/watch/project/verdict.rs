//! From the checks' outcomes to the project's health. Pure.

use std::fmt;

use probehost_core::words;
use serde::{Deserialize, Serialize};

use super::check::{CheckResult, Domain, Fault, Status};
use super::evidence::Finding;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Overall {
    Healthy,
    #[serde(rename = "NEEDS ATTENTION")]
    NeedsAttention,
    Unhealthy,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Progression {
    Allowed,
    Blocked,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Coverage {
    Complete,
    Partial,
    Unavailable,
}

/// A check, with what became of it.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Row {
    pub(crate) name: String,
    pub(crate) domain: Domain,
    pub(crate) mandatory: bool,
    pub(crate) source: String,
    #[serde(flatten)]
    pub(crate) outcome: CheckResult,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Verdict {
    pub(crate) overall: Overall,
    pub(crate) progression: Progression,
    pub(crate) coverage: Coverage,
    pub(crate) reason: String,
    pub(crate) next_action: Option<String>,
}

impl Verdict {
    pub(super) fn of(rows: &[Row], prior: &[Finding]) -> Self {
        let named = |wanted: fn(&Row) -> bool| {
            Vec::from_iter(rows.iter().filter(|row| wanted(row)).map(|row| row.name.as_str()))
        };
        // A list of markers always passes, so it is no evidence for any other domain.
        let evaluated = match named(|row| row.domain != Domain::Debt).is_empty() {
            true => named(Row::has_result),
            false => named(|row| row.has_result() && row.domain != Domain::Debt),
        };
        let failed = named(|row| row.mandatory && row.outcome.status == Status::Fail);
        let open = named(|row| row.mandatory && row.is_open());
        let concerns = named(|row| row.outcome.status == Status::Fail || row.outcome.concern);
        let list = |names: &[&str]| words::list(names, 5);

        let (overall, reason, first) = if let [first, ..] = failed[..] {
            let all_set_up =
                named(|row| row.mandatory && row.outcome.failure == Some(Fault::Product))
                    .is_empty();
            let whose =
                if all_set_up { ", because of the set-up and not of the product" } else { "" };
            (Overall::Unhealthy, format!("{} failed{whose}", list(&failed)), Some(first))
        } else if evaluated.is_empty() {
            (
                Overall::NeedsAttention,
                "health not established, since nothing was evaluated".into(),
                open.first().copied(),
            )
        } else if let [first, ..] = open[..] {
            (
                Overall::NeedsAttention,
                format!("{} must pass, and gave no result", list(&open)),
                Some(first),
            )
        } else if let [first, ..] = concerns[..] {
            (
                Overall::NeedsAttention,
                format!("{} found something that does not block", list(&concerns)),
                Some(first),
            )
        } else if let [first, ..] = prior {
            (
                Overall::NeedsAttention,
                "an earlier finding is unresolved".into(),
                Some(first.name.as_str()),
            )
        } else {
            (Overall::Healthy, "every mandatory check in this scope passed".into(), None)
        };
        let next = |name| match rows.iter().find(|row| row.name == name) {
            Some(row) if row.outcome.status == Status::Pass && !row.outcome.concern => {
                format!(
                    "{name} has changed since it failed; if that is right, add --dismiss {}",
                    words::shell_word(name)
                )
            }
            Some(row) if row.is_open() => {
                format!("get a result from {name}: {}", row.outcome.summary)
            }
            Some(Row { outcome: CheckResult { evidence: Some(file), .. }, .. }) => {
                format!("read {}", file.display())
            }
            _ => format!("check {name} again"),
        };
        let allowed = failed.is_empty() && open.is_empty() && !evaluated.is_empty();
        Self {
            overall,
            progression: if allowed { Progression::Allowed } else { Progression::Blocked },
            coverage: match (evaluated.is_empty(), rows.iter().any(Row::is_open)) {
                (true, _) => Coverage::Unavailable,
                (false, true) => Coverage::Partial,
                (false, false) => Coverage::Complete,
            },
            reason,
            next_action: first
                .map(next)
                .or((!allowed).then(|| "add a check to health.toml that can be run".into())),
        }
    }
}

impl Row {
    fn has_result(&self) -> bool {
        matches!(self.outcome.status, Status::Pass | Status::Fail)
    }

    /// It applies, and has no result.
    pub(super) fn is_open(&self) -> bool {
        matches!(self.outcome.status, Status::Unverified | Status::Skipped)
    }
}

impl fmt::Display for Overall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Healthy => "HEALTHY",
            Self::NeedsAttention => "NEEDS ATTENTION",
            Self::Unhealthy => "UNHEALTHY",
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Status::*;
    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::testing::seeded() })]

        #[test]
        fn nothing_is_healthy_or_allowed_while_a_mandatory_check_has_not_passed(
            mix in prop::collection::vec((any::<bool>(), prop::sample::select(vec![Pass, Pass, Fail, Unverified, Skipped, NotApplicable])), 0..6),
            prior in 0..2_usize,
        ) {
            let row = |&(mandatory, status): &(bool, Status)| Row { mandatory, outcome: CheckResult::new(status, ""), ..Row::default() };
            let verdict = Verdict::of(&Vec::from_iter(mix.iter().map(row)), &vec![Finding::default(); prior]);
            let unmet = [Fail, Unverified, Skipped].iter().any(|&status| mix.contains(&(true, status)));
            let any = |status| mix.iter().any(|&(_, own)| own == status);
            let allowed = !unmet && (any(Pass) || any(Fail));
            prop_assert_eq!(verdict.progression == Progression::Allowed, allowed);
            prop_assert_eq!(verdict.overall == Overall::Healthy, allowed && !any(Fail) && prior == 0);
            prop_assert_eq!(verdict.overall == Overall::Unhealthy, mix.contains(&(true, Fail)));
        }
    }
}
