//! Replies: what people say back, by any transport, handled once and answered in its thread.

mod choice;
mod command;
mod desk;
mod hearing;
pub(crate) mod inbox;
mod report;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) use self::desk::{Answer, Desk};
pub(crate) use self::hearing::Hearing;
use crate::tenant::Tenant;
use crate::time::Time;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Replies {
    /// By each reply's key.
    handled: BTreeMap<String, Handled>,
    /// Counts the threads that have been read, so that each gets its turn.
    turn: usize,
    /// Why Slack would not let the threads be read, the last time that they were.
    refused: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Handled {
    thread: String,
    at: Time,
}

impl Replies {
    /// Whether a reply in Slack would be read. With `always_on`, events may be pushed to us.
    pub(crate) fn are_read(&self, tenant: &Tenant, always_on: bool) -> bool {
        let slack = &tenant.settings.slack;
        let pushed = || {
            [&slack.app_secret, &slack.signing_secret]
                .iter()
                .any(|name| tenant.secrets.require(name).is_ok())
        };
        slack.channel.is_some()
            && ((slack.read_threads && self.refused.is_none()) || (always_on && pushed()))
    }
}
