//! `host reply TEXT`: what an admin could say in Slack, from a terminal.

use anyhow::Result;
use probehost_core::time::Time;
use probehost_core::words;

use super::session::Session;
use super::{Exit, complain};
use crate::app::cycle::{Cycle, Scope};
use crate::sandbox::CacheUse;

#[derive(clap::Args)]
pub(super) struct Args {
    /// check NAME, fix NAME, snooze NAME 4h, stop NAME, status, or run health check
    #[arg(required = true)]
    text: Vec<String>,
    /// Use this time in place of the clock's
    #[arg(long, value_name = "RFC3339")]
    now: Option<Time>,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    let (tenant, sandbox) = (&session.tenant()?, &session.sandbox(CacheUse::ReadWrite));
    let typed = words::line(&args.text.join(" "), 1000);
    let cycle = Cycle { pretend_time: args.now, typed: Some(typed), ..Cycle::new(tenant, sandbox) };
    let outcome = cycle.run(Scope::Replies).await?;
    outcome.warnings.iter().for_each(|warning| complain("warning", warning));
    super::print(|out| super::run::print_undelivered(out, tenant, &outcome, false))?;
    let answer = outcome.answer.expect("whatever is typed gets an answer");
    anstream::println!("{}", answer.text.to_plain());
    Ok(if answer.declined { Exit::BadUsage } else { Exit::Done })
}
