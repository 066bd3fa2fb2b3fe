//! `host routines`: what is scheduled now, read from the sources. Saves nothing.

use anyhow::Result;
use clap::{Subcommand, ValueEnum};
use probehost_core::routines::{Judged, Routines};
use probehost_core::time::Time;

use super::session::Session;
use super::{Exit, complain, forget};
use crate::platform::clock;
use crate::report::routines;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    /// Use this time in place of the clock's
    #[arg(long, value_name = "RFC3339")]
    now: Option<Time>,
}

#[derive(Subcommand)]
enum Command {
    /// Print which routine feeds which
    Graph {
        #[arg(long, default_value = "mermaid", ignore_case = true)]
        format: Format,
    },
    /// Retire a routine that was removed on purpose
    Forget(super::lookup::NameAndTime),
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Mermaid,
    Dot,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    let format = match args.command {
        Some(Command::Forget(args)) => return forget::run(session, args).await,
        Some(Command::Graph { format }) => Some(format),
        None => None,
    };
    let (tenant, catalog) = session.catalog().await?;
    let now = args.now.unwrap_or_else(clock::now);
    let survey = tenant.glance(&catalog, now).await.survey_saved().await?;
    survey.warnings.iter().for_each(|warning| complain("warning", warning));
    survey.failures.iter().for_each(|failure| complain("error", &failure.text));
    let all = by_id(survey.routines);
    super::print(|out| match format {
        Some(Format::Mermaid) => routines::mermaid(out, &all),
        Some(Format::Dot) => routines::dot(out, &all),
        None if args.json => routines::json(out, &all),
        None => routines::table(out, &all),
    })?;
    Ok(if survey.failures.is_empty() { Exit::Done } else { Exit::PartlyFailed })
}

pub(super) fn by_id(all: Vec<Judged>) -> Routines {
    all.into_iter().map(|judged| (judged.known.health.short_id.clone(), judged.known)).collect()
}
