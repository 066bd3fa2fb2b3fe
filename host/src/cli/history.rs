//! `host history NAME`.

use anyhow::Result;

use super::lookup::Name;
use super::{Context, Exit};
use crate::report::history::History;
use crate::report::json;
use crate::store::Store;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    name: Name,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(context: &Context, args: Args) -> Result<Exit> {
    let home = context.home()?;
    let state = Store::peek(home)?;
    let subject = args.name.find(&state)?;
    let history = History::of(home, &state, subject.id.clone());
    super::print(|out| match args.json {
        true => json::print(out, &history),
        false => history.print(out, subject.name),
    })?;
    Ok(Exit::Done)
}
