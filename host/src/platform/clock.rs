//! The clock, which the rules are never allowed to read for themselves.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use probehost_core::time::{Seconds, Time};

/// How many milliseconds this machine's clock is behind the one that it follows.
static BEHIND: AtomicI64 = AtomicI64::new(0);
/// A smaller difference may be only the time that the answer took.
const LEAST_CORRECTION_MS: i64 = 200;

pub(crate) fn now() -> Time {
    (SystemTime::UNIX_EPOCH + since_epoch()).into()
}

pub(crate) fn since_epoch() -> Duration {
    let (own, behind) =
        (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), BEHIND.load(Relaxed));
    let by = Duration::from_millis(behind.unsigned_abs());
    if behind < 0 { own.saturating_sub(by) } else { own + by }
}

/// Hosts that share a database all go by its clock, which has just shown this time.
pub(crate) fn follow(epoch_ms: i64) {
    let error = epoch_ms - since_epoch().as_millis() as i64;
    if error.abs() > LEAST_CORRECTION_MS {
        BEHIND.fetch_add(error, Relaxed);
    }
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
