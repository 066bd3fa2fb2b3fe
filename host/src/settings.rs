//! A root's settings, validated and defaulted once.

use std::path::PathBuf;

use chrono_tz::Tz;

use crate::alerts::{Policy, Route, Window};

use crate::input::{InputError, Node, Source};
use crate::intents::IntentSettings;
use crate::notifiers::Notifier;
use crate::project::scheduled::Project;
use crate::root;
use crate::routines::sources::RoutineSource;
use crate::sandbox::Limits;
use crate::slack::{SlackId, SlackSettings};
use crate::system::SystemSettings;
use crate::time::{DAY, HOUR, MINUTE, Seconds};

const KEYS: &[&str] = &[
    "alert_channel_override",
    "ca_file",
    "check_interval_minutes",
    "conversations_db",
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
const ADMIN_KEYS: [&str; 2] = ["admin_slack_channel", "admin_slack_ids"];
const MOST_WINDOWS: usize = 100;

#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) check_interval: Seconds,
    pub(crate) timezone: Tz,
    pub(crate) expiry_warning: Seconds,
    pub(crate) policy: Policy,
    pub(crate) limits: Limits,
    pub(crate) slack: SlackSettings,
    pub(crate) notifiers: Vec<Notifier>,
    /// Of Slack and of each notifier.
    pub(crate) routes: Vec<Route>,
    pub(crate) instance_name: Option<String>,
    pub(crate) intents: IntentSettings,
    pub(crate) projects: Vec<Project>,
    pub(crate) unread_projects: Vec<InputError>,
    /// `None` while the system monitor is off.
    pub(crate) system: Option<SystemSettings>,
    pub(crate) admins: Vec<SlackId>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) probe_defaults: Vec<ProbeDefault>,
    /// `None` leaves the choice to the defaults.
    pub(crate) routine_sources: Option<Vec<RoutineSource>>,
    pub(crate) overdue_grace: Option<Seconds>,
    pub(crate) self_heal_routine: bool,
    pub(crate) conversations_db: Option<PathBuf>,
    pub(crate) heartbeat_url: Option<url::Url>,
    /// The root has no settings file.
    pub(crate) absent: bool,
    /// Entries of a list that are wrong. They do not stop the others.
    pub(crate) mistakes: Vec<InputError>,
    /// Keys that were ignored.
    pub(crate) warnings: Vec<InputError>,
}

/// A setting that every integration of one type has, unless it gives its own.
#[derive(Debug)]
pub(crate) struct ProbeDefault {
    pub(crate) kind: &'static str,
    pub(crate) key: &'static str,
    pub(crate) value: String,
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
        if settings.routine_sources.is_none()
            && let Some(sources) = file(root::SOURCES)?
        {
            settings.routine_sources = sources.json(routine_sources)?;
        }
        if let Some(admin) = root::ADMIN.into_iter().find_map(|path| file(path).transpose()) {
            admin?.json(|node| settings.read_admin(node))?;
        }
        let slack = settings.slack.channel.as_ref().map(|_| Route::slack());
        settings.routes = slack
            .into_iter()
            .chain(settings.notifiers.iter().map(|each| each.route.clone()))
            .collect();
        Ok(settings)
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
            match Window::read(window, timezone) {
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
        let mut limits = Limits::default();
        limits.wall = node.duration("probe_timeout_seconds")?.unwrap_or(limits.wall);
        let repo = node.field("github_repo")?;
        Ok(Self {
            check_interval: node
                .span("check_interval_minutes", MINUTE, 0.01..=10_080.0)?
                .unwrap_or(30 * MINUTE),
            timezone,
            expiry_warning: expiry_warning(node)?.unwrap_or(30 * DAY),
            policy,
            limits,
            slack,
            notifiers,
            projects,
            unread_projects,
            routes: Vec::new(),
            instance_name: node.field("instance_name")?,
            intents: IntentSettings::read(node)?,
            system: node
                .get("system")?
                .map(|system| SystemSettings::read(system, &mut warnings))
                .transpose()?
                .flatten(),
            admins: Vec::new(),
            ca_file: node.field("ca_file")?,
            probe_defaults: Vec::from_iter(repo.map(|value| ProbeDefault {
                kind: "github",
                key: "repo",
                value,
            })),
            routine_sources: routine_sources(node)?,
            overdue_grace: overdue_grace(node)?,
            self_heal_routine: node.field("self_heal_routine")?.unwrap_or(false),
            conversations_db: node.field("conversations_db")?,
            heartbeat_url: node.field("heartbeat_url")?,
            absent: false,
            mistakes,
            warnings,
        })
    }

    /// The admin file belongs to other programs too, so only keys that look like ours are a concern.
    fn read_admin(&mut self, node: Node<'_>) -> Result<(), InputError> {
        self.warnings.extend(node.misspelt_keys(&ADMIN_KEYS));
        self.slack.channel = self.slack.channel.take().or(node.field("admin_slack_channel")?);
        if let Some(ids) = node.get("admin_slack_ids")? {
            self.admins = SlackId::read_all(ids, &mut self.warnings)?;
        }
        Ok(())
    }
}

/// Read from the settings, and from each integration's entry.
pub(crate) fn expiry_warning(node: Node<'_>) -> Result<Option<Seconds>, InputError> {
    node.span("expiry_warning_days", DAY, 0.0..=3650.0)
}

/// Read from the settings, and from each routine's entry.
pub(crate) fn overdue_grace(node: Node<'_>) -> Result<Option<Seconds>, InputError> {
    node.span("overdue_grace_minutes", MINUTE, 0.0..=5_256_000.0)
}

fn routine_sources(node: Node<'_>) -> Result<Option<Vec<RoutineSource>>, InputError> {
    match node.field::<Vec<_>>("routine_sources")? {
        Some(all) if all.len() > 50 => {
            Err(node.error("routine_sources may have at most 50 entries"))
        }
        sources => Ok(sources),
    }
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
