//! A root's settings, validated and defaulted once.

pub(crate) mod edit;
mod last_good;
mod maintenance;

use std::path::PathBuf;
use std::time::Duration;

use chrono_tz::Tz;
use probehost_core::alerts::{Policy, Route};
use probehost_core::slack::SlackId;
use probehost_core::time::{DAY, HOUR, MINUTE, Seconds};
use probehost_core::words;

pub(super) use self::last_good::{LastGood, SettingsFiles, newly_misspelt, source};
use crate::deliver::DeliverySettings;
use crate::deliver::notifiers::Notifier;
use crate::deliver::slack::SlackSettings;
use crate::platform::input::{FromNode, InputError, Node, Source};
use crate::platform::root;
use crate::sandbox::Limits;
use crate::watch::integrations::{self, IntegrationSettings, ProbeDefault, expiry_warning};
use crate::watch::intents::IntentSettings;
use crate::watch::project::scheduled::Project;
use crate::watch::routines::RoutineSettings;
use crate::watch::system::SystemSettings;

const KEYS: &[&str] = &[
    "alert_channel_override",
    "alert_output_lines",
    "balance_warning_percent",
    "ca_file",
    "check_interval_minutes",
    "conversations_db",
    "discover",
    "env_files",
    "expiry_warning_days",
    "failures_before_alert",
    "github_repo",
    "heartbeat_url",
    "instance_name",
    "maintenance",
    "max_reminders",
    "notifiers",
    "overdue_grace_minutes",
    "probe_timeout_seconds",
    "projects",
    "routine_overrides",
    "routine_sources",
    "self_heal_routine",
    "silence_hours",
    "slack",
    "successes_before_restore",
    "system",
    "timezone",
    "unknown_alert_minutes",
];

const MOST_PROJECTS: usize = 100;
const MOST_ENV_FILES: usize = 20;
const ADMIN_KEYS: [&str; 2] = ["admin_slack_channel", "admin_slack_ids"];
const MOST_WINDOWS: usize = 100;

#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) check_interval: Seconds,
    pub(crate) probe_timeout: Duration,
    pub(crate) policy: Policy,
    pub(crate) delivery: DeliverySettings,
    pub(crate) integrations: IntegrationSettings,
    pub(crate) routines: RoutineSettings,
    pub(crate) intents: IntentSettings,
    pub(crate) projects: Vec<Project>,
    pub(crate) unread_projects: Vec<InputError>,
    /// `None` while the system monitor is off.
    pub(crate) system: Option<SystemSettings>,
    pub(crate) admins: Vec<SlackId>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) heartbeat_url: Option<url::Url>,
    pub(crate) env_files: Vec<PathBuf>,
    /// What is found on the machine is watched: its schedulers, and its disk.
    pub(crate) discovers: bool,
    /// The root has no settings file.
    pub(crate) absent: bool,
    /// Entries of a list that are wrong. They do not stop the others.
    pub(crate) mistakes: Vec<InputError>,
    /// Keys that were ignored.
    pub(crate) warnings: Vec<InputError>,
}

impl Settings {
    /// `file` gives the text of one of the root's files, if it has any.
    pub(crate) fn load(
        mut file: impl FnMut(&'static str) -> Result<Option<Source>, InputError>,
    ) -> Result<Self, InputError> {
        let main = file(root::SETTINGS)?;
        let absent = main.is_none();
        let main = main.unwrap_or_else(|| Source::new("defaults", b"{}".into()));
        let mut settings = Self { absent, ..main.json(Self::read)? };
        settings.discovers |= absent;
        settings.routines.discovers = settings.discovers;
        if settings.routines.sources.is_none()
            && let Some(sources) = file(root::SOURCES)?
        {
            settings.routines.sources = sources.json(RoutineSettings::read_sources)?;
            // The list keeps to itself, unless it says otherwise.
            settings.routines.discovers =
                sources.json(|top| top.field("discover"))?.unwrap_or(false);
        }
        if let Some(admin) = root::ADMIN.into_iter().find_map(|path| file(path).transpose()) {
            admin?.json(|node| settings.read_admin(node))?;
        }
        Ok(settings.routed())
    }

    /// Those of the settings that the policy file has, for the operator's own alerts.
    pub(super) fn of_operator(policy: Node<'_>) -> Result<Self, InputError> {
        let settings = Self::read(policy)?;
        // It is read only at the start, when someone is there to put it right.
        match settings.mistakes.first() {
            Some(mistake) => Err(mistake.clone()),
            None => Ok(Self { warnings: Vec::new(), ..settings }.routed()),
        }
    }

    fn routed(mut self) -> Self {
        let DeliverySettings { slack, notifiers, routes, .. } = &mut self.delivery;
        routes.extend(slack.channel.as_ref().map(|_| Route::slack()));
        routes.extend(notifiers.iter().map(|each| each.route.clone()));
        if self.delivery.can_send() {
            self.integrations.alert_secrets = self.delivery.secrets().cloned().collect();
        }
        self
    }

    fn read(node: Node<'_>) -> Result<Self, InputError> {
        let mut warnings = node.unknown_keys(&[KEYS, &IntentSettings::KEYS, &ADMIN_KEYS].concat());
        for key in ADMIN_KEYS {
            let misplaced = format!("\"{key}\" is ignored here; it belongs in {}", root::ADMIN[0]);
            warnings.extend(node.get(key)?.map(|value| value.error(misplaced)));
        }
        let slack = SlackSettings::read(node, &mut warnings)?;
        let timezone = node.field("timezone")?.unwrap_or(Tz::UTC);
        let notifiers = Notifier::read_all(node)?;
        let mut mistakes: Vec<_> =
            notifiers.iter().filter_map(Notifier::mistake).cloned().collect();
        let mut policy = read_policy(node)?;
        for window in node.entries("maintenance", MOST_WINDOWS)? {
            match maintenance::window(window, timezone) {
                Ok(window) => policy.maintenance.push(window),
                Err(mistake) => mistakes.push(mistake),
            }
        }
        let (mut projects, mut unread_projects) = (Vec::<Project>::new(), Vec::new());
        for entry in node.entries("projects", MOST_PROJECTS)? {
            match Project::read(entry, timezone) {
                Ok(project) if projects.iter().all(|other| other.name != project.name) => {
                    projects.push(project)
                }
                Ok(project) => unread_projects.push(entry.error(format!(
                    "two projects are called \"{}\"; give one a name",
                    project.name
                ))),
                Err(mistake) => unread_projects.push(mistake),
            }
        }
        let interval = integrations::check_interval(node)?;
        let check_interval = interval.unwrap_or(30 * MINUTE);
        let repo: Option<String> = node.field("github_repo")?;
        let with_repo = |kind| Some(ProbeDefault { kind, key: "repo", value: repo.clone()? });
        Ok(Self {
            check_interval,
            probe_timeout: node
                .duration("probe_timeout_seconds")?
                .unwrap_or(Limits::default().wall),
            policy,
            delivery: DeliverySettings {
                slack,
                notifiers,
                routes: Vec::new(),
                instance_name: node.field("instance_name")?,
                output_lines: node.count("alert_output_lines", 0)?.unwrap_or(0) as usize,
            },
            integrations: IntegrationSettings {
                expiry_warning: expiry_warning(node)?.unwrap_or(30 * DAY),
                probe_defaults: ["github", "github_actions"]
                    .into_iter()
                    .filter_map(with_repo)
                    .collect(),
                alert_secrets: Vec::new(),
                balance_warning: integrations::balance_warning(node)?.unwrap_or(10.0),
            },
            routines: RoutineSettings::read(node, timezone, check_interval, &mut mistakes)?,
            projects,
            unread_projects,
            intents: IntentSettings::read(node)?,
            system: node
                .get("system")?
                .map(|system| SystemSettings::read(system, &mut warnings))
                .transpose()?
                .flatten(),
            admins: Vec::new(),
            ca_file: node.field("ca_file")?,
            heartbeat_url: node.field("heartbeat_url")?,
            env_files: node
                .entries("env_files", MOST_ENV_FILES)?
                .into_iter()
                .map(PathBuf::from_node)
                .collect::<Result<_, _>>()?,
            discovers: node.field("discover")?.unwrap_or(false),
            absent: false,
            mistakes,
            warnings,
        })
    }

    /// The admin file belongs to other programs too, so only keys that look like ours are a concern.
    fn read_admin(&mut self, node: Node<'_>) -> Result<(), InputError> {
        self.warnings.extend(node.misspelt_keys(&ADMIN_KEYS));
        let slack = &mut self.delivery.slack;
        slack.channel = slack.channel.take().or(node.field("admin_slack_channel")?);
        if let Some(ids) = node.get("admin_slack_ids")? {
            self.admins = slack_ids(ids, &mut self.warnings)?;
        }
        Ok(())
    }
}

/// Reads a list, or ids between commas. One that is wrong gets a warning.
fn slack_ids(node: Node<'_>, warnings: &mut Vec<InputError>) -> Result<Vec<SlackId>, InputError> {
    let texts: Vec<String> = FromNode::from_node(node)?;
    let mut ids = Vec::new();
    for text in texts.iter().flat_map(|text| text.split(',')) {
        let ignored = || {
            format!(
                "\"{}\" is ignored; a Slack member id looks like U0123456789",
                words::line(text, 40)
            )
        };
        match SlackId::new(text) {
            Some(id) => ids.push(id),
            None => warnings.push(node.error(ignored())),
        }
    }
    Ok(ids)
}

fn read_policy(node: Node<'_>) -> Result<Policy, InputError> {
    let default = Policy::default();
    let unlimited =
        node.field::<String>("max_reminders")?.is_some_and(|s| s.eq_ignore_ascii_case("unlimited"));
    Ok(Policy {
        silence: node.span("silence_hours", HOUR, 0.0..=87_600.0)?.unwrap_or(default.silence),
        unknown_after: node
            .span("unknown_alert_minutes", MINUTE, 0.0..=5_256_000.0)?
            .unwrap_or(default.unknown_after),
        failures_before_alert: node
            .count("failures_before_alert", 1)?
            .unwrap_or(default.failures_before_alert),
        successes_before_restore: node
            .count("successes_before_restore", 1)?
            .unwrap_or(default.successes_before_restore),
        max_reminders: if unlimited { None } else { node.count("max_reminders", 0)? },
        maintenance: Vec::new(),
    })
}

#[cfg(test)]
mod tests;
