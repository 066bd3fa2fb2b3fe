//! The dashboard of `host project`, and its plan.

use std::io::{Result, Write};

use anstyle::Style;
use probehost_core::words;
use unicode_width::UnicodeWidthStr;

use super::{BAD, BOLD, DIM, DOUBTFUL, GOOD, padded, paint, safe};
use crate::platform::secrets::Secrets;
use crate::watch::project::{Check, Dashboard, Fault, Overall, Progression, Row, Status, Verdict};

const MOST_SHOWN: usize = 5;

pub(crate) fn dashboard(out: &mut impl Write, dashboard: &Dashboard) -> Result<()> {
    let Dashboard { project, revision, verdict, not_assessed, checks, prior_findings, .. } =
        dashboard;
    let Verdict { overall, progression, coverage, reason, next_action } = verdict;
    writeln!(out, "{}", paint(BOLD, "Project Health Dashboard"))?;
    writeln!(out, "Scope: {} ({revision})", safe(&project.to_string_lossy()))?;
    if !not_assessed.is_empty() {
        writeln!(
            out,
            "Not assessed: {}",
            words::list(&Vec::from_iter(not_assessed.iter().map(ToString::to_string)), 9)
        )?;
    }
    writeln!(out, "Coverage: {}\n", capitals(coverage))?;

    let width = checks.iter().map(|row| safe(&row.name).width()).max().unwrap_or(0).min(32);
    for Row { name, domain, mandatory, source, outcome } in checks {
        let whose = match outcome.failure {
            Some(Fault::Product) => "product: ",
            Some(Fault::SetUp) => "set-up: ",
            None => "",
        };
        let (status, name) = (
            paint(style(outcome.status), format!("{:<10}", outcome.status)),
            padded(&safe(name), width),
        );
        writeln!(
            out,
            "{domain:<12}  {name}  {}  {status}  {whose}{}",
            need(*mandatory),
            safe(&outcome.summary)
        )?;
        let reused = outcome
            .reused_from
            .map(|at| format!("reused from {}, since its inputs are unchanged", at.readable()));
        let more = (outcome.observations.len() > MOST_SHOWN)
            .then(|| "…and more, in the evidence".to_owned());
        let evidence = outcome
            .evidence
            .as_ref()
            .filter(|_| outcome.status != Status::Pass || more.is_some())
            .map(|file| file.display().to_string());
        let details = std::iter::once(source)
            .chain(outcome.observations.iter().take(MOST_SHOWN))
            .chain(&more)
            .chain(&reused)
            .chain(&evidence);
        details
            .filter(|line| !line.is_empty())
            .try_for_each(|line| writeln!(out, "{:16}{}", "", paint(DIM, safe(line))))?;
    }

    writeln!(out, "\nPrior findings:{}", if prior_findings.is_empty() { " none" } else { "" })?;
    for finding in prior_findings {
        writeln!(
            out,
            "  {} ({}), since {}: {}",
            safe(&finding.name),
            finding.domain,
            finding.since.readable(),
            safe(&finding.summary)
        )?;
        writeln!(out, "    {}", paint(DIM, safe(&finding.source)))?;
    }
    let look = match overall {
        Overall::Healthy => GOOD,
        Overall::NeedsAttention => DOUBTFUL,
        Overall::Unhealthy => BAD,
    };
    writeln!(out, "Overall: {} — {}", paint(look, overall), safe(reason))?;
    writeln!(
        out,
        "Progression: {}",
        paint(if *progression == Progression::Allowed { GOOD } else { BAD }, capitals(progression))
    )?;
    writeln!(out, "Next action: {}", safe(next_action.as_deref().unwrap_or("none")))
}

pub(crate) fn plan(
    out: &mut impl Write,
    checks: &[Check],
    network: bool,
    secrets: &Secrets,
) -> Result<()> {
    let width = checks.iter().map(|check| safe(&check.name).width()).max().unwrap_or(0).min(32);
    for check in checks {
        let settled = check
            .settled(network)
            .map(|(status, why)| format!("({status}: {why})"))
            .unwrap_or_default();
        let what = safe(&format!("{} {settled}", secrets.scrub(check.source())));
        writeln!(
            out,
            "{:<12}  {}  {}  {what}",
            check.domain,
            padded(&safe(&check.name), width),
            need(check.mandatory)
        )?;
    }
    writeln!(out, "\n{} planned. Nothing was run.", words::count(checks.len(), "check"))
}

fn need(mandatory: bool) -> &'static str {
    if mandatory { "mandatory" } else { "optional " }
}

fn capitals(word: &impl std::fmt::Debug) -> String {
    format!("{word:?}").to_uppercase()
}

fn style(status: Status) -> Style {
    match status {
        Status::Pass => GOOD,
        Status::Fail => BAD,
        Status::Unverified => DOUBTFUL,
        Status::Skipped | Status::NotApplicable => DIM,
    }
}
