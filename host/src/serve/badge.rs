//! Badges, and the addresses that open one badge and nothing else.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::get;
use http::request::Parts;
use maud::html;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use probehost_core::names::fingerprint;
use probehost_core::subject::Status;
use probehost_core::words;
use serde_json::json;
use unicode_width::UnicodeWidthStr;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Server;
use super::access::{own_address, parameter};
use super::api::{ApiResult, as_json, typed};
use super::healthchecks::Tally;
use super::refusal::Refusal;
use super::remote::{Remote, Snapshot};
use crate::app::action::{Caller, Role};
use crate::store::keys::Keys;

/// The badge for the worst status. Each subject's has its id for a name.
pub(super) const OVERALL: &str = "status";
/// Starts the name of a badge for the routines with one tag, or with `*` for all.
pub(super) const TAG: &str = "tag:";
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b':');

pub(super) fn routes() -> OpenApiRouter<Arc<Server>> {
    OpenApiRouter::new()
        .routes(routes!(overall_badge))
        .routes(routes!(signed_badge))
        .routes(routes!(addresses))
        // A router has no pattern for a parameter with an ending.
        .route("/badge/{owner}", get(subject_badge))
}

/// Where a badge can be had with no key, once `.svg` is added. `base` is the server's own address.
pub(super) fn address(base: &str, keys: &Keys, name: &str) -> Option<String> {
    let (owner, signature) = (keys.badge_owner()?, keys.badge_signature(name)?);
    Some(format!("{base}/badge/{owner}/{signature}/{}", utf8_percent_encode(name, IN_PATH)))
}

/// Addresses that each open one badge, and need no key
#[utoipa::path(get, path = "/api/v1/badge-addresses", responses((status = 200,
    description = "By subject, and the worst under \"status\"", body = std::collections::BTreeMap<String, String>)))]
async fn addresses(remote: Remote, parts: Parts) -> ApiResult {
    let (base, keys) = (own_address(&parts), remote.keys());
    let list = move |seen: Snapshot<'_>| {
        let names = seen.state.subjects().map(|each| each.id.to_string()).chain([OVERALL.into()]);
        let all =
            names.filter_map(|name| Some((name.clone(), address(&base, &keys, &name)? + ".svg")));
        as_json(&std::collections::BTreeMap::from_iter(all))
    };
    remote.read(list).await
}

/// The worst status
#[utoipa::path(get, path = "/badge.svg",
    responses((status = 200, description = "A badge", content_type = "image/svg+xml")))]
async fn overall_badge(remote: Remote) -> ApiResult {
    remote.read(|seen| Ok(Badge::of(&seen, OVERALL)?.svg())).await
}

/// One subject's status
#[utoipa::path(get, path = "/badge/{subject}.svg",
    params(("subject" = String, Path, description = "Such as integration:github or routine:r1")),
    responses((status = 200, description = "A badge", content_type = "image/svg+xml")))]
pub(super) async fn subject_badge(remote: Remote, Path(file): Path<String>) -> ApiResult {
    remote
        .read(move |seen| {
            Ok(Badge::of(&seen, file.strip_suffix(".svg").ok_or(Refusal::NotFound)?)?.svg())
        })
        .await
}

/// A badge, at one of the addresses that need no key
#[utoipa::path(get, path = "/badge/{owner}/{signature}/{file}", security(()),
    params(("owner" = String, Path), ("signature" = String, Path),
        ("file" = String, Path, description = "Its name, and .svg, .json or .shields")),
    responses(
        (status = 200, description = "A badge", content(("image/svg+xml"), ("application/json"))),
        (status = 400, description = "It is no address", content_type = "text/plain"),
        (status = 404, description = "No such badge", content_type = "text/plain"),
        (status = 429, description = "Rate limited", content_type = "text/plain")))]
async fn signed_badge(
    State(server): State<Arc<Server>>,
    Path((owner, signature, file)): Path<(String, String, String)>,
    parts: Parts,
) -> ApiResult {
    server.until_listed().await;
    let caller = Caller { role: Role::Reader, via: "a badge", address: None };
    let open = || {
        let (name, format) = file.rsplit_once('.')?;
        let remote = Remote::served(&server, &server.directory.by_badge_owner(&owner)?, caller);
        let is_signed =
            fingerprint(remote.keys().badge_signature(name)?) == fingerprint(&signature);
        is_signed.then(|| (remote, name.to_owned(), format.to_owned()))
    };
    let (remote, name, format) = server.guard(&parts, open().ok_or(Refusal::NotFound))?;
    // Anyone may see the page that has it, and must not use up what its owner's keys are allowed.
    if !remote.served.badges.allows((), super::access::VIEWS_PER_SECOND, std::time::Instant::now())
    {
        return Err(Refusal::TooMany);
    }
    let shows_late = parameter(&parts, "late").is_some();
    let draw = move |seen: Snapshot<'_>| {
        let badge = match name.strip_prefix(TAG) {
            Some(tag) => {
                Badge::of_tag(tag, Tally::of(&seen, tag)?, shows_late, seen.cycles.stalled)
            }
            None => Badge::of(&seen, &name)?,
        };
        badge.in_format(&format)
    };
    remote.read(draw).await
}

struct Badge {
    label: String,
    message: &'static str,
    look: Status,
    tally: Option<Tally>,
}

impl Badge {
    fn of(Snapshot { state, cycles, .. }: &Snapshot<'_>, name: &str) -> Result<Self, Refusal> {
        let (label, status) = if name == OVERALL {
            // It is green only where the page says that everything is working.
            let is_sound = state.watches_something() && cycles.trouble().is_none();
            (name, state.census().worst().filter(|&worst| is_sound || worst > Status::Healthy))
        } else {
            let subject = state.subject(&name.to_owned().into()).ok_or(Refusal::NotFound)?;
            (subject.name, Some(subject.status))
        };
        // An old result is no reason to show green.
        let look = status.filter(|_| !cycles.stalled).unwrap_or_default();
        Ok(Self { label: words::line(label, 40), message: look.as_str(), look, tally: None })
    }

    /// In Healthchecks' words.
    fn of_tag(tag: &str, tally: Tally, shows_late: bool, is_stalled: bool) -> Self {
        let (message, look) = match tally {
            _ if is_stalled => ("unknown", Status::Unknown),
            Tally { down: 1.., .. } => ("down", Status::Broken),
            Tally { grace: 1.., .. } if shows_late => ("late", Status::Degraded),
            _ => ("up", Status::Healthy),
        };
        let label = if tag == "*" { "routines".into() } else { words::line(tag, 40) };
        Self { label, message, look, tally: Some(tally) }
    }

    fn in_format(&self, format: &str) -> ApiResult {
        let Self { label, message, .. } = self;
        match (format, self.tally) {
            ("svg", _) => Ok(self.svg()),
            ("json", Some(Tally { total, grace, down })) => {
                as_json(&json!({"status": message, "total": total, "grace": grace, "down": down}))
            }
            ("json", None) => as_json(&json!({"status": message})),
            ("shields", _) => as_json(
                &json!({"schemaVersion": 1, "label": label, "message": message, "color": self.colour()}),
            ),
            _ => Err(Refusal::NotFound),
        }
    }

    fn colour(&self) -> &'static str {
        match self.look {
            Status::Healthy => "#1a7f37",
            Status::Degraded | Status::Unverifiable => "#9a6700",
            Status::Broken => "#cf222e",
            Status::Unknown | Status::Paused => "#6e7781",
        }
    }

    fn svg(&self) -> Response {
        let Self { label, message, .. } = self;
        let [left, right] = [label.as_str(), message].map(|text| 7 * text.width() + 12);
        let svg = html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(left + right) height="20" role="img" {
                title { (label) ": " (message) }
                rect width=(left) height="20" fill="#444" {}
                rect x=(left) width=(right) height="20" fill=(self.colour()) {}
                g fill="#fff" font-family="Verdana,sans-serif" font-size="11" text-anchor="middle" {
                    text x=(left / 2) y="14" { (label) }
                    text x=(left + right / 2) y="14" { (message) }
                }
            }
        };
        typed("image/svg+xml", svg.into_string())
    }
}
