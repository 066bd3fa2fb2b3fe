//! `host history NAME`.

use anyhow::Result;

use super::Exit;
use super::session::Session;
use crate::report::history::History;
use crate::report::json;

pub(super) fn run(session: &Session, args: super::lookup::NameAndJson) -> Result<Exit> {
    let store = &*session.account()?.store;
    let state = store.state()?;
    let subject = args.name.find(&state)?;
    let history = History::of(store, &state, subject.id.clone());
    super::print(|out| match args.json {
        true => json::print(out, &history),
        false => history.print(out, subject.name),
    })?;
    Ok(Exit::Done)
}
