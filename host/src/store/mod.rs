//! All that the host keeps for a tenant, behind one interface that speaks of no file.

pub(crate) mod action_log;
mod backend;
pub(crate) mod backup;
mod conversations;
mod document;
mod import;
pub(crate) mod keys;
mod local;
pub(crate) mod postgres;
mod retention;
mod rows;
#[cfg(test)]
mod tests;
mod views;

use std::io;
use std::time::Duration;

use probehost_core::grant::Approvals;
use probehost_core::history::{Past, Total};
use probehost_core::routines::{Definitions, KeptRun, ScrubbedPing};
use probehost_core::size::{KIB, MIB};
use probehost_core::state::State;
use probehost_core::subject::SubjectId;
use probehost_core::time::Time;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

pub(crate) use self::backend::Backend;
pub(crate) use self::conversations::{Conversation, Conversations};
pub(crate) use self::document::{Document, Family, REPLIES};
pub(crate) use self::views::{IntegrationsView, RoutinesView};
use crate::platform::files::Keep;
use crate::platform::input::{InputError, Source};
use crate::platform::{Home, files, random, root};

/// Longer than a cycle whose probes and deliveries all run to their limits.
const WAIT_FOR_LEASE: Duration = Duration::from_secs(180);

/// Past this size, they are put in their records without waiting for a turn.
pub(crate) const MANY_PINGS_WAITING: u64 = 16 * MIB as u64;
/// Past this size, their records cannot be written, and no more pings are taken.
const MOST_PINGS_WAITING: u64 = 256 * MIB as u64;

/// One tenant's part of a back end. Its methods may block.
pub(crate) trait Store: Send + Sync {
    /// The state as it stands, without changing anything.
    fn peek(&self, part: &Part) -> Result<State, OpenError>;

    fn state(&self) -> Result<State, OpenError> {
        self.peek(&Part::Whole)
    }

    /// Differs once the state has been committed again.
    fn version(&self) -> Version;

    fn archive(&self) -> Box<dyn Archive>;

    /// The right to change the state, with its newest copy, unless that is [`OpenError::Busy`].
    fn try_lease(&self, part: &Part) -> Result<(Box<dyn Lease>, State), OpenError>;

    /// The sole right to some work that needs no lease, unless another has it.
    fn try_claim(&self, work: &str) -> Result<Option<Claim>, OpenError>;

    /// Returns once the pings would outlast a crash, and gives the size of all that are waiting.
    fn add_pings(&self, pings: &[ScrubbedPing]) -> io::Result<u64>;

    /// Hands over any pings that are waiting, oldest first, and forgets them if `settle` succeeds.
    fn take_pings(&self, settle: &mut dyn FnMut(Pings<'_>) -> io::Result<()>) -> io::Result<()>;

    fn read(&self, document: Document<'_>) -> io::Result<Option<Vec<u8>>>;

    fn write(&self, document: Document<'_>, content: &str) -> io::Result<()>;

    /// Writes what cannot be had again, in place of `before`. If that fails, a back end may go on trying,
    /// but only while the document is still `before`.
    fn write_irreplaceable(
        &self,
        document: Document<'_>,
        _before: Option<&str>,
        content: &str,
    ) -> io::Result<()> {
        self.write(document, content)
    }

    /// Writes a document unless there is one.
    fn create(&self, document: Document<'_>, content: &str) -> io::Result<()>;

    fn remove(&self, document: Document<'_>) -> io::Result<()>;

    /// Differs once a document has been written or removed.
    fn version_of(&self, document: Document<'_>) -> Version;

    /// Where a document is, for a message.
    fn place_of(&self, document: Document<'_>) -> String;

    /// The key of each document of one kind.
    fn keys(&self, family: Family) -> io::Result<Vec<String>>;

    /// Fails if the back end is away, or has been since some work began. What that work found may
    /// then be for want of a key or a list, and must not be believed.
    fn check_reached_since(&self, _began: Time) -> Result<(), OpenError> {
        Ok(())
    }
}

/// How much of the state is wanted. More may be given.
#[derive(Clone, PartialEq)]
pub(crate) enum Part {
    Whole,
    /// Of the routines only these, and of their alert state only theirs and what the outbox speaks of.
    Routines(Vec<String>),
}

impl Part {
    pub(crate) const NO_ROUTINES: Self = Self::Routines(Vec::new());
}

/// Held across processes until it is dropped, or its process dies.
pub(crate) type Claim = Box<dyn Hold>;

pub(crate) trait Hold: Send + Sync {
    /// False once its process has been taken for dead, as after a long pause.
    fn is_held(&self) -> bool {
        true
    }
}

impl Hold for () {}

/// What a commit does to the history, beside adding to it.
#[derive(Clone, Copy)]
pub(crate) enum Upkeep<'a> {
    None,
    /// Forgets what is old by this time.
    Prune(Time),
    /// First forgets all of it, and takes these totals.
    StartOver(&'a [(SubjectId, Total)]),
}

/// All of a tenant's history, oldest first.
#[derive(Default, Serialize, serde::Deserialize)]
pub(crate) struct Archived {
    changes: Vec<probehost_core::history::Change>,
    totals: Vec<(SubjectId, Total)>,
    runs: Vec<(String, KeptRun)>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum CommitError {
    /// It says where the state went instead, if anywhere. Work goes on.
    #[error("{0}")]
    KeptElsewhere(String),
    /// Nothing may be done on the strength of that state.
    #[error(transparent)]
    Refused(OpenError),
}

/// The history, read a subject at a time. What cannot be read is empty.
pub(crate) trait Archive {
    /// From `since` on, and from the start of any trouble that was going on then.
    fn past(&self, subject: &SubjectId, since: Time) -> Past;

    /// The same, for a caller that has no use for the reasons.
    fn statuses(&self, subject: &SubjectId, since: Time) -> Past {
        self.past(subject, since)
    }
    /// Newest first.
    fn runs(&self, routine: &str) -> Vec<KeptRun>;
    /// The latest so many times that any subject went into trouble, newest first.
    fn troubles(&self, since: Time, most: u32) -> Vec<(SubjectId, Time)>;
}

/// Only one exists for a tenant at a time, across processes. Dropping it gives it up.
pub(crate) trait Lease: Send {
    /// Saves the state, and moves what is `unsaved` in it to the history, in one transaction.
    fn commit(&mut self, state: &mut State, upkeep: Upkeep<'_>) -> Result<(), CommitError>;

    fn archived(&self) -> Result<Archived, String>;

    /// Replaces the JSON files that other programs read. Needs the whole state.
    fn publish(&self, state: &State) -> Result<(), String>;

    /// What was set aside or could not be imported.
    fn warnings(&self) -> &[String];
}

pub(crate) type Version = Option<u64>;
pub(crate) type Pings<'a> = &'a mut dyn Iterator<Item = io::Result<ScrubbedPing>>;

impl dyn Store + '_ {
    /// Waits for whoever holds the lease, and tells `waiting` if it has to.
    pub(crate) async fn lease(
        &self,
        part: &Part,
        waiting: impl Fn(),
    ) -> Result<(Box<dyn Lease>, State), OpenError> {
        let started = Instant::now();
        loop {
            match self.try_lease(part) {
                Err(OpenError::Busy(_)) if started.elapsed() < WAIT_FOR_LEASE => waiting(),
                leased => return leased,
            }
            pause_after(started).await;
        }
    }

    /// Waits for whoever has the claim, up to a point.
    pub(crate) async fn claim(&self, work: &str) -> Option<Claim> {
        let started = Instant::now();
        while started.elapsed() < WAIT_FOR_LEASE {
            if let Some(claim) = self.try_claim(work).ok()? {
                return Some(claim);
            }
            pause_after(started).await;
        }
        None
    }

    pub(crate) fn text(&self, document: Document<'_>) -> Result<Option<Source>, InputError> {
        Source::from_read(self.place_of(document), self.read(document))
    }

    /// A document, if it is there and whole. The error is a shortage, which says nothing about it.
    pub(crate) fn json<T: DeserializeOwned>(
        &self,
        document: Document<'_>,
    ) -> io::Result<Option<T>> {
        let bytes = files::unless_damaged(self.read(document))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub(crate) fn write_json(
        &self,
        document: Document<'_>,
        value: &impl Serialize,
    ) -> io::Result<()> {
        self.write(document, &serde_json::to_string(value)?)
    }

    /// A document that must not be taken for empty when it is damaged.
    fn strict_json<T: DeserializeOwned + Default>(
        &self,
        document: Document<'_>,
    ) -> Result<T, InputError> {
        let Some(source) = self.text(document)? else { return Ok(T::default()) };
        source.json(|top| {
            serde_json::from_value(top.to_json()).map_err(|error| top.error(error.to_string()))
        })
    }

    /// Whether a tenant's folder carries the mark that was made with its state.
    pub(crate) fn has_own_folder(&self, home: &Home) -> bool {
        let in_folder = home.root.read_bytes(root::TENANT_MARK, KIB).ok().flatten();
        in_folder.is_some() && in_folder == self.read(Document::FolderMark).ok().flatten()
    }

    fn mark_folder(&self, home: &Home) -> io::Result<()> {
        let mark = random::name();
        self.write(Document::FolderMark, &mark)?;
        home.root.replace(root::TENANT_MARK, Keep::Shared, |file| file.write_all(mark.as_bytes()))
    }

    pub(crate) fn registered(&self) -> Result<Definitions, InputError> {
        self.strict_json(Document::Registered)
    }

    pub(crate) fn approvals(&self) -> Result<Approvals, InputError> {
        self.strict_json(Document::Approvals)
    }

    pub(crate) fn save_approvals(&self, approvals: &Approvals) -> io::Result<()> {
        self.write(Document::Approvals, &serde_json::to_string_pretty(approvals)?)
    }
}

/// Most holders let go within milliseconds.
async fn pause_after(started: Instant) {
    sleep((started.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(50))).await;
}

impl dyn Lease {
    /// Commits a change that was made between cycles, and publishes it.
    pub(crate) fn save_all(&mut self, state: &mut State) -> io::Result<()> {
        match self.commit(state, Upkeep::None) {
            Err(CommitError::Refused(why)) => Err(io::Error::other(why)),
            saved => saved
                .map_err(|why| why.to_string())
                .and(self.publish(state))
                .map_err(io::Error::other),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error("another cycle has been running on {0} for too long")]
    Busy(String),
    #[error("{0} was written by a newer release of probehost")]
    Newer(String),
    #[error("the state in {0} could not be read: {1}")]
    Unread(String, io::Error),
    /// It cannot be reached, it failed, or it has given the tenant to another host.
    #[error("the database {0}")]
    Away(String),
}

impl OpenError {
    pub(crate) fn is_away(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Self::Away(_)))
    }
}

fn too_many_pings() -> io::Error {
    io::Error::other("too many pings are waiting for their records to be written")
}

/// A status or an outcome, by the name that it is stored under.
fn named<T: DeserializeOwned>(name: impl AsRef<str>) -> Option<T> {
    T::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name.as_ref()))
        .ok()
}
