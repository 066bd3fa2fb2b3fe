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
