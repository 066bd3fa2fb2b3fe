//! A Telegram chat, through a bot.

use probehost_core::base_url::BaseUrl;
use probehost_core::words;
use serde_json::json;

use super::notification::Notification;
use super::web::Web;
use super::{Channel, Kind, Manner, web};
use crate::platform::Context;
use crate::platform::net::Request;
use crate::platform::secrets::SecretName;

const ORIGIN: &str = "https://api.telegram.org";
const MAX_TEXT: usize = 4096;

pub(super) const KIND: Kind = Kind {
    name: "telegram",
    keys: &["chat_id", "thread_id", "secret", "base_url"],
    manner: Manner::Chat,
    read: |node| {
        Ok(Channel::Web(Box::new(Telegram {
            base: node.field("base_url")?.unwrap_or_else(|| BaseUrl::known(ORIGIN)),
            key: node.field("secret")?.unwrap_or(SecretName::known("TELEGRAM_BOT_TOKEN")),
            chat: node.required("chat_id", "\"-1001234567890\"")?,
            thread: node.count("thread_id", 1)?,
        })))
    },
};

#[derive(Debug)]
struct Telegram {
    base: BaseUrl,
    key: SecretName,
    chat: String,
    thread: Option<u32>,
}

impl Web for Telegram {
    fn requests(
        &self,
        context: &Context,
        notification: &Notification<'_>,
    ) -> Result<Vec<Request>, String> {
        let url = self
            .base
            .join(&format!("/bot{}/sendMessage", context.secrets.require(&self.key)?.expose()));
        // Even in plain text, Telegram notifies whoever is named after an @.
        let text = notification.plain().replace('@', "@\u{200b}");
        let mut body = json!({
            "chat_id": self.chat,
            "text": words::cut(&text, MAX_TEXT),
            "link_preview_options": {"is_disabled": true},
        });
        if let Some(thread) = self.thread {
            body["message_thread_id"] = thread.into();
        }
        Ok(vec![web::post(context, url, Some(ORIGIN), &body)?])
    }

    fn key(&self) -> Option<&SecretName> {
        Some(&self.key)
    }
}
