//! The MCP server, on standard input and output or at `/mcp`.

mod results;
mod tools;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::IntoResponse;
use http::Request;
use http::request::Parts;
use rmcp::ServiceExt;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use self::tools::Tools;
use super::Server;
use super::access::{Visitor, check_origin};
use super::api::{ApiResult, body_of};
use super::remote::Remote;
use crate::app::Account;
use crate::app::action::{Caller, Role};
use crate::sandbox::Sandbox;

/// Returns when the client closes its end.
pub(crate) async fn over_stdio(
    account: Arc<Account>,
    sandbox: Arc<Sandbox>,
    role: Role,
) -> anyhow::Result<()> {
    let remote = Remote::alone(account, sandbox, Caller { role, via: "MCP", address: None });
    Tools { remote }.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

/// There are no sessions, so each request is held to its own key.
pub(super) async fn over_http(
    State(server): State<Arc<Server>>,
    visitor: Visitor,
    parts: Parts,
    body: Body,
) -> ApiResult {
    check_origin(&parts)?;
    let remote = visitor.remote(&server, "MCP")?;
    // The visitor's `Host` has been checked, where no key stands in for that.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let tools = move || Ok(Tools { remote: remote.clone() });
    let service =
        StreamableHttpService::new(tools, Arc::new(NeverSessionManager::default()), config);
    let request = Request::from_parts(parts, Body::from(body_of(body).await?));
    Ok(service.handle(request).await.into_response())
}
