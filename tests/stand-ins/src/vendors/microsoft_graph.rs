//! Microsoft Graph, and its token route for the tenant `acme`.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    if request.path == "/acme/oauth2/v2.0/token" {
        return token(request);
    }
    let is_an_app = bearer(request)?.starts_with("app-");

    let error = |status, code: &str| {
        Reply::json(status, json!({"error": {"code": code, "message": "No."}}))
    };
    let list = ok(json!({"value": listing(mood, json!({"id": "1"}))}));
    Ok(match (mood, request.path.as_str()) {
        (Mood::DeadKey, _) => error(401, "InvalidAuthenticationToken"),
        (Mood::RateLimited, _) => error(429, "TooManyRequests"),
        (_, path) if is_an_app && path.starts_with("/v1.0/me") => error(400, "BadRequest"),
        (_, "/v1.0/me") => ok(json!({"id": "1", "userPrincipalName": "monitor@example.com"})),
        (Mood::MissingPermission, _) => error(403, "Authorization_RequestDenied"),
        (_, "/v1.0/me/mailFolders" | "/v1.0/me/calendars" | "/v1.0/me/drive/root/children") => list,
        (_, "/v1.0/organization" | "/v1.0/users") => list,
        _ => return no_route(),
    })
}

fn token(request: &Request) -> Answer {
    if request.field("client_secret") != KEY {
        return Ok(Reply::json(
            401,
            json!({"error": "invalid_client", "error_codes": [7_000_222]}),
        ));
    }
    require(request.field("grant_type") == "client_credentials", "client credentials")?;
    require(request.field("scope") == "https://graph.microsoft.com/.default", "Graph's scope")?;
    Ok(ok(
        json!({"token_type": "Bearer", "expires_in": 3599, "access_token": format!("app-{KEY}")}),
    ))
}
