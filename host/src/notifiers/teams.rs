//! A Microsoft Teams workflow's webhook, which takes an Adaptive Card.

use serde_json::json;

use super::web::{self, Address, Web};
use super::{Channel, Kind, Letter, Manner};
use crate::net::Request;
use crate::tenant::Tenant;
use crate::words;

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
    fn requests(&self, tenant: &Tenant, letter: &Letter<'_>) -> Result<Vec<Request>, String> {
        // A TextRun, unlike a TextBlock, is not read as Markdown.
        let paragraph =
            |line| json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]});
        let card = json!({
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": Vec::from_iter(words::cut(&letter.plain(), MAX_TEXT).lines().map(paragraph)),
        });
        let attachment = json!({
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": null,
            "content": card,
        });
        let body = json!({"type": "message", "attachments": [attachment]});
        Ok(vec![web::post(tenant, self.0.url(tenant)?, None, &body)?])
    }
}
