//! Socket Mode: events over a connection that we open, for a monitor with no public address.

use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{FORM, Incoming, Said, Slack};
use crate::alerts::Attempt;
use crate::net::{Reach, Request, Socket};
use crate::tenant::Tenant;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    r#type: String,
    envelope_id: Option<String>,
    reason: String,
    payload: serde_json::Value,
}

/// Keeps one connection until Slack asks for a new one, or it fails. An event is acknowledged
/// only once `keep` has stored it; otherwise Slack sends it again.
pub(crate) async fn listen<Kept: Future<Output = bool>>(
    tenant: &Tenant,
    keep: impl Fn(Said) -> Kept,
) -> Result<(), String> {
    let mut socket = connect(tenant).await?;
    loop {
        let text = socket.receive().await.map_err(|error| error.to_string())?;
        let envelope: Envelope = serde_json::from_str(&text).unwrap_or_default();
        match (envelope.r#type.as_str(), envelope.reason.as_str()) {
            ("disconnect", reason @ ("link_disabled" | "too_many_websockets")) => {
                return Err(format!("Slack closed it with {reason}"));
            }
            ("disconnect", _) => return Ok(()),
            _ => {}
        }
        let kept = match serde_json::from_value(envelope.payload)
            .ok()
            .and_then(|incoming: Incoming| incoming.said(&tenant.secrets))
        {
            Some(said) => keep(said).await,
            None => true,
        };
        if let Some(id) = envelope.envelope_id.filter(|_| kept) {
            socket
                .send(json!({"envelope_id": id}).to_string())
                .await
                .map_err(|error| error.to_string())?;
        }
    }
}

async fn connect(tenant: &Tenant) -> Result<Socket, String> {
    let slack =
        Slack::with_key(tenant, &tenant.settings.slack.app_secret).ok_or("no channel is set")?;
    let answer =
        slack.call("apps.connections.open", FORM, String::new()).await.map_err(|failure| {
            match failure {
                Attempt::Later { why, .. } | Attempt::Refused(why) | Attempt::Partly(why) => why,
                Attempt::Delivered(_) => String::new(),
            }
        })?;
    // From ws to http, and from wss to https. The address is a secret, and is never shown.
    let url =
        answer.url.and_then(|url| Url::parse(&format!("http{}", url.strip_prefix("ws")?)).ok());
    let url = url.ok_or("Slack gave no address to connect to")?;
    let reach = match url.domain().is_some_and(|domain| domain.ends_with(".slack.com")) {
        true => Reach::Public,
        false => tenant.home.reach(&url, None)?,
    };
    let opened = tenant.network.open_socket(Request::get(url, reach), tenant.delivery_deadline());
    opened.await.map_err(|error| error.to_string())
}
