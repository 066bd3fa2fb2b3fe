//! Linear's GraphQL API, whose errors come under any status.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    require(request.method == "POST" && request.path == "/graphql", "POST /graphql")?;
    require(request.header("content-type") == "application/json", "JSON")?;
    let key = request.header("authorization");
    require(
        key.contains("lin_api_") != key.starts_with("Bearer "),
        "a bare API key or a Bearer token",
    )?;

    let error = |status, code: &str| {
        let extensions = json!({"code": code, "type": code.to_lowercase().replace('_', " ")});
        Reply::json(status, json!({"errors": [{"message": "No", "extensions": extensions}]}))
    };
    let nodes = json!({"nodes": listing(mood, json!({"id": "1"}))});
    let body = request.json();
    let field = body["query"].as_str().and_then(|query| query.split([' ', '(']).nth(1));
    Ok(match (mood, field) {
        (Mood::DeadKey, _) => error(401, "AUTHENTICATION_ERROR"),
        (Mood::RateLimited, _) => error(400, "RATELIMITED"),
        (_, Some("viewer")) => ok(json!({"data": {"viewer": {"id": "u1", "name": "Monitor"}}})),
        (Mood::MissingPermission, _) => error(400, "FORBIDDEN"),
        (_, Some(field @ ("teams" | "issues"))) => ok(json!({"data": {field: nodes}})),
        _ => return no_route(),
    })
}
