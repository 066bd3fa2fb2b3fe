//! Registering a routine that no scheduler lists, pausing it and removing it.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Path;
use http::request::Parts;
use probehost_core::routines::{Definition, Definitions};
use rmcp::schemars::{self, JsonSchema};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{ApiResult, Said, as_json, json_of, length_of, said};
use crate::app::action::{Action, Done};
use crate::serve::Server;
use crate::serve::access::{Writer, own_address};
use crate::serve::refusal::{Refusal, failed};
use crate::serve::remote::Remote;

pub(super) fn routes() -> OpenApiRouter<Arc<Server>> {
    OpenApiRouter::new()
        .routes(routes!(register, remove))
        .routes(routes!(pause))
        .routes(routes!(resume))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Identified {
    /// Small letters, digits, - and _
    #[param(example = "nightly-backup")]
    id: String,
}

#[derive(Deserialize, ToSchema, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::serve) struct NewRoutine {
    /// A cron expression such as "0 9 * * 1-5", an interval such as "every 15m", or a time.
    #[schema(examples("0 3 * * *"))]
    schedule: String,
    /// For people. The id by default.
    name: Option<String>,
    /// Such as Europe/Paris. The one in the settings by default.
    timezone: Option<String>,
    /// How late a run may be, such as 30m. Learned from its runs by default.
    grace: Option<String>,
    /// How long a run may take, such as 2h. The grace by default.
    max_run: Option<String>,
    /// The ids or names of the routines that it needs.
    depends_on: Option<Vec<String>>,
    /// What it does. An integration that is named here is taken to affect it.
    description: Option<String>,
    /// What is left over, which is refused.
    #[serde(flatten)]
    #[schema(ignore = true)]
    #[schemars(skip)]
    unknown: std::collections::BTreeMap<String, serde::de::IgnoredAny>,
}

impl NewRoutine {
    /// Registering it again changes it, and leaves a pause as it is.
    pub(in crate::serve) async fn register(
        self,
        remote: &Remote,
        id: String,
    ) -> Result<Done, Refusal> {
        if let Some(key) = self.unknown.keys().next() {
            return Err(Refusal::Invalid(format!("unknown field `{key:.60}`")));
        }
        let usual_zone = remote.tenant()?.settings.routines.timezone.name();
        let _alone = remote.served.registering.lock().await;
        let before = registered(remote).await?.remove(&id);
        let definition = Definition {
            name: self.name.unwrap_or_default(),
            description: self.description.unwrap_or_default(),
            schedule: self.schedule,
            timezone: self.timezone.unwrap_or(usual_zone.into()),
            grace: self.grace.as_deref().map(length_of).transpose()?,
            max_run: self.max_run.as_deref().map(length_of).transpose()?,
            depends_on: self.depends_on.unwrap_or_default(),
            ..before.unwrap_or_else(|| Definition { slug: id.clone(), ..Definition::default() })
        };
        remote.act(Action::Register { id, definition: definition.into(), must_be_new: false }).await
    }
}

pub(in crate::serve) async fn registered(remote: &Remote) -> Result<Definitions, Refusal> {
    let store = remote.served.account.store.clone();
    tokio::task::spawn_blocking(move || store.registered()).await.map_err(failed)?.map_err(failed)
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Registered {
    message: String,
    /// It works at once.
    ping_url: Option<String>,
}

/// Register a routine, or change one
#[utoipa::path(put, path = "/api/v1/routines/{id}", params(Identified), request_body = NewRoutine,
    responses((status = 200, description = "It is watched", body = Registered)))]
async fn register(
    Writer(remote): Writer,
    Path(routine): Path<Identified>,
    parts: Parts,
    body: Body,
) -> ApiResult {
    let done = json_of::<NewRoutine>(body).await?.register(&remote, routine.id.clone()).await?;
    let definition = registered(&remote).await?.remove(&routine.id);
    let uuid = definition
        .and_then(|definition| remote.keys().uuid_of_registered(&routine.id, &definition));
    as_json(&Registered {
        message: done.in_words().unwrap_or_default(),
        ping_url: uuid.map(|uuid| format!("{}/ping/{uuid}", own_address(&parts))),
    })
}

/// Remove a registered routine, with its runs
#[utoipa::path(delete, path = "/api/v1/routines/{id}", params(Identified),
    responses((status = 200, description = "It is removed", body = Said)))]
async fn remove(Writer(remote): Writer, Path(routine): Path<Identified>) -> ApiResult {
    said(remote.act(Action::Unregister(routine.id)).await?)
}

/// Pause a registered routine, until it is resumed or a run's end is pinged
#[utoipa::path(post, path = "/api/v1/routines/{id}/pause", params(Identified),
    responses((status = 200, description = "It is paused", body = Said)))]
async fn pause(Writer(remote): Writer, Path(routine): Path<Identified>) -> ApiResult {
    said(remote.act(Action::Pause { id: routine.id, paused: true }).await?)
}

/// Resume a registered routine
#[utoipa::path(post, path = "/api/v1/routines/{id}/resume", params(Identified),
    responses((status = 200, description = "It is watched again", body = Said)))]
async fn resume(Writer(remote): Writer, Path(routine): Path<Identified>) -> ApiResult {
    said(remote.act(Action::Pause { id: routine.id, paused: false }).await?)
}
