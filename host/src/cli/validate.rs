//! `host validate`: finds what a cycle would stumble on, without sending anything.

use std::sync::Arc;

use anyhow::Result;

use super::{Context, Exit, Usage, complain};
use crate::components::Catalog;
use crate::integrations::{Checker, LayerStatus, Listing};
use crate::routines::Survey;
use crate::sandbox::CacheUse;
use crate::store::Store;
use crate::tenant::Tenant;
use crate::time::Time;
use crate::words;

pub(super) async fn run(context: &Context) -> Result<Exit> {
    if !context.home()?.root.folder().exists() {
        let root = context.home()?.root.folder().display();
        return Err(Usage(format!("there is no root at {root}; `host init` makes one")).into());
    }
    // Loaded without the usual warnings, since here a mistake in the settings is an error.
    let tenant = Arc::new(Tenant::load(context.home()?)?);
    let catalog = Catalog::load(&tenant, &context.sandbox(CacheUse::ReadWrite)?, true).await;
    let checker = Checker::new(tenant.clone(), catalog.clone(), Time::now(), true);
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    warnings.extend(tenant.settings.warnings.iter().map(ToString::to_string));
    warnings.extend(catalog.warnings.iter().cloned());

    let known = Store::peek(&tenant.home)?;
    let listing = Listing::load(&tenant, &catalog, &known.integrations).await?;
    warnings.extend(listing.warnings.iter().map(ToString::to_string));
    for entry in &listing.entries {
        if let Err(error) = &entry.connection {
            errors.push(error.to_string());
        } else if entry.monitored
            && let Some(found) = checker.obstacle(entry).await
        {
            // A key may be missing only from this shell, so that is no mistake in the files.
            let list = if found.status == LayerStatus::Fail { &mut warnings } else { &mut errors };
            list.push(format!("{}: {} {}", entry.id, found.observation, found.remedy));
        }
    }
    let survey = Survey::glance(&tenant, &catalog, known.routines, checker.now).await;
    warnings.extend(survey.warnings);
    errors.extend(survey.failures.into_iter().map(|failure| failure.text));
    let routines: Vec<_> = survey.routines.iter().flat_map(|judged| &judged.routine).collect();
    errors.extend(
        routines
            .iter()
            .filter_map(|r| Some(format!("{}: {}", r.name, r.timetable.as_ref().err()?))),
    );

    let slack = &tenant.settings.slack;
    if !tenant.can_send() {
        warnings.push("no channel is set, so alerts are only printed".into());
    } else if slack.channel.is_some() && tenant.secrets.get(&slack.secret)?.is_none() {
        warnings.push(format!("{} is not set, so alerts cannot be posted to Slack", slack.secret));
    }

    for notifier in &tenant.settings.notifiers {
        let missing =
            notifier.secrets().iter().filter_map(|name| tenant.secrets.require(name).err());
        warnings
            .extend(missing.map(|why| format!("{why}, so {} cannot be used", notifier.route.name)));
    }
    if tenant.settings.intents.enabled && tenant.settings.conversations_db.is_none() {
        errors.push(
            "intent_scan_enabled needs conversations_db, the path of the agent's SQLite file"
                .into(),
        );
    }
    let in_system = tenant.settings.system.iter().flat_map(|system| &system.mistakes);
    errors.extend(
        tenant
            .settings
            .mistakes
            .iter()
            .chain(&tenant.settings.unread_projects)
            .chain(in_system)
            .map(ToString::to_string),
    );

    warnings.iter().for_each(|warning| complain("warning", warning));
    errors.iter().for_each(|error| complain("error", error));
    let listed = words::count(listing.entries.len(), "integration");
    anstream::println!(
        "{listed} and {} listed, {}.",
        words::count(routines.len(), "routine"),
        words::count(errors.len(), "error")
    );
    Ok(if errors.is_empty() { Exit::Done } else { Exit::BadUsage })
}
