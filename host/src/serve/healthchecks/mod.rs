//! Healthchecks' management API. A check is a routine, and one that is made here is registered.

mod check;
mod client;
mod input;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::response::IntoResponse;
use axum::routing::{get, options};
use http::StatusCode;
use probehost_core::routines::{Definition, slug_of};
use probehost_core::subject::SubjectId;
use probehost_core::time::Time;
use serde::Serialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(super) use self::check::Tally;
use self::check::{Check, Entry, Flip, Ping};
use self::client::Client;
pub(super) use self::input::usual_check;
use self::input::{Input, channel_id};
use super::access::{parameter, parameters};
use super::api::{ApiResult, as_json};
use super::refusal::Refusal;
use super::{Server, badge};
use crate::app::action::{Action, Done};
use crate::platform::{clock, random};
use crate::report::history::History;

pub(super) fn routes() -> OpenApiRouter<Arc<Server>> {
    let described = OpenApiRouter::new()
        .routes(routes!(list_checks, create_check))
        .routes(routes!(get_check, update_check, delete_check))
        .routes(routes!(pause_check))
        .routes(routes!(resume_check))
        .routes(routes!(list_pings))
        .routes(routes!(ping_body))
        .routes(routes!(list_flips))
        .routes(routes!(list_channels))
        .routes(routes!(list_badges))
        .routes(routes!(api_status))
        // Ansible leaves out the last slash.
        .route("/api/{version}/checks", get(list_checks))
        .route("/api/{version}/checks/{check}/pings", get(list_pings))
        .route("/api/{version}/checks/{check}/flips", get(list_flips))
        .route("/api/{version}/channels", get(list_channels))
        .route("/api/{version}/badges", get(list_badges));
    let paths = Vec::from_iter(described.get_openapi().paths.paths.keys().cloned());
    paths.iter().fold(described, |all, path| all.route(path, options(StatusCode::NO_CONTENT)))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it only describes the path")]
struct Versioned {
    #[param(pattern = "^v[123]$", example = "v3")]
    version: String,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it only describes the path")]
struct OneCheck {
    /// Its UUID, or its unique key
    check: String,
}

#[derive(Serialize, ToSchema)]
struct Checks {
    checks: Vec<Check>,
}

/// Every routine, as a check
#[utoipa::path(get, path = "/api/{version}/checks/", tag = "Healthchecks",
    params(Versioned, ("slug" = Option<String>, Query), ("tag" = Option<Vec<String>>, Query)),
    responses((status = 200, description = "Those that match", body = Checks)))]
async fn list_checks(client: Client) -> ApiResult {
    let (slug, tags) =
        (parameter(&client.parts, "slug"), Vec::from_iter(parameters(&client.parts, "tag")));
    let matches = move |Entry { definition, .. }: &&Entry| {
        slug.as_ref().is_none_or(|slug| *slug == definition.slug)
            && tags.iter().all(|tag| definition.tags.contains(tag))
    };
    Arc::new(client)
        .read(|client, _, all| {
            as_json(&Checks {
                checks: all.iter().filter(matches).map(|entry| entry.check(client)).collect(),
            })
        })
        .await
}

/// Register a routine
#[utoipa::path(post, path = "/api/{version}/checks/", tag = "Healthchecks", params(Versioned),
    request_body(content = Option<Input>),
    responses((status = 201, description = "It is new", body = Check),
        (status = 200, description = "One matched `unique`, and was changed", body = Check)))]
async fn create_check(client: Client) -> ApiResult {
    let (input, client) = (Input::read(client.body.clone())?, Arc::new(client));
    let _alone = client.remote.served.registering.lock().await;
    let mut all = client.read(|_, _, all| Ok(all)).await?;
    if let Some(at) =
        all.iter().position(|entry| entry.is_registered && input.matches(&entry.definition))
    {
        return change(&client, all.swap_remove(at), input).await;
    }
    let mut definition = usual_check();
    client.fill_in(&mut definition, input)?;
    let id = free_id(&definition, &all);
    let register =
        Action::Register { id: id.clone(), definition: definition.into(), must_be_new: true };
    client.remote.act(register).await?;
    Ok((StatusCode::CREATED, client.answer_with(id).await?).into_response())
}

/// People read a routine's id, so it is the slug or the name unless that is taken.
fn free_id(definition: &Definition, all: &[Entry]) -> String {
    let wanted = if definition.slug.is_empty() {
        slug_of(&definition.name)
    } else {
        definition.slug.clone()
    };
    match all.iter().any(|entry| entry.id.eq_ignore_ascii_case(&wanted)) {
        _ if wanted.is_empty() => format!("check-{:.8}", random::name()),
        true => format!("{wanted:.90}-{:.8}", random::name()),
        false => wanted,
    }
}

async fn change(
    client: &Arc<Client>,
    Entry { id, mut definition, .. }: Entry,
    input: Input,
) -> ApiResult {
    client.fill_in(&mut definition, input)?;
    client
        .remote
        .act(Action::Register { id: id.clone(), definition: definition.into(), must_be_new: false })
        .await?;
    client.answer_with(id).await
}

impl Client {
    fn fill_in(&self, definition: &mut Definition, input: Input) -> Result<(), Refusal> {
        let names = Vec::from_iter(self.destinations.iter().map(|(name, _)| name.as_str()));
        input.change(definition, self.version < 3, &names)
    }

    async fn answer_with(self: &Arc<Self>, id: String) -> ApiResult {
        self.read(move |client, _, all| {
            as_json(
                &all.iter().find(|entry| entry.id == id).ok_or(Refusal::NotFound)?.check(client),
            )
        })
        .await
    }
}

/// One check
#[utoipa::path(get, path = "/api/{version}/checks/{check}", tag = "Healthchecks", params(Versioned, OneCheck),
    responses((status = 200, description = "The check", body = Check)))]
async fn get_check(client: Client) -> ApiResult {
    Arc::new(client).read_one(|client, _, entry| as_json(&entry.check(client))).await
}

/// Change the fields that are sent
#[utoipa::path(post, path = "/api/{version}/checks/{check}", tag = "Healthchecks", params(Versioned, OneCheck),
    request_body(content = Option<Input>), responses((status = 200, description = "The check", body = Check)))]
async fn update_check(client: Client) -> ApiResult {
    let (input, client) = (Input::read(client.body.clone())?, Arc::new(client));
    let _alone = client.remote.served.registering.lock().await;
    match client.read_one(|_, _, entry| Ok(entry)).await? {
        entry if entry.is_registered => change(&client, entry, input).await,
        _ => Err(Refusal::Conflict("a scheduler lists this routine; change it there".into())),
    }
}

/// Remove a check, with its runs
#[utoipa::path(delete, path = "/api/{version}/checks/{check}", tag = "Healthchecks", params(Versioned, OneCheck),
    responses((status = 200, description = "The check as it was", body = Check)))]
async fn delete_check(client: Client) -> ApiResult {
    let client = Arc::new(client);
    let entry = client.read_one(|_, _, entry| Ok(entry)).await?;
    client.remote.act(Action::Unregister(entry.id.clone())).await?;
    as_json(&entry.check(&client))
}

/// Pause a check
#[utoipa::path(post, path = "/api/{version}/checks/{check}/pause", tag = "Healthchecks", params(Versioned, OneCheck),
    responses((status = 200, description = "The check", body = Check)))]
async fn pause_check(client: Client) -> ApiResult {
    set_paused(Arc::new(client), true).await
}

/// Resume a check that is paused
#[utoipa::path(post, path = "/api/{version}/checks/{check}/resume", tag = "Healthchecks", params(Versioned, OneCheck),
    responses((status = 200, description = "The check", body = Check)))]
async fn resume_check(client: Client) -> ApiResult {
    set_paused(Arc::new(client), false).await
}

async fn set_paused(client: Arc<Client>, paused: bool) -> ApiResult {
    let id = client.read_one(|_, _, entry| Ok(entry.id)).await?;
    match client.remote.act(Action::Pause { id: id.clone(), paused }).await? {
        Done::Unchanged(_) if !paused => Err(Refusal::Conflict("check is not paused".into())),
        _ => client.answer_with(id).await,
    }
}

#[derive(Serialize, ToSchema)]
struct Pings {
    pings: Vec<Ping>,
}

async fn pings(client: Arc<Client>) -> Result<Vec<Ping>, Refusal> {
    client.check_admin()?;
    client
        .read_one(|client, seen, entry| {
            let url = format!(
                "{}/api/v{}/checks/{}/pings/",
                client.base,
                client.version,
                entry.uuid(client)
            );
            Ok(Ping::all(seen.runs(&entry.id), entry.ping_count(), &url))
        })
        .await
}

/// The start and the end of each run that is kept
#[utoipa::path(get, path = "/api/{version}/checks/{check}/pings/", tag = "Healthchecks", params(Versioned, OneCheck),
    responses((status = 200, description = "Newest first", body = Pings)))]
async fn list_pings(client: Client) -> ApiResult {
    as_json(&Pings { pings: pings(Arc::new(client)).await? })
}

/// What a run printed
#[utoipa::path(get, path = "/api/{version}/checks/{check}/pings/{n}/body", tag = "Healthchecks",
    params(Versioned, OneCheck, ("n" = u64, Path)),
    responses((status = 200, description = "Its end, scrubbed", content_type = "text/plain")))]
async fn ping_body(client: Client) -> ApiResult {
    let wanted: u64 = client.path["n"].parse().map_err(|_| Refusal::NotFound)?;
    let found = pings(Arc::new(client)).await?.into_iter().find(|ping| ping.n == wanted);
    Ok(found.and_then(|ping| ping.body).ok_or(Refusal::NotFound)?.into_response())
}

#[derive(Serialize, ToSchema)]
struct Flips {
    flips: Vec<Flip>,
}

/// Each time that a check went up or down
#[utoipa::path(get, path = "/api/{version}/checks/{check}/flips/", tag = "Healthchecks",
    params(Versioned, OneCheck, ("seconds" = Option<u32>, Query), ("start" = Option<u32>, Query), ("end" = Option<u32>, Query)),
    responses((status = 200, description = "Newest first", body = Flips)))]
async fn list_flips(client: Client) -> ApiResult {
    let number = |name| {
        let parsed = parameter(&client.parts, name).map(|text| text.parse::<u32>().map(i64::from));
        parsed
            .transpose()
            .map_err(|_| Refusal::Invalid(format!("{name} must be a number of seconds")))
    };
    let from = number("start")?
        .map(Time::from_epoch)
        .max(number("seconds")?.map(|ago| clock::now() - ago));
    let period = from.unwrap_or_default()..number("end")?.map_or(Time::LATEST, Time::from_epoch);
    Arc::new(client)
        .read_one(move |_, seen, entry| {
            let history =
                History::of(&*seen.account.store, seen.state, SubjectId::routine(&entry.id));
            let mut flips = Flip::all(&history.spells);
            flips.retain(|flip| period.contains(&flip.timestamp));
            as_json(&Flips { flips })
        })
        .await
}

#[derive(Serialize, ToSchema)]
struct Channels {
    channels: Vec<Channel>,
}

#[derive(Serialize, ToSchema)]
struct Channel {
    id: String,
    name: String,
    kind: &'static str,
}

/// The destinations
#[utoipa::path(get, path = "/api/{version}/channels/", tag = "Healthchecks", params(Versioned),
    responses((status = 200, description = "Slack and the notifiers", body = Channels)))]
async fn list_channels(client: Client) -> ApiResult {
    client.check_admin()?;
    let channel = |(name, kind): (String, _)| Channel { id: channel_id(&name), name, kind };
    as_json(&Channels { channels: client.destinations.into_iter().map(channel).collect() })
}

#[derive(Serialize, ToSchema)]
struct Badges {
    /// By tag, and then by format.
    badges: BTreeMap<String, BTreeMap<String, String>>,
}

/// The addresses of each tag's badges
#[utoipa::path(get, path = "/api/{version}/badges/", tag = "Healthchecks", params(Versioned),
    responses((status = 200, description = "With * for all routines", body = Badges)))]
async fn list_badges(client: Client) -> ApiResult {
    Arc::new(client)
        .read(|client, _, all| {
            let mut badges: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
            for tag in all.into_iter().flat_map(|entry| entry.definition.tags).chain(["*".into()]) {
                let Some(address) =
                    badge::address(&client.base, &client.keys, &format!("{}{tag}", badge::TAG))
                else {
                    continue;
                };
                let formats = badges.entry(tag).or_default();
                for format in ["svg", "json", "shields"] {
                    formats.insert(format.into(), format!("{address}.{format}"));
                    formats.insert(format!("{format}3"), format!("{address}.{format}?late"));
                }
            }
            as_json(&Badges { badges })
        })
        .await
}

/// Whether the server answers
#[utoipa::path(get, path = "/api/{version}/status/", tag = "Healthchecks", params(Versioned), security(()),
    responses((status = 200, description = "OK", content_type = "text/plain"),
        (status = 404, description = "No such version", body = super::refusal::Error)))]
async fn api_status(uri: http::Uri) -> ApiResult {
    let is_known =
        ["/api/v1/", "/api/v2/", "/api/v3/"].iter().any(|start| uri.path().starts_with(start));
    is_known.then(|| "OK".into_response()).ok_or(Refusal::NotFound)
}
