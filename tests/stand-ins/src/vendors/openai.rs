//! OpenAI's API.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    let key = bearer(request)?;
    require(request.method == "GET", "GET")?;

    let error = |status, code: Option<&str>, message: &str| {
        Reply::json(status, json!({"error": {"message": message, "code": code}}))
    };
    let model = json!({"id": "gpt-4.1", "object": "model"});
    Ok(match (mood, request.path.as_str()) {
        (Mood::DeadKey, _) => {
            error(401, Some("invalid_api_key"), &format!("Incorrect API key: {key:.12}***"))
        }
        (Mood::RateLimited, _) => error(429, Some("rate_limit_exceeded"), "Rate limit reached"),
        (Mood::MissingPermission, _) => error(401, None, "Missing scopes: api.model.read"),
        (_, "/v1/models") => ok(json!({"object": "list", "data": listing(mood, model)})),
        (_, "/v1/models/gpt-4.1") => ok(model),
        _ => return no_route(),
    })
}
