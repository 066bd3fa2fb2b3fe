//! Limits the connections that are still being made for requests that no longer need them.
//!
//! A request that finds no idle connection starts one, and then takes whichever is ready first. The
//! pool would let every loser finish, and behind slow handshakes those pile up without bound.

use std::cell::OnceCell;
use std::sync::Arc;

use tokio::sync::{Semaphore, watch};

use super::BoxError;

const MOST_SPARES: usize = 32;

tokio::task_local! {
    /// Dropped once the request that is being sent has its answer. Most requests never need it.
    static REQUEST: OnceCell<watch::Sender<()>>;
}

/// Sends a request so that the connections started for it know when it is over.
pub(super) fn watched<T>(request: impl Future<Output = T>) -> impl Future<Output = T> {
    REQUEST.scope(OnceCell::new(), request)
}

pub(super) struct Spares(Arc<Semaphore>);

impl Default for Spares {
    fn default() -> Self {
        Self(Semaphore::new(MOST_SPARES).into())
    }
}

impl Spares {
    /// Gives up `connecting` if its request ends first, and there are enough such already.
    pub(super) fn limit<T, F: Future<Output = Result<T, BoxError>>>(
        &self,
        connecting: F,
    ) -> impl Future<Output = F::Output> + use<T, F> {
        let request = REQUEST.try_with(|it| it.get_or_init(Default::default).subscribe());
        let spares = self.0.clone();
        async move {
            let Ok(mut request) = request else { return connecting.await };
            let mut connecting = std::pin::pin!(connecting);
            tokio::select! {
                connection = &mut connecting => return connection,
                _ = request.changed() => {}
            }
            let _place = spares.try_acquire()?;
            connecting.await
        }
    }
}
