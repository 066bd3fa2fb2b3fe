//! `host project`.

use std::path::{PathBuf, absolute};

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use super::session::Session;
use super::{Exit, Usage, complain};
use crate::platform::files;
use crate::platform::secrets::Secrets;
use crate::report;
use crate::watch::project;
use crate::watch::project::{Assessment, Check, Domain, Progression, Tree};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Check only these domains
    #[arg(long, value_name = "DOMAIN", value_delimiter = ',', ignore_case = true)]
    only: Vec<Domain>,
    /// Show the checks, and run nothing
    #[arg(long)]
    plan: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Also run the checks that need the network
    #[arg(long)]
    network: bool,
    /// Reuse no earlier result
    #[arg(long)]
    fresh: bool,
    /// Drop the earlier findings of a check that has been changed or removed
    #[arg(long, value_name = "NAME")]
    dismiss: Vec<String>,
    /// Where to keep this project's evidence [default: under the root]
    #[arg(long, value_name = "DIR")]
    evidence: Option<PathBuf>,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    let home = session.home()?;
    if !home.is_trusted() {
        return Err(Usage("a tenant may not run commands".into()).into());
    }
    let tree = &Tree::open(&args.dir, &session.environment)?;
    let checks = project::plan(tree, &args.only)?;
    let secrets = &Secrets::new(home.root.clone(), home.environment.clone());
    if args.plan {
        let row = |check: &Check| {
            let (status, reason) = check.settled(args.network).unzip();
            json!({
                "name": check.name,
                "domain": check.domain,
                "mandatory": check.mandatory,
                "source": secrets.scrub(check.source()),
                "status": status,
                "summary": reason,
            })
        };
        super::print(|out| match args.json {
            true => report::json::print(
                out,
                &json!({"checks": checks.iter().map(row).collect::<Vec<_>>()}),
            ),
            false => report::project::plan(out, &checks, args.network, secrets),
        })?;
        return Ok(Exit::Done);
    }

    let evidence = args
        .evidence
        .map(absolute)
        .transpose()?
        .unwrap_or_else(|| project::usual_folder(home, &tree.top));
    if files::resolved(&evidence).starts_with(&tree.top) {
        return Err(Usage(
            "the evidence must be kept outside the project; pass --evidence DIR".into(),
        )
        .into());
    }
    let spinner = super::spinner();
    let assessment = Assessment {
        tree,
        secrets,
        evidence,
        network: args.network,
        fresh: args.fresh,
        dismissed: &args.dismiss,
        progress: &|name| spinner.set_message(format!("Checking {name}")),
    };
    // A check is in a process group of its own, which only dropping it ends.
    let stop = super::stop_signal()?;
    let unkept = || format!("evidence cannot be kept in {}", assessment.evidence.display());
    let dashboard = tokio::select! {
        dashboard = assessment.run(&checks) => dashboard.with_context(unkept)?,
        () = stop => bail!("it was interrupted, so there is no result"),
    };
    spinner.finish_and_clear();
    if let Some(name) = args
        .dismiss
        .iter()
        .find(|name| !dashboard.dismissed.iter().any(|own| own.eq_ignore_ascii_case(name)))
    {
        complain("warning", format!("there was no finding called \"{name}\" to dismiss"));
    }
    super::print(|out| {
        if args.json {
            report::json::print(out, &dashboard)
        } else {
            report::project::dashboard(out, &dashboard)
        }
    })?;
    Ok(if dashboard.verdict.progression == Progression::Allowed {
        Exit::Done
    } else {
        Exit::PartlyFailed
    })
}
