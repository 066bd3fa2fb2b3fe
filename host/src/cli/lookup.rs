//! Finding the subject that a person means by a name.

use probehost_core::state::{State, Subject};
use probehost_core::time::Time;

use super::Usage;

#[derive(clap::Args)]
pub(super) struct Name {
    /// An id, or a name in any letter case
    #[arg(required = true)]
    pub(super) name: Vec<String>,
}

/// For a command that stamps what it does to a subject.
#[derive(clap::Args)]
pub(super) struct NameAndTime {
    #[command(flatten)]
    pub(super) name: Name,
    /// Use this time in place of the clock's
    #[arg(long, value_name = "RFC3339")]
    pub(super) now: Option<Time>,
}

#[derive(clap::Args)]
pub(super) struct NameAndJson {
    #[command(flatten)]
    pub(super) name: Name,
    /// Print it as JSON
    #[arg(long)]
    pub(super) json: bool,
}

impl Name {
    pub(super) fn find<'a>(&self, state: &'a State) -> Result<Subject<'a>, Usage> {
        state.find(&self.name.join(" ")).map_err(|error| Usage(error.to_string()))
    }
}
