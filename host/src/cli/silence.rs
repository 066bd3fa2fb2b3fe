//! `host silence`: holding back a subject's alerts for a while.

use std::io::Write;

use anyhow::Result;
use clap::Subcommand;

use super::lookup::Name;
use super::{Context, Exit, Usage};
use crate::alerts::{LONGEST_SILENCE, Silence};
use crate::audit::{Log, Record};
use crate::report::summary;
use crate::schedule;
use crate::store::Store;
use crate::tenant::Tenant;
use crate::time::{Seconds, Time};
use crate::words;

#[derive(clap::Args)]
pub(super) struct Args {
    /// An id, or a name in any letter case. With none, the silences are listed
    #[arg(requires = "length")]
    name: Vec<String>,
    /// Such as 30m, 4h or 2d
    #[arg(long = "for", value_name = "LENGTH", value_parser = length, requires = "name")]
    length: Option<Seconds>,
    /// A note for whoever lists the silences
    #[arg(long, requires = "name")]
    reason: Option<String>,
    /// Use this time in place of the clock's
    #[arg(long, value_name = "RFC3339", global = true)]
    now: Option<Time>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the silences and the maintenance windows
    List,
    /// End a silence early
    Clear {
        /// An id, or a name in any letter case
        #[arg(required_unless_present = "all")]
        name: Vec<String>,
        /// End every silence
        #[arg(long, conflicts_with = "name")]
        all: bool,
    },
}

fn length(text: &str) -> Result<Seconds, &'static str> {
    schedule::interval(text)
        .filter(|&length| length <= LONGEST_SILENCE)
        .ok_or("expected a length of up to a year, such as 30m, 4h or 2d")
}

pub(super) async fn run(context: &Context, args: Args) -> Result<Exit> {
    let (tenant, now) = (context.tenant()?, args.now.unwrap_or_else(Time::now));
    let (name, length) = match (args.command, args.length) {
        (Some(Command::Clear { name, .. }), _) => (Name { name }, None),
        (None, Some(length)) => (Name { name: args.name }, Some(length)),
        _ => return list(&tenant, now),
    };
    // Looked up first, so that a mistyped name or root creates nothing.
    let known = Store::peek(&tenant.home)?;
    let subject = (!name.name.is_empty()).then(|| name.find(&known)).transpose()?;
    let (mut store, mut state) = Store::open(&tenant.home, || {}).await?;
    let silences = &mut state.alerts.silences;
    let ended = |done: String| (Record::new(Log::Actions, "silence", &done, now), done);
    let (record, done) = match (subject, length) {
        (Some(subject), Some(length)) => {
            let silence = Silence::new(subject.name, now + length, args.reason.as_deref());
            let (name, until) = (&silence.name, silence.until.readable());
            let done = format!(
                "{name} raises no alerts until {until}, except to say that it has recovered."
            );
            let record = silence.record(&subject.id, now);
            silences.insert(subject.id, silence);
            (record, done)
        }
        (Some(subject), None) => {
            let not_silenced = || Usage(format!("{} is not silenced", subject.name));
            let silence = silences.remove(&subject.id).ok_or_else(not_silenced)?;
            ended(format!("{} is no longer silenced.", silence.name))
        }
        (None, _) => {
            ended(format!("{} ended.", words::count(std::mem::take(silences).len(), "silence")))
        }
    };
    store.save_all(&mut state, &[])?;
    tenant.audit(|| record);
    anstream::println!("{done}");
    Ok(Exit::Done)
}

fn list(tenant: &Tenant, now: Time) -> Result<Exit> {
    let mut silences = Store::peek(&tenant.home)?.alerts.silences;
    silences.retain(|_, silence| silence.until > now);
    super::print(|out| {
        if silences.is_empty() {
            writeln!(out, "Nothing is silenced.")?;
        }
        summary::silences(out, silences.values())?;
        for window in &tenant.settings.policy.maintenance {
            let open = window.open_until(now).map_or(String::new(), |until| {
                format!(" It is open now, until {}.", until.readable())
            });
            let (what, lasts) =
                (words::line(&window.subjects.to_string(), 200), words::span(window.lasts));
            writeln!(out, "Maintenance of {what}: {}, for {lasts}.{open}", window.starts)?;
        }
        Ok(())
    })?;
    Ok(Exit::Done)
}
