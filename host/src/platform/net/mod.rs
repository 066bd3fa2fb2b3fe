//! The HTTP client: pooled connections, and the address rules applied to each one.

mod address;
mod canned;
mod client;

mod proxy;
mod resolver;
mod retry;
mod socket;
mod spares;
mod tls;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::header::{HeaderMap, HeaderValue};
use http::{Method, StatusCode, header};
use probehost_core::time::Time;
use probehost_core::words;
use reqwest::tls::TlsInfo;
use rustls::RootCertStore;
use tokio::time::{Instant, timeout_at};
use url::Url;

pub(crate) use self::address::is_loopback;
use self::canned::Canned;
use self::client::{Route, classify};
pub(crate) use self::proxy::Proxies;
pub(crate) use self::resolver::public_address;
pub(crate) use self::socket::Socket;
use self::tls::{Authorities, ExpiryWitness};
pub(crate) use self::tls::{authorities_in, install_tls_provider, read_authorities, verifying};
use crate::platform::locked;

/// What a request may connect to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reach {
    /// Public addresses, over TLS.
    Public,
    /// Anything, because the operator named this origin.
    Named,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum NetError {
    /// The address rules forbid it.
    #[error("{0}")]
    Forbidden(String),
    /// Nothing was sent.
    #[error("{0}")]
    Unreachable(String),
    /// The server may have acted on the request.
    #[error("{0}")]
    Interrupted(String),
    #[error("no answer in time")]
    Timeout,
    #[error("the reply is larger than the limit of {}", words::size(*.0))]
    TooLarge(usize),
    #[error("the replies file has no reply for it")]
    NoReply,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) reach: Reach,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Request {
    /// Any user and password in the address are sent as a header.
    pub(crate) fn get(mut url: Url, reach: Reach) -> Self {
        let login = take_login(&mut url).map(|login| (header::AUTHORIZATION, login));
        let headers = HeaderMap::from_iter(login);
        Self { method: Method::GET, url, reach, headers, body: Bytes::new() }
    }

    pub(crate) fn post(url: Url, reach: Reach, content_type: &'static str, body: String) -> Self {
        let mut request = Self::get(url, reach);
        request.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        Self { method: Method::POST, body: body.into(), ..request }
    }
}

/// `None` unless it is an http or https address.
pub(crate) fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// A header value that holds a secret, or `None` if no header can carry it.
pub(crate) fn secret_header(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii())?;
    value.set_sensitive(true);
    Some(value)
}

/// Takes any user and password out of an address, and gives them as an `Authorization` value.
fn take_login(url: &mut Url) -> Option<HeaderValue> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    if login == ":" {
        return None;
    }
    url.set_username("").ok()?;
    url.set_password(None).ok()?;
    let login: Vec<u8> = percent_encoding::percent_decode_str(&login).collect();
    secret_header(&format!("Basic {}", STANDARD.encode(login)))
}

/// Clients are built on first use, because loading the system's authorities takes a while.
pub(crate) struct Network {
    proxies: Proxies,
    extra_authorities: Authorities,
    authorities: OnceLock<Arc<RootCertStore>>,
    routes: Mutex<HashMap<Way, Route>>,
    /// If there are any, they answer every request and nothing is sent.
    canned: Option<Vec<Canned>>,
}

/// How a request gets to its server.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Way {
    Tls(Reach),
    Plain,
    Proxied(url::Origin),
}

impl Network {
    pub(crate) fn new(proxies: Proxies, extra_authorities: Authorities) -> Self {
        let (authorities, routes) = Default::default();
        Self { proxies, extra_authorities, authorities, routes, canned: None }
    }

    pub(crate) fn canned(replies: Vec<Canned>) -> Self {
        Self { canned: Some(replies), ..Self::new(Proxies::default(), Vec::new()) }
    }

    /// The same way out, with more authorities to trust.
    pub(crate) fn trusting(&self, more: Authorities) -> Self {
        Self::new(self.proxies.clone(), [self.extra_authorities.clone(), more].concat())
    }

    pub(crate) fn extra_authorities(&self) -> &Authorities {
        &self.extra_authorities
    }

    /// Sends a request once, and follows no redirect. The deadline covers the body too.
    pub(crate) async fn send(
        &self,
        request: &Request,
        deadline: Instant,
        max_body: usize,
    ) -> Result<Response, NetError> {
        let started = Instant::now();
        let (inner, witness) = match &self.canned {
            Some(replies) => (canned::answer(replies, request).ok_or(NetError::NoReply)?, None),
            None => {
                let Route { client, witness } = self.route(request)?;
                let sending = spares::watched(async { client.execute(request.into()).await });
                (within(deadline, sending).await?.map_err(failure)?, witness)
            }
        };
        Ok(Response { inner, witness, latency: started.elapsed(), deadline, max_body, received: 0 })
    }

    fn route(&self, Request { url, reach, .. }: &Request) -> Result<Route, NetError> {
        if *reach == Reach::Public
            && let Some(why) = address::refusal(url)
        {
            return Err(NetError::Forbidden(why));
        }
        let way = match url.scheme() {
            _ if self.proxies.are_on_the_way_to(url) => Way::Proxied(url.origin()),
            "https" => Way::Tls(*reach),
            _ => Way::Plain,
        };
        let mut routes = locked(&self.routes);
        if let Some(route) = routes.get(&way) {
            return Ok(route.clone());
        }
        let authorities =
            || self.authorities.get_or_init(|| tls::trusting(&self.extra_authorities)).clone();
        let route = match way {
            Way::Tls(reach) => Route::direct(authorities(), reach)?,
            Way::Plain => Route::direct(RootCertStore::empty().into(), Reach::Named)?,
            Way::Proxied(_) => Route::proxied(authorities(), &self.proxies, url)?,
        };
        routes.insert(way, route.clone());
        Ok(route)
    }
}

impl From<&Request> for reqwest::Request {
    fn from(request: &Request) -> Self {
        let mut outgoing = Self::new(request.method.clone(), request.url.clone());
        *outgoing.headers_mut() = request.headers.clone();
        if request.method == Method::POST && request.body.is_empty() {
            outgoing.headers_mut().insert(header::CONTENT_LENGTH, 0.into());
        }
        *outgoing.body_mut() = Some(request.body.clone().into());
        outgoing
    }
}

fn failure(error: reqwest::Error) -> NetError {
    let kind = if error.is_connect() || error.is_builder() {
        NetError::Unreachable
    } else {
        NetError::Interrupted
    };
    classify(&error.without_url(), kind)
}

pub(crate) struct Response {
    inner: reqwest::Response,
    witness: Option<Arc<ExpiryWitness>>,
    pub(crate) latency: Duration,
    deadline: Instant,
    max_body: usize,
    received: usize,
}

impl Response {
    pub(crate) fn status(&self) -> StatusCode {
        self.inner.status()
    }

    /// A header's values, joined with `, `.
    pub(crate) fn header(&self, name: &str) -> Option<String> {
        let values = self.inner.headers().get_all(name).iter();
        let values = values.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        values.reduce(|all, next| format!("{all}, {next}"))
    }

    /// How long the server asks to be left alone, in seconds or until a date.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?;
        let until_date = || {
            let sent: Time = self.header("date")?.parse().ok()?;
            Some((value.parse::<Time>().ok()? - sent).max(0) as f64)
        };
        Duration::try_from_secs_f64(value.trim().parse().ok().or_else(until_date)?).ok()
    }

    pub(crate) fn certificate_expiry(&self) -> Option<Time> {
        match &self.witness {
            Some(witness) => witness.expiry(),
            None => tls::expiry(self.inner.extensions().get::<TlsInfo>()?.peer_certificate()?),
        }
    }

    /// The next piece of the body, decompressed.
    pub(crate) async fn piece(&mut self) -> Result<Option<Bytes>, NetError> {
        let piece = within(self.deadline, self.inner.chunk()).await?.map_err(failure)?;
        self.received += piece.as_ref().map_or(0, Bytes::len);
        match self.received > self.max_body {
            true => Err(NetError::TooLarge(self.max_body)),
            false => Ok(piece),
        }
    }

    pub(crate) async fn body(&mut self) -> Result<Vec<u8>, NetError> {
        let mut body = Vec::new();
        while let Some(piece) = self.piece().await? {
            body.extend_from_slice(&piece);
        }
        Ok(body)
    }
}

async fn within<T>(deadline: Instant, work: impl Future<Output = T>) -> Result<T, NetError> {
    timeout_at(deadline, work).await.map_err(|_| NetError::Timeout)
}
