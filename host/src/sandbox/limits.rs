//! What one run of a component may use, and the ways in which a run can go wrong.

use std::fmt::Display;
use std::time::Duration;

use probehost_core::size::{KIB, MIB};
use probehost_core::words;
use probehost_core::words::size;
use wasmtime::component::ResourceTableError;
use wasmtime::{ResourceLimiter, Trap};

use crate::platform::Context;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// Includes instantiation and waiting for the network.
    pub(crate) wall: Duration,
    pub(super) cpu: Duration,
    /// All of its memories and tables together.
    pub(crate) memory: usize,
    pub(crate) requests: usize,
    /// All of its requests' paths, headers and bodies together.
    pub(crate) sent: usize,
    /// One reply, after decompression.
    pub(crate) reply: usize,
    /// Its grant, report and log together.
    pub(crate) output: usize,
    pub(super) handles: usize,
}

impl Limits {
    pub(crate) fn of(context: &Context) -> Self {
        Self { wall: context.time_limit, ..Self::default() }
    }

    /// A source reads many pages, and lists up to `most` routines.
    pub(crate) fn for_listing(wall: Duration, most: usize) -> Self {
        Self {
            wall,
            cpu: Duration::from_secs(10),
            requests: 1000,
            sent: MIB,
            reply: 16 * MIB,
            output: (64 * KIB + most * 12 * KIB).min(128 * MIB),
            ..Self::default()
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            wall: Duration::from_secs(20),
            cpu: Duration::from_secs(2),
            memory: 64 * MIB,
            requests: 20,
            sent: 256 * KIB,
            reply: 4 * MIB,
            output: 64 * KIB,
            handles: 256,
        }
    }
}

/// Why a component gave no result. Each reads on from "The probe".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("did not finish within {} s", .0.as_secs_f32())]
    Wall(Duration),
    #[error("used more than {} s of processor time", .0.as_secs_f32())]
    Cpu(Duration),
    #[error("used more than {} of memory", size(*.0))]
    Memory(usize),
    #[error("overflowed its stack")]
    Stack,
    #[error("wrote more than {} of output", size(*.0))]
    Output(usize),
    #[error("tried to send more than {}", size(*.0))]
    Sent(usize),
    #[error("held too many handles")]
    Handles,
    #[error("was denied {0}")]
    Denied(String),
    #[error("asked for what no probe may have: {0}")]
    Grant(String),
    #[error("refused its settings: {0}")]
    Settings(String),
    #[error("crashed: {0}")]
    Crash(String),
    #[error("could not be loaded: {0}")]
    Unloadable(String),
}

impl Fault {
    pub(super) fn unloadable(error: impl Display) -> Self {
        Self::Unloadable(words::line(&format!("{error:#}"), 300))
    }

    /// The fault behind an error from a call into a guest.
    pub(super) fn behind(error: &wasmtime::Error) -> Self {
        if let Some(fault) = error.downcast_ref::<Self>() {
            return fault.clone();
        }
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(Trap::StackOverflow), _) => Self::Stack,
            (Some(Trap::UnreachableCodeReached), _) => Self::Crash("it panicked".into()),
            (_, Some(ResourceTableError::Full)) => Self::Handles,
            _ => Self::Crash(words::line(&error.root_cause().to_string(), 200)),
        }
    }
}

/// An amount that a guest may use up.
pub(super) struct Budget {
    left: usize,
    fault: Fault,
}

impl Budget {
    pub(super) fn new(amount: usize, fault: fn(usize) -> Fault) -> Self {
        Self { left: amount, fault: fault(amount) }
    }

    pub(super) fn spend(&mut self, amount: usize) -> Result<(), Fault> {
        self.left = self.left.checked_sub(amount).ok_or_else(|| self.fault.clone())?;
        Ok(())
    }

    /// Pays for one call that carries these strings. An empty call is not free.
    pub(super) fn spend_on(&mut self, texts: &[&str]) -> Result<(), Fault> {
        self.spend(16 + texts.iter().map(|text| text.len()).sum::<usize>())
    }
}

/// One budget for all memories and tables, since a component may have many of each.
impl ResourceLimiter for Budget {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.spend(to.saturating_sub(from))?;
        Ok(true)
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.spend(to.saturating_sub(from).saturating_mul(size_of::<usize>()))?;
        Ok(true)
    }

    fn instances(&self) -> usize {
        100
    }

    fn tables(&self) -> usize {
        32
    }

    fn memories(&self) -> usize {
        4
    }
}
