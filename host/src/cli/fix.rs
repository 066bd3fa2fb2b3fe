//! `host fix NAME`: makes a routine report its runs, or else says what to do.

use anstream::println;
use anyhow::{Context as _, Result, anyhow};

use super::lookup::NameAndTime;
use super::{Context, Exit};
use crate::report::explain;
use crate::routines::skill::{self, Tracking};
use crate::routines::{Judged, Routine, record};
use crate::store::{Details, Store};
use crate::subject::Status;
use crate::tenant::Tenant;
use crate::time::Time;
use crate::words;

pub(super) async fn run(context: &Context, args: NameAndTime) -> Result<Exit> {
    let (tenant, catalog) = context.catalog().await?;
    let now = args.now.unwrap_or_else(Time::now);
    let mut state = Store::peek(&tenant.home)?;
    // Read afresh, because a crontab's lines are never stored.
    let survey = super::context::survey(&tenant, &catalog, now).await?;
    state.routines = survey
        .routines
        .iter()
        .map(|j| (j.known.health.short_id.clone(), j.known.clone()))
        .collect();

    let health = match args.name.find(&state)?.details {
        Details::Integration(health) => {
            return steps(|out| explain::integration_steps(out, health));
        }
        Details::Routine(known) => &known.health,
    };
    let judged =
        survey.routines.iter().find(|judged| judged.known.health.short_id == health.short_id);
    match judged.and_then(untracked) {
        Some(routine) => track(&tenant, routine, health.skill_name.as_deref(), now).await?,
        None => return steps(|out| explain::routine_steps(out, health)),
    }
    Ok(Exit::Done)
}

fn steps(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> Result<Exit> {
    super::print(write)?;
    Ok(Exit::Done)
}

/// The routine, if it runs and nothing tells how its runs end.
fn untracked(judged: &Judged) -> Option<&Routine> {
    let silent =
        judged.known.registration.findings.iter().any(|finding| finding.cause == "no-record");
    judged
        .routine
        .as_deref()
        .filter(|routine| silent && routine.active && routine.timetable.is_ok())
}

async fn track(tenant: &Tenant, routine: &Routine, skill: Option<&str>, now: Time) -> Result<()> {
    let (name, id) = (&routine.name, words::shell_word(&routine.id));
    if let Some(line) = &routine.line {
        if line.wrapped {
            println!("{name} already runs through `host exec`, and has not reported yet.");
            println!("If it has been due since, check that its line names this root, as in:");
            println!("{}", tenant.absolute_command(&format!("exec {id}")));
        } else {
            println!(
                "To have {name} report each run, replace line {} of its crontab with:",
                line.number
            );
            println!("{}", line.wrapped_in(&tenant.absolute_command(&format!("exec {id}"))));
        }
        return Ok(());
    }

    let edit = |skill| {
        skill::add_tracking(&tenant.root, skill)
            .with_context(|| format!("the skill {skill} cannot be edited"))
    };
    match skill.zip(skill.map(edit).transpose()?) {
        Some((skill, Tracking::Added { file, backup })) => {
            println!("Added a step to {} that reports each run.", file.display());
            println!("The file as it was is in {}.", backup.display());
            await_first_report(tenant, skill, now).await?;
            println!(
                "{name} counts as healthy while its first report is awaited, for two due times."
            );
        }
        Some((skill, Tracking::AlreadyThere(file))) => {
            println!(
                "{} already has a step that reports each run, so it was not changed.",
                file.display()
            );
            println!(
                "Check that the step is reached, and writes {}.",
                tenant.root.path(record::path(skill)).display()
            );
        }
        Some((_, Tracking::NoSuchSkill)) | None => {
            println!(
                "{name} has no skill here that could be edited. Make this the last thing that it runs:"
            );
            println!("{}", tenant.absolute_command(&format!("record {id}")));
        }
    }
    Ok(())
}

/// Gives every routine that runs the skill time to make its first report.
async fn await_first_report(tenant: &Tenant, skill: &str, now: Time) -> Result<()> {
    let (mut store, mut state) = Store::open(&tenant.home, || {}).await?;
    for known in state
        .routines
        .values_mut()
        .filter(|known| known.health.skill_name.as_deref() == Some(skill))
    {
        known.registration.tracking_added_at = Some(now);
        if known.health.status == Status::Unverifiable && !known.health.execution_record.found {
            (known.health.status, known.health.remediation_hint) = (Status::Healthy, None);
            known.health.status_reason = Some("Its first report is awaited.".into());
        }
    }
    store.save_all(&mut state).map_err(|why| anyhow!(why))
}
