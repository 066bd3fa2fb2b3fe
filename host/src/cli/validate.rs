//! `host validate`: finds what a cycle would stumble on, without sending anything.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use probehost_core::program::HOST;
use probehost_core::words;
use probehost_core::words::count;

use super::session::Session;
use super::{Exit, Usage, complain};
use crate::app::Fleet;
use crate::app::validation::Validation;
use crate::sandbox::{CacheUse, Sandbox};

pub(super) async fn run(session: &Session) -> Result<Exit> {
    if let Some(fleet) = session.whole_fleet() {
        return every_tenant(fleet, &session.sandbox(CacheUse::ReadWrite)).await;
    }
    let home = session.home()?;
    if !home.root.folder().exists() {
        let root = home.root.folder().display();
        return Err(Usage(format!("there is no root at {root}; `{HOST} init` makes one")).into());
    }
    print(&Validation::of(session.account()?, &session.sandbox(CacheUse::ReadWrite)).await?, "")
}

async fn every_tenant(fleet: &Fleet, sandbox: &Arc<Sandbox>) -> Result<Exit> {
    let (names, mut exit) = (fleet.names()?, Exit::Done);
    if names.is_empty() {
        complain("warning", format!("there are no tenants in {}", fleet.folder.display()));
    }
    for stranger in fleet.named_in_policy().filter(|name| !names.contains(name)) {
        let near = words::suggestion(stranger, names.iter().map(String::as_str));
        complain("warning", format!("the policy's [tenants.{stranger}] is for no tenant{near}"));
    }
    for name in &names {
        let found = Validation::of(&fleet.tenant(name), sandbox).await.unwrap_or_else(|error| {
            Validation { errors: vec![error.to_string()], ..Validation::default() }
        });
        if print(&found, &format!("{name}: "))? != Exit::Done {
            exit = Exit::BadUsage;
        }
    }
    Ok(exit)
}

/// Each line starts with `whose`.
fn print(found: &Validation, whose: &str) -> Result<Exit> {
    found.warnings.iter().for_each(|warning| complain("warning", format!("{whose}{warning}")));
    found.errors.iter().for_each(|error| complain("error", format!("{whose}{error}")));
    let integrations = count(found.integrations, "integration");
    let (routines, errors) = (count(found.routines, "routine"), count(found.errors.len(), "error"));
    super::print(|out| writeln!(out, "{whose}{integrations} and {routines} listed, {errors}."))?;
    Ok(if found.errors.is_empty() { Exit::Done } else { Exit::BadUsage })
}
