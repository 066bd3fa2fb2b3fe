//! Where a service is: an origin, and perhaps a path that its API hangs under.

use std::fmt;

use url::Url;

/// An `http` or `https` address with no user, query or fragment.
#[derive(Clone, Debug, PartialEq)]
pub struct BaseUrl(Url);

impl BaseUrl {
    pub fn parse(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        let plain = url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
            && url.fragment().is_none();
        (plain && matches!(url.scheme(), "http" | "https")).then_some(Self(url))
    }

    pub fn known(origin: &'static str) -> Self {
        Self::parse(origin).expect("it is written in the source")
    }

    pub fn url(&self) -> &Url {
        &self.0
    }

    /// This address without the vendor's own prefix, which the request paths already carry.
    pub fn without_suffix(&self, prefix: &str) -> Self {
        let mut url = self.0.clone();
        if let Some(path) = self.path().strip_suffix(prefix).filter(|_| !prefix.is_empty()) {
            url.set_path(path);
        }
        Self(url)
    }

    /// The URL of `target`, a path with an optional query, under this address.
    pub fn join(&self, target: &str) -> Url {
        let (path, query) = target.split_once('?').map_or((target, None), |(p, q)| (p, Some(q)));
        let mut url = self.0.clone();
        // The address as it was written, with or without a closing slash, is its own top.
        if path != "/" {
            url.set_path(&format!("{}{path}", self.path()));
        }
        url.set_query(query);
        url
    }

    /// The reverse of [`join`](Self::join), for a URL that is under this address.
    pub fn target_of(&self, url: &Url) -> Option<String> {
        let path = url.path().strip_prefix(self.path()).filter(|path| path.starts_with('/'))?;
        let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
        (url.origin() == self.0.origin()).then(|| format!("{path}{query}"))
    }

    fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_may_carry_a_prefix_or_end_in_the_vendors_own() {
        for (base, full) in [
            ("https://h.example", "https://h.example/v1/models?limit=1"),
            ("https://h.example/v1/", "https://h.example/v1/models?limit=1"),
            ("https://h.example/proxy/v1", "https://h.example/proxy/v1/models?limit=1"),
            ("https://h.example/apiv1", "https://h.example/apiv1/v1/models?limit=1"),
        ] {
            let base = BaseUrl::parse(base).unwrap().without_suffix("/v1");
            let url = base.join("/v1/models?limit=1");
            assert_eq!(url.as_str(), full);
            assert_eq!(base.target_of(&url).as_deref(), Some("/v1/models?limit=1"));
        }
    }
}
