//! Making a routine report its runs.

use std::path::Path;

use probehost_core::alerts::Text;
use probehost_core::program::HOST;
use probehost_core::routines::{CronLine, Judged, Known, Routine, Routines, Wrapped};
use probehost_core::subject::Status;
use probehost_core::time::Time;
use probehost_core::words;

use super::other_user::Access;
use super::skill::Tracking;
use super::{other_user, record, skill};
use crate::platform::Context;

/// What was done, or has to be done by hand.
pub(crate) struct Fixed {
    pub(crate) text: Text,
    /// The skill that was edited.
    pub(crate) skill: Option<String>,
}

/// `None` unless the routine runs, and nothing tells how its runs end. A crontab's line may hold
/// a secret, so it is quoted only where the answer is `private`.
pub(crate) fn track(
    context: &Context,
    judged: &Judged,
    private: bool,
) -> Option<Result<Fixed, String>> {
    let Known { health, registration, .. } = &*judged.known;
    let is_awaited = judged.routine.as_ref().is_some_and(|routine| routine.line.is_some())
        && registration.tracking_added_at.is_some();
    let silent = is_awaited || registration.findings.iter().any(|found| found.cause == "no-record");
    let routine = judged
        .routine
        .as_deref()
        .filter(|routine| silent && routine.active && routine.timetable.is_ok())?;
    let fixer = Fixer { context, routine };
    Some(match (&routine.line, &health.skill_name) {
        (Some(line), _) => Ok(fixer.wrap(line, private).into()),
        (None, Some(skill)) => fixer.edit(skill),
        (None, None) => Ok(fixer.by_hand().into()),
    })
}

pub(super) fn bash() -> Option<&'static str> {
    ["/bin/bash", "/usr/bin/bash"].into_iter().find(|path| Path::new(path).exists())
}

impl From<Text> for Fixed {
    fn from(text: Text) -> Self {
        Self { text, skill: None }
    }
}

struct Fixer<'a> {
    context: &'a Context,
    routine: &'a Routine,
}

impl Fixer<'_> {
    /// How to put a crontab's line under `host exec`.
    fn wrap(&self, line: &CronLine, private: bool) -> Text {
        let (name, exec) = (&self.routine.name, self.command("exec"));
        if line.wrapped {
            return Text::default()
                .strong(name)
                .plain(format!(" already runs through `{HOST} exec`, and has not reported yet.\n"))
                .plain("If it has been due since, check that its line names this root, as in:\n")
                .plain(exec + " -- COMMAND");
        }
        let Self { context, routine } = *self;
        let Access { exec, steps } = other_user::access(context, line.user.as_deref(), &routine.id);

        let (replacement, notes) = match line.wrapped_in(&exec, bash()) {
            Err(why) => {
                return Text::default()
                    .plain("No line can report how ")
                    .strong(name)
                    .plain(format!(" ends. {why}"));
            }
            Ok(Wrapped { line, notes }) if private => (line, notes),
            Ok(_) if line.is_plain() => {
                (format!("the same line with `{exec} --` before its command."), Vec::new())
            }
            Ok(_) => {
                let fix = context.command(&format!("fix {}", words::shell_word(&routine.id)));
                (
                    format!(
                        "the line that `{fix}` prints. It is not shown here, since it may hold a secret."
                    ),
                    Vec::new(),
                )
            }
        };
        let pings = line.pings.then(|| {
            format!("It pings, and no ping has come. If those are meant for `{HOST} serve`, check its address instead.")
        });
        let mut text = notes
            .iter()
            .copied()
            .chain(pings.as_deref())
            .fold(Text::default(), |text, note| text.plain(format!("{note}\n")));
        if !steps.is_empty() {
            let steps = steps.join("\n  ");
            text = text
                .plain(format!("It runs as another user, so first run this as root:\n  {steps}\n"));
        }
        text.plain("To have ")
            .strong(name)
            .plain(format!(" report each run, replace line {} of its crontab with:\n", line.number))
            .plain(replacement)
    }

    fn edit(&self, skill: &str) -> Result<Fixed, String> {
        let Self { context, routine } = *self;
        let tracking = skill::add_tracking(&context.root, skill)
            .map_err(|error| format!("the skill {skill} cannot be edited: {error}"))?;
        Ok(match tracking {
            Tracking::Added { file, backup } => {
                let text = Text::default()
                    .plain(format!("Added a step to {file} that reports each run.\n"))
                    .plain(format!("The file as it was is in {backup}.\n"))
                    .strong(&routine.name)
                    .plain(" counts as healthy while its first report is awaited, ")
                    .plain("for two due times.");
                Fixed { text, skill: Some(skill.into()) }
            }
            Tracking::AlreadyThere(file) => {
                let record = context.root.shown(record::path(skill));
                Text::default()
                    .plain(format!("{file} already has a step that reports each run, "))
                    .plain("so it was not changed.\n")
                    .plain(format!("Check that the step is reached, and writes {record}."))
                    .into()
            }
            Tracking::NoSuchSkill => self.by_hand().into(),
        })
    }

    fn by_hand(&self) -> Text {
        Text::default()
            .strong(&self.routine.name)
            .plain(" has no skill here that could be edited. ")
            .plain("Make this the last thing that it runs:\n")
            .plain(self.command("record") + " --exit-code $?")
    }

    fn command(&self, verb: &str) -> String {
        self.context.absolute_command(&format!("{verb} {}", words::shell_word(&self.routine.id)))
    }
}

/// Gives every routine that runs the skill time to make its first report.
pub(crate) fn await_first_report(routines: &mut Routines, skill: &str, now: Time) {
    for known in
        routines.values_mut().filter(|known| known.health.skill_name.as_deref() == Some(skill))
    {
        known.registration.tracking_added_at = Some(now);
        if known.health.status == Status::Unverifiable && !known.health.execution_record.found {
            (known.health.status, known.health.remediation_hint) = (Status::Healthy, None);
            known.health.status_reason = Some("Its first report is awaited.".into());
        }
    }
}
