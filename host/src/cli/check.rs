//! `host check NAME`: one subject, now.

use anyhow::Result;
use probehost_core::subject::Status;

use super::lookup::NameAndTime;
use super::{Exit, Session, complain};
use crate::app::cycle::{Cycle, Scope};
use crate::report::explain;
use crate::sandbox::CacheUse;

pub(super) async fn run(session: &Session, args: NameAndTime) -> Result<Exit> {
    let tenant = &session.tenant()?;
    let before = tenant.state()?;
    let cycle = Cycle {
        pretend_time: args.now,
        ..Cycle::new(tenant, &session.sandbox(CacheUse::ReadWrite))
    };
    let scope = match args.name.find(&before) {
        Ok(subject) => cycle.prepare_for(&subject.id).await,
        // It may have been added since the last cycle.
        Err(_) if before.called(&args.name.name.join(" ")).is_empty() => Scope::All,
        Err(ambiguous) => return Err(ambiguous.into()),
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
