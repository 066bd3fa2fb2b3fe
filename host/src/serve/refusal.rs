//! Why a request was not met.

use std::fmt;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use probehost_core::program::HOST;
use probehost_core::size::KIB;
use probehost_core::state::NameError;
use serde::Serialize;
use utoipa::ToSchema;

use super::Server;
use crate::app::action;

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("give a key, as a bearer token or as the password. `{HOST} keys` prints it")]
    NeedsKey,
    /// In Healthchecks' words.
    #[error("{0} api key")]
    NeedsApiKey(&'static str),
    #[error("without a key, only localhost is served")]
    ForeignHost,
    #[error("the signature is missing, wrong or old")]
    Unsigned,
    #[error("not found")]
    NotFound,
    #[error("rate limited")]
    TooMany,
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Unavailable(&'static str),
    #[error("it failed; the server's log says why")]
    Failed,
}

pub(super) const AWAY: Refusal = Refusal::Unavailable("the database cannot be reached; try again");

pub(super) fn failed(error: impl fmt::Display) -> Refusal {
    tracing::warn!("a request failed: {error}");
    Refusal::Failed
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::NeedsKey | Self::NeedsApiKey(_) | Self::Unsigned => StatusCode::UNAUTHORIZED,
            Self::ForeignHost | Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound | Self::Missing(_) => StatusCode::NOT_FOUND,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::TooMany => StatusCode::TOO_MANY_REQUESTS,
            Self::Failed => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        let header = match self {
            // A browser then asks for a name, which is ignored, and a password, which is the key.
            Self::NeedsKey => Some([(WWW_AUTHENTICATE, r#"Basic realm="probehost""#)]),
            Self::TooMany | Self::Unavailable(_) => Some([(RETRY_AFTER, "1")]),
            _ => None,
        };
        (status, header, format!("{self}\n")).into_response()
    }
}

impl From<action::Refusal> for Refusal {
    fn from(refusal: action::Refusal) -> Self {
        use action::Refusal::*;
        let said = refusal.to_string();
        match refusal {
            TooLong | Invalid(_) => Self::Invalid(said),
            NotAllowed(_) | Full(_) => Self::Forbidden(said),
            NotSilenced(_) | NoSuch(_) => Self::Missing(said),
            StillListed(..) | ListedElsewhere(..) | Taken(_) | Needed(..) | NotCreatedHere => {
                Self::Conflict(said)
            }
            Failed(_) => failed(said),
        }
    }
}

impl From<NameError> for Refusal {
    fn from(error: NameError) -> Self {
        match error {
            NameError::Ambiguous(..) => Self::Conflict(error.to_string()),
            NameError::Unknown(..) | NameError::NothingChecked => Self::Missing(error.to_string()),
        }
    }
}

/// A client then knows to try again.
pub(super) async fn while_database_is_away(
    State(server): State<Arc<Server>>,
    response: Response,
) -> Response {
    match response.status() == StatusCode::INTERNAL_SERVER_ERROR && server.database_is_away() {
        true => AWAY.into_response(),
        false => response,
    }
}

/// What every refusal under `/api` is.
#[derive(Serialize, ToSchema)]
pub(super) struct Error {
    error: String,
}

/// Puts those in that form, the router's own included.
pub(super) async fn in_json_under_api(request: Request, next: Next) -> Response {
    let is_api = request.uri().path().starts_with("/api/");
    let response = next.run(request).await;
    if !is_api || response.status().as_u16() < 400 {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let text = axum::body::to_bytes(body, 64 * KIB).await.unwrap_or_default();
    let error = Error { error: String::from_utf8_lossy(&text).trim().into() };
    parts.headers.remove(CONTENT_LENGTH);
    parts.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Response::from_parts(parts, Body::from(serde_json::to_vec(&error).unwrap_or_default()))
}
