//! Limits the connections that are still being made for requests that no longer need them.
//!
//! A request that finds no idle connection starts one, and then takes whichever is ready first. The
//! pool would let every loser finish, and behind slow handshakes those pile up without bound.

use std::cell::OnceCell;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tokio::sync::{Semaphore, watch};
use tower::{BoxError, Layer, Service};

const MOST_SPARES: usize = 32;

tokio::task_local! {
    /// Dropped once the request that is being sent has its answer. Most requests never need it.
    static REQUEST: OnceCell<watch::Sender<()>>;
}

/// Sends a request so that the connections started for it know when it is over.
pub(super) fn watched<T>(request: impl Future<Output = T>) -> impl Future<Output = T> {
    REQUEST.scope(OnceCell::new(), request)
}

#[derive(Clone)]
pub(super) struct Spares(Arc<Semaphore>);

impl Default for Spares {
    fn default() -> Self {
        Self(Semaphore::new(MOST_SPARES).into())
    }
}

impl<S> Layer<S> for Spares {
    type Service = Limited<S>;

    fn layer(&self, connector: S) -> Limited<S> {
        Limited { connector, spares: self.0.clone() }
    }
}

/// Gives up connecting if the request ends first, and there are enough such connections already.
#[derive(Clone)]
pub(super) struct Limited<S> {
    connector: S,
    spares: Arc<Semaphore>,
}

impl<R, S: Service<R, Error = BoxError, Future: Send + 'static, Response: Send>> Service<R>
    for Limited<S>
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<S::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.connector.poll_ready(context)
    }

    fn call(&mut self, server: R) -> Self::Future {
        let request = REQUEST.try_with(|over| over.get_or_init(Default::default).subscribe());
        let (connecting, spares) = (self.connector.call(server), self.spares.clone());
        Box::pin(async move {
            let Ok(mut request) = request else { return connecting.await };
            let mut connecting = std::pin::pin!(connecting);
            tokio::select! {
                connection = &mut connecting => return connection,
                _ = request.changed() => {}
            }
            let _place = spares.try_acquire()?;
            connecting.await
        })
    }
}
