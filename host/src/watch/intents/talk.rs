//! What an agent's database tells of a conversation: where it took place, and what people said.

use probehost_core::intents::{Request, UserMessage, message_key};
use probehost_core::slack::{SlackId, Thread, as_typed};
use probehost_core::time::Time;
use probehost_core::words;
use serde_json::Value;

use super::settings::IntentSettings;
use crate::platform::secrets::Secrets;
use crate::store::Conversation;
use crate::watch::conversations::Transcripts;

/// Of a conversation that began before the scan's window, and whose messages carry no time.
const RECENT_MESSAGES: usize = 10;

/// A request with only what its conversation tells.
pub(super) fn origin(
    conversation: &Conversation,
    settings: &IntentSettings,
    transcripts: &Transcripts,
    secrets: &Secrets,
) -> Request {
    let details: Value = serde_json::from_str(&conversation.details).unwrap_or_default();
    let at = |paths: &[String]| paths.iter().find_map(|path| text_at(&details, path));
    let says_slack = |key: &str| match &details[key] {
        Value::Object(fields) => fields.values().any(|value| {
            value.as_str().is_some_and(|text| text.to_lowercase().starts_with("slack"))
        }),
        value => value.as_str().is_some_and(|text| text.to_lowercase().contains("slack")),
    };
    let place = at(&settings.channel_paths)
        .zip(at(&settings.thread_paths))
        .filter(|_| says_slack("origin") || says_slack("externalProvider"));
    let id = words::line(&conversation.id, 100);
    let link = settings.link.as_ref().map_or(id.clone(), |link| {
        link.replace(
            "{id}",
            &url::form_urlencoded::byte_serialize(id.as_bytes()).collect::<String>(),
        )
    });
    Request {
        conversation: conversation.id.clone(),
        label: text_at(&details, "title").map_or(link.clone(), |title| {
            format!("\"{}\" ({link})", words::line(&secrets.scrub(title), 80))
        }),
        requester: text_at(&details, "mondrianUserId").and_then(|user| transcripts.slack_id(&user)),
        in_slack: place.is_some(),
        thread: place.map(|(channel, ts)| Thread { channel, ts, ..Thread::default() }),
        ..Request::default()
    }
}

pub(super) fn users_messages(
    conversation: &Conversation,
    since: Time,
    secrets: &Secrets,
) -> Vec<UserMessage> {
    let undated_from = match conversation.created_at {
        Some(created) if created >= since => 0,
        _ => conversation.messages.len().saturating_sub(RECENT_MESSAGES),
    };
    let said = |(at, (id, json)): (usize, &(String, String))| {
        let message: Value = serde_json::from_str(json).ok()?;
        let is_a_users = message["role"].as_str()?.eq_ignore_ascii_case("user");
        let is_recent = sent_at(&message).map_or(at >= undated_from, |time| time >= since);
        if !is_a_users || !is_recent {
            return None;
        }
        let (text, author) = unwrapped(text_of(&message))?;
        Some(UserMessage {
            key: message_key(&conversation.id, id),
            text: secrets.scrub(text),
            author,
        })
    };
    conversation.messages.iter().enumerate().filter_map(said).collect()
}

fn sent_at(message: &Value) -> Option<Time> {
    ["createdAt", "created_at", "createdAtMs", "created_at_ms", "timestamp"]
        .iter()
        .find_map(|key| text_at(message, key)?.parse().ok())
}

fn text_of(message: &Value) -> String {
    if let Some(text) = message["content"].as_str().filter(|text| !text.trim().is_empty()) {
        return text.into();
    }
    let parts =
        [&message["parts"], &message["content"]].into_iter().filter_map(Value::as_array).flatten();
    let texts =
        parts.filter(|part| part["type"] == "text").filter_map(|part| part["text"].as_str());
    texts.collect::<Vec<_>>().join("\n")
}

/// A message from Slack comes wrapped in JSON, with its author. Other JSON is not a person's words.
fn unwrapped(text: String) -> Option<(String, Option<SlackId>)> {
    let Ok(wrapped @ Value::Object(_)) = serde_json::from_str(&text) else {
        return Some((text, None));
    };
    let current = &wrapped["currentMessage"];
    let text =
        current["text"].as_str().filter(|_| wrapped["kind"] == "slack_inbound_user_message")?;
    let author = ["user", "userId", "slackUserId"]
        .iter()
        .find_map(|key| SlackId::new(current[key].as_str()?));
    Some((as_typed(text), author))
}

/// The text or number at a path such as `origin.channelId`.
fn text_at(value: &Value, path: &str) -> Option<String> {
    match path.trim_start_matches("$.").split('.').fold(value, |value, key| &value[key]) {
        Value::String(text) if !text.trim().is_empty() => Some(text.trim().into()),
        // A thread's `ts` has six decimals, which a number drops.
        Value::Number(number) if number.is_f64() => Some(format!("{:.6}", number.as_f64()?)),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
