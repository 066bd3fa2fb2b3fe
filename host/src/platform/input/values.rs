//! How the core's plain values are written in people's files.

use probehost_core::base_url::BaseUrl;
use probehost_core::subject::{Selection, Status};

use super::InputError;
use super::node::{FromNode, Node};

impl FromNode for Selection {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        Vec::from_node(node).map(Self::new)
    }
}

impl FromNode for Status {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        let text = node.text()?;
        let status =
            Self::ALL.into_iter().find(|status| status.as_str().eq_ignore_ascii_case(text));
        status
            .ok_or_else(|| node.expected("broken, degraded, unverifiable or unknown", "\"broken\""))
    }
}

impl FromNode for BaseUrl {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        let text = node.text()?;
        Self::parse(text).ok_or_else(|| match text.contains(['@', '?']) {
            // What follows these is often a password or a key, so it is not quoted.
            true => node.error(format!("{} must have no user, password or query", node.key())),
            false => node.expected("an http or https address", "\"https://api.example.com\""),
        })
    }
}
