//! A program of the operator's, such as Apprise. It gets the message as JSON on its input.

use super::{Channel, Kind, Letter, Manner};
use crate::alerts::Attempt;
use crate::files::MIB;
use crate::process::{self, Helper, HelperError};
use crate::tenant::Tenant;

pub(super) const KIND: Kind = Kind {
    name: "command",
    keys: &["command"],
    manner: Manner::Plain,
    read: |node| Ok(Channel::Command(Command(node.command("command")?))),
};

#[derive(Debug)]
pub(super) struct Command(Vec<String>);

impl Command {
    pub(super) async fn send(&self, tenant: &Tenant, letter: &Letter<'_>) -> Attempt {
        if !tenant.home.is_trusted() {
            return Attempt::Refused("cannot be used: a tenant may not run commands".into());
        }
        let json = letter.to_json();
        let values = ["title", "text", "kind", "status"]
            .map(|key| (key, json[key].as_str().unwrap_or_default()));
        let helper = Helper {
            arguments: &process::fill_in(&self.0, &values),
            input: &format!("{json}\n").into_bytes(),
            folder: tenant.root.folder(),
            environment: &tenant.home.environment,
            time_limit: tenant.delivery_deadline() - tokio::time::Instant::now(),
            output_limit: MIB,
        };
        match helper.output().await {
            Ok(_) => Attempt::Delivered(None),
            Err(error @ HelperError::NotStarted(_)) => {
                Attempt::Refused(format!("{} {error}", self.0[0]))
            }
            // It may have reached some of its services before it failed.
            Err(error) => {
                Attempt::Later { why: error.account(&tenant.secrets), wait: 0, in_doubt: true }
            }
        }
    }
}
