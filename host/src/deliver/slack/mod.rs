//! The Slack app: posting messages, and the three ways in which replies arrive.

mod event;
mod settings;
mod socket;

use http::header::AUTHORIZATION;
use probehost_core::alerts::{Attempt, Message, Text};
use probehost_core::base_url::BaseUrl;
use probehost_core::size::MIB;
use probehost_core::slack::{SlackMessage, Thread, moment};
use probehost_core::time::{MINUTE, Time};
use probehost_core::{names, words};
use serde::Deserialize;
use url::form_urlencoded;

use self::event::Utterance;
pub(crate) use self::event::{Incoming, is_signed};
pub(crate) use self::settings::SlackSettings;
pub(crate) use self::socket::listen;
use crate::platform::net::{Reach, Request};
use crate::platform::secrets::{Secret, SecretName};
use crate::platform::{Context, net};

const ORIGIN: &str = "https://slack.com";
const JSON: &str = "application/json; charset=utf-8";
const FORM: &str = "application/x-www-form-urlencoded";
/// The type of the metadata that each message is posted with.
const MARK: &str = "probehost_message";
const MOST_PAGES: usize = 5;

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

pub(crate) struct Slack<'a> {
    context: &'a Context,
    channel: &'a str,
    base: BaseUrl,
    reach: Result<Reach, String>,
    key: Result<Secret, String>,
}

/// The fields that are read from any method's answer.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ApiResponse {
    ok: bool,
    error: Option<String>,
    channel: Option<String>,
    ts: Option<String>,
    url: Option<String>,
    messages: Vec<Utterance>,
    response_metadata: Paging,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Paging {
    next_cursor: Option<String>,
}

impl<'a> Slack<'a> {
    /// `None` if no channel is set.
    pub(crate) fn new(context: &'a Context, settings: &'a SlackSettings) -> Option<Self> {
        Self::with_key(context, settings, &settings.secret)
    }

    fn with_key(
        context: &'a Context,
        settings: &'a SlackSettings,
        key: &SecretName,
    ) -> Option<Self> {
        let channel = settings.channel.as_deref()?;
        // A key from the environment goes where Slack's own framework would send it.
        let in_environment = context
            .secrets
            .in_environment(key)
            .and(context.secrets.variable_beside(key, "SLACK_API_URL"));
        let elsewhere = in_environment.map(|address| BaseUrl::parse(address.trim()));
        let (base, reach) = match settings.base_url.as_ref().or(elsewhere.iter().flatten().next()) {
            None if elsewhere.is_some() => (
                BaseUrl::known(ORIGIN),
                Err("SLACK_API_URL is no plain address, so set slack.base_url".into()),
            ),
            Some(named) => {
                (named.without_suffix("/api"), context.home.reach(named.url(), Some(ORIGIN)))
            }
            None => (BaseUrl::known(ORIGIN), Ok(Reach::Public)),
        };
        Some(Self { context, channel, base, reach, key: context.secrets.require(key) })
    }

    pub(super) fn has_key(&self) -> bool {
        self.key.is_ok()
    }

    pub(crate) fn channel(&self) -> &str {
        self.channel
    }

    /// Changes whenever a setting that could cure a refusal does.
    pub(crate) fn fingerprint(&self) -> String {
        let key = self.key.as_ref().map_or("", Secret::expose);
        names::fingerprint(format!("{}\n{}\n{key}", self.base, self.channel))
    }

    /// What tells a message from every other in the channel, whichever root posted it.
    pub(crate) fn mark_of(&self, message: &Message) -> String {
        let (root, text) = (self.context.root.folder().display(), message.content.text.to_plain());
        let machine = rustix::system::uname();
        names::fingerprint(format!(
            "{:?} {root} {} {} {text}",
            machine.nodename(),
            message.id.number(),
            message.raised_at
        ))
    }

    /// Where the message with this mark is, if it was posted after `since`. The error is never `Delivered`.
    pub(crate) async fn find(
        &self,
        mark: &str,
        thread: Option<&Thread>,
        channel_id: Option<&str>,
        since: Time,
    ) -> Result<Option<Thread>, Attempt> {
        let channel =
            thread.map(|thread| thread.channel.as_str()).or(channel_id).unwrap_or(self.channel);
        let method =
            if thread.is_some() { "conversations.replies" } else { "conversations.history" };
        // Slack's clock and this machine's may differ.
        let oldest = (since - 5 * MINUTE).epoch().to_string();
        let mut query = vec![
            ("channel", channel),
            ("oldest", oldest.as_str()),
            ("include_all_metadata", "true"),
        ];
        if let Some(thread) = thread {
            query.push(("ts", thread.ts.as_str()));
        }
        let mut cursor = None;
        for _ in 0..MOST_PAGES {
            let messages = self.page(method, &query, &mut cursor).await?;
            if let Some(ours) =
                messages.into_iter().find(|each| each.metadata["event_payload"]["id"] == mark)
            {
                return Ok(Some(Thread {
                    configured: self.channel.into(),
                    channel: channel.into(),
                    ts: ours.ts,
                }));
            }
            if cursor.is_none() {
                break;
            }
        }
        Ok(None)
    }

    /// With `broadcast`, a message in a thread is shown in the channel too. With a `mark`, it can be
    /// [found](Self::find).
    pub(crate) async fn post(
        &self,
        text: &Text,
        thread: Option<&Thread>,
        broadcast: bool,
        mark: Option<&str>,
    ) -> Attempt {
        let mut body = serde_json::json!({
            "channel": thread.map_or(self.channel, |thread| &thread.channel),
            "text": text.to_slack(),
            "unfurl_links": false,
            "unfurl_media": false,
        });
        if let Some(mark) = mark {
            body["metadata"] =
                serde_json::json!({"event_type": MARK, "event_payload": {"id": mark}});
        }
        if let Some(thread) = thread {
            body["thread_ts"] = thread.ts.as_str().into();
            body["reply_broadcast"] = broadcast.into();
        }
        match self.call("chat.postMessage", JSON, body.to_string()).await {
            Ok(ApiResponse { channel, ts, .. }) => {
                let configured = self.channel.to_owned();
                let channel = channel.unwrap_or_else(|| configured.clone());
                Attempt::Delivered(ts.map(|ts| Thread { configured, channel, ts }))
            }
            Err(failure) => failure,
        }
    }

    /// What people have said in a thread after our message `since`. The error is never `Delivered`.
    pub(crate) async fn replies(
        &self,
        thread: &Thread,
        since: &str,
    ) -> Result<Vec<SlackMessage>, Attempt> {
        let query = [
            ("channel", thread.channel.as_str()),
            ("ts", thread.ts.as_str()),
            ("oldest", since),
            ("inclusive", "true"),
        ];
        let (mut said, mut cursor, mut us) = (Vec::new(), None, None::<String>);
        for _ in 0..MOST_PAGES {
            let messages = self.page("conversations.replies", &query, &mut cursor).await?;
            if us.is_none() {
                let ours = messages.iter().find(|each| each.ts == since);
                us = ours.and_then(|ours| ours.user.as_str()).map(String::from);
            }
            let new = messages.into_iter().filter(|each| moment(&each.ts) > moment(since));
            said.extend(
                new.filter_map(|each| each.said_in(thread, us.as_deref(), &self.context.secrets)),
            );
            if cursor.is_none() {
                break;
            }
        }
        Ok(said)
    }

    /// The page of messages at `cursor`, which moves on to the next page, or to `None` after the last.
    async fn page(
        &self,
        method: &str,
        query: &[(&str, &str)],
        cursor: &mut Option<String>,
    ) -> Result<Vec<Utterance>, Attempt> {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query.iter().copied())
            .append_pair("limit", "200")
            .extend_pairs(cursor.take().map(|cursor| ("cursor", cursor)))
            .finish();
        let page = self.call(method, FORM, form).await?;
        *cursor = page.response_metadata.next_cursor.filter(|cursor| !cursor.is_empty());
        Ok(page.messages)
    }

    async fn call(
        &self,
        method: &str,
        content_type: &'static str,
        body: String,
    ) -> Result<ApiResponse, Attempt> {
        let request = self.request(method, content_type, body).map_err(Attempt::Refused)?;
        let unreached = |error| super::unreached("Slack ", error);
        let sent = self.context.network.send(&request, self.context.delivery_deadline(), 4 * MIB);
        let mut response = sent.await.map_err(unreached)?;
        let answer: ApiResponse =
            serde_json::from_slice(&response.body().await.map_err(unreached)?).unwrap_or_default();
        if answer.ok {
            return Ok(answer);
        }
        let status = response.status().as_u16();
        let code = answer.error.map(|code| words::line(&self.context.secrets.scrub(code), 80));
        let in_doubt = code
            .as_deref()
            .map_or(status < 300, |code| matches!(code, "fatal_error" | "internal_error"));
        Err(match code {
            Some(code) if status < 429 && !PASSING.contains(&code.as_str()) => {
                Attempt::Refused(format!("Slack refused it with {code}{}", advice(method, &code)))
            }
            _ => Attempt::Later {
                why: format!("Slack answered {}", code.unwrap_or_else(|| status.to_string())),
                wait: response.retry_after().map_or(0, |wait| wait.as_secs_f64().ceil() as i64),
                in_doubt,
            },
        })
    }

    fn request(
        &self,
        method: &str,
        content_type: &'static str,
        body: String,
    ) -> Result<Request, String> {
        let key = net::secret_header(&format!("Bearer {}", self.key.clone()?.expose()));
        let url = self.base.join(&format!("/api/{method}"));
        let mut request = Request::post(url, self.reach.clone()?, content_type, body);
        request.headers.insert(AUTHORIZATION, key.ok_or("the Slack key has stray characters")?);
        Ok(request)
    }
}

fn advice(method: &str, code: &str) -> &'static str {
    match (method, code) {
        (_, "not_in_channel" | "channel_not_found") => {
            "; check the channel, and invite the app to it"
        }
        (_, "is_archived") => "; choose another channel",
        ("chat.postMessage", "missing_scope") => "; give the app the chat:write permission",
        ("conversations.replies", "missing_scope") => {
            "; give the app the channels:history and groups:history permissions"
        }
        (_, "invalid_auth" | "token_revoked" | "token_expired" | "account_inactive") => {
            "; replace the key"
        }
        _ => "",
    }
}
