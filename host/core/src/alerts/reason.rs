//! The reason behind each alert decision, which `host explain` prints.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::time::Time;
use crate::words;

/// Why a cycle did or did not raise a message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "camelCase")]
pub enum Reason {
    #[default]
    NothingWrong,
    NewStatus,
    NewCause,
    NowDeliverable,
    ReminderDue,
    Recovered,
    UncheckedTooLong,
    NotWatched,
    NoProbe,
    AwaitingFailures {
        seen: u32,
        needed: u32,
    },
    AwaitingSuccesses {
        seen: u32,
        needed: u32,
    },
    AwaitingConfirmation,
    FailedMeanwhile,
    KeepsFailing,
    Settling {
        until: Time,
        runs: u32,
    },
    AwaitingVerdict {
        until: Time,
    },
    AwaitingDelivery,
    Inconclusive,
    Silent {
        until: Time,
    },
    NoMoreReminders,
    Silenced {
        until: Time,
    },
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (raised, why) = match self {
            Self::NewStatus => (true, "its status changed".into()),
            Self::NewCause => (true, "the problem has a new cause".into()),
            Self::NowDeliverable => (true, "until now there was nowhere to send it".into()),
            Self::ReminderDue => (true, "a reminder was due".into()),
            Self::Recovered => (true, "it is healthy again".into()),
            Self::UncheckedTooLong => (true, "it has gone too long without a verdict".into()),
            Self::FailedMeanwhile => (true, "a run failed, though a later one worked".into()),
            Self::KeepsFailing => (true, "this is its third incident within a day".into()),
            Self::AwaitingConfirmation => {
                (false, "the fault may pass, unless the next check sees it too".into())
            }
            Self::Settling { until, runs: 0 } => {
                (false, format!("it has kept failing, and must stay healthy until {until}"))
            }
            Self::Settling { until, runs } => {
                let runs = words::count(*runs, "more run");
                (
                    false,
                    format!(
                        "it has kept failing, and must stay healthy until {until} and for {runs}"
                    ),
                )
            }
            Self::NothingWrong => (false, "nothing is wrong".into()),
            Self::NotWatched => (false, "it is not being watched".into()),
            Self::NoProbe => (false, "its type has never had a probe".into()),
            Self::AwaitingFailures { seen, needed } => {
                (false, format!("it has failed {seen} of the {needed} checks in a row that alert"))
            }
            Self::AwaitingSuccesses { seen, needed } => (
                false,
                format!("it has passed {seen} of the {needed} checks in a row that restore"),
            ),
            Self::AwaitingVerdict { until } => {
                (false, format!("it could not be checked, which is worth a notice from {until}"))
            }
            Self::AwaitingDelivery => (false, "the last message is still undelivered".into()),
            Self::Inconclusive => (false, "a passing fault hides the alerted problem".into()),
            Self::Silent { until } => {
                (false, format!("it has been alerted; a reminder is due at {until}"))
            }
            Self::Silenced { until } => {
                (false, format!("it is silenced, or under maintenance, until {until}"))
            }
            Self::NoMoreReminders => {
                (false, "it has been alerted, and gets no more reminders".into())
            }
        };
        write!(
            f,
            "{} raised, because {why}.",
            if raised { "A message was" } else { "No message was" }
        )
    }
}
