//! PagerDuty's Events API v2: one alert for each subject, resolved when its incident ends.

use probehost_core::alerts::Topic;
use probehost_core::base_url::BaseUrl;
use probehost_core::subject::Status;
use probehost_core::{names, words};
use serde_json::json;

use super::notification::Notification;
use super::web::Web;
use super::{Channel, Kind, Manner, web};
use crate::platform::Context;
use crate::platform::net::Request;
use crate::platform::secrets::SecretName;

const ORIGIN: &str = "https://events.pagerduty.com";
const MAX_SUMMARY: usize = 1024;

pub(super) const KIND: Kind = Kind {
    name: "pagerduty",
    keys: &["secret", "base_url"],
    manner: Manner::Pager,
    read: |node| {
        Ok(Channel::Web(Box::new(PagerDuty {
            base: node.field("base_url")?.unwrap_or_else(|| BaseUrl::known(ORIGIN)),
            key: node.field("secret")?.unwrap_or(SecretName::known("PAGERDUTY_ROUTING_KEY")),
        })))
    },
};

#[derive(Debug)]
struct PagerDuty {
    base: BaseUrl,
    key: SecretName,
}

impl Web for PagerDuty {
    fn requests(
        &self,
        context: &Context,
        notification: &Notification<'_>,
    ) -> Result<Vec<Request>, String> {
        let (key, ends) = (context.secrets.require(&self.key)?, notification.message.ends);
        let (url, text) =
            (self.base.without_suffix("/v2/enqueue").join("/v2/enqueue"), notification.plain());
        let own: Vec<_> =
            notification.topics().iter().filter(|topic| ends || !topic.is_effect).collect();
        let event = |topic: &&Topic| {
            let mut body = json!({
                "routing_key": key.expose(),
                "event_action": if ends { "resolve" } else { "trigger" },
                "dedup_key": names::fingerprint(format!("{} {}", notification.source, topic.incident_id())),
            });
            if !ends {
                let summary = if own.len() == 1 {
                    text.clone()
                } else {
                    format!("{} {}", topic.name, topic.status.in_words())
                };
                body["payload"] = json!({
                    "summary": words::cut(&summary.replace('\n', " "), MAX_SUMMARY),
                    "source": notification.source,
                    "severity": if topic.status == Status::Broken { "critical" } else { "warning" },
                    "timestamp": notification.message.raised_at,
                    "component": topic.subject,
                    "custom_details": {"message": text},
                });
            }
            web::post(context, url.clone(), Some(ORIGIN), &body)
        };
        own.iter().map(event).collect()
    }

    fn key(&self) -> Option<&SecretName> {
        Some(&self.key)
    }
}
