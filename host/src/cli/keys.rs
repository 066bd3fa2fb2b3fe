//! `host keys`: the keys that the host has issued.

use std::io::Write;

use anyhow::Result;

use super::session::Session;
use super::{Exit, Usage};
use crate::store::keys::Keys;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Replace the tenant's keys and ping UUIDs
    #[arg(long)]
    rotate: bool,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    let json = match session.whole_fleet().filter(|_| !args.rotate) {
        Some(fleet) => {
            serde_json::json!({"adminKey": fleet.operator_key(&session.environment)?})
        }
        None => {
            let account = session.account()?;
            if account.home.is_trusted() {
                let own =
                    "a trusted root chooses its own keys, as the secrets ADMIN_KEY and PING_KEY";
                return Err(Usage(own.into()).into());
            }
            let mut keys = account.keys()?;
            if args.rotate {
                Keys::rotate(&*account.store)?;
                keys = account.keys()?;
            }
            // Nothing that the tenant writes may stand in the way of replacing its keys.
            let known = account.store.state()?.routines;
            let listed = match session.tenant() {
                Ok(tenant) => tenant.sources().readable(&known).await,
                Err(_) => Vec::new(),
            };
            let ids = listed.into_iter().map(|routine| routine.id).chain(known.into_keys());
            let uuids: std::collections::BTreeMap<_, _> =
                ids.map(|id| (id.clone(), keys.uuid(&id, None))).collect();
            serde_json::json!({"accessKey": keys.access, "pingKey": keys.ping, "uuids": uuids})
        }
    };
    super::print(|out| writeln!(out, "{json:#}"))?;
    Ok(Exit::Done)
}
