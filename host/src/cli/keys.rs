//! `host keys`: the keys that the host has issued.

use std::io::Write;

use anyhow::Result;

use super::{Context, Exit, Usage};
use crate::routines::sources;
use crate::store::Store;
use crate::tenant::{Keys, operator_key};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Replace the tenant's keys and ping UUIDs
    #[arg(long)]
    rotate: bool,
}

pub(super) async fn run(context: &Context, args: Args) -> Result<Exit> {
    let json = match context.whole_fleet().filter(|_| !args.rotate) {
        Some(fleet) => {
            serde_json::json!({"adminKey": operator_key(&fleet.state, &context.environment)?})
        }
        None => {
            let home = context.home()?;
            if home.is_trusted() {
                let own =
                    "a trusted root chooses its own keys, as the secrets ADMIN_KEY and PING_KEY";
                return Err(Usage(own.into()).into());
            }
            let mut keys = Keys::of(home)?;
            if args.rotate {
                Keys::rotate(home)?;
                keys = Keys::of(home)?;
            }
            // Nothing that the tenant writes may stand in the way of replacing its keys.
            let known = Store::peek(home)?.routines;
            let listed = match context.tenant() {
                Ok(tenant) => sources::readable(&tenant, &known).await,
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
