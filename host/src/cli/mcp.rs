//! `host mcp`: the MCP server, for an agent that starts it.

use anyhow::Result;

use super::Exit;
use super::session::Session;
use crate::app::action::Role;
use crate::sandbox::CacheUse;
use crate::serve;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Refuse the tools that check, snooze, register or report
    #[arg(long)]
    read_only: bool,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    let role = if args.read_only { Role::Reader } else { Role::Owner };
    let sandbox = session.sandbox(CacheUse::ReadWrite);
    serve::mcp::over_stdio(session.account()?.clone(), sandbox, role).await?;
    Ok(Exit::Done)
}
