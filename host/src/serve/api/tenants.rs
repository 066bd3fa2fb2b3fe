//! Listing tenants; and for their operator, adding one, removing one and replacing its keys.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Path, State};
use axum::response::IntoResponse;
use http::StatusCode;
use http::request::Parts;
use probehost_core::subject::Census;
use probehost_core::time::Time;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{ApiResult, Said, as_json, json_of, said, statuses};
use crate::app::action::{Action, Caller, Role};
use crate::app::{Fleet, Tenant};
use crate::platform::Work;
use crate::report::keys::KeysView;
use crate::serve::Server;
use crate::serve::access::{Viewer, Visitor};
use crate::serve::refusal::{Refusal, failed};
use crate::serve::remote::apply;
use crate::serve::served::CycleStatus;

pub(super) fn routes() -> OpenApiRouter<Arc<Server>> {
    OpenApiRouter::new()
        .routes(routes!(tenants, add_tenant))
        .routes(routes!(remove_tenant))
        .routes(routes!(rotate_keys))
}

struct Operator {
    server: Arc<Server>,
    fleet: Arc<Fleet>,
    caller: Caller,
}

impl FromRequestParts<Arc<Server>> for Operator {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Refusal> {
        let visitor = Visitor::from_request_parts(parts, server).await?;
        visitor.check_may_change(parts)?;
        if visitor.role != Some(Role::Operator) {
            return Err(Refusal::Forbidden("this takes the key of an operator of tenants".into()));
        }
        Ok(Self {
            server: server.clone(),
            fleet: server.fleet()?.clone(),
            caller: visitor.caller("the API"),
        })
    }
}

impl Operator {
    async fn change_fleet(&self, action: Action) -> ApiResult {
        let done =
            apply(self.fleet.operator.clone(), &self.server.sandbox, action, self.caller).await?;
        self.server.relist_tenants().await;
        said(done)
    }

    /// They work by the time that they are given.
    async fn keys_of(&self, name: &str) -> ApiResult {
        let (server, served) =
            (self.server.clone(), self.server.directory.named(name).ok_or(Refusal::NotFound)?);
        let home = served.account.home.clone();
        let read = async move || {
            server.directory.list(&served, None);
            let keys = served.account.keys().map_err(failed)?;
            as_json(&KeysView::of(&served.account, &keys).await.map_err(failed)?)
        };
        home.on_its_own_thread(Work::Event, read).await.map_err(failed)?
    }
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
    /// Which of several hosts has it. Only the operator is told.
    host: Option<String>,
}

/// Every tenant that the key opens
#[utoipa::path(get, path = "/api/v1/tenants",
    responses((status = 200, description = "The tenants", body = [TenantView])))]
async fn tenants(State(server): State<Arc<Server>>, visitor: Visitor) -> ApiResult {
    let is_operator = matches!(visitor.viewer, Viewer::Operator);
    let describe = |(name, cycles): (String, CycleStatus)| TenantView {
        name,
        last_run_at: cycles.summary.last_cycle,
        statuses: cycles.summary.census,
        undelivered: cycles.summary.undelivered,
        trouble: cycles.trouble().map(Into::into),
        stalled: cycles.stalled,
        host: cycles.host.clone().filter(|_| is_operator),
    };
    let tenants = match visitor.viewer {
        Viewer::Operator => server.directory.all(),
        Viewer::Tenant(own) => vec![own],
    };
    as_json(&Vec::from_iter(statuses(tenants).await?.into_iter().map(describe)))
}

#[derive(Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Path)]
#[serde(deny_unknown_fields)]
struct TenantName {
    /// Up to 64 letters, digits, - _ and .
    name: String,
}

/// Add a tenant
#[utoipa::path(post, path = "/api/v1/tenants", request_body = TenantName,
    responses((status = 201, description = "Its keys", body = KeysView)))]
async fn add_tenant(operator: Operator, body: Body) -> ApiResult {
    let TenantName { name } = json_of(body).await?;
    operator.change_fleet(Action::AddTenant(operator.fleet.clone(), name.clone())).await?;
    Ok((StatusCode::CREATED, operator.keys_of(&name).await?).into_response())
}

/// Stop watching a tenant, and set its files and its state aside
#[utoipa::path(delete, path = "/api/v1/tenants/{name}", params(TenantName),
    responses((status = 200, description = "Its keys open nothing any more", body = Said)))]
async fn remove_tenant(operator: Operator, Path(tenant): Path<TenantName>) -> ApiResult {
    operator.change_fleet(Action::RemoveTenant(operator.fleet.clone(), tenant.name)).await
}

/// Replace a tenant's keys, ping UUIDs and badge addresses
#[utoipa::path(post, path = "/api/v1/tenants/{name}/keys", params(TenantName),
    responses((status = 200, description = "The new ones", body = KeysView)))]
async fn rotate_keys(operator: Operator, Path(TenantName { name }): Path<TenantName>) -> ApiResult {
    let served = operator.server.directory.named(&name).ok_or(Refusal::NotFound)?;
    let tenant = Tenant::with_defaults(&served.account).map_err(failed)?;
    apply(tenant.into(), &operator.server.sandbox, Action::RotateKeys, operator.caller).await?;
    operator.keys_of(&name).await
}
