//! Putting every line of the crontabs that does not report under `host exec`.

use std::collections::BTreeMap;

use probehost_core::routines::{CronLine, Judged, Routine, Wrapped};
use probehost_core::subject::SubjectId;
use probehost_core::time::{MINUTE, Time};
use probehost_core::{pattern, words};

use super::sources::{RoutineSource, Sources};
use super::{Survey, fix, other_user};
use crate::platform::Context;
use crate::platform::audit::{Log, Record};

/// What is to become of one crontab.
#[derive(Default)]
struct Plan<'a> {
    /// Each line as it was read, and its replacement, by its number.
    changes: BTreeMap<usize, (&'a CronLine, String)>,
    notes: Vec<String>,
}

/// The changes as a diff, and what was done. A crontab that fails does not stop the others.
pub(crate) async fn wrap_all(
    sources: Sources<'_>,
    survey: &Survey,
    install: bool,
    now: Time,
) -> Result<String, String> {
    let context = sources.context;
    let (mut said, mut failures, mut has_changes) = (Vec::new(), Vec::new(), false);
    for source in &survey.crontabs {
        let own = survey
            .routines
            .iter()
            .filter(|judged| judged.known.registration.source == source.key());
        let Plan { changes, notes } = plan(context, own, now);
        if !changes.is_empty() {
            has_changes = true;
            match carry_out(context, source, &changes, install, now).await {
                Ok(text) => said.push(text),
                Err(why) => {
                    failures.push(format!("{} was not changed: {why}", source.label(context)))
                }
            }
        }
        if !notes.is_empty() {
            said.push(notes.join("\n"));
        }
    }
    let is_a_crontab = |subject: &SubjectId| {
        survey.crontabs.iter().any(|each| SubjectId::monitor(&each.key()) == *subject)
    };
    let unread = survey.failures.iter().filter(|failure| is_a_crontab(&failure.subject));
    failures.extend(unread.map(|failure| failure.text.trim_end_matches('.').into()));
    if !failures.is_empty() && (install || !has_changes) {
        let done = said.iter().filter_map(|text| text.lines().last()).filter(|_| has_changes);
        return Err(Vec::from_iter(failures.iter().map(String::as_str).chain(done)).join(". "));
    }
    said.extend(failures);
    match (has_changes, install) {
        (false, _) => said.push("No crontab has a line that can be made to report.".into()),
        (true, false) => said.push(format!(
            "Nothing was changed. `{}` installs this.",
            context.command("fix --all --apply")
        )),
        (true, true) => {}
    }
    Ok(said.join("\n\n"))
}

fn plan<'a>(context: &Context, routines: impl Iterator<Item = &'a Judged>, now: Time) -> Plan<'a> {
    let mut plan = Plan::default();
    for Judged { known, routine, .. } in routines {
        let Some(routine @ Routine { line: Some(line), name, .. }) = routine.as_deref() else {
            continue;
        };
        let reports = line.wrapped || line.pings || known.health.execution_record.found;
        if reports || routine.is_stock || !routine.active || routine.timetable.is_err() {
            continue;
        }
        let fix_one = context.command(&format!("fix {}", words::shell_word(&routine.id)));
        if keeps_something_alive(routine, now) {
            plan.notes.push(format!(
                "{name} is left as it is, since it seems only to keep a program running, which would look stuck. `{fix_one}` wraps it."
            ));
            continue;
        }
        let access = other_user::access(context, line.user.as_deref(), &routine.id);
        match line.wrapped_in(&access.exec, fix::bash()) {
            Ok(_) if !access.steps.is_empty() => {
                plan.notes.push(format!("{name} is left as it is, since it runs as another user. `{fix_one}` gives the steps."));
            }
            Ok(Wrapped { line: new, notes }) => {
                plan.changes.insert(line.number, (line, new));
                plan.notes.extend(notes.iter().map(|note| format!("{name}: {note}")));
            }
            Err(why) => plan.notes.push(format!("{name} is left as it is. {why}")),
        }
    }
    plan
}

/// It is tried every few minutes, and turned away while the last one lives.
fn keeps_something_alive(routine: &Routine, now: Time) -> bool {
    let guard = pattern!(r"\bflock\s+(?:-\w*n|--nonblock|--nb)|\b(?:pgrep|pidof)\b.*\|\|");
    let due = routine.timetable.as_ref().map(|table| table.moment(now).due_after);
    matches!(due, Ok([Some(first), Some(second)]) if second - first <= 5 * MINUTE)
        && guard.is_match(&routine.content)
}

/// Every other byte of the crontab stays as it is.
async fn carry_out(
    context: &Context,
    source: &RoutineSource,
    changes: &BTreeMap<usize, (&CronLine, String)>,
    install: bool,
    now: Time,
) -> Result<String, String> {
    let (label, before) = (source.label(context), source.crontab_text(context).await?);
    let mut lines = Vec::from_iter(before.split(|&byte| byte == b'\n').map(Vec::from));
    let mut said = format!("--- {label}\n+++ {label}");
    for (&number, (read, new)) in changes {
        let line = lines.get_mut(number - 1).ok_or("it has just been edited")?;
        let old = str::from_utf8(line).ok().filter(|old| old.trim_end().ends_with(&read.whole()));
        let old =
            old.ok_or_else(|| format!("its line {number} is not UTF-8, or has just been edited"))?;
        said += &format!("\n@@ -{number} +{number} @@\n-{}\n+{new}", old.trim_end());
        *line = format!("{new}{}", if old.ends_with('\r') { "\r" } else { "" }).into();
    }
    if install {
        let backup = source.replace_crontab(context, &before, &lines.join(&b'\n'), now).await?;
        let done =
            format!("{} of {label} will now report each run", words::count(changes.len(), "line"));
        context.audit(|| Record::new(Log::Actions, "fix", format!("{done}."), now));
        said += &format!("\n\n{done}. As it was, it is in {backup}");
    }
    Ok(said)
}
