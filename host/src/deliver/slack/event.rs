//! What Slack tells us that people said, and whether it really was Slack. Pure.

use probehost_core::names::fingerprint;
use probehost_core::slack::{SlackId, SlackMessage, Thread, as_typed};
use probehost_core::time::{MINUTE, Time};
use probehost_core::{pattern, words};
use regex::Captures;
use serde::Deserialize;

use crate::platform::secrets::{Secret, Secrets};

/// The body of an Events API request, which is also a Socket Mode envelope's payload.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Incoming {
    pub(crate) challenge: Option<String>,
    event: Option<Utterance>,
    authorizations: serde_json::Value,
}

impl Incoming {
    pub(crate) fn said(self, secrets: &Secrets) -> Option<SlackMessage> {
        let event = self.event?;
        let ts = event.thread_ts.clone().unwrap_or_else(|| event.ts.clone());
        let thread = Thread { channel: event.channel.as_str()?.into(), ts, ..Thread::default() };
        event.said_in(&thread, self.authorizations[0]["user_id"].as_str(), secrets)
    }
}

/// A message, as events and threads both give it. Other events put other things in these fields.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Utterance {
    r#type: Option<String>,
    subtype: Option<String>,
    bot_id: Option<String>,
    channel: serde_json::Value,
    channel_type: Option<String>,
    pub(super) user: serde_json::Value,
    text: Option<String>,
    pub(super) ts: String,
    thread_ts: Option<String>,
    pub(super) metadata: serde_json::Value,
}

impl Utterance {
    /// `None` for a bot's message, an edit, and whatever else no person has just typed. Also for
    /// what opens with the name of someone other than the app, whose member id is `us`.
    pub(super) fn said_in(
        self,
        thread: &Thread,
        us: Option<&str>,
        secrets: &Secrets,
    ) -> Option<SlackMessage> {
        let kind = self.r#type.as_deref().unwrap_or("message");
        let typed = matches!(kind, "message" | "app_mention")
            && matches!(
                self.subtype.as_deref(),
                None | Some("thread_broadcast" | "file_share" | "me_message")
            )
            && self.bot_id.is_none()
            && [&self.ts, &thread.ts, &thread.channel]
                .iter()
                .all(|id| (1..=40).contains(&id.len()));
        let text = self.text.filter(|_| typed)?;
        let named = text.trim().strip_prefix("<@").and_then(|rest| rest.split(['>', '|']).next());
        if named.is_some() && named != us && kind != "app_mention" {
            return None;
        }
        // Our own name may stand anywhere, and is no part of what is asked.
        let is_us = |id: &str| us.map_or(kind == "app_mention", |us| us == id);
        let text = pattern!(r"[ ,]*<@(\w+)(?:\|[^>]*)?>[,:]?").replace_all(
            &text,
            |mention: &Captures<'_>| {
                if is_us(&mention[1]) { String::new() } else { mention[0].to_owned() }
            },
        );
        Some(SlackMessage {
            thread: thread.clone(),
            user: SlackId::new(self.user.as_str()?)?,
            text: words::line(&secrets.scrub(as_typed(&text)), 1000),
            addressed: kind == "app_mention" || self.channel_type.as_deref() == Some("im"),
            ts: self.ts,
        })
    }
}

/// Whether a request was signed with the app's secret within the last five minutes.
pub(crate) fn is_signed(
    secret: &Secret,
    timestamp: &str,
    signature: &str,
    body: &[u8],
    now: Time,
) -> bool {
    let fresh = timestamp.parse().is_ok_and(|at| (now - Time::from_epoch(at)).abs() <= 5 * MINUTE);
    let expected = secret.sign(&[format!("v0:{timestamp}:").as_bytes(), body]);
    // Fingerprints are compared, so the time that it takes tells nothing about the signature.
    fresh && fingerprint(format!("v0={expected}")) == fingerprint(signature)
}
