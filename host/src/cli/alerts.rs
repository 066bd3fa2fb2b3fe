//! `host alerts`: the queue, and a test message for every destination.

use std::io::Write;

use anyhow::Result;
use clap::Subcommand;
use futures_util::future::join_all;
use probehost_core::alerts::Attempt;
use probehost_core::words;

use super::session::Session;
use super::{Exit, Usage};
use crate::app::action::Action;
use crate::platform::clock;
use crate::report::{json, summary};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print the queue as JSON
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Give up on the messages that are waiting. Open problems still get their reminders
    Drop {
        /// Only those for the destination of this name
        #[arg(value_name = "DESTINATION")]
        name: Option<String>,
    },
    /// Send a test message to every destination, whatever its limits
    Test {
        /// Only to the destination of this name
        #[arg(value_name = "DESTINATION")]
        name: Option<String>,
    },
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    let tenant = session.tenant_or_operator()?;
    let names: Vec<_> = tenant.settings.delivery.routes.iter().map(|route| &route.name).collect();
    let goes_to = match names.is_empty() {
        true => "No channel or notifier is set, so alerts are only printed.".into(),
        false => format!("Alerts go to {}.", words::list(&names, names.len())),
    };
    if let Some(Command::Drop { name }) = args.command {
        if let Some(name) =
            name.as_ref().filter(|name| !names.iter().any(|known| known.eq_ignore_ascii_case(name)))
        {
            return Err(Usage(format!("no destination is called \"{name}\". {goes_to}")).into());
        }
        super::act(session, &tenant, Action::DropAlerts(name), clock::now()).await?;
        return Ok(Exit::Done);
    }
    let Some(Command::Test { name }) = args.command else {
        let queue = tenant.state()?.alerts.outbox.queue;
        super::print(|out| {
            if args.json {
                return json::print(out, &Vec::from_iter(queue.iter().map(json::Alert::from)));
            }
            writeln!(out, "{goes_to}")?;
            match queue.is_empty() {
                true => writeln!(out, "Nothing is waiting to be delivered."),
                false => summary::messages(out, "Waiting to be delivered:", queue.iter()),
            }
        })?;
        return Ok(Exit::Done);
    };

    let mut destinations = tenant.destinations();
    destinations
        .retain(|each| name.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(each.name())));
    if destinations.is_empty() {
        let which = match name.filter(|_| !names.is_empty()) {
            Some(name) => format!("no destination is called \"{name}\". {goes_to}"),
            None => "no channel or notifier is set".into(),
        };
        return Err(Usage(which).into());
    }
    let attempts =
        join_all(destinations.iter().map(|each| each.test(&tenant.context, clock::now()))).await;
    let mut exit = Exit::Done;
    for (destination, attempt) in destinations.iter().zip(attempts) {
        match attempt {
            Attempt::Delivered(_) => anstream::println!("{}: sent", destination.name()),
            Attempt::Partly(why) => {
                anstream::println!("{}: sent, but not to everyone. {why}.", destination.name());
                exit = Exit::PartlyFailed;
            }
            Attempt::Later { why, .. } | Attempt::Refused(why) => {
                anstream::println!("{}: not sent. {why}.", destination.name());
                exit = Exit::PartlyFailed;
            }
        }
    }
    Ok(exit)
}
