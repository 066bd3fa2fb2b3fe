//! `host notifiers add URL`: a destination from its address alone.

use std::io;

use anyhow::{Result, bail};
use clap::builder::PossibleValuesParser;
use probehost_core::alerts::Attempt;
use serde_json::json;

use super::session::Session;
use super::{Exit, Usage, save_secret};
use crate::app::Tenant;
use crate::app::settings::edit;
use crate::deliver::Destination;
use crate::deliver::notifiers::{Notifier, recognise};
use crate::platform::input::Source;
use crate::platform::secrets::{SecretName, Secrets};
use crate::platform::{Context, clock, net};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Send a test to an address and, if it arrives, have alerts go there too
    Add {
        /// An ntfy topic, or a webhook of Discord, Slack, Teams or your own. With -, it is read from stdin
        url: String,
        /// Its kind, where the address does not show that
        #[arg(long = "type", value_name = "TYPE", value_parser = PossibleValuesParser::new(recognise::KINDS))]
        kind: Option<String>,
    },
}

pub(super) async fn run(session: &Session, Command::Add { url, kind }: Command) -> Result<Exit> {
    let tenant = session.own_tenant()?;
    if let Some(error) = tenant.bad_files.first() {
        return Err(error.clone().into());
    }
    let written = if url == "-" { io::read_to_string(io::stdin())? } else { url };
    let url = net::web_address(written.trim())
        .ok_or_else(|| Usage("expected an address such as https://ntfy.sh/my-alerts".into()))?;
    let kind = kind.as_deref().unwrap_or(recognise::kind_of(&url));

    let (context, notifiers) = (&tenant.context, &tenant.settings.delivery.notifiers);
    let holds_it =
        |name| context.secrets.require(name).is_ok_and(|secret| secret.expose() == url.as_str());
    if let Some(same) = notifiers.iter().find(|notifier| notifier.secrets().iter().any(holds_it)) {
        test(same, context).await?;
        anstream::println!("Alerts already go there, as {}. A test was sent.", same.route.name);
        return Ok(Exit::Done);
    }

    let (name, secret) = free_names(&tenant, kind);
    let secret_name = secret.to_string();
    let entry = json!({"type": kind, "name": name, "url_secret": secret_name});
    let settings = json!({"notifiers": [entry]}).to_string();
    let notifier =
        Source::new("the new notifier", settings.into()).json(Notifier::read_all)?.remove(0);
    let only_it = Secrets::only(&secret_name, &context.secrets.adopt(url.as_str()));
    test(&notifier, &context.with(only_it, context.network.clone())).await?;

    save_secret(&context.root, &secret, url.as_str())?;
    edit::append(&context.root, "notifiers", entry)?;
    anstream::println!(
        "A test was sent. Alerts now go to {name}, whose address is kept as {}.",
        secret.file()
    );
    Ok(Exit::Done)
}

async fn test(notifier: &Notifier, context: &Context) -> Result<()> {
    match Destination::Notifier(notifier).test(context, clock::now()).await {
        Attempt::Delivered(_) => Ok(()),
        Attempt::Later { why, .. } | Attempt::Refused(why) | Attempt::Partly(why) => {
            bail!("the test did not arrive, so nothing was changed: {why}")
        }
    }
}

/// A name that no destination has, and one that no secret has.
fn free_names(tenant: &Tenant, kind: &str) -> (String, SecretName) {
    let free = |name: String| {
        let secret = SecretName::new(&format!("{}_URL", name.to_uppercase().replace('-', "_")))?;
        let is_taken = tenant.settings.delivery.routes.iter().any(|route| route.name == name)
            || tenant.context.root.exists(secret.file())
            || tenant.context.secrets.in_environment(&secret).is_some();
        (!is_taken).then_some((name, secret))
    };
    let mut names =
        std::iter::once(kind.into()).chain((2..).map(|number| format!("{kind}-{number}")));
    names.find_map(free).expect("the names never run out")
}
