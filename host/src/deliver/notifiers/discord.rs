//! A Discord channel's webhook.

use probehost_core::words;
use serde_json::json;
use url::Url;

use super::notification::Notification;
use super::web::{Address, Web};
use super::{Channel, Kind, Manner, web};
use crate::platform::Context;
use crate::platform::net::Request;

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
    fn requests(
        &self,
        context: &Context,
        notification: &Notification<'_>,
    ) -> Result<Vec<Request>, String> {
        let mut url = versioned(self.0.url(context)?);
        // Without this, Discord answers before it knows whether the message was saved.
        url.query_pairs_mut().append_pair("wait", "true");
        let body = json!({
            "content": words::cut(&notification.content.text.to_markdown(), MAX_CONTENT),
            "allowed_mentions": {"parse": []},
            "flags": SUPPRESS_EMBEDS,
        });
        Ok(vec![web::post(context, url, Some("https://discord.com"), &body)?])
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
