//! Storing a tenant's pings: all that arrive during one flush share the next.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use probehost_core::routines::{Ping, ScrubbedPing};
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};

use super::limiter::Limiter;
use super::served::ServedTenant;
use crate::platform::{Work, locked};
use crate::store::MANY_PINGS_WAITING;
use crate::watch::routines::{journal, record};

/// Up to this rate, a ping is in its record before its answer. Past it, only in the journal.
const SETTLED_AT_ONCE_PER_SECOND: u32 = 20;
/// Past that rate, they are put in their records after four times as long as that last took, within these.
const SETTLED_AFTER_AT_LEAST: Duration = Duration::from_millis(100);
const SETTLED_AFTER_AT_MOST: Duration = Duration::from_secs(5);

type Waiting = (Ping, oneshot::Sender<Result<(), String>>);

#[derive(Default)]
pub(super) struct Recorder {
    /// `None` while no thread is writing.
    waiting: Mutex<Option<Vec<Waiting>>>,
    pace: Limiter<()>,
    settling_is_planned: AtomicBool,
    last_settling: Mutex<Duration>,
    hurry: Notify,
    /// Held while pings are put in their records, so that those are judged once and not piecemeal.
    pub(super) settling: tokio::sync::Mutex<()>,
}

/// Returns once the ping is on the disk.
pub(super) async fn record(served: &Arc<ServedTenant>, ping: Ping) -> Result<(), String> {
    // A database gathers all tenants' pings itself. With no body to scrub, no thread need wait for it.
    if let Some(database) = served.account.database()
        && ping.body.is_none()
        && !served.root_is_gone()
    {
        let is_failure = ping.signal.is_failure();
        let pings = [ScrubbedPing { ping, body: None }];
        let stored = database.add_pings(&served.account.home.name, &pings).await;
        return stored.map(|_| settle_soon(served, is_failure)).map_err(|error| error.to_string());
    }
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
            Ok(size) if size > MANY_PINGS_WAITING && !served.is_standby => settle(served),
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

/// Unless it `is_urgent`, it takes its turn among the other tenants' good news. No job is taken
/// for late meanwhile, since a deadline settles its tenant's pings first.
pub(super) fn settle_soon(served: &Arc<ServedTenant>, is_urgent: bool) {
    if served.is_standby {
        return;
    }
    if is_urgent {
        served.recorder.hurry.notify_one();
    }
    if !served.recorder.settling_is_planned.swap(true, Ordering::Relaxed) {
        tokio::spawn(wait_and_settle(served.clone()));
    }
}

/// For pings that were found waiting. If nothing has announced them, any may be a failure.
pub(super) fn settle_unannounced(served: &Arc<ServedTenant>) {
    if !served.recorder.settling_is_planned.load(Ordering::Relaxed) {
        settle_soon(served, true);
    }
}

async fn wait_and_settle(served: Arc<ServedTenant>) {
    let recorder = &served.recorder;
    let took = *locked(&recorder.last_settling);
    sleep((4 * took).clamp(SETTLED_AFTER_AT_LEAST, SETTLED_AFTER_AT_MOST)).await;
    let turn = tokio::select! {
        biased;
        () = recorder.hurry.notified() => None,
        turn = served.turn_for_good_news() => turn,
    };

    // They are safe where they are, for whoever has the tenant next.
    if served.stopping.is_cancelled() {
        return;
    }
    let (own, settling) = (served.clone(), recorder.settling.lock().await);
    let work = async move || {
        own.recorder.settling_is_planned.store(false, Ordering::Relaxed);
        settle(&own);
    };
    let _ = served.account.home.on_its_own_thread(Work::Event, work).await;
    drop(settling);
    if turn.is_some() {
        // Judging them is most of the work, so it is part of the turn.
        let _ = timeout(SETTLED_AFTER_AT_MOST, served.agenda.caught_up()).await;
    }
}

pub(super) fn settle(served: &ServedTenant) {
    if served.root_is_gone() {
        return;
    }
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
