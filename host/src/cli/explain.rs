//! `host explain NAME`.

use std::io;

use anyhow::Result;

use super::lookup::Subject;
use super::{Context, Exit};
use crate::report::explain;
use crate::store::Store;

const CHANGES_SHOWN: u32 = 5;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Its id or name
    #[arg(required = true)]
    name: Vec<String>,
}

pub(super) fn run(context: &Context, args: Args) -> Result<Exit> {
    let tenant = context.tenant()?;
    let state = Store::peek(&tenant)?;
    let subject = Subject::find(&state, &args.name.join(" "))?;
    let out = &mut anstream::AutoStream::auto(io::stdout().lock());
    match subject {
        Subject::Integration(health) => explain::integration(out, health)?,
    }
    let history = Store::history(&tenant, &subject.id(), CHANGES_SHOWN);
    explain::alerting(out, &state, &subject.id(), &history)?;
    Ok(Exit::Done)
}
