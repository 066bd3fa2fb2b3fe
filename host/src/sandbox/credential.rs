//! What the host attaches to a probe's requests, and masks in the replies.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{AUTHORIZATION, HeaderMap, HeaderName};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use probehost_core::grant::{Grant, Placement};
use probehost_core::scrub::Redactor;
use url::{Url, form_urlencoded};

use crate::platform::net;
use crate::platform::secrets::Secret;

const IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');

#[derive(Clone, Default)]
pub(crate) struct Credential {
    headers: HeaderMap,
    /// Added to each request's own, as it is.
    query: Option<String>,
    /// Goes between the origin's own path and each request's.
    path: Option<String>,
    pub(super) prefix: Option<String>,
    /// False where it only says what is wanted, as `?project=shop` does.
    pub(super) has_key: bool,
    pub(super) redactor: Arc<Redactor>,
}

impl Credential {
    /// A key, as the grant says that it is sent. `None` if its header cannot carry it.
    pub(crate) fn new(grant: &Grant, secret: &Secret) -> Option<Self> {
        let key = secret.expose();
        let mut redactor = Redactor::default();
        redactor.add(key);
        let (prefix, special_scheme) = grant.prefix_of(key).unzip();
        let mut credential =
            Self { prefix: prefix.map(Into::into), has_key: true, ..Self::default() };
        match grant.key.as_ref()? {
            Placement::Header { name, scheme } => {
                let scheme = special_scheme.flatten().unwrap_or(scheme);
                let value = net::secret_header(&format!("{scheme}{key}"))?;
                credential.headers.insert(name.parse::<HeaderName>().ok()?, value);
            }
            Placement::Password { user } => {
                let pair = STANDARD.encode(format!("{user}:{key}"));
                redactor.add(&pair);
                credential
                    .headers
                    .insert(AUTHORIZATION, net::secret_header(&format!("Basic {pair}"))?);
            }
            Placement::Path { before } => {
                let segment = utf8_percent_encode(key, IN_SEGMENT).to_string();
                redactor.add(&segment);
                credential.path = Some(format!("{before}{segment}"));
            }
            Placement::Query { name } => {
                let mut query = form_urlencoded::Serializer::new(String::new());
                credential.query = Some(query.append_pair(name, key).finish());
            }
        }
        Some(Self { redactor: Arc::new(redactor), ..credential })
    }

    /// Headers and a query that another program's entry gives, with the `keys` that are in them.
    pub(crate) fn as_given(headers: HeaderMap, query: Option<&str>, keys: &[Secret]) -> Self {
        let mut redactor = Redactor::default();
        keys.iter().for_each(|key| redactor.add(key.expose()));
        let (query, has_key) = (query.map(Into::into), !keys.is_empty());
        Self { headers, query, path: None, prefix: None, has_key, redactor: Arc::new(redactor) }
    }

    /// A request's target, with the key if that goes in the path.
    pub(super) fn around(&self, target: &str) -> String {
        format!("{}{target}", self.path.as_deref().unwrap_or_default())
    }

    /// The reverse, for a redirect. `None` if it leads out from under the key.
    pub(super) fn within<'a>(&self, target: &'a str) -> Option<&'a str> {
        let Some(path) = &self.path else { return Some(target) };
        target.strip_prefix(path).filter(|rest| rest.starts_with('/'))
    }

    pub(super) fn attach(&self, url: &mut Url, headers: &mut HeaderMap) {
        for (name, value) in &self.headers {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        if let Some(ours) = &self.query {
            let whole = url.query().map_or(ours.clone(), |own| format!("{own}&{ours}"));
            url.set_query(Some(&whole));
        }
    }

    /// Servers repeat the query in a redirect, and our part is added again on sending.
    pub(super) fn detach(&self, url: &mut Url) {
        let Some(ours) = &self.query else { return };
        let is_ours = |pair: &&str| {
            ours.split('&').any(|own| own.split('=').next() == pair.split('=').next())
        };
        let pairs = url.query().unwrap_or_default().split('&');
        let others = Vec::from_iter(pairs.filter(|pair| !is_ours(pair))).join("&");
        url.set_query(Some(others.as_str()).filter(|query| !query.is_empty()));
    }
}

impl std::fmt::Debug for Credential {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Credential")
    }
}
