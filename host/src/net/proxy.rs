//! Proxies, as the environment of a trusted root names them.

use reqwest::{NoProxy, Proxy};
use url::Url;

use super::address;
use crate::environment::Environment;

/// The usual proxy variables. Loopback addresses never go through a proxy.
#[derive(Clone, Default)]
pub(crate) struct Proxies {
    http: Option<Url>,
    https: Option<Url>,
    except: String,
}

impl From<&Environment> for Proxies {
    fn from(environment: &Environment) -> Self {
        let get = |name: &str| environment.get(name).or(environment.get(&name.to_uppercase()));
        let proxy = |name| {
            let value = get(name).or(get("all_proxy"))?;
            let scheme = if value.contains("://") { "" } else { "http://" };
            let url = Url::parse(&format!("{scheme}{value}"));
            url.inspect_err(|error| tracing::warn!("{name} is ignored: {error}")).ok()
        };
        let except = get("no_proxy").unwrap_or_default().into();
        Self { http: proxy("http_proxy"), https: proxy("https_proxy"), except }
    }
}

impl Proxies {
    /// The name of the proxy that HTTPS requests go through.
    pub(super) fn https_host(&self) -> Option<String> {
        self.https.as_ref()?.host_str().map(Into::into)
    }

    /// Whether even a plain request needs TLS, to reach its proxy.
    pub(super) fn http_needs_tls(&self) -> bool {
        self.http.as_ref().is_some_and(|url| url.scheme() == "https")
    }

    pub(super) fn rule(&self) -> Option<Proxy> {
        let Self { http, https, except } = self.clone();
        http.as_ref().or(https.as_ref())?;
        let proxy = Proxy::custom(move |url| match url.scheme() {
            _ if address::is_loopback(url) => None,
            "https" => https.clone(),
            _ => http.clone(),
        });
        Some(proxy.no_proxy(NoProxy::from_string(&except)))
    }
}
