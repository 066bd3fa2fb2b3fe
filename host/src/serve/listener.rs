//! Accepting connections, with limits on how many there are and on how slow and large a request is.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use probehost_core::size::KIB;
use tokio::net::TcpListener;

use super::connections::Connections;

const MAX_HEAD: usize = 16 * KIB;
/// For a request's head to arrive, and for an idle connection's next one.
const HEAD_WITHIN: Duration = Duration::from_secs(10);
/// A client that does not read its reply cannot hold a connection for longer.
const LIFETIME: Duration = Duration::from_secs(120);
const LAST_REPLY_WITHIN: Duration = Duration::from_secs(30);

/// Never returns. Handlers find the caller's address in the request's extensions.
pub(super) async fn accept(listener: TcpListener, router: Router) {
    let connections = Connections::default();
    for id in 0.. {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!("a connection could not be accepted: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        let _ = stream.set_nodelay(true);
        let (place, evicted) = connections.admit(id).await;
        let (place, router) = (Arc::new(place), TowerToHyperService::new(router.clone()));
        let service = hyper::service::service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(peer.ip());
            // Where the body holds the proof of who sent it, a stranger could dawdle.
            let has_key = ["authorization", "x-api-key"]
                .iter()
                .any(|name| request.headers().contains_key(*name));
            let path = request.uri().path();
            let is_unproven = path == "/slack/events" || (path.contains("/checks") && !has_key);
            place.set_busy(!is_unproven);
            let (place, answer) = (place.clone(), hyper::service::Service::call(&router, request));
            async move {
                let mut response = answer.await;
                place.set_busy(false);
                // Clients that are never idle must take turns too.
                if place.is_crowded()
                    && let Ok(response) = &mut response
                {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            }
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_WITHIN)
            .max_buf_size(MAX_HEAD)
            .serve_connection(TokioIo::new(stream), service);
        let serve = async move {
            let mut connection = std::pin::pin!(connection);
            if tokio::time::timeout(LIFETIME, connection.as_mut()).await.is_err() {
                connection.as_mut().graceful_shutdown();
                let _ = tokio::time::timeout(LAST_REPLY_WITHIN, connection).await;
            }
        };
        tokio::spawn(async move {
            tokio::select! { () = serve => {}, _ = evicted => {} }
        });
    }
}
