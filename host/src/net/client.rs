//! A pool of connections, and the sending of one request over it.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http::header::{self, HeaderValue};
use http::{Method, Uri};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tower_http::decompression::Decompression;
use tower_service::Service;

use super::connector::Connector;
use super::{BoxError, NetError, Proxies, Reach, Request, spares};

pub(super) const USER_AGENT: HeaderValue =
    HeaderValue::from_static(concat!("probehost/", env!("CARGO_PKG_VERSION")));

/// For each origin.
const MOST_IDLE: usize = 40;
const IDLE_FOR: Duration = Duration::from_secs(90);

pub(super) type Received = http::Response<BoxBody<Bytes, BoxError>>;

pub(super) struct Client {
    pool: legacy::Client<Connector, Full<Bytes>>,
    proxies: Proxies,
}

impl Client {
    pub(super) fn new(tls: rustls::ClientConfig, reach: Reach, proxies: &Proxies) -> Self {
        let pool = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_FOR)
            .pool_max_idle_per_host(MOST_IDLE)
            .build(Connector::new(tls, reach, proxies.clone()));
        Self { pool, proxies: proxies.clone() }
    }

    /// The body comes decompressed.
    pub(super) async fn send(&self, request: &Request) -> Result<Received, NetError> {
        let sending = async || {
            let answer = Decompression::new(&self.pool).call(self.outgoing(request)?);
            answer.await.map_err(|error| match error.is_connect() {
                true => classify(&error, NetError::Unreachable),
                false => classify(&error, NetError::Interrupted),
            })
        };
        Ok(spares::watched(sending()).await?.map(BodyExt::boxed))
    }

    fn outgoing(&self, request: &Request) -> Result<http::Request<Full<Bytes>>, NetError> {
        let uri = Uri::try_from(request.url.as_str());
        let uri = uri.map_err(|error| classify(&error, NetError::Unreachable))?;
        let mut headers = request.headers.clone();
        headers.entry(header::ACCEPT).or_insert(const { HeaderValue::from_static("*/*") });
        headers.entry(header::USER_AGENT).or_insert(USER_AGENT);
        if request.method == Method::POST && request.body.is_empty() {
            headers.insert(header::CONTENT_LENGTH, 0.into());
        }
        // Through a tunnel, the request's headers reach the vendor and not the proxy.
        if request.url.scheme() == "http"
            && let Some(proxy) = self.proxies.on_the_way_to(&uri)
            && let Some(login) = proxy.basic_auth()
        {
            headers.insert(header::PROXY_AUTHORIZATION, login.clone());
        }
        let mut outgoing = http::Request::new(request.body.clone().into());
        *outgoing.method_mut() = request.method.clone();
        (*outgoing.uri_mut(), *outgoing.headers_mut()) = (uri, headers);
        Ok(outgoing)
    }
}

/// Keeps only the innermost cause, which is the one that says what happened.
pub(super) fn classify(error: &(dyn Error + 'static), kind: fn(String) -> NetError) -> NetError {
    let causes = std::iter::successors(Some(error), |&cause| cause.source());
    let innermost = causes.last().unwrap_or(error);
    innermost.downcast_ref().cloned().unwrap_or_else(|| kind(innermost.to_string()))
}
