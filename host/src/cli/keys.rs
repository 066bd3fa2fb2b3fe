//! `host keys`: the keys that the host has issued.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::session::Session;
use super::{Exit, complain};
use crate::app::action::{self, Action, Actor};
use crate::app::{Account, Tenant};
use crate::platform::clock;
use crate::report::keys::KeysView;
use crate::sandbox::CacheUse;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Replace the issued keys, and the ping UUIDs and badge addresses that are made from them
    #[arg(long)]
    rotate: bool,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    if let Some(fleet) = session.whole_fleet().filter(|_| !args.rotate) {
        let keys = fleet.operator_keys(&session.environment)?;
        let json = json!({"adminKey": keys.access, "readKey": keys.read});
        super::print(|out| writeln!(out, "{json:#}"))?;
        return Ok(Exit::Done);
    }
    let account = session.account()?;
    if args.rotate {
        let (tenant, sandbox) =
            (Tenant::with_defaults(account)?, session.sandbox(CacheUse::ReadWrite));
        action::apply_between_cycles(
            &tenant,
            &sandbox,
            Action::RotateKeys,
            Actor::Terminal,
            clock::now(),
        )
        .await?;
    }
    print(account).await
}

pub(super) async fn print(account: &Arc<Account>) -> Result<Exit> {
    let keys = account.keys()?;
    let secrets = [("ADMIN_KEY", keys.access_is_chosen), ("PING_KEY", keys.ping_is_chosen)];
    for (name, _) in secrets.into_iter().filter(|(_, is_chosen)| *is_chosen) {
        complain(
            "note",
            format!("the secret {name} is used in place of an issued key, and is not shown"),
        );
    }
    anyhow::ensure!(keys.read.is_some(), "no key can be issued, since secrets/ cannot be written");
    let view = KeysView::of(account, &keys).await?;
    super::print(|out| crate::report::json::print(out, &view))?;
    Ok(Exit::Done)
}
