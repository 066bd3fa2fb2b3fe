//! `host check NAME`: one subject, now.

use anyhow::Result;
use probehost_core::state::Details;
use probehost_core::subject::Status;

use super::lookup::NameAndTime;
use super::{Exit, Session, complain};
use crate::app::cycle::{Cycle, Scope};
use crate::platform::clock;
use crate::report::explain;
use crate::sandbox::CacheUse;

pub(super) async fn run(session: &Session, args: NameAndTime) -> Result<Exit> {
    let tenant = &session.tenant()?;
    let before = tenant.state()?;
    let scope = match args.name.find(&before).map(|subject| (subject.details, subject.id)) {
        Ok((Details::Integration(health), _)) => Scope::Integrations(vec![health.id.clone()]),
        Ok((Details::Routine(_), _)) => Scope::Routines,
        Ok((Details::Check, id)) => {
            for project in tenant.settings.projects.iter().filter(|project| project.subject() == id)
            {
                project.run(&tenant.context, args.now.unwrap_or_else(clock::now)).await;
            }
            Scope::Local
        }
        // It may have been added since the last cycle.
        Err(_) if before.called(&args.name.name.join(" ")).is_empty() => Scope::All,
        Err(ambiguous) => return Err(ambiguous.into()),
    };
    let cycle = Cycle {
        pretend_time: args.now,
        ..Cycle::new(tenant, &session.sandbox(CacheUse::ReadWrite))
    };
    let report = cycle.run(scope).await?;
    report.warnings.iter().for_each(|warning| complain("warning", warning));

    let subject = args.name.find(&report.state)?;
    super::print(|out| {
        match subject.status {
            Status::Healthy | Status::Paused => {
                explain::heading(out, subject.name, subject.status, subject.reason)?
            }
            _ => explain::steps(out, &subject)?,
        }
        super::run::print_undelivered(out, tenant, &report, false)
    })?;
    Ok(if subject.status > Status::Healthy { Exit::Matched } else { Exit::Done })
}
