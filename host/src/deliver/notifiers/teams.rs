//! A Microsoft Teams workflow's webhook, which takes an Adaptive Card.

use probehost_core::words;
use serde_json::json;

use super::notification::Notification;
use super::web::{Address, Web};
use super::{Channel, Kind, Manner, web};
use crate::platform::Context;
use crate::platform::net::Request;

/// With the card around it, a message may be 28 KB.
const MAX_TEXT: usize = 8000;

pub(super) const KIND: Kind = Kind {
    name: "teams",
    keys: &["url", "url_secret"],
    manner: Manner::Chat,
    read: |node| Ok(Channel::Web(Box::new(Teams(Address::read(node)?)))),
};

#[derive(Debug)]
struct Teams(Address);

impl Web for Teams {
    fn requests(
        &self,
        context: &Context,
        notification: &Notification<'_>,
    ) -> Result<Vec<Request>, String> {
        // A TextRun, unlike a TextBlock, is not read as Markdown.
        let paragraph =
            |line| json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]});
        let card = json!({
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": Vec::from_iter(words::cut(&notification.plain(), MAX_TEXT).lines().map(paragraph)),
        });
        let attachment = json!({
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": null,
            "content": card,
        });
        let body = json!({"type": "message", "attachments": [attachment]});
        Ok(vec![web::post(context, self.0.url(context)?, None, &body)?])
    }
}
