//! Finding what a cycle would stumble on, without sending anything.

use std::sync::Arc;

use probehost_core::integrations::{Integrations, LayerStatus};
use probehost_core::subject::SubjectId;

use crate::app::account::Account;
use crate::app::settings::Settings;
use crate::app::{Tenant, gaps};
use crate::deliver::DeliverySettings;
use crate::platform::clock;
use crate::platform::root::Root;
use crate::sandbox::Sandbox;
use crate::watch::conversations::Transcripts;
use crate::watch::integrations::{Checker, Listing};
use crate::watch::project::scheduled::Project;
use crate::watch::routines::{Purpose, Survey, Surveyor};

#[derive(Default)]
pub(crate) struct Validation {
    /// How many of each are listed.
    pub(crate) integrations: usize,
    pub(crate) routines: usize,
    pub(crate) errors: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

impl Validation {
    pub(crate) async fn of(account: &Arc<Account>, sandbox: &Arc<Sandbox>) -> anyhow::Result<Self> {
        // Loaded without the usual warnings, since here a mistake in the settings is an error.
        let (tenant, known, now) = (Tenant::load(account)?, account.store.state()?, clock::now());
        let catalog = tenant.catalog(sandbox, true).await;
        let checker = tenant.checker(&catalog, now, true);

        let mut found = Self::default();
        found.fail(&tenant.bad_files);
        found.settings(&tenant.settings, &tenant.context.root);
        found.warn(
            Transcripts::open(
                &tenant.context,
                tenant.settings.routines.conversations_db.as_deref(),
            )
            .err(),
        );
        found.warn(&catalog.warnings);
        found.integrations(&checker, &known.integrations).await;
        found.fail(&tenant.context.secrets.env_files.unread);
        found.warn(gaps::unwatched_schedulers(&tenant, &known.routines).await);
        // It sends nothing, so a scheduler behind an API is not asked.
        let surveyor = Surveyor {
            sources: tenant.sources(),
            catalog: &catalog,
            now,
            purpose: Purpose::Glance,
        };
        let survey = surveyor.survey(known.routines).await;
        let unasked = Vec::from_iter(
            tenant.sources().apis().iter().map(|api| SubjectId::monitor(&api.key())),
        );
        found.routines(&survey, &tenant, &unasked);
        found.destinations(&tenant);
        found.warn(gaps::unwatched_keys(&tenant, &checker).await);
        let adds_routines =
            tenant.settings.routines.self_heal.is_some() || tenant.settings.intents.enabled;
        found.warn(gaps::nowhere_to_add(&tenant).filter(|_| adds_routines));
        Ok(found)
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
        if settings.intents.enabled && settings.routines.conversations_db.is_none() {
            self.fail([
                "intent_scan_enabled needs conversations_db, the path of the agent's SQLite file",
            ]);
        }
    }

    async fn integrations(&mut self, checker: &Checker, known: &Integrations) {
        let Listing { entries, warnings, .. } = match Listing::load(checker, known).await {
            Ok(listing) => listing,
            Err(error) => return self.fail([error]),
        };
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

    fn routines(&mut self, survey: &Survey, tenant: &Tenant, unasked: &[SubjectId]) {
        self.warn(&survey.warnings);
        let failures = survey.failures.iter().filter(|failure| !unasked.contains(&failure.subject));
        self.fail(failures.map(|failure| &failure.text));
        // A list that could not be read may hold the routines that these are for.
        if survey.failures.is_empty() {
            self.warn(survey.stray_records(&tenant.context));
            self.warn(
                tenant
                    .settings
                    .routines
                    .overrides
                    .unused(survey.routines.iter().flat_map(|judged| judged.routine.as_deref())),
            );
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
        let DeliverySettings { slack, notifiers, .. } = &tenant.settings.delivery;
        if !tenant.settings.delivery.can_send() {
            self.warn(["no channel is set, so alerts are only printed"]);
        } else if slack.channel.is_some() {
            self.warn(gaps::nobody_to_tag(tenant));
            match tenant.context.secrets.get(&slack.secret) {
                Ok(Some(_)) => {}
                Ok(None) => self.warn([format!(
                    "{} is not set, so alerts cannot be posted to Slack",
                    slack.secret
                )]),
                Err(error) => self.fail([error]),
            }
        }
        for notifier in notifiers {
            let missing = notifier
                .secrets()
                .iter()
                .filter_map(|name| tenant.context.secrets.require(name).err());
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
