//! `host validate`: finds what a cycle would stumble on, without sending anything.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;

use super::{Context, Exit, Usage, complain, gaps};
use crate::components::Catalog;
use crate::conversations::Transcripts;
use crate::integrations::{Checker, Integrations, LayerStatus, Listing};
use crate::project::scheduled::Project;
use crate::root::Root;
use crate::routines::Survey;
use crate::sandbox::{CacheUse, Sandbox};
use crate::settings::Settings;
use crate::store::Store;
use crate::tenant::{Fleet, Home, Tenant};
use crate::time::Time;
use crate::words::{self, count};

pub(super) async fn run(context: &Context) -> Result<Exit> {
    if let Some(fleet) = context.whole_fleet() {
        return every_tenant(fleet, &context.sandbox(CacheUse::ReadWrite)).await;
    }
    let home = context.home()?;
    if !home.root.folder().exists() {
        let root = home.root.folder().display();
        return Err(Usage(format!("there is no root at {root}; `host init` makes one")).into());
    }
    Findings::of(home, &context.sandbox(CacheUse::ReadWrite)).await?.print("")
}

async fn every_tenant(fleet: &Fleet, sandbox: &Arc<Sandbox>) -> Result<Exit> {
    let (names, mut exit) = (fleet.names()?, Exit::Done);
    if names.is_empty() {
        complain("warning", format!("there are no tenants in {}", fleet.folder.display()));
    }
    for stranger in fleet.named_in_policy().filter(|name| !names.contains(name)) {
        let near = words::suggestion(stranger, names.iter().map(String::as_str));
        complain("warning", format!("the policy's [tenants.{stranger}] is for no tenant{near}"));
    }
    for name in &names {
        let found = Findings::of(&fleet.tenant(name), sandbox).await.unwrap_or_else(|error| {
            Findings { errors: vec![error.to_string()], ..Findings::default() }
        });
        if found.print(&format!("{name}: "))? != Exit::Done {
            exit = Exit::BadUsage;
        }
    }
    Ok(exit)
}

#[derive(Default)]
struct Findings {
    /// How many of each are listed.
    integrations: usize,
    routines: usize,
    errors: Vec<String>,
    warnings: Vec<String>,
}

impl Findings {
    async fn of(home: &Arc<Home>, sandbox: &Arc<Sandbox>) -> Result<Self> {
        // Loaded without the usual warnings, since here a mistake in the settings is an error.
        let (tenant, known, now) = (Arc::new(Tenant::load(home)?), Store::peek(home)?, Time::now());
        let catalog = Catalog::load(&tenant, sandbox, true).await;
        let checker = Checker::new(tenant.clone(), catalog.clone(), now, true);

        let mut found = Self::default();
        found.fail(&tenant.bad_files);
        found.settings(&tenant.settings, &tenant.root);
        found.warn(Transcripts::open(&tenant).err());
        found.warn(&catalog.warnings);
        found.integrations(&checker, &known.integrations).await;
        found.routines(&Survey::glance(&tenant, &catalog, known.routines, now).await, &tenant.root);
        found.destinations(&tenant);
        found.warn(gaps::unwatched_keys(&checker).await);
        let adds_routines = tenant.settings.self_heal_routine || tenant.settings.intents.enabled;
        found.warn(gaps::nowhere_to_add(&tenant).filter(|_| adds_routines));
        Ok(found)
    }

    /// Each line starts with `whose`.
    fn print(&self, whose: &str) -> Result<Exit> {
        self.warnings.iter().for_each(|warning| complain("warning", format!("{whose}{warning}")));
        self.errors.iter().for_each(|error| complain("error", format!("{whose}{error}")));
        let integrations = count(self.integrations, "integration");
        let (routines, errors) =
            (count(self.routines, "routine"), count(self.errors.len(), "error"));
        super::print(|out| {
            writeln!(out, "{whose}{integrations} and {routines} listed, {errors}.")
        })?;
        Ok(if self.errors.is_empty() { Exit::Done } else { Exit::BadUsage })
    }

    fn settings(&mut self, settings: &Settings, root: &Root) {
        self.warn(&settings.warnings);
        self.fail(settings.mistakes.iter().chain(&settings.unread_projects));
        self.fail(settings.system.iter().flat_map(|system| &system.mistakes));
        self.fail(settings.system.iter().flat_map(|system| system.mistakes_in_files(root)));
        for Project { name, path, .. } in &settings.projects {
            if !root.locate(path).is_dir() {
                self.warn([format!("the project {name} has no folder at {}", path.display())]);
            }
        }
        if settings.intents.enabled && settings.conversations_db.is_none() {
            self.fail([
                "intent_scan_enabled needs conversations_db, the path of the agent's SQLite file",
            ]);
        }
    }

    async fn integrations(&mut self, checker: &Checker, known: &Integrations) {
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
        self.integrations = entries.len();
    }

    fn routines(&mut self, survey: &Survey, root: &Root) {
        self.warn(&survey.warnings);
        self.fail(survey.failures.iter().map(|failure| &failure.text));
        // A list that could not be read may hold the routines that these are for.
        if survey.failures.is_empty() {
            self.warn(survey.stray_records(root));
        }
        self.warn(survey.unreadable_records());
        let listed: Vec<_> = survey.routines.iter().flat_map(|judged| &judged.routine).collect();
        for routine in &listed {
            self.fail(
                routine.timetable.as_ref().err().map(|why| format!("{}: {why}", routine.name)),
            );
        }
        self.routines = listed.len();
    }

    fn destinations(&mut self, tenant: &Tenant) {
        let Settings { slack, notifiers, .. } = &tenant.settings;
        if !tenant.can_send() {
            self.warn(["no channel is set, so alerts are only printed"]);
        } else if slack.channel.is_some() {
            self.warn(gaps::nobody_to_tag(tenant));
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
