//! The parts of the API's description that its routes share, or that one route cannot express.

use utoipa::OpenApi;
use utoipa::openapi::path::{HttpMethod, Operation, Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{
    ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityRequirement, SecurityScheme,
};
use utoipa::openapi::{self, Required, Response, Type};

#[derive(OpenApi)]
#[openapi(
    info(title = "probehost", version = "1", description = "Objects may gain members in later releases."),
    security(("bearer" = []), ("basic" = []), ("apiKey" = []), ()),
    paths(crate::serve::badge::subject_badge),
    components(schemas(crate::serve::refusal::Error))
)]
pub(super) struct Description;

const PING_ADDRESSES: [&str; 4] =
    ["{uuid}", "{uuid}/{signal}", "{key}/{slug}/", "{key}/{slug}/{signal}"];
const PING_PARAMETERS: [(&str, &str); 4] = [
    ("uuid", "The routine's UUID"),
    ("key", "The ping key"),
    ("slug", "The routine's id"),
    ("signal", "start, fail, log, or an exit status from 0 to 255"),
];

const REFUSALS: [(&str, &str); 7] = [
    ("400", "It is not valid, or the operator named no tenant"),
    ("401", "No key, or a wrong one"),
    ("403", "The key may not do this, or a quota is used up"),
    ("404", "No such tenant or subject"),
    ("409", "It cannot be done as things stand"),
    ("429", "Rate limited"),
    ("503", "It may work later"),
];
const PING_ANSWERS: [(&str, &str); 7] = [
    ("200", "Stored, or ignored as its routine asks"),
    ("201", "Its routine was registered, and it is stored"),
    ("400", "No routine can have that slug"),
    ("404", "No such key or routine, or no room for another"),
    ("409", "Several routines have that slug"),
    ("429", "Rate limited"),
    ("503", "It was not stored; try again"),
];

/// Completes what was gathered from the routes.
pub(super) fn complete(mut api: openapi::OpenApi) -> openapi::OpenApi {
    for (path, item) in &mut api.paths.paths {
        let is_for_operator = path.starts_with("/api/v1/tenants/");
        let all = [&mut item.get, &mut item.post, &mut item.put, &mut item.delete];
        for keyed in all.into_iter().flatten().filter(|operation| operation.security.is_none()) {
            if !is_for_operator {
                let tenant =
                    parameter("tenant", ParameterIn::Query, "With the operator's key, the tenant");
                keyed.parameters.get_or_insert_default().push(tenant.into());
            }
            answers(keyed, REFUSALS, path.starts_with("/api/"));
        }
    }
    for address in PING_ADDRESSES {
        let methods = vec![HttpMethod::Get, HttpMethod::Head, HttpMethod::Post];
        api.paths.add_path_operation(format!("/ping/{address}"), methods, ping(address));
    }
    let components = api.components.get_or_insert_default();
    components
        .add_security_scheme("bearer", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.add_security_scheme(
        "apiKey",
        SecurityScheme::ApiKey(ApiKey::Header(ApiKeyValue::new("X-Api-Key"))),
    );
    components.add_security_scheme("basic", SecurityScheme::Http(Http::new(HttpAuthScheme::Basic)));
    api
}

/// One route takes every ping, since a router cannot tell a UUID and a signal from a key and a slug.
fn ping(address: &str) -> Operation {
    let named = PING_PARAMETERS.into_iter().filter(|(name, _)| address.contains(name));
    let in_path = named.map(|(name, meaning)| parameter(name, ParameterIn::Path, meaning));
    let run = parameter("rid", ParameterIn::Query, "Pairs a run's start with its end");
    let create =
        parameter("create", ParameterIn::Query, "With 1, a slug that is new is registered");
    let mut operation = Operation::builder()
        .summary(Some("Report a run"))
        .security(SecurityRequirement::default())
        .parameters(Some(in_path.chain([run, create])))
        .build();
    answers(&mut operation, PING_ANSWERS, false);
    operation
}

fn parameter(name: &str, place: ParameterIn, meaning: &str) -> Parameter {
    ParameterBuilder::new()
        .name(name)
        .required(if place == ParameterIn::Path { Required::True } else { Required::False })
        .parameter_in(place)
        .description(Some(meaning))
        .schema(Some(openapi::Object::with_type(Type::String)))
        .build()
}

fn answers(operation: &mut Operation, all: [(&str, &str); 7], is_json: bool) {
    for (status, meaning) in all {
        let response = match is_json {
            true => Response::builder().content(
                "application/json",
                openapi::Content::new(Some(openapi::Ref::from_schema_name("Error"))),
            ),
            false => Response::builder().content("text/plain", openapi::Content::default()),
        };
        operation.responses.responses.insert(status.into(), response.description(meaning).into());
    }
}
