//! Sending messages: to Slack and to the notifiers.

mod destination;
mod dispatcher;
pub(crate) mod notifiers;
pub(crate) mod slack;

use probehost_core::alerts::{Attempt, Route};
use probehost_core::words;

pub(crate) use self::destination::Destination;
pub(crate) use self::dispatcher::{Dispatcher, Ledger, Turnstiles, awaited};
use self::notifiers::Notifier;
use self::slack::SlackSettings;
use crate::platform::Context;
use crate::platform::net::NetError;
use crate::platform::secrets::SecretName;

#[derive(Debug)]
pub(crate) struct DeliverySettings {
    pub(crate) slack: SlackSettings,
    pub(crate) notifiers: Vec<Notifier>,
    /// Of Slack and of each notifier.
    pub(crate) routes: Vec<Route>,
    pub(crate) instance_name: Option<String>,
    /// How many of the last lines that a failed run printed go into its alert.
    pub(crate) output_lines: usize,
}

impl DeliverySettings {
    /// Whether alerts have anywhere to go.
    pub(crate) fn can_send(&self) -> bool {
        !self.routes.is_empty()
    }

    /// What messages say that they are from: the instance, the tenant or else the machine.
    fn place(&self, context: &Context) -> String {
        match (&self.instance_name, context.home.name.as_str()) {
            (Some(name), _) => words::line(name, 80),
            (None, "") => rustix::system::uname().nodename().to_string_lossy().into(),
            (None, tenant) => tenant.into(),
        }
    }

    /// The secrets that alerts are sent with.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &SecretName> {
        let slack = self.slack.channel.is_some().then_some(&self.slack.secret);
        self.notifiers.iter().flat_map(Notifier::secrets).chain(slack)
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
