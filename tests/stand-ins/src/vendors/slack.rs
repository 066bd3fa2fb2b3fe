//! Slack's Web API, which reports failures with status 200.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood, posted: &mut Vec<Value>) -> Answer {
    let key = bearer(request)?;
    require(request.method == "POST", "POST")?;
    let content_type = match request.path.as_str() {
        "/api/chat.postMessage" => "application/json; charset=utf-8",
        _ => "application/x-www-form-urlencoded",
    };
    require(request.header("content-type") == content_type, content_type)?;

    let error = |code: &str| json!({"ok": false, "error": code});
    Ok(match (mood, request.path.as_str()) {
        (Mood::DeadKey, _) => ok(error("token_revoked")),
        (Mood::RateLimited, _) => {
            Reply::json(429, error("ratelimited")).header("retry-after", "600")
        }
        (_, "/api/auth.test") if key.starts_with("org-") => ok(
            json!({"ok": true, "team_id": "E1", "enterprise_id": "E1", "is_enterprise_install": true}),
        ),
        (_, "/api/auth.teams.list") => {
            ok(json!({"ok": true, "teams": [{"id": "T1", "name": "Acme"}]}))
        }
        (_, "/api/conversations.list")
            if key.starts_with("org-") && request.field("team_id") != "T1" =>
        {
            ok(error("team_access_not_granted"))
        }
        (_, "/api/auth.test") => ok(json!({"ok": true, "team": "Acme", "user": "monitor"}))
            .header("x-oauth-scopes", "chat:write, channels:read,channels:history"),
        (Mood::MissingPermission, _) => {
            ok(json!({"ok": false, "error": "missing_scope", "needed": "channels:read"}))
        }
        (Mood::Empty, "/api/conversations.list") => ok(json!({"ok": true, "channels": []})),
        (_, "/api/conversations.list") => ok(json!({"ok": true, "channels": [
            {"id": "C1", "name": "general", "is_member": false},
            {"id": "C2", "name": "ops", "is_member": true},
        ]})),
        (_, "/api/conversations.history") => ok(match request.field("channel").as_str() {
            "C1" => error("not_in_channel"),
            "C2" => json!({"ok": true, "messages": []}),
            channel if channel.starts_with("C0") => {
                let is_in_channel = |message: &Value| {
                    message["thread_ts"].is_null() || message["reply_broadcast"] == true
                };
                let mut all = as_read(request, posted, |_, message| is_in_channel(message));
                all.reverse();
                json!({"ok": true, "messages": all})
            }
            _ => error("channel_not_found"),
        }),
        (_, "/api/conversations.replies") => {
            let thread = request.field("ts");
            let all = as_read(request, posted, |ts, message| {
                ts == thread || message["thread_ts"] == thread
            });
            ok(json!({"ok": true, "messages": all}))
        }
        (_, "/api/chat.postMessage") => {
            let message = request.json();
            let length = message["text"].as_str().map_or(0, |text| text.chars().count());
            require((1..=4000).contains(&length), "a text of at most 4,000 characters")?;
            let metadata = &message["metadata"];
            let is_valid =
                metadata["event_type"].is_string() && metadata["event_payload"].is_object();
            require(
                metadata.is_null() || is_valid,
                "metadata with an event_type and an event_payload",
            )?;
            posted.push(message.clone());
            ok(
                json!({"ok": true, "channel": message["channel"], "ts": format!("1.{:06}", posted.len())}),
            )
        }
        _ => return no_route(),
    })
}

/// The chosen messages of the request's channel, oldest first. Their metadata has to be asked for.
fn as_read(
    request: &Request,
    posted: &[Value],
    chosen: impl Fn(&str, &Value) -> bool,
) -> Vec<Value> {
    let read = |(n, message): (usize, &Value)| {
        let ts = format!("1.{:06}", n + 1);
        let (user, bot) =
            (message["user"].as_str().unwrap_or("UBOT"), message["user"].is_null().then_some("B1"));
        let metadata =
            Some(&message["metadata"]).filter(|_| request.field("include_all_metadata") == "true");
        (message["channel"] == request.field("channel") && chosen(&ts, message)).then(|| {
            json!({"type": "message", "ts": ts, "user": user, "bot_id": bot, "text": message["text"], "metadata": metadata})
        })
    };
    posted.iter().enumerate().filter_map(read).collect()
}
