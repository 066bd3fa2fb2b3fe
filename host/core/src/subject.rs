//! What all that is watched has in common: an identity and a status.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

/// Something that is watched, written as `kind:id`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
pub struct SubjectId(String);

/// What sort of thing a subject is.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Integration,
    Routine,
    Project,
    /// A resource of the machine, or its score.
    System,
    Process,
    Mcp,
    Log,
    /// An entry of the error catalogue, met in a log.
    Error,
    /// One of a host's tenants, as its operator sees it.
    Tenant,
    /// A vendor, across all of those.
    Vendor,
    /// A part of the monitor itself, such as one of its sources.
    Monitor,
}

/// A heading that subjects are listed under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Integrations,
    Routines,
    Projects,
    System,
    Fleet,
}

impl Section {
    pub const ALL: [Self; 5] =
        [Self::Integrations, Self::Routines, Self::Projects, Self::System, Self::Fleet];
}

/// Each kind, with what its ids start with and where it is listed. A kind whose subjects are plain
/// [checks](crate::check) needs only its row here: storing, alerting and showing them follow.
const KINDS: [(Kind, &str, Option<Section>); 11] = [
    (Kind::Integration, "integration:", Some(Section::Integrations)),
    (Kind::Routine, "routine:", Some(Section::Routines)),
    (Kind::Project, "project:", Some(Section::Projects)),
    (Kind::System, "system:", Some(Section::System)),
    (Kind::Process, "process:", Some(Section::System)),
    (Kind::Mcp, "mcp:", Some(Section::System)),
    (Kind::Log, "log:", Some(Section::System)),
    (Kind::Error, "error:", Some(Section::System)),
    (Kind::Tenant, "tenant:", Some(Section::Fleet)),
    (Kind::Vendor, "vendor:", Some(Section::Fleet)),
    (Kind::Monitor, "monitor:", None),
];

impl Kind {
    /// Whether an id, as it is written, is of this kind.
    pub fn includes(self, id: impl AsRef<str>) -> bool {
        id.as_ref().starts_with(self.prefix())
    }

    pub fn prefix(self) -> &'static str {
        KINDS.iter().find(|(kind, ..)| *kind == self).expect("every kind has a row").1
    }
}

impl SubjectId {
    pub fn new(kind: Kind, id: &str) -> Self {
        Self([kind.prefix(), id].concat())
    }

    pub fn integration(id: &str) -> Self {
        Self::new(Kind::Integration, id)
    }

    pub fn routine(id: &str) -> Self {
        Self::new(Kind::Routine, id)
    }

    pub fn monitor(part: &str) -> Self {
        Self::new(Kind::Monitor, part)
    }

    pub fn is(&self, kind: Kind) -> bool {
        kind.includes(self)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_in(&self, section: Section) -> bool {
        KINDS.iter().any(|&(_, prefix, own)| own == Some(section) && self.0.starts_with(prefix))
    }

    pub fn is_monitor(&self) -> bool {
        self.is(Kind::Monitor)
    }

    /// The id without its kind.
    pub fn local(&self) -> &str {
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

/// The subjects that a setting names: by id, `kind:id` or name, with `*` for any ending.
#[derive(Clone, Debug, Default)]
pub struct Selection(Vec<String>);

impl Selection {
    pub fn new(patterns: Vec<String>) -> Self {
        Self(patterns.iter().map(|pattern| pattern.to_lowercase()).collect())
    }

    pub fn is_all(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, subject: &SubjectId, name: &str) -> bool {
        let fits = |text: &str| {
            let text = text.to_lowercase();
            self.0.iter().any(|pattern| match pattern.strip_suffix('*') {
                Some(start) => text.starts_with(start),
                None => text == *pattern,
            })
        };
        self.is_all() || [subject.as_str(), subject.local(), name].into_iter().any(fits)
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&if self.is_all() { "everything".into() } else { self.0.join(", ") })
    }
}

/// How a subject is doing, from best to worst.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Status {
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
    pub const ALL: [Self; 6] = [
        Self::Paused,
        Self::Healthy,
        Self::Unknown,
        Self::Unverifiable,
        Self::Degraded,
        Self::Broken,
    ];

    /// For a message, which avoids the names that only engineers know.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Paused => "is paused",
            Self::Healthy => "is working",
            Self::Unknown => "could not be checked",
            Self::Unverifiable => "can't be confirmed to be working",
            Self::Degraded => "needs attention",
            Self::Broken => "is not working",
        }
    }

    pub fn as_str(self) -> &'static str {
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

/// How many subjects have each status.
#[derive(Clone, Copy, Default)]
pub struct Census([usize; Status::ALL.len()]);

impl Census {
    pub fn count(self, status: Status) -> usize {
        self.0[status as usize]
    }

    pub fn healthy(self) -> usize {
        self.count(Status::Healthy)
    }

    /// All but those that are paused.
    pub fn watched(self) -> usize {
        self.0.iter().sum::<usize>() - self.count(Status::Paused)
    }

    pub fn worst(self) -> Option<Status> {
        Status::ALL.into_iter().rfind(|&status| self.count(status) > 0)
    }
}

impl FromIterator<Status> for Census {
    fn from_iter<I: IntoIterator<Item = Status>>(statuses: I) -> Self {
        let mut census = Self::default();
        statuses.into_iter().for_each(|status| census.0[status as usize] += 1);
        census
    }
}

/// A map of the statuses that occur.
impl Serialize for Census {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let counts = Status::ALL.map(|status| (status, self.count(status)));
        serializer.collect_map(counts.into_iter().filter(|&(_, count)| count > 0))
    }
}

impl<'de> Deserialize<'de> for Census {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let counts = std::collections::BTreeMap::<Status, usize>::deserialize(deserializer)?;
        Ok(Self(Status::ALL.map(|status| counts.get(&status).copied().unwrap_or(0))))
    }
}

/// `7/8 healthy`.
impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} healthy", self.healthy(), self.watched())
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
