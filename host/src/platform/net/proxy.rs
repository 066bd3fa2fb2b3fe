//! Proxies, as the environment of a trusted root names them.

use std::sync::Arc;

use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

use super::address;
use crate::platform::environment::Environment;

/// The usual proxy variables. Loopback addresses never go through a proxy.
#[derive(Clone, Default)]
pub(crate) struct Proxies {
    /// `None` if no proxy is to be used.
    matcher: Option<Arc<Matcher>>,
    http: Option<Url>,
    https: Option<Url>,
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
        Self { matcher: is_used.then(|| matcher.no(except).build().into()), http, https }
    }
}

impl Proxies {
    pub(super) fn are_on_the_way_to(&self, server: &Url) -> bool {
        let Some(matcher) = &self.matcher else { return false };
        let is_matched = server.as_str().parse().is_ok_and(|uri| matcher.intercept(&uri).is_some());
        is_matched && !address::is_loopback(server)
    }

    pub(super) fn for_scheme_of(&self, server: &Url) -> reqwest::Result<reqwest::Proxy> {
        reqwest::Proxy::all(self.address_for(server).map_or("", Url::as_str))
    }

    fn address_for(&self, server: &Url) -> Option<&Url> {
        if server.scheme() == "https" { self.https.as_ref() } else { self.http.as_ref() }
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
            let server = server.parse().unwrap();
            let found = proxies.address_for(&server).filter(|_| proxies.are_on_the_way_to(&server));
            assert_eq!(found.map(Url::as_str), proxy, "{server}");
        }
    }

    #[test]
    fn a_star_excepts_names_and_addresses_alike() {
        let environment = Environment::of("ALL_PROXY", "all.example").with([("no_proxy", "a, *")]);
        for server in ["http://api.example", "https://10.1.2.3"] {
            assert!(!Proxies::from(&environment).are_on_the_way_to(&server.parse().unwrap()));
        }
    }
}
