//! Grants: which requests a probe may make. Pure rules, kept apart from the sending.

mod approvals;
mod body;
mod cover;
mod path;
mod variable;

use std::collections::{BTreeMap, BTreeSet};

use http::header::{HeaderMap, HeaderName, HeaderValue};
use http::{Method, header};
use serde::{Deserialize, Serialize};

pub use self::approvals::{Approval, Approvals, Waiting};
use self::body::Body;
pub use self::body::BodyRule;
pub use self::path::Pattern;
use self::path::Target;
pub use self::variable::{Elsewhere, OriginVariable};
use crate::base_url::BaseUrl;
use crate::{pattern, words};

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// Few and short, so that asking about prefixes cannot spell out a key.
const MAX_PREFIXES: usize = 8;
const MAX_PREFIX_LENGTH: usize = 12;

/// Headers that steer the connection, the route or the method, or could slice up an echoed key.
const HOST_ONLY_HEADERS: &[&str] = &[
    "accept-charset",
    "accept-encoding",
    "authorization",
    "connection",
    "content-encoding",
    "content-length",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "if-range",
    "keep-alive",
    "range",
    "request-range",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-host",
    "x-original-url",
    "x-rewrite-url",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Grant {
    pub default_origin: Option<String>,
    pub path_prefix: String,
    pub routes: Vec<Route>,
    /// In lower case.
    pub headers: BTreeSet<String>,
    /// `None` for a service that needs no key.
    pub key: Option<Placement>,
    /// Each with the scheme that such keys use in place of the usual one.
    pub key_prefixes: BTreeMap<String, Option<String>>,
    pub renewal: Option<Renewal>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub origin_variables: Vec<OriginVariable>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub method: String,
    pub pattern: Pattern,
    pub body: BodyRule,
}

/// Where in a request the key goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    Header { name: String, scheme: String },
    Query { name: String },
    Path { before: String },
    Password { user: String },
}

/// How an OAuth refresh token is traded for an access token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Renewal {
    /// Where that is not the API's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    pub path: String,
    pub rotates: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// What to ask for with a client's id and secret alone, if the vendor allows that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_scope: Option<String>,
}

/// A request as a probe states it.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    pub method: String,
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub stops_at_redirect: bool,
}

/// What may be sent for a [`Wanted`] request.
pub struct Admitted {
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Grant {
    /// Refuses a grant that asks for what no probe may have.
    pub fn validate(&self) -> Result<(), String> {
        let refuse = |what: &str, text: &str| Err(format!("{what} \"{}\"", words::line(text, 80)));
        let renewed_at = self.renewal.iter().flat_map(|renewal| &renewal.origin);
        let is_invalid =
            |origin: &&String| BaseUrl::parse(origin).is_none_or(|url| url.url().path() != "/");
        if let Some(origin) = self.default_origin.iter().chain(renewed_at).find(is_invalid) {
            return refuse("it has the invalid origin", origin);
        }
        if let Some(route) = self.routes.iter().find(|route| !METHODS.contains(&&*route.method)) {
            return refuse("it asks for the method", &route.method);
        }
        if let Some(name) = self.headers.iter().find(|name| !self.may_declare(name)) {
            return refuse("it asks to set the header", name);
        }
        if let Some(Placement::Header { name, .. }) = &self.key
            && !matches!(name.as_str(), "authorization" | "cookie")
            && !is_ordinary(name)
        {
            return refuse("it asks for the key to be sent in the header", name);
        }
        if let Some(Placement::Path { before }) = &self.key
            && !pattern!(r"^(?:/\w[\w.-]*)*/[\w-]*$").is_match(before)
        {
            return refuse("it asks for the key to be sent in the path after", before);
        }
        if self.key_prefixes.len() > MAX_PREFIXES
            || self.key_prefixes.keys().any(|prefix| prefix.len() > MAX_PREFIX_LENGTH)
        {
            return Err(format!(
                "it may ask about {MAX_PREFIXES} key prefixes of {MAX_PREFIX_LENGTH} bytes at most"
            ));
        }
        if let Some(variable) = self.origin_variables.iter().find(|each| !each.is_valid()) {
            return refuse("it has an invalid rule for the variable", &variable.name);
        }
        match &self.renewal {
            Some(renewal) => Target::parse(&renewal.path).map(drop).map_err(Into::into),
            None => Ok(()),
        }
    }

    /// Checks a request against the grant, or says why it is refused.
    pub fn admit(&self, wanted: &Wanted) -> Result<Admitted, String> {
        let target = Target::parse(&wanted.target)?;
        let mut routes = self
            .routes
            .iter()
            .filter(|route| route.method == wanted.method && route.pattern.matches(&target))
            .peekable();
        routes.peek().ok_or("it is not in the probe's grant")?;
        let offered = Body::new(&wanted.body);
        let (route, body) = routes
            .find_map(|route| Some((route, route.body.admit(&offered)?)))
            .ok_or("its body is not one that the probe's grant allows")?;

        let mut headers = HeaderMap::new();
        for (name, value) in &wanted.headers {
            let (name, value) = self.admit_header(name, value)?;
            headers.insert(name, value);
        }
        if matches!(route.body, BodyRule::Json(_)) {
            // Read as a form, the same bytes could say something else.
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        let method = wanted.method.parse().map_err(|_| "its method is not valid")?;
        Ok(Admitted { method, headers, body })
    }

    /// Where the tools of an environment with these variables send the key, unless that is the default origin.
    pub fn elsewhere<'a>(&self, variable: impl Fn(&str) -> Option<&'a str>) -> Option<Elsewhere> {
        let usual = self.default_origin.as_deref().and_then(BaseUrl::parse);
        let is_usual = |address: &BaseUrl| {
            usual.as_ref().is_some_and(|usual| usual.url().origin() == address.url().origin())
        };
        let mut decided = BTreeSet::new();
        self.origin_variables
            .iter()
            .filter_map(|rule| rule.apply(variable(&rule.name)?.trim()))
            .filter(|found| decided.insert(found.variable.clone()))
            .find(|found| !found.address.as_ref().is_some_and(is_usual))
    }

    /// The longest declared prefix of the key, and the scheme that goes with it.
    pub fn prefix_of(&self, key: &str) -> Option<(&str, Option<&str>)> {
        let mut matching = self.key_prefixes.iter().filter(|(prefix, _)| key.starts_with(*prefix));
        matching.next_back().map(|(prefix, scheme)| (prefix.as_str(), scheme.as_deref()))
    }

    fn admit_header(&self, name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
        let refusal = || format!("it may not set the header {}", words::line(name, 60));
        let name: HeaderName = name.parse().map_err(|_| refusal())?;
        let free = name == header::ACCEPT || name == header::CONTENT_TYPE;
        let mut families = self.headers.iter().filter_map(|declared| declared.strip_suffix('*'));
        let is_of_family = families
            .any(|start| start.ends_with('-') && name.as_str().starts_with(start))
            && self.may_declare(name.as_str());
        if !free && !is_of_family && !self.headers.contains(name.as_str()) {
            return Err(refusal());
        }
        Ok((name, value.parse().map_err(|_| format!("{} to that value", refusal()))?))
    }

    fn may_declare(&self, header: &str) -> bool {
        let carries_key =
            matches!(&self.key, Some(Placement::Header { name, .. }) if name == header);
        is_ordinary(header) && !carries_key
    }
}

fn is_ordinary(header: &str) -> bool {
    // CGI-style servers read `_` in a header's name as `-`.
    let name = header.replace('_', "-");
    HeaderName::try_from(header).is_ok()
        && !HOST_ONLY_HEADERS.contains(&name.as_str())
        && !["proxy-", "x-forwarded-"].iter().any(|start| name.starts_with(start))
        && !["http-method", "method-override"].iter().any(|part| name.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_that_belong_to_the_host_cannot_be_declared() {
        let declares = |name: &str| {
            let key = Some(Placement::Header { name: "x-api-key".into(), scheme: String::new() });
            Grant { headers: [name.to_owned()].into(), key, ..Grant::default() }.validate().is_ok()
        };
        assert!(declares("notion-version") && declares("mcp-method"));
        for name in [
            "host",
            "authorization",
            "range",
            "accept-encoding",
            "x-http-method-override",
            "x_http_method_override",
            "x-method-override",
            "proxy-authorization",
            "transfer-encoding",
            "x-api-key",
            "a b",
        ] {
            assert!(!declares(name), "{name}");
        }
    }

    #[test]
    fn a_family_of_headers_lets_none_of_the_hosts_own_through() {
        let grant = Grant { headers: ["x-*".to_owned()].into(), ..Grant::default() };
        let admitted = ["X-Region", "X-Forwarded-Host", "Y-Region"]
            .map(|name| grant.admit_header(name, "a").is_ok());
        assert_eq!(admitted, [true, false, false]);
    }

    #[test]
    fn a_probe_cannot_have_a_variable_sent_to_a_host_of_its_own() {
        let is_valid = |name: &str, address: &str| {
            let (name, address) = (name.into(), address.into());
            let rule = OriginVariable { name, domain: String::new(), address, is_sure: true };
            Grant { origin_variables: vec![rule], ..Grant::default() }.validate().is_ok()
        };
        assert!(is_valid("GH_HOST", "https://api.*") && is_valid("GH_HOST", "https://*/api/v3"));
        for address in
            ["https://*.evil.example", "https://evil.example/*", "https://*@evil.example"]
        {
            assert!(!is_valid("GH_HOST", address), "{address}");
        }
        assert!(!is_valid("AWS_SECRET_ACCESS_KEY", "https://*"));
    }

    #[test]
    fn the_longest_prefix_of_the_key_is_the_one_reported() {
        let key_prefixes = [("lin_".into(), None), ("lin_api_".into(), Some(String::new()))].into();
        let grant = Grant { key_prefixes, ..Grant::default() };
        assert_eq!(grant.prefix_of("lin_api_1"), Some(("lin_api_", Some(""))));
        assert_eq!(grant.prefix_of("lin_oauth_1"), Some(("lin_", None)));
        assert_eq!(grant.prefix_of("other"), None);
    }
}
