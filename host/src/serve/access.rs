//! Who is asking, and which tenant they may see.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::FromRequestParts;
use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use probehost_core::names::fingerprint;

use super::served::ServedTenant;
use super::{Served, Server};
use crate::app::action::{Caller, Role};
use crate::platform::audit::Record;
use crate::platform::clock;
use crate::serve::refusal::Refusal;
use crate::serve::remote::Remote;

const REFUSALS_PER_SECOND: u32 = 10;
pub(super) const VIEWS_PER_SECOND: u32 = 20;

/// Whoever made a request, as far as its key tells.
pub(super) struct Visitor {
    pub(super) viewer: Viewer,
    /// `None` for one with no key, who may read a root that has not chosen any.
    pub(super) role: Option<Role>,
    address: Option<IpAddr>,
}

/// What a request may see.
pub(super) enum Viewer {
    /// The operator of many tenants, who has not picked one.
    Operator,
    Tenant(Arc<ServedTenant>),
}

/// A visitor to one tenant, who may change it.
pub(super) struct Writer(pub(super) Remote);

impl Visitor {
    pub(super) fn caller(&self, via: &'static str) -> Caller {
        Caller { role: self.role.unwrap_or(Role::Reader), via, address: self.address }
    }

    pub(super) fn remote(
        &self,
        server: &Arc<Server>,
        via: &'static str,
    ) -> Result<Remote, Refusal> {
        match &self.viewer {
            Viewer::Tenant(served) => Ok(Remote::served(server, served, self.caller(via))),
            Viewer::Operator => Err(Refusal::Invalid("add ?tenant=NAME".into())),
        }
    }

    pub(super) fn check_may_change(&self, parts: &Parts) -> Result<(), Refusal> {
        check_origin(parts)?;
        match self.role {
            None => Err(Refusal::NeedsKey),
            Some(role) if role.is_admin() => Ok(()),
            Some(_) => Err(Refusal::Forbidden("this key can only read".into())),
        }
    }
}

/// A browser sends a password that it knows with any site's form.
pub(super) fn check_origin(parts: &Parts) -> Result<(), Refusal> {
    let header = |name| parts.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_our_own = match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == header("host"))
        }
        // It is no browser.
        (None, None) => true,
    };
    if !is_our_own {
        return Err(Refusal::Forbidden("another site may not ask for this".into()));
    }
    Ok(())
}

impl Server {
    /// Runs a lookup by a secret, and counts a miss against the caller's address. An address that
    /// misses too often is told so in place of the answer, but a right key always works.
    pub(super) fn guard<T>(&self, parts: &Parts, found: Result<T, Refusal>) -> Result<T, Refusal> {
        let within_limit =
            |peer: &IpAddr| self.refusals.allows(*peer, REFUSALS_PER_SECOND, Instant::now());
        found.map_err(|refusal| {
            // It may be a key that this host has not been able to hear of.
            if self.database_is_away() {
                return super::refusal::AWAY;
            }
            self.audit_refusal(parts, &refusal);
            if parts.extensions.get().is_none_or(within_limit) { refusal } else { Refusal::TooMany }
        })
    }

    /// Leaves out the path, which may be a ping's key, and a browser's first try, which has no key.
    fn audit_refusal(&self, parts: &Parts, refusal: &Refusal) {
        let what = match refusal {
            Refusal::NeedsKey if key_in(parts).is_some() => "had a wrong key",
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

    /// `key` is the one that the request gave.
    pub(super) async fn admit(
        &self,
        parts: &Parts,
        key: Option<String>,
    ) -> Result<Visitor, Refusal> {
        self.until_listed().await;
        let mut found = self.identify(parts, key.clone());
        if found.is_err() && key.is_some() && self.cluster.is_some() {
            found = self.look_again(|| self.identify(parts, key), Result::is_err).await?;
        }
        let (viewer, role, holder) = self.guard(parts, found)?;
        // Readers cannot use up what is allowed to those who make changes.
        let caller = (holder, role.is_some_and(Role::is_admin));
        if !self.views.allows(caller, VIEWS_PER_SECOND, Instant::now()) {
            return Err(Refusal::TooMany);
        }
        Ok(Visitor { viewer, role, address: parts.extensions.get().copied() })
    }

    /// The last is the tenant whose key it is.
    fn identify(
        &self,
        parts: &Parts,
        key: Option<String>,
    ) -> Result<(Viewer, Option<Role>, Option<String>), Refusal> {
        self.check_host(parts)?;
        let wanted = parameter(parts, "tenant");
        if let (Served::Many { keys, .. }, Some(key)) = (&self.served, &key) {
            let roles = [(&keys.access, Role::Operator), (&keys.read, Role::Reader)];
            if let Some((_, role)) =
                roles.into_iter().find(|(own, _)| fingerprint(own) == fingerprint(key))
            {
                let picked =
                    wanted.map(|name| self.directory.named(&name).ok_or(Refusal::NotFound));
                return Ok((
                    picked.transpose()?.map_or(Viewer::Operator, Viewer::Tenant),
                    Some(role),
                    None,
                ));
            }
        }
        let (served, role) = match key.and_then(|key| self.directory.by_key(&key)) {
            Some((served, role)) => (served, Some(role)),
            None => (self.directory.keyless().ok_or(Refusal::NeedsKey)?, None),
        };
        let name = served.account.home.name.clone();
        // Another tenant's name gets the same answer as one that does not exist.
        match wanted.is_none_or(|wanted| wanted == name) {
            true => Ok((Viewer::Tenant(served), role, Some(name))),
            false => Err(Refusal::NotFound),
        }
    }
}

impl FromRequestParts<Arc<Server>> for Visitor {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Refusal> {
        server.admit(parts, key_in(parts)).await
    }
}

impl FromRequestParts<Arc<Server>> for Remote {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Refusal> {
        Visitor::from_request_parts(parts, server).await?.remote(server, "the API")
    }
}

impl FromRequestParts<Arc<Server>> for Writer {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Refusal> {
        let visitor = Visitor::from_request_parts(parts, server).await?;
        visitor.check_may_change(parts)?;
        visitor.remote(server, "the API").map(Self)
    }
}

/// Where the caller reached this server, for addresses that are given back to it.
pub(super) fn own_address(parts: &Parts) -> String {
    let header = |name| Some(parts.headers.get(name)?.to_str().ok()?.split(',').next()?.trim());
    let scheme = if header("x-forwarded-proto") == Some("https") { "https" } else { "http" };
    format!("{scheme}://{}", header("x-forwarded-host").or(header("host")).unwrap_or("localhost"))
}

/// A query parameter's value.
pub(super) fn parameter(parts: &Parts, name: &str) -> Option<String> {
    parameters(parts, name).next()
}

pub(super) fn parameters(parts: &Parts, name: &str) -> impl Iterator<Item = String> {
    let all = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
    all.filter(move |(key, _)| key == name).map(|(_, value)| value.into())
}

pub(super) fn key_in(parts: &Parts) -> Option<String> {
    if let Some(key) = parts.headers.get("x-api-key") {
        return Some(key.to_str().ok()?.trim().into());
    }
    let (scheme, value) = parts.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.trim().into());
    }
    let pair = String::from_utf8(STANDARD.decode(value.trim()).ok()?).ok()?;
    Some(pair.split_once(':').filter(|_| scheme.eq_ignore_ascii_case("basic"))?.1.into())
}
