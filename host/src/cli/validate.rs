//! `host validate`: finds what a cycle would stumble on, without sending anything.

use std::sync::Arc;

use anyhow::Result;

use super::{Context, Exit, Usage, complain};
use crate::components::Catalog;
use crate::integrations::{Checker, Integrations, LayerStatus, Listing};
use crate::root::Root;
use crate::routines::Survey;
use crate::sandbox::CacheUse;
use crate::settings::Settings;
use crate::store::Store;
use crate::tenant::Tenant;
use crate::time::Time;
use crate::words::count;

pub(super) async fn run(context: &Context) -> Result<Exit> {
    let home = context.home()?;
    if !home.root.folder().exists() {
        let root = home.root.folder().display();
        return Err(Usage(format!("there is no root at {root}; `host init` makes one")).into());
    }
    // Loaded without the usual warnings, since here a mistake in the settings is an error.
    let (tenant, known, now) = (Arc::new(Tenant::load(home)?), Store::peek(home)?, Time::now());
    let catalog = Catalog::load(&tenant, &context.sandbox(CacheUse::ReadWrite)?, true).await;
    let checker = Checker::new(tenant.clone(), catalog.clone(), now, true);

    let mut found = Findings::default();
    found.settings(&tenant.settings);
    found.warn(&catalog.warnings);
    let integrations = found.integrations(&checker, &known.integrations).await;
    let survey = Survey::glance(&tenant, &catalog, known.routines, now).await;
    let routines = found.routines(&survey, &tenant.root);
    found.destinations(&tenant);

    found.warnings.iter().for_each(|warning| complain("warning", warning));
    found.errors.iter().for_each(|error| complain("error", error));
    anstream::println!(
        "{} and {} listed, {}.",
        count(integrations, "integration"),
        count(routines, "routine"),
        count(found.errors.len(), "error")
    );
    Ok(if found.errors.is_empty() { Exit::Done } else { Exit::BadUsage })
}

#[derive(Default)]
struct Findings {
    errors: Vec<String>,
    warnings: Vec<String>,
}

impl Findings {
    fn settings(&mut self, settings: &Settings) {
        self.warn(&settings.warnings);
        self.fail(settings.mistakes.iter().chain(&settings.unread_projects));
        self.fail(settings.system.iter().flat_map(|system| &system.mistakes));
        if settings.intents.enabled && settings.conversations_db.is_none() {
            self.fail([
                "intent_scan_enabled needs conversations_db, the path of the agent's SQLite file",
            ]);
        }
    }

    /// Gives how many are listed.
    async fn integrations(&mut self, checker: &Checker, known: &Integrations) -> usize {
        let listing = Listing::load(&checker.tenant, &checker.catalog, known).await;
        let Listing { entries, warnings } =
            listing.map_err(|error| self.fail([error])).unwrap_or_default();
        self.warn(warnings);
        for entry in &entries {
            if let Err(error) = &entry.connection {
                self.fail([error]);
            } else if entry.monitored
                && let Some(found) = checker.obstacle(entry).await
            {
                let said = [format!("{}: {} {}", entry.id, found.observation, found.remedy)];
                // A key may be missing only from this shell, so that is no mistake in the files.
                if found.status == LayerStatus::Fail { self.warn(said) } else { self.fail(said) }
            }
        }
        entries.len()
    }

    /// Gives how many are listed.
    fn routines(&mut self, survey: &Survey, root: &Root) -> usize {
        self.warn(&survey.warnings);
        self.fail(survey.failures.iter().map(|failure| &failure.text));
        // A list that could not be read may hold the routines that these are for.
        if survey.failures.is_empty() {
            self.warn(survey.stray_records(root));
        }
        let listed: Vec<_> = survey.routines.iter().flat_map(|judged| &judged.routine).collect();
        for routine in &listed {
            self.fail(
                routine.timetable.as_ref().err().map(|why| format!("{}: {why}", routine.name)),
            );
        }
        listed.len()
    }

    fn destinations(&mut self, tenant: &Tenant) {
        let Settings { slack, notifiers, .. } = &tenant.settings;
        if !tenant.can_send() {
            self.warn(["no channel is set, so alerts are only printed"]);
        } else if slack.channel.is_some() {
            match tenant.secrets.get(&slack.secret) {
                Ok(Some(_)) => {}
                Ok(None) => self.warn([format!(
                    "{} is not set, so alerts cannot be posted to Slack",
                    slack.secret
                )]),
                Err(error) => self.fail([error]),
            }
        }
        for notifier in notifiers {
            let missing =
                notifier.secrets().iter().filter_map(|name| tenant.secrets.require(name).err());
            self.warn(
                missing.map(|why| format!("{why}, so {} cannot be used", notifier.route.name)),
            );
        }
    }

    fn warn(&mut self, all: impl IntoIterator<Item = impl ToString>) {
        self.warnings.extend(all.into_iter().map(|each| each.to_string()));
    }

    fn fail(&mut self, all: impl IntoIterator<Item = impl ToString>) {
        self.errors.extend(all.into_iter().map(|each| each.to_string()));
    }
}
