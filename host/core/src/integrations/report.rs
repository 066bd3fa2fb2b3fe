//! What one check of one integration found.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::scrub::Redactor;
use crate::time::Time;

/// Each layer's name and the question that it answers.
pub(super) const LAYERS: [(&str, &str); 5] = [
    ("Credential present", "Is there a key?"),
    ("Token valid", "Does the vendor accept it?"),
    ("Scope adequate", "Is it allowed what it needs?"),
    ("Capability discovery", "Can it find anything to work with?"),
    ("Functional read", "Does a real read work?"),
];

pub const CREDENTIAL: usize = 0;
pub const VALIDITY: usize = 1;
pub(super) const PERMISSIONS: usize = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum LayerStatus {
    Pass,
    Fail,
    Warn,
    Unknown,
    #[default]
    Skipped,
}

impl LayerStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Warn => "warn",
            Self::Unknown => "unknown",
            Self::Skipped => "skipped",
        }
    }
}

/// One layer's result.
#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub status: LayerStatus,
    /// A stable name for the problem.
    pub cause: String,
    /// The problem clears by itself, as a rate limit does.
    pub passing: bool,
    pub detail: String,
    pub observation: String,
    pub remedy: String,
}

impl Finding {
    pub fn new(status: LayerStatus, cause: &str, observation: impl Into<String>) -> Self {
        Self { status, cause: cause.into(), observation: observation.into(), ..Self::default() }
    }

    pub fn unknown(observation: impl Into<String>) -> Self {
        Self::new(LayerStatus::Unknown, "", observation)
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }
}

/// A layer that was not tried is `None`.
#[derive(Debug, Default)]
pub struct Report {
    pub layers: [Option<Finding>; 5],
    pub capabilities: Vec<String>,
    pub expires_at: Option<Time>,
    pub balance: Option<Balance>,
}

/// What is left of a cap at which a key stops working.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Balance {
    pub remaining: f64,
    pub limit: f64,
    pub unit: String,
}

impl std::fmt::Display for Balance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [remaining, limit] =
            [self.remaining, self.limit].map(|amount| (amount * 100.0).round() / 100.0);
        write!(f, "{remaining} of {limit} {}", self.unit)
    }
}

impl Report {
    pub fn scrub(&mut self, redactor: &Redactor) {
        let findings = self.layers.iter_mut().flatten();
        let texts = findings.flat_map(|found| {
            [&mut found.cause, &mut found.detail, &mut found.observation, &mut found.remedy]
        });
        for text in texts
            .chain(&mut self.capabilities)
            .chain(self.balance.iter_mut().map(|balance| &mut balance.unit))
            .filter(|text| !text.is_empty())
        {
            *text = redactor.scrub(std::mem::take(text));
        }
    }

    /// A check that ended at one layer.
    pub fn stopped(layer: usize, finding: Finding) -> Self {
        let mut report = Self::default();
        report.layers[layer] = Some(finding);
        report
    }
}
