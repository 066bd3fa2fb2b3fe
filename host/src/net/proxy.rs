//! Proxies, as the environment of a trusted root names them.

use std::sync::Arc;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use url::Url;

use super::address;
use crate::environment::Environment;

/// The usual proxy variables. Loopback addresses never go through a proxy.
#[derive(Clone, Default)]
pub(crate) struct Proxies {
    /// `None` if no proxy is to be used.
    matcher: Option<Arc<Matcher>>,
    /// Even a plain request needs TLS, to reach its proxy.
    pub(super) http_needs_tls: bool,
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
        let [http, https] = ["http_proxy", "https_proxy"].map(proxy);
        let text = |url: &Option<Url>| url.as_ref().map_or("", Url::as_str).to_owned();
        let matcher = Matcher::builder().http(text(&http)).https(text(&https));
        let except = get("no_proxy").unwrap_or_default();
        // The matcher takes a star for every name, but not for every address.
        let is_used = (http.is_some() || https.is_some())
            && except.split(',').all(|entry| entry.trim() != "*");
        Self {
            matcher: is_used.then(|| matcher.no(except).build().into()),
            http_needs_tls: http.is_some_and(|url| url.scheme() == "https"),
        }
    }
}

impl Proxies {
    pub(super) fn on_the_way_to(&self, server: &Uri) -> Option<Intercept> {
        let is_loopback = || server.to_string().parse().is_ok_and(|url| address::is_loopback(&url));
        self.matcher.as_ref()?.intercept(server).filter(|_| !is_loopback())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scheme_has_its_proxy_except_for_loopback_and_what_is_listed() {
        let proxies = Proxies::from(&Environment::of("ALL_PROXY", "all.example:3128").with([
            ("https_proxy", "https://secure.example"),
            ("NO_PROXY", "inside.example, 10.0.0.0/8"),
        ]));
        for (server, proxy) in [
            ("http://api.example", Some("http://all.example:3128/")),
            ("https://api.example", Some("https://secure.example/")),
            ("https://notinside.example", Some("https://secure.example/")),
            ("https://api.inside.example", None),
            ("http://10.1.2.3:8080", None),
            ("https://localhost", None),
            ("http://[::1]:8080/health", None),
        ] {
            let found = proxies.on_the_way_to(&server.parse().unwrap());
            assert_eq!(found.map(|found| found.uri().to_string()).as_deref(), proxy, "{server}");
        }
    }

    #[test]
    fn a_star_excepts_names_and_addresses_alike() {
        let environment = Environment::of("ALL_PROXY", "all.example").with([("no_proxy", "a, *")]);
        for server in ["http://api.example", "https://10.1.2.3"] {
            assert!(Proxies::from(&environment).on_the_way_to(&server.parse().unwrap()).is_none());
        }
    }
}
