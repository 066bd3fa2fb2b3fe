//! The `status`, `contains` and `json` that describe a reply.

use probehost_sdk::{Reply, Settings};

use crate::condition::Condition;

pub(crate) struct Shape {
    pub(crate) statuses: Vec<u16>,
    contains: Option<String>,
    pub(crate) conditions: Vec<Condition>,
}

impl Shape {
    pub(crate) fn read(settings: &Settings) -> Result<Self, String> {
        let status = |text: String| {
            text.trim_end_matches(".0")
                .parse()
                .map_err(|_| format!("status must be a number such as 200, not \"{text}\""))
        };
        let conditions = settings.value("json").map(Condition::read_all).transpose()?;
        Ok(Self {
            statuses: settings.list("status").into_iter().map(status).collect::<Result<_, _>>()?,
            contains: settings.text("contains"),
            conditions: conditions.unwrap_or_default(),
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.statuses.is_empty() && self.contains.is_none() && self.conditions.is_empty()
    }

    pub(crate) fn has_text(&self, reply: &Reply) -> bool {
        self.contains.as_ref().is_none_or(|text| reply.body.contains(text))
    }

    /// What is wrong with the reply's JSON, if anything.
    pub(crate) fn unmet(&self, reply: &Reply) -> Option<String> {
        self.conditions.iter().find_map(|condition| condition.unmet(&reply.0))
    }
}
