//! All that the host keeps for a tenant, behind one interface that speaks of no file.

pub(crate) mod action_log;
mod conversations;
mod import;
pub(crate) mod keys;
mod local;
mod views;

use std::io;
use std::time::Duration;

use probehost_core::grant::Approvals;
use probehost_core::history::Past;
use probehost_core::routines::{Definitions, KeptRun, ScrubbedPing};
use probehost_core::state::State;
use probehost_core::subject::SubjectId;
use probehost_core::time::Time;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

pub(crate) use self::conversations::{Conversation, Conversations};
pub(crate) use self::local::LocalStore;
pub(crate) use self::views::{IntegrationsView, RoutinesView};
use crate::platform::files;
use crate::platform::input::{InputError, Source};

/// Longer than a cycle whose probes and deliveries all run to their limits.
const WAIT_FOR_LEASE: Duration = Duration::from_secs(180);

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
    fn try_claim(&self, work: &str) -> Option<Claim>;

    /// Returns once the pings would outlast a crash, and gives the size of all that are waiting.
    fn add_pings(&self, pings: &[ScrubbedPing]) -> io::Result<u64>;

    /// Hands over any pings that are waiting, oldest first, and forgets them if `settle` succeeds.
    fn take_pings(&self, settle: &mut dyn FnMut(Pings<'_>) -> io::Result<()>) -> io::Result<()>;

    fn read(&self, document: Document<'_>) -> io::Result<Option<Vec<u8>>>;

    fn write(&self, document: Document<'_>, content: &str) -> io::Result<()>;

    /// Writes a document unless there is one.
    fn create(&self, document: Document<'_>, content: &str) -> io::Result<()>;

    fn remove(&self, document: Document<'_>) -> io::Result<()>;

    /// Differs once a document has been written or removed.
    fn version_of(&self, document: Document<'_>) -> Version;

    /// Where a document is, for a message.
    fn place_of(&self, document: Document<'_>) -> String;

    /// The key of each [`Document::Reply`].
    fn inbox(&self) -> io::Result<Vec<String>>;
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
pub(crate) type Claim = Box<dyn Send + Sync>;

/// The history, read a subject at a time. What cannot be read is empty.
pub(crate) trait Archive {
    /// From `since` on, and from the start of any trouble that was going on then.
    fn past(&self, subject: &SubjectId, since: Time) -> Past;

    /// Newest first.
    fn runs(&self, routine: &str) -> Vec<KeptRun>;
    /// The latest so many times that any subject went into trouble, newest first.
    fn troubles(&self, since: Time, most: u32) -> Vec<(SubjectId, Time)>;
}

/// Only one exists for a tenant at a time, across processes. Dropping it gives it up.
pub(crate) trait Lease: Send {
    /// Saves the state, and moves what is `unsaved` in it to the history, in one transaction. With a
    /// `prune_at`, also forgets history that is old by then. The error says where the state went
    /// instead, if anywhere.
    fn commit(&mut self, state: &mut State, prune_at: Option<Time>) -> Result<(), String>;

    /// Replaces the JSON files that other programs read. Needs the whole state.
    fn publish(&self, state: &State) -> Result<(), String>;

    /// What was set aside or could not be imported.
    fn warnings(&self) -> &[String];
}

pub(crate) type Version = Option<u64>;
pub(crate) type Pings<'a> = &'a mut dyn Iterator<Item = io::Result<ScrubbedPing>>;

/// A private text that is kept apart from the state, and needs no lease. Each key is a fingerprint.
#[derive(Clone, Copy)]
pub(crate) enum Document<'a> {
    Approvals,
    AccessKey,
    PingKey,
    OperatorKey,
    LastGoodSettings,
    /// The routines that were registered with the host.
    Registered,
    ActionLog,
    /// What a probe keeps between checks.
    Memo(&'a str),
    /// What Slack pushed, from its acknowledgement until it is handled.
    Reply(&'a str),
    /// The latest refresh token that descends from the one that the operator gave.
    RotatedToken(&'a str),
    /// A refresh token has been sent, with no telling what came of that.
    SentToken(&'a str),
    /// A refresh token has been traded without being replaced.
    ReusableToken(&'a str),
}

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
            if let Some(claim) = self.try_claim(work) {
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
        self.commit(state, None).and(self.publish(state)).map_err(io::Error::other)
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
}
