//! `host probes`: writing, inspecting, approving and removing dropped-in components.

mod manage;
mod trial;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::Subcommand;
use probehost_core::program::HOST;
use probehost_core::words;

use super::session::Session;
use super::{Exit, Usage};
use crate::app::Tenant;
use crate::platform::input::InputError;
use crate::sandbox;
use crate::sandbox::{Limits, Loaded, Sandbox, scaffold};

#[derive(Subcommand)]
pub(super) enum Command {
    /// List the built-in and dropped-in components
    List,
    /// Show what a component asks for, without installing it
    Inspect { file: PathBuf },
    /// Copy a component into the root and approve it. With --tenants alone, for every tenant
    Add {
        file: PathBuf,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Show what a dropped-in component asks for, and allow it
    Approve {
        /// Its id or file name
        name: String,
        /// Do not ask first, even on a terminal
        #[arg(short, long)]
        yes: bool,
    },
    /// Delete a dropped-in component and its approval
    Remove {
        /// Its id or file name
        name: String,
    },
    /// Write a project for a new probe, in a folder of that name
    New {
        /// The type that it will check, or a path that ends in it
        name: PathBuf,
        /// Write a routine source, which lists a scheduler's jobs
        #[arg(long)]
        source: bool,
    },
    /// Run a component once, and show each request and what it found
    Test(trial::Args),
}

impl Command {
    pub(super) fn uses_state(&self) -> bool {
        !matches!(self, Self::Inspect { .. } | Self::New { .. } | Self::Test(_))
    }
}

pub(super) async fn run(session: &Session, command: Command) -> Result<Exit> {
    match command {
        Command::List => manage::list(session).await,
        Command::Inspect { file } => manage::inspect(session, &file).await,
        Command::Add { file, yes } => manage::add(session, &file, yes).await,
        Command::Approve { name, yes } => manage::approve(session, &name, yes).await,
        Command::Remove { name } => manage::remove(session, &name).await,
        Command::New { name, source } => new(&name, source),
        Command::Test(args) => trial::run(session, args).await,
    }
}

/// Loads a component from anywhere, and gives its bytes too.
async fn load(
    tenant: &Tenant,
    sandbox: &Sandbox,
    file: &Path,
) -> Result<(Loaded, Vec<u8>), InputError> {
    let wasm = sandbox::read_component(file)?;
    let loaded = sandbox.load(wasm.clone(), Limits::of(&tenant.context)).await;
    Ok((loaded.map_err(|fault| InputError::new(file.display(), fault.to_string()))?, wasm))
}

fn new(folder: &Path, is_source: bool) -> Result<Exit> {
    let id =
        folder.file_name().and_then(|name| name.to_str()).filter(|id| sandbox::is_valid_id(id));
    let id = id.ok_or_else(|| {
        Usage("a probe's name has only lower-case letters, digits, - and _".into())
    })?;
    if folder.is_file() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Usage(format!("{} is already there", folder.display())).into());
    }
    scaffold::write(folder, id, is_source)
        .with_context(|| format!("cannot write {}", folder.display()))?;
    let (folder, built) = (folder.to_string_lossy(), scaffold::built_file(id));
    anstream::println!(
        "Wrote {folder}. Edit src/lib.rs there, then:

  cd {}
  rustup target add wasm32-unknown-unknown
  cargo test
  cargo build --release --target wasm32-unknown-unknown
  {HOST} probes test {built} --replies replies.json
  {HOST} probes add {built}",
        words::shell_word(&folder)
    );
    Ok(Exit::Done)
}
