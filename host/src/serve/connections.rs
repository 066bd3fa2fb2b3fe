//! The open connections. When there is no room for another, the one that has idled longest gives way.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use crate::platform::locked;

const MOST: usize = 256;
/// A request that is on its way has this long to arrive, however crowded it is.
const LEAST_IDLE: Duration = Duration::from_millis(250);

#[derive(Clone, Default)]
pub(super) struct Connections(Arc<Mutex<HashMap<u64, Open>>>);

struct Open {
    /// `None` while a request is being answered.
    idle_since: Option<Instant>,
    /// Dropping it closes the connection.
    _keep: oneshot::Sender<()>,
}

/// One connection's place, which is given up when it is dropped.
pub(super) struct Place {
    all: Connections,
    id: u64,
}

impl Connections {
    /// Waits for room. The receiver resolves if the connection is to give way.
    pub(super) async fn admit(&self, id: u64) -> (Place, oneshot::Receiver<()>) {
        while !self.make_room() {
            sleep(Duration::from_millis(5)).await;
        }
        let (_keep, evicted) = oneshot::channel();
        self.open().insert(id, Open { idle_since: Some(Instant::now()), _keep });
        (Place { all: self.clone(), id }, evicted)
    }

    fn make_room(&self) -> bool {
        let mut open = self.open();
        if open.len() >= MOST
            && let Some((since, id)) =
                open.iter().filter_map(|(&id, each)| Some((each.idle_since?, id))).min()
            && since.elapsed() >= LEAST_IDLE
        {
            open.remove(&id);
        }
        open.len() < MOST
    }

    fn open(&self) -> MutexGuard<'_, HashMap<u64, Open>> {
        locked(&self.0)
    }
}

impl Place {
    pub(super) fn set_busy(&self, is_busy: bool) {
        if let Some(own) = self.all.open().get_mut(&self.id) {
            own.idle_since = (!is_busy).then(Instant::now);
        }
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.all.open().len() >= MOST
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.all.open().remove(&self.id);
    }
}
