//! A program of the operator's, such as Apprise. It gets the message as JSON on its input.

use probehost_core::alerts::Attempt;
use probehost_core::size::MIB;

use super::notification::Notification;
use super::{Channel, Kind, Manner};
use crate::platform::process::{Helper, HelperError};
use crate::platform::{Context, process};

pub(super) const KIND: Kind = Kind {
    name: "command",
    keys: &["command"],
    manner: Manner::Plain,
    read: |node| Ok(Channel::Command(Command(node.command("command")?))),
};

#[derive(Debug)]
pub(super) struct Command(Vec<String>);

impl Command {
    pub(super) async fn send(&self, context: &Context, notification: &Notification<'_>) -> Attempt {
        if !context.home.is_trusted() {
            return Attempt::Refused("cannot be used: a tenant may not run commands".into());
        }
        let json = notification.to_json();
        let values = ["title", "text", "kind", "status"]
            .map(|key| (key, json[key].as_str().unwrap_or_default()));
        let helper = Helper {
            arguments: &process::fill_in(&self.0, &values),
            input: &format!("{json}\n").into_bytes(),
            folder: context.root.folder(),
            environment: &context.home.environment,
            time_limit: context.delivery_deadline() - tokio::time::Instant::now(),
            output_limit: MIB,
        };
        match helper.output().await {
            Ok(_) => Attempt::Delivered(None),
            Err(error @ HelperError::NotStarted(_)) => {
                Attempt::Refused(format!("{} {error}", self.0[0]))
            }
            // It may have reached some of its services before it failed.
            Err(error) => {
                Attempt::Later { why: error.account(&context.secrets), wait: 0, in_doubt: true }
            }
        }
    }
}
