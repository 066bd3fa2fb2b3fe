//! The reqwest clients: pools of connections, each for one way of reaching servers.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, redirect, retry};
use rustls::{ClientConfig, RootCertStore};
use url::Url;

use super::proxy::Proxies;
use super::resolver::PublicOnly;
use super::spares::Spares;
use super::tls::ExpiryWitness;
use super::{NetError, Reach, tls};

const USER_AGENT: &str = concat!("probehost/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(6);
/// For each origin.
const MOST_IDLE: usize = 40;

#[derive(Clone)]
pub(super) struct Route {
    pub(super) client: Client,
    /// Through a tunnel, reqwest does not give the server's certificate.
    pub(super) witness: Option<Arc<ExpiryWitness>>,
}

impl Route {
    pub(super) fn direct(authorities: Arc<RootCertStore>, reach: Reach) -> Result<Self, NetError> {
        let builder =
            builder(tls::client_config().with_root_certificates(authorities).with_no_client_auth());
        let builder =
            if reach == Reach::Public { builder.dns_resolver(PublicOnly) } else { builder };
        Ok(Self { client: builder.build().map_err(unusable)?, witness: None })
    }

    /// For one origin. The proxy resolves its name, so only the rules for literal addresses apply.
    pub(super) fn proxied(
        authorities: Arc<RootCertStore>,
        proxies: &Proxies,
        url: &Url,
    ) -> Result<Self, NetError> {
        let witness = Arc::new(ExpiryWitness::new(authorities, url));
        let tls =
            tls::client_config().dangerous().with_custom_certificate_verifier(witness.clone());
        let builder =
            builder(tls.with_no_client_auth()).proxy(proxies.for_scheme_of(url).map_err(unusable)?);
        Ok(Self { client: builder.build().map_err(unusable)?, witness: Some(witness) })
    }
}

/// Redirects and retries are left to the callers, who know when one is safe.
fn builder(tls: ClientConfig) -> ClientBuilder {
    Client::builder()
        .tls_backend_preconfigured(tls)
        .tls_info(true)
        .no_proxy()
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .user_agent(USER_AGENT)
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_max_idle_per_host(MOST_IDLE)
        .connector_layer(Spares::default())
}

fn unusable(error: reqwest::Error) -> NetError {
    classify(&error, NetError::Unreachable)
}

/// Keeps only the innermost cause, which says what happened and does not hold the address.
pub(super) fn classify(error: &(dyn Error + 'static), kind: fn(String) -> NetError) -> NetError {
    let causes = std::iter::successors(Some(error), |&cause| cause.source());
    let innermost = causes.last().unwrap_or(error);
    innermost.downcast_ref().cloned().unwrap_or_else(|| kind(innermost.to_string()))
}
