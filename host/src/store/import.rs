//! Rebuilding state from the JSON files: ours, or those of a deployment that is being adopted.

use probehost_core::alerts::{AlertState, AlertView};
use probehost_core::integrations::IntegrationHealth;
use probehost_core::routines::{Known, Registration, RoutineHealth};
use probehost_core::size::MIB;
use probehost_core::state::State;
use probehost_core::subject::{Status, SubjectId};
use probehost_core::time::Time;
use probehost_core::words;
use serde::de::DeserializeOwned;

use super::views::Recovery;
use crate::platform::input::{InputError, Node};
use crate::platform::root;
use crate::platform::root::Root;

const MAX_FILE: usize = 512 * MIB;

type Reader = fn(Node<'_>, &mut State) -> Result<(), InputError>;

/// What could be read, and the files whose content could not.
pub(super) fn from_views(root: &Root) -> (State, Vec<(&'static str, InputError)>) {
    let (mut state, mut unreadable) = (State::default(), Vec::new());
    let readers: [(_, Reader); _] = [
        (root::HEALTH_STATE, read_health),
        (root::ROUTINE_STATE, read_routines),
        (root::REGISTRY, read_registry),
    ];
    for (file, read) in readers {
        match root.read(file, MAX_FILE) {
            Ok(Some(source)) if !source.is_blank() => {
                unreadable
                    .extend(source.json(|top| read(top, &mut state)).err().map(|e| (file, e)));
            }
            Ok(_) => {}
            Err(error) => tracing::warn!("{error}"),
        }
    }
    (state, unreadable)
}

fn read_health(top: Node<'_>, state: &mut State) -> Result<(), InputError> {
    if let Some(meta) = top.get("_meta")? {
        state.meta.last_run_at = meta.field("lastRunAt").ok().flatten();
        state.meta.next_run_at = meta.field("nextRunAt").ok().flatten();
        state.meta.failures = meta.field("lastRunError").ok().flatten().unwrap_or_default();
        let Recovery {
            revision,
            outbox,
            notices,
            lasting,
            silences,
            replies,
            intents,
            system,
            checks,
            alerts,
            paused,
            unsaved_changes,
        } = member(meta, "recovery");
        state.unsaved.changes = unsaved_changes.into_owned();
        state.meta.revision = revision;
        state.alerts.outbox = outbox.into_owned();
        state.alerts.notices = notices.into_owned();
        state.alerts.lasting = lasting.into_owned();
        state.alerts.silences = silences.into_owned();
        (state.replies, state.intents) = (replies.into_owned(), intents.into_owned());
        state.system = system.into_owned();
        state.checks = checks.into_owned();
        state.alerts.subjects = alerts;
        state.integrations.extend(paused.into_iter().map(|health| (health.id.clone(), health)));
    }
    for entry in entries(top, "integrations")? {
        let id = entry.key().to_owned();
        let mut health: IntegrationHealth = parse(entry).unwrap_or_else(|| IntegrationHealth {
            connected_at: entry.field("connectedAt").ok().flatten(),
            ..IntegrationHealth::default()
        });
        health.id = id.clone();
        if health.name.is_empty() {
            health.name = id.clone();
        }
        read_alert_state(entry, SubjectId::integration(&id), state);
        state.integrations.insert(id, health);
    }
    Ok(())
}

fn read_routines(top: Node<'_>, state: &mut State) -> Result<(), InputError> {
    // An adopted deployment has scanned its conversations up to then.
    if let Some(meta) = top.get("_meta")?.filter(|_| state.meta.revision == 0) {
        state.intents.scanned_at = meta.field("lastIntentScanAt").ok().flatten();
    }
    for entry in entries(top, "routines")? {
        let mut health: RoutineHealth = parse(entry).unwrap_or_default();
        health.short_id = entry.key().into();
        read_alert_state(entry, SubjectId::routine(entry.key()), state);
        // Stands only if the registry has no entry for it.
        let seen = state.meta.last_run_at.or(health.last_fired_at).unwrap_or(Time::LATEST);
        let registration = Registration {
            first_seen: seen,
            last_seen: seen,
            active: true,
            ..Registration::default()
        };
        state.routines.insert(
            entry.key().into(),
            Box::new(Known { health, registration, ..Known::default() }),
        );
    }
    Ok(())
}

fn read_registry(top: Node<'_>, state: &mut State) -> Result<(), InputError> {
    for entry in entries(top, "routines")? {
        let Known { health, registration, .. } =
            &mut **state.routines.entry(entry.key().into()).or_default();
        // Adopted registries may give a date alone.
        let time = |key| {
            let text: String = entry.field(key).ok()??;
            text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()).ok()
        };
        let own = entry.has("source").then(|| parse(entry)).flatten();
        *registration = own.unwrap_or_else(|| Registration {
            first_seen: time("first_seen").unwrap_or(Time::LATEST),
            last_seen: time("last_seen").or(time("first_seen")).unwrap_or_default(),
            active: entry.field("active").ok().flatten().unwrap_or(true),
            dropped_at: time("dropped_at"),
            ..Registration::default()
        });
        let text =
            |key| entry.field::<String>(key).ok().flatten().map(|text| words::line(&text, 500));
        health.short_id = entry.key().into();
        health.name = text("name").unwrap_or_else(|| entry.key().into());
        health.cron = text("cron").unwrap_or_default();
        if !registration.active && registration.dropped_at.is_none() {
            health.status = Status::Paused;
        }
    }
    Ok(())
}

fn read_alert_state(entry: Node<'_>, subject: SubjectId, state: &mut State) {
    let alert_state = member::<AlertView>(entry, "alertState").into();
    if alert_state != AlertState::default() {
        state.alerts.subjects.insert(subject, alert_state);
    }
}

fn entries<'a>(top: Node<'a>, key: &str) -> Result<impl Iterator<Item = Node<'a>>, InputError> {
    Ok(top.get(key)?.map(Node::all_members).transpose()?.into_iter().flatten())
}

/// One part that cannot be understood costs only that part.
fn member<T: DeserializeOwned + Default>(node: Node<'_>, key: &str) -> T {
    node.get(key).ok().flatten().and_then(parse).unwrap_or_default()
}

fn parse<T: DeserializeOwned>(node: Node<'_>) -> Option<T> {
    let warn = |error: &_| tracing::warn!("{}", node.error(format!("not imported: {error}")));
    serde_json::from_value(node.to_json()).inspect_err(warn).ok()
}
