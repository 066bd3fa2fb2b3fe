//! Rate limits, as token buckets.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::platform::locked;

/// A burst may spend this much of the allowance at once.
const BURST: Duration = Duration::from_secs(5);
const MOST_REMEMBERED: usize = 20_000;

/// For each caller, the time up to which its allowance has been spent.
pub(super) struct Limiter<K>(Mutex<HashMap<K, Instant>>);

impl<K> Default for Limiter<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash> Limiter<K> {
    pub(super) fn allows(&self, caller: K, per_second: u32, now: Instant) -> bool {
        let mut callers = locked(&self.0);
        if callers.len() >= MOST_REMEMBERED {
            callers.clear();
        }
        let spent = callers.entry(caller).or_insert(now);
        let next = now.max(*spent) + Duration::from_secs(1) / per_second;
        let allowed = next <= now + BURST;
        if allowed {
            *spent = next;
        }
        allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_allowed_and_then_only_the_rate() {
        let (limiter, start) = (Limiter::default(), Instant::now());
        let allowed = |caller, at| {
            (0..100).filter(|_| limiter.allows(caller, 10, start + Duration::from_secs(at))).count()
        };
        assert_eq!([allowed('a', 0), allowed('a', 1), allowed('b', 1)], [50, 10, 50]);
    }
}
