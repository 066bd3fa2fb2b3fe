//! Prometheus's Alertmanager: one alert for each subject, firing until its incident ends.

use serde_json::{Value, json};

use super::web::{self, Address, Web};
use super::{Channel, Kind, Letter, Manner};
use crate::alerts::Topic;
use crate::net::Request;
use crate::secrets::SecretName;
use crate::subject::Status;
use crate::tenant::Tenant;
use crate::time::{DAY, HOUR, Time};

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
    fn requests(&self, tenant: &Tenant, letter: &Letter<'_>) -> Result<Vec<Request>, String> {
        self.renewals(tenant, std::slice::from_ref(letter))
    }

    fn renewals(&self, tenant: &Tenant, letters: &[Letter<'_>]) -> Result<Vec<Request>, String> {
        let mut url = self.address.url(tenant)?;
        url.set_path(&format!("{}{PATH}", url.path().trim_end_matches('/').trim_end_matches(PATH)));
        let alerts = Vec::from_iter(letters.iter().flat_map(alerts));
        let request = |some: &[_]| {
            web::with_bearer(
                web::post(tenant, url.clone(), None, &some.into())?,
                tenant,
                self.key.as_ref(),
            )
        };
        alerts.chunks(100).map(request).collect()
    }
}

fn alerts(letter: &Letter<'_>) -> Vec<Value> {
    // Alertmanager compares these times with its own clock, so they are by the real one.
    let (now, title, text) = (Time::now(), letter.title(), letter.plain());
    let alert = |topic: &Topic, status: Status, ends_at: Time| {
        json!({
            "labels": {
                "alertname": "probehost",
                "instance": letter.source,
                "subject": topic.subject,
                "status": status,
                "severity": if status == Status::Broken { "critical" } else { "warning" },
            },
            "annotations": {"name": topic.name, "summary": title, "description": text},
            "startsAt": letter.message.raised_at.min(now - 1),
            "endsAt": ends_at,
        })
    };
    let mut alerts = Vec::new();
    for topic in letter.topics() {
        alerts.extend(topic.over.iter().map(|&status| alert(topic, status, now)));
        // With no end it would lapse in minutes. A notice about the monitor may get no ending.
        let lasts = if topic.subject.is_monitor() { HOUR } else { 366 * DAY };
        alerts.extend((!letter.message.ends).then(|| alert(topic, topic.status, now + lasts)));
    }
    alerts
}
