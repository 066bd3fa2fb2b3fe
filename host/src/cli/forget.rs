//! `host forget NAME`: retires what is gone on purpose, and closes any alert about it.

use anyhow::{Result, anyhow};

use super::lookup::Subject;
use super::{Context, Exit, Usage};
use crate::alerts::{Audience, Observation, Verdict};
use crate::root;
use crate::store::Store;
use crate::time::Time;
use crate::words;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Its id or name
    #[arg(required = true)]
    name: Vec<String>,
}

pub(super) async fn run(context: &Context, args: Args) -> Result<Exit> {
    let tenant = context.tenant()?;
    let wanted = args.name.join(" ");
    // Looked up first, so that a mistyped name or root creates nothing.
    Subject::find(&Store::peek(&tenant)?, &wanted)?;
    let (mut store, mut state) = Store::open(&tenant, || {}).await?;
    let subject = Subject::find(&state, &wanted)?;
    let (id, name) = (subject.id(), words::line(subject.name(), 200));
    match subject {
        Subject::Integration(health) if health.discovered => state.integrations.remove(id.local()),
        Subject::Integration(_) => {
            let list = tenant.root.path(root::INTEGRATIONS);
            return Err(
                Usage(format!("{name} is listed in {}; remove it there", list.display())).into()
            );
        }
    };

    let closed = [Observation::new(id, &name, Verdict::Closed("forgotten"))];
    state.alerts.raise(&closed, &tenant.settings.policy, &Audience::of(&tenant), Time::now());
    store
        .commit(&mut state, &[], None)
        .and_then(|()| store.write_views(&state))
        .map_err(|why| anyhow!(why))?;
    anstream::println!("{name} is forgotten. If it turns up again, it will be watched again.");
    Ok(Exit::Done)
}
