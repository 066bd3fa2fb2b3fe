//! A request from one of Healthchecks' clients: its version, its key and its body.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use http::Method;
use http::request::Parts;
use probehost_core::alerts::SLACK;
use serde_json::{Map, Value};

use super::check::Entry;
use crate::serve::Server;
use crate::serve::access::{check_origin, key_in, own_address};
use crate::serve::api::body_of;
use crate::serve::refusal::Refusal;
use crate::serve::remote::{Remote, Snapshot};
use crate::store::keys::Keys;

const KEY_LENGTH: usize = 32;

pub(super) struct Client {
    pub(super) remote: Remote,
    pub(super) keys: Keys,
    /// This server's own address.
    pub(super) base: String,
    pub(super) version: u8,
    /// Each one's name and type.
    pub(super) destinations: Vec<(String, &'static str)>,
    pub(super) parts: Parts,
    pub(super) path: HashMap<String, String>,
    pub(super) body: Map<String, Value>,
    /// The check in the path is another tenant's.
    is_foreign: bool,
}

impl FromRequest<Arc<Server>> for Client {
    type Rejection = Refusal;

    async fn from_request(request: Request, server: &Arc<Server>) -> Result<Self, Refusal> {
        let (mut parts, body) = request.into_parts();
        let path = Path::<HashMap<String, String>>::from_request_parts(&mut parts, server).await;
        let Path(path) = path.map_err(|_| Refusal::NotFound)?;
        let version =
            (1..=3).find(|n| path["version"] == format!("v{n}")).ok_or(Refusal::NotFound)?;

        // The body is read only if it may hold the key, or once that has been accepted.
        let mut body = Some(body);
        let mut members = Map::new();
        if key_in(&parts).is_none()
            && let Some(body) = body.take()
        {
            members = members_of(body).await.unwrap_or_default();
        }
        let key = key_in(&parts).or_else(|| Some(members.get("api_key")?.as_str()?.into()));
        let is_shaped_like_one = key.as_ref().is_some_and(|key| key.len() == KEY_LENGTH);
        let refused = Refusal::NeedsApiKey(if is_shaped_like_one { "wrong" } else { "missing" });
        let visitor = match server.admit(&parts, key).await {
            Ok(visitor) if visitor.role.is_some() => visitor,
            Ok(_) | Err(Refusal::NeedsKey) => return Err(refused),
            Err(refusal) => return Err(refusal),
        };
        let remote = visitor.remote(server, "the Healthchecks API")?;
        let owner = path.get("check").and_then(|uuid| server.directory.by_uuid(uuid));
        let mut client = Self {
            keys: remote.keys(),
            base: own_address(&parts),
            destinations: destinations(&remote),
            is_foreign: owner.is_some_and(|(owner, _)| !Arc::ptr_eq(&owner, &remote.served)),
            body: members,
            remote,
            version,
            parts,
            path,
        };
        if !matches!(client.parts.method, Method::GET | Method::HEAD) {
            client.check_admin()?;
            check_origin(&client.parts)?;
            if let Some(body) = body {
                client.body = members_of(body).await?;
            }
        }
        Ok(client)
    }
}

impl Client {
    pub(super) fn is_admin(&self) -> bool {
        self.remote.caller.role.is_admin()
    }

    pub(super) fn check_admin(&self) -> Result<(), Refusal> {
        if self.is_admin() { Ok(()) } else { Err(Refusal::NeedsApiKey("wrong")) }
    }

    /// Answers with every run that has been reported taken into account.
    pub(super) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        answer: impl FnOnce(&Self, &Snapshot<'_>, Vec<Entry>) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let own = self.clone();
        self.remote.read_latest(move |seen| answer(&own, &seen, Entry::all(&seen)?)).await
    }

    /// The same, about the check in the path.
    pub(super) async fn read_one<T: Send + 'static>(
        self: &Arc<Self>,
        answer: impl FnOnce(&Self, &Snapshot<'_>, Entry) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        if self.is_foreign {
            return Err(Refusal::Forbidden("that check is another tenant's".into()));
        }
        let find = |own: &Self, seen: &Snapshot<'_>, all: Vec<Entry>| {
            let wanted = own.path["check"].to_ascii_lowercase();
            let is_wanted =
                |entry: &Entry| entry.uuid(own) == wanted || entry.unique_key(own) == wanted;
            answer(own, seen, all.into_iter().find(is_wanted).ok_or(Refusal::NotFound)?)
        };
        self.read(find).await
    }
}

async fn members_of(body: axum::body::Body) -> Result<Map<String, Value>, Refusal> {
    match body_of(body).await? {
        empty if empty.is_empty() => Ok(Map::new()),
        json => serde_json::from_slice(&json)
            .map_err(|_| Refusal::Invalid("could not parse request body".into())),
    }
}

fn destinations(remote: &Remote) -> Vec<(String, &'static str)> {
    let Some(tenant) = remote.served.settings() else { return Vec::new() };
    let delivery = &tenant.settings.delivery;
    let slack = delivery.slack.channel.as_ref().map(|_| (SLACK.into(), SLACK));
    slack
        .into_iter()
        .chain(delivery.notifiers.iter().map(|each| (each.route.name.clone(), each.kind)))
        .collect()
}
