//! What the notifiers that speak HTTP share: their address, and what an answer means.

use std::fmt::Debug;

use http::header::AUTHORIZATION;
use probehost_core::alerts::Attempt;
use probehost_core::size::KIB;
use serde_json::Value;
use url::Url;

use super::notification::Notification;
use crate::deliver::unreached;
use crate::platform::input::{InputError, Node};
use crate::platform::net::Request;
use crate::platform::secrets::SecretName;
use crate::platform::{Context, net};

pub(super) trait Web: Debug + Send + Sync {
    /// The requests that carry a notification. The error is why none can be made.
    fn requests(
        &self,
        context: &Context,
        notification: &Notification<'_>,
    ) -> Result<Vec<Request>, String>;

    /// The requests that renew open incidents, for a service that forgets them when it restarts.
    fn renewals(&self, _: &Context, _: &[Notification<'_>]) -> Result<Vec<Request>, String> {
        Ok(Vec::new())
    }

    /// The secret that it needs, even if its entry names none.
    fn key(&self) -> Option<&SecretName> {
        None
    }
}

/// An address that is often a secret itself, and so is never shown.
#[derive(Debug)]
pub(super) enum Address {
    Written(Url),
    Secret(SecretName),
}

impl Address {
    pub(super) fn read(node: Node<'_>) -> Result<Self, InputError> {
        match (node.field("url")?, node.field("url_secret")?) {
            (Some(url), None) => Ok(Self::Written(url)),
            (None, Some(name)) => Ok(Self::Secret(name)),
            _ => Err(node.error(
                "it needs either a url or a url_secret, such as \"url_secret\": \"ALERTS_URL\"",
            )),
        }
    }

    pub(super) fn url(&self, context: &Context) -> Result<Url, String> {
        let url = match self {
            Self::Written(url) => url.clone(),
            Self::Secret(name) => net::web_address(context.secrets.require(name)?.expose())
                .ok_or(format!("{name} is not an http or https address"))?,
        };
        // An error page may quote any part of the address back.
        let query = url.query_pairs().map(|(_, value)| value.into_owned());
        let parts = url.path().split('/').chain(url.password()).map(String::from).chain(query);
        for part in parts.filter(|part| part.len() >= 8) {
            context.secrets.adopt(&part);
        }
        Ok(url)
    }
}

/// A POST of JSON. A tenant may reach the `usual` origin without the operator's leave.
pub(super) fn post(
    context: &Context,
    url: Url,
    usual: Option<&str>,
    body: &Value,
) -> Result<Request, String> {
    let reach = context.home.reach(&url, usual)?;
    Ok(Request::post(url, reach, "application/json", body.to_string()))
}

pub(super) fn with_bearer(
    mut request: Request,
    context: &Context,
    key: Option<&SecretName>,
) -> Result<Request, String> {
    if let Some(name) = key {
        let value =
            net::secret_header(&format!("Bearer {}", context.secrets.require(name)?.expose()));
        request.headers.insert(AUTHORIZATION, value.ok_or(format!("{name} has stray characters"))?);
    }
    Ok(request)
}

pub(super) async fn send(
    web: &dyn Web,
    context: &Context,
    notification: &Notification<'_>,
    parts_sent: &mut usize,
) -> Attempt {
    let requests = match web.requests(context, notification) {
        Ok(requests) => requests,
        Err(why) => return Attempt::Refused(format!("cannot be used: {why}")),
    };
    let deadline = context.delivery_deadline();
    for request in requests.iter().skip(*parts_sent) {
        let mut response = match context.network.send(request, deadline, 64 * KIB).await {
            Ok(response) => response,
            Err(error) => return unreached("", error),
        };
        let status = response.status().as_u16();
        if response.status().is_success() {
            *parts_sent += 1;
            continue;
        }
        let body = response.body().await.unwrap_or_default();
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        let plain = str::from_utf8(&body)
            .ok()
            .filter(|text| json.is_null() && text.len() < 200 && !text.contains('<'));
        let said = plain.map_or_else(|| reasons(&json).join(": "), Into::into);
        let why = format!("answered {status} {}", context.secrets.scrub(said));
        if !matches!(status, 408 | 425 | 429 | 500..) {
            return Attempt::Refused(why);
        }
        // Discord and Telegram also say in the body how long to wait, but not always in seconds.
        let in_body = json["retry_after"].as_f64().or(json["parameters"]["retry_after"].as_f64());
        let wait = response.retry_after().map(|wait| wait.as_secs_f64()).or(in_body).unwrap_or(0.0);
        return Attempt::Later { why, wait: wait.max(0.0).ceil() as i64, in_doubt: false };
    }
    Attempt::Delivered(None)
}

/// What an error in JSON says, from the general to the particular.
fn reasons(error: &Value) -> Vec<String> {
    match error {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().take(5).flat_map(reasons).collect(),
        Value::Object(_) => {
            let keys =
                ["code", "description", "message", "error", "errors", "details", "innerError"];
            let mut all: Vec<_> = keys.iter().flat_map(|key| reasons(&error[key])).collect();
            let moved_to = error["parameters"]["migrate_to_chat_id"].as_i64();
            all.extend(moved_to.map(|id| format!("its chat_id is now {id}")));
            all
        }
        _ => Vec::new(),
    }
}
