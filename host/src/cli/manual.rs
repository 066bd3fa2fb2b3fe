//! `host completions` and `host man`, both made from the commands' own definitions.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::{Cli, Exit};

/// Ends the first man page.
const MORE: &str = "\
The exit status is 0 if the work was done, whatever it found; 1 if part of it failed; 2 for bad \
usage or settings; and 3 if --fail-on matched. `host exec` and `host record` pass on the job's.

Under the root, the settings are in brain/integration-health/health-config.json, and each secret in \
secrets/NAME, unless the environment variable NAME is set. `host init` writes a starter root.

Output is coloured on a terminal unless NO_COLOR is set.";

#[derive(clap::Args)]
pub(super) struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(super) struct Man {
    /// Write host.1, host-run.1 and the rest in this folder
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub(super) fn completions(Completions { shell }: Completions) -> Result<Exit> {
    super::print(|out| {
        clap_complete::generate(shell, &mut Cli::command(), "host", out);
        Ok(())
    })?;
    Ok(Exit::Done)
}

pub(super) fn man(Man { folder }: Man) -> Result<Exit> {
    let command = Cli::command().disable_help_subcommand(true).after_long_help(MORE);
    match folder {
        None => super::print(|out| clap_mangen::Man::new(command).render(out))?,
        Some(folder) => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command, &folder))
            .with_context(|| format!("cannot write in {}", folder.display()))?,
    }
    Ok(Exit::Done)
}
