//! Storing a tenant's pings: all that arrive during one flush share the next.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use probehost_core::routines::Ping;
use probehost_core::size::MIB;
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};

use super::limiter::Limiter;
use super::served::ServedTenant;
use crate::platform::{Work, locked};
use crate::watch::routines::{journal, record};

/// Up to this rate, a ping is in its record before its answer. Past it, only in the journal.
const SETTLED_AT_ONCE_PER_SECOND: u32 = 20;
/// Past that rate, they are put in their records after four times as long as that last took, within these.
const SETTLED_AFTER_AT_LEAST: Duration = Duration::from_millis(100);
const SETTLED_AFTER_AT_MOST: Duration = Duration::from_secs(5);
/// Good news waits this long for each tenant that is waiting, so a busy host judges more runs at a
/// time. No alert waits with it, since a deadline settles its tenant's pings first.
const WAIT_PER_TENANT: Duration = Duration::from_millis(30);
const SETTLED_AT_SIZE: u64 = 16 * MIB as u64;

static TENANTS_WAITING: AtomicU32 = AtomicU32::new(0);

type Waiting = (Ping, oneshot::Sender<Result<(), String>>);

#[derive(Default)]
pub(super) struct Recorder {
    /// `None` while no thread is writing.
    waiting: Mutex<Option<Vec<Waiting>>>,
    pace: Limiter<()>,
    settling_is_planned: AtomicBool,
    last_settling: Mutex<Duration>,
    failure_is_waiting: Notify,
}

/// Returns once the ping is on the disk.
pub(super) async fn record(served: &Arc<ServedTenant>, ping: Ping) -> Result<(), String> {
    let (done, stored) = oneshot::channel();
    let start_writing = || {
        let served = served.clone();
        tokio::task::spawn_blocking(move || write_all(&served));
        Vec::new()
    };
    locked(&served.recorder.waiting).get_or_insert_with(start_writing).push((ping, done));
    stored.await.map_err(|error| error.to_string())?
}

fn write_all(served: &Arc<ServedTenant>) {
    let recorder = &served.recorder;
    while let Some(batch) = recorder.next_batch() {
        let secrets = served.account.home.secrets();
        let scrub = |(ping, done): Waiting| (ping.scrubbed(|body| secrets.scrub(body)), done);
        let (pings, batch): (Vec<_>, Vec<_>) = batch.into_iter().map(scrub).unzip();
        let stored = match served.root_is_gone() {
            true => Err(io::Error::other("the root has gone")),
            false => served.account.store.add_pings(&pings),
        };
        match stored {
            Ok(size) if size > SETTLED_AT_SIZE && !served.is_standby => settle(served),
            Ok(_) if pings.len() == 1 && may_settle_at_once(served) => settle(served),
            Ok(_) => settle_soon(served, pings.iter().any(|each| each.ping.signal.is_failure())),
            Err(_) => {}
        }
        let stored = stored.map(drop).map_err(|error| error.to_string());
        batch.into_iter().for_each(|done| drop(done.send(stored.clone())));
    }
}

/// While pings are few. With a database, no job is kept waiting for files that it may not be able to see.
fn may_settle_at_once(served: &ServedTenant) -> bool {
    let recorder = &served.recorder;
    served.account.database().is_none()
        && !recorder.settling_is_planned.load(Ordering::Relaxed)
        && recorder.pace.allows((), SETTLED_AT_ONCE_PER_SECOND, Instant::now())
}

pub(super) fn settle_soon(served: &Arc<ServedTenant>, has_failure: bool) {
    if served.is_standby {
        return;
    }
    if has_failure {
        served.recorder.failure_is_waiting.notify_one();
    }
    if !served.recorder.settling_is_planned.swap(true, Ordering::Relaxed) {
        tokio::spawn(wait_and_settle(served.clone()));
    }
}

async fn wait_and_settle(served: Arc<ServedTenant>) {
    let took = *locked(&served.recorder.last_settling);
    let own_wait = (4 * took).clamp(SETTLED_AFTER_AT_LEAST, SETTLED_AFTER_AT_MOST);
    let others = TENANTS_WAITING.fetch_add(1, Ordering::Relaxed);
    let crowds_wait = (others * WAIT_PER_TENANT).min(SETTLED_AFTER_AT_MOST);
    let failure = served.recorder.failure_is_waiting.notified();
    let _ = tokio::join!(sleep(own_wait), timeout(crowds_wait, failure));

    let own = served.clone();
    let work = async move || {
        own.recorder.settling_is_planned.store(false, Ordering::Relaxed);
        settle(&own);
    };
    let _ = served.account.home.on_its_own_thread(Work::Event, work).await;
    TENANTS_WAITING.fetch_sub(1, Ordering::Relaxed);
}

pub(super) fn settle(served: &ServedTenant) {
    let started = Instant::now();
    match journal::settle(&served.account.home, &*served.account.store) {
        Ok(routines) if routines.is_empty() => {}
        Ok(routines) => {
            *locked(&served.recorder.last_settling) = started.elapsed();
            routines
                .iter()
                .for_each(|routine| served.agenda.note_written(&record::folder_name(routine)));
        }
        Err(error) => tracing::warn!("pings could not be put in their records: {error}"),
    }
}

impl Recorder {
    /// With none, the writer's turn is over.
    fn next_batch(&self) -> Option<Vec<Waiting>> {
        let mut waiting = locked(&self.waiting);
        let batch = waiting.take().filter(|batch| !batch.is_empty())?;
        *waiting = Some(Vec::new());
        Some(batch)
    }
}
