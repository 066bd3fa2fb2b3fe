//! Sending messages: to Slack and to the notifiers.

mod dispatcher;
pub(crate) mod notifiers;
pub(crate) mod slack;

use probehost_core::alerts::{Attempt, Route};

pub(crate) use self::dispatcher::{Destination, Dispatcher};
use self::notifiers::Notifier;
use self::slack::SlackSettings;
use crate::platform::net::NetError;
use crate::platform::secrets::SecretName;

#[derive(Debug)]
pub(crate) struct DeliverySettings {
    pub(crate) slack: SlackSettings,
    pub(crate) notifiers: Vec<Notifier>,
    /// Of Slack and of each notifier.
    pub(crate) routes: Vec<Route>,
}

impl DeliverySettings {
    /// Whether alerts have anywhere to go.
    pub(crate) fn can_send(&self) -> bool {
        !self.routes.is_empty()
    }

    /// The secrets that alerts are sent with.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &SecretName> {
        self.notifiers.iter().flat_map(Notifier::secrets).chain([&self.slack.secret])
    }
}

/// For a request that got no answer. `who` starts the reason.
fn unreached(who: &str, error: NetError) -> Attempt {
    match error {
        NetError::Forbidden(why) => Attempt::Refused(format!("{who}cannot be used: {why}")),
        error => Attempt::Later {
            in_doubt: !matches!(error, NetError::Unreachable(_)),
            why: format!("{who}could not be reached: {error}"),
            wait: 0,
        },
    }
}
