//! PagerDuty's Events API v2: one alert for each subject, resolved when its incident ends.

use serde_json::json;

use super::web::{self, Web};
use super::{Channel, Kind, Letter, Manner};
use crate::alerts::Topic;
use crate::net::BaseUrl;
use crate::net::Request;
use crate::secrets::SecretName;
use crate::subject::Status;
use crate::tenant::Tenant;
use crate::{names, words};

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
    fn requests(&self, tenant: &Tenant, letter: &Letter<'_>) -> Result<Vec<Request>, String> {
        let (key, ends) = (tenant.secrets.require(&self.key)?, letter.message.ends);
        let (url, text) =
            (self.base.without_suffix("/v2/enqueue").join("/v2/enqueue"), letter.plain());
        let own: Vec<_> = letter.topics().iter().filter(|topic| ends || !topic.is_effect).collect();
        let event = |topic: &&Topic| {
            let mut body = json!({
                "routing_key": key.expose(),
                "event_action": if ends { "resolve" } else { "trigger" },
                "dedup_key": names::fingerprint(format!("{} {}", letter.source, topic.subject)),
            });
            if !ends {
                let summary = if own.len() == 1 {
                    text.clone()
                } else {
                    format!("{} {}", topic.name, topic.status.in_words())
                };
                body["payload"] = json!({
                    "summary": words::cut(&summary.replace('\n', " "), MAX_SUMMARY),
                    "source": letter.source,
                    "severity": if topic.status == Status::Broken { "critical" } else { "warning" },
                    "timestamp": letter.message.raised_at,
                    "component": topic.subject,
                    "custom_details": {"message": text},
                });
            }
            web::post(tenant, url.clone(), Some(ORIGIN), &body)
        };
        own.iter().map(event).collect()
    }

    fn key(&self) -> Option<&SecretName> {
        Some(&self.key)
    }
}
