//! The routes.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State as Shared};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use serde::Serialize;
use serde_json::json;

use super::access::{OneTenant, Refusal, Viewer};
use super::resident::{Pulse, Resident};
use super::{Server, badge, metrics, page, pings};
use crate::report::history::History;
use crate::report::json;
use crate::store::{State, Store};
use crate::subject::{Status, SubjectId};
use crate::tenant::Home;

type Answer = Result<Response, Refusal>;

/// No script runs and nothing is fetched, whatever text gets into a page.
const CONTENT_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'";

/// Longer than a tenant can make any one step of its cycle last.
const LONGEST_STEP: Duration = Duration::from_mins(10);

pub(super) fn router(server: Arc<Server>) -> Router {
    Router::new()
        .route("/", get(home_page))
        .route("/api/v1/status", get(status))
        .route("/api/v1/history/{subject}", get(history))
        .route("/api/v1/tenants", get(tenants))
        .route(
            "/api/v1/openapi.json",
            get(async || typed("application/json", include_str!("openapi.json"))),
        )
        .route("/badge.svg", get(overall_badge))
        .route("/badge/{subject}", get(subject_badge))
        .route("/metrics", get(metrics))
        .route("/healthz", get(healthz))
        .route("/ping/{*address}", get(pings::receive).post(pings::receive))
        .route("/slack/events", axum::routing::post(super::slack::receive))
        .fallback(async || Refusal::NotFound)
        .layer(axum::middleware::map_response(harden))
        .with_state(server)
}

async fn harden(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn home_page(Shared(server): Shared<Arc<Server>>, viewer: Viewer) -> Answer {
    let Viewer::Tenant(resident) = viewer else {
        return Ok(Html(page::tenants(&pulses(server.directory.all()).await?)).into_response());
    };
    with_state(&resident, |home, state, pulse| {
        Ok(Html(page::status(home, state, pulse)).into_response())
    })
    .await
}

async fn status(OneTenant(resident): OneTenant) -> Answer {
    with_state(&resident, |_, state, _| {
        as_json(&json::Result::new(state, &state.alerts.outbox.queue))
    })
    .await
}

async fn history(OneTenant(resident): OneTenant, Path(subject): Path<String>) -> Answer {
    with_state(&resident, |home, state, _| {
        let subject = SubjectId::from(subject);
        state.subject(&subject).ok_or(Refusal::NotFound)?;
        as_json(&History::of(home, state, subject))
    })
    .await
}

async fn tenants(Shared(server): Shared<Arc<Server>>, viewer: Viewer) -> Answer {
    let describe = |(name, pulse): &(String, Pulse)| {
        json!({
            "name": name,
            "lastRunAt": pulse.last_cycle,
            "statuses": pulse.census,
            "undelivered": pulse.undelivered,
            "trouble": pulse.trouble(),
            "stalled": pulse.stalled,
        })
    };
    let residents = match viewer {
        Viewer::Operator => server.directory.all(),
        Viewer::Tenant(own) => vec![own],
    };
    as_json(&Vec::from_iter(pulses(residents).await?.iter().map(describe)))
}

async fn overall_badge(OneTenant(resident): OneTenant) -> Answer {
    with_state(&resident, |_, state, pulse| {
        // It is green only where the page says that everything is working.
        let is_sound = state.watches_something() && pulse.trouble().is_none();
        let worst = state.census().worst().filter(|&worst| is_sound || worst > Status::Healthy);
        Ok(badge_of("status", worst, pulse.stalled))
    })
    .await
}

async fn subject_badge(OneTenant(resident): OneTenant, Path(file): Path<String>) -> Answer {
    with_state(&resident, move |_, state, pulse| {
        let found =
            state.subjects().find(|each| file.strip_suffix(".svg") == Some(each.id.as_str()));
        found
            .map(|each| badge_of(each.name, Some(each.status), pulse.stalled))
            .ok_or(Refusal::NotFound)
    })
    .await
}

/// An old result is no reason to show green.
fn badge_of(label: &str, status: Option<Status>, stalled: bool) -> Response {
    typed("image/svg+xml", badge::svg(label, status.filter(|_| !stalled).unwrap_or_default()))
}

async fn metrics(Shared(server): Shared<Arc<Server>>, viewer: Viewer) -> Answer {
    let text = |metrics| Ok(typed("text/plain; version=0.0.4; charset=utf-8", metrics));
    match viewer {
        Viewer::Operator => text(metrics::render(&pulses(server.directory.all()).await?, None)),
        Viewer::Tenant(resident) => {
            with_state(&resident, move |home, state, pulse| {
                text(metrics::render(&[(home.name.clone(), pulse.clone())], Some(state)))
            })
            .await
        }
    }
}

/// Fails only for what a restart could cure. Needs no key, and so names no tenant.
async fn healthz(Shared(server): Shared<Arc<Server>>, parts: Parts) -> Answer {
    server.check_host(&parts)?;
    let is_stuck = |resident: &Arc<Resident>| {
        let allowed = if resident.home.is_trusted() { Duration::ZERO } else { LONGEST_STEP };
        resident.stuck_for().is_some_and(|stuck| stuck >= allowed)
    };
    let mut cycling = server.directory.all();
    cycling.retain(|resident| resident.tenant().is_some());
    Ok(match !cycling.is_empty() && cycling.iter().all(is_stuck) {
        true => (StatusCode::SERVICE_UNAVAILABLE, "cycles have stalled\n").into_response(),
        false => "ok\n".into_response(),
    })
}

/// Each tenant's, by its name.
async fn pulses(residents: Vec<Arc<Resident>>) -> Result<Vec<(String, Pulse)>, Refusal> {
    let named = |resident: Arc<Resident>| (resident.home.name.clone(), resident.current_pulse());
    let read = move || residents.into_iter().map(named).collect();
    tokio::task::spawn_blocking(read).await.map_err(failed)
}

/// Answers from the tenant's saved state, which commands may have changed since its last cycle.
async fn with_state(
    resident: &Arc<Resident>,
    answer: impl FnOnce(&Home, &State, &Pulse) -> Answer + Send + 'static,
) -> Answer {
    let resident = resident.clone();
    let read = move || {
        let state = Store::peek(&resident.home).map_err(failed)?;
        answer(&resident.home, &state, &resident.current_pulse())
    };
    tokio::task::spawn_blocking(read).await.map_err(failed)?
}

pub(super) fn failed(error: impl std::fmt::Display) -> Refusal {
    tracing::warn!("a request failed: {error}");
    Refusal::Failed
}

fn as_json(value: &impl Serialize) -> Answer {
    Ok(typed("application/json", serde_json::to_string(value).map_err(failed)?))
}

fn typed(content_type: &'static str, body: impl IntoResponse) -> Response {
    ([(header::CONTENT_TYPE, content_type)], body).into_response()
}
