//! `host forget NAME`: retires what is gone on purpose, and closes any alert about it.

use anyhow::Result;

use super::Exit;
use super::lookup::NameAndTime;
use super::session::Session;
use crate::app::action::Action;
use crate::platform::clock;

pub(super) async fn run(session: &Session, args: NameAndTime) -> Result<Exit> {
    let tenant = session.tenant()?;
    let now = args.now.unwrap_or_else(clock::now);
    let subject = args.name.find(&tenant.state()?)?.id;
    super::act(session, &tenant, Action::Forget(subject), now).await?;
    Ok(Exit::Done)
}
