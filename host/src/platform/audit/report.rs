//! Uptime and recovery, worked out from the records. Pure.

use std::collections::HashMap;

use probehost_core::subject::Kind;
use probehost_core::time::{Seconds, Time};
use serde::Serialize;

use super::Record;

/// The actions that the report is made from.
pub(crate) const CHECKED: &str = "health_check";
pub(crate) const BEGAN: &str = "incident";
pub(crate) const RECOVERED: &str = "recovered";
pub(crate) const ESCALATED: &str = "escalated";
/// It ended without the monitor's help.
pub(crate) const RESOLVED: &str = "resolved";

#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    pub(crate) from: Option<Time>,
    pub(crate) to: Option<Time>,
    pub(crate) health_checks: usize,
    /// The share of the time in which nothing was down. An error in a log is not downtime.
    pub(crate) uptime: Option<f64>,
    pub(crate) incidents: usize,
    pub(crate) recovered: usize,
    pub(crate) escalated: usize,
    /// Of the incidents that were either recovered from or escalated.
    pub(crate) recovery_rate: Option<f64>,
    pub(crate) mean_seconds_to_recover: Option<Seconds>,
}

/// Takes records oldest first.
#[derive(Default)]
pub(crate) struct Tally {
    report: Report,
    open: HashMap<String, Time>,
    down: Seconds,
    ended: Vec<Seconds>,
}

impl Tally {
    pub(crate) fn wants(record: &Record) -> bool {
        record.actor == "probehost"
            && [CHECKED, BEGAN, RECOVERED, ESCALATED, RESOLVED].contains(&&*record.action)
    }

    pub(crate) fn add(&mut self, Record { timestamp: at, action, subject, details, .. }: Record) {
        let report = &mut self.report;
        if self.open.keys().any(|subject| !Kind::Error.includes(subject)) {
            self.down += at - report.to.unwrap_or(at);
        }
        (report.from, report.to) = (report.from.or(Some(at)), Some(at));
        let subject = subject.unwrap_or_default();
        match action.as_str() {
            CHECKED => {
                report.health_checks += 1;
                // What went down before the first of these records is down all the same.
                if report.health_checks == 1
                    && let Some(down) = details.get("down").and_then(|down| down.as_array())
                {
                    for each in down.iter().filter_map(|each| each.as_str()) {
                        self.open.entry(each.into()).or_insert(at);
                    }
                }
            }
            BEGAN => {
                report.incidents += 1;
                self.open.entry(subject).or_insert(at);
            }
            ESCALATED => report.escalated += 1,
            _ => {
                report.recovered += usize::from(action == RECOVERED);
                let began = self
                    .open
                    .remove(&subject)
                    .filter(|_| action == RECOVERED || !Kind::Error.includes(&subject));
                self.ended.extend(began.map(|began| at - began));
            }
        }
    }

    pub(crate) fn finish(self) -> Report {
        let Report { from, to, recovered, escalated, .. } = self.report;
        let span = from.zip(to).map(|(from, to)| to - from).filter(|&span| span > 0);
        Report {
            uptime: span.map(|span| 1.0 - self.down as f64 / span as f64),
            recovery_rate: (recovered + escalated > 0)
                .then(|| recovered as f64 / (recovered + escalated) as f64),
            mean_seconds_to_recover: self
                .ended
                .iter()
                .sum::<Seconds>()
                .checked_div(self.ended.len() as Seconds),
            ..self.report
        }
    }
}
