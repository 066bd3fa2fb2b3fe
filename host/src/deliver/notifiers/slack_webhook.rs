//! A Slack incoming webhook, which works when the app's key does not.

use serde_json::json;

use super::notification::Notification;
use super::web::{Address, Web};
use super::{Channel, Kind, Manner, web};
use crate::platform::Context;
use crate::platform::net::Request;

pub(super) const KIND: Kind = Kind {
    name: "slack_webhook",
    keys: &["url", "url_secret"],
    manner: Manner::Chat,
    read: |node| Ok(Channel::Web(Box::new(SlackWebhook(Address::read(node)?)))),
};

#[derive(Debug)]
struct SlackWebhook(Address);

impl Web for SlackWebhook {
    fn requests(
        &self,
        context: &Context,
        notification: &Notification<'_>,
    ) -> Result<Vec<Request>, String> {
        let text = notification.content.text.outside_slack().to_slack();
        let body = json!({"text": text, "unfurl_links": false, "unfurl_media": false});
        Ok(vec![web::post(context, self.0.url(context)?, Some("https://hooks.slack.com"), &body)?])
    }
}
