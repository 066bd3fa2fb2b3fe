//! The pages. Each is whole as it is sent, and `page.js` only keeps it current.

mod diagram;
mod operator;
mod parts;
mod past;
mod problems;
mod quiet;
mod runs;
mod subject;
mod tenant;
mod view;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::{get, post};
use http::request::Parts;

use self::view::View;
use super::Server;
use super::access::{Viewer, Visitor};
use super::api::{ApiResult, body_of, length_of, statuses, typed};
use super::refusal::{Refusal, failed};
use crate::app::action::Action;

pub(super) fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/", get(show))
        .route("/act", post(act))
        .route("/page.js", get(async || typed("text/javascript", include_str!("page.js"))))
}

async fn show(State(server): State<Arc<Server>>, visitor: Visitor, parts: Parts) -> ApiResult {
    let view = View::of(&parts, visitor.role);
    if let Viewer::Operator = visitor.viewer {
        let (tenants, operator) =
            (statuses(server.directory.all()).await?, server.fleet()?.operator.clone());
        let hosts = server.cluster.as_ref().map(|cluster| cluster.loads()).unwrap_or_default();
        // It is wanted most while the database is away.
        let away = server.cluster.as_ref().and_then(|cluster| cluster.absence());
        let draw = move || {
            operator::page(&view, &tenants, &operator.state().unwrap_or_default(), &hosts, away)
        };
        return Ok(Html(tokio::task::spawn_blocking(draw).await.map_err(failed)?).into_response());
    }
    let remote = visitor.remote(&server, "the page")?;
    let (tenant, keys) = (remote.served.settings(), remote.keys());
    let drawn = remote.read(move |seen| {
        let windows = tenant.as_ref().map_or(&[][..], |tenant| &tenant.settings.policy.maintenance);
        let page = view::Page { view: &view, windows, archive: seen.account.store.archive(), seen };
        match &view.subject {
            Some(name) => Ok(subject::page(&page, &page.seen.state.find(name)?, &keys)),
            None => Ok(tenant::page(&page)),
        }
    });
    Ok(Html(drawn.await?).into_response())
}

/// What a button asks for. It leads back to the page that it was on.
async fn act(
    State(server): State<Arc<Server>>,
    visitor: Visitor,
    parts: Parts,
    body: Body,
) -> ApiResult {
    visitor.check_may_change(&parts)?;
    let remote = visitor.remote(&server, "the page")?;
    let mut form: HashMap<String, String> =
        url::form_urlencoded::parse(&body_of(body).await?).into_owned().collect();
    let subject = match form.remove("subject") {
        Some(name) => Some(remote.find(name).await?),
        None => None,
    };
    let field = |name| form.get(name).map_or("", String::as_str);
    let action = match (field("do"), subject) {
        ("check", subject) => Action::Check(subject),
        ("silence", Some(subject)) => {
            Action::Silence { subject, length: length_of(field("for"))?, reason: None }
        }
        ("unsilence", Some(subject)) => Action::Unsilence(Some(subject)),
        _ => return Err(Refusal::Invalid("no button asks for that".into())),
    };
    remote.act(action).await?;
    Ok(Redirect::to(&View::of(&parts, visitor.role).link()).into_response())
}
