//! What a service's own replies mean, such as a 400 for a dead key.

use probehost_sdk::{Finding, Reply, Settings, Value};

use crate::shape::Shape;

/// One of the setting `findings`.
pub(crate) struct Meaning {
    shape: Shape,
    finding: Finding,
}

impl Meaning {
    pub(crate) fn read_all(list: &Value) -> Result<Vec<Self>, String> {
        let list = list.as_array().ok_or("findings must be a list")?;
        let read = |(position, each): (usize, &Value)| {
            Self::read(position, &Settings::parse(&each.to_string()))
                .map_err(|why| format!("in finding {position}, {why}"))
        };
        (1..).zip(list).map(read).collect()
    }

    fn read(position: usize, settings: &Settings) -> Result<Self, String> {
        settings.only(&["status", "contains", "json", "means", "say", "remedy"])?;
        let say = || settings.text("say").ok_or("say must give the sentence for the alert");
        let cause = format!("finding-{position}");
        let mut finding = match settings
            .text("means")
            .unwrap_or_default()
            .to_lowercase()
            .replace(['-', ' '], "_")
            .as_str()
        {
            "key_rejected" => Finding::key_rejected(),
            "not_allowed" => Finding::not_allowed("make this request"),
            "out_of_credit" => Finding::out_of_credit(),
            "rate_limited" => Finding::rate_limited(),
            "server_fault" => Finding::server_fault(),
            "broken" => Finding::fail(&cause, say()?),
            "degraded" => Finding::warn(&cause, say()?),
            "unknown" => Finding::unknown(say()?),
            _ => {
                return Err(
                    "means must be key_rejected, not_allowed, out_of_credit, rate_limited, \
                            server_fault, broken, degraded or unknown"
                        .into(),
                );
            }
        };
        if let Ok(sentence) = say() {
            finding.observation = sentence;
        }
        let shape = Shape::read(settings)?;
        if shape.is_empty() {
            return Err("status, contains or json must say which replies it is about".into());
        }
        Ok(Self {
            shape,
            finding: settings.text("remedy").into_iter().fold(finding, Finding::remedy),
        })
    }

    pub(crate) fn of(&self, reply: &Reply) -> Option<Finding> {
        let Self { shape, .. } = self;
        let fits = (shape.statuses.is_empty() || shape.statuses.contains(&reply.status))
            && shape.has_text(reply)
            && shape.unmet(reply).is_none();
        fits.then(|| reply.shows(self.finding.clone(), "as one of its findings describes"))
    }
}
