//! The clock, which the rules are never allowed to read for themselves.

use std::time::{Instant, SystemTime};

use probehost_core::time::{Seconds, Time};

pub(crate) fn now() -> Time {
    SystemTime::now().into()
}

/// The time as it passes, from the real one or from one that was given in its place.
#[derive(Clone, Copy)]
pub(crate) struct Clock(Option<(Time, Instant)>);

impl Clock {
    pub(crate) fn new(pretend: Option<Time>) -> Self {
        Self(pretend.map(|start| (start, Instant::now())))
    }

    pub(crate) fn now(self) -> Time {
        self.0.map_or_else(now, |(start, since)| start + since.elapsed().as_secs() as Seconds)
    }

    pub(crate) fn is_pretend(self) -> bool {
        self.0.is_some()
    }
}

/// When this machine was last started.
pub(crate) fn booted_at() -> Option<Time> {
    Some(Time::from_epoch(procfs::boot_time_secs().ok()?.try_into().ok()?))
}
