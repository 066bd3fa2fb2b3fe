//! Who is asking, and which tenant they may see.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, HOST, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use probehost_core::names::fingerprint;

use super::served::ServedTenant;
use super::{Served, Server};
use crate::platform::audit::Record;
use crate::platform::clock;

const REFUSALS_PER_SECOND: u32 = 10;
const VIEWS_PER_SECOND: u32 = 20;

/// What a request may see.
pub(super) enum Viewer {
    /// The operator of many tenants, who has not picked one.
    Operator,
    Tenant(Arc<ServedTenant>),
}

/// The same, for a route that is about one tenant.
pub(super) struct OneTenant(pub(super) Arc<ServedTenant>);

#[derive(Clone, Copy)]
pub(super) enum Refusal {
    NeedsKey,
    ForeignHost,
    Unsigned,
    NotFound,
    PickTenant,
    TooMany,
    Failed,
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self {
            // A browser then asks for a name, which is ignored, and a password, which is the key.
            Self::NeedsKey => {
                let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="probehost""#)];
                (
                    StatusCode::UNAUTHORIZED,
                    challenge,
                    "give a key, as a bearer token or as the password\n",
                )
                    .into_response()
            }
            Self::ForeignHost => {
                (StatusCode::FORBIDDEN, "without a key, only localhost is served\n").into_response()
            }
            Self::Unsigned => {
                (StatusCode::UNAUTHORIZED, "the signature is missing, wrong or old\n")
                    .into_response()
            }
            Self::NotFound => (StatusCode::NOT_FOUND, "not found\n").into_response(),
            Self::PickTenant => (StatusCode::BAD_REQUEST, "add ?tenant=NAME\n").into_response(),
            Self::TooMany => {
                (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, "1")], "rate limited\n")
                    .into_response()
            }
            Self::Failed => {
                (StatusCode::INTERNAL_SERVER_ERROR, "it failed; the server's log says why\n")
                    .into_response()
            }
        }
    }
}

impl Server {
    /// Runs a lookup by a secret, and counts a miss against the caller's address. An address that
    /// misses too often is told so in place of the answer, but a right key always works.
    pub(super) fn guard<T>(&self, parts: &Parts, found: Result<T, Refusal>) -> Result<T, Refusal> {
        let within_limit =
            |peer: &IpAddr| self.refusals.allows(*peer, REFUSALS_PER_SECOND, Instant::now());
        found.map_err(|refusal| {
            self.audit_refusal(parts, refusal);
            if parts.extensions.get().is_none_or(within_limit) { refusal } else { Refusal::TooMany }
        })
    }

    /// Leaves out the path, which may be a ping's key, and a browser's first try, which has no key.
    fn audit_refusal(&self, parts: &Parts, refusal: Refusal) {
        let what = match refusal {
            Refusal::NeedsKey if parts.headers.contains_key(AUTHORIZATION) => "had a wrong key",
            Refusal::ForeignHost => "named another host",
            Refusal::Unsigned => "was not signed by Slack",
            _ => return,
        };
        let served =
            self.directory.named("").filter(|root| root.denials.allows((), 1, Instant::now()));
        if let Some(tenant) = served.and_then(|served| served.tenant()) {
            let record = Record::denial(format!("A request {what}."), clock::now())
                .with("from", parts.extensions.get::<IpAddr>());
            tokio::task::spawn_blocking(move || tenant.context.audit(|| record));
        }
    }

    /// With no key to protect it, a page from another site could reach a root by DNS rebinding.
    pub(super) fn check_host(&self, parts: &Parts) -> Result<(), Refusal> {
        let authority =
            parts.headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let is_local = |host: &str| {
            let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
            host.eq_ignore_ascii_case("localhost")
                || address.is_ok_and(|address| address.is_loopback())
        };
        let local =
            self.on_loopback && authority.is_some_and(|authority| is_local(authority.host()));
        if local || self.directory.keyless().is_none() { Ok(()) } else { Err(Refusal::ForeignHost) }
    }

    fn viewer(&self, parts: &Parts) -> Result<(Viewer, Option<String>), Refusal> {
        self.check_host(parts)?;
        let key = key_in(parts);
        let wanted = parameter(parts, "tenant");
        if let (Served::Many { operator_key, .. }, Some(key)) = (&self.served, &key)
            && fingerprint(key) == fingerprint(operator_key)
        {
            let picked = wanted
                .map(|name| self.directory.named(&name).ok_or(Refusal::NotFound))
                .transpose()?;
            return Ok((picked.map_or(Viewer::Operator, Viewer::Tenant), None));
        }
        let served = self
            .directory
            .keyless()
            .or_else(|| self.directory.by_access_key(&key?))
            .ok_or(Refusal::NeedsKey)?;
        // Another tenant's name gets the same answer as one that does not exist.
        match wanted.is_none_or(|name| name == served.account.home.name) {
            true => Ok((Viewer::Tenant(served.clone()), Some(served.account.home.name.clone()))),
            false => Err(Refusal::NotFound),
        }
    }
}

impl FromRequestParts<Arc<Server>> for Viewer {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Refusal> {
        server.until_listed().await;
        let (viewer, key_holder) = server.guard(parts, server.viewer(parts))?;
        server
            .views
            .allows(key_holder, VIEWS_PER_SECOND, Instant::now())
            .then_some(viewer)
            .ok_or(Refusal::TooMany)
    }
}

impl FromRequestParts<Arc<Server>> for OneTenant {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Refusal> {
        match Viewer::from_request_parts(parts, server).await? {
            Viewer::Tenant(served) => Ok(Self(served)),
            Viewer::Operator => Err(Refusal::PickTenant),
        }
    }
}

/// A query parameter's value.
pub(super) fn parameter(parts: &Parts, name: &str) -> Option<String> {
    let mut all = url::form_urlencoded::parse(parts.uri.query()?.as_bytes());
    all.find(|(key, _)| key == name).map(|(_, value)| value.into())
}

fn key_in(parts: &Parts) -> Option<String> {
    let (scheme, value) = parts.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.trim().into());
    }
    let pair = String::from_utf8(STANDARD.decode(value.trim()).ok()?).ok()?;
    Some(pair.split_once(':').filter(|_| scheme.eq_ignore_ascii_case("basic"))?.1.into())
}
