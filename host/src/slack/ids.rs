//! Who and where, in Slack.

use serde::{Deserialize, Serialize};

use crate::input::{FromNode, InputError, Node};
use crate::words;

/// A Slack member or user group, safe to put in a mention.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct SlackId(String);

impl SlackId {
    /// Also reads an id that was pasted as a mention.
    pub(crate) fn new(text: &str) -> Option<Self> {
        let id = text.trim_matches(['<', '@', '>', ' ']);
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        ((1..=32).contains(&id.len()) && id.bytes().all(allowed))
            .then(|| Self(id.to_ascii_uppercase()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn mention(&self) -> String {
        match &self.0 {
            group if group.starts_with('S') => format!("<!subteam^{group}>"),
            member => format!("<@{member}>"),
        }
    }

    /// Reads a list, or ids between commas. One that is wrong gets a warning.
    pub(crate) fn read_all(
        node: Node<'_>,
        warnings: &mut Vec<InputError>,
    ) -> Result<Vec<Self>, InputError> {
        let texts: Vec<String> = FromNode::from_node(node)?;
        let mut ids = Vec::new();
        for text in texts.iter().flat_map(|text| text.split(',')) {
            match Self::new(text) {
                Some(id) => ids.push(id),
                None => warnings.push(node.error(format!(
                    "\"{}\" is ignored; a Slack member id looks like U0123456789",
                    words::line(text, 40)
                ))),
            }
        }
        Ok(ids)
    }
}

/// Where a message landed in Slack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Thread {
    /// The channel as the settings named it.
    pub(crate) configured: String,
    pub(crate) channel: String,
    pub(crate) ts: String,
}

impl Thread {
    pub(crate) fn is(&self, other: &Self) -> bool {
        (&self.channel, &self.ts) == (&other.channel, &other.ts)
    }
}
