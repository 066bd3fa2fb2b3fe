//! Slack as a destination: one call of `chat.postMessage`, and what its answer means.

use std::time::Duration;

use http::header::AUTHORIZATION;
use serde::Deserialize;
use tokio::time::Instant;

use super::outbox::{Attempt, Thread};
use super::text::Text;
use crate::files::{self, MIB};
use crate::net::{self, BaseUrl, NetError, Reach, Request};
use crate::secrets::Secret;
use crate::tenant::Tenant;
use crate::words;

const ORIGIN: &str = "https://slack.com";

const PASSING: &[&str] = &[
    "fatal_error",
    "internal_error",
    "org_login_required",
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
];

pub(super) struct Slack<'a> {
    tenant: &'a Tenant,
    channel: &'a str,
    url: url::Url,
    reach: Result<Reach, String>,
    key: Result<Secret, String>,
}

/// How one call ended.
pub(super) struct Answer {
    pub(super) attempt: Attempt,
    /// The message may have been posted, so sending it again at once could well repeat it.
    pub(super) in_doubt: bool,
}

#[derive(Default, Deserialize)]
struct Posted {
    ok: Option<bool>,
    error: Option<String>,
    channel: Option<String>,
    ts: Option<String>,
}

impl<'a> Slack<'a> {
    /// `None` if no channel is set.
    pub(super) fn new(tenant: &'a Tenant) -> Option<Self> {
        let settings = &tenant.settings.slack;
        let channel = settings.channel.as_deref()?;
        let (base, reach) = match &settings.base_url {
            Some(named) => {
                (named.without_suffix("/api"), tenant.home.reach(named.url(), Some(ORIGIN)))
            }
            None => (BaseUrl::parse(ORIGIN)?, Ok(Reach::Public)),
        };
        let key = match tenant.secrets.get(&settings.secret) {
            Ok(key) => key.ok_or(format!("{} is not set", settings.secret)),
            Err(error) => Err(error.to_string()),
        };
        Some(Self { tenant, channel, url: base.join("/api/chat.postMessage"), reach, key })
    }

    /// Changes whenever a setting that could cure a refusal does.
    pub(super) fn fingerprint(&self) -> String {
        let key = self.key.as_ref().map_or("", Secret::expose);
        files::fingerprint(format!("{}\n{}\n{key}", self.url, self.channel))
    }

    /// A thread is of no use once alerts go to another channel.
    pub(super) fn can_reply_in(&self, thread: &Thread) -> bool {
        thread.configured == self.channel
    }

    pub(super) async fn post(&self, text: &Text, thread: Option<&Thread>) -> Answer {
        let request = match self.request(text, thread) {
            Ok(request) => request,
            Err(why) => return Answer { attempt: Attempt::Refused(why), in_doubt: false },
        };
        match self.exchange(&request).await {
            Ok(answer) => answer,
            Err(error) => Answer {
                in_doubt: !matches!(error, NetError::Unreachable(_)),
                attempt: Attempt::Later {
                    why: format!("Slack could not be reached: {error}"),
                    wait: 0,
                },
            },
        }
    }

    fn request(&self, text: &Text, thread: Option<&Thread>) -> Result<Request, String> {
        let mut body = serde_json::json!({
            "channel": thread.map_or(self.channel, |thread| &thread.channel),
            "text": text.to_slack(),
            "unfurl_links": false,
            "unfurl_media": false,
        });
        if let Some(thread) = thread {
            body["thread_ts"] = thread.ts.as_str().into();
            body["reply_broadcast"] = true.into();
        }
        let key = net::secret_header(&format!("Bearer {}", self.key.clone()?.expose()));
        let json = "application/json; charset=utf-8";
        let mut request =
            Request::post(self.url.clone(), self.reach.clone()?, json, body.to_string());
        request.headers.insert(AUTHORIZATION, key.ok_or("the Slack key has stray characters")?);
        Ok(request)
    }

    async fn exchange(&self, request: &Request) -> Result<Answer, NetError> {
        let deadline =
            Instant::now() + self.tenant.settings.limits.wall.max(Duration::from_secs(2));
        let mut response = self.tenant.network.send(request, deadline, MIB).await?;
        let posted: Posted = serde_json::from_slice(&response.body().await?).unwrap_or_default();
        if posted.ok == Some(true) {
            let configured = self.channel.to_owned();
            let channel = posted.channel.unwrap_or_else(|| configured.clone());
            let attempt =
                Attempt::Delivered(posted.ts.map(|ts| Thread { configured, channel, ts }));
            return Ok(Answer { attempt, in_doubt: false });
        }
        let status = response.status().as_u16();
        let code = posted.error.map(|code| words::line(&self.tenant.secrets.redact(&code), 80));
        let in_doubt = code
            .as_deref()
            .map_or(status < 300, |code| matches!(code, "fatal_error" | "internal_error"));
        let attempt = match code {
            Some(code) if status < 429 && !PASSING.contains(&code.as_str()) => {
                Attempt::Refused(format!("Slack refused it with {code}{}", advice(&code)))
            }
            _ => Attempt::Later {
                why: format!("Slack answered {}", code.unwrap_or_else(|| status.to_string())),
                wait: response.retry_after().map_or(0, |wait| wait.as_secs_f64().ceil() as i64),
            },
        };
        Ok(Answer { attempt, in_doubt })
    }
}

fn advice(code: &str) -> &'static str {
    match code {
        "not_in_channel" | "channel_not_found" => "; check the channel, and invite the app to it",
        "is_archived" => "; choose another channel",
        "missing_scope" => "; give the app the chat:write permission",
        "invalid_auth" | "token_revoked" | "token_expired" | "account_inactive" => {
            "; replace the key"
        }
        _ => "",
    }
}
