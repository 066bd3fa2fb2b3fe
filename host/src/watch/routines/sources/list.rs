//! The JSON list of routines that a `file` or `command` source gives.

use chrono_tz::Tz;
use probehost_core::routines::{Reports, Routine, RunLimits};
use probehost_core::slack::SlackId;

use crate::platform::input::{FromNode, InputError, Node};
use crate::watch::routines::overrides::LIMIT_KEYS;
use crate::watch::routines::skill;

/// The keys that the list may be under.
pub(super) const WRAPPERS: [&str; 2] = ["routines", "reminders"];
pub(super) const ID_KEYS: [&str; 2] = ["shortId", "id"];

/// Other keys are the scheduler's business, so only a near miss of one of these is warned of.
const KEYS: [&str; 7] =
    ["shortId", "content", "trigger", "processedDate", "active", "dependsOn", "creatorSlackId"];

pub(super) fn read(
    top: Node<'_>,
    zone: Tz,
    most: usize,
    warnings: &mut Vec<InputError>,
) -> Result<Vec<Routine>, InputError> {
    let keys = [&KEYS[..], &LIMIT_KEYS].concat();
    let read_one = |(position, node): (usize, Node<'_>)| {
        if warnings.len() < 50 {
            warnings.extend(node.misspelt_keys(&keys));
        }
        entry(node, position, Reports::Fires, |routine| fill(routine, node, zone))
    };
    Ok((1..=most).zip(items(top, &WRAPPERS)?).map(read_one).collect())
}

/// A bare list, or one under a key. Anything else may be an error message, and drops nothing.
pub(super) fn items<'a>(
    top: Node<'a>,
    keys: &[&str],
) -> Result<impl Iterator<Item = Node<'a>> + use<'a>, InputError> {
    let list = if top.is_object() { top.first_of(keys)? } else { Some(top) };
    list.ok_or_else(|| top.error(format!("it has no list called \"{}\"", keys[0])))?.items()
}

/// Reads an entry's identity, then has `fill` read the rest. A fault in the rest costs only this
/// routine's verdict: it is still there, and not dropped.
pub(super) fn entry(
    node: Node<'_>,
    position: usize,
    reports: Reports,
    fill: impl FnOnce(&mut Routine) -> Result<(), InputError>,
) -> Routine {
    let text = |keys: &[&str]| Some(node.first_of(keys).ok()??.text().ok()?.to_owned());
    let name = text(&["name"]);
    let id = text(&ID_KEYS).or(name.clone());
    let anonymous = id.is_none();
    let id = id.unwrap_or_else(|| format!("#{position}"));
    let mut routine =
        Routine { anonymous, ..Routine::new(id.clone(), name.unwrap_or(id), reports) };
    if let Err(InputError { line, message, .. }) = fill(&mut routine) {
        let line = line.unwrap_or(1);
        routine.timetable = Err(format!("Its entry, at line {line}, is not valid: {message}"));
    }
    routine
}

fn fill(routine: &mut Routine, node: Node<'_>, zone: Tz) -> Result<(), InputError> {
    routine.active = node.field("active")?.unwrap_or(true);
    routine.content = node.field("content")?.unwrap_or_default();
    routine.uuid = node.field("uuid")?;
    routine.depends_on = node.field("dependsOn")?;
    if let Some(trigger) = node.get("trigger")? {
        let (expression, own_zone) = match trigger.is_object() {
            true => {
                (trigger.first_of(&["expression", "at"])?, trigger.field::<String>("timezone")?)
            }
            false => (Some(trigger), None),
        };
        if let Some(expression) = expression {
            routine.schedule(expression.text()?, own_zone.as_deref().unwrap_or(zone.name()));
        }
    }
    routine.last_fired = node.field("processedDate")?;
    routine.limits = RunLimits::from_node(node)?;
    routine.created_at =
        ["createdAt", "createdDate"].iter().find_map(|key| node.field(key).ok()?);
    routine.creator = node.field::<String>("creatorSlackId")?.and_then(|id| SlackId::new(&id));
    routine.conversation = node.field("conversationId")?;
    if let Some(named) = node.get("skill")? {
        let name = named.text()?;
        let by_name = skill::is_valid(name).then(|| name.to_owned());
        let skill = by_name.or_else(|| skill::named_in(name, |_| false));
        routine.skill =
            Some(skill.ok_or_else(|| named.expected("a skill's name", "\"daily-report\""))?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use probehost_core::time::Time;

    use super::*;
    use crate::platform::input::Source;
    use crate::watch::routines::sources::{hermes, openclaw};

    fn fuzz(samples: &[&str], read: impl Fn(&Source) -> Result<Vec<Routine>, InputError>) {
        let now: Time = "2026-05-21T09:00:00Z".parse().unwrap();
        crate::testing::fuzz(samples, |text| {
            let routines = read(&Source::new("jobs", text.into())).unwrap_or_default();
            assert!(routines.iter().all(|routine| !routine.id.is_empty()));
            let timetables = Vec::from_iter(routines.iter().flat_map(|routine| &routine.timetable));
            for timetable in &timetables {
                assert!(timetable.next_after(now).is_none_or(|next| next > now));
            }
            !timetables.is_empty()
        });
    }

    #[test]
    fn a_fuzzed_list_has_routines_with_ids_that_are_next_due_in_the_future() {
        let samples = [
            r#"[{"shortId": "a", "trigger": "0 2 * * *", "processedDate": 1779354000, "skill": "backup"}]"#,
            r#"{"routines": [{"name": "b", "trigger": {"expression": "every 2h", "timezone": "Asia/Tokyo"},
                "dependsOn": ["a"], "max_run_minutes": 5, "creatorSlackId": "U0123456789"}]}"#,
        ];
        fuzz(&samples, |source| source.json(|top| read(top, Tz::UTC, 10, &mut Vec::new())));
    }

    #[test]
    fn a_fuzzed_list_from_hermes_has_too() {
        let samples = [
            r#"{"jobs": [{"id": "a", "schedule": {"kind": "cron", "expr": "0 9 */2 * *"}, "state": "error",
                "last_run_at": "2026-05-20T09:00:00+02:00", "last_status": "error", "last_error": "no"}]}"#,
            r#"[{"id": "b", "schedule": {"kind": "interval", "minutes": 90},
                "created_at": "2026-05-01T00:00:00Z", "repeat": {"times": 5, "completed": 2}}]"#,
        ];
        fuzz(&samples, |source| source.json(|top| hermes::read(top, Tz::UTC, 10)));
    }

    #[test]
    fn a_fuzzed_list_from_openclaw_has_too() {
        let samples = [
            r#"{"jobs": [{"id": "a", "schedule": {"kind": "every", "everyMs": 60000, "anchorMs": 1779354000000},
                "pacing": {"max": "2h"}, "state": {"lastRunAtMs": 1779354000000, "lastStatus": "ok",
                "nextRunAtMs": 1779357600000, "lastDurationMs": 12}}]}"#,
            r#"[{"id": "b", "enabled": false, "schedule": {"kind": "at", "at": "2026-05-20T09:00:00Z"},
                "state": {"lastRunAtMs": 1779267600000, "lastStatus": "error", "lastError": "no"}}]"#,
            r#"[{"id": "c", "schedule": {"kind": "cron", "expr": "0 * * * *", "tz": "UTC", "staggerMs": 0}}]"#,
        ];
        fuzz(&samples, |source| openclaw::read(source, None, Tz::UTC, 10));
    }
}
