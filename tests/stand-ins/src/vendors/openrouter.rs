//! OpenRouter's API.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    bearer(request)?;

    let error = |code: u16| Reply::json(code, json!({"error": {"code": code, "message": "No."}}));
    Ok(match (mood, request.path.as_str()) {
        (Mood::DeadKey, _) => error(401),
        (Mood::RateLimited, _) => error(429),
        (_, "/api/v1/key") => ok(json!({"data": {
            "label": "sk-or-v1-0e6...1c9", "limit": 50, "limit_remaining": 38.5, "limit_reset": null, "expires_at": null,
            "usage": 11.5, "usage_daily": 0, "usage_weekly": 0, "usage_monthly": 0,
            "byok_usage": 0, "byok_usage_daily": 0, "byok_usage_weekly": 0, "byok_usage_monthly": 0,
            "include_byok_in_limit": false, "is_free_tier": false, "is_management_key": false, "is_provisioning_key": false,
            "budgets": [], "effective_budget": null, "allowed_data_regions": [],
            "creator_user_id": null, "organization_id": null, "workspace_id": null,
            "free_model_daily_requests": {"limit": 50, "remaining": 50, "used": 0},
            "rate_limit": {"interval": "10s", "note": "", "requests": -1},
        }})),
        (Mood::MissingPermission, _) => error(403),
        (_, "/api/v1/models/user") => ok(json!({"data": listing(mood, json!({"id": "acme/x"}))})),
        _ => return no_route(),
    })
}
