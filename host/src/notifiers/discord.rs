//! A Discord channel's webhook.

use serde_json::json;
use url::Url;

use super::web::{self, Address, Web};
use super::{Channel, Kind, Letter, Manner};
use crate::net::Request;
use crate::tenant::Tenant;
use crate::words;

const MAX_CONTENT: usize = 2000;
const SUPPRESS_EMBEDS: u32 = 1 << 2;

pub(super) const KIND: Kind = Kind {
    name: "discord",
    keys: &["url", "url_secret"],
    manner: Manner::Chat,
    read: |node| Ok(Channel::Web(Box::new(Discord(Address::read(node)?)))),
};

#[derive(Debug)]
struct Discord(Address);

impl Web for Discord {
    fn requests(&self, tenant: &Tenant, letter: &Letter<'_>) -> Result<Vec<Request>, String> {
        let mut url = versioned(self.0.url(tenant)?);
        // Without this, Discord answers before it knows whether the message was saved.
        url.query_pairs_mut().append_pair("wait", "true");
        let body = json!({
            "content": words::cut(&letter.content.text.to_markdown(), MAX_CONTENT),
            "allowed_mentions": {"parse": []},
            "flags": SUPPRESS_EMBEDS,
        });
        Ok(vec![web::post(tenant, url, Some("https://discord.com"), &body)?])
    }
}

/// The address that Discord hands out names no version of its API, and so gets an old one, which
/// gives the time to wait in milliseconds.
fn versioned(mut url: Url) -> Url {
    let is_discords = url
        .domain()
        .is_some_and(|domain| matches!(domain.rsplit('.').nth(1), Some("discord" | "discordapp")));
    if is_discords && let Some(hook) = url.path().strip_prefix("/api/webhooks/") {
        url.set_path(&format!("/api/v10/webhooks/{hook}"));
    }
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_discords_own_unversioned_address_gets_a_version() {
        let sent_to = |address: &str| versioned(address.parse().unwrap()).to_string();
        assert_eq!(
            sent_to("https://ptb.discord.com/api/webhooks/1/x?thread_id=2"),
            "https://ptb.discord.com/api/v10/webhooks/1/x?thread_id=2"
        );
        for kept in
            ["https://discord.com/api/v9/webhooks/1/x", "https://example.com/api/webhooks/1/x"]
        {
            assert_eq!(sent_to(kept), kept);
        }
    }
}
