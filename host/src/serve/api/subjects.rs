//! Asking about one subject, checking it, silencing it and forgetting it.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Path;
use probehost_core::alerts::Silence;
use probehost_core::schedule;
use probehost_core::state::Details;
use probehost_core::subject::{Kind, SubjectId};
use probehost_core::time::{Seconds, Time};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{ApiResult, Said, as_json, json_of, said};
use crate::app::action::Action;
use crate::platform::clock;
use crate::report::explain::Explanation;
use crate::report::history::History;
use crate::report::json;
use crate::report::runs::RunView;
use crate::serve::Server;
use crate::serve::access::{Viewer, Visitor, Writer};
use crate::serve::refusal::{Refusal, failed};
use crate::serve::remote::{Remote, Snapshot};
use crate::store::action_log;

pub(super) fn routes() -> OpenApiRouter<Arc<Server>> {
    OpenApiRouter::new()
        .routes(routes!(explain, forget))
        .routes(routes!(runs))
        .routes(routes!(check))
        .routes(routes!(check_all))
        .routes(routes!(silences, clear_all))
        .routes(routes!(silence, clear))
        .routes(routes!(actions))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Named {
    /// An id such as integration:github, or a name in any letter case
    subject: String,
}

/// The evidence for one subject, the remedy, and why it did or did not alert
#[utoipa::path(get, path = "/api/v1/subjects/{subject}", params(Named),
    responses((status = 200, description = "The same as host explain --json", body = Explanation)))]
async fn explain(remote: Remote, Path(named): Path<Named>) -> ApiResult {
    remote.read_latest(move |seen| explanation(&seen, &named.subject)).await
}

fn explanation(seen: &Snapshot<'_>, name: &str) -> ApiResult {
    let subject = seen.state.find(name)?;
    let history = History::of(&*seen.account.store, seen.state, subject.id.clone());
    let runs = match subject.details {
        Details::Routine(known) => seen.runs(&known.health.short_id),
        Details::Integration(_) | Details::Check => Vec::new(),
    };
    as_json(&Explanation::new(seen.state, &subject, &runs, &history))
}

/// Stop watching something that was removed on purpose
#[utoipa::path(delete, path = "/api/v1/subjects/{subject}", params(Named),
    responses((status = 200, description = "It is forgotten", body = Said)))]
async fn forget(Writer(remote): Writer, Path(named): Path<Named>) -> ApiResult {
    said(remote.act(Action::Forget(remote.find(named.subject).await?)).await?)
}

/// A routine's runs, newest first
#[utoipa::path(get, path = "/api/v1/subjects/{subject}/runs", params(Named),
    responses((status = 200, description = "Empty for any other subject", body = [RunView])))]
async fn runs(remote: Remote, Path(named): Path<Named>) -> ApiResult {
    let list = move |seen: Snapshot<'_>| {
        let subject = seen.state.find(&named.subject)?.id;
        let runs = if subject.is(Kind::Routine) { seen.runs(subject.local()) } else { Vec::new() };
        as_json(&Vec::from_iter(runs.iter().map(RunView::from)))
    };
    remote.read_latest(list).await
}

/// Check one subject now, and send any alert
#[utoipa::path(post, path = "/api/v1/subjects/{subject}/check", params(Named),
    responses((status = 200, description = "The result", body = Explanation)))]
async fn check(Writer(remote): Writer, Path(named): Path<Named>) -> ApiResult {
    let subject = remote.find(named.subject).await?;
    remote.act(Action::Check(Some(subject.clone()))).await?;
    remote.read(move |seen| explanation(&seen, subject.as_str())).await
}

/// Check everything now
#[utoipa::path(post, path = "/api/v1/check",
    responses((status = 200, description = "The result", body = json::Result)))]
async fn check_all(Writer(remote): Writer) -> ApiResult {
    remote.act(Action::Check(None)).await?;
    super::status(remote).await
}

#[derive(Serialize, ToSchema)]
struct Silences {
    silences: BTreeMap<SubjectId, Silence>,
    maintenance: Vec<Maintenance>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Maintenance {
    subjects: String,
    schedule: String,
    open_until: Option<Time>,
    next_at: Option<Time>,
}

/// The silences that have not ended, and the maintenance windows
#[utoipa::path(get, path = "/api/v1/silences",
    responses((status = 200, description = "Both", body = Silences)))]
async fn silences(remote: Remote) -> ApiResult {
    let (tenant, now) = (remote.served.settings(), clock::now());
    let copy = |(subject, silence): (&SubjectId, &Silence)| (subject.clone(), silence.clone());
    let silences =
        remote.read(move |seen| Ok(seen.state.alerts.silences_at(now).map(copy).collect())).await?;
    let windows = tenant.iter().flat_map(|tenant| &tenant.settings.policy.maintenance);
    let maintenance = windows.map(|window| Maintenance {
        subjects: window.subjects.to_string(),
        schedule: window.starts.to_string(),
        open_until: window.open_until(now),
        next_at: window.starts.next_after(now),
    });
    as_json(&Silences { silences, maintenance: maintenance.collect() })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSilence {
    /// Up to a year
    #[serde(rename = "for")]
    #[schema(examples("4h"))]
    length: String,
    reason: Option<String>,
}

/// Hold back a subject's alerts for a while
#[utoipa::path(put, path = "/api/v1/silences/{subject}", params(Named), request_body = NewSilence,
    responses((status = 200, description = "It is silenced", body = Said)))]
async fn silence(Writer(remote): Writer, Path(named): Path<Named>, body: Body) -> ApiResult {
    let NewSilence { length, reason } = json_of(body).await?;
    let (length, subject) = (length_of(&length)?, remote.find(named.subject).await?);
    said(remote.act(Action::Silence { subject, length, reason }).await?)
}

/// End a silence early
#[utoipa::path(delete, path = "/api/v1/silences/{subject}", params(Named),
    responses((status = 200, description = "It has ended", body = Said)))]
async fn clear(Writer(remote): Writer, Path(named): Path<Named>) -> ApiResult {
    said(remote.act(Action::Unsilence(Some(remote.find(named.subject).await?))).await?)
}

/// End every silence
#[utoipa::path(delete, path = "/api/v1/silences",
    responses((status = 200, description = "They have ended", body = Said)))]
async fn clear_all(Writer(remote): Writer) -> ApiResult {
    said(remote.act(Action::Unsilence(None)).await?)
}

/// The last 1,000 changes, and who made each. With no tenant, the operator's own
#[utoipa::path(get, path = "/api/v1/actions",
    responses((status = 200, description = "Newest first", body = [action_log::Entry])))]
async fn actions(
    axum::extract::State(server): axum::extract::State<Arc<Server>>,
    visitor: Visitor,
) -> ApiResult {
    let account = match visitor.viewer {
        Viewer::Tenant(served) => served.account.clone(),
        Viewer::Operator => server.fleet()?.operator.account.clone(),
    };
    let read = tokio::task::spawn_blocking(move || action_log::read(&*account.store));
    as_json(&read.await.map_err(failed)?.map_err(failed)?)
}

pub(in crate::serve) fn length_of(text: &str) -> Result<Seconds, Refusal> {
    schedule::interval(text)
        .ok_or_else(|| Refusal::Invalid("expected a length such as 30m, 4h or 2d".into()))
}
