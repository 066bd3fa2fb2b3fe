//! Replies that Slack pushes to `serve`: signed requests, and Socket Mode.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use probehost_core::names;
use probehost_core::slack::SlackMessage;
use tokio::time::{Instant, sleep};

use super::Server;
use super::access::parameter;
use super::refusal::Refusal;
use super::served::ServedTenant;
use crate::app::Tenant;
use crate::app::replies::inbox;
use crate::deliver::slack;
use crate::deliver::slack::Incoming;
use crate::platform::clock;
use crate::platform::secrets::Secret;
use crate::store::Document;

/// The wait before a new connection, at first and at most.
const RECONNECT: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(300));

/// Slack's Events API, signed with the app's secret
#[utoipa::path(
    post,
    path = "/slack/events",
    security(()),
    params(("tenant" = Option<String>, Query, description = "Whose app it is, where there are many")),
    responses(
        (status = 200, description = "It was kept, or was not for us. A challenge gets its text"),
        (status = 401, description = "The signature is missing, wrong or over five minutes old")
    )
)]
pub(super) async fn receive(
    State(server): State<Arc<Server>>,
    parts: Parts,
    body: Body,
) -> Result<Response, Refusal> {
    server.until_listed().await;
    let body = super::api::body_of(body).await.ok();
    let header = |name| parts.headers.get(name).and_then(|value| value.to_str().ok());
    // An unknown tenant, no secret and a wrong signature all get the same answer.
    let signed = || {
        let served = server.directory.named(&parameter(&parts, "tenant").unwrap_or_default())?;
        let (secret, body) = (signing_secret(&served)?, body?);
        let (timestamp, signature) =
            (header("x-slack-request-timestamp")?, header("x-slack-signature")?);
        slack::is_signed(&secret, timestamp, signature, &body, clock::now())
            .then_some((served, body))
    };
    let (served, body) = server.guard(&parts, signed().ok_or(Refusal::Unsigned))?;
    let tenant = served.settings().ok_or(Refusal::Failed)?;
    let mut incoming: Incoming = serde_json::from_slice(&body).unwrap_or_default();
    if let Some(challenge) = incoming.challenge.take() {
        return Ok(challenge.into_response());
    }
    let said = incoming.said(&tenant.context.secrets);
    if let Some(said) = said
        && !keep(&served, tenant, said).await
    {
        return Err(Refusal::Failed);
    }
    Ok(().into_response())
}

fn signing_secret(served: &ServedTenant) -> Option<Secret> {
    if served.is_standby {
        let shared = served.account.store.text(Document::SigningSecret).ok()??;
        return Some(served.account.home.secrets().adopt(shared.text()));
    }
    own_signing_secret(&*served.tenant()?)
}

fn own_signing_secret(tenant: &Tenant) -> Option<Secret> {
    tenant.context.secrets.require(&tenant.settings.delivery.slack.signing_secret).ok()
}

/// So that any host can tell whether an event is Slack's. `shared` is the fingerprint of what they have.
pub(super) fn share_signing_secret(tenant: &Tenant, shared: &mut Option<Option<String>>) {
    if tenant.account.database().is_none() {
        return;
    }
    let (store, secret) = (&tenant.account.store, own_signing_secret(tenant));
    let fingerprint = Some(secret.as_ref().map(Secret::fingerprint));
    if fingerprint != *shared {
        let saved = match secret {
            Some(secret) => store.write(Document::SigningSecret, secret.expose()),
            None => store.remove(Document::SigningSecret),
        };
        *shared = fingerprint.filter(|_| saved.is_ok());
    }
}

/// Keeps a Socket Mode connection for as long as the tenant has an app key. Never returns.
pub(super) async fn stay_connected(served: &ServedTenant) {
    let (mut wait, mut last_failure, mut reloads) = (RECONNECT.0, None, served.tenant.subscribe());
    loop {
        // The host that has the tenant next opens its own.
        if served.stopping.is_cancelled() {
            std::future::pending::<()>().await;
        }
        let Some((tenant, key)) = socket_settings(served) else {
            let _ = reloads.changed().await;
            continue;
        };
        let settings_change = async {
            while socket_settings(served).is_some_and(|(_, now)| now == key) {
                let _ = reloads.changed().await;
            }
        };
        let connect = Box::pin(async {
            let started = Instant::now();
            let current = || served.tenant().unwrap_or_else(|| tenant.clone());
            let failure = slack::listen(&tenant.context, &tenant.settings.delivery.slack, |said| {
                keep(served, current(), said)
            })
            .await
            .err();
            if let Some(why) = failure.as_ref().filter(|_| failure != last_failure) {
                tracing::warn!("Socket Mode is not connected, and will be tried again: {why}");
            }
            wait = if failure.is_none() || started.elapsed() > 60 * RECONNECT.0 {
                RECONNECT.0
            } else {
                RECONNECT.1.min(2 * wait)
            };
            last_failure = failure;
            tokio::time::sleep_until(started + wait).await;
        });
        tokio::select! {
            () = settings_change => sleep(RECONNECT.0).await,
            () = connect => {}
            () = served.stopping.cancelled() => {}
        }
    }
}

/// The tenant, if it can connect, with a fingerprint of what it would connect with.
fn socket_settings(served: &ServedTenant) -> Option<(Arc<Tenant>, String)> {
    let tenant = served.tenant()?;
    let slack = &tenant.settings.delivery.slack;
    let key = tenant
        .context
        .secrets
        .require(&slack.app_secret)
        .ok()
        .filter(|_| slack.channel.is_some())?;
    let fingerprint = names::fingerprint(format!("{:?} {}", slack.base_url, key.expose()));
    Some((tenant, fingerprint))
}

/// Stores a reply and wakes the tenant's watcher. Says whether Slack may be told that we have it.
async fn keep(served: &ServedTenant, tenant: Arc<Tenant>, said: SlackMessage) -> bool {
    let stored = tokio::task::spawn_blocking(move || inbox::put(&tenant, &said)).await;
    match stored.map_err(std::io::Error::other).flatten() {
        Ok(true) => served.mail.notify_one(),
        Ok(false) => {}
        Err(error) => {
            tracing::warn!("a reply could not be kept: {error}");
            return false;
        }
    }
    true
}
