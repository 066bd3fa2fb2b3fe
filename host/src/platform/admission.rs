//! Deciding whose work goes next, so that no tenant or vendor can take up the host.
//!
//! Every queue is first come, first served, and a tenant has only a few places in each. Nothing that
//! waits for a vendor has a thread, or a place among the cycles.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::locked;

/// A cycle that is older than this is waiting for something other than a processor.
pub(crate) const STARTING_FOR: Duration = Duration::from_millis(66);
const STARTING_PER_CORE: usize = 4;
/// One tenant's good news holds up the next one's for no longer than this.
const LONGEST_TURN: Duration = Duration::from_millis(250);
/// Within that, each turn is followed by a pause so many times as long. A busy host then judges more
/// runs at a time.
const PAUSE_FACTOR: u32 = 2;
/// So many cycles that have given up waiting for a vendor may queue among the others.
const MOST_DELAYED: usize = 4;
/// An origin is slow once it has let no check end for this long, or has taken twice that over one.
const STALLED_AFTER: Duration = Duration::from_millis(500);
const MOST_SLOW_ORIGINS: usize = 200;

/// More cycles than this that use a processor would only crowd each other out of the caches.
pub(crate) fn starting_at_once() -> usize {
    STARTING_PER_CORE * cores()
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Shared by all tenants.
pub(crate) struct Admission {
    cycles: Arc<Semaphore>,
    starting_cycles: Arc<Semaphore>,
    delayed_cycles: Arc<Semaphore>,
    events: Arc<Semaphore>,
    /// One for every two cores, so that there is always room to take pings and to tell of failures.
    good_news: Arc<Semaphore>,
    /// One permit for each check that could use all the memory it is allowed.
    memory: Arc<Semaphore>,
    /// Kept out of those, so that no vendor can hold up the judging of routines.
    routine_checks: Arc<Semaphore>,
    /// Half as many, for checks of slow origins.
    slow_checks: Arc<Semaphore>,
    origins: Mutex<HashMap<String, Weak<Origin>>>,
    per_origin: usize,
}

struct Origin {
    places: Arc<Semaphore>,
    /// When a check last ended, and whether it was slow.
    progress: Mutex<(Instant, bool)>,
}

impl Origin {
    fn is_slow(&self) -> bool {
        let (at, was_slow) = *locked(&self.progress);
        was_slow || at.elapsed() > STALLED_AFTER
    }
}

impl Admission {
    pub(crate) fn new(cycles: usize, checks: usize, per_origin: usize) -> Arc<Self> {
        let routine_checks = (checks / 8).max(1);
        let checks = (checks - routine_checks).max(1);
        Arc::new(Self {
            routine_checks: Semaphore::new(routine_checks).into(),
            cycles: Semaphore::new(cycles).into(),
            starting_cycles: Semaphore::new(starting_at_once()).into(),
            delayed_cycles: Semaphore::new(MOST_DELAYED).into(),
            events: Semaphore::new(cycles).into(),
            good_news: Semaphore::new(cores().div_ceil(2)).into(),
            memory: Semaphore::new(checks).into(),
            slow_checks: Semaphore::new(checks.div_ceil(2)).into(),
            origins: Mutex::default(),
            per_origin,
        })
    }
}

/// One tenant's way in.
pub(crate) struct Share {
    admission: Arc<Admission>,
    checks: Arc<Semaphore>,
    components: Arc<Semaphore>,
    /// One fewer than all its checks, so that one vendor cannot hold up its others.
    per_origin: usize,
    lanes: Mutex<HashMap<String, Weak<Lane>>>,
    slow_origins: Arc<Mutex<HashSet<String>>>,
    met_slow_origin: Notify,
}

/// A tenant's checks of one origin, for as long as there are any.
struct Lane {
    name: String,
    places: Arc<Semaphore>,
    origin: Arc<Origin>,
    slow_origins: Arc<Mutex<HashSet<String>>>,
}

/// What a tenant asks to be admitted for.
#[derive(Clone, Copy)]
pub(crate) enum Work<'a> {
    /// A step of a cycle.
    Cycle,
    /// The same, where a vendor has been given up on. Every tenant may do that at once.
    DelayedCycle,
    /// Judging a run or a deadline, or noting a delivery. It waits for no cycle.
    Event,
    /// Judging or publishing runs that went well. The longer they wait, the more share one turn.
    GoodNews,
    /// A probe's check against one origin.
    Check(&'a str),
    /// Loading a dropped-in component.
    Loading,
    RoutineChecks,
}

impl Share {
    pub(crate) fn new(admission: &Arc<Admission>, checks_at_once: usize) -> Self {
        Self {
            admission: admission.clone(),
            checks: Semaphore::new(checks_at_once).into(),
            components: Semaphore::new(checks_at_once).into(),
            per_origin: (checks_at_once - 1).max(1),
            lanes: Mutex::default(),
            slow_origins: Arc::default(),
            met_slow_origin: Notify::new(),
        }
    }

    pub(super) async fn admit(&self, work: Work<'_>) -> Admitted {
        let (all, mut admitted) = (&self.admission, Admitted::default());
        let queues: &[_] = match work {
            Work::Cycle => &[&all.cycles],
            Work::DelayedCycle => &[&all.delayed_cycles, &all.cycles],
            Work::Event => &[&all.events],
            Work::GoodNews => return self.admit_good_news().await,
            Work::Check(origin) => return self.admit_check(origin).await,
            Work::Loading => &[&self.components, &all.memory],
            Work::RoutineChecks => &[&all.routine_checks],
        };
        for queue in queues {
            admitted.places.push(place_in(queue).await);
        }
        if matches!(work, Work::Cycle | Work::DelayedCycle) {
            let place = place_in(&all.starting_cycles).await;
            admitted.while_starting.spawn(async move {
                sleep(STARTING_FOR).await;
                drop(place);
            });
        }
        admitted
    }

    async fn admit_good_news(&self) -> Admitted {
        let place = place_in(&self.admission.good_news).await;
        let (began, (turn, ended)) = (Instant::now(), oneshot::channel());
        tokio::spawn(timeout(LONGEST_TURN, async move {
            let _ = ended.await;
            sleep(PAUSE_FACTOR * began.elapsed()).await;
            drop(place);
        }));
        Admitted {
            _turn: Some(turn),
            places: Vec::new(),
            while_starting: JoinSet::new(),
            check: None,
        }
    }

    async fn admit_check(&self, origin: &str) -> Admitted {
        let (all, lane, mut admitted) = (&self.admission, self.lane(origin), Admitted::default());
        if lane.origin.is_slow() {
            self.met_slow_origin.notify_one();
        }
        for queue in [&lane.places, &self.checks, &lane.origin.places] {
            admitted.places.push(place_in(queue).await);
        }
        if lane.origin.is_slow() || locked(&self.slow_origins).contains(origin) {
            admitted.places.push(place_in(&all.slow_checks).await);
        }
        // Memory is taken last, so that checks queued behind a slow vendor hold none.
        admitted.places.push(place_in(&all.memory).await);
        admitted.check = Some((lane, Instant::now()));
        admitted
    }

    fn lane(&self, name: &str) -> Arc<Lane> {
        let new_origin = || Origin {
            places: Semaphore::new(self.admission.per_origin).into(),
            progress: Mutex::new((Instant::now(), false)),
        };
        shared(&self.lanes, name, || Lane {
            name: name.into(),
            places: Semaphore::new(self.per_origin).into(),
            origin: shared(&self.admission.origins, name, new_origin),
            slow_origins: self.slow_origins.clone(),
        })
    }

    /// Whether one of its checks is waiting for a slow vendor, and not only for a busy host.
    pub(crate) fn is_held_up(&self) -> bool {
        locked(&self.lanes).values().filter_map(Weak::upgrade).any(|lane| lane.origin.is_slow())
    }

    /// Resolves once one of its checks has joined the queue of a vendor that is known to be slow.
    pub(crate) async fn held_up(&self) {
        self.met_slow_origin.notified().await;
    }
}

/// Gives its places up when it is dropped.
#[derive(Default)]
pub(crate) struct Admitted {
    places: Vec<OwnedSemaphorePermit>,
    while_starting: JoinSet<()>,
    check: Option<(Arc<Lane>, Instant)>,
    /// Its end tells that good news has been dealt with.
    _turn: Option<oneshot::Sender<()>>,
}

impl Drop for Admitted {
    fn drop(&mut self) {
        let Some((lane, began)) = &self.check else { return };
        let was_slow = began.elapsed() > 2 * STALLED_AFTER;
        *locked(&lane.origin.progress) = (Instant::now(), was_slow);
        let mut slow_origins = locked(&lane.slow_origins);
        if !was_slow {
            slow_origins.remove(&lane.name);
        } else if slow_origins.len() < MOST_SLOW_ORIGINS {
            slow_origins.insert(lane.name.clone());
        }
    }
}

async fn place_in(queue: &Arc<Semaphore>) -> OwnedSemaphorePermit {
    queue.clone().acquire_owned().await.expect("the queues are never closed")
}

/// The one of that name that is in use, or else a new one.
fn shared<T>(all: &Mutex<HashMap<String, Weak<T>>>, name: &str, new: impl FnOnce() -> T) -> Arc<T> {
    let mut all = locked(all);
    all.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
        all.retain(|_, each| each.strong_count() > 0);
        let made = Arc::new(new());
        all.insert(name.into(), Arc::downgrade(&made));
        made
    })
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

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

    #[tokio::test]
    async fn good_news_takes_turns_and_holds_up_no_other_event() {
        let all = Admission::new(64, 1, 1);
        all.good_news.forget_permits(all.good_news.available_permits() - 1);
        let (stuck, other, started) = (Share::new(&all, 1), Share::new(&all, 1), Instant::now());
        let _turn = stuck.admit(Work::GoodNews).await;
        assert!(other.admit(Work::Event).now_or_never().is_some());
        let next = timeout(Duration::from_secs(30), other.admit(Work::GoodNews)).await;
        assert!(next.is_ok() && started.elapsed() >= LONGEST_TURN);
    }

    #[tokio::test]
    async fn checks_that_queue_for_one_vendor_hold_up_nothing_else_of_their_tenants() {
        let all = Admission::new(1, 8, 1);
        let (other, share) = (Share::new(&all, 4), Share::new(&all, 4));
        let _hanging = other.admit(Work::Check("stuck")).await;
        let _cycle = other.admit(Work::Cycle).await;
        let mut queued =
            Vec::from_iter((0..10).map(|_| Box::pin(share.admit(Work::Check("stuck")))));
        assert!(queued.iter_mut().all(|check| check.now_or_never().is_none()));
        for work in [Work::Check("quick"), Work::RoutineChecks, Work::Event] {
            assert!(share.admit(work).now_or_never().is_some());
        }
    }
}
