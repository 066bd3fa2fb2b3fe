//! The routes.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State as Shared};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use probehost_core::state::State;
use probehost_core::subject::{Census, Status, SubjectId};
use probehost_core::time::Time;
use serde::Serialize;
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::access::{OneTenant, Refusal, Viewer};
use super::served::{CycleStatus, ServedTenant};
use super::{Server, badge, metrics, openapi, page, pings};
use crate::app::Account;
use crate::report::history::History;
use crate::report::json;

type ApiResult = Result<Response, Refusal>;

/// No script runs and nothing is fetched, whatever text gets into a page.
const CONTENT_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'";

/// Longer than a tenant can make any one step of its cycle last.
const LONGEST_STEP: Duration = Duration::from_mins(10);

pub(super) fn router(server: Arc<Server>) -> Router {
    let (described, api) = OpenApiRouter::with_openapi(openapi::Description::openapi())
        .routes(routes!(status))
        .routes(routes!(history))
        .routes(routes!(tenants))
        .routes(routes!(overall_badge))
        .routes(routes!(metrics))
        .routes(routes!(healthz))
        .routes(routes!(super::slack::receive))
        .split_for_parts();
    let api = Arc::new(openapi::complete(api));
    described
        .route("/", get(home_page))
        .route("/api/v1/openapi.json", get(async move || as_json(&*api)))
        // A router has no pattern for a parameter with an ending.
        .route("/badge/{subject}", get(subject_badge))
        .route("/ping/{*address}", get(pings::receive).post(pings::receive))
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

async fn home_page(Shared(server): Shared<Arc<Server>>, viewer: Viewer) -> ApiResult {
    let Viewer::Tenant(served) = viewer else {
        return Ok(Html(page::tenants(&statuses(server.directory.all()).await?)).into_response());
    };
    with_state(&served, |account, state, cycles| {
        Ok(Html(page::status(account, state, cycles)).into_response())
    })
    .await
}

/// The last result; alerts holds the undelivered ones
#[utoipa::path(get, path = "/api/v1/status", responses((status = 200, description = "The same shape as host run --json", body = json::Result)))]
async fn status(OneTenant(served): OneTenant) -> ApiResult {
    with_state(&served, |_, state, _| {
        as_json(&json::Result::new(state, state.alerts.outbox.queue.iter()))
    })
    .await
}

/// One subject's uptime and changes
#[utoipa::path(
    get,
    path = "/api/v1/history/{subject}",
    params(("subject" = String, Path, description = "Such as integration:github or routine:r1")),
    responses((status = 200, description = "Its history", body = History))
)]
async fn history(OneTenant(served): OneTenant, Path(subject): Path<String>) -> ApiResult {
    with_state(&served, |account, state, _| {
        let subject = SubjectId::from(subject);
        state.subject(&subject).ok_or(Refusal::NotFound)?;
        as_json(&History::of(&*account.store, state, subject))
    })
    .await
}

#[derive(Serialize, ToSchema)]
#[schema(as = Tenant)]
#[serde(rename_all = "camelCase")]
struct TenantView {
    name: String,
    last_run_at: Option<Time>,
    #[schema(value_type = BTreeMap<String, usize>)]
    statuses: Census,
    undelivered: usize,
    trouble: Option<String>,
    stalled: bool,
}

/// Every tenant that the key opens
#[utoipa::path(get, path = "/api/v1/tenants", responses((status = 200, description = "The tenants", body = [TenantView])))]
async fn tenants(Shared(server): Shared<Arc<Server>>, viewer: Viewer) -> ApiResult {
    let describe = |(name, cycles): (String, CycleStatus)| TenantView {
        name,
        last_run_at: cycles.last_cycle,
        statuses: cycles.census,
        undelivered: cycles.undelivered,
        trouble: cycles.trouble().map(Into::into),
        stalled: cycles.stalled,
    };
    let tenants = match viewer {
        Viewer::Operator => server.directory.all(),
        Viewer::Tenant(own) => vec![own],
    };
    as_json(&Vec::from_iter(statuses(tenants).await?.into_iter().map(describe)))
}

/// The worst status
#[utoipa::path(get, path = "/badge.svg", responses((status = 200, description = "A badge", content_type = "image/svg+xml")))]
async fn overall_badge(OneTenant(served): OneTenant) -> ApiResult {
    with_state(&served, |_, state, cycles| {
        // It is green only where the page says that everything is working.
        let is_sound = state.watches_something() && cycles.trouble().is_none();
        let worst = state.census().worst().filter(|&worst| is_sound || worst > Status::Healthy);
        Ok(badge_of("status", worst, cycles.stalled))
    })
    .await
}

/// One subject's status
#[utoipa::path(
    get,
    path = "/badge/{subject}.svg",
    params(("subject" = String, Path, description = "Such as integration:github or routine:r1")),
    responses((status = 200, description = "A badge", content_type = "image/svg+xml"))
)]
pub(super) async fn subject_badge(
    OneTenant(served): OneTenant,
    Path(file): Path<String>,
) -> ApiResult {
    with_state(&served, move |_, state, cycles| {
        let found =
            state.subjects().find(|each| file.strip_suffix(".svg") == Some(each.id.as_str()));
        found
            .map(|each| badge_of(each.name, Some(each.status), cycles.stalled))
            .ok_or(Refusal::NotFound)
    })
    .await
}

/// An old result is no reason to show green.
fn badge_of(label: &str, status: Option<Status>, stalled: bool) -> Response {
    typed("image/svg+xml", badge::svg(label, status.filter(|_| !stalled).unwrap_or_default()))
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "The metrics", content_type = "text/plain")))]
async fn metrics(Shared(server): Shared<Arc<Server>>, viewer: Viewer) -> ApiResult {
    let text = |metrics| Ok(typed("text/plain; version=0.0.4; charset=utf-8", metrics));
    match viewer {
        Viewer::Operator => text(metrics::render(&statuses(server.directory.all()).await?, None)),
        Viewer::Tenant(served) => {
            with_state(&served, move |account, state, cycles| {
                text(metrics::render(&[(account.home.name.clone(), cycles.clone())], Some(state)))
            })
            .await
        }
    }
}

/// Fails only for what a restart could cure. Needs no key, and so names no tenant.
#[utoipa::path(
    get,
    path = "/healthz",
    security(()),
    responses((status = 200, description = "Cycles are running"), (status = 503, description = "They have stalled"))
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

/// Each tenant's, by its name.
async fn statuses(tenants: Vec<Arc<ServedTenant>>) -> Result<Vec<(String, CycleStatus)>, Refusal> {
    let named =
        |served: Arc<ServedTenant>| (served.account.home.name.clone(), served.current_status());
    let read = move || tenants.into_iter().map(named).collect();
    tokio::task::spawn_blocking(read).await.map_err(failed)
}

/// Answers from the tenant's saved state, which commands may have changed since its last cycle.
async fn with_state(
    served: &Arc<ServedTenant>,
    answer: impl FnOnce(&Account, &State, &CycleStatus) -> ApiResult + Send + 'static,
) -> ApiResult {
    let served = served.clone();
    let read = move || {
        let state = served.account.store.state().map_err(failed)?;
        answer(&served.account, &state, &served.current_status())
    };
    tokio::task::spawn_blocking(read).await.map_err(failed)?
}

pub(super) fn failed(error: impl std::fmt::Display) -> Refusal {
    tracing::warn!("a request failed: {error}");
    Refusal::Failed
}

fn as_json(value: &impl Serialize) -> ApiResult {
    Ok(typed("application/json", serde_json::to_string(value).map_err(failed)?))
}

fn typed(content_type: &'static str, body: impl IntoResponse) -> Response {
    ([(header::CONTENT_TYPE, content_type)], body).into_response()
}
