//! `host fix`: makes routines report their runs, or else says what to do.

use anyhow::Result;
use probehost_core::time::Time;

use super::Exit;
use super::lookup::Name;
use super::session::Session;
use crate::app::action::Action;
use crate::platform::clock;
use crate::report::explain;

#[derive(clap::Args)]
pub(super) struct Args {
    /// An id, or a name in any letter case
    #[arg(required_unless_present = "all", conflicts_with = "all")]
    name: Vec<String>,
    /// Show the crontabs as a diff, with every job that does not report wrapped in `exec`
    #[arg(long)]
    all: bool,
    /// Install that, and keep a copy of each crontab as it was
    #[arg(long, requires = "all", conflicts_with = "name")]
    apply: bool,
    /// Use this time in place of the clock's
    #[arg(long, value_name = "RFC3339")]
    now: Option<Time>,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    let (tenant, catalog) = session.catalog().await?;
    let now = args.now.unwrap_or_else(clock::now);
    // Read afresh, so that a routine need not have been through a cycle.
    let surveyor = tenant.glance(&catalog, now).await;
    if args.all {
        super::act(session, &tenant, Action::FixAll { install: args.apply }, now).await?;
        return Ok(Exit::Done);
    }
    let (mut state, survey) = (tenant.state()?, surveyor.survey_saved().await?);
    state.routines = super::routines::by_id(survey.routines);
    let subject = Name { name: args.name }.find(&state)?;
    if !super::act(session, &tenant, Action::Fix(subject.id.clone()), now).await? {
        super::print(|out| explain::steps(out, &subject))?;
    }
    Ok(Exit::Done)
}
