//! Making a connection: straight to the server or by way of a proxy, with TLS or without.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use http::header::{self, HeaderMap};
use http::uri::Scheme;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use rustls::ClientConfig;
use tokio::time::timeout;
use tower_service::Service;

use super::client::USER_AGENT;
use super::resolver::Resolver;
use super::spares::Spares;
use super::wire::Wire;
use super::{BoxError, Proxies, Reach};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(6);
/// How often a quiet connection is tested, so that a dead one leaves the pool.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// The pool clones it several times for each request.
#[derive(Clone)]
pub(super) struct Connector(Arc<Shared>);

struct Shared {
    tls: Arc<ClientConfig>,
    reach: Reach,
    proxies: Proxies,
    spares: Spares,
}

impl Connector {
    pub(super) fn new(tls: ClientConfig, reach: Reach, proxies: Proxies) -> Self {
        Self(Arc::new(Shared { tls: tls.into(), reach, proxies, spares: Spares::default() }))
    }
}

impl Service<Uri> for Connector {
    type Response = Wire;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Wire, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        let shared = self.0.clone();
        Box::pin(self.0.spares.limit(async move {
            let connecting = timeout(CONNECT_TIMEOUT, shared.connect(server));
            connecting.await.map_err(|_| "operation timed out")?
        }))
    }
}

impl Shared {
    async fn connect(&self, server: Uri) -> Result<Wire, BoxError> {
        let Some(proxy) = self.proxies.on_the_way_to(&server) else {
            return Ok(Wire::to_server(self.secured(tcp(self.reach)).call(server).await?));
        };
        let mut to_proxy = self.secured(tcp(Reach::Named));
        if server.scheme() == Some(&Scheme::HTTP) {
            return Ok(Wire::to_proxy(to_proxy.call(proxy.uri().clone()).await?));
        }
        let mut headers = HeaderMap::from_iter([(header::USER_AGENT, USER_AGENT)]);
        headers.extend(proxy.basic_auth().map(|it| (header::PROXY_AUTHORIZATION, it.clone())));
        let tunnel = Tunnel::new(proxy.uri().clone(), to_proxy).with_headers(headers);
        Ok(Wire::to_server(self.secured(tunnel).call(server).await?))
    }

    /// Adds TLS, for an `https` address.
    fn secured<C>(&self, connector: C) -> HttpsConnector<C> {
        (connector, self.tls.clone()).into()
    }
}

fn tcp(reach: Reach) -> HttpConnector<Resolver> {
    let mut tcp = HttpConnector::new_with_resolver(Resolver(reach));
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // It is shared out among the addresses of a name, so that each gets its turn.
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(KEEP_ALIVE));
    tcp.set_keepalive_interval(Some(KEEP_ALIVE));
    tcp.set_keepalive_retries(Some(3));
    tcp.set_tcp_user_timeout(Some(2 * KEEP_ALIVE));
    tcp
}
