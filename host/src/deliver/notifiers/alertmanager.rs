//! Prometheus's Alertmanager: one alert for each subject, firing until its incident ends.

use probehost_core::alerts::Topic;
use probehost_core::subject::Status;
use probehost_core::time::{DAY, HOUR, Time};
use serde_json::{Value, json};

use super::notification::Notification;
use super::web::{Address, Web};
use super::{Channel, Kind, Manner, web};
use crate::platform::net::Request;
use crate::platform::secrets::SecretName;
use crate::platform::{Context, clock};

const PATH: &str = "/api/v2/alerts";

pub(super) const KIND: Kind = Kind {
    name: "alertmanager",
    keys: &["url", "url_secret", "secret"],
    manner: Manner::Pager,
    read: |node| {
        Ok(Channel::Web(Box::new(Alertmanager {
            address: Address::read(node)?,
            key: node.field("secret")?,
        })))
    },
};

#[derive(Debug)]
struct Alertmanager {
    address: Address,
    key: Option<SecretName>,
}

impl Web for Alertmanager {
    fn requests(
        &self,
        context: &Context,
        notification: &Notification<'_>,
    ) -> Result<Vec<Request>, String> {
        self.renewals(context, std::slice::from_ref(notification))
    }

    fn renewals(
        &self,
        context: &Context,
        notifications: &[Notification<'_>],
    ) -> Result<Vec<Request>, String> {
        let mut url = self.address.url(context)?;
        url.set_path(&format!("{}{PATH}", url.path().trim_end_matches('/').trim_end_matches(PATH)));
        let alerts = Vec::from_iter(notifications.iter().flat_map(alerts));
        let request = |some: &[_]| {
            web::with_bearer(
                web::post(context, url.clone(), None, &some.into())?,
                context,
                self.key.as_ref(),
            )
        };
        alerts.chunks(100).map(request).collect()
    }
}

fn alerts(notification: &Notification<'_>) -> Vec<Value> {
    // Alertmanager compares these times with its own clock, so they are by the real one.
    let (now, title, text) = (clock::now(), notification.title(), notification.plain());
    let alert = |topic: &Topic, status: Status, ends_at: Time| {
        json!({
            "labels": {
                "alertname": "probehost",
                "instance": notification.source,
                "subject": topic.incident_id(),
                "status": status,
                "severity": if status == Status::Broken { "critical" } else { "warning" },
            },
            "annotations": {"name": topic.name, "summary": title, "description": text},
            "startsAt": notification.message.raised_at.min(now - 1),
            "endsAt": ends_at,
        })
    };
    let mut alerts = Vec::new();
    for topic in notification.topics() {
        alerts.extend(topic.over.iter().map(|&status| alert(topic, status, now)));
        // With no end it would lapse in minutes. A notice about the monitor may get no ending.
        let lasts = if topic.subject.is_monitor() { HOUR } else { 366 * DAY };
        if !notification.message.ends {
            alerts.push(alert(topic, topic.status, now + lasts));
        }
    }
    alerts
}
