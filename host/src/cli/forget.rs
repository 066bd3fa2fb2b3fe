//! `host forget NAME`: retires what is gone on purpose, and closes any alert about it.

use anyhow::Result;

use super::lookup::NameAndTime;
use super::{Context, Exit, Usage};
use crate::alerts::{Audience, Observation, Verdict};
use crate::root;
use crate::routines::Survey;
use crate::store::{Details, Store};
use crate::time::Time;
use crate::words;

pub(super) async fn run(context: &Context, args: NameAndTime) -> Result<Exit> {
    let (tenant, catalog) = context.catalog().await?;
    let now = args.now.unwrap_or_else(Time::now);
    // Looked up first, so that a mistyped name or root creates nothing.
    args.name.find(&Store::peek(&tenant.home)?)?;
    let (mut store, mut state) = Store::open(&tenant.home, || {}).await?;
    let subject = args.name.find(&state)?;
    let (id, name) = (subject.id.clone(), words::line(subject.name, 200));
    let still_listed =
        |place: &str| Usage(format!("{name} is still listed in {place}; remove it there first"));
    match subject.details {
        Details::Integration(health) if health.discovered => {}
        Details::Integration(_) => return Err(still_listed(root::INTEGRATIONS).into()),
        Details::System | Details::Project => return Err(still_listed(root::SETTINGS).into()),
        Details::Routine(_) => {
            let survey = Survey::glance(&tenant, &catalog, state.routines.clone(), now).await;
            if survey.find(&id).is_some_and(|judged| judged.routine.is_some()) {
                return Err(still_listed("its scheduler").into());
            }
        }
    }

    let closed = Observation::new(id, &name, Verdict::Closed("forgotten"));
    let change = state.retire(closed, &tenant.settings.policy, &Audience::of(&tenant, false), now);
    store.save_all(&mut state, &[change])?;
    anstream::println!("{name} is forgotten. If it turns up again, it will be watched again.");
    Ok(Exit::Done)
}
