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
            let tenant = context.tenant()?;
            if tenant.home.is_trusted() {
                return Err(Usage(
                    "a trusted root chooses its own keys, as the secrets ADMIN_KEY and PING_KEY"
                        .into(),
                )
                .into());
            }
            let mut keys = Keys::of(&tenant.home)?;
            if args.rotate {
                Keys::rotate(&tenant.home)?;
                keys = Keys::of(&tenant.home)?;
            }
            let listings = sources::read_all(&tenant, &Store::peek(&tenant.home)?.routines).await;
            let ids = listings
                .into_iter()
                .flat_map(|listing| listing.routines.unwrap_or_default())
                .map(|routine| routine.id);
            let uuids: std::collections::BTreeMap<_, _> =
                ids.map(|id| (id.clone(), keys.uuid(&id, None))).collect();
            serde_json::json!({"accessKey": keys.access, "pingKey": keys.ping, "uuids": uuids})
        }
    };
    super::print(|out| writeln!(out, "{json:#}"))?;
    Ok(Exit::Done)
}
