//! Who, where and what, in Slack.

use serde::{Deserialize, Serialize};

/// A Slack member or user group, safe to put in a mention.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SlackId(String);

impl SlackId {
    /// Also reads an id that was pasted as a mention.
    pub fn new(text: &str) -> Option<Self> {
        let id = text.trim_matches(['<', '@', '>', ' ']);
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        ((1..=32).contains(&id.len()) && id.bytes().all(allowed))
            .then(|| Self(id.to_ascii_uppercase()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn mention(&self) -> String {
        match &self.0 {
            group if group.starts_with('S') => format!("<!subteam^{group}>"),
            member => format!("<@{member}>"),
        }
    }
}

/// Where a message landed in Slack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Thread {
    /// The channel as the settings named it.
    pub configured: String,
    pub channel: String,
    pub ts: String,
}

impl Thread {
    pub fn is(&self, other: &Self) -> bool {
        (&self.channel, &self.ts) == (&other.channel, &other.ts)
    }
}

/// Something that a person said.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SlackMessage {
    /// The thread that it is in, or that it would start.
    pub thread: Thread,
    pub ts: String,
    pub user: SlackId,
    pub text: String,
    /// It was said to the app by name, or in private.
    pub addressed: bool,
}

impl SlackMessage {
    /// The same however, and however often, it arrives.
    pub fn key(&self) -> String {
        format!("{} {}", self.thread.channel, self.ts)
    }
}

/// A message's text without Slack's escapes, and without the mentions that open it.
pub fn as_typed(text: &str) -> String {
    let mut text = text.trim();
    while let Some((_, rest)) = text.strip_prefix("<@").and_then(|rest| rest.split_once('>')) {
        text = rest.trim_start_matches([' ', ',', ':']);
    }
    // Slack turns whatever looks like an address into `<address|what was typed>`.
    let unlinked = |piece: &str| match piece
        .split_once('>')
        .filter(|(link, _)| link.starts_with("http") || link.starts_with("mailto:"))
    {
        Some((link, rest)) => format!("{}{rest}", link.rsplit('|').next().unwrap_or(link)),
        None => format!("<{piece}"),
    };
    let mut pieces = text.split('<');
    let text =
        pieces.next().unwrap_or_default().to_owned() + &pieces.map(unlinked).collect::<String>();
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// A message's `ts`, in a form that sorts by time.
pub fn moment(ts: &str) -> (u64, &str) {
    let (seconds, fraction) = ts.split_once('.').unwrap_or((ts, ""));
    (seconds.parse().unwrap_or(0), fraction)
}
