//! Pings from jobs, at the addresses that Healthchecks' clients use.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use http::StatusCode;
use probehost_core::names;
use probehost_core::names::is_uuid;
use probehost_core::routines::{Definition, Signal};
use probehost_core::scrub::Unscrubbed;
use probehost_core::size::{KIB, MIB};

use super::Server;
use super::access::parameter;
use super::refusal::Refusal;
use super::served::ServedTenant;
use crate::app::action::{Action, Caller, Role};
use crate::serve::directory::{PingRules, Pinged};
use crate::serve::remote::Remote;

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
    let is_unknown =
        |found: &Option<(_, Pinged, _)>| matches!(found, None | Some((_, Pinged::Unknown(_), _)));
    if is_unknown(&found) {
        server.until_listed().await;
        // Only a single root has schedulers that are commands.
        if let Some(served) = server.directory.named("") {
            served.agenda.look_for_new_routines().await;
        }
        found = server.look_again(|| find(&server, parts.uri.path()), is_unknown).await?;
    }
    let may_create = parameter(&parts, "create").is_some_and(|value| value == "1");
    let found = found.filter(|(_, pinged, _)| may_create || !matches!(pinged, Pinged::Unknown(_)));
    let (served, pinged, signal) = server.guard(&parts, found.ok_or(Refusal::NotFound))?;
    let per_second = served
        .account
        .home
        .fence
        .as_ref()
        .map_or(TRUSTED_PER_SECOND, |fence| fence.quotas.pings_per_second);
    if !served.pings.allows((), per_second, Instant::now()) {
        return Err(Refusal::TooMany);
    }
    let caller =
        Caller { role: Role::Pinger, via: "a ping", address: parts.extensions.get().copied() };
    let remote = Remote::served(&server, &served, caller);
    let (routine, rules, is_new) = match pinged {
        Pinged::Routine(id, rules) => (id, rules, false),
        Pinged::Ambiguous => return Err(Refusal::Conflict("ambiguous slug".into())),
        Pinged::Unknown(slug) => (slug.clone(), PingRules::default(), create(&remote, slug).await?),
    };
    let run = parameter(&parts, "rid").map(run_id);
    let mut kept = Vec::new();
    // The ping counts even if its body is slow or cut short.
    let _ = tokio::time::timeout(BODY_WITHIN, keep_start(body, &mut kept)).await;

    let body = match kept.len() {
        0 => None,
        BODY_KEPT => Some(Unscrubbed::cut_short(&kept)),
        _ => Some(kept.as_slice().into()),
    };
    if !rules.post_only || parts.method == http::Method::POST {
        remote.ping((routine, rules), signal, run, body).await?;
    }
    let headers =
        [("ping-body-limit", BODY_KEPT.to_string()), ("access-control-allow-origin", "*".into())];
    let (status, answer) =
        if is_new { (StatusCode::CREATED, "Created") } else { (StatusCode::OK, "OK") };
    Ok((status, headers, answer).into_response())
}

/// Registers a routine as Healthchecks would, and says whether no other ping has just done so.
async fn create(remote: &Remote, slug: String) -> Result<bool, Refusal> {
    let definition =
        Definition { name: slug.clone(), slug: slug.clone(), ..super::healthchecks::usual_check() };
    if definition.validate(&slug).is_err() {
        return Err(Refusal::Invalid("invalid url format".into()));
    }
    match remote
        .act(Action::Register { id: slug, definition: definition.into(), must_be_new: true })
        .await
    {
        Ok(_) => Ok(true),
        Err(Refusal::Conflict(_)) if remote.tenant().is_ok() => Ok(false),
        Err(Refusal::Forbidden(no_room)) => {
            Err(Refusal::Missing(format!("not found, and {no_room}")))
        }
        Err(refusal) => Err(refusal),
    }
}

/// It is only ever compared, so any but a UUID is stored as its fingerprint.
pub(super) fn run_id(given: String) -> String {
    if is_uuid(&given) { given } else { names::fingerprint(given) }
}

/// Reads `/ping/<uuid>` or `/ping/<key>/<slug>`, each with an optional signal.
fn find(server: &Server, path: &str) -> Option<(Arc<ServedTenant>, Pinged, Signal)> {
    let segments = path.trim_end_matches('/').split('/').skip(2);
    let segments: Vec<_> = segments
        .map(|segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy())
        .collect();
    let (first, rest) = segments.split_first()?;
    let ((served, pinged), rest) = match server.directory.by_uuid(first) {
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
    Some((served, pinged, signal))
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
