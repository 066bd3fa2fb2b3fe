//! Pings from jobs, at the addresses that Healthchecks' clients use.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use probehost_core::names;
use probehost_core::names::is_uuid;
use probehost_core::routines::{Ping, Signal};
use probehost_core::scrub::Unscrubbed;
use probehost_core::size::{KIB, MIB};

use super::access::{Refusal, parameter};
use super::api::failed;
use super::served::ServedTenant;
use super::{Server, recorder};
use crate::platform::{clock, random};

/// More of a body than this is read and thrown away, as Healthchecks does.
const BODY_KEPT: usize = 100 * KIB;
const BODY_READ: usize = 10 * MIB;
const BODY_WITHIN: Duration = Duration::from_secs(10);
const TRUSTED_PER_SECOND: u32 = 50_000;

pub(super) async fn receive(
    State(server): State<Arc<Server>>,
    parts: Parts,
    body: Body,
) -> Result<Response, Refusal> {
    let mut found = find(&server, parts.uri.path());
    if found.is_none() {
        server.until_listed().await;
        found = find(&server, parts.uri.path());
    }
    let (served, routine, signal) = server.guard(&parts, found.ok_or(Refusal::NotFound))?;
    let per_second = served
        .account
        .home
        .fence
        .as_ref()
        .map_or(TRUSTED_PER_SECOND, |fence| fence.quotas.pings_per_second);
    if !served.pings.allows((), per_second, Instant::now()) {
        return Err(Refusal::TooMany);
    }
    let (run, now) = (parameter(&parts, "rid").map(run_id), clock::now());
    let mut kept = Vec::new();
    // The ping counts even if its body is slow or cut short.
    let _ = tokio::time::timeout(BODY_WITHIN, keep_start(body, &mut kept)).await;

    let body = match kept.len() {
        0 => None,
        BODY_KEPT => Some(Unscrubbed::cut_short(&kept)),
        _ => Some(kept.as_slice().into()),
    };
    recorder::record(
        &served,
        Ping { id: Some(random::ordered_name()), routine, signal, run, at: now, body },
    )
    .await
    .map_err(failed)?;
    Ok(([("ping-body-limit", BODY_KEPT.to_string())], "OK").into_response())
}

/// It is only ever compared, so any but a UUID is stored as its fingerprint.
fn run_id(given: String) -> String {
    if is_uuid(&given) { given } else { names::fingerprint(given) }
}

/// Reads `/ping/<uuid>` or `/ping/<key>/<slug>`, each with an optional signal.
fn find(server: &Server, path: &str) -> Option<(Arc<ServedTenant>, String, Signal)> {
    let segments = path.trim_end_matches('/').split('/').skip(2);
    let segments: Vec<_> = segments
        .map(|segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy())
        .collect();
    let (first, rest) = segments.split_first()?;
    let ((served, routine), rest) = match server.directory.by_uuid(first) {
        Some(found) => (found, rest),
        None => (server.directory.by_ping_key(first, rest.first()?)?, &rest[1..]),
    };
    let signal = match rest {
        [] => Signal::Exit(0),
        [word] if word == "start" => Signal::Start,
        [word] if word == "log" => Signal::Log,
        [word] if word == "fail" => Signal::Fail,
        [status] => Signal::Exit(status.parse().ok()?),
        _ => return None,
    };
    Some((served, routine, signal))
}

async fn keep_start(body: Body, kept: &mut Vec<u8>) {
    let (mut pieces, mut read) = (body.into_data_stream(), 0);
    while read < BODY_READ
        && let Some(Ok(piece)) = pieces.next().await
    {
        read += piece.len();
        kept.extend(&piece[..piece.len().min(BODY_KEPT - kept.len())]);
    }
}
