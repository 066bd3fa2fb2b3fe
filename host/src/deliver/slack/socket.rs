//! Socket Mode: events over a connection that we open, for a monitor with no public address.

use probehost_core::alerts::Attempt;
use probehost_core::slack::SlackMessage;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::event::Incoming;
use super::settings::SlackSettings;
use super::{FORM, Slack};
use crate::platform::Context;
use crate::platform::net::{Reach, Request, Socket};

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
    context: &Context,
    settings: &SlackSettings,
    keep: impl Fn(SlackMessage) -> Kept,
) -> Result<(), String> {
    let mut socket = connect(context, settings).await?;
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
            .and_then(|incoming: Incoming| incoming.said(&context.secrets))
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

async fn connect(context: &Context, settings: &SlackSettings) -> Result<Socket, String> {
    let slack =
        Slack::with_key(context, settings, &settings.app_secret).ok_or("no channel is set")?;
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
        false => context.home.reach(&url, None)?,
    };
    let opened = context.network.open_socket(Request::get(url, reach), context.delivery_deadline());
    opened.await.map_err(|error| error.to_string())
}
