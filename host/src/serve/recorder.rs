//! Storing a tenant's pings: all that arrive during one flush share the next.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use probehost_core::routines::Ping;
use probehost_core::size::MIB;
use tokio::sync::oneshot;

use super::limiter::Limiter;
use super::served::ServedTenant;
use crate::platform::Work;
use crate::watch::routines::{journal, record};

/// Up to this rate, a ping is in its record before its answer. Past it, only in the journal.
const SETTLED_AT_ONCE_PER_SECOND: u32 = 20;
/// Past that rate, they are put in their records after four times as long as that last took, within these.
const SETTLED_WITHIN: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));
const SETTLED_AT_SIZE: u64 = 16 * MIB as u64;

type Waiting = (Ping, oneshot::Sender<Result<(), String>>);

#[derive(Default)]
pub(super) struct Recorder {
    /// `None` while no thread is writing.
    waiting: Mutex<Option<Vec<Waiting>>>,
    pace: Limiter<()>,
    settling_is_planned: AtomicBool,
    last_settling: Mutex<Duration>,
}

/// Returns once the ping is on the disk.
pub(super) async fn record(served: &Arc<ServedTenant>, ping: Ping) -> Result<(), String> {
    let (done, stored) = oneshot::channel();
    let start_writing = || {
        let served = served.clone();
        tokio::task::spawn_blocking(move || write_all(&served));
        Vec::new()
    };
    served.recorder.waiting().get_or_insert_with(start_writing).push((ping, done));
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
        if stored.as_ref().is_ok_and(|&size| size > SETTLED_AT_SIZE) && !served.is_standby {
            settle(served);
        } else if stored.is_ok() {
            // With a database, no job is kept waiting for files that it may not be able to see.
            settle_soon(served, batch.len() == 1 && served.account.database().is_none());
        }
        let stored = stored.map(drop).map_err(|error| error.to_string());
        batch.into_iter().for_each(|done| drop(done.send(stored.clone())));
    }
}

/// Settles `at_once` if that may be, while pings are few. It may block.
pub(super) fn settle_soon(served: &Arc<ServedTenant>, at_once: bool) {
    let recorder = &served.recorder;
    if served.is_standby || recorder.settling_is_planned.load(Ordering::Relaxed) {
        return;
    }
    if at_once && recorder.pace.allows((), SETTLED_AT_ONCE_PER_SECOND, Instant::now()) {
        settle(served);
    } else if !recorder.settling_is_planned.swap(true, Ordering::Relaxed) {
        let took = *recorder.last_settling.lock().unwrap_or_else(PoisonError::into_inner);
        let served = served.clone();
        tokio::spawn(async move {
            tokio::time::sleep((4 * took).clamp(SETTLED_WITHIN.0, SETTLED_WITHIN.1)).await;
            let settling = served.clone();
            let work = async move || {
                settling.recorder.settling_is_planned.store(false, Ordering::Relaxed);
                settle(&settling);
            };
            served.account.home.on_its_own_thread(Work::Event, work).await
        });
    }
}

pub(super) fn settle(served: &ServedTenant) {
    let started = Instant::now();
    match journal::settle(&served.account.home, &*served.account.store) {
        Ok(routines) if routines.is_empty() => {}
        Ok(routines) => {
            *served.recorder.last_settling.lock().unwrap_or_else(PoisonError::into_inner) =
                started.elapsed();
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
        let mut waiting = self.waiting();
        let batch = waiting.take().filter(|batch| !batch.is_empty())?;
        *waiting = Some(Vec::new());
        Some(batch)
    }

    fn waiting(&self) -> MutexGuard<'_, Option<Vec<Waiting>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
