//! Stripe's API.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    let key = bearer(request)?;

    let error = |status, code: Option<&str>| {
        let message = format!("The key {key:.12}*** may not do that.");
        Reply::json(
            status,
            json!({"error": {"type": "invalid_request_error", "code": code, "message": message}}),
        )
    };
    let product = json!({"id": "prod_1", "object": "product"});
    Ok(match (mood, request.path.as_str()) {
        (Mood::DeadKey, _) => error(401, None),
        (Mood::RateLimited, _) => error(429, Some("rate_limit")),
        (Mood::MissingPermission, _) => error(403, None),
        (_, "/v1/account") => ok(json!({"id": "acct_1", "object": "account"})),
        (_, "/v1/products") => {
            ok(json!({"object": "list", "has_more": false, "data": listing(mood, product)}))
        }
        (_, "/v1/balance") => {
            ok(json!({"object": "balance", "available": [], "pending": [], "livemode": true}))
        }
        _ => return no_route(),
    })
}
