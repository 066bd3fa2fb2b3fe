//! Deciding whose work goes next, so that no tenant or vendor can take up the host.
//!
//! Every queue is first come, first served, and a tenant has only a few places in each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;

/// A cycle that is older than this is waiting for the network, and not for a processor.
const STARTING_FOR: Duration = Duration::from_millis(66);
const STARTING_PER_CORE: usize = 4;

/// Shared by all tenants.
pub(crate) struct Admission {
    cycles: Arc<Semaphore>,
    /// Where vendors answer at once, more of these would only crowd each other out of the caches.
    starting_cycles: Arc<Semaphore>,
    /// One permit for each check that could use all the memory it is allowed.
    memory: Arc<Semaphore>,
    origins: Mutex<HashMap<String, Weak<Semaphore>>>,
    per_origin: usize,
}

impl Admission {
    pub(crate) fn new(cycles: usize, checks: usize, per_origin: usize) -> Arc<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Arc::new(Self {
            cycles: Semaphore::new(cycles).into(),
            starting_cycles: Semaphore::new(STARTING_PER_CORE * cores).into(),
            memory: Semaphore::new(checks).into(),
            origins: Mutex::default(),
            per_origin,
        })
    }

    fn origin(&self, origin: &str) -> Arc<Semaphore> {
        let mut origins = self.origins.lock().unwrap_or_else(PoisonError::into_inner);
        origins.get(origin).and_then(Weak::upgrade).unwrap_or_else(|| {
            origins.retain(|_, queue| queue.strong_count() > 0);
            let queue = Arc::new(Semaphore::new(self.per_origin));
            origins.insert(origin.into(), Arc::downgrade(&queue));
            queue
        })
    }
}

/// One tenant's way in.
pub(crate) struct Share {
    admission: Arc<Admission>,
    checks: Arc<Semaphore>,
}

/// What a tenant asks to be admitted for.
pub(crate) enum Work<'a> {
    Cycle,
    /// A probe's check against one origin.
    Check(&'a str),
    /// A run of a component that uses no network.
    Component,
}

impl Share {
    pub(crate) fn new(admission: &Arc<Admission>, checks_at_once: usize) -> Self {
        Self { admission: admission.clone(), checks: Semaphore::new(checks_at_once).into() }
    }

    pub(super) async fn admit(&self, work: Work<'_>) -> Admitted {
        let (all, mut admitted) = (&self.admission, Admitted::default());
        let queues: &[_] = match work {
            Work::Cycle => &[&all.cycles],
            // Memory is taken last, so that checks queued behind a slow vendor hold none.
            Work::Check(origin) => &[&self.checks, &all.origin(origin), &all.memory],
            Work::Component => &[&self.checks, &all.memory],
        };
        for queue in queues {
            admitted.places.push(place_in(queue).await);
        }
        if matches!(work, Work::Cycle) {
            let place = place_in(&all.starting_cycles).await;
            admitted.while_starting.spawn(async move {
                tokio::time::sleep(STARTING_FOR).await;
                drop(place);
            });
        }
        admitted
    }
}

/// Gives its places up when it is dropped.
#[derive(Default)]
pub(crate) struct Admitted {
    places: Vec<OwnedSemaphorePermit>,
    while_starting: JoinSet<()>,
}

async fn place_in(queue: &Arc<Semaphore>) -> OwnedSemaphorePermit {
    queue.clone().acquire_owned().await.expect("the queues are never closed")
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, timeout};

    use super::*;

    #[tokio::test]
    async fn a_slow_cycle_holds_up_the_next_only_while_it_is_starting() {
        let all = Admission::new(64, 1, 1);
        all.starting_cycles.forget_permits(all.starting_cycles.available_permits() - 1);
        let (share, started) = (Share::new(&all, 1), Instant::now());
        let _slow = share.admit(Work::Cycle).await;
        let next = timeout(Duration::from_secs(30), share.admit(Work::Cycle)).await;
        assert!(next.is_ok() && started.elapsed() >= STARTING_FOR);
    }
}
