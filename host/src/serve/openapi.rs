//! The parts of the API's description that its routes share, or that one route cannot express.

use utoipa::OpenApi;
use utoipa::openapi::path::{HttpMethod, Operation, Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{
    Required, Response, Type, {self},
};

#[derive(OpenApi)]
#[openapi(
    info(title = "probehost", version = "1", description = "Objects may gain members in later releases."),
    security(("bearer" = []), ("basic" = []), ()),
    paths(super::api::subject_badge)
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

/// Completes what was gathered from the routes.
pub(super) fn complete(mut api: openapi::OpenApi) -> openapi::OpenApi {
    let operations = api.paths.paths.values_mut().flat_map(|item| &mut item.get);
    for keyed in operations.filter(|operation| operation.security.is_none()) {
        let tenant = parameter(
            "tenant",
            ParameterIn::Query,
            "With the operator's key, the tenant to look at",
        );
        keyed.parameters.get_or_insert_default().push(tenant.into());
        answers(
            keyed,
            [
                ("401", "No key, or a wrong one"),
                ("404", "No such tenant or subject"),
                ("429", "Rate limited"),
            ],
        );
    }
    for address in PING_ADDRESSES {
        let methods = vec![HttpMethod::Get, HttpMethod::Head, HttpMethod::Post];
        api.paths.add_path_operation(format!("/ping/{address}"), methods, ping(address));
    }
    let components = api.components.get_or_insert_default();
    components
        .add_security_scheme("bearer", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.add_security_scheme("basic", SecurityScheme::Http(Http::new(HttpAuthScheme::Basic)));
    api
}

/// One route takes every ping, since a router cannot tell a UUID and a signal from a key and a slug.
fn ping(address: &str) -> Operation {
    let named = PING_PARAMETERS.into_iter().filter(|(name, _)| address.contains(name));
    let in_path = named.map(|(name, meaning)| parameter(name, ParameterIn::Path, meaning));
    let run = parameter("rid", ParameterIn::Query, "Pairs a run's start with its end");
    let mut operation = Operation::builder()
        .summary(Some("Report a run"))
        .security(SecurityRequirement::default())
        .parameters(Some(in_path.chain([run])))
        .build();
    answers(
        &mut operation,
        [("200", "Stored"), ("404", "No such key or routine"), ("429", "Rate limited")],
    );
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

fn answers(operation: &mut Operation, all: [(&str, &str); 3]) {
    let responses = all.map(|(status, meaning)| (status.into(), Response::new(meaning).into()));
    operation.responses.responses.extend(responses);
}
