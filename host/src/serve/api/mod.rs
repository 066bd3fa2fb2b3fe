//! The routes.

mod openapi;
pub(super) mod routines;
mod subjects;
mod tenants;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State as Shared};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use probehost_core::size::KIB;
use probehost_core::subject::SubjectId;
use probehost_core::words;
use serde::Serialize;
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(super) use self::subjects::length_of;
use super::access::{Viewer, Visitor};
use super::refusal::{self, Refusal, failed};
use super::remote::Remote;
use super::served::{CycleStatus, ServedTenant};
use super::{Server, badge, healthchecks, mcp, metrics, page, pings};
use crate::app::action::Done;
use crate::report::history::History;
use crate::report::json;

pub(super) type ApiResult = Result<Response, Refusal>;

/// Only our own script runs, and nothing is fetched from elsewhere, whatever text gets into a page.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'";
/// Longer than a tenant can make any one step of its cycle last.
const LONGEST_STEP: Duration = Duration::from_mins(10);
pub(super) const MAX_BODY: usize = 256 * KIB;
const BODY_WITHIN: Duration = Duration::from_secs(10);

pub(super) fn router(server: Arc<Server>) -> Router {
    let (described, api) = OpenApiRouter::with_openapi(openapi::Description::openapi())
        .routes(routes!(status))
        .routes(routes!(history))
        .routes(routes!(metrics))
        .routes(routes!(healthz))
        .routes(routes!(readyz))
        .routes(routes!(super::slack::receive))
        .merge(subjects::routes())
        .merge(routines::routes())
        .merge(tenants::routes())
        .merge(badge::routes())
        .merge(healthchecks::routes())
        .split_for_parts();
    let api = Arc::new(openapi::complete(api));
    described
        .merge(page::routes())
        .route("/api/v1/openapi.json", get(async move || as_json(&*api)))
        .route("/mcp", axum::routing::any(mcp::over_http))
        .route("/ping/{*address}", axum::routing::any(pings::receive))
        .fallback(async || Refusal::NotFound)
        .layer(axum::middleware::map_response_with_state(
            server.clone(),
            refusal::while_database_is_away,
        ))
        .layer(axum::middleware::from_fn(refusal::in_json_under_api))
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

/// The last result; alerts holds the undelivered ones
#[utoipa::path(get, path = "/api/v1/status", responses((status = 200, description = "The same shape as host run --json", body = json::Result)))]
async fn status(remote: Remote) -> ApiResult {
    remote
        .read(|seen| as_json(&json::Result::new(seen.state, seen.state.alerts.outbox.queue.iter())))
        .await
}

/// One subject's uptime and changes
#[utoipa::path(
    get,
    path = "/api/v1/history/{subject}",
    params(("subject" = String, Path, description = "Such as integration:github or routine:r1")),
    responses((status = 200, description = "Its history", body = History))
)]
async fn history(remote: Remote, Path(subject): Path<String>) -> ApiResult {
    remote
        .read(move |seen| {
            let subject = SubjectId::from(subject);
            seen.state.subject(&subject).ok_or(Refusal::NotFound)?;
            as_json(&History::of(&*seen.account.store, seen.state, subject))
        })
        .await
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "The metrics", content_type = "text/plain")))]
async fn metrics(Shared(server): Shared<Arc<Server>>, visitor: Visitor) -> ApiResult {
    let text = |metrics| Ok(typed("text/plain; version=0.0.4; charset=utf-8", metrics));
    if let Viewer::Operator = visitor.viewer {
        return text(metrics::render(
            &statuses(server.directory.all()).await?,
            None,
            server.cluster.as_ref(),
        ));
    }
    let remote = visitor.remote(&server, "the API")?;
    remote
        .read(move |seen| {
            text(metrics::render(
                &[(seen.account.home.name.clone(), seen.cycles.clone())],
                Some(seen.state),
                None,
            ))
        })
        .await
}

/// Fails only for what a restart could cure. Needs no key, and so names no tenant.
#[utoipa::path(
    get,
    path = "/healthz",
    security(()),
    responses(
        (status = 200, description = "Cycles are running", content_type = "text/plain"),
        (status = 403, description = "The Host is not a local one, and must be", content_type = "text/plain"),
        (status = 503, description = "They have stalled", content_type = "text/plain")
    )
)]
async fn healthz(Shared(server): Shared<Arc<Server>>, parts: Parts) -> ApiResult {
    server.until_listed().await;
    server.check_host(&parts)?;
    let is_stuck = |served: &Arc<ServedTenant>| {
        let allowed = if served.account.home.is_trusted() { Duration::ZERO } else { LONGEST_STEP };
        served.stuck_for().is_some_and(|stuck| stuck >= allowed)
    };
    let mut cycling = server.directory.all();
    cycling.retain(|served| served.tenant().is_some());
    Ok(match !cycling.is_empty() && cycling.iter().all(is_stuck) {
        true => (StatusCode::SERVICE_UNAVAILABLE, "cycles have stalled\n").into_response(),
        false => "ok\n".into_response(),
    })
}

/// Whether a load balancer should send requests here
#[utoipa::path(get, path = "/readyz", security(()), responses(
    (status = 200, description = "It can store a ping", content_type = "text/plain"),
    (status = 503, description = "It is starting, or cannot reach the database", content_type = "text/plain")))]
async fn readyz(Shared(server): Shared<Arc<Server>>) -> ApiResult {
    let is_ready = *server.is_listed.borrow() && !server.database_is_away();
    is_ready.then(|| "ok\n".into_response()).ok_or(Refusal::Unavailable("not ready"))
}

/// Each tenant's, by its name.
pub(super) async fn statuses(
    tenants: Vec<Arc<ServedTenant>>,
) -> Result<Vec<(String, CycleStatus)>, Refusal> {
    let named =
        |served: Arc<ServedTenant>| (served.account.home.name.clone(), served.current_status());
    let read = move || tenants.into_iter().map(named).collect();
    tokio::task::spawn_blocking(read).await.map_err(failed)
}

pub(super) async fn body_of(body: axum::body::Body) -> Result<bytes::Bytes, Refusal> {
    let read = tokio::time::timeout(BODY_WITHIN, axum::body::to_bytes(body, MAX_BODY)).await;
    let limits = || format!("a body may have {}, and must come within 10 s", words::size(MAX_BODY));
    read.ok().and_then(Result::ok).ok_or_else(|| Refusal::Invalid(limits()))
}

async fn json_of<T: serde::de::DeserializeOwned>(body: axum::body::Body) -> Result<T, Refusal> {
    let invalid = |error: serde_json::Error| Refusal::Invalid(words::line(&error.to_string(), 300));
    // Otherwise a list would be taken for the members, in their order.
    let members: serde_json::Map<_, _> =
        serde_json::from_slice(&body_of(body).await?).map_err(invalid)?;
    serde_json::from_value(members.into()).map_err(invalid)
}

/// What was done, in words.
#[derive(Serialize, ToSchema)]
struct Said {
    message: String,
}

fn said(done: Done) -> ApiResult {
    as_json(&Said { message: done.in_words().unwrap_or_default() })
}

pub(super) fn as_json(value: &impl Serialize) -> ApiResult {
    Ok(typed("application/json", serde_json::to_string(value).map_err(failed)?))
}

pub(super) fn typed(content_type: &'static str, body: impl IntoResponse) -> Response {
    ([(header::CONTENT_TYPE, content_type)], body).into_response()
}
