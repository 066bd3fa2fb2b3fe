//! What integrations and routines have in common: an identity and a status.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Something that is watched, written as `kind:id`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct SubjectId(String);

impl SubjectId {
    pub(crate) fn integration(id: &str) -> Self {
        Self(format!("integration:{id}"))
    }

    pub(crate) fn routine(id: &str) -> Self {
        Self(format!("routine:{id}"))
    }

    /// A part of the monitor itself, such as one of its sources.
    pub(crate) fn monitor(part: &str) -> Self {
        Self(format!("monitor:{part}"))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// The id without its kind.
    pub(crate) fn local(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(_, id)| id)
    }
}

impl From<String> for SubjectId {
    fn from(written: String) -> Self {
        Self(written)
    }
}

impl AsRef<str> for SubjectId {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SubjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// How a subject is doing, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Paused,
    Healthy,
    /// It could not be checked.
    #[default]
    Unknown,
    /// It was checked, and gives no evidence either way.
    Unverifiable,
    Degraded,
    Broken,
}

impl Status {
    pub(crate) const ALL: [Self; 6] = [
        Self::Paused,
        Self::Healthy,
        Self::Unknown,
        Self::Unverifiable,
        Self::Degraded,
        Self::Broken,
    ];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Paused => "paused",
            Self::Healthy => "healthy",
            Self::Unknown => "unknown",
            Self::Unverifiable => "unverifiable",
            Self::Degraded => "degraded",
            Self::Broken => "broken",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
