//! `host probes test`: one run of a component, in the real sandbox, with each request shown.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use probehost_core::base_url::BaseUrl;
use probehost_core::grant::Approvals;
use probehost_core::integrations::judge;
use probehost_core::size::MIB;
use probehost_core::subject::Status;
use probehost_core::time::Time;
use probehost_core::words;
use serde_json::json;

use crate::app::Tenant;
use crate::cli::session::Session;
use crate::cli::{Exit, Usage, print};
use crate::platform::input::{FromNode, Source};
use crate::platform::net::Network;
use crate::platform::secrets::{SecretName, Secrets};
use crate::platform::{clock, input};
use crate::report::{explain, routines};
use crate::sandbox::{CacheUse, Catalog, Component, DroppedIn, Limits, Loaded, Trace};
use crate::watch::integrations::{Checker, Entry};
use crate::watch::routines::sources::api;

/// Sent unless the operator names a secret. A probe under test has not been approved for one.
const PLACEHOLDER_KEY: &str = "probehost-test-key";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The component. A routine check is run on this root's routines
    file: PathBuf,
    /// Send a probe's requests here
    #[arg(long, value_name = "URL", conflicts_with = "replies")]
    base_url: Option<String>,
    /// Answer a probe's requests from this JSON file, with no network
    #[arg(long, value_name = "FILE")]
    replies: Option<PathBuf>,
    /// The integration's settings
    #[arg(long, value_name = "JSON", default_value = "{}")]
    settings: String,
    /// The name of a secret to send [default: a made-up key]
    #[arg(long, value_name = "NAME")]
    secret: Option<String>,
    /// Use this time in place of the clock's
    #[arg(long, value_name = "RFC3339")]
    now: Option<Time>,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<Exit> {
    let (tenant, sandbox) = (session.own_tenant()?, session.sandbox(CacheUse::ReadWrite));
    let (loaded, _) = super::load(&tenant, &sandbox, &args.file).await?;
    let now = args.now.unwrap_or_else(clock::now);
    // It is approved, in memory, for whatever it asks.
    let catalog = |loaded: &Loaded, grants| {
        let file = args.file.display().to_string();
        let components = [(loaded.description().id.clone(), loaded.approval(&file, grants))].into();
        let dropped_in = vec![DroppedIn { file, loaded: Ok(loaded.clone()) }];
        Arc::new(Catalog {
            sandbox: sandbox.clone(),
            dropped_in,
            approvals: Approvals { components },
            warnings: Vec::new(),
        })
    };
    let id = &loaded.description().id;
    if let Component::Check(_) = loaded.component {
        return try_check(&tenant, &catalog(&loaded, Vec::new()), id, now).await;
    }

    let (tenant, entry) = rig(tenant, id, &args)?;
    let settings = entry.connection.as_ref().map_err(Clone::clone)?.settings.clone();
    let grant = loaded.ask(&settings, Limits::of(&tenant.context), now).await;
    let (catalog, trace) = (catalog(&loaded, grant.into_iter().collect()), Trace::default());
    let warning = tenant.settings.integrations.expiry_warning;
    let checker = Checker { trace: Some(trace.clone()), ..tenant.checker(&catalog, now, true) };
    if let Component::Source(_) = loaded.component {
        return try_source(&checker, &entry, &trace).await;
    }
    let (health, _) = judge(checker.check(entry).await, None, warning, now);
    print(|out| {
        requests(out, &trace)?;
        explain::integration(out, &health)
    })?;
    Ok(if health.status == Status::Healthy { Exit::Done } else { Exit::PartlyFailed })
}

fn requests(out: &mut impl Write, trace: &Trace) -> io::Result<()> {
    writeln!(out, "Requests")?;
    trace.take().iter().try_for_each(|line| writeln!(out, "  {line}"))?;
    writeln!(out)
}

async fn try_source(checker: &Checker, entry: &Entry, trace: &Trace) -> Result<Exit> {
    let listed = api::list(checker, entry, Duration::from_mins(1)).await;
    print(|out| {
        requests(out, trace)?;
        match &listed {
            Ok(routines) => routines::as_listed(out, routines),
            Err(unlisted) => {
                writeln!(out, "Nothing was listed: {}.", words::line(&unlisted.why, 1000))
            }
        }
    })?;
    let is_good = listed.is_ok_and(|all| all.iter().all(|routine| routine.timetable.is_ok()));
    Ok(if is_good { Exit::Done } else { Exit::PartlyFailed })
}

/// A tenant with one secret and the chosen network, and an entry that uses them.
fn rig(mut tenant: Tenant, id: &str, args: &Args) -> Result<(Tenant, Entry)> {
    let mut network = tenant.context.network.clone();
    let base_url = match (&args.base_url, &args.replies) {
        (Some(url), _) if BaseUrl::parse(url).is_some() => url,
        (None, Some(path)) => {
            let source = Source::new(path.display(), input::read_named(path, 16 * MIB)?);
            network = Arc::new(Network::canned(source.json(Vec::from_node)?));
            "https://replies.invalid"
        }
        _ => {
            return Err(Usage(
                "a probe needs --base-url with an http or https address, or --replies FILE".into(),
            )
            .into());
        }
    };
    let name = args.secret.as_deref().unwrap_or("TEST_KEY");
    let key = match &args.secret {
        None => tenant.context.secrets.adopt(PLACEHOLDER_KEY),
        Some(_) => {
            let found = SecretName::new(name)
                .map(|name| tenant.context.secrets.get(&name))
                .transpose()?
                .flatten();
            found.ok_or_else(|| Usage("--secret must name a secret that is set".into()))?
        }
    };
    tenant.context = tenant.context.with(Secrets::only(name, &key), network);

    let settings =
        Source::new("--settings", args.settings.clone().into()).json(|top| Ok(top.to_json()))?;

    let entry = json!({"id": id, "base_url": base_url, "secret": name, "settings": settings});
    let entry = Entry::unlisted("--settings", &entry, &tenant.settings.integrations)?;
    Ok((tenant, entry))
}

async fn try_check(tenant: &Tenant, catalog: &Catalog, id: &str, now: Time) -> Result<Exit> {
    let survey = tenant.glance(catalog, now).await.survey_saved().await?;
    print(|out| {
        for judged in &survey.routines {
            for found in judged.known.registration.findings.iter().filter(|found| found.check == id)
            {
                let name = words::line(&judged.known.health.name, 200);
                writeln!(out, "{name}: {} ({})", found.status, found.observation)?;
            }
        }
        survey
            .failures
            .iter()
            .try_for_each(|failure| writeln!(out, "{}", words::line(&failure.text, 1000)))?;
        writeln!(out, "Tried on {}.", words::count(survey.routines.len(), "routine"))
    })?;
    Ok(if survey.failures.is_empty() { Exit::Done } else { Exit::PartlyFailed })
}
