//! Keeping exactly one copy of the routine that runs the monitor.

use probehost_core::names;
use probehost_core::routines::{MONITOR, Routine};
use probehost_core::time::{DAY, HOUR, MINUTE, Seconds, Time};

use super::sources::{Listing, NewRoutine, Sources};
use crate::platform::input::InputError;

/// Recreates a missing monitor routine, or removes all but the newest. Says what it did.
pub(super) async fn heal(
    Sources { context, settings, .. }: Sources<'_>,
    interval: Seconds,
    listings: &[Listing],
    now: Time,
) -> Result<Option<String>, InputError> {
    let mut copies = Vec::new();
    for Listing { source, routines, .. } in listings {
        // It may be in the list that could not be read.
        let Ok(routines) = routines else { return Ok(None) };
        copies.extend(
            routines.iter().filter(|routine| routine.is_monitor()).map(|routine| (source, routine)),
        );
    }

    // The sort is stable, so among copies with no date the last one listed is kept.
    copies.sort_by_key(|(_, Routine { active, created_at, .. })| (*active, *created_at));
    if copies.pop().is_some() {
        copies.retain(|(source, _)| source.can_remove());
        for (source, copy) in &copies {
            source.remove(context, &copy.id).await?;
        }
        let extra = match copies.len() {
            0 => return Ok(None),
            1 => "1 extra copy".into(),
            count => format!("{count} extra copies"),
        };
        return Ok(Some(format!("{extra} of the routine \"{MONITOR}\" had to be removed.")));
    }

    let Some(source) =
        listings.iter().map(|listing| &listing.source).find(|source| source.can_add())
    else {
        let why = "the monitor's routine is missing, and no routine source can be written. \
                   List it yourself, or give a command source its `add`";
        return Err(InputError::new("self_heal_routine", why));
    };
    let content = format!(
        "Run `{}` and say nothing more. It sends its own alerts.",
        context.absolute_command("run")
    );
    let new = NewRoutine {
        id: &format!("{:.8}", names::fingerprint(format!("{MONITOR} {now}"))),
        name: MONITOR,
        content: &content,
        cron: &cron_for(interval),
        timezone: settings.timezone.name(),
        creator: None,
        conversation: None,
        now,
    };
    source.add(context, new).await?;
    Ok(Some(format!(
        "The routine \"{MONITOR}\", which runs these checks, was missing and has been created again."
    )))
}

/// The nearest schedule that cron can keep evenly and that is not less frequent.
pub(crate) fn cron_for(interval: Seconds) -> String {
    let step =
        |unit, whole: i64| (1..=interval / unit).rev().find(|step| whole % step == 0).unwrap_or(1);
    match interval {
        ..HOUR => format!("*/{} * * * *", step(MINUTE, 60)),
        HOUR..DAY => format!("0 */{} * * *", step(HOUR, 24)),
        _ => "0 0 * * *".into(),
    }
}
